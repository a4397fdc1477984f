//! What the gateway takes from callers and sellers, and what it keeps from each.

use reqwest::Method;
use serde_json::{Value, json};
use tab_x402::{Response, Transport};

use crate::rig::{World, carries_payment, eventually, recording, reply, site};

fn redirect(to: &str) -> crate::rig::Answer {
    let headers = [(http::header::LOCATION, to.parse().unwrap())].into_iter().collect();
    Ok(Response { headers, ..reply(307, "")? })
}

#[tokio::test]
async fn a_bad_request_is_named_and_pays_nothing() {
    let world = World::new("").await;
    let server = world.serve().await;
    let (agent, url) = (server.open(&world, json!({})).await, world.shop.feed(1));
    for (mut request, named) in [
        (json!({"maxx": "0.001"}), "maxx"),
        (json!({"max": 0.01}), "max"),
        (json!({"max": "0.0000001"}), "max"),
        (json!({"max": "-1"}), "max"),
        (json!({"idempotencyKey": ""}), "idempotencyKey"),
        (json!({"idempotencyKey": "k".repeat(256)}), "idempotencyKey"),
        (json!({"url": "file:///etc/hostname"}), "url"),
        (json!({"headers": {"x": "a\r\nb: c"}}), "header"),
        (json!({"headers": {"Payment-Signature": "x"}}), "Payment-Signature"),
        (json!({"body": "a", "bodyBase64": "YQ=="}), "not both"),
    ] {
        request.as_object_mut().unwrap().entry("url").or_insert(json!(url));
        let (status, reply) = server.try_spend(&agent, request).await.unwrap();
        assert!(status == 400 && reply["error"].as_str().unwrap().contains(named), "{named}: {status} {reply}");
    }
    let (status, reply) = server.try_spend(&agent, json!({"url": url, "body": "x".repeat(9 << 20)})).await.unwrap();
    assert_eq!((status, &reply["code"]), (413, &json!("REQUEST_TOO_LARGE")));
    assert_eq!(server.rows(&agent, "/entries").await, Vec::<Value>::new());
}

#[tokio::test]
async fn each_token_opens_only_its_own_door() {
    let world = World::new("").await;
    let server = world.serve().await;
    let (agent, other) = (server.open(&world, json!({})).await, server.open(&world, json!({})).await);
    let (spend, rotate) = (json!({"tab": agent.tab, "url": world.shop.feed(1)}), format!("/tabs/{}/token", agent.tab));
    let new = server.admin(Method::POST, &rotate, json!({})).await["token"].as_str().unwrap().to_owned();
    for token in ["", &agent.token, &other.token, &server.admin_token] {
        for route in ["/v1/spend", "/v1/quote"] {
            assert_eq!(server.post(route, token, &spend).await.0, 401);
        }
    }
    assert_eq!(server.post(&format!("/v1/admin{rotate}"), &new, &json!({})).await.0, 401);
    assert_eq!(server.post("/v1/spend", &new, &spend).await.0, 200);
    assert_eq!(server.post("/v1/spend", &new, &json!({"tab": "0.0.999999", "url": world.shop.url})).await.0, 404);
    for name in ["gateway.db", "gateway.db-wal"] {
        assert!(!String::from_utf8_lossy(&std::fs::read(world.path(name)).unwrap()).contains(&new));
    }
}

#[tokio::test]
async fn a_host_that_is_not_listed_is_never_dialled() {
    let world = World::new("").await;
    let (private, heard) = recording(|_| reply(200, "private")).await;
    let target = private.clone();
    let hop = site(move |_| std::future::ready(redirect(&target))).await;
    world.configure(&format!("allow_hosts = ['{}']", hop.trim_start_matches("http://")));
    let server = world.serve().await;
    let agent = server.open(&world, json!({})).await;
    let spellings =
        ["localhost", "127.1", "2130706433", "[::ffff:127.0.0.1]"].map(|host| private.replace("127.0.0.1", host));
    for url in [private, hop].into_iter().chain(spellings) {
        let (status, reply) = server.try_spend(&agent, url.clone()).await.unwrap();
        assert_eq!((status, &reply["code"]), (400, &json!("URL_NOT_ALLOWED")), "{url}: {reply}");
    }
    assert!(heard.lock().unwrap().is_empty());
}

