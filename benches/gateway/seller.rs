//! A seller that answers at once, and neither checks nor settles a payment.

use std::future::ready;
use std::sync::Arc;

use http::StatusCode;
use tab_core::host::BoxFuture;
use tab_hedera::Requirements;
use tab_localnet::{FAUCET, NETWORK, serve};
use tab_x402::{Request, Response, Transport, wire};

use crate::rig::{Answer, World, carries_payment, usdc};

pub struct InstantSeller {
    challenge: Response,
    goods: Response,
}

impl InstantSeller {
    /// It is paid at the account of the world's shop. Its payments live longer than any run, so none lapses in one.
    pub fn of(world: &World) -> Arc<Self> {
        let (amount, pay_to) = (usdc("0.001"), world.shop.account);
        let asked = Requirements { network: NETWORK, amount, pay_to, fee_payer: FAUCET, max_timeout_seconds: 120 };
        let header = wire::encode_header(&asked.challenge("http://127.0.0.1/", "An item", "payment is required"));
        let json = |status, body: &'static str| {
            let headers = [(http::header::CONTENT_TYPE, "application/json".parse().unwrap())].into_iter().collect();
            Response { status, headers, body: body.into(), cut: None }
        };
        let mut challenge = json(StatusCode::PAYMENT_REQUIRED, "{}");
        challenge.headers.insert(wire::PAYMENT_REQUIRED, header.unwrap());
        Arc::new(Self { challenge, goods: json(StatusCode::OK, r#"{"id":1,"title":"Item 1"}"#) })
    }

    /// Serves it on loopback, and gives its URL.
    pub async fn listen(world: &World) -> String {
        serve::loopback(Self::of(world)).await.unwrap()
    }
}

impl Transport for InstantSeller {
    fn send(&self, request: Request) -> BoxFuture<'_, Answer> {
        Box::pin(ready(Ok(if carries_payment(&request) { &self.goods } else { &self.challenge }.clone())))
    }
}
