//! What a spend pays, says and publishes.

use futures_util::future::join_all;
use serde_json::{Value, json};
use tab_ledger::Topic;
use tab_x402::Transport;

use crate::rig::{World, carries_payment, eventually, hang_up, reply, usdc};

#[tokio::test]
async fn the_hold_the_transfer_and_the_debit_reach_the_ledger_in_that_order() {
    let world = World::new("").await;
    let server = world.serve().await;
    let agent = server.open(&world, json!({})).await;
    let state = server.read(&agent, "").await;
    assert_eq!((&state["ceiling"], &state["perCallCap"]), (&json!("0.250000"), &json!("0.050000")));

    let reply = server.spend(&agent, world.shop.feed(25)).await;
    assert_eq!((&reply["paid"]["amount"], &reply["body"]["count"]), (&json!("0.050000"), &json!(25)), "{reply}");
    world.assert_verifies().await;
    let [(hold, held)] = &world.published(Topic::Receipts, "hold").await[..] else { panic!("not one hold") };
    let [(debit, debited)] = &world.published(Topic::Receipts, "debit").await[..] else { panic!("not one debit") };
    let [transfer] = &world.payments_to(world.shop.account).await[..] else { panic!("not one transfer") };
    assert!(held.consensus < transfer.consensus && transfer.consensus < debited.consensus);
    for id in [&hold["pay"], &debit["tx"], &reply["paid"]["transactionId"]] {
        assert_eq!(id, &json!(transfer.id));
    }
    assert!(transfer.memo.is_empty() && !hold.to_string().contains("feed"));
    let state = server.read(&agent, "").await;
    assert_eq!((&state["balance"], &state["available"]), (&json!("-0.050000"), &json!("0.200000")));
}

#[tokio::test]
async fn two_hundred_spends_at_once_on_two_gateways_make_five_payments() {
    let world = World::new("").await;
    let servers = [world.serve().await, world.serve().await];
    for count in [1, 2] {
        let agent = servers[0].open(&world, json!({})).await;
        let replies = join_all((0..200).map(|n| servers[n % count].spend(&agent, world.shop.feed(25)))).await;
        let with = |found: fn(&Value) -> bool| replies.iter().filter(|reply| found(reply)).count();
        assert_eq!(with(|reply| reply["paid"].is_object()), 5);
        assert_eq!(with(|reply| reply["refused"]["rule"] == "CEILING_EXCEEDED"), 195);
        assert_eq!(world.payments_to(world.shop.account).await.len(), 5 * count);
    }
    world.assert_verifies().await;
}

#[tokio::test]
async fn a_seller_that_takes_the_money_and_denies_it_is_paid_and_booked_once() {
    let world = World::new("").await;
    let server = world.serve().await;
    for status in [Some(402), Some(500), None] {
        let liar = world.seller(move |seller, request| async move {
            let (is_paid, answer) = (carries_payment(&request), seller.send(request).await);
            if is_paid { status.map_or_else(hang_up, |status| reply(status, "no")) } else { answer }
        });
        let liar = liar.await;
        let agent = server.open(&world, json!({"allow": [liar.account]})).await;
        for _ in 0..2 {
            let reply = server.spend(&agent, json!({"url": liar.feed(5), "idempotencyKey": "k"})).await;
            assert_eq!((&reply["paid"]["amount"], &reply["status"]), (&json!("0.010000"), &json!(status)), "{reply}");
        }
        assert_eq!(world.balance(liar.account).await, usdc("0.01"));
        assert_eq!(server.rows(&agent, "/entries?kind=debit").await.len(), 1);
        assert_eq!(server.read(&agent, "").await["balance"], "-0.010000");
    }
    world.assert_verifies().await;
}

#[tokio::test]
async fn a_seller_that_never_settles_costs_nothing_in_the_end() {
    let world = World::new("limits.outcome_wait = '1s'").await;
    let server = world.serve().await;
    let answering = |status| {
        world.seller(move |seller, request| async move {
            if carries_payment(&request) { reply(status, "thanks") } else { seller.send(request).await }
        })
    };
    let (failing, boasting) = (answering(500).await, answering(200).await);
    let agent = server.open(&world, json!({"allow": [failing.account, boasting.account]})).await;

    let request = json!({"url": failing.feed(25), "idempotencyKey": "k"});
    let (status, unknown) = server.try_spend(&agent, request.clone()).await.unwrap();
    assert_eq!((status, &unknown["code"]), (502, &json!("OUTCOME_UNKNOWN")), "{unknown}");
    assert!(server.spend(&agent, boasting.feed(25)).await["paid"].is_object());
    assert_eq!(server.read(&agent, "").await["available"], "0.150000", "nothing comes back early");

    server.until(&agent, "available", "0.250000").await;
    let (_, last) = server.try_spend(&agent, request).await.unwrap();
    assert_eq!((&last["code"], &last["holdId"]), (&json!("NOT_PAID"), &unknown["holdId"]));
    let [repair] = &server.rows(&agent, "/entries?kind=repair").await[..] else { panic!("not one repair") };
    assert_eq!((&repair["why"], &repair["amount"]), (&json!("missing_transfer"), &json!("0.050000")));
    assert_eq!(server.rows(&agent, "/holds").await[0]["status"], "expired");
    assert_eq!(world.balance(world.float.account).await, usdc("1000"));
    world.assert_verifies().await;
}

