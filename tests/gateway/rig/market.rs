//! The earn leg's other parties: an agent that sells, and buyers with wallets.

use std::sync::{Arc, Mutex};

use reqwest::Method;
use serde_json::{Value, json};
use tab_core::host::BoxFuture;
use tab_hedera::Signer;
use tab_x402::system::{HttpOptions, HttpTransport};
use tab_x402::{Request, Response, Transport};

use super::{Agent, Answer, Server, World, carries_payment, reply, site};

/// The requests that a site has had.
pub type Heard = Arc<Mutex<Vec<Request>>>;

/// A site that keeps its requests.
pub async fn recording(answer: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> (String, Heard) {
    let heard = Heard::default();
    let log = heard.clone();
    let url = site(move |request| {
        log.lock().unwrap().push(request.clone());
        std::future::ready(answer(&request))
    });
    (url.await, heard)
}

pub async fn send(request: Request) -> Answer {
    HttpTransport::new(HttpOptions::default()).unwrap().send(request).await
}

/// Asks the price with its own request, and keeps the payment in place of sending it.
struct Capture(Mutex<Request>);

impl Transport for Capture {
    fn send(&self, sent: Request) -> BoxFuture<'_, Answer> {
        let mut request = self.0.lock().unwrap();
        if !carries_payment(&sent) {
            return Box::pin(send(request.clone()));
        }
        request.headers.extend(sent.headers);
        Box::pin(async { reply(200, "") })
    }
}

impl Server {
    /// Sets the tab's route `/report`.
    pub async fn route(&self, agent: &Agent, price: &str, upstream: &str) -> Value {
        let route = json!({"set": {"prefix": "/report", "price": price, "upstream": upstream}});
        self.admin(Method::POST, &format!("/tabs/{}/routes", agent.tab), route).await
    }

    /// The same, with an agent behind it that always delivers.
    pub async fn sell(&self, agent: &Agent, price: &str) -> Heard {
        let (url, heard) = recording(|_| reply(200, "the report")).await;
        self.route(agent, price, &url).await;
        heard
    }

    pub fn report(&self, agent: &Agent) -> Request {
        Request::get(format!("{}/v1/earn/{}/report", self.url, agent.tab).parse().unwrap())
    }
}

impl World {
    /// An account with a wallet, that has bought from somebody else before.
    pub async fn buyer(&self) -> Signer {
        let buyer = self.account("100").await;
        self.buy(&buyer, Request::get(self.shop.feed(1).parse().unwrap())).await;
        buyer
    }

    /// Asks the price, and gives the request with a payment of it.
    pub async fn paying(&self, buyer: &Signer, request: Request) -> Request {
        let capture = Capture(Mutex::new(request.clone()));
        self.teller.buy(buyer, &capture, request.url).await.unwrap();
        Some(capture.0.into_inner().unwrap()).filter(carries_payment).unwrap()
    }

    /// A purchase that must be delivered.
    pub async fn buy(&self, buyer: &Signer, request: Request) -> Response {
        let response = send(self.paying(buyer, request).await).await.unwrap();
        assert_eq!(response.status, 200, "{:?}", response.body);
        response
    }
}
