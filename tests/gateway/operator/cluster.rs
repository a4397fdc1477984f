//! Several gateways on one PostgreSQL, while they and it fail.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::future::join_all;
use serde_json::json;
use tab_core::{AccountId, Usdc};
use tab_ledger::Topic;
use tab_x402::Transport;

use super::dev::Dev;
use super::{Postgres, unavailable};
use crate::rig::{Agent, Server, World, carries_payment, eventually, run, tab, usdc};

async fn leader<'a>(servers: &[&'a Server]) -> &'a Server {
    let leads = async |server: &&'a Server| (server.metric("tab_leader").await == Some(1.0)).then_some(*server);
    eventually("a leader", async || join_all(servers.iter().map(leads)).await.into_iter().flatten().next()).await
}

#[tokio::test]
#[ignore = "needs TAB_TEST_POSTGRES, which .ci/servers.sh sets"]
async fn three_gateways_on_postgres_keep_one_book_while_one_is_killed_and_one_stalls() {
    const TABS: usize = 3;
    const ROUNDS: usize = 4;
    const KEYS: usize = 30;

    let database = Postgres::new();
    let dev = Dev::start(&database).await;
    let mut rebuild = tab();
    rebuild
        .args(["rebuild", "--from=gateway.db"])
        .current_dir(&dev.dir)
        .env("TAB_DATABASE_PASSWORD", &database.password);
    let (code, _, errors) = run(rebuild).await;
    assert_eq!(code, 0, "{errors}");
    let servers = join_all((0..3).map(|_| database.serve(dev.dir.path()))).await;
    let all: Vec<_> = servers.iter().collect();

    let order = |items: usize| json!({"url": format!("{}/feed/{items}", dev.about["sellerUrl"].as_str().unwrap()), "idempotencyKey": items.to_string()});
    let terms = json!({"floor": "3.5", "perCall": "1", "windowCap": "9", "sellers": "any"});
    let agents =
        join_all((0..=TABS).map(async |_| servers[0].open_for(dev.account().await, terms.clone()).await)).await;
    let saver = &agents[TABS];
    let seller: AccountId = serde_json::from_value(dev.about["sellerAccount"].clone()).unwrap();

    // Each key has its own price, so the ledger shows which were paid. Every gateway is sent every key.
    let storm = async |round: usize, to: &[&Server]| {
        dev.deposit(saver.tab, "1").await;
        let keys =
            (round * KEYS + 1..=(round + 1) * KEYS).flat_map(|items| to.iter().map(move |server| (items, server)));
        join_all(keys.map(async |(items, server)| (items, server.try_spend(&agents[items % TABS], order(items)).await)))
            .await
    };
    let in_the_thick_of = async |agent: &Agent, server: &Server| {
        let holds = server.rows(agent, "/holds").await.len();
        let is_busy = async || {
            (server.read(agent, "").await["holds"] != "0.000000" || server.rows(agent, "/holds").await.len() > holds)
                .then_some(())
        };
        drop(tokio::time::timeout(std::time::Duration::from_secs(3), eventually("a hold", is_busy)).await);
    };

    let mut replies = storm(0, &all).await;
    let doomed = leader(&all).await;
    let survivors: Vec<_> = all.iter().copied().filter(|server| server.url != doomed.url).collect();
    let kill = async {
        in_the_thick_of(&agents[0], doomed).await;
        doomed.killer()();
    };
    replies.extend(tokio::join!(storm(1, &all), kill).0);

    let sleeper = leader(&survivors).await;
    let last = *survivors.iter().find(|server| server.url != sleeper.url).unwrap();
    let stall = async {
        in_the_thick_of(&agents[1], sleeper).await;
        sleeper.signal("STOP");
        leader(&[last]).await;
        let replies = storm(3, &[last]).await;
        let is_paid_out =
            async || (dev.paid_to(saver.tab).await.iter().sum::<i64>() == 1_000_000 * ROUNDS as i64).then_some(());
        eventually("the last gateway to settle and pay out", is_paid_out).await;
        sleeper.signal("CONT");
        replies
    };
    let (before, during) = tokio::join!(storm(2, &survivors), stall);
    replies.extend(before.into_iter().chain(during));
    for round in 0..ROUNDS {
        let keys = round * KEYS + 1..=(round + 1) * KEYS;
        replies.extend(
            join_all(keys.map(async |items| (items, sleeper.try_spend(&agents[items % TABS], order(items)).await)))
                .await,
        );
    }

    let mut told = BTreeMap::<i64, BTreeSet<String>>::new();
    for (items, (_, reply)) in replies.iter().filter_map(|(items, reply)| Some((items, reply.as_ref()?))) {
        if let Some(id) = reply["paid"]["transactionId"].as_str() {
            told.entry(*items as i64).or_default().insert(id.to_owned());
        }
    }
    let paid: Vec<_> = dev.paid_to(seller).await.iter().map(|micro| micro / 2000).collect();
    assert_eq!(paid.iter().collect::<BTreeSet<_>>().len(), paid.len(), "a key was paid twice");
    assert!(told.len() >= KEYS && told.iter().all(|(items, ids)| ids.len() == 1 && paid.contains(items)), "{told:?}");
    assert!(
        replies.iter().flat_map(|(_, reply)| reply).any(|(_, reply)| reply["refused"]["rule"] == "CEILING_EXCEEDED")
    );
    for (n, agent) in agents.iter().enumerate() {
        let spent = paid.iter().filter(|items| **items as usize % TABS == n).sum::<i64>() * 2000;
        assert!(Usdc::from_micro(spent) <= usdc("3.5"), "tab {n} spent {spent}");
        let settlements = last.rows(agent, "/settlements").await;
        assert!(
            !settlements.is_empty() && settlements.is_sorted_by(|a, b| a["window"].as_u64() < b["window"].as_u64())
        );
    }
    eventually("the outbox to empty", async || {
        (last.metric("tab_unpublished_messages").await == Some(0.0)).then_some(())
    })
    .await;
    assert_eq!(dev.paid_to(saver.tab).await.iter().sum::<i64>(), 1_000_000 * ROUNDS as i64);
    let mut verify = tab();
    verify.args(["verify", "--gateway", &last.url, "--mirror", dev.about["mirrorUrl"].as_str().unwrap()]);
    let (code, report, _) = run(verify).await;
    assert_eq!(code, 0, "{report}");
}

