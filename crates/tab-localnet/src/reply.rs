//! JSON replies.

use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, StatusCode};
use serde::Serialize;
use tab_x402::Response;

pub(crate) fn json(status: StatusCode, body: &impl Serialize) -> Response {
    let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
    match serde_json::to_vec(body) {
        Ok(body) => Response { status, headers, body: body.into(), cut: None },
        Err(_) => Response { status: StatusCode::INTERNAL_SERVER_ERROR, ..Response::default() },
    }
}

pub(crate) fn error(status: StatusCode, why: impl std::fmt::Display) -> Response {
    json(status, &serde_json::json!({"error": why.to_string()}))
}
