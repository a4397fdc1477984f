//! What an official x402 client may be left to sign, and whether it signed that. Node's guard and Python's both ask here.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use tab_guard::{Declined, Offer};
use tab_x402::{Challenge, ChallengeLimits};

/// Only an EVM payload shows its payee and amount, so only there can it be held against the ruling.
pub fn payable(offer: &Offer) -> Result<(), Declined> {
    if offer.network().is_hedera() {
        return Err(Declined::Terms(format!("a client's payment on {} cannot be checked", offer.network())));
    }
    Ok(())
}

/// Whether a challenge has an offer that can be ruled on.
pub fn is_payable(challenge: &str) -> bool {
    Challenge::from_json(challenge.as_bytes(), ChallengeLimits::default())
        .and_then(|all| all.choose_by(payable))
        .is_ok()
}

/// A payment that a client has made. Each part is JSON that other people's code wrote, so any field may be missing.
pub struct Signed<'a> {
    /// The version of x402.
    pub version: u64,
    /// The offer, as it was when it was allowed.
    pub allowed: &'a str,
    /// The same offer now. The token and the chain are signed, but are not in the payload.
    pub offer: &'a str,
    /// What the client would send.
    pub payment: &'a str,
}

impl Signed<'_> {
    /// Why the payment must be kept from its seller, unless it pays the offer that was allowed.
    pub fn fault(&self) -> Option<String> {
        let field = self.change_in(self.offer).or_else(|| self.mismatch())?;
        Some(format!("its {field} is not what was allowed, so it was not sent; the allowed amount stays counted"))
    }

    fn price_key(&self) -> &'static str {
        if self.version == 1 { "maxAmountRequired" } else { "amount" }
    }

    /// The first field in which an offer differs from the allowed one.
    fn change_in(&self, offer: &str) -> Option<&'static str> {
        ["scheme", "network", "asset", "payTo", self.price_key()].into_iter().find(|key| !self.holds(offer, key, key))
    }

    /// The first field of the payment that does not pay the allowed offer.
    fn mismatch(&self) -> Option<&'static str> {
        let has = |path| at(self.payment, path).is_some();
        let (is_permit, price) = (has("payload.permit2Authorization"), self.price_key());
        let is_transfer = has("payload.authorization") || !is_permit;
        let expected = [
            (self.version == 1, "scheme", "scheme"),
            (self.version == 1, "network", "network"),
            (is_permit, "payload.permit2Authorization.witness.to", "payTo"),
            (is_permit, "payload.permit2Authorization.permitted.amount", price),
            (is_permit, "payload.permit2Authorization.permitted.token", "asset"),
            (is_transfer, "payload.authorization.to", "payTo"),
            (is_transfer, "payload.authorization.value", price),
        ];
        match expected.into_iter().find(|(applies, path, key)| *applies && !self.holds(self.payment, path, key)) {
            Some((_, path, _)) => Some(path),
            None if self.version == 1 => None,
            None => self.change_in(at(self.payment, "accepted").unwrap_or_default()),
        }
    }

    /// Whether `json` has, at `path`, what the allowed offer has at `key`. An address has two spellings.
    fn holds(&self, json: &str, path: &str, key: &str) -> bool {
        let found = at(json, path).and_then(scalar).zip(at(self.allowed, key).and_then(scalar));
        found.is_some_and(|(found, allowed)| found.eq_ignore_ascii_case(&allowed))
    }
}

/// The JSON at a path of keys with dots between them.
fn at<'a>(json: &'a str, path: &str) -> Option<&'a str> {
    path.split('.').try_fold(json, |part, key| {
        serde_json::from_str::<BTreeMap<String, &RawValue>>(part).ok()?.remove(key).map(RawValue::get)
    })
}

/// A string, or the digits of an amount that is written as a number.
fn scalar(json: &str) -> Option<String> {
    if json.bytes().all(|byte| byte.is_ascii_digit()) { Some(json.to_owned()) } else { serde_json::from_str(json).ok() }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OFFER: &str =
        r#"{"scheme":"exact","network":"n","asset":"0xA","payTo":"0xB","amount":"5","description":"cut \ud83d"}"#;

    #[test]
    fn a_payment_passes_only_if_each_authorization_in_it_pays_the_offer() {
        let permit = r#""permit2Authorization":{"witness":{"to":"0xB"},"permitted":{"amount":"5","token":"0xa"}}"#;
        for (payload, wrong) in [
            (r#""authorization":{"to":"0xb","value":5}"#.to_owned(), None),
            (permit.to_owned(), None),
            (r#""authorization":{"to":"0xB","value":"50"}"#.to_owned(), Some("authorization.value")),
            (r#""authorization":{"to":["0xB"],"value":"5"}"#.to_owned(), Some("authorization.to")),
            (format!(r#"{permit},"authorization":{{"to":"0xC","value":"5"}}"#), Some("authorization.to")),
            (permit.replace("0xa", "0xC"), Some("permitted.token")),
            (r#""transaction":"AA==""#.to_owned(), Some("authorization.to")),
        ] {
            let payment = format!(r#"{{"accepted":{OFFER},"payload":{{{payload}}}}}"#);
            match (Signed { version: 2, allowed: OFFER, offer: OFFER, payment: &payment }.fault(), wrong) {
                (Some(why), Some(field)) => assert!(why.contains(field), "{payload}: {why}"),
                (why, field) => assert_eq!(why.as_deref(), field, "{payload}"),
            }
        }
    }
}
