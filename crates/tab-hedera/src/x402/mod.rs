//! x402's `exact` scheme on Hedera: the buyer signs a transfer, and a facilitator adds the fee payer's signature.

mod facilitator;
mod inspect;
mod rail;
mod requirements;
mod shape;

pub use facilitator::{Checked, Facilitator, SettleError};
pub use inspect::{Inspected, Invalid, inspect};
pub use rail::HederaRail;
pub use requirements::Requirements;

/// The only `extra.assetTransferMethod` that is a plain transfer.
const TRANSFER_METHOD: &str = "cryptoTransfer";

/// The scheme's payload: a `TransactionList` in base64.
#[derive(serde::Serialize, serde::Deserialize)]
struct Payload {
    transaction: String,
}
