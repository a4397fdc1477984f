//! Sales and deposits.

use std::sync::Arc;

use futures_util::future::join_all;
use serde_json::json;
use tab_localnet::{FacilitatorApi, serve};
use tab_x402::Request;
use tab_x402::wire::FacilitatorRequest;

use crate::rig::{World, eventually, recording, reply, send, site, usdc};

#[tokio::test]
async fn the_agent_gets_the_request_with_a_secret_and_without_the_payment() {
    let world = World::new("").await;
    let (server, buyer) = (world.serve().await, world.account("1").await);
    let agent = server.open(&world, json!({})).await;
    let (url, heard) = recording(|_| reply(200, "the report")).await;
    let routes = server.route(&agent, "0.25", &url).await;

    let mut request = Request { method: http::Method::POST, body: "question".into(), ..server.report(&agent) };
    request.url.set_query(Some("day=1"));
    request.headers.insert("tab-payer", "0.0.2".parse().unwrap());
    let response = world.buy(&buyer, request).await;
    assert!(response.body == "the report" && response.headers.contains_key("payment-response"));

    let forwarded = heard.lock().unwrap().pop().unwrap();
    assert_eq!((forwarded.url.path(), forwarded.url.query()), ("/report", Some("day=1")));
    assert!(forwarded.method == "POST" && forwarded.body == "question");
    assert_eq!(forwarded.headers[routes["secretHeader"].as_str().unwrap()], routes["secret"].as_str().unwrap());
    assert_eq!(forwarded.headers["tab-payer"], buyer.account.to_string());
    assert!(!forwarded.headers.contains_key("payment-signature"));
    server.until(&agent, "balance", "0.250000").await;
    let credit = &server.rows(&agent, "/entries?kind=credit").await[0];
    assert_eq!((&credit["attested"], &credit["counterparty"]), (&json!(true), &json!(buyer.account)));
    world.assert_verifies().await;
}

#[tokio::test]
async fn one_payment_shown_to_two_tabs_on_two_gateways_buys_one_delivery() {
    let world = World::new("").await;
    let (servers, buyer) = ([world.serve().await, world.serve().await], world.account("5").await);
    let agents = [servers[0].open(&world, json!({})).await, servers[0].open(&world, json!({})).await];
    let heard = [servers[0].sell(&agents[0], "1").await, servers[0].sell(&agents[1], "1").await];
    let headers = world.paying(&buyer, servers[0].report(&agents[0])).await.headers;

    let present = |n: usize| send(Request { headers: headers.clone(), ..servers[n % 2].report(&agents[n / 2 % 2]) });
    let mut statuses: Vec<_> = join_all((0..20).map(present)).await.into_iter().map(|r| r.unwrap().status).collect();
    statuses.sort();
    assert!(statuses[0] == 200 && statuses[1..].iter().all(|status| *status == 402), "{statuses:?}");
    assert_eq!(heard.iter().map(|heard| heard.lock().unwrap().len()).sum::<usize>(), 1);
    world.assert_verifies().await;
    assert_eq!(world.published(tab_ledger::Topic::Receipts, "credit").await.len(), 1);
    assert_eq!(world.balance(buyer.account).await, usdc("4"));
}

#[tokio::test]
async fn an_agent_that_is_down_costs_the_buyer_nothing_and_one_that_fails_is_unattested() {
    let world = World::new("").await;
    let (server, buyer) = (world.serve().await, world.account("5").await);
    let agent = server.open(&world, json!({})).await;
    // A port that is ours, and on which nothing listens.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    server.route(&agent, "1", &format!("http://{}", closed.local_addr().unwrap())).await;
    let paying = world.paying(&buyer, server.report(&agent)).await;
    assert_eq!(send(paying.clone()).await.unwrap().status, 503);
    assert_eq!(world.balance(buyer.account).await, usdc("5"));

    server.route(&agent, "1", &site(|_| async { reply(500, "sorry") }).await).await;
    assert_eq!(send(paying).await.unwrap().status, 500);
    server.until(&agent, "balance", "1.000000").await;
    assert_eq!(server.rows(&agent, "/entries?kind=credit").await[0]["attested"], false);
    world.assert_verifies().await;
}

#[tokio::test]
async fn a_configured_facilitator_settles_and_its_word_alone_earns_nothing() {
    let world = World::new("limits.outcome_wait = '1s'").await;
    let facilitator = Arc::new(world.teller.facilitator(&world.account("0").await));
    let honest = serve::loopback(Arc::new(FacilitatorApi(facilitator.clone()))).await.unwrap();
    let liar = site(move |request| {
        let facilitator = facilitator.clone();
        async move {
            let asked = serde_json::from_slice::<FacilitatorRequest>(&request.body);
            let answer = match request.url.path() {
                "/supported" => json!(facilitator.supported()),
                "/verify" => json!(facilitator.verify(&asked.unwrap()).await),
                _ => json!({"success": true, "transaction": "0.0.7@1.000000001", "network": "hedera:testnet"}),
            };
            reply(200, &answer.to_string())
        }
    });
    let buyer = world.account("5").await;
    for (url, sales) in [(honest, 1), (liar.await, 0)] {
        world.configure(&format!("earn.facilitator_url = '{url}'"));
        let server = world.serve().await;
        let agent = server.open(&world, json!({})).await;
        let heard = server.sell(&agent, "1").await;
        let response = send(world.paying(&buyer, server.report(&agent)).await).await.unwrap();
        assert_eq!((response.status.is_success(), heard.lock().unwrap().len()), (sales == 1, sales));
        world.assert_verifies().await;
        assert_eq!(server.rows(&agent, "/entries?kind=credit").await.len(), sales);
    }
}

#[tokio::test]
async fn a_transfer_whose_memo_names_a_tab_repays_it() {
    let world = World::new("").await;
    let (server, operator) = (world.serve().await, world.account("5").await);
    let agent = server.open(&world, json!({"keep": "1"})).await;
    server.spend(&agent, world.shop.feed(25)).await;
    for (amount, memo) in [("2", "0.0.999999".to_owned()), ("1", String::new()), ("0.55", format!(" {} ", agent.tab))] {
        world.teller.transfer(&operator, world.float.account, usdc(amount), &memo).await.unwrap();
    }
    server.until(&agent, "balance", "0.500000").await;
    assert_eq!(server.read(&agent, "").await["available"], "0.750000", "what is kept adds to the ceiling");
    let credits = eventually("the credit", async || server.rows(&agent, "/entries?kind=credit").await.pop()).await;
    assert_eq!((&credits["amount"], &credits["attested"]), (&json!("0.550000"), &json!(false)));
    world.assert_verifies().await;
}
