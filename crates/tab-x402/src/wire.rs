//! Header names, their encoding, and what sellers and facilitators say to each other.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_PAD_INDIFFERENT};
use http::{HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// Carries a v2 challenge.
pub const PAYMENT_REQUIRED: HeaderName = HeaderName::from_static("payment-required");
/// Carries a v2 payment.
pub const PAYMENT_SIGNATURE: HeaderName = HeaderName::from_static("payment-signature");
/// Carries a v2 settlement.
pub const PAYMENT_RESPONSE: HeaderName = HeaderName::from_static("payment-response");
/// Carries a v1 payment.
pub const X_PAYMENT: HeaderName = HeaderName::from_static("x-payment");
/// Carries a v1 settlement.
pub const X_PAYMENT_RESPONSE: HeaderName = HeaderName::from_static("x-payment-response");

/// Decodes base64 in either alphabet, padded or not: sellers use all four.
pub fn decode_base64(text: &[u8]) -> Result<Vec<u8>, base64::DecodeError> {
    let standard = text.trim_ascii().iter().map(|byte| match byte {
        b'-' => b'+',
        b'_' => b'/',
        other => *other,
    });
    STANDARD_PAD_INDIFFERENT.decode(standard.collect::<Vec<u8>>())
}

/// A value as an x402 header carries it: JSON, in base64.
pub fn encode_header(value: &impl Serialize) -> serde_json::Result<HeaderValue> {
    HeaderValue::try_from(STANDARD.encode(serde_json::to_vec(value)?)).map_err(serde::ser::Error::custom)
}

/// The body of a facilitator's `/verify` and `/settle`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FacilitatorRequest {
    /// The protocol's version.
    #[serde(default)]
    pub x402_version: u8,
    /// What the buyer sent.
    pub payment_payload: Box<RawValue>,
    /// What the seller asked for.
    pub payment_requirements: Box<RawValue>,
}

/// A facilitator's answer to `/verify`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Verified {
    /// Whether the payment would settle.
    pub is_valid: bool,
    /// Why not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub invalid_reason: Option<String>,
    /// Who pays.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub payer: Option<String>,
}

/// A facilitator's answer to `/settle`, which the seller passes on. A failure does not prove that nothing was paid.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Settled {
    /// Whether the facilitator saw the transfer succeed.
    pub success: bool,
    /// Why not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_reason: Option<String>,
    /// Who paid.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub payer: Option<String>,
    /// The transaction.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transaction: Option<String>,
    /// The transaction, under the name that some Hedera facilitators use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transaction_id: Option<String>,
    /// Its network.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub network: Option<String>,
}