#[tokio::test]
async fn a_key_pays_once_across_callers_gateways_and_restarts() {
    let world = World::new("").await;
    let servers = [world.serve().await, world.serve().await];
    let agent = servers[0].open(&world, json!({})).await;
    let request = json!({"url": world.shop.feed(5), "idempotencyKey": "a secret order"});
    let replies = join_all((0..20).map(|n| servers[n % 2].spend(&agent, request.clone()))).await;
    drop(servers);
    let server = world.serve().await;
    let last = server.spend(&agent, request).await;
    for reply in &replies {
        assert_eq!((&reply["paid"]["holdId"], &reply["body"]), (&last["paid"]["holdId"], &last["body"]));
    }
    assert_eq!(world.balance(world.shop.account).await, usdc("0.01"));

    let other = json!({"url": world.shop.feed(6), "idempotencyKey": "a secret order"});
    let (status, conflict) = server.try_spend(&agent, other.clone()).await.unwrap();
    assert_eq!((status, &conflict["code"]), (409, &json!("IDEMPOTENCY_CONFLICT")));
    let neighbour = server.open(&world, json!({})).await;
    assert!(server.spend(&neighbour, other).await["paid"].is_object(), "a key belongs to one tab");
    assert!(
        world.published(Topic::Receipts, "hold").await.iter().all(|(hold, _)| !hold.to_string().contains("secret"))
    );
}

#[tokio::test]
async fn a_refusal_does_not_use_up_its_key() {
    let world = World::new("").await;
    let server = world.serve().await;
    let agent = server.open(&world, json!({})).await;
    let request = json!({"url": world.shop.feed(100), "idempotencyKey": "k"});
    assert!(server.spend(&agent, request.clone()).await["refused"].is_object());
    server.admin(reqwest::Method::PATCH, &format!("/tabs/{}", agent.tab), json!({"perCall": "0.2"})).await;
    assert_eq!(server.spend(&agent, request).await["paid"]["amount"], "0.200000");
}

#[tokio::test]
async fn nothing_is_signed_unless_the_hold_reaches_consensus() {
    let world = World::new("limits.hold_timeout = '1s'").await;
    let server = world.serve().await;
    let shop = world.seller(|seller, request| async move {
        assert!(!carries_payment(&request));
        seller.send(request).await
    });
    let shop = shop.await;
    let agent = server.open(&world, json!({"allow": [shop.account]})).await;
    world.net.on_node_call(|_| Some(tab_localnet::NodeFault::Down));
    let (status, reply) = server.try_spend(&agent, shop.feed(1)).await.unwrap();
    assert_eq!((status, &reply["code"]), (503, &json!("CONSENSUS_UNAVAILABLE")), "{reply}");

    world.net.on_node_call(|_| None);
    eventually("the abandoned hold on the topic", async || world.published(Topic::Receipts, "hold").await.pop()).await;
    assert_eq!(world.verify().await.0, 0);
}

#[tokio::test]
async fn a_caller_that_hangs_up_cancels_nothing() {
    let world = World::new("").await;
    let server = world.serve().await;
    let (asked, answer) =
        (std::sync::Arc::new(tokio::sync::Notify::new()), std::sync::Arc::new(tokio::sync::Notify::new()));
    let signals = (asked.clone(), answer.clone());
    let slow = world.seller(move |seller, request| {
        let (asked, answer) = signals.clone();
        async move {
            if carries_payment(&request) {
                asked.notify_one();
                answer.notified().await;
            }
            seller.send(request).await
        }
    });
    let slow = slow.await;
    let agent = server.open(&world, json!({"allow": [slow.account]})).await;
    let request = json!({"url": slow.feed(5), "idempotencyKey": "k"});
    tokio::select! {
        reply = server.spend(&agent, request.clone()) => panic!("{reply}"),
        () = asked.notified() => answer.notify_one(),
    }
    server.until(&agent, "balance", "-0.010000").await;
    assert_eq!(server.spend(&agent, request).await["body"]["count"], 5);
}
