#![cfg(feature = "evm")]

use std::sync::{Arc, Mutex};

use http::StatusCode;
use pollster::block_on;
use serde_json::{Value, json};
use tab_guard::*;
use tab_x402::wire::{PAYMENT_SIGNATURE, decode_base64};

use crate::*;

const URL: &str = "https://seller.example/feed?key=secret";

/// Answers every request, paid or not, with its next quote.
struct Seller {
    quotes: Mutex<Vec<Value>>,
    payments: Mutex<Vec<Value>>,
}

impl Transport for Seller {
    fn send(&self, request: Request) -> BoxFuture<'_, Result<Response, TransportError>> {
        let sent = request.headers.get(PAYMENT_SIGNATURE).map(|header| decode_base64(header.as_bytes()).unwrap());
        self.payments.lock().unwrap().extend(sent.map(|json| serde_json::from_slice::<Value>(&json).unwrap()));
        let reply = self.quotes.lock().unwrap().pop().map(|accepts| Response {
            status: StatusCode::PAYMENT_REQUIRED,
            body: json!({ "x402Version": 2, "accepts": accepts }).to_string().into(),
            ..Response::default()
        });
        Box::pin(async { reply.ok_or_else(|| TransportError::NoReply("hung up".to_owned())) })
    }
}

fn offer(payee: &str, amount: u64) -> Value {
    let base = Network::Base;
    json!({ "scheme": "exact", "network": base, "asset": base.usdc(), "payTo": payee, "amount": amount.to_string() })
}

struct Shop {
    seller: Arc<Seller>,
    log: Arc<MemoryRecorder>,
    store: Arc<MemorySpendStore>,
    guard: Guard,
}

impl Shop {
    fn new(quotes: &[Value]) -> Self {
        let quotes = Mutex::new(quotes.iter().rev().cloned().collect());
        let (log, store) = (Arc::new(MemoryRecorder::new()), Arc::new(MemorySpendStore::new()));
        let guard = guard(BudgetPolicy::new(micro(10_000_000)).store(store.clone())).with_recorder(log.clone());
        Self { seller: Arc::new(Seller { quotes, payments: Mutex::default() }), log, store, guard }
    }

    fn signer(&self) -> GovernedSigner {
        let payer = Arc::new(LocalPayer::evm(&"01".repeat(32)).unwrap());
        GovernedSigner::new(self.guard.clone(), payer).unwrap().with_transport(self.seller.clone())
    }

    /// What was signed, and what is counted.
    fn books(&self) -> (Vec<Value>, i64) {
        assert_eq!(fault_in(&self.log.records()), None);
        let payments = self.seller.payments.lock().unwrap();
        let signed = payments.iter().map(|payment| payment["payload"]["authorization"]["value"].clone()).collect();
        (signed, block_on(self.store.spent("agent", HOUR)).unwrap().micro())
    }
}

fn fetch(signer: &GovernedSigner) -> Result<Fetched, FetchError> {
    block_on(signer.fetch(Request::get(URL.parse().unwrap())))
}

fn refusal(signer: &GovernedSigner) -> String {
    let Err(FetchError::Refused(refused)) = fetch(signer) else { panic!("it was not refused") };
    assert_eq!(refused.url.as_str(), URL);
    refused.reason
}

#[test]
fn the_offer_that_was_judged_is_the_one_paid_and_it_stays_counted() {
    let shop = Shop::new(&[json!([offer(SELLER, 20_000), offer(SELLER, 10_000)]), json!([offer(SELLER, 90_000_000)])]);
    assert_eq!(fetch(&shop.signer()).unwrap().response.status, 402);
    assert_eq!(shop.books(), (vec![json!("10000")], 10_000));
    let log = rewrite_log(shop.log.records()).unwrap();
    assert!(log.contains("\"host\":\"seller.example\"") && !log.contains("secret"));

    let shop = Shop::new(&[json!([offer(SELLER, 5)])]);
    assert!(matches!(fetch(&shop.signer()), Err(FetchError::MaybePaid(_))));
    assert_eq!(shop.books(), (vec![json!("5")], 5));
}

#[test]
fn a_refusal_signs_nothing_and_is_recorded() {
    let with = |key: &str, value: Value| {
        let mut offer = offer(SELLER, 1);
        offer[key] = value;
        offer
    };
    for (offer, expected) in [
        (offer(STRANGER, 1), reason::COUNTERPARTY_NOT_ALLOWLISTED),
        (offer(SELLER, 6_000_000), reason::ASK_REQUIRED),
        (offer(SELLER, 90_000_000), reason::BUDGET_EXCEEDED),
        (with("asset", json!(STRANGER)), reason::ASSET_NOT_SUPPORTED),
        (with("amount", json!("0.5")), reason::CHALLENGE_UNEVALUABLE),
        (with("extra", json!({ "assetTransferMethod": "permit2" })), reason::CHALLENGE_UNEVALUABLE),
    ] {
        let shop = Shop::new(&[json!([offer])]);
        assert_eq!(refusal(&shop.signer()), expected);
        assert_eq!(shop.books(), (vec![], 0));
        assert_eq!(shop.log.records()[1].reason.as_deref(), Some(expected));
    }
}

#[test]
fn an_approved_ask_is_paid_only_if_it_still_fits() {
    let quote = json!([offer(SELLER, 6_000_000)]);
    let shop = Shop::new(&[quote.clone(), quote.clone(), quote.clone()]);
    assert_eq!(refusal(&shop.signer().with_approver(|_: &Ruling| false)), reason::ASK_REQUIRED);
    assert_eq!(fetch(&shop.signer().with_approver(|_: &Ruling| true)).unwrap().payment.unwrap().approved, Some(true));
    assert_eq!(shop.books(), (vec![json!("6000000")], 6_000_000));

    let shop = Shop::new(&[quote]);
    let guard = shop.guard.clone();
    let spends_meanwhile = move |_: &Ruling| answer(&guard, &payment(SELLER, 5_000_000)) == "allow";
    assert_eq!(refusal(&shop.signer().with_approver(spends_meanwhile)), reason::BUDGET_EXCEEDED);
}
