//! What the guard's requests look like to a firewall, which way they go, and how long they wait.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::sync::mpsc;

use axum::Router;
use axum::http::{HeaderMap, StatusCode};
use tokio::runtime::Runtime;

use crate::*;

/// A server on loopback.
struct Site {
    url: String,
    _runtime: Runtime,
}

impl Site {
    fn serving(routes: Router) -> Self {
        let runtime = Runtime::new().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        runtime.spawn(axum::serve(listener, routes).into_future());
        Self { url, _runtime: runtime }
    }

    /// Answers 200, and passes on each request's headers.
    fn recording() -> (Self, mpsc::Receiver<HeaderMap>) {
        let (heard, requests) = mpsc::channel();
        (Self::serving(Router::new().fallback(async move |headers: HeaderMap| heard.send(headers).unwrap())), requests)
    }
}

fn buyer() -> User {
    let mut user = User::with_cap("5");
    user.env.push(("TAB_EVM_KEY", "01".repeat(32)));
    user
}

/// Sends a POST with no body and these header lines through the guard's proxy.
fn post_through_proxy(user: &User, upstream: &str, headers: &str) {
    let mut proxy = start(user.command(BINARY, &["proxy", "--upstream", upstream]), "");
    let url = BufReader::new(proxy.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let mut wallet = TcpStream::connect(url.trim_start_matches("http://")).unwrap();
    write!(wallet, "POST /api/ping HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: close\r\n{headers}\r\n").unwrap();
    let reply = std::io::read_to_string(wallet).unwrap();
    proxy.kill().and_then(|()| proxy.wait()).unwrap();
    assert!(reply.starts_with("HTTP/1.1 200"), "{reply}");
}

fn send_an_event(user: &User, url: &str) {
    let mut set = user.command(BINARY, &["webhook", "set", url]);
    assert!(set.env("TAB_WEBHOOK_SECRET", "the receiver's own secret").output().unwrap().status.success());
    user.answer(&payment(STRANGER, 1));
    webhook::Receiver::await_delivery(user);
}

#[test]
fn the_proxy_adds_a_user_agent_and_a_length_and_keeps_the_wallets_own() {
    let (user, (upstream, heard)) = (User::with_cap("5"), Site::recording());
    for (sent, agent) in [("", "tab-guard/"), ("User-Agent: wallet/1\r\n", "wallet/1")] {
        post_through_proxy(&user, &upstream.url, sent);
        let headers = heard.try_recv().unwrap();
        assert!(headers["user-agent"].to_str().unwrap().starts_with(agent), "{headers:?}");
        assert_eq!(headers["content-length"], "0");
    }
}

#[test]
fn the_proxy_reaches_loopback_through_no_other_proxy() {
    let ((upstream, direct), (other, proxied)) = (Site::recording(), Site::recording());
    let mut user = User::with_cap("5");
    user.env.push(("HTTP_PROXY", other.url.clone()));
    post_through_proxy(&user, &upstream.url, "");
    assert_eq!((direct.try_iter().count(), proxied.try_iter().count()), (1, 0));
    post_through_proxy(&user, "http://keeperhub.invalid", "");
    assert_eq!(proxied.try_iter().count(), 1);
}

#[test]
fn a_webhook_has_a_user_agent() {
    let (receiver, heard) = Site::recording();
    send_an_event(&User::with_cap("5"), &receiver.url);
    assert!(heard.try_recv().unwrap()["user-agent"].to_str().unwrap().starts_with("tab-guard/"));
}

#[test]
#[ignore = "its seller takes 35 s"]
fn fetch_waits_for_a_slow_seller_that_it_has_paid() {
    let seller = Site::serving(Router::new().fallback(async |headers: HeaderMap| {
        if headers.contains_key("payment-signature") {
            tokio::time::sleep(Duration::from_secs(35)).await;
            return (StatusCode::OK, "goods".to_owned());
        }
        let base = tab_guard::Network::Base;
        let offer = json!({ "scheme": "exact", "network": base, "asset": base.usdc(), "payTo": SELLER,
            "amount": "1000", "maxTimeoutSeconds": 300 });
        (StatusCode::PAYMENT_REQUIRED, json!({ "x402Version": 2, "accepts": [offer] }).to_string())
    }));
    assert_eq!(buyer().ok(&["fetch", &seller.url]).out, "goods");
}

#[test]
fn fetch_and_webhooks_pass_a_firewall_and_reach_loopback_through_no_proxy() {
    let ((site, direct), (proxy, proxied)) = (Site::recording(), Site::recording());
    let mut user = buyer();
    user.env.push(("HTTP_PROXY", proxy.url.clone()));
    user.ok(&["fetch", "-X", "POST", &site.url]);
    send_an_event(&user, &site.url);
    let heard: Vec<_> = direct.try_iter().collect();
    assert_eq!((heard.len(), proxied.try_iter().count()), (2, 0));
    assert!(heard.iter().all(|headers| headers.contains_key("user-agent") && headers.contains_key("content-length")));
}
