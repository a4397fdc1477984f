//! `tab rebuild`.

use std::time::Instant;

use reqwest::Method;
use serde_json::{Value, json};
use tab_localnet::MirrorFault;

use crate::rig::{Agent, Server, World, eventually, usdc};

/// Every read route's answer, without what the clock alone decides.
async fn everything(server: &Server, agents: &[Agent]) -> Vec<Value> {
    let mut answers = vec![server.get("/v1/tabs").await, server.get("/health").await];
    for agent in agents {
        for route in ["", "/holds", "/entries", "/counterparties", "/funding", "/ceiling", "/settlements"] {
            answers.push(server.read(agent, route).await);
        }
    }
    fn timeless(answer: &mut Value) {
        if let Some(object) = answer.as_object_mut() {
            object.retain(|key, _| !["window", "windowEndsAt"].contains(&key.as_str()));
            object.get_mut("tabs").and_then(Value::as_array_mut).into_iter().flatten().for_each(timeless);
        }
    }
    answers.iter_mut().for_each(timeless);
    answers
}

fn database_files(world: &World) -> impl Iterator<Item = std::path::PathBuf> {
    ["gateway.db", "gateway.db-wal", "gateway.db-shm"]
        .map(|name| world.path(name))
        .into_iter()
        .filter(|path| path.exists())
}

#[tokio::test]
async fn a_lost_database_comes_back_from_the_topics() {
    let world = World::new("window = '2s'").await;
    let (server, buyer) = (world.serve().await, world.buyer().await);
    let agents = [server.open(&world, json!({"perCall": "0.1"})).await, server.open(&world, json!({})).await];
    let [earner, debtor] = &agents;
    server.sell(earner, "2").await;
    for agent in &agents {
        server.spend(agent, world.shop.feed(25)).await;
        server.spend(agent, world.shop.feed(100)).await;
    }
    world.buy(&buyer, server.report(earner)).await;
    world.teller.transfer(&buyer, world.float.account, usdc("0.01"), &debtor.tab.to_string()).await.unwrap();
    server.admin(Method::POST, &format!("/tabs/{}/freeze", debtor.tab), json!({})).await;
    server.until(earner, "tier", "C").await;
    eventually("the deposit's weight", async || server.rows(debtor, "/counterparties").await.pop()).await;
    world.assert_verifies().await;
    let is_mirrored = |answers: &Vec<Value>| !json!(answers).to_string().contains(r#""at":null"#);
    let before =
        eventually("consensus times", async || Some(everything(&server, &agents).await).filter(is_mirrored)).await;

    let (code, _, errors) = world.run(&["rebuild"]).await;
    assert!(code == 1 && errors.contains("stop it first"), "{errors}");
    drop(server);
    database_files(&world).for_each(|path| std::fs::remove_file(path).unwrap());
    let (code, _, errors) = world.run(&["serve"]).await;
    assert!(code == 1 && errors.contains("tab rebuild"), "{errors}");
    for _ in 0..2 {
        let (code, _, errors) = world.run(&["rebuild"]).await;
        assert_eq!(code, 0, "{errors}");
    }

    let server = world.serve().await;
    for (after, before) in everything(&server, &agents).await.iter().zip(&before) {
        assert_eq!(after, before);
    }
    assert_eq!(server.try_spend(earner, world.shop.feed(1)).await.unwrap().0, 401);
    let issued = server.admin(Method::POST, &format!("/tabs/{}/token", earner.tab), json!({})).await;
    let earner = Agent { token: issued["token"].as_str().unwrap().to_owned(), ..earner.clone() };
    assert!(server.spend(&earner, world.shop.feed(1)).await["paid"].is_object());
    world.assert_verifies().await;
    assert_eq!(world.payments_to(earner.tab).await.len(), 1);
}

#[tokio::test]
async fn an_old_backup_is_refused_until_it_is_brought_up_to_date() {
    let world = World::new("").await;
    let agent = world.serve().await.open(&world, json!({})).await;
    let backup: Vec<_> = database_files(&world).map(|path| (std::fs::read(&path).unwrap(), path)).collect();
    world.serve().await.spend(&agent, world.shop.feed(25)).await;
    database_files(&world).for_each(|path| std::fs::remove_file(path).unwrap());
    backup.iter().for_each(|(bytes, path)| std::fs::write(path, bytes).unwrap());

    let (code, _, errors) = world.run(&["serve"]).await;
    assert!(code == 1 && errors.contains("tab rebuild"), "{errors}");
    assert_eq!(world.run(&["rebuild"]).await.0, 0);
    let server = world.serve().await;
    assert!(server.spend(&agent, world.shop.feed(25)).await["paid"].is_object(), "its token is in the backup");
    assert_eq!(server.read(&agent, "").await["available"], "0.150000");
    world.assert_verifies().await;
}

#[tokio::test]
async fn a_mirror_that_tells_the_time_and_lacks_messages_closes_no_gap() {
    let world = World::new("").await;
    let server = world.serve().await;
    let (agent, opened) = (server.open(&world, json!({})).await, Instant::now());
    server.spend(&agent, world.shop.feed(25)).await;
    // It is on another topic than the spend, which so looks like a gap before it.
    server.admin(Method::POST, &format!("/tabs/{}/freeze", agent.tab), json!({})).await;
    drop(server);
    database_files(&world).for_each(|path| std::fs::remove_file(path).unwrap());

    let receipts = format!("/{}/messages", world.config().topics.unwrap().receipts);
    world.net.on_mirror_call(move |url| url.path().ends_with(&receipts).then(|| MirrorFault::Stale(opened.elapsed())));
    let (code, _, errors) = world.run(&["rebuild"]).await;
    assert!(code == 1 && errors.contains("shown 0 of the receipts topic's 2 messages"), "{errors}");

    world.net.on_mirror_call(|_| None);
    assert_eq!(world.run(&["rebuild"]).await.0, 0);
    assert_eq!(world.serve().await.read(&agent, "").await["balance"], "-0.050000");
    world.assert_verifies().await;
}