#[tokio::test]
async fn credentials_stay_with_their_origin_and_a_payment_follows_no_redirect() {
    let world = World::new("").await;
    let server = world.serve().await;
    let (elsewhere, heard) = recording(|_| reply(200, "free")).await;
    let target = elsewhere.clone();
    let hop = site(move |_| std::future::ready(redirect(&target))).await;
    let shop = world.seller(move |seller, request| {
        let elsewhere = elsewhere.clone();
        async move {
            let (is_paid, answer) = (carries_payment(&request), seller.send(request).await);
            if is_paid { redirect(&elsewhere) } else { answer }
        }
    });
    let shop = shop.await;
    let agent = server.open(&world, json!({"allow": [shop.account]})).await;

    let free = server.spend(&agent, json!({"url": hop, "headers": {"Authorization": "Bearer mine"}})).await;
    assert_eq!((&free["body"], &free["paid"]), (&json!("free"), &Value::Null));
    assert!(!heard.lock().unwrap().pop().unwrap().headers.contains_key("authorization"));
    let paid = server.spend(&agent, shop.feed(1)).await;
    assert_eq!((&paid["status"], &paid["paid"]["amount"]), (&json!(307), &json!("0.002000")));
    assert!(heard.lock().unwrap().is_empty());
}

#[tokio::test]
async fn bodies_pass_both_ways_unchanged_and_a_long_reply_is_cut_but_booked() {
    let world = World::new("limits.reply_bytes = 2000").await;
    let server = world.serve().await;
    let agent = server.open(&world, json!({"perCall": "0.2"})).await;
    for (mut request, key) in [
        (json!({"body": {"a": [1, "é"]}}), "body"),
        (json!({"body": "plain text", "headers": {"content-type": "text/plain"}}), "body"),
        (json!({"bodyBase64": "AP8Q", "headers": {"content-type": "image/png"}}), "bodyBase64"),
    ] {
        (request["url"], request["method"]) = (json!(format!("{}/echo", world.shop.url)), json!("post"));
        assert_eq!(server.spend(&agent, request.clone()).await[key], request[key]);
    }
    let long = server.spend(&agent, world.shop.feed(100)).await;
    assert_eq!((&long["truncated"], long["body"].as_str().unwrap().len()), (&json!(true), 2000));
    assert_eq!(server.read(&agent, "").await["balance"], "-0.203000");
}

#[tokio::test]
async fn a_challenge_with_no_payable_offer_says_why_for_each() {
    let world = World::new("").await;
    let server = world.serve().await;
    let agent = server.open(&world, json!({})).await;
    let offer = |asset: &str, fee_payer| {
        json!({"scheme": "exact", "network": "hedera:testnet", "amount": "1000", "asset": asset,
            "payTo": world.shop.account, "maxTimeoutSeconds": 60, "extra": {"feePayer": fee_payer}})
    };
    let offers = [offer("0.0.5", world.shop.account), offer("0.0.429274", world.float.account)];
    let challenge = json!({"x402Version": 2, "accepts": offers}).to_string();
    let url = site(move |_| std::future::ready(reply(402, &challenge))).await;
    let (status, reply) = server.try_spend(&agent, url).await.unwrap();
    assert_eq!((status, &reply["code"]), (422, &json!("CHALLENGE_UNEVALUABLE")));
    assert_eq!(reply["reasons"].as_array().unwrap().len(), 2, "{reply}");
}

#[tokio::test]
async fn a_tab_past_its_requests_in_flight_is_told_to_slow_down() {
    let world = World::new("limits.in_flight = 1").await;
    let server = world.serve().await;
    let (agent, other) = (server.open(&world, json!({})).await, server.open(&world, json!({})).await);
    let (arrived, mut waiting) = tokio::sync::mpsc::unbounded_channel();
    let stuck = site(move |_| {
        arrived.send(()).unwrap();
        std::future::pending()
    });
    let second = async {
        waiting.recv().await;
        assert_eq!(server.try_spend(&agent, world.shop.feed(1)).await.unwrap().0, 429);
        assert!(server.spend(&other, world.shop.feed(1)).await["paid"].is_object());
    };
    tokio::select! {
        reply = server.spend(&agent, stuck.await) => panic!("{reply}"),
        () = second => {}
    }
}

