//! `fetch` through KeeperHub's remote signer.

use crate::mock::{KeeperHub, WALLET};
use crate::*;

#[test]
fn the_remote_signer_pays_waits_for_approval_and_gives_back_only_what_was_never_signed() {
    let hub = KeeperHub::start();
    let (user, workflow) = (hub.user(), format!("{}/api/mcp/workflows/weather/call", hub.url));
    user.ok(&["init", SELLER, "--cap=0.15", "--no-proxy"]);

    let sent = user.ok(&["fetch", &workflow, "-d", "{}"]).json();
    let (asked, authorization) = (hub.books.lock().unwrap().asked.remove(0), &sent["payload"]["authorization"]);
    assert_eq!(
        [&asked["chain"], &asked["workflowSlug"], &asked["paymentChallenge"]["amount"]],
        ["base", "weather", "50000"]
    );
    assert_eq!(
        [&sent["payload"]["signature"], &authorization["from"], &authorization["to"]],
        ["0x5167", WALLET, SELLER]
    );
    assert_eq!(asked["paymentChallenge"]["nonce"], authorization["nonce"]);

    for (replies, approvals, code, requests, spent) in [
        (&[403][..], &[][..], 1, 1, "0.050000"),
        (&[202], &["rejected"], 1, 1, "0.050000"),
        (&[202], &["pending", "approved"], 0, 2, "0.100000"),
        (&[502], &[], 1, 1, "0.150000"),
        (&[], &[], 2, 0, "0.150000"),
    ] {
        hub.books.lock().unwrap().replies.extend(replies);
        hub.books.lock().unwrap().approvals.extend(approvals);
        let ran = user.run(&["fetch", &workflow]);
        let asked = std::mem::take(&mut hub.books.lock().unwrap().asked);
        assert_eq!((ran.code, asked.len(), &*user.spent()), (Some(code), requests, spent), "{ran:?}");
        assert!(asked.iter().all(|body| *body == asked[0]));
    }
    user.ok(&["verify"]);
}

#[test]
fn a_wrong_secret_signs_nothing() {
    let hub = KeeperHub::start();
    let user = hub.user();
    user.write(".keeperhub/wallet.json", &user.read(".keeperhub/wallet.json").replace("0badc0de", "0badc0df"));
    user.ok(&["init", SELLER, "--cap=1", "--no-proxy"]);
    let ran = user.run(&["fetch", &format!("{}/api/mcp/workflows/weather/call", hub.url)]);
    assert!(ran.code == Some(1) && ran.err.contains("HMAC_INVALID"), "{ran:?}");
    assert_eq!(user.spent(), "0.000000");
}
