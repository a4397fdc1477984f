//! From what the seller and the rules said to what the caller is told.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::header::CONTENT_TYPE;
use serde_json::value::{RawValue, to_raw_value};
use tab_client::{Paid, Refused, SpendReply};
use tab_core::Usdc;
use tab_ledger::Refusal;
use tab_x402::Response;

use crate::store::SellerReply;

impl From<Response> for SellerReply {
    fn from(Response { status, headers, body, cut }: Response) -> Self {
        let content_type = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).map(str::to_owned);
        Self { status: status.as_u16(), content_type, truncated: cut.is_some(), body }
    }
}

pub(super) fn delivered(paid: Option<Paid>, reply: Option<SellerReply>) -> SpendReply {
    let Some(reply) = reply else { return SpendReply { paid, ..SpendReply::default() } };
    let body = as_json(&reply);
    SpendReply {
        paid,
        status: Some(reply.status),
        body_base64: body.is_none().then(|| STANDARD.encode(&reply.body)),
        body,
        content_type: reply.content_type,
        truncated: reply.truncated,
        ..SpendReply::default()
    }
}

/// JSON as it stands, so that no number loses a digit, and text as a string.
fn as_json(reply: &SellerReply) -> Option<Box<RawValue>> {
    let content_type = reply.content_type.as_deref().unwrap_or("text/plain").to_ascii_lowercase();
    let media = content_type.split(';').next().unwrap_or_default().trim();
    let is_text = media.starts_with("text/")
        || ["json", "xml", "yaml", "javascript", "urlencoded"].iter().any(|end| media.ends_with(end));
    let text = std::str::from_utf8(&reply.body).ok().filter(|_| is_text)?;
    let json = (media.ends_with("json") && !reply.truncated).then(|| serde_json::from_str(text).ok());
    json.flatten().or_else(|| to_raw_value(text).ok())
}

pub(super) fn explained(Refusal { rule, reason, guidance, evidence }: Refusal) -> Refused {
    Refused { rule, reason, evidence, guidance: guidance.to_owned(), retryable: rule.retryable() }
}

pub(super) fn refused(refusal: Refusal, available: Usdc) -> SpendReply {
    SpendReply { refused: Some(explained(refusal)), available: Some(available), ..SpendReply::default() }
}
