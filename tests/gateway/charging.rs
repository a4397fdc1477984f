//! A buyer that is charged gets its goods, and one that gets none need not be charged.

use std::sync::Mutex;

use serde_json::json;
use tab_x402::Request;

use crate::rig::{Answer, World, eventually, hang_up, recording, reply, send, usdc};

/// An agent that gives these answers in turn.
fn in_turn<const N: usize>(answers: [Answer; N]) -> impl Fn(&Request) -> Answer + Send + Sync + 'static {
    let answers = Mutex::new(answers.into_iter());
    move |_| answers.lock().unwrap().next().unwrap()
}

async fn status(request: &Request) -> u16 {
    send(request.clone()).await.unwrap().status.as_u16()
}

#[tokio::test]
async fn a_payment_is_presented_again_until_it_is_delivered() {
    let world = World::new("").await;
    let (server, buyer) = (world.serve().await, world.account("5").await);
    let agent = server.open(&world, json!({})).await;
    let (url, heard) = recording(in_turn([reply(500, "sorry"), hang_up(), reply(200, "the report")])).await;
    server.route(&agent, "1", &url).await;
    let paying = world.paying(&buyer, server.report(&agent)).await;
    assert_eq!([status(&paying).await, status(&paying).await], [500, 502]);
    assert_eq!(status(&Request { body: "another question".into(), ..paying.clone() }).await, 402);

    // Neither a restart nor a new price takes away what was paid for.
    drop(server);
    let server = world.serve().await;
    server.route(&agent, "2", &url).await;
    let paying = Request { headers: paying.headers, ..server.report(&agent) };
    let response = send(paying.clone()).await.unwrap();
    assert!(response.body == "the report" && response.headers.contains_key("payment-response"), "{response:?}");
    assert_eq!((status(&paying).await, heard.lock().unwrap().len()), (402, 3));
    server.until(&agent, "balance", "1.000000").await;
    assert_eq!(world.balance(buyer.account).await, usdc("4"));
    world.assert_verifies().await;
}

#[tokio::test]
async fn a_route_that_charges_on_success_settles_only_after_a_2xx() {
    let world = World::new("").await;
    let (server, buyer) = (world.serve().await, world.account("5").await);
    let agent = server.open(&world, json!({})).await;
    let answers = [reply(500, "sorry"), hang_up(), reply(404, "no such day"), reply(200, "the report")];
    let (url, heard) = recording(in_turn(answers)).await;
    let mut route = crate::rig::tab();
    route.args(["tabs", "route", &agent.tab.to_string(), "--prefix=/report", "--price=1", "--upstream", &url]);
    route
        .args(["--charge", "on-success"])
        .env("TAB_GATEWAY_URL", &server.url)
        .env("TAB_ADMIN_TOKEN", &server.admin_token);
    let (code, output, errors) = crate::rig::run(route).await;
    assert!(code == 0 && output.contains("on-success"), "{output}{errors}");

    let penniless = world.paying(&world.account("0").await, server.report(&agent)).await;
    assert_eq!((status(&penniless).await, heard.lock().unwrap().len()), (402, 0));
    let paying = world.paying(&buyer, server.report(&agent)).await;
    for expected in [500, 502, 404] {
        let response = send(paying.clone()).await.unwrap();
        assert!(response.status == expected && !response.headers.contains_key("payment-response"), "{response:?}");
    }
    assert_eq!(world.balance(buyer.account).await, usdc("5"));
    assert_eq!([status(&paying).await, status(&paying).await], [200, 402]);
    server.until(&agent, "balance", "1.000000").await;
    assert_eq!(server.rows(&agent, "/entries?kind=credit").await[0]["attested"], true);
    world.assert_verifies().await;
}

#[tokio::test]
async fn a_payment_that_a_token_fee_left_short_is_flagged() {
    let world = World::new("").await;
    let (server, buyer) = (world.serve().await, world.account("5").await);
    let agent = server.open(&world, json!({})).await;
    server.sell(&agent, "1").await;
    world.net.set_usdc_fee(usdc("0.01"));
    world.buy(&buyer, server.report(&agent)).await;
    server.until(&agent, "balance", "0.990000").await;
    assert_eq!(server.rows(&agent, "/entries?kind=credit").await[0]["short"], "0.010000");
    eventually("the alert", async || server.log().into_iter().find(|line| line["alert"] == "payment.short")).await;
    world.assert_verifies().await;
}
