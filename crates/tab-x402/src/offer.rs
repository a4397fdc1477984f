//! One entry of a challenge's `accepts`, and the payment that answers it.

use std::sync::Arc;
use std::time::Duration;

use http::{HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use tab_core::text::excerpt;
use tab_core::{Address, Network, Units};

use crate::extensions::identified;
use crate::wire;

/// A Hedera node refuses a payment in its last 10 s, and the seller needs time before that.
const SHORTEST_LIFE: Duration = Duration::from_secs(20);
const DEFAULT_LIFE: u64 = 60;
pub(crate) const UPTO: &str = "upto";

#[derive(Clone, Copy, Debug)]
pub(crate) enum Version {
    V1,
    V2,
}

impl Version {
    pub(crate) fn name_of(self, network: Network) -> &'static str {
        match self {
            Self::V1 if !network.is_hedera() => network.name(),
            Self::V1 | Self::V2 => network.id(),
        }
    }
}

/// What a payment echoes of its challenge, beside the offer.
#[derive(Debug)]
pub(crate) struct Context {
    pub(crate) version: Version,
    pub(crate) resource: Option<Box<RawValue>>,
    pub(crate) extensions: Option<Box<RawValue>>,
}

/// Why an offer cannot be paid.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Declined {
    /// A field is missing or malformed.
    #[error("it is unreadable: {0}")]
    Unreadable(String),
    /// Its scheme is not one that is paid.
    #[error("its scheme is {0:?}, which is not paid here")]
    Scheme(String),
    /// There is no scheme for its network.
    #[error("there is no way to pay on {0:?}")]
    Network(String),
    /// Its asset is not the pinned USDC.
    #[error("its asset {0:?} is not USDC on that network")]
    Asset(String),
    /// It breaks one of the scheme's conditions.
    #[error("{0}")]
    Terms(String),
}

/// Why a scheme could not prepare or sign a payment.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SchemeError(pub String);

impl From<Declined> for SchemeError {
    fn from(declined: Declined) -> Self {
        Self(format!("the offer cannot be paid: {declined}"))
    }
}

/// An offer in USDC on a known network. The guard hands out only `exact` ones.
///
/// Only the parser builds one. It cannot be changed or copied, so what was checked is what is signed.
#[derive(Debug)]
pub struct Offer {
    context: Arc<Context>,
    index: usize,
    raw: Box<RawValue>,
    network: Network,
    payee: Address,
    price: Units,
    is_upto: bool,
    patience: Duration,
    extra: Value,
}

/// A repeated key is an error, so that no other reader can take the offer to mean something else.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Fields<'a> {
    scheme: String,
    network: String,
    asset: String,
    pay_to: String,
    #[serde(borrow)]
    amount: Option<&'a RawValue>,
    #[serde(borrow)]
    max_amount_required: Option<&'a RawValue>,
    #[serde(borrow)]
    max_timeout_seconds: Option<&'a RawValue>,
    #[serde(default)]
    extra: Value,
}

/// Reads digits, quoted or bare, without passing through a float.
fn whole_number(name: &str, raw: &RawValue) -> Result<Units, Declined> {
    let quoted = serde_json::from_str::<String>(raw.get());
    let text = quoted.as_deref().unwrap_or(raw.get());
    text.parse().map_err(|_| Declined::Unreadable(format!("{name} {:?} is not a whole number", excerpt(text))))
}

impl Offer {
    /// The usual limit on a payment's life.
    pub const LONGEST_LIFE: Duration = Duration::from_secs(120);

