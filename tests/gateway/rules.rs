//! The six rules, through HTTP.

use reqwest::Method;
use serde_json::{Value, json};
use tab_ledger::Topic;
use tab_localnet::MirrorFault;
use tab_x402::Transport;

use crate::rig::{Agent, Server, World, eventually};

/// The spend and its quote must be refused by `rule`, and the refusal must reach the topic. Gives the evidence.
async fn refused(world: &World, server: &Server, agent: &Agent, mut request: Value, rule: &str, retry: bool) -> Value {
    request["tab"] = json!(agent.tab);
    let (_, quote) = server.post("/v1/quote", &agent.token, &request).await;
    assert_eq!((&quote["affordable"], &quote["wouldRefuse"]["rule"]), (&json!(false), &json!(rule)), "{quote}");
    let before = world.balance(world.float.account).await;

    let reply = server.spend(agent, request).await;
    let refusal = &reply["refused"];
    assert_eq!((&refusal["rule"], &refusal["retryable"]), (&json!(rule), &json!(retry)), "{reply}");
    assert!(refusal["guidance"].is_string() && refusal["reason"].is_string() && reply["available"].is_string());
    eventually("the refusal on the topic", async || {
        world.published(Topic::Receipts, "refused").await.into_iter().find(|(message, _)| message["rule"] == rule)
    })
    .await;
    assert_eq!(world.balance(world.float.account).await, before);
    world.assert_verifies().await;
    refusal["evidence"].clone()
}

#[tokio::test]
async fn a_frozen_tab_is_refused_before_the_seller_is_asked() {
    let world = World::new("").await;
    let server = world.serve().await;
    let agent = server.open(&world, json!({})).await;
    let untouched = world.seller(|_, _| async { panic!("the seller was asked") }).await;
    server.admin(Method::POST, &format!("/tabs/{}/freeze", agent.tab), json!({})).await;
    refused(&world, &server, &agent, json!({"url": untouched.feed(1)}), "TAB_FROZEN", false).await;

    server.admin(Method::POST, &format!("/tabs/{}/unfreeze", agent.tab), json!({})).await;
    assert_eq!(server.spend(&agent, world.shop.feed(1)).await["paid"]["amount"], "0.002000");
}

#[tokio::test]
async fn a_price_above_the_per_call_cap_or_the_callers_max_is_refused() {
    let world = World::new("").await;
    let server = world.serve().await;
    let agent = server.open(&world, json!({})).await;
    let dear = json!({"url": world.shop.feed(100)});
    let evidence = refused(&world, &server, &agent, dear, "PER_CALL_CAP", false).await;
    assert_eq!(evidence, json!({"requested": "0.2000", "cap": "0.0500"}));

    let capped = json!({"url": world.shop.feed(5), "max": "0.009999"});
    let evidence = refused(&world, &server, &agent, capped, "PER_CALL_CAP", false).await;
    assert_eq!((&evidence["requested"], &evidence["cap"]), (&json!("0.0100"), &json!("0.009999")));
    assert!(server.spend(&agent, json!({"url": world.shop.feed(5), "max": "0.01"})).await["paid"].is_object());
}

#[tokio::test]
async fn a_seller_in_the_tabs_own_cluster_is_refused_even_if_listed() {
    let world = World::new("").await;
    let server = world.serve().await;
    let funder = world.account("0").await;
    let owner = world.child_of(&funder).await;
    let (sibling, child) = (world.child_of(&funder).await, world.child_of(&owner).await);
    let cluster = [owner.account, funder.account, sibling.account, child.account];
    let agent = server.open_for(owner, json!({"allow": cluster})).await;
    for account in cluster {
        let shop = world.seller_paid_at(account, |seller, request| async move { seller.send(request).await }).await;
        refused(&world, &server, &agent, json!({"url": shop.feed(1)}), "CONTROL_CLUSTER", false).await;
    }
}

#[tokio::test]
async fn a_seller_off_the_list_is_refused_while_the_list_binds() {
    let world = World::new("").await;
    let server = world.serve().await;
    let agent = server.open(&world, json!({"allow": []})).await;
    refused(&world, &server, &agent, json!({"url": world.shop.feed(1)}), "SELLER_NOT_ALLOWLISTED", false).await;

    server.admin(Method::PATCH, &format!("/tabs/{}", agent.tab), json!({"sellers": "any"})).await;
    assert!(server.spend(&agent, world.shop.feed(1)).await["paid"].is_object());
}

#[tokio::test]
async fn the_window_cap_says_when_to_retry() {
    let world = World::new("").await;
    let server = world.serve().await;
    let agent = server.open(&world, json!({"windowCap": "0.06"})).await;
    server.spend(&agent, world.shop.feed(25)).await;
    let evidence = refused(&world, &server, &agent, json!({"url": world.shop.feed(6)}), "WINDOW_CAP", true).await;
    assert!(evidence["retryInSeconds"].as_u64().unwrap() > 0, "{evidence}");
    assert!(server.spend(&agent, world.shop.feed(5)).await["paid"].is_object());
}

#[tokio::test]
async fn the_ceiling_can_be_reached_and_not_passed() {
    let world = World::new("").await;
    let server = world.serve().await;
    let agent = server.open(&world, json!({"floor": "0.06"})).await;
    server.spend(&agent, world.shop.feed(25)).await;
    let evidence = refused(&world, &server, &agent, json!({"url": world.shop.feed(6)}), "CEILING_EXCEEDED", true).await;
    assert_eq!((&evidence["requested"], &evidence["available"]), (&json!("0.0120"), &json!("0.0100")));
    assert!(server.spend(&agent, world.shop.feed(5)).await["paid"].is_object());
    assert_eq!(server.read(&agent, "").await["available"], "0.000000");
}

#[tokio::test]
async fn with_the_mirror_down_only_a_listed_seller_is_paid() {
    let world = World::new("limits.lookup_timeout = '1s'").await;
    let server = world.serve().await;
    let stranger = world.seller(|seller, request| async move { seller.send(request).await }).await;
    let agent = server.open(&world, json!({"sellers": "any"})).await;
    // The seller's facilitator reads the same mirror, under another name.
    world.net.on_mirror_call(|url| (url.host_str() == Some("127.0.0.1")).then_some(MirrorFault::Down));

    let (status, reply) = server.try_spend(&agent, stranger.feed(1)).await.unwrap();
    assert_eq!((status, &reply["code"]), (503, &json!("MIRROR_UNAVAILABLE")), "{reply}");
    assert!(server.spend(&agent, world.shop.feed(1)).await["paid"].is_object());
    world.net.on_mirror_call(|_| None);
    world.assert_verifies().await;
}

#[tokio::test]
async fn past_twenty_refusals_in_a_window_the_rest_are_published_as_a_count() {
    let world = World::new("window = '5s'").await;
    let server = world.serve().await;
    let agent = server.open(&world, json!({})).await;
    futures_util::future::join_all((0..100).map(|_| server.spend(&agent, world.shop.feed(100)))).await;
    let refusals = eventually("all refusals", async || {
        let refusals = world.published(Topic::Receipts, "refused").await;
        let count: u64 = refusals.iter().map(|(message, _)| message["count"].as_u64().unwrap_or(1)).sum();
        (count == 100).then_some(refusals)
    })
    .await;
    let singles = refusals.iter().filter(|(message, _)| message["count"].is_null());
    let mut per_window = std::collections::BTreeMap::<_, u32>::new();
    singles.for_each(|(message, _)| *per_window.entry(message["w"].as_u64()).or_default() += 1);
    assert_eq!(per_window.into_values().max(), Some(20));
}
