//! Committing the log's head where its owner cannot rewrite it.

mod auto;
#[cfg(feature = "evm")]
mod contract;

pub use auto::{AutoAnchor, Running};
#[cfg(feature = "evm")]
pub use contract::{ContractAnchors, ContractSink};
use tab_core::host::BoxFuture;

use crate::{Anchor, Hash, Result};

/// Where anchors go.
pub trait AnchorSink: Send + Sync {
    /// Commits a head, and returns the transaction's hash or id once it is confirmed.
    fn anchor(&self, head: Hash, count: u64) -> BoxFuture<'_, Result<String>>;

    /// Where that is, for the log's note of an anchor. It must hold no secret.
    fn place(&self) -> Option<String> {
        None
    }
}

/// Where anchors are read back from.
pub trait AnchorSource: Send + Sync {
    /// Every anchor of one log. A partial answer must be an error.
    fn anchors(&self) -> BoxFuture<'_, Result<Vec<Anchor>>>;

    /// Where that is, in the words of the sink that writes there.
    fn place(&self) -> String;
}
