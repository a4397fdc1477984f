//! The pause, the limit on exposure, the metrics, and stopping.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use tab_ledger::Topic;
use tab_x402::Transport;
use tokio::sync::Semaphore;

use super::{Postgres, unavailable};
use crate::rig::{Server, World, carries_payment, eventually, run, tab, usdc};

async fn operate(server: &Server, verb: &str, token: &str) -> (i32, String, String) {
    let mut command = tab();
    command.arg(verb).env("TAB_GATEWAY_URL", &server.url).env("TAB_ADMIN_TOKEN", token);
    run(command).await
}

#[tokio::test]
async fn a_pause_stops_spends_on_every_instance_and_outlasts_a_restart() {
    let world = World::new("").await;
    let (first, second) = (world.serve().await, world.serve().await);
    let agent = first.open(&world, json!({})).await;
    let order = json!({"url": world.shop.feed(1), "idempotencyKey": "before"});
    let paid = second.spend(&agent, order.clone()).await;

    assert_eq!(operate(&first, "pause", &agent.token).await.0, 1);
    assert_eq!(first.get("/health").await["paused"], false);
    let (code, said, _) = operate(&first, "pause", &first.admin_token).await;
    assert!(code == 0 && said.starts_with("Paused"), "{said}");
    let during = json!({"url": world.shop.feed(1), "idempotencyKey": "during"});
    assert_eq!(unavailable(&second, &agent, during.clone()).await, "GATEWAY_PAUSED");
    let quote = second.post("/v1/quote", &agent.token, &json!({"tab": agent.tab, "url": world.shop.feed(1)})).await;
    assert_eq!(quote.1["code"], "GATEWAY_PAUSED");
    assert_eq!(second.spend(&agent, order).await["paid"], paid["paid"]);

    drop(second);
    let second = world.serve().await;
    assert_eq!(unavailable(&second, &agent, during.clone()).await, "GATEWAY_PAUSED");
    assert_eq!(second.get("/health").await["paused"], true);
    assert!(operate(&second, "health", "").await.1.contains("tab resume"));
    assert_eq!(world.published(Topic::Receipts, "hold").await.len(), 1);

    assert_eq!(operate(&first, "resume", &first.admin_token).await.0, 0);
    assert!(second.spend(&agent, during).await["paid"].is_object());
    world.assert_verifies().await;
}

#[tokio::test]
async fn a_pause_keeps_deposits_coming_and_holds_payouts_back() {
    let world = World::new("window = '1s'").await;
    let server = world.serve().await;
    let agent = server.open(&world, json!({})).await;
    server.admin(reqwest::Method::POST, "/pause", json!({})).await;
    world.teller.give(world.float.account, usdc("1"), &agent.tab.to_string()).await.unwrap();
    server.until(&agent, "balance", "1.000000").await;
    tokio::time::sleep(Duration::from_millis(2500)).await;
    assert!(server.rows(&agent, "/settlements").await.is_empty());

    server.admin(reqwest::Method::POST, "/resume", json!({})).await;
    eventually("the payout", async || (world.balance(agent.tab).await == usdc("1")).then_some(())).await;
    world.assert_verifies().await;
}

async fn tabs_together_stop_at_the_limit(world: &World, servers: [Server; 2]) {
    let agents = join_all((0..5).map(|_| servers[0].open(world, json!({})))).await;
    let spends = (0..100).map(|n| servers[n % 2].try_spend(&agents[n % 5], world.shop.feed(5)));
    let replies: Vec<_> = join_all(spends).await.into_iter().map(Option::unwrap).collect();
    assert_eq!(replies.iter().filter(|(_, reply)| reply["paid"].is_object()).count(), 30);
    assert_eq!(
        replies.iter().filter(|(status, reply)| *status == 503 && reply["code"] == "EXPOSURE_LIMIT").count(),
        70
    );
    assert_eq!(world.balance(world.shop.account).await, usdc("0.3"));
    assert_eq!(servers[1].get("/v1/tabs").await["exposure"], "0.300000");
    let quote = json!({"tab": agents[0].tab, "url": world.shop.feed(1)});
    assert_eq!(servers[0].post("/v1/quote", &agents[0].token, &quote).await.1["code"], "EXPOSURE_LIMIT");

    let debtor = &agents[replies.iter().position(|(status, _)| *status == 200).unwrap() % 5];
    world.teller.give(world.float.account, usdc("0.01"), &debtor.tab.to_string()).await.unwrap();
    eventually("the repayment", async || (servers[1].get("/v1/tabs").await["exposure"] == "0.290000").then_some(()))
        .await;
    assert_eq!(unavailable(&servers[0], &agents[0], world.shop.feed(6)).await, "EXPOSURE_LIMIT");
    assert!(servers[0].spend(&agents[0], world.shop.feed(5)).await["paid"].is_object());
    world.assert_verifies().await;
}

