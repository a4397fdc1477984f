//! What `spend` and `quote` take and give.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::value::RawValue;
use tab_core::words::Rule;
use tab_core::{AccountId, Address, PaymentId, Usdc};

api_types! {
    /// A request to make of a seller, paying if it asks. An unknown key is an error.
    #[serde(deny_unknown_fields)]
    pub struct SpendRequest {
        /// The tab that pays.
        pub tab: AccountId,
        /// The seller's `http` or `https` URL.
        pub url: String,
        /// The most to pay. It can only lower the tab's per-call cap.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub max: Option<Usdc>,
        /// 1–255 characters. For 24 hours a repeat gets the first result, and pays nothing more.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub idempotency_key: Option<String>,
        /// The HTTP method: `GET` unless there is a body, and then `POST`.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub method: Option<String>,
        /// Headers for the seller.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        pub headers: BTreeMap<String, String>,
        /// The body. A string is sent as it stands, and any other value as JSON.
        #[serde(skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "internal", schema(value_type = Option<Value>))]
        pub body: Option<Box<RawValue>>,
        /// The body, in base64.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub body_base64: Option<String>,
    }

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
        /// With a refusal, what the tab can spend.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub available: Option<Usdc>,
    }

    /// A payment to a seller.
    pub struct Paid {
        /// How much.
        pub amount: Usdc,
        /// To whom.
        pub seller: Address,
        /// The hold that it closed.
        pub hold_id: String,
        /// The receipt's sequence number on its topic, or null while it is being published.
        #[cfg_attr(feature = "internal", schema(required))]
        pub receipt_seq: Option<u64>,
        /// The payment's id on its network.
        pub transaction_id: PaymentId,
        /// How long it took from the request to the booking.
        pub elapsed_ms: u64,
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
    }

    /// What a spend would cost, and whether it would pass.
    pub struct Quote {
        /// Whether the seller named a price or asked for none, and no rule would fire now.
        pub affordable: bool,
        /// The price: 0 if the seller asks for none, and null if it answered with an error, was not asked, or asks
        /// too much to state.
        #[cfg_attr(feature = "internal", schema(required))]
        pub price: Option<Usdc>,
        /// Who would be paid.
        #[cfg_attr(feature = "internal", schema(required))]
        pub seller: Option<Address>,
        /// What the tab can spend.
        pub available: Usdc,
        /// The seller's HTTP status, if it answered with anything but a price.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub status: Option<u16>,
        /// The refusal that a spend would get.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub would_refuse: Option<Refused>,
    }
}

impl SpendRequest {
    /// A `GET` of `url`, paid by `tab`.
    ///
    /// ```
    /// let request = tab_client::SpendRequest::new("0.0.1234".parse()?, "https://seller.example/translate")
    ///     .max("0.02".parse()?)
    ///     .header("content-type", "application/json")
    ///     .body(r#"{"text":"good morning"}"#);
    /// assert_eq!(request.max.map(|max| max.micro()), Some(20_000));
    /// # Ok::<(), tab_client::ParseError>(())
    /// ```
    pub fn new(tab: AccountId, url: impl Into<String>) -> Self {
        let (url, headers) = (url.into(), BTreeMap::new());
        Self { tab, url, max: None, idempotency_key: None, method: None, headers, body: None, body_base64: None }
    }

    /// Sets the most to pay.
    #[must_use]
    pub fn max(self, max: Usdc) -> Self {
        Self { max: Some(max), ..self }
    }

    /// Sets the key. Use one for each purchase, and repeat it after an unknown outcome: a new key can pay twice.
    #[must_use]
    pub fn idempotency_key(self, key: impl Into<String>) -> Self {
        Self { idempotency_key: Some(key.into()), ..self }
    }

    /// Sets the HTTP method.
    #[must_use]
    pub fn method(self, method: impl Into<String>) -> Self {
        Self { method: Some(method.into()), ..self }
    }

    /// Sets a header for the seller.
    #[must_use]
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.insert(name.into(), value.into());
        self
    }

    /// Sets the body, which makes the default method `POST`. Its `Content-Type` is yours to set.
    #[must_use]
    pub fn body(self, bytes: impl AsRef<[u8]>) -> Self {
        Self { body: None, body_base64: Some(STANDARD.encode(bytes)), ..self }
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
