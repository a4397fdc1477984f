//! Which offers an x402 client may be left to sign, and whether it signed the one that was allowed.

use napi_derive::napi;
use tab_guard_cli::client::{self, Signed};

/// Whether a challenge has an offer that can be ruled on.
#[napi(catch_unwind)]
pub fn is_payable(challenge: String) -> bool {
    client::is_payable(&challenge)
}

/// Why a payment must be withheld, if it must. `offer` is what has become of the `allowed` one.
#[napi(catch_unwind)]
pub fn fault_in_payment(version: u32, allowed: String, offer: String, payment: String) -> Option<String> {
    Signed { version: version.into(), allowed: &allowed, offer: &offer, payment: &payment }.fault()
}
