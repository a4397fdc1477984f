//! Searching a long run of blocks for logs, in ranges that the node accepts.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use alloy_primitives::Address;
use serde_json::Value;

use crate::rpc::{Failure, Log};
use crate::{EvmError, Rpc};

const WIDEST: u64 = 10_000;
const SUCCESSES_TO_DOUBLE: u32 = 4;
const RETRY_AFTER: Duration = Duration::from_millis(200);

/// How many blocks a node is asked to search at once. Nodes limit a search by blocks or by results, each in its own way,
/// so a range that fails is halved, and one that keeps succeeding is doubled. Clones share what they learn.
#[derive(Clone)]
pub(crate) struct Width(Arc<Mutex<(u64, u32)>>);

impl Default for Width {
    fn default() -> Self {
        Self(Arc::new(Mutex::new((WIDEST, 0))))
    }
}

impl Width {
    /// The width, and the successes in a row that it has had.
    fn state(&self) -> MutexGuard<'_, (u64, u32)> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn blocks(&self) -> u64 {
        self.state().0
    }

    fn failed(&self, blocks: u64) {
        *self.state() = (blocks / 2, 0);
    }

    fn succeeded(&self, blocks: u64) {
        let mut state = self.state();
        *state = match *state {
            (width, _) if blocks < width => return,
            (width, successes) if successes + 1 < SUCCESSES_TO_DOUBLE => (width, successes + 1),
            (width, _) => (WIDEST.min(width * 2), 0),
        };
    }
}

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