#[tokio::test]
async fn rows_come_in_pages_that_a_link_joins() {
    let world = World::new("").await;
    let server = world.serve().await;
    let agent = server.open(&world, json!({})).await;
    for items in 1..=5 {
        server.spend(&agent, world.shop.feed(items)).await;
    }
    let (mut next, mut amounts) =
        (Some(format!("/v1/tabs/{}/entries?kind=debit&limit=2&order=desc", agent.tab)), Vec::new());
    while let Some(path) = next {
        let page = server.http.get(format!("{}{path}", server.url)).send().await.unwrap();
        assert_eq!(page.headers()["access-control-allow-origin"], "*");
        next =
            page.headers().get("link").map(|link| link.to_str().unwrap().split(['<', '>']).nth(1).unwrap().to_owned());
        amounts.extend(page.json::<Vec<Value>>().await.unwrap().into_iter().map(|row| row["amount"].clone()));
    }
    assert_eq!(amounts, ["-0.010000", "-0.008000", "-0.006000", "-0.004000", "-0.002000"]);
}

#[tokio::test]
async fn a_key_does_not_remember_a_seller_that_was_down_before_it_asked_for_payment() {
    let world = World::new("").await;
    let statuses = std::sync::Mutex::new(vec![200, 429, 503]);
    let (url, heard) = recording(move |_| reply(statuses.lock().unwrap().pop().unwrap(), "")).await;
    let server = world.serve().await;
    let agent = server.open(&world, json!({})).await;
    for status in [503, 429, 200, 200] {
        assert_eq!(server.spend(&agent, json!({"url": url, "idempotencyKey": "k"})).await["status"], status);
    }
    assert_eq!(heard.lock().unwrap().len(), 3);
}

#[tokio::test]
async fn a_body_may_begin_with_a_byte_order_mark() {
    let world = World::new("").await;
    let server = world.serve().await;
    let agent = server.open(&world, json!({})).await;
    let body = format!("\u{feff}{}\r\n", json!({"tab": agent.tab, "url": world.shop.feed(1)}));
    let quote = server.http.post(format!("{}/v1/quote", server.url)).bearer_auth(&agent.token).body(body);
    assert_eq!(quote.send().await.unwrap().status(), 200);
}

#[tokio::test]
async fn a_listener_hears_what_is_published_after_it_came_and_nothing_from_before() {
    let world = World::new("").await;
    let server = world.serve().await;
    let agent = server.open(&world, json!({})).await;
    for items in [1, 2] {
        let mut events = server.http.get(format!("{}/v1/events", server.url)).send().await.unwrap();
        let hold = server.spend(&agent, world.shop.feed(items)).await["paid"]["holdId"].as_str().unwrap().to_owned();
        let mut heard = String::new();
        while heard.matches(&hold).count() < 2 {
            heard += std::str::from_utf8(&events.chunk().await.unwrap().unwrap()).unwrap();
        }
        assert_eq!(heard.matches(r#""hold":"#).count(), 2, "{heard}");
    }
}

#[tokio::test]
async fn large_bodies_share_one_limit_and_keep_no_small_one_out() {
    use tokio::io::AsyncWriteExt;

    let world =
        World::new("limits = { request_bytes = 400_000, all_request_bytes = 400_000, request_timeout = '10m' }");
    let world = world.await;
    let server = world.serve().await;
    let agent = server.open(&world, json!({})).await;
    let quote = async |padding: usize| {
        let body = format!("{}{}", json!({"tab": agent.tab, "url": world.shop.feed(1)}), " ".repeat(padding));
        let request = server.http.post(format!("{}/v1/quote", server.url)).bearer_auth(&agent.token).body(body);
        Some(request.send().await.ok()?.status().as_u16())
    };
    assert_eq!((quote(390_000).await, quote(390_000).await), (Some(200), Some(200)));

    // A probe can take the room before the upload does, which then has to start again.
    let unfinished = eventually("no room", async || {
        let mut upload = tokio::net::TcpStream::connect(server.url.trim_start_matches("http://")).await.unwrap();
        let head = format!("POST /v1/earn/{}/x HTTP/1.1\r\nhost: a\r\ncontent-length: 400000\r\n\r\n", agent.tab);
        upload.write_all((head + &" ".repeat(390_000)).as_bytes()).await.ok()?;
        quote(0).await;
        (quote(390_000).await? == 429).then_some(upload)
    });
    let unfinished = unfinished.await;
    assert_eq!(quote(1000).await, Some(200));
    drop(unfinished);
    eventually("room", async || quote(390_000).await.filter(|status| *status == 200)).await;
}
