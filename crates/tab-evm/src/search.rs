//! Searching a long run of blocks for logs, in ranges that the node accepts.

use std::time::Duration;

use alloy_primitives::Address;
use serde_json::Value;

use crate::rpc::{Failure, Log};
use crate::{EvmError, Rpc};

const RETRY_AFTER: Duration = Duration::from_millis(200);

/// One contract's logs with some topics, from block `next` up to and including block `last`.
pub(crate) struct Search {
    pub(crate) contract: Address,
    pub(crate) topics: Value,
    pub(crate) next: u64,
    pub(crate) last: u64,
}

impl Search {
    /// The logs of the next range, which may have none. After the last range it gives `None`.
    pub(crate) async fn next_page(&mut self, rpc: &Rpc) -> Result<Option<Vec<Log>>, EvmError> {
        while self.next <= self.last {
            let end = self.next.saturating_add(rpc.width.blocks() - 1).min(self.last);
            let blocks = end - self.next + 1;
            match rpc.logs(self.contract, &self.topics, [self.next, end]).await {
                Ok(logs) => {
                    rpc.width.succeeded(blocks);
                    self.next = end.saturating_add(1);
                    return Ok(Some(logs));
                }
                Err(Failure::Other(_)) if blocks > 1 => rpc.width.failed(blocks),
                Err(failure) => return Err(failure.into()),
            }
            rpc.clock.sleep(RETRY_AFTER).await;
        }
        Ok(None)
    }
}
