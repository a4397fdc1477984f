//! A small x402 seller, for a first try and for tests.

use std::sync::Arc;

use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, Method, StatusCode};
use serde::Serialize;
use serde_json::{Value, json};
use tab_core::host::BoxFuture;
use tab_core::{AccountId, Usdc};
use tab_hedera::{Facilitator, Requirements};
use tab_x402::wire::{PAYMENT_REQUIRED, PAYMENT_RESPONSE, PAYMENT_SIGNATURE, decode_base64, encode_header};
use tab_x402::{Request, Response, Transport, TransportError};

use crate::reply;

const ITEM_MICRO_USDC: i64 = 2000;
const ECHO_PRICE: Usdc = Usdc::from_micro(1000);
const MOST_ITEMS: u16 = 10_000;
const MENU: &str = "GET /feed/{n} sells 1 to 10000 items at 0.002 USDC each, and POST /echo returns its body for 0.001";

/// Sells `GET /feed/{n}` at 0.002 an item, and `POST /echo` at 0.001. It settles before it delivers.
pub struct Seller {
    /// Who settles its payments.
    pub facilitator: Arc<Facilitator>,
    /// The account that it is paid to.
    pub pay_to: AccountId,
    /// How long it asks buyers to keep a payment valid.
    pub max_timeout_seconds: u64,
}

impl Seller {
    /// A seller that asks for a minute.
    pub fn new(facilitator: Arc<Facilitator>, pay_to: AccountId) -> Self {
        Self { facilitator, pay_to, max_timeout_seconds: 60 }
    }

    async fn answer(&self, request: Request) -> Response {
        let path = request.url.path();
        let count = path.strip_prefix("/feed/").and_then(|count| count.parse::<u16>().ok());
        match (&request.method, path, count.filter(|count| (1..=MOST_ITEMS).contains(count))) {
            (&Method::GET, "/", _) => reply::json(StatusCode::OK, &json!({"about": MENU})),
            (&Method::GET, _, Some(count)) => {
                let items =
                    || (1..=count).map(|id| json!({"id": id, "title": format!("Item {id}")})).collect::<Value>();
                let feed = || reply::json(StatusCode::OK, &json!({"count": count, "items": items()}));
                self.sell(&request, Usdc::from_micro(ITEM_MICRO_USDC * i64::from(count)), feed).await
            }
            (&Method::POST, "/echo", _) => {
                let kind = request.headers.get(CONTENT_TYPE).map(|kind| (CONTENT_TYPE, kind.clone()));
                let echo = || Response {
                    headers: HeaderMap::from_iter(kind),
                    body: request.body.clone(),
                    ..Response::default()
                };
                self.sell(&request, ECHO_PRICE, echo).await
            }
            _ => reply::error(StatusCode::NOT_FOUND, MENU),
        }
    }

    async fn sell(&self, request: &Request, amount: Usdc, goods: impl FnOnce() -> Response) -> Response {
        let Self { ref facilitator, pay_to, max_timeout_seconds } = *self;
        let (network, fee_payer) = (facilitator.network(), facilitator.fee_payer());
        let asked = Requirements { network, amount, pay_to, fee_payer, max_timeout_seconds };
        let ask = |why: &str| {
            let challenge = asked.challenge(request.url.as_str(), "The demo seller", why);
            with_header(reply::json(StatusCode::PAYMENT_REQUIRED, &challenge), PAYMENT_REQUIRED, &challenge)
        };
        let Some(payment) = request.headers.get(PAYMENT_SIGNATURE) else { return ask("payment is required") };
        let Ok(payment) = decode_base64(payment.as_bytes()) else { return ask("the payment is not base64") };
        let settled = match facilitator.check(&payment, &asked).await {
            Ok(checked) => facilitator.settle_checked(checked).await,
            Err(invalid) => return ask(invalid.code),
        };
        with_header(settled.error_reason.as_deref().map_or_else(goods, ask), PAYMENT_RESPONSE, &settled)
    }
}

fn with_header(mut response: Response, name: HeaderName, value: &impl Serialize) -> Response {
    response.headers.extend(encode_header(value).ok().map(|value| (name, value)));
    response
}

impl Transport for Seller {
    fn send(&self, request: Request) -> BoxFuture<'_, Result<Response, TransportError>> {
        Box::pin(async move { Ok(self.answer(request).await) })
    }
}
