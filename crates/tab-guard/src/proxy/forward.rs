//! Passing a request on, and its reply back, as they are.

use std::time::Duration;

use axum::Json;
use axum::body::{Body, Bytes};
use axum::response::{IntoResponse, Response};
use http::header::CONTENT_LENGTH;
use http::request::Parts;
use http::{HeaderMap, Method, StatusCode};
use serde_json::json;
use tab_core::text::with_causes;
use url::Url;

use crate::{Error, Result, web};

/// These describe one connection, not the message.
const HOP_BY_HOP: [&str; 9] =
    ["connection", "expect", "host", "keep-alive", "proxy-connection", "te", "trailer", "transfer-encoding", "upgrade"];

pub(super) struct Upstream {
    pub(super) url: Url,
    client: reqwest::Client,
}

fn end_to_end(headers: &mut HeaderMap) {
    for name in HOP_BY_HOP {
        headers.remove(name);
    }
}

/// An error in the shape that KeeperHub's wallet hands to its caller.
pub(super) fn problem(status: StatusCode, code: &str, error: &str) -> Response {
    (status, Json(json!({ "code": code, "error": error }))).into_response()
}

impl Upstream {
    pub(super) fn new(url: Url) -> Result<Self> {
        if !matches!(url.scheme(), "http" | "https") {
            return Err(Error::other(format!("the upstream must be an http or https URL, not {}:", url.scheme())));
        }
        let mut client = reqwest::Client::builder()
            .user_agent(web::USER_AGENT)
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .connect_timeout(Duration::from_secs(30))
            .read_timeout(Duration::from_secs(300));
        if url.host_str().is_some_and(tab_core::is_loopback) {
            client = client.no_proxy();
        }
        Ok(Self { url, client: client.build().map_err(Error::other)? })
    }

    /// The path that the upstream will see. Whatever the request says, the host stays the upstream's.
    pub(super) fn target(&self, request: &Parts) -> Url {
        let mut url = self.url.clone();
        url.set_path(&format!("{}{}", self.url.path().trim_end_matches('/'), request.uri.path()));
        url.set_query(request.uri.query());
        url
    }

    /// The reply's body is streamed. No reply at all is a 502.
    pub(super) async fn forward(&self, mut request: Parts, body: Bytes) -> Response {
        end_to_end(&mut request.headers);
        // Firewalls answer 411 to these without it.
        if body.is_empty() && [Method::POST, Method::PUT, Method::PATCH].contains(&request.method) {
            request.headers.insert(CONTENT_LENGTH, 0.into());
        }
        let url = self.target(&request);
        match self.client.request(request.method, url).headers(request.headers).body(body).send().await {
            Ok(reply) => {
                let (mut parts, body) = http::Response::from(reply).into_parts();
                end_to_end(&mut parts.headers);
                (parts.status, parts.headers, Body::new(body)).into_response()
            }
            Err(error) => {
                let why = format!("Tab's proxy had no reply from KeeperHub: {}", with_causes(&error.without_url()));
                problem(StatusCode::BAD_GATEWAY, "UPSTREAM_UNREACHABLE", &why)
            }
        }
    }
}
