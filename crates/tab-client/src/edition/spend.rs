//! What `spend` and `quote` give.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::value::RawValue;

use super::Rule;
use crate::{Address, Asked, Paid, Usdc};

api_types! {
    /// The result of a spend: paid, free or refused.
    #[derive(Default)]
    pub struct SpendReply {
        /// The payment, if one was made. Paid and not delivered is still paid: check `status`.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub paid: Option<Paid>,
        /// The seller's HTTP status. It is absent if the seller took the money and never answered.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub status: Option<u16>,
        /// The seller's `Content-Type`.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub content_type: Option<String>,
        /// The seller's headers, by their names in lower case, less cookies and those that describe one connection.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        pub headers: BTreeMap<String, String>,
        /// What a seller that was paid, and answered with an error, gave as its reason. It is the seller's text.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub seller_reason: Option<String>,
        /// The seller's body: JSON as JSON, and text as a string.
        #[serde(skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "internal", schema(value_type = Option<Value>))]
        pub body: Option<Box<RawValue>>,
        /// The seller's body, if it is not text.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub body_base64: Option<String>,
        /// Set if the body was cut: it passed the size limit, or the seller stopped sending.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub truncated: bool,
        /// The refusal, if a rule fired. Nothing was paid.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub refused: Option<Refused>,
        /// With a refusal, what the caller can spend.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub available: Option<Usdc>,
    }

    /// A rule that fired.
    pub struct Refused {
        /// Which.
        pub rule: Rule,
        /// What happened.
        pub reason: String,
        /// The figures compared.
        pub evidence: BTreeMap<String, serde_json::Value>,
        /// What to do.
        pub guidance: String,
        /// Whether the same spend may pass later.
        pub retryable: bool,
        /// The question that a person has been asked about this request.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub approval: Option<Asked>,
    }

    /// What a spend would cost, and whether it would pass.
    pub struct Quote {
        /// Whether the seller named a price or asked for none, and no rule would fire now.
        pub affordable: bool,
        /// The price: 0 if the seller asks for none, and null if it answered with an error, was not asked, or asks
        /// too much to state.
        #[cfg_attr(feature = "internal", schema(required))]
        pub price: Option<Usdc>,
        /// Set if the seller charges by use, so that `price` is only the most that it can take.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub upto: bool,
        /// Who would be paid.
        #[cfg_attr(feature = "internal", schema(required))]
        pub seller: Option<Address>,
        /// What the caller can spend.
        pub available: Usdc,
        /// The seller's HTTP status, if it answered with anything but a price.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub status: Option<u16>,
        /// The refusal that a spend would get.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub would_refuse: Option<Refused>,
    }
}

/// Which of the three results a spend had.
#[derive(Clone, Copy, Debug)]
pub enum SpendOutcome<'a> {
    /// The seller was paid.
    Paid(&'a Paid),
    /// The seller asked for no payment.
    Free,
    /// A rule fired, and nothing was paid.
    Refused(&'a Refused),
}

impl SpendReply {
    /// Which of the three results this is.
    pub fn outcome(&self) -> SpendOutcome<'_> {
        match (&self.paid, &self.refused) {
            (Some(paid), _) => SpendOutcome::Paid(paid),
            (None, Some(refused)) => SpendOutcome::Refused(refused),
            (None, None) => SpendOutcome::Free,
        }
    }

    /// The seller's body, if it is text or JSON.
    pub fn text(&self) -> Option<String> {
        let json = self.body.as_ref()?.get();
        Some(serde_json::from_str(json).unwrap_or_else(|_| json.to_owned()))
    }

    /// The seller's body, of whatever kind.
    pub fn bytes(&self) -> Option<Vec<u8>> {
        self.text().map(String::into_bytes).or_else(|| STANDARD.decode(self.body_base64.as_ref()?).ok())
    }
}
