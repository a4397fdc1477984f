use std::future::ready;
use std::sync::{Arc, Mutex};

use http::StatusCode;
use serde_json::{Value, json};
use tab_core::host::{BoxFuture, Clock};
use tab_core::{AccountId, TopicId};
use tab_hedera::mirror::{History, Origin, SignerError, TopicMessage};
use tab_hedera::{KeyError, Mirror, MirrorOptions};
use tab_localnet::{FAUCET, MirrorFault, Pace, Stage, USDC};
use tab_x402::{Request, Response, Transport, TransportError};

use crate::{SECOND, scene, usdc};

/// A mirror that gives these replies in turn, and keeps the URLs that it was asked for.
struct Canned(Mutex<Vec<(u16, Value)>>, Mutex<Vec<String>>);

impl Transport for Canned {
    fn send(&self, request: Request) -> BoxFuture<'_, Result<Response, TransportError>> {
        self.1.lock().unwrap().push(request.url.into());
        let (status, body) = self.0.lock().unwrap().remove(0);
        let (status, body) = (StatusCode::from_u16(status).unwrap(), body.to_string().into());
        Box::pin(ready(Ok(Response { status, body, ..Response::default() })))
    }
}

fn canned(url: &str, replies: impl Into<Vec<(u16, Value)>>) -> (Stage, Mirror, Arc<Canned>) {
    let (stage, site) = (Stage::default(), Arc::new(Canned(replies.into().into(), Mutex::default())));
    let mirror = Mirror::new(url, site.clone(), Arc::new(stage.clone()), MirrorOptions::default()).unwrap();
    (stage, mirror, site)
}

const BASE: &str = "https://mirror.invalid";

fn block() -> (u16, Value) {
    (200, json!({"blocks": [{"timestamp": {"to": "7.000000001"}}]}))
}

#[test]
fn empty_pages_do_not_end_a_list() {
    let (stage, teller, [author]) = scene([0]);
    let client = teller.client(&author);
    stage.run(async {
        let topic = client.create_topic(client.new_id(), author.key.public_key(), "").await.unwrap();
        for n in 1..=200 {
            client.submit_message(client.new_id(), topic, n.to_string().as_bytes()).await.unwrap();
        }
        let mut calls = 0;
        teller.net().on_mirror_call(move |_| {
            calls += 1;
            (calls % 3 != 0).then_some(MirrorFault::EmptyPage)
        });
        let messages = teller.mirror().messages(topic, 0, None).all().await.unwrap();
        assert!(messages.iter().map(|row| row.sequence).eq(1..=200));
        assert!(messages[0].follows(&[0; 48]) && !messages[1].follows(&[0; 48]));
        assert!(messages.is_sorted_by(|before, after| after.follows(&before.running_hash)));

        let some = teller.mirror().messages(topic, 20, Some(messages[149].consensus)).all().await.unwrap();
        assert_eq!(some, messages[20..150]);
        for newest_first in [false, true] {
            let history = teller.mirror().history(author.account, History { newest_first, ..History::default() });
            let history = history.all().await.unwrap();
            assert_eq!(history.len(), 202);
            assert!(history.is_sorted_by(|a, b| (a.consensus > b.consensus) == newest_first));
        }
    });
}

#[test]
fn a_link_leads_nowhere_else_and_never_in_a_circle() {
    let page = |next: &str| (200, json!({"messages": [], "links": {"next": next}}));
    let pages = [page("https://other.invalid/steal?timestamp=gt:5"), page("/api/v1/x?timestamp=gt:5")];
    let (stage, mirror, site) = canned("https://mirror.invalid/secret/api/v1/", pages);
    let error = stage.run(mirror.messages(TopicId::new(9), 0, None).all()).unwrap_err().to_string();
    assert!(error.contains("never end") && !error.contains("secret"), "{error}");
    assert_eq!(site.1.lock().unwrap()[1], "https://mirror.invalid/secret/api/v1/topics/0.0.9/messages?timestamp=gt:5");
}

