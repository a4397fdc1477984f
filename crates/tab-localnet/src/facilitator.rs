//! A facilitator's HTTP API.

use std::sync::Arc;

use http::{Method, StatusCode};
use tab_core::host::BoxFuture;
use tab_hedera::Facilitator;
use tab_x402::wire::FacilitatorRequest;
use tab_x402::{Request, Response, Transport, TransportError};

use crate::reply;

/// Answers `/supported`, `/verify` and `/settle`.
pub struct FacilitatorApi(pub Arc<Facilitator>);

impl FacilitatorApi {
    async fn answer(&self, request: Request) -> Response {
        let asked = serde_json::from_slice::<FacilitatorRequest>(&request.body);
        match (request.method, request.url.path(), asked) {
            (Method::GET, "/supported", _) => reply::json(StatusCode::OK, &self.0.supported()),
            (Method::POST, "/verify", Ok(asked)) => reply::json(StatusCode::OK, &self.0.verify(&asked).await),
            (Method::POST, "/settle", Ok(asked)) => reply::json(StatusCode::OK, &self.0.settle(&asked).await),
            (Method::POST, "/verify" | "/settle", Err(error)) => reply::error(StatusCode::BAD_REQUEST, error),
            _ => reply::error(StatusCode::NOT_FOUND, "the routes are GET /supported, POST /verify and POST /settle"),
        }
    }
}

impl Transport for FacilitatorApi {
    fn send(&self, request: Request) -> BoxFuture<'_, Result<Response, TransportError>> {
        Box::pin(async move { Ok(self.answer(request).await) })
    }
}
