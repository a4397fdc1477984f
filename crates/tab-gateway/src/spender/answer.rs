//! From what the seller and the rules said to what the caller is told.

use std::collections::BTreeMap;
use std::iter::{from_fn, once};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, StatusCode};
use humantime_serde::re::humantime::format_duration;
use serde_json::value::RawValue;
use tab_client::v2::{Refused, SpendReply};
use tab_client::{Asked, Paid};
use tab_core::Usdc;
use tab_core::words::Rule;
use tab_ledger::Refusal;
use tab_ledger::machine::{Goods, SellerReply};
use tab_x402::{Response, exchange};

use crate::relay::hop_headers;

const MOST_HEADER_BYTES: usize = 64 * 1024;
/// How much of a body is encoded at a time. Base64 needs a multiple of three.
const PIECE: usize = 48 * 1024;

pub(super) fn kept(Response { status, headers, body, cut }: Response) -> SellerReply {
    let goods = Goods::Here { headers: passed_on(&headers), body };
    SellerReply { truncated: cut.is_some(), goods, ..heard(status, &headers) }
}

/// What a reply says before its body.
pub(super) fn heard(status: StatusCode, headers: &HeaderMap) -> SellerReply {
    let settled = exchange::settlement_in(headers).is_some_and(|settled| settled.success);
    let content_type = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).map(str::to_owned);
    SellerReply {
        status: status.as_u16(),
        content_type,
        truncated: false,
        settled,
        reason: None,
        goods: Goods::default(),
    }
}

pub(super) fn transaction_hash(headers: &HeaderMap) -> Option<[u8; 32]> {
    let transaction = exchange::settlement_in(headers).filter(|settled| settled.success)?.transaction?;
    hex::decode(transaction.strip_prefix("0x")?).ok()?.try_into().ok()
}

/// Repeats are joined by commas. A header that would pass the limit is left out.
pub(super) fn passed_on(headers: &HeaderMap) -> BTreeMap<String, String> {
    let values = |name| headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
    let is_for_hop = hop_headers(headers);
    let names = headers.keys().filter(|name| !is_for_hop(name) && !name.as_str().starts_with("set-cookie"));
    let mut left = MOST_HEADER_BYTES;
    let fits =
        |(name, value): &(String, String)| left.checked_sub(name.len() + value.len()).map(|rest| left = rest).is_some();
    names.map(|name| (name.to_string(), values(name).collect::<Vec<_>>().join(", "))).filter(fits).collect()
}

/// The result of a spend. The seller's body is kept apart, so that it is never copied whole.
#[derive(Debug, Default)]
pub struct Answer {
    /// All but the body.
    pub reply: SpendReply,
    pub body: Option<Bytes>,
}

impl Answer {
    /// Goods that are not in memory were evicted, which the caller sees as a body that was cut.
    pub(super) fn delivered(paid: Option<Paid>, seller: Option<SellerReply>) -> Self {
        let reply = SpendReply { paid, ..SpendReply::default() };
        let Some(SellerReply { status, content_type, truncated, reason, goods, .. }) = seller else {
            return Self { reply, body: None };
        };
        let (headers, body) = match goods {
            Goods::Here { headers, body } => (headers, Some(body)),
            Goods::Stored(_) => (BTreeMap::new(), None),
        };
        let truncated = truncated || body.is_none();
        let reply =
            SpendReply { status: Some(status), content_type, headers, seller_reason: reason, truncated, ..reply };
        Self { reply, body }
    }

    pub(super) fn refused(refusal: Refusal, available: Usdc) -> Self {
        let reply =
            SpendReply { refused: Some(explained(refusal)), available: Some(available), ..SpendReply::default() };
        Self { reply, body: None }
    }

    /// Whether its JSON is worth sending a piece at a time.
    pub(crate) fn is_large(&self) -> bool {
        self.body.as_ref().is_some_and(|body| body.len() > PIECE)
    }

    /// The JSON of the whole [`SpendReply`], in pieces: JSON as it stands, so that no number loses a digit, text as
    /// a string, and anything else in base64.
    pub(crate) fn into_json(self) -> serde_json::Result<Box<dyn Iterator<Item = Bytes> + Send>> {
        let mut head = serde_json::to_string(&self.reply)?;
        let Some(mut body) = self.body else { return Ok(Box::new(once(head.into()))) };
        head.pop();

        let content_type = self.reply.content_type.as_deref().unwrap_or("text/plain").to_ascii_lowercase();
        let media = content_type.split(';').next().unwrap_or_default().trim();
        let is_textual = media.starts_with("text/")
            || ["json", "xml", "yaml", "javascript", "urlencoded"].iter().any(|end| media.ends_with(end));
        let text = std::str::from_utf8(&body).ok().filter(|_| is_textual);
        let json = text.filter(|_| media.ends_with("json") && !self.reply.truncated);
        if let Some(json) = json.and_then(|json| serde_json::from_str::<&RawValue>(json).ok()) {
            let json = body.slice_ref(json.get().as_bytes());
            return Ok(Box::new([(head + r#","body":"#).into(), json, "}".into()].into_iter()));
        }

        let is_text = text.is_some();
        head += if is_text { r#","body":""# } else { r#","bodyBase64":""# };
        let pieces = from_fn(move || {
            let piece = body.get(..body.len().min(PIECE)).filter(|piece| !piece.is_empty())?;
            let (taken, encoded) = if is_text { escaped(piece)? } else { (piece.len(), STANDARD.encode(piece).into()) };
            body = body.slice(taken..);
            Some(encoded)
        });
        Ok(Box::new(once(head.into()).chain(pieces).chain(once(r#""}"#.into()))))
    }
}

/// The whole characters at the start of `piece` as the inside of a JSON string, with how many bytes they are.
fn escaped(piece: &[u8]) -> Option<(usize, Bytes)> {
    let text = piece.utf8_chunks().next()?.valid();
    let quoted = Bytes::from(serde_json::to_vec(text).ok()?);
    Some((text.len(), quoted.slice(1..quoted.len() - 1)))
}

pub(super) fn explained(Refusal { rule, reason, guidance, evidence, approval }: Refusal) -> Refused {
    let approval = approval.map(|asked| Asked { id: asked.id.to_string(), state: asked.state, lapses_at: asked.until });
    // Only time renews a key's limit.
    let retryable = rule.retryable() && (rule != Rule::KeyLimit || evidence.contains_key("retryInSeconds"));
    // An SDK's error shows the sentence, and not the evidence.
    let guidance = match evidence.get("retryInSeconds").and_then(|seconds| seconds.as_u64()) {
        Some(wait) => {
            guidance.replace("evidence.retryInSeconds", &format_duration(Duration::from_secs(wait)).to_string())
        }
        None => guidance.to_owned(),
    };
    Refused { rule, reason, evidence, guidance, retryable, approval }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_of_many_pieces_reads_back_whole() {
        let text = "a\"é\n\u{1}🙂".repeat(20_000);
        let json = serde_json::json!([text]).to_string();
        for (content_type, body) in
            [("text/plain", text.as_bytes()), ("image/png", text.as_bytes()), ("application/json", json.as_bytes())]
        {
            let reply =
                SpendReply { status: Some(200), content_type: Some(content_type.into()), ..SpendReply::default() };
            let pieces: Vec<_> = Answer { reply, body: Some(body.to_vec().into()) }.into_json().unwrap().collect();
            let reply: SpendReply = serde_json::from_slice(&pieces.concat()).unwrap();
            assert!(pieces.len() >= 3 && reply.bytes().unwrap() == body, "{content_type}");
        }
    }
}
