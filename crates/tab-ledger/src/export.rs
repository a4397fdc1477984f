//! The lines of an export that are not messages. `docs/reference/books.md` describes the format.

use serde::{Deserialize, Serialize};
use tab_core::chain::Mark;
use tab_core::words::Publish;
use tab_core::{Address, Network, PaymentId, Timestamp, Usdc};

/// The version of the format.
pub const EXPORT_VERSION: u64 = 1;

/// An export is a head, every message of every tab, the lost transfers and an end, one to a line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "t", rename_all = "lowercase")]
pub enum Line {
    Books(Head),
    /// The operator booked this transfer as lost.
    Lost(Stray),
    /// It counts what came before, so that a file that was cut short is not taken for a whole one.
    End {
        tabs: u64,
        messages: u64,
        lost: u64,
    },
}

/// What an export says that it covers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Head {
    pub v: u64,
    pub network: Network,
    pub publish: Publish,
    pub floats: Vec<Float>,
    /// Every payment up to here has its hold in the export.
    pub cut: Mark,
    /// The time of the newest final block at the cut. No payment that could still happen then is owed a repair.
    pub final_at: Timestamp,
}

/// An account that the gateway has paid from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Float {
    pub address: Address,
    /// When the gateway first ran with it. Its past is not the gateway's.
    pub since: Mark,
}

/// A transfer out of a float that no hold explains.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Stray {
    /// The nonce of its authorization or, if it had none, the hash of its transaction.
    pub tx: PaymentId,
    /// Its block's time.
    pub at: Timestamp,
    /// What left the float.
    pub amount: Usdc,
    /// Who received it.
    pub to: Address,
}
