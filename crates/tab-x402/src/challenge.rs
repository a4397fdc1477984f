//! Reading a 402, and choosing among its offers.

use std::fmt;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::value::RawValue;
use tab_core::text::excerpt;
use tab_core::{Address, Network};

use crate::extensions::{SIGN_IN, has_sign_in};
use crate::offer::{Context, UPTO, Version};
use crate::scheme::meant_for;
use crate::{Declined, Offer, Response, Scheme, scheme_for, wire};

/// How much of a challenge is read.
#[derive(Clone, Copy, Debug)]
pub struct ChallengeLimits {
    /// The most bytes of JSON.
    pub bytes: usize,
    /// The most offers.
    pub offers: usize,
}

impl Default for ChallengeLimits {
    fn default() -> Self {
        Self { bytes: 64 * 1024, offers: 100 }
    }
}

/// Why nothing in a 402 can be paid.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unevaluable {
    /// The challenge as a whole cannot be read.
    Challenge(String),
    /// Each offer was declined, for these reasons in order.
    Offers(Vec<Declined>),
}

impl fmt::Display for Unevaluable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Challenge(why) => write!(f, "the seller's challenge {why}"),
            Self::Offers(declined) => {
                f.write_str("none of the seller's offers can be paid")?;
                (1..).zip(declined).try_for_each(|(n, why)| write!(f, "; offer {n}: {why}"))
            }
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Fields<'a> {
    x402_version: u64,
    #[serde(borrow)]
    accepts: Option<Vec<&'a RawValue>>,
    resource: Option<Box<RawValue>>,
    extensions: Option<Box<RawValue>>,
}

/// A seller's offers, each read or declined on its own.
#[derive(Debug)]
pub struct Challenge {
    offers: Vec<Result<Offer, Declined>>,
}

impl Challenge {
    /// Reads a 402: its `PAYMENT-REQUIRED` header if it has one, else its body.
    pub fn read(response: &Response, limits: ChallengeLimits) -> Result<Self, Unevaluable> {
        match response.headers.get(wire::PAYMENT_REQUIRED).map(|header| wire::decode_base64(header.as_bytes())) {
            Some(Ok(json)) => Self::from_json(&json, limits),
            Some(Err(error)) => Err(Unevaluable::Challenge(format!("is not base64: {error}"))),
            None => Self::from_json(&response.body, limits),
        }
    }

    /// Reads a challenge's JSON.
    pub fn from_json(json: &[u8], limits: ChallengeLimits) -> Result<Self, Unevaluable> {
        let refuse = |why: String| Err(Unevaluable::Challenge(why));
        if json.len() > limits.bytes {
            return refuse(format!("is over the limit of {} bytes", limits.bytes));
        }
        let Fields { x402_version, accepts, resource, extensions } = match serde_json::from_slice(json) {
            Ok(fields) => fields,
            Err(error) => return refuse(format!("is not x402 JSON: {}", excerpt(&error.to_string()))),
        };
        let version = match x402_version {
            1 => Version::V1,
            2 => Version::V2,
            other => return refuse(format!("is for x402 version {other}, and only 1 and 2 are known")),
        };
        let accepts = accepts.unwrap_or_default();
        if accepts.is_empty() && extensions.as_deref().is_some_and(has_sign_in) {
            return refuse(format!(
                "has no price: it asks only for a wallet's sign-in ({SIGN_IN}), which Tab does not do"
            ));
        }
        if accepts.is_empty() {
            return refuse("has no offers".to_owned());
        }
        if accepts.len() > limits.offers {
            return refuse(format!("has {} offers, over the limit of {}", accepts.len(), limits.offers));
        }
        let context = Arc::new(Context { version, resource, extensions });
        Ok(Self { offers: accepts.iter().enumerate().map(|(index, raw)| Offer::read(&context, index, raw)).collect() })
    }

    /// The payees of the offers that could be read, each with its network.
    pub fn payees(&self) -> impl Iterator<Item = (Network, Address)> {
        self.offers.iter().flatten().map(|offer| (offer.network(), offer.payee()))
    }

    /// Brings those of `schemes` that its offers are for up to date, ahead of a choice.
    pub async fn refresh(&self, schemes: &[Arc<dyn Scheme>]) {
        for offer in self.offers.iter().flatten() {
            if let Ok(scheme) = meant_for(schemes, offer) {
                scheme.refresh().await;
            }
        }
    }

    /// Takes the cheapest offer that one of `schemes` can pay, with that scheme.
    ///
    /// An `upto` offer counts at its most. Of equal prices it wins, since it can only cost less, and then the first does.
    pub fn choose(self, schemes: &[Arc<dyn Scheme>]) -> Result<(Offer, Arc<dyn Scheme>), Unevaluable> {
        self.choose_avoiding(schemes, &[])
    }

    /// The same, but it takes an offer that pays one of `avoided` only if there is no other.
    pub fn choose_avoiding(
        self,
        schemes: &[Arc<dyn Scheme>],
        avoided: &[Address],
    ) -> Result<(Offer, Arc<dyn Scheme>), Unevaluable> {
        self.best(avoided, |offer| scheme_for(schemes, offer).cloned())
    }

    /// Takes the cheapest `exact` offer that `payable` accepts, with what it returned.
    pub fn choose_by<T>(self, payable: impl Fn(&Offer) -> Result<T, Declined>) -> Result<(Offer, T), Unevaluable> {
        self.best(&[], |offer| if offer.is_upto() { Err(Declined::Scheme(UPTO.to_owned())) } else { payable(offer) })
    }

    fn best<T>(
        self,
        avoided: &[Address],
        payable: impl Fn(&Offer) -> Result<T, Declined>,
    ) -> Result<(Offer, T), Unevaluable> {
        let (mut accepted, mut declined) = (Vec::new(), Vec::new());
        for offer in self.offers {
            match offer.and_then(|offer| payable(&offer).map(|with| (offer, with))) {
                Ok(choice) => accepted.push(choice),
                Err(why) => declined.push(why),
            }
        }
        let avoids = |offer: &Offer| avoided.contains(&offer.payee());
        let best = accepted
            .into_iter()
            .min_by(|(a, _), (b, _)| (avoids(a), a.price(), !a.is_upto()).cmp(&(avoids(b), b.price(), !b.is_upto())));
        best.ok_or(Unevaluable::Offers(declined))
    }
}