#[tokio::test]
#[ignore = "needs TAB_TEST_POSTGRES, which .ci/servers.sh sets"]
async fn nothing_is_signed_while_postgres_is_down_and_a_payment_in_flight_is_booked_after() {
    let database = Postgres::new();
    let world = World::new(&format!("database = '{}'", database.url)).await;
    let (saw_payment, failing) = (Arc::new(AtomicBool::new(false)), database.clone());
    let seen = saw_payment.clone();
    // The database fails while two items are being priced, and while three are being paid for.
    let shop = world.seller(move |seller, request| {
        seen.fetch_or(carries_payment(&request), Ordering::SeqCst);
        if matches!((request.url.path(), carries_payment(&request)), ("/feed/2", false) | ("/feed/3", true)) {
            failing.set_up(false);
        }
        async move { seller.send(request).await }
    });
    let (shop, server) = (shop.await, database.serve(world.dir.path()).await);
    let agent = server.open(&world, json!({"allow": [shop.account]})).await;
    let recover = async || {
        database.set_up(true);
        eventually("the database", async || (server.metric("tab_database_up").await == Some(1.0)).then_some(())).await;
    };

    for items in [2, 1] {
        assert_eq!(unavailable(&server, &agent, shop.feed(items)).await, "STORE_UNAVAILABLE");
    }
    assert_eq!(server.http.get(format!("{}/health", server.url)).send().await.unwrap().status(), 503);
    assert_eq!(server.metric("tab_database_up").await, Some(0.0));
    assert!(!saw_payment.load(Ordering::SeqCst) && world.published(Topic::Receipts, "hold").await.is_empty());

    recover().await;
    let order = json!({"url": shop.feed(3), "idempotencyKey": "once"});
    assert_eq!(server.spend(&agent, order.clone()).await["body"]["count"], 3);
    recover().await;
    server.until(&agent, "balance", "-0.006000").await;
    assert_eq!(server.spend(&agent, order).await["paid"]["amount"], "0.006000");
    assert_eq!(world.payments_to(shop.account).await.len(), 1);
    let routes = server.admin(reqwest::Method::POST, &format!("/tabs/{}/routes", agent.tab), json!({})).await;
    let log = json!(server.log()).to_string();
    assert!(
        log.contains("DEBUG") && !log.contains(&database.password) && !log.contains(routes["secret"].as_str().unwrap())
    );
    world.assert_verifies().await;
}