#[tokio::test]
async fn the_limit_on_exposure_holds_on_sqlite() {
    let world = World::new("limits.exposure = '$0.30'").await;
    tabs_together_stop_at_the_limit(&world, [world.serve().await, world.serve().await]).await;
}

#[tokio::test]
#[ignore = "needs TAB_TEST_POSTGRES, which .ci/servers.sh sets"]
async fn the_limit_on_exposure_holds_on_postgres() {
    let database = Postgres::new();
    let world = World::new(&format!("database = '{}'\nlimits.exposure = '0.3'", database.url)).await;
    let servers = tokio::join!(database.serve(world.dir.path()), database.serve(world.dir.path()));
    tabs_together_stop_at_the_limit(&world, servers.into()).await;
}

#[tokio::test]
async fn metrics_show_the_house_and_count_each_answer() {
    let world = World::new("limits.exposure = 7").await;
    let server = world.serve().await;
    let agent = server.open(&world, json!({})).await;
    for url in [world.shop.feed(25), world.shop.feed(5), world.shop.feed(26), world.shop.url.clone(), "ftp://x".into()]
    {
        server.try_spend(&agent, url).await.unwrap();
    }
    server.try_spend(&crate::rig::Agent { token: "wrong".into(), ..agent }, world.shop.feed(1)).await.unwrap();
    let float = world.float.account;
    for (series, value) in [
        ("tab_tabs", 1.0),
        ("tab_leader", 1.0),
        ("tab_paused", 0.0),
        ("tab_exposure_usdc", 0.06),
        ("tab_exposure_limit_usdc", 7.0),
        ("tab_ceilings_usdc", 0.25),
        ("tab_unpublished_messages", 0.0),
        ("tab_unresolved_payments", 0.0),
        (&format!(r#"tab_float_usdc{{network="hedera:testnet",account="{float}"}}"#), 999.94),
        (r#"tab_spends_total{outcome="paid"}"#, 2.0),
        (r#"tab_spends_total{outcome="free"}"#, 1.0),
        (r#"tab_refusals_total{rule="PER_CALL_CAP"}"#, 1.0),
        (r#"tab_refusals_total{rule="TAB_FROZEN"}"#, 0.0),
        (r#"tab_faults_total{code="UNAUTHORIZED"}"#, 1.0),
        ("tab_spend_duration_seconds_count", 2.0),
    ] {
        eventually(series, async || (server.metric(series).await == Some(value)).then_some(())).await;
    }
    let fee_payer = world.config().earn.unwrap().fee_payer.unwrap();
    assert_eq!(server.metric(&format!(r#"tab_fee_balance_hbar{{account="{fee_payer}"}}"#)).await, Some(50.0));
    assert_eq!(server.http.get(format!("{}/metrics", server.url)).send().await.unwrap().status(), 401);
}

#[tokio::test]
async fn a_gateway_that_is_told_to_stop_finishes_its_spends_even_if_the_caller_has_left() {
    let world = World::new("").await;
    let (arrived, gates) = (Arc::new(Semaphore::new(0)), Arc::new([Semaphore::new(0), Semaphore::new(0)]));
    let shared = (arrived.clone(), gates.clone());
    let slow = world.seller(move |seller, request| {
        let (arrived, gates) = shared.clone();
        async move {
            let (gate, is_paid) = (usize::from(request.url.path().ends_with('2')), carries_payment(&request));
            let reply = seller.send(request).await;
            if is_paid {
                arrived.add_permits(1);
                drop(gates[gate].acquire().await);
            }
            reply
        }
    });
    let (slow, server) = (slow.await, world.serve().await);
    let agent = server.open(&world, json!({"allow": [slow.account]})).await;
    let left = json!({"url": slow.feed(2), "idempotencyKey": "left"});
    tokio::select! {
        _ = server.try_spend(&agent, left.clone()) => panic!("the seller has not answered"),
        permit = arrived.acquire() => permit.unwrap().forget(),
    }
    let (stayed, ()) = tokio::join!(server.spend(&agent, slow.feed(1)), async {
        arrived.acquire().await.unwrap().forget();
        server.signal("TERM");
        eventually("the port to close", async || server.http.get(&server.url).send().await.err()).await;
        gates[0].add_permits(1);
    });
    assert!(stayed["paid"]["receiptSeq"].is_u64(), "{stayed}");
    tokio::time::sleep(Duration::from_millis(500)).await;
    assert_eq!(server.exit_code(), None);
    gates[1].add_permits(1);
    assert_eq!(eventually("the exit", async || server.exit_code()).await, 0);

    assert_eq!(world.published(Topic::Receipts, "debit").await.len(), 2);
    assert!(server.log().iter().all(|line| line["level"].is_string() && line["timestamp"].is_string()));
    assert_eq!(world.serve().await.spend(&agent, left).await["body"]["count"], 2);
}
