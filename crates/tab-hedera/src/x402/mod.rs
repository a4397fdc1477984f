//! x402's `exact` scheme on Hedera: the buyer signs a transfer, and a facilitator adds the fee payer's signature.

mod facilitator;
mod inspect;
mod requirements;
mod scheme;
mod shape;

use std::fmt::Display;

pub use facilitator::{Checked, Facilitator, SettleError};
pub use inspect::{Inspected, inspect};
pub use requirements::Requirements;
pub use scheme::HederaScheme;
use tab_core::text::excerpt;

/// The only `extra.assetTransferMethod` that is a plain transfer.
const TRANSFER_METHOD: &str = "cryptoTransfer";

/// The scheme's payload: a `TransactionList` in base64.
#[derive(serde::Serialize, serde::Deserialize)]
struct Payload {
    transaction: String,
}

/// Why a payment is refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{code}: {detail}")]
pub struct Invalid {
    /// A name for programs, such as `insufficient_funds`.
    pub code: &'static str,
    /// A sentence for people.
    pub detail: String,
}

impl Invalid {
    fn new(code: &'static str, detail: impl Display) -> Self {
        Self { code, detail: detail.to_string() }
    }

    fn unreadable(detail: impl Display) -> Self {
        Self::new("invalid_payload", excerpt(&detail.to_string()))
    }
}

fn require(holds: bool, code: &'static str, detail: &str) -> Result<(), Invalid> {
    if holds { Ok(()) } else { Err(Invalid::new(code, detail)) }
}
