//! The guard's webhook, against a receiver that checks each signature.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use tab_guard::{BudgetPolicy, Guard, ToolCall, Usdc, Webhook};
use tokio::runtime::Runtime;

use crate::*;

const SECRET: &str = "the receiver's own secret";

#[derive(Default)]
struct Inbox {
    /// The statuses of the next requests. After them, each is taken.
    replies: VecDeque<u16>,
    /// Each event whose signature was right, and the status that it got.
    heard: Vec<(u16, Value)>,
}

pub struct Receiver {
    url: String,
    inbox: Arc<Mutex<Inbox>>,
    runtime: Runtime,
}

async fn receive(State(inbox): State<Arc<Mutex<Inbox>>>, headers: HeaderMap, body: String) -> StatusCode {
    let header = headers["tab-signature"].to_str().unwrap();
    let (time, signature) = header.strip_prefix("t=").unwrap().split_once(",v1=").unwrap();
    let age = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs().abs_diff(time.parse().unwrap());
    let mac = Hmac::<Sha256>::new_from_slice(SECRET.as_bytes()).unwrap().chain_update(format!("{time}.{body}"));
    if age > 300 || mac.verify_slice(&hex::decode(signature).unwrap()).is_err() {
        return StatusCode::UNAUTHORIZED;
    }
    let mut inbox = inbox.lock().unwrap();
    let status = inbox.replies.pop_front().unwrap_or(200);
    inbox.heard.push((status, serde_json::from_str(&body).unwrap()));
    StatusCode::from_u16(status).unwrap()
}

impl Receiver {
    pub fn start() -> Self {
        let (runtime, inbox) = (Runtime::new().unwrap(), Arc::default());
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}/private-path", listener.local_addr().unwrap());
        let routes = Router::new().fallback(receive).with_state(Arc::clone(&inbox));
        runtime.spawn(axum::serve(listener, routes).into_future());
        Self { url, inbox, runtime }
    }

    pub fn listen_to(&self, user: &User) {
        let mut set = user.command(BINARY, &["webhook", "set", &self.url]);
        assert!(set.env("TAB_WEBHOOK_SECRET", SECRET).output().unwrap().status.success());
    }

    pub fn await_delivery(user: &User) {
        wait_until("the outbox is empty", || user.status()["webhook"]["waiting"] == 0);
    }

    pub fn taken(&self) -> Vec<Value> {
        self.heard().into_iter().filter(|(status, _)| *status == 200).map(|(_, event)| event).collect()
    }

    fn heard(&self) -> Vec<(u16, Value)> {
        self.inbox.lock().unwrap().heard.clone()
    }

    fn reply(&self, statuses: &[u16]) {
        self.inbox.lock().unwrap().replies = statuses.iter().copied().collect();
    }
}

#[test]
fn it_hears_of_each_denial_and_once_of_a_budget_at_80_percent() {
    let (user, receiver) = (User::with_cap("5"), Receiver::start());
    receiver.listen_to(&user);
    for (payee, micro) in [(SELLER, 3_999_999), (STRANGER, 7), (SELLER, 1), (SELLER, 1), (SELLER, 1_000_000)] {
        user.answer(&payment(payee, micro));
    }
    Receiver::await_delivery(&user);
    let taken = receiver.taken();
    let facts = |e: &Value| json!([e["type"], e["data"]["seq"], e["data"]["reason"], e["data"]["spent"]]);
    let expected = json!([
        ["payment.denied", 3, "COUNTERPARTY_NOT_ALLOWLISTED", null],
        ["budget.low", 4, null, "4000000"],
        ["payment.denied", 6, "BUDGET_EXCEEDED", null],
    ]);
    assert_eq!(taken.iter().map(facts).collect::<Value>(), expected);
    assert_eq!([&taken[0]["data"]["payTo"], &taken[0]["data"]["amount"]], [STRANGER, "7"]);
    assert!(!user.ok(&["status"]).out.contains("private-path"));
}

#[test]
fn an_event_waits_for_its_receiver_and_keeps_its_id() {
    let (user, receiver) = (User::with_cap("5"), Receiver::start());
    receiver.listen_to(&user);
    receiver.reply(&[503; 1000]);
    assert_eq!(user.answer(&payment(STRANGER, 1)), "deny COUNTERPARTY_NOT_ALLOWLISTED");
    assert_eq!(user.answer(&payment(SELLER, 5_000_000)), "allow");
    wait_until("it is tried again", || receiver.heard().len() >= 2);
    assert_eq!(user.status()["webhook"]["waiting"], 2);

    // A receiver that rejects the first event still gets the second.
    receiver.reply(&[400]);
    Receiver::await_delivery(&user);
    let taken = receiver.taken();
    assert_eq!((taken.len(), &taken[0]["type"], &taken[1]), (2, &json!("budget.low"), &receiver.heard()[0].1));
}

#[test]
fn set_makes_a_secret_test_tries_it_and_off_drops_what_waits() {
    let (user, receiver) = (User::with_cap("5"), Receiver::start());
    assert!(user.run(&["webhook", "set", "file:///tmp/x"]).err.contains("https://"));
    let printed = user.ok(&["webhook", "set", &receiver.url]).out;
    assert!(user.read(".tab/config.json").contains(printed.split_whitespace().last().unwrap()));
    let failed = user.run(&["webhook", "test"]);
    assert!(failed.code == Some(1) && failed.err.contains("401"), "{failed:?}");

    user.answer(&payment(STRANGER, 1));
    assert_eq!(user.answer(&shell("keeperhub-tab webhook off")), "ask ASK_REQUIRED");
    assert!(user.ok(&["webhook", "off"]).out.contains("dropped: 1"));
    receiver.listen_to(&user);
    user.ok(&["webhook", "test"]);
    assert_eq!(receiver.taken().iter().map(|event| &event["type"]).collect::<Vec<_>>(), ["test"]);
}

#[test]
fn the_librarys_listener_signs_and_retries_too() {
    let receiver = Receiver::start();
    receiver.reply(&[500]);
    let listener = Webhook::new(receiver.url.parse().unwrap(), SECRET).unwrap().listener().unwrap();
    let guard = Guard::new("a").without_inner().with_budget(BudgetPolicy::new(Usdc::ZERO)).with_listener(listener);
    let call = ToolCall::from_json(&payment(SELLER, 1).to_string()).unwrap();
    let ruling = receiver.runtime.block_on(guard.hook(&call));
    wait_until("it is delivered", || receiver.heard().len() == 2);
    assert_eq!(receiver.taken()[0]["data"]["message"], ruling.message);
}
