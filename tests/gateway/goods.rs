//! A caller that has paid gets what the seller sent: its body, its headers and its reasons.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::{join, join_all};
use reqwest::Method;
use serde_json::{Value, json};
use tab_localnet::Seller;
use tab_x402::wire::encode_header;
use tab_x402::{Response, Transport};
use tokio::sync::{Semaphore, mpsc};

use crate::rig::{World, carries_payment, reply, usdc};

#[tokio::test]
async fn a_reply_that_comes_while_the_database_is_locked_is_given_at_once_and_booked_later() {
    let world = World::new("").await;
    let server = world.serve().await;
    let (database, file) = (Arc::new(Mutex::new(None)), world.path("gateway.db"));
    let lock = database.clone();
    let shop = world.seller(move |seller, request| {
        if carries_payment(&request) {
            let other = rusqlite::Connection::open(&file).unwrap();
            other.execute_batch("BEGIN IMMEDIATE").unwrap();
            *lock.lock().unwrap() = Some(other);
        }
        async move { seller.send(request).await }
    });
    let shop = shop.await;
    let agent = server.open(&world, json!({"allow": [shop.account]})).await;
    let request = json!({"url": shop.feed(5), "idempotencyKey": "k"});
    let first = server.spend(&agent, request.clone()).await;
    assert_eq!((&first["paid"]["amount"], &first["body"]["count"]), (&json!("0.010000"), &json!(5)), "{first}");
    assert_eq!(first["paid"]["receiptSeq"], Value::Null);

    database.lock().unwrap().take().unwrap();
    server.until(&agent, "balance", "-0.010000").await;
    let again = server.spend(&agent, request).await;
    assert!(again["body"] == first["body"] && again["paid"]["receiptSeq"].is_u64(), "{again}");
    assert_eq!(world.balance(shop.account).await, usdc("0.01"));
    world.assert_verifies().await;
}

#[tokio::test]
async fn a_token_that_is_replaced_while_spends_wait_for_their_price_pays_for_none() {
    let world = World::new("").await;
    let server = world.serve().await;
    let (gate, (arrived, mut arrivals)) = (Arc::new(Semaphore::new(0)), mpsc::unbounded_channel());
    let opened = gate.clone();
    let shop = world.seller(move |seller, request| {
        let (gate, _) = (opened.clone(), arrived.send(()));
        async move {
            drop(gate.acquire().await);
            seller.send(request).await
        }
    });
    let shop = shop.await;
    let agent = server.open(&world, json!({"allow": [shop.account]})).await;
    let replace = async {
        for _ in 0..50 {
            arrivals.recv().await;
        }
        server.admin(Method::POST, &format!("/tabs/{}/token", agent.tab), json!({})).await;
        gate.close();
    };
    let (replies, ()) = join(join_all((0..50).map(|_| server.try_spend(&agent, shop.feed(1)))), replace).await;
    assert!(replies.iter().all(|reply| reply.as_ref().unwrap().0 == 401), "{replies:?}");
    assert_eq!(server.rows(&agent, "/holds").await.len(), 0);
}

#[tokio::test]
async fn the_sellers_reason_reaches_the_caller_from_wherever_it_was_put() {
    let world = World::new("limits.outcome_wait = '100ms'").await;
    let server = world.serve().await;
    let why = "insufficient_funds";
    for (header, body) in [
        (Some(("payment-response", json!({"success": false, "errorReason": why}))), "{}".to_owned()),
        (Some(("x-payment-response", json!({"errorReason": why}))), String::new()),
        (Some(("payment-required", json!({"x402Version": 2, "error": why}))), "<html>".to_owned()),
        (None, json!({"errorReason": why, "error": "Payment failed"}).to_string()),
        (None, json!({"error": {"message": why}}).to_string()),
        (None, format!("{why}\n")),
    ] {
        let mut refusal = reply(402, &body).unwrap();
        refusal.headers.extend(
            header.map(|(name, json)| (name.parse::<http::HeaderName>().unwrap(), encode_header(&json).unwrap())),
        );
        let shop = world.seller(move |seller, request| {
            let refusal = refusal.clone();
            async move { if carries_payment(&request) { Ok(refusal) } else { seller.send(request).await } }
        });
        let shop = shop.await;
        let agent = server.open(&world, json!({"allow": [shop.account]})).await;
        for _ in 0..2 {
            let (_, fault) =
                server.try_spend(&agent, json!({"url": shop.feed(1), "idempotencyKey": "k"})).await.unwrap();
            assert_eq!((&fault["code"], &fault["sellerReason"]), (&json!("OUTCOME_UNKNOWN"), &json!(why)), "{body}");
        }
    }
}

#[tokio::test]
async fn goods_in_a_header_are_passed_on_and_remembered() {
    let world = World::new("").await;
    let server = world.serve().await;
    let shop = world.seller(|seller, request| async move {
        assert_eq!(request.headers["accept-encoding"], "identity");
        let mut response: Response = seller.send(request).await?;
        let headers = [
            ("X-Api-Key", "k1"),
            ("link", "<a>"),
            ("link", "<b>"),
            ("set-cookie", "a=b"),
            ("connection", "X-Hop"),
            ("x-hop", "1"),
        ];
        for (name, value) in headers {
            response.headers.append(name.parse::<http::HeaderName>().unwrap(), value.parse().unwrap());
        }
        Ok(response)
    });
    let shop = shop.await;
    let agent = server.open(&world, json!({"allow": [shop.account]})).await;
    for _ in 0..2 {
        let request = json!({"url": shop.feed(1), "idempotencyKey": "k", "headers": {"Accept-Encoding": "gzip"}});
        let headers = server.spend(&agent, request).await["headers"].take();
        assert_eq!((&headers["x-api-key"], &headers["link"]), (&json!("k1"), &json!("<a>, <b>")));
        assert!(
            ["set-cookie", "connection", "x-hop", "content-length"].iter().all(|name| headers.get(name).is_none()),
            "{headers}"
        );
    }
}

#[tokio::test]
async fn a_paid_seller_is_waited_for_as_long_as_its_offer_says_and_the_limit_allows() {
    let world = World::new("[limits]\nseller_timeout = '1s'\npaid_timeout = '8s'").await;
    let server = world.serve().await;
    let taking = async |seconds| {
        let shop = world.seller(move |seller, request| async move {
            let seller =
                Seller { facilitator: seller.facilitator.clone(), pay_to: seller.pay_to, max_timeout_seconds: 300 };
            let (is_paid, answer) = (carries_payment(&request), seller.send(request).await);
            tokio::time::sleep(Duration::from_secs(if is_paid { seconds } else { 0 })).await;
            answer
        });
        let shop = shop.await;
        server.spend(&server.open(&world, json!({"allow": [shop.account]})).await, shop.feed(1)).await
    };
    let (slow, endless) = join(taking(3), taking(600)).await;
    assert_eq!(slow["body"]["count"], 1, "{slow}");
    assert!(endless["paid"].is_object() && endless["status"].is_null(), "{endless}");
}
