//! What reaches the operator's webhook.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use sha2::Sha256;
use tab_core::host::Clock;
use tab_gateway::setup::replace_file;
use tab_x402::system::System;
use tab_x402::{Request, Transport};

use crate::rig::{World, carries_payment, eventually, reply, site, usdc};

const SECRET: &str = "a secret of some length";

#[derive(Default)]
struct Receiver {
    is_down: AtomicBool,
    requests: Mutex<Vec<Request>>,
}

impl Receiver {
    async fn of(world: &World) -> Arc<Self> {
        let receiver = Arc::new(Self::default());
        let serving = receiver.clone();
        let url = site(move |request| {
            let is_down = serving.is_down.load(Ordering::SeqCst);
            serving.requests.lock().unwrap().push(request);
            async move { reply(if is_down { 500 } else { 200 }, "") }
        });
        replace_file(&world.path("webhook.secret"), &format!("{SECRET}\r\n")).unwrap();
        world.configure(&format!("[alerts]\nwebhook_url = '{}/hush'\nsecret_file = 'webhook.secret'", url.await));
        receiver
    }

    /// Every delivery of one type so far, once its signature is checked.
    fn events(&self, kind: &str) -> Vec<Value> {
        let requests = self.requests.lock().unwrap().clone();
        let events = requests.iter().map(|request| {
            let header = request.headers["tab-signature"].to_str().unwrap();
            let (time, signature) = header.strip_prefix("t=").unwrap().split_once(",v1=").unwrap();
            assert!(System.now().secs() - time.parse::<u64>().unwrap() < 600);
            let mac = Hmac::<Sha256>::new_from_slice(SECRET.as_bytes()).unwrap().chain_update(time).chain_update(".");
            mac.chain_update(&request.body).verify_slice(&hex::decode(signature).unwrap()).unwrap();
            serde_json::from_slice::<Value>(&request.body).unwrap()
        });
        events.filter(|event| event["type"] == kind).collect()
    }

    async fn data(&self, kind: &str, tab: tab_core::AccountId) -> Value {
        let find = async || self.events(kind).into_iter().find(|event| event["data"]["tab"] == json!(tab));
        eventually(kind, find).await["data"].clone()
    }
}

#[tokio::test]
async fn a_low_balance_is_reported_until_the_receiver_takes_it_even_across_a_crash() {
    let world = World::new("window = '1s'\nalerts.low_float = 1000\nalerts.low_hbar = 51").await;
    let receiver = Receiver::of(&world).await;
    let server = world.serve().await;
    let fees = eventually("the fee payer's alert", async || receiver.events("fees.low").pop()).await;
    assert_eq!(fees["data"]["balance"], "50.00000000");
    assert!(receiver.events("float.low").is_empty());

    receiver.is_down.store(true, Ordering::SeqCst);
    server.spend(&server.open(&world, json!({})).await, world.shop.feed(1)).await;
    let first = eventually("a second try", async || receiver.events("float.low").get(1).cloned()).await;
    assert_eq!((&first["v"], &first["data"]["balance"]), (&json!(1), &json!("999.998000")));
    assert!(server.metric("tab_undelivered_alerts").await >= Some(1.0));
    let log = server.log();
    assert_eq!(log.iter().filter(|line| line["alert"] == "float.low" && line["id"] == first["id"]).count(), 1);
    assert!(!json!(log).to_string().contains("hush"));

    drop(server);
    receiver.requests.lock().unwrap().clear();
    receiver.is_down.store(false, Ordering::SeqCst);
    let server = world.serve().await;
    eventually("the delivery", async || (server.metric("tab_undelivered_alerts").await == Some(0.0)).then_some(()))
        .await;
    assert!(receiver.events("float.low").contains(&first));
}

#[tokio::test]
async fn a_missed_settlement_a_failed_payout_and_a_repair_are_reported() {
    let world = World::new("window = '1s'").await;
    let receiver = Receiver::of(&world).await;
    let server = world.serve().await;
    let never_settles = world.seller(|seller, request| async move {
        if carries_payment(&request) { reply(200, "free") } else { seller.send(request).await }
    });
    let never_settles = never_settles.await;
    let lucky = server.open(&world, json!({"allow": [never_settles.account]})).await;
    let paid = server.spend(&lucky, never_settles.feed(2)).await;
    let debtor = server.open(&world, json!({"grace": 1})).await;
    server.spend(&debtor, world.shop.feed(5)).await;
    let unassociated = server.open_for(world.teller.child_of(&world.float).await.unwrap(), json!({})).await;
    world.teller.give(world.float.account, usdc("2"), &unassociated.tab.to_string()).await.unwrap();

    assert_eq!(receiver.data("settlement.missed", debtor.tab).await["outstanding"], "0.010000");
    let payout = receiver.data("payout.failed", unassociated.tab).await;
    assert!(payout["amount"] == "2.000000" && payout["message"].as_str().unwrap().contains("associated"), "{payout}");
    let repair = receiver.data("repair", lucky.tab).await;
    assert_eq!((&repair["amount"], &repair["why"]), (&json!("0.004000"), &json!("missing_transfer")));
    assert_eq!(repair["transactionId"], paid["paid"]["transactionId"]);
    assert_eq!((receiver.events("settlement.missed").len(), receiver.events("payout.failed").len()), (1, 1));
}

#[tokio::test]
async fn another_user_of_the_floats_key_is_reported() {
    let world = World::new("").await;
    let receiver = Receiver::of(&world).await;
    let server = world.serve().await;
    for (amount, memo) in [("1", "house"), ("2", "")] {
        world.teller.transfer(&world.float, world.shop.account, usdc(amount), memo).await.unwrap();
    }
    let outflows = async || Some(receiver.events("float.unexplained")).filter(|events| !events.is_empty());
    assert!(eventually("the outflow", outflows).await.iter().all(|event| event["data"]["amount"] == "2.000000"));

    assert_eq!(server.get("/health").await["paused"], false);

    world.configure("database = 'other.db'");
    world.serve().await.open(&world, json!({})).await;
    let messages = eventually("the messages", async || receiver.events("topic.unexplained").pop()).await;
    assert_eq!(messages["data"]["topic"], "ceilings");
    assert_eq!(server.get("/health").await["paused"], true);
}
