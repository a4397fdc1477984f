//! `tab_spend`, the one tool that moves money.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use rmcp::model::CallToolResult;
use rmcp::schemars::{self, JsonSchema};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use tab_client::{Error, Paid, Refused, SpendOutcome, SpendReply, Usdc};

use super::Server;
use super::schema::{api, fields_of};
use super::tools::{parse, remark, structured};
use crate::remote::{fault_body, new_key};

pub const DESCRIPTION: &str = "Request a URL and, if it asks for payment, pay it from your tab. This spends real \
    money. Use one new idempotencyKey for each purchase. If the outcome is unknown (a timeout, or `mayHavePaid`), \
    repeat the same call with the same key: that never pays twice, and a new key can. A refusal is an answer, and \
    nothing was paid: follow its `guidance`. A long body comes in parts: repeat the same call and key with `offset` \
    set to `nextOffset`, which costs nothing.";

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Spend {
    /// The seller's http or https URL.
    url: String,
    /// The most to pay, in USDC, as a string such as "0.05".
    max: Option<String>,
    /// Names this purchase for 24 hours. Make it unique, such as a UUID. If you give none, one is made and returned.
    idempotency_key: Option<String>,
    /// The HTTP method: GET unless there is a body, and then POST.
    method: Option<String>,
    /// Headers for the seller.
    headers: Option<BTreeMap<String, String>>,
    /// The request's body, as text. It is sent as JSON unless you give a Content-Type header.
    #[schemars(with = "Option<String>")]
    body: Option<Value>,
    /// Where to go on reading a long body: the `nextOffset` of the part before.
    offset: Option<usize>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Answer<'a> {
    outcome: &'static str,
    idempotency_key: &'a str,
    #[serde(flatten)]
    paid: Option<&'a Paid>,
    #[serde(flatten)]
    refused: Option<&'a Refused>,
    #[serde(skip_serializing_if = "Option::is_none")]
    available: Option<Usdc>,
    #[serde(skip_serializing_if = "Option::is_none")]
    seller_status: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    content_type: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_offset: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    body: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    body_base64: Option<&'a str>,
}

pub fn schema() -> Value {
    let reply = |field: &str| api(&format!("SpendReply/properties/{field}"));
    json!({
        "required": ["outcome", "idempotencyKey"],
        "properties": {
            "outcome": {"type": "string", "enum": ["paid", "free", "refused", "failed"]},
            "idempotencyKey": {"type": "string"},
            "available": reply("available"),
            "sellerStatus": reply("status"),
            "contentType": reply("contentType"),
            "body": reply("body"),
            "bodyBase64": reply("bodyBase64"),
            "truncated": {"type": "boolean", "description": "Set if the body goes on past this part."},
            "nextOffset": {"type": "integer", "description": "The `offset` of the next part, if there is one."},
            "code": api("ApiError/properties/code"),
            "error": api("ApiError/properties/error"),
            "mayHavePaid": {"type": "boolean", "description": "With `failed`, whether money may have moved."},
        },
        "allOf": [fields_of("Paid"), fields_of("Refused")],
    })
}

impl Server {
    pub(super) async fn spend(&self, arguments: Value) -> Result<CallToolResult> {
        let Spend { url, max, idempotency_key, method, headers, body, offset } = parse(arguments)?;
        let offset = offset.unwrap_or_default();
        ensure!(
            offset == 0 || idempotency_key.is_some(),
            "offset needs the purchase's idempotencyKey, or it would pay again"
        );
        let key = idempotency_key.map_or_else(new_key, Ok)?;
        let mut request = self.request(&url, max.as_deref())?.idempotency_key(&key);
        (request.method, request.headers) = (method, headers.unwrap_or_default());
        request.body = body.as_ref().map(to_raw_value).transpose()?;
        if body.is_some() && !request.headers.keys().any(|name| name.trim().eq_ignore_ascii_case("content-type")) {
            request = request.header("content-type", "application/json");
        }
        match self.client.spend(&request).await {
            Ok(reply) => structured(&answer(&reply, &key, offset, self.max_body)?),
            Err(error) => Ok(failure(&error, &key)),
        }
    }
}

fn answer<'a>(reply: &'a SpendReply, key: &'a str, offset: usize, most: usize) -> Result<Answer<'a>> {
    let mut answer = Answer {
        outcome: match reply.outcome() {
            SpendOutcome::Paid(_) => "paid",
            SpendOutcome::Free => "free",
            SpendOutcome::Refused(_) => "refused",
        },
        idempotency_key: key,
        paid: reply.paid.as_ref(),
        refused: reply.refused.as_ref(),
        available: reply.available,
        seller_status: reply.status,
        content_type: reply.content_type.as_deref().map(remark),
        ..Answer::default()
    };
    if let Some((json, text)) = reply.body.as_ref().zip(reply.text()) {
        let (shown, next) = part(&text, offset, most);
        // JSON that is nested too deeply to be a structured result goes as text, like a part of any body.
        let is_whole = shown.len() == text.len() && serde_json::from_str::<Value>(json.get()).is_ok();
        answer.body = Some(if is_whole { json.clone() } else { to_raw_value(shown)? });
        answer.next_offset = next;
    } else if let Some(base64) = &reply.body_base64 {
        // Whole groups of four, so that each part decodes by itself.
        let (shown, next) = part(base64, offset, most / 4 * 4);
        (answer.body_base64, answer.next_offset) = (Some(shown), next);
    }
    answer.truncated = reply.truncated || answer.next_offset.is_some();
    Ok(answer)
}

/// At most `most` characters from `offset` on, and where the rest starts if there is any.
fn part(text: &str, offset: usize, most: usize) -> (&str, Option<usize>) {
    let rest = text.char_indices().nth(offset).map_or("", |(start, _)| text.split_at(start).1);
    match rest.char_indices().nth(most) {
        Some((end, _)) => (rest.split_at(end).0, Some(offset + most)),
        None => (rest, None),
    }
}

fn failure(error: &Error, key: &str) -> CallToolResult {
    let guidance = if error.may_have_paid() {
        "This may have been paid. Wait a few seconds, then repeat the same call with the same idempotencyKey."
    } else {
        "This call paid nothing. If you try it again, keep the same idempotencyKey unless the error says otherwise."
    };
    let fault = fault_body(error);
    CallToolResult::structured_error(json!({
        "outcome": "failed",
        "idempotencyKey": key,
        "code": fault.code,
        "error": remark(&fault.error),
        "mayHavePaid": error.may_have_paid(),
        "guidance": guidance,
    }))
}