    pub(crate) fn read(context: &Arc<Context>, index: usize, raw: &RawValue) -> Result<Self, Declined> {
        let unreadable = |why: &dyn std::fmt::Display| Declined::Unreadable(why.to_string());
        if !raw.get().starts_with('{') {
            return Err(unreadable(&"it is not an object"));
        }
        let fields: Fields = serde_json::from_str(raw.get()).map_err(|e| unreadable(&excerpt(&e.to_string())))?;
        let is_upto = match (fields.scheme.as_str(), context.version) {
            ("exact", _) => false,
            (UPTO, Version::V2) => true,
            (other, _) => return Err(Declined::Scheme(excerpt(other))),
        };
        let network = Network::ALL.iter().copied().find(|known| context.version.name_of(*known) == fields.network);
        let network = network.ok_or_else(|| Declined::Network(excerpt(&fields.network)))?;
        if !fields.asset.eq_ignore_ascii_case(network.usdc()) {
            return Err(Declined::Asset(excerpt(&fields.asset)));
        }

        let (name, price) = match context.version {
            Version::V1 => ("maxAmountRequired", fields.max_amount_required),
            Version::V2 => ("amount", fields.amount),
        };
        let price = whole_number(name, price.ok_or_else(|| unreadable(&format_args!("it has no {name}")))?)?;
        if price.is_zero() {
            return Err(unreadable(&"its price is 0"));
        }
        let payee = if network.is_hedera() {
            fields.pay_to.parse().map(Address::Hedera)
        } else {
            fields.pay_to.parse().map(Address::Evm)
        };
        let seconds = match fields.max_timeout_seconds {
            Some(raw) => whole_number("maxTimeoutSeconds", raw)?.to_string().parse().unwrap_or(u64::MAX),
            None => DEFAULT_LIFE,
        };
        Ok(Self {
            context: Arc::clone(context),
            index,
            raw: raw.to_owned(),
            network,
            payee: payee.map_err(|error| unreadable(&format_args!("payTo {error}")))?,
            price,
            is_upto,
            patience: Duration::from_secs(seconds),
            extra: fields.extra,
        })
    }

    /// Its place in `accepts`, from 0.
    pub fn index(&self) -> usize {
        self.index
    }

    /// The offer as the seller wrote it.
    pub fn raw(&self) -> &RawValue {
        &self.raw
    }

    /// The network to pay on.
    pub fn network(&self) -> Network {
        self.network
    }

    /// Who is paid.
    pub fn payee(&self) -> Address {
        self.payee
    }

    /// The price, which is above zero.
    pub fn price(&self) -> &Units {
        &self.price
    }

    /// Whether its scheme is `upto`, so that its price is only the most that the seller may take.
    #[doc(hidden)]
    pub fn is_upto(&self) -> bool {
        self.is_upto
    }

    /// How long a payment stays valid: the seller's `maxTimeoutSeconds`, clamped to 20–120 s.
    pub fn life(&self) -> Duration {
        self.life_within(Self::LONGEST_LIFE)
    }

    /// The same, with another upper limit.
    pub fn life_within(&self, longest: Duration) -> Duration {
        self.patience.min(longest).max(SHORTEST_LIFE)
    }

    /// How long the seller says that it may take to answer: its `maxTimeoutSeconds`, with no limit.
    pub fn patience(&self) -> Duration {
        self.patience
    }

    /// A field of `extra`, unless it is absent or null.
    pub fn extra(&self, key: &str) -> Option<&Value> {
        self.extra.get(key).filter(|value| !value.is_null())
    }

    /// Wraps a scheme's signed payload as the answer to this offer, in the version that it was offered in.
    pub fn answer(self, payload: &impl Serialize) -> Result<Payment, SchemeError> {
        #[derive(Serialize)]
        #[serde(untagged, rename_all_fields = "camelCase")]
        enum Envelope<'a, P> {
            V1 {
                x402_version: u8,
                scheme: &'a str,
                network: &'a str,
                payload: P,
            },
            V2 {
                x402_version: u8,
                #[serde(skip_serializing_if = "Option::is_none")]
                resource: Option<&'a RawValue>,
                accepted: &'a RawValue,
                payload: P,
                #[serde(skip_serializing_if = "Option::is_none")]
                extensions: Option<&'a RawValue>,
            },
        }

        let Context { version, resource, extensions } = &*self.context;
        let identified = extensions.as_deref().and_then(|offered| identified(offered, payload));
        let (name, envelope) = match version {
            Version::V1 => {
                let network = version.name_of(self.network);
                (wire::X_PAYMENT, Envelope::V1 { x402_version: 1, scheme: "exact", network, payload })
            }
            Version::V2 => {
                let (resource, accepted) = (resource.as_deref(), &*self.raw);
                let extensions = identified.as_deref().or(extensions.as_deref());
                (wire::PAYMENT_SIGNATURE, Envelope::V2 { x402_version: 2, resource, accepted, payload, extensions })
            }
        };
        let mut value = wire::encode_header(&envelope)
            .map_err(|error| SchemeError(format!("cannot write the payment: {error}")))?;
        value.set_sensitive(true);
        Ok(Payment { name, value })
    }
}

/// A signed payment, as a header. Whoever holds it can take the money until its deadline.
#[derive(Debug)]
pub struct Payment {
    /// The header's name.
    pub name: HeaderName,
    /// The header's value.
    pub value: HeaderValue,
}
