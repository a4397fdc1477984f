//! The gateway's own requests, with a proxy in its environment or its config.

use serde_json::json;
use tab_gateway::setup::replace_file;

use crate::rig::{Server, World, recording, reply, tab};

#[tokio::test]
async fn loopback_goes_through_no_proxy_of_the_environment() {
    let (world, (proxy, heard)) = (World::new("").await, recording(|_| reply(403, "")).await);
    let mut command = tab();
    command.env("HTTP_PROXY", &proxy).env("ALL_PROXY", &proxy);
    let server = Server::start_in(world.dir.path(), command).await;
    let agent = server.open(&world, json!({})).await;
    server.sell(&agent, "0.1").await;
    world.buy(&world.account("1").await, server.report(&agent)).await;
    assert!(server.spend(&agent, world.shop.feed(5)).await["paid"].is_object());
    assert!(heard.lock().unwrap().is_empty());
}

#[tokio::test]
async fn a_seller_is_paid_through_the_configured_proxy_whose_password_is_never_shown() {
    let world = World::new("proxy.url_file = 'proxy.url'\nallow_hosts = ['seller.test']").await;
    // It answers in the seller's place, if it is given its password.
    let proxy = world.seller(|seller, request| async move {
        match request.headers.get("proxy-authorization") {
            Some(login) if login == "Basic dGFiOmh1bnRlcg==" => tab_x402::Transport::send(&*seller, request).await,
            _ => reply(407, ""),
        }
    });
    let proxy = proxy.await;
    replace_file(&world.path("proxy.url"), &proxy.url.replace("//", "//tab:hunter@")).unwrap();
    let mut command = tab();
    command.env("TAB_LOG_LEVEL", "trace");
    let server = Server::start_in(world.dir.path(), command).await;
    let agent = server.open(&world, json!({"allow": [proxy.account]})).await;

    assert!(server.spend(&agent, "http://seller.test/feed/5").await["paid"].is_object());
    assert_eq!(server.try_spend(&agent, world.shop.feed(5)).await.unwrap().1["code"], "URL_NOT_ALLOWED");
    let (_, no_tunnel) = server.try_spend(&agent, "https://seller.test/feed/5").await.unwrap();
    assert_eq!(no_tunnel["code"], "SELLER_UNREACHABLE");
    assert!(!format!("{no_tunnel} {:?}", server.lines()).contains("hunter"));
}
