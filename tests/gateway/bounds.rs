//! No tab can fill the gateway's memory or its disk.

use futures_util::future::join_all;
use serde_json::json;
use tab_x402::Transport;

use crate::rig::{World, carries_payment, eventually, recording, reply};

const MIB: usize = 1 << 20;

fn stored_bytes(world: &World) -> usize {
    world.database().query_row("SELECT total(length(body)) FROM attempts", [], |row| row.get::<_, f64>(0)).unwrap()
        as usize
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn large_replies_take_turns_in_memory_and_all_arrive() {
    let world = World::new("limits.tab_reply_bytes = 4194304").await;
    let server = world.serve().await;
    let agent = server.open(&world, json!({})).await;
    let mut large = reply(200, &json!("x".repeat(4 * MIB)).to_string()).unwrap();
    large.headers.insert("content-type", "application/json".parse().unwrap());
    let (url, _) = recording(move |_| Ok(large.clone())).await;
    let before = server.peak_memory();
    let fetch = async || server.spend(&agent, url.as_str()).await["body"].as_str().unwrap().len();
    assert_eq!(join_all((0..32).map(|_| fetch())).await, [4 * MIB; 32]);
    let grown = server.peak_memory() - before;
    assert!(grown < 32 * 4 * MIB / 2, "it held {grown} bytes at once");
}

#[tokio::test]
async fn stored_replies_keep_to_their_limits_and_a_paid_key_outlives_its_goods() {
    let world = World::new("[limits]\ntab_stored_bytes = 1048576\nall_stored_bytes = 1572864").await;
    let server = world.serve().await;
    let body = "x".repeat(MIB / 5);
    let goods = body.clone();
    let shop = world.seller(move |seller, request| {
        let goods = reply(200, &goods);
        async move {
            let (is_free, is_paid) = (request.url.path() == "/free", carries_payment(&request));
            let answer = seller.send(request).await;
            if is_free || is_paid { goods } else { answer }
        }
    });
    let shop = shop.await;
    let agent = server.open(&world, json!({"allow": [shop.account]})).await;
    let buy =
        async |key: usize| server.spend(&agent, json!({"url": shop.feed(1), "idempotencyKey": key.to_string()})).await;
    let first = buy(0).await;
    for tab in [&agent, &server.open(&world, json!({})).await] {
        for key in 100..120 {
            server.spend(tab, json!({"url": format!("{}/free", shop.url), "idempotencyKey": key.to_string()})).await;
            assert!(stored_bytes(&world) <= if tab.tab == agent.tab { MIB } else { MIB * 3 / 2 });
        }
    }
    assert_eq!(buy(0).await["body"], body, "free replies go first");

    for key in 1..=6 {
        buy(key).await;
    }
    let evicted = buy(0).await;
    assert_eq!((&evicted["paid"]["holdId"], &evicted["truncated"]), (&first["paid"]["holdId"], &json!(true)));
    assert_eq!((evicted.get("body"), world.payments_to(shop.account).await.len()), (None, 7));
}

#[tokio::test]
async fn a_clean_stop_leaves_one_file() {
    let world = World::new("").await;
    let server = world.serve().await;
    server.spend(&server.open(&world, json!({})).await, world.shop.feed(1)).await;
    assert!(world.path("gateway.db-wal").exists());
    server.signal("TERM");
    assert_eq!(eventually("it to stop", async || server.exit_code()).await, 0);
    assert!(!world.path("gateway.db-wal").exists());
}
