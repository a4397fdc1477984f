//! The Hedera payer and topic anchors, over gRPC and REST to the local network.

use std::sync::Arc;

use tab_core::Usdc;
use tab_core::host::Entropy;
use tab_guard::{Record, rewrite_log};
use tab_hedera::{KeyKind, PrivateKey, Signer};
use tab_localnet::{Localnet, MirrorFault, Seller, Teller, serve};
use tab_x402::system::System;
use tokio::runtime::Runtime;

use crate::*;

struct Scene {
    net: Arc<Localnet>,
    teller: Teller,
    mirror_url: String,
    runtime: Runtime,
}

impl Scene {
    fn start() -> Self {
        let (runtime, key) = (Runtime::new().unwrap(), PrivateKey::generate(KeyKind::Ed25519, System.seed()));
        let net = Localnet::new(Arc::new(System), key.public_key());
        let teller = Teller::new(net.clone(), Arc::new(System), Arc::new(System), key).unwrap();
        let mirror_url = runtime.block_on(serve::network(&net)).unwrap().mirror_url;
        Self { net, teller, mirror_url, runtime }
    }

    fn account(&self, usdc: &str) -> Signer {
        self.runtime.block_on(self.teller.account(usdc.parse().unwrap())).unwrap()
    }

    fn balance(&self, owner: &Signer) -> Usdc {
        self.runtime.block_on(self.teller.balance(owner.account)).unwrap()
    }

    /// A seller's account and its URL.
    fn seller(&self) -> (Signer, String) {
        let (payee, facilitator) = (self.account("0"), self.teller.facilitator(&self.account("0")));
        let site = Arc::new(Seller::new(Arc::new(facilitator), payee.account));
        (payee, self.runtime.block_on(serve::loopback(site)).unwrap())
    }

    fn user(&self, wallet: &Signer, cap: &str) -> User {
        let mut user = User::with_cap(cap);
        user.env = vec![
            ("TAB_HEDERA_NETWORK", "testnet".to_owned()),
            ("TAB_MIRROR_URL", self.mirror_url.clone()),
            ("TAB_HEDERA_ACCOUNT", wallet.account.to_string()),
            ("TAB_HEDERA_KEY", wallet.key.to_der_hex()),
        ];
        user
    }
}

#[test]
fn fetch_pays_a_listed_seller_up_to_the_cap_and_the_balances_show_it() {
    let scene = Scene::start();
    let (wallet, (payee, url), (stranger, elsewhere)) = (scene.account("1"), scene.seller(), scene.seller());
    let user = scene.user(&wallet, "0.021");
    user.ok(&["allow", &payee.account.to_string()]);

    assert_eq!(user.ok(&["fetch", &format!("{url}/feed/10")]).json()["count"], 10);
    for (url, reason) in [(&url, "BUDGET_EXCEEDED"), (&elsewhere, "COUNTERPARTY_NOT_ALLOWLISTED")] {
        let refused = user.run(&["fetch", &format!("{url}/feed/1")]);
        assert!(refused.code == Some(2) && refused.err.starts_with(reason), "{refused:?}");
    }
    assert_eq!(user.ok(&["fetch", &format!("{url}/echo"), "-d", "[1]"]).out, "[1]");

    let balances = [&wallet, &payee, &stranger].map(|owner| scene.balance(owner).to_string());
    assert_eq!((balances, user.spent()), (["0.979000", "0.021000", "0.000000"].map(String::from), "0.021000".into()));
    assert_eq!(user.ok(&["verify", "--json"]).json()["allowed"], 2);
}

#[test]
fn a_key_that_is_not_the_accounts_signs_and_counts_nothing() {
    let scene = Scene::start();
    let (payee, url) = scene.seller();
    let user = scene.user(&Signer { key: payee.key.clone(), ..scene.account("1") }, "5");
    user.ok(&["allow", &payee.account.to_string()]);
    let failed = user.run(&["fetch", &format!("{url}/feed/1")]);
    assert!(failed.code == Some(1) && failed.err.contains("key"), "{failed:?}");
    assert_eq!(user.spent(), "0.000000");
}

#[test]
fn a_log_anchored_on_a_topic_verifies_and_fails_once_rewritten_or_cut() {
    let scene = Scene::start();
    let user = scene.user(&scene.account("0"), "5");
    user.ok(&["anchor", "use", "topic"]);
    for micro in [1, 2] {
        assert_eq!(user.answer(&payment(SELLER, micro)), "allow");
        assert_eq!(user.answer(&payment(STRANGER, micro)), "deny COUNTERPARTY_NOT_ALLOWLISTED");
        user.ok(&["anchor"]);
    }
    let verified = user.ok(&["verify", "--json"]).json();
    assert_eq!([&verified["anchors"], &verified["anchored"]], [2, 6]);

    // An auditor has the log, the place and a mirror node, and no key or config.
    let (auditor, place) = (User::new(), user.status()["anchors"].as_str().unwrap().to_owned());
    let audit = |records: &[Record]| {
        auditor.write("log", &rewrite_log(records.to_vec()).unwrap());
        auditor.ok(&["verify", "log", "--no-anchors"]);
        auditor.run(&["verify", "log", "--anchors", &place, "--url", &scene.mirror_url])
    };
    let sound: Vec<Record> = user.read(LOG).lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(audit(&sound).code, Some(0));
    let mut rewritten = sound.clone();
    rewritten[4].amount = Some(1.into());
    for (forged, why) in [(&rewritten[..], "from 4 to 6 was rewritten"), (&sound[..3], "its tail was cut")] {
        let failed = audit(forged);
        assert!(failed.code == Some(1) && failed.out.contains(why), "{failed:?}");
    }

    scene.net.on_mirror_call(|_| Some(MirrorFault::Down));
    assert_eq!(audit(&sound).code, Some(3));
}
