//! A mirror as the public ones are: seconds behind, rate-limited, and served by replicas that disagree.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use tab_hedera::Method;
use tab_localnet::{FacilitatorApi, MirrorFault, NodeFault, Pace, serve};
use tab_x402::Transport;

use crate::rig::{World, carries_payment, eventually, reply, send, usdc};

fn lag(world: &World, seconds: u64) {
    world.net.set_pace(Pace { mirror_lag: Duration::from_secs(seconds), ..Pace::default() });
}

/// The paths that the mirror is asked for from now on. With `stale`, its blocks are up to date and its transactions are not.
fn watch(world: &World, stale: bool) -> Arc<Mutex<Vec<String>>> {
    let asked = Arc::new(Mutex::new(Vec::new()));
    let log = asked.clone();
    world.net.on_mirror_call(move |url| {
        log.lock().unwrap().push(url.path().trim_start_matches("/api/v1/").to_owned());
        (stale && url.path().contains("/transactions")).then_some(MirrorFault::Stale(Duration::from_secs(200)))
    });
    asked
}

fn count(asked: &Mutex<Vec<String>>, start: &str) -> usize {
    asked.lock().unwrap().iter().filter(|path| path.starts_with(start)).count()
}

#[tokio::test]
async fn a_deposit_that_a_replica_had_not_seen_is_still_credited() {
    let world = World::new("limits.replica_lag = '5m'").await;
    let (server, payer) = (world.serve().await, world.account("5").await);
    let agent = server.open(&world, json!({})).await;
    watch(&world, true);
    world.teller.transfer(&payer, world.float.account, usdc("1"), &format!("{}-abcde", agent.tab)).await.unwrap();
    let asked = watch(&world, true);
    eventually("the float to be read past it", async || (count(&asked, "transactions") >= 3).then_some(())).await;
    assert_eq!(server.read(&agent, "").await["balance"], "0.000000");

    watch(&world, false);
    server.until(&agent, "balance", "1.000000").await;
    world.assert_verifies().await;
}

#[tokio::test]
async fn a_payment_that_a_replica_hides_for_longer_than_is_allowed_is_kept_booked_or_reported() {
    let world = World::new("limits.outcome_wait = '1s'").await;
    let server = world.serve().await;
    let settling_then = |status| {
        world.seller(move |seller, request| async move {
            let (is_paid, answer) = (carries_payment(&request), seller.send(request).await);
            if is_paid { reply(status, "") } else { answer }
        })
    };
    let (failing, honest) = (settling_then(500).await, settling_then(200).await);
    let agent = server.open(&world, json!({"allow": [failing.account, honest.account]})).await;
    for shop in [&failing, &honest] {
        server.post("/v1/quote", &agent.token, &json!({"tab": agent.tab, "url": shop.feed(1)})).await;
    }
    watch(&world, true);
    server.spend(&agent, honest.feed(1)).await;
    let (_, unknown) = server.try_spend(&agent, failing.feed(25)).await.unwrap();
    assert!(unknown["error"].as_str().unwrap().starts_with("the seller answered 500; "), "{unknown}");
    let reversed = server.spend(&agent, honest.feed(5)).await["paid"]["transactionId"].clone();
    let holds = server.rows(&agent, "/entries?kind=hold").await;
    world.net.on_node_call(move |call| {
        let is_forgotten = holds[1..].iter().any(|hold| hold["transactionId"] == json!(call.id));
        (is_forgotten && call.method == Method::Receipt).then_some(NodeFault::Down)
    });
    server.until(&agent, "available", "0.248000").await;

    // The float is read again only from the last transfer that was seen, or from `replica_lag` ago.
    drop(server);
    world.configure("limits.replica_lag = '5m'");
    let server = world.serve().await;
    watch(&world, false);
    server.until(&agent, "outstanding", "0.052000").await;
    let alert = async || server.log().into_iter().find(|line| line["alert"] == "float.unexplained");
    let alert = eventually("the alert", alert).await;
    assert!(alert["message"].as_str().unwrap().contains(reversed.as_str().unwrap()), "{alert}");
}

#[tokio::test]
async fn an_unlisted_seller_is_paid_although_its_ancestry_takes_several_timeouts_to_read() {
    let world = World::new("limits.lookup_timeout = '1s'").await;
    let server = world.serve().await;
    let agent = server.open(&world, json!({"allow": [], "sellers": "any"})).await;
    let seller = world.shop.account.to_string();
    let slow = MirrorFault::Slow(Duration::from_millis(1200));
    world.net.on_mirror_call(move |url| url.as_str().contains(&seller).then_some(slow));
    assert!(server.spend(&agent, world.shop.feed(1)).await["paid"].is_object());
}

#[tokio::test]
async fn payments_in_flight_are_not_asked_about_over_and_over() {
    let world = World::new("limits.outcome_wait = '120s'").await;
    let (server, buyer) = (world.serve().await, world.account("5").await);
    let shop = world.seller(|seller, request| async move {
        let (is_paid, answer) = (carries_payment(&request), seller.send(request).await);
        if is_paid { reply(500, "") } else { answer }
    });
    let shop = shop.await;
    let agent = server.open(&world, json!({"allow": [shop.account]})).await;
    server.sell(&agent, "0.1").await;
    assert!(server.spend(&agent, shop.feed(5)).await["paid"].is_object());
    world.buy(&buyer, server.report(&agent)).await;
    let settled = async || server.metric("tab_unresolved_payments").await.filter(|open| *open == 0.0);
    eventually("the first payments to be confirmed", settled).await;

    lag(&world, 4);
    let asked = watch(&world, false);
    join_all((0..5).map(|_| world.buy(&buyer, server.report(&agent)))).await;
    let spends = join_all((0..5).map(|_| server.spend(&agent, shop.feed(5)))).await;
    assert!(spends.iter().all(|spend| spend["paid"].is_object()), "{spends:?}");
    server.until(&agent, "balance", "0.540000").await;
    assert!(count(&asked, "transactions/") <= 10, "{:?}", asked.lock().unwrap());
    assert!(server.rows(&agent, "/entries?kind=credit").await.iter().all(|credit| credit["attested"] == true));
    world.assert_verifies().await;
}

#[tokio::test]
async fn a_buyer_that_paid_through_a_facilitator_is_served_although_the_mirror_is_slow() {
    let world = World::new("limits.outcome_wait = '1s'").await;
    let facilitator = Arc::new(world.teller.facilitator(&world.account("0").await));
    let url = serve::loopback(Arc::new(FacilitatorApi(facilitator))).await.unwrap();
    world.configure(&format!("earn.facilitator_url = '{url}'"));
    let (server, buyer) = (world.serve().await, world.account("5").await);
    let agent = server.open(&world, json!({})).await;
    let heard = server.sell(&agent, "1").await;
    let paying = world.paying(&buyer, server.report(&agent)).await;

    lag(&world, 5);
    assert_eq!((send(paying).await.unwrap().status.as_u16(), heard.lock().unwrap().len()), (200, 1));
    server.until(&agent, "balance", "1.000000").await;
    assert_eq!(server.rows(&agent, "/entries?kind=credit").await[0]["attested"], true);
}
