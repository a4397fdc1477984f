//! The pay URL's answers. A seller's reply comes from the gateway's origin, and must have none of its powers.

use axum::Json;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use http::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS, ACCESS_CONTROL_ALLOW_ORIGIN,
    ACCESS_CONTROL_EXPOSE_HEADERS, ACCESS_CONTROL_REQUEST_HEADERS, CACHE_CONTROL, CONTENT_LENGTH,
    CONTENT_SECURITY_POLICY, LOCATION, RETRY_AFTER, TRANSFER_ENCODING,
};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use serde_json::{Value, json};
use tab_client::v2::Refused;
use tab_core::Usdc;
use tab_ledger::machine::{PaymentRow, PaymentState};

use super::request::is_among;
use crate::http::connection::Streamed;
use crate::relay::hop_headers;
use crate::{Code, Fault, Passed, Relayed};

/// The official model SDKs obey it, whatever the status.
const SHOULD_RETRY: HeaderName = HeaderName::from_static("x-should-retry");
/// What a browser, a cache or a proxy in front of the gateway would obey. A name that ends in `-` is a start.
const POWERS: &str = "tab- set-cookie set-cookie2 access-control- cross-origin- content-security- content-security-policy \
    x-content-security-policy strict-transport-security public-key-pins expect-ct clear-site-data alt-svc nel report-to \
    reporting-endpoints permissions-policy feature-policy document-policy referrer-policy origin- x-frame-options \
    x-xss-protection service-worker- timing-allow-origin accept-ch critical-ch set-login speculation-rules \
    use-as-dictionary www-authenticate refresh link x-accel- x-sendfile x-lighttpd-send-file expires surrogate-control \
    cdn-cache-control cloudflare-cdn-cache-control payment-required";

fn set(headers: &mut HeaderMap, name: &'static str, value: impl ToString) {
    headers.extend(HeaderValue::try_from(value.to_string()).ok().map(|value| (HeaderName::from_static(name), value)));
}

pub(super) fn passed(passed: Passed) -> Response {
    match passed {
        Passed::Refused(refused, available) => refusal(&refused, available),
        Passed::Reply(reply) => relayed(*reply),
    }
}

fn relayed(Relayed { status, headers: theirs, body, payment, available, may_retry }: Relayed) -> Response {
    let (is_for_hop, has_length) = (hop_headers(&theirs), !theirs.contains_key(TRANSFER_ENCODING));
    let is_passed = |name: &HeaderName| match *name {
        CONTENT_LENGTH => has_length,
        // A caller would follow it, with its token.
        LOCATION => !status.is_redirection(),
        _ => !is_for_hop(name) && !is_among(POWERS, name),
    };
    let mut headers: HeaderMap =
        theirs.iter().filter(|(name, _)| is_passed(name)).map(|(name, value)| (name.clone(), value.clone())).collect();
    match payment {
        Some(ref row @ PaymentRow { ticket, state, .. }) => {
            let is_void = matches!(state, PaymentState::Lapsed | PaymentState::Reversed);
            let name = if state.is_unknown() { "tab-held" } else { "tab-paid" };
            set(&mut headers, name, if is_void { Usdc::ZERO } else { row.amount() });
            set(&mut headers, "tab-seller", ticket.payee);
            set(&mut headers, "tab-payment", ticket.id);
        }
        None => set(&mut headers, "tab-paid", Usdc::ZERO),
    }
    set(&mut headers, "tab-available", available);
    // It keeps nginx from holding a stream back.
    set(&mut headers, "x-accel-buffering", "no");
    if !may_retry {
        headers.insert(SHOULD_RETRY, HeaderValue::from_static("false"));
    }
    let mut response =
        Response::new(Body::from_stream(futures_util::TryStreamExt::map_err(body, |_| "the seller's reply broke off")));
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    response.extensions_mut().insert(Streamed);
    response
}

fn refusal(refused: &Refused, available: Usdc) -> Response {
    let message = format!("{} {}", refused.reason, refused.guidance);
    let body = json!({"error": {"message": message, "type": "tab_refused", "code": refused.rule}, "refused": refused});
    let wait = refused.evidence.get("retryInSeconds").and_then(Value::as_u64).map(|seconds| [(RETRY_AFTER, seconds)]);
    let mut response = (StatusCode::PAYMENT_REQUIRED, wait, [(SHOULD_RETRY, "false")], Json(body)).into_response();
    set(response.headers_mut(), "tab-available", available);
    refused.approval.iter().for_each(|asked| set(response.headers_mut(), "tab-approval", &asked.id));
    response
}

pub(super) fn fault(fault: Fault) -> Response {
    // An SDK retries within seconds and shows only the last error, which could be about an earlier, equal call.
    let needs_operator = matches!(fault.code, Code::GatewayPaused | Code::FloatShort | Code::FeeLimit);
    let is_final = needs_operator
        || matches!(
            fault.code,
            Code::OutcomeUnknown | Code::ReplyLost | Code::AlreadySigned | Code::NotPaid | Code::IdempotencyConflict
        );
    let mut error = json!(fault);
    if let Some(fields) = error.as_object_mut() {
        fields.remove("error");
        fields.extend([("message".to_owned(), json!(fault.error)), ("type".to_owned(), json!("tab_error"))]);
    }
    (fault.code.status(), fault.hint(), is_final.then_some([(SHOULD_RETRY, "false")]), Json(json!({"error": error})))
        .into_response()
}

/// A page can only send a token that it was given, so any origin is safe.
pub(super) fn preflight(asked: &HeaderMap) -> Response {
    let headers =
        asked.get(ACCESS_CONTROL_REQUEST_HEADERS).map(|names| [(ACCESS_CONTROL_ALLOW_HEADERS, names.clone())]);
    (StatusCode::NO_CONTENT, headers, [(ACCESS_CONTROL_ALLOW_METHODS, "*")], ()).into_response()
}

/// In the sandbox a page has an origin of its own, and runs no script.
pub(super) fn finished(response: Response, is_from_page: bool) -> Response {
    let shared = is_from_page.then_some([(ACCESS_CONTROL_ALLOW_ORIGIN, "*"), (ACCESS_CONTROL_EXPOSE_HEADERS, "*")]);
    ([(CACHE_CONTROL, "no-store"), (CONTENT_SECURITY_POLICY, "sandbox; frame-ancestors 'none'")], shared, response)
        .into_response()
}
