//! The extensions of a v2 challenge that Tab knows. What it does not change is echoed as the seller wrote it.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use sha2::{Digest, Sha256};

const PAYMENT_IDENTIFIER: &str = "payment-identifier";
pub(crate) const SIGN_IN: &str = "sign-in-with-x";

fn members(object: &RawValue) -> Option<BTreeMap<String, Box<RawValue>>> {
    serde_json::from_str(object.get()).ok()
}

pub(crate) fn has_sign_in(extensions: &RawValue) -> bool {
    members(extensions).is_some_and(|all| all.contains_key(SIGN_IN))
}

/// The extensions with `payment-identifier` filled in, or `None` if they do not offer it.
///
/// The id is a hash of the signed payload, so one payment always has the same id, and nobody else can guess it.
pub(crate) fn identified(extensions: &RawValue, payload: &impl Serialize) -> Option<Box<RawValue>> {
    let mut all = members(extensions)?;
    let mut identifier = members(all.get(PAYMENT_IDENTIFIER)?)?;
    let mut info = identifier.get("info").map_or(Some(BTreeMap::new()), |info| members(info))?;
    let id = format!("pay_{}", URL_SAFE_NO_PAD.encode(Sha256::digest(serde_json::to_vec(payload).ok()?)));
    info.insert("id".to_owned(), to_raw_value(&id).ok()?);
    identifier.insert("info".to_owned(), to_raw_value(&info).ok()?);
    all.insert(PAYMENT_IDENTIFIER.to_owned(), to_raw_value(&identifier).ok()?);
    to_raw_value(&all).ok()
}