#[test]
fn passing_trouble_is_retried_and_no_trouble_reads_as_absence() {
    let (stage, mirror, _) = canned(BASE, [(429, json!({})), (503, json!({})), block()]);
    assert_eq!(stage.run(mirror.clock()).unwrap().to_string(), "7.000000001");

    for (replies, cause) in [
        (vec![(502, json!({})); 4], "502"),
        (vec![(400, json!({}))], "400"),
        (vec![(200, json!("<html>"))], "unreadable"),
    ] {
        let (stage, mirror, _) = canned(BASE, replies);
        let error = stage.run(mirror.account(FAUCET)).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    let (stage, mirror, _) = canned(BASE, [(404, json!({}))]);
    assert!(stage.run(mirror.account(FAUCET)).unwrap().is_none());
}

#[test]
fn requests_keep_under_the_public_mirrors_rate() {
    let (stage, mirror, _) = canned(BASE, vec![block(); 101]);
    let started = stage.now();
    (0..101).for_each(|_| _ = stage.run(mirror.clock()).unwrap());
    assert_eq!(stage.now().since(started), SECOND * 5 / 2);
}

#[test]
fn requests_that_give_up_waiting_delay_no_other() {
    let (stage, mirror, _) = canned(BASE, vec![block(); 2]);
    let started = stage.now();
    (0..1000).for_each(|_| _ = stage.run(tab_core::host::within(&stage, std::time::Duration::ZERO, mirror.clock())));
    stage.run(mirror.clock()).unwrap();
    assert_eq!(stage.now().since(started), SECOND / 40);
}

#[test]
fn an_account_receives_a_token_only_if_nothing_stands_in_the_way() {
    let held = |token, status| json!({"token_id": token, "balance": 0, "freeze_status": status, "automatic_association": true});
    let (usdc, frozen, other) =
        (held("0.0.429274", "UNFROZEN"), held("0.0.429274", "FROZEN"), held("0.0.9", "UNFROZEN"));
    for (deleted, must_sign, slots, tokens, receives) in [
        (false, false, 0, vec![&usdc], true),
        (false, false, -1, vec![&other], true),
        (false, false, 2, vec![&other], true),
        (false, false, 1, vec![&other], false),
        (false, false, 0, vec![], false),
        (false, false, -1, vec![&frozen], false),
        (false, true, -1, vec![&usdc], false),
        (true, false, -1, vec![&usdc], false),
    ] {
        let account = json!({
            "account": "0.0.5", "key": null, "created_timestamp": null, "balance": null, "deleted": deleted,
            "receiver_sig_required": must_sign, "max_automatic_token_associations": slots,
        });
        let tokens = (200, json!({"tokens": tokens}));
        let (stage, mirror, _) = canned(BASE, [(200, account.clone()), tokens.clone(), tokens]);
        assert_eq!(stage.run(mirror.can_receive(AccountId::new(5), USDC)), Ok(receives), "{account}");
    }
}

#[test]
fn a_lagging_mirror_does_not_say_never() {
    let (stage, teller, [payee]) = scene([0]);
    teller.net().set_pace(Pace { mirror_lag: 300 * SECOND, ..Pace::default() });
    let client = teller.client(teller.faucet());
    let (sent, unsent, expiry) = (client.new_id(), client.new_id(), stage.now() + 120 * SECOND);
    stage.run(client.transfer_token(sent, USDC, teller.faucet(), payee.account, usdc(7), "")).unwrap();
    let lookup = |id| stage.run(teller.mirror().lookup(id)).unwrap();

    stage.wait(200 * SECOND);
    assert!(lookup(sent).success.is_none() && !lookup(sent).never(expiry) && !lookup(unsent).never(expiry));
    stage.wait(300 * SECOND);
    assert_eq!(lookup(sent).success.unwrap().net(USDC, payee.account), usdc(7));
    assert!(!lookup(sent).never(expiry) && lookup(unsent).never(expiry));
}

fn row(consensus: &str, result: &str, nonce: u32, transfers: &[(u64, i64)]) -> Value {
    let transfer = |(account, amount): &(u64, i64)| json!({"account": AccountId::new(*account), "amount": amount});
    json!({
        "transaction_id": "0.0.50-100-000000042", "consensus_timestamp": consensus, "result": result, "nonce": nonce,
        "name": "CRYPTOTRANSFER", "entity_id": null, "memo_base64": null,
        "transfers": transfers.iter().map(transfer).collect::<Value>(),
    })
}

fn list(rows: &[Value]) -> (u16, Value) {
    (200, json!({"transactions": rows}))
}

#[test]
fn a_lookup_sees_past_duplicates_and_children() {
    let (child, duplicate) = (row("101.1", "SUCCESS", 1, &[]), row("101.2", "DUPLICATE_TRANSACTION", 0, &[]));
    let found = |rows: &[Value]| {
        let (stage, mirror, site) = canned(BASE, [block(), list(rows)]);
        let lookup = stage.run(mirror.lookup("0.0.50@100.42".parse().unwrap())).unwrap();
        assert!(site.1.lock().unwrap()[1].ends_with("/transactions/0.0.50-100-000000042"));
        (lookup.success.map(|row| row.consensus.secs()), lookup.failure)
    };
    assert_eq!(found(&[child.clone(), duplicate.clone(), row("102.0", "SUCCESS", 0, &[])]), (Some(102), None));
    assert_eq!(found(&[child, duplicate]), (None, Some("DUPLICATE_TRANSACTION".to_owned())));
}

#[test]
fn an_accounts_funder_is_whoever_created_it() {
    let (stage, teller, [parent]) = scene([0]);
    stage.run(async {
        let child = teller.child_of(&parent).await.unwrap();
        let origin = async |account| teller.mirror().origin(account).await.unwrap();
        let funder = async |account| origin(account).await.unwrap().funder;
        assert_eq!(funder(child.account).await, Some(parent.account));
        assert_eq!(funder(parent.account).await, Some(FAUCET));
        assert_eq!(funder(FAUCET).await, None);
        assert_eq!(origin(AccountId::new(777)).await, None);
    });
}

#[test]
fn an_account_that_a_transfer_created_was_funded_by_the_sender_not_the_fee_payer() {
    let account = json!({
        "account": "0.0.70", "key": null, "created_timestamp": "101.1", "balance": null, "deleted": null,
        "max_automatic_token_associations": -1,
    });
    let child = row("101.1", "SUCCESS", 1, &[(50, -900), (98, 900)]);
    let in_hbar = row("101.2", "SUCCESS", 0, &[(50, -900), (98, 900), (60, -5), (70, 5)]);
    let mut in_usdc = row("101.2", "SUCCESS", 0, &[(50, -900), (98, 900)]);
    in_usdc["token_transfers"] = json!([
        {"token_id": USDC, "account": "0.0.60", "amount": -5},
        {"token_id": USDC, "account": "0.0.70", "amount": 5},
    ]);
    for parent in [in_hbar, in_usdc] {
        let family = [child.clone(), parent];
        let (stage, mirror, _) = canned(BASE, [(200, account.clone()), list(&family[..1]), list(&family)]);
        let origin =
            Origin { born: "101.1".parse().unwrap(), funder: Some(AccountId::new(60)), funded_in_child: false };
        assert_eq!(stage.run(mirror.origin(AccountId::new(70))), Ok(Some(origin)));
    }
}

#[test]
fn an_account_that_was_funded_through_the_evm_has_its_funder_in_a_child() {
    let (stage, teller, [funder]) = scene([5]);
    stage.run(async {
        let child = teller.evm_child_of(&funder, usdc(5)).await.unwrap();
        let origin = teller.mirror().origin(child.account).await.unwrap().unwrap();
        assert_eq!((origin.funder, origin.funded_in_child), (Some(funder.account), true));
        let hollow = teller.hollow_account().await.unwrap();
        assert_eq!(teller.mirror().origin(hollow.account).await.unwrap().unwrap().funder, Some(FAUCET));
    });
}

#[test]
fn a_hollow_account_takes_the_key_of_its_address_and_no_other() {
    let (stage, teller, []) = scene([]);
    let hollow = stage.run(teller.hollow_account()).unwrap();
    let (der, other) = (hollow.key.to_der_hex(), "01".repeat(32));
    for pasted in [&der, &der[der.len() - 64..]] {
        assert_eq!(stage.run(teller.mirror().signer(hollow.account, pasted)).unwrap().key.to_der_hex(), der);
    }
    let refusal = stage.run(teller.mirror().signer(hollow.account, &other)).unwrap_err();
    assert_eq!(refusal, SignerError::Key(hollow.account, KeyError::NotTheAccounts));

    // An account keeps its address when its key is replaced by a list. An empty list is how a node writes no key.
    for (key, signs) in [("32240a221220", false), ("3200", true)] {
        let account = json!({
            "account": "0.0.5", "key": {"_type": "ProtobufEncoded", "key": key}, "created_timestamp": null,
            "balance": null, "deleted": false, "max_automatic_token_associations": -1,
            "evm_address": hollow.key.public_key().evm_address(),
        });
        let (stage, mirror, _) = canned(BASE, [(200, account)]);
        assert_eq!(stage.run(mirror.signer(AccountId::new(5), &der)).is_ok(), signs, "{key}");
    }
}

#[test]
fn the_node_list_has_plain_text_endpoints_alone() {
    let at = |domain: &str, ip: &str, port: u16| json!({"domain_name": domain, "ip_address_v4": ip, "port": port});
    let nodes = json!({"nodes": [
        {"node_account_id": "0.0.3", "service_endpoints": [at("", "192.0.2.3", 50212), at("", "192.0.2.3", 50211)]},
        {"node_account_id": "0.0.4", "service_endpoints": [at("node.invalid", "", 50211)]},
        {"node_account_id": "0.0.5", "service_endpoints": [at("", "192.0.2.5", 50212)]},
    ]});
    let (stage, mirror, _) = canned(BASE, [(200, nodes)]);
    let expected = [(3, "192.0.2.3:50211"), (4, "node.invalid:50211")].map(|(n, at)| (AccountId::new(n), at.into()));
    assert_eq!(stage.run(mirror.nodes()).unwrap(), expected);
}

#[test]
#[ignore = "needs messages from a public topic, as topic-messages.json in the folder TAB_PUBLIC_FILES"]
fn the_running_hash_is_the_public_networks() {
    let path = std::path::Path::new(&std::env::var("TAB_PUBLIC_FILES").unwrap()).join("topic-messages.json");
    let mut file: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let messages: Vec<TopicMessage> = serde_json::from_value(file["messages"].take()).unwrap();
    assert!(messages.len() > 1 && messages[0].follows(&[0; 48]));
    assert!(messages.is_sorted_by(|before, after| after.follows(&before.running_hash)));
}
