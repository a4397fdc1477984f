//! Every transfer of USDC out of one account, from the chain's logs.

use std::sync::Arc;

use alloy_primitives::{Address, B256, Bytes, U64};
use alloy_sol_types::SolEvent;
use serde::Deserialize;
use serde_json::json;
use tab_core::host::Clock;
use tab_core::{EvmAddress, Timestamp, Usdc};

use crate::rpc::{Block, Log};
use crate::search::Search;
use crate::usdc::{AuthorizationUsed, Transfer};
use crate::{EvmError, UsdcContract};

/// A chain, up to the block that was its newest.
#[derive(Clone)]
pub struct History {
    usdc: UsdcContract,
    clock: Arc<dyn Clock>,
    newest: Block,
    /// The time of its newest final block.
    pub final_time: Timestamp,
    /// Our own time, just after it was fixed.
    pub seen: Timestamp,
}

/// USDC that left an account.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outflow {
    /// Its block's time.
    pub at: Timestamp,
    /// Who received it.
    pub to: EvmAddress,
    /// How much, above zero.
    pub amount: Usdc,
    /// Its transaction's hash.
    pub transaction: [u8; 32],
    /// What moved it.
    pub by: Means,
}

/// How a transfer was allowed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Means {
    /// An EIP-3009 authorization with this nonce.
    Authorization([u8; 32]),
    /// A transaction of the account's own, with this data.
    Call(Vec<u8>),
    /// Somebody else's transaction, as under an approval.
    Other,
}

impl History {
    /// Fixes the end of what is read.
    pub async fn up_to_now(usdc: UsdcContract, clock: Arc<dyn Clock>) -> Result<Self, EvmError> {
        let (final_time, newest) = (usdc.rpc.block("finalized").await?.time(), usdc.rpc.block("latest").await?);
        Ok(Self { final_time, seen: clock.now(), usdc, clock, newest })
    }

    /// Its USDC.
    pub fn usdc(&self) -> &UsdcContract {
        &self.usdc
    }

    /// The clock that it waits by.
    pub fn clock(&self) -> &dyn Clock {
        &*self.clock
    }

    /// The time of its newest block.
    pub fn end(&self) -> Timestamp {
        self.newest.time()
    }

    /// An account's outflows in the blocks from a time on.
    pub async fn outflows(&self, from: EvmAddress, since: Timestamp) -> Result<Outflows, EvmError> {
        let is_early =
            async |number: u64| Ok::<_, EvmError>(self.usdc.rpc.block(U64::from(number)).await?.time() < since);
        // Doubling steps back keep the search among recent blocks, which even a pruned node has.
        let past_end = self.newest.number.to::<u64>().saturating_add(1);
        let (mut low, mut high, mut step) = (past_end, past_end, 1_u64);
        while low > 0 && !is_early(low - 1).await? {
            (high, low, step) = (low - 1, low.saturating_sub(step), step.saturating_mul(2));
        }
        while low < high {
            let middle = low.midpoint(high);
            if is_early(middle).await? { low = middle + 1 } else { high = middle }
        }
        let from = Address::from(from.0);
        let topics = json!([[AuthorizationUsed::SIGNATURE_HASH, Transfer::SIGNATURE_HASH], from.into_word()]);
        let search = Search { contract: self.usdc.chain.usdc, topics, next: low, last: self.newest.number.to() };
        Ok(Outflows { history: self.clone(), from, search })
    }
}

/// Reads outflows in order, a range of blocks at a time.
pub struct Outflows {
    history: History,
    from: Address,
    search: Search,
}

impl Outflows {
    /// The outflows of the next range, which may have none. After the last range it gives `None`.
    pub async fn next_page(&mut self) -> Result<Option<Vec<Outflow>>, EvmError> {
        match self.search.next_page(&self.history.usdc.rpc).await? {
            Some(logs) => self.read(&logs).await.map(Some),
            None => Ok(None),
        }
    }

    /// One transaction can settle several payments. Each one's transfer follows its own nonce.
    async fn read(&self, logs: &[Log]) -> Result<Vec<Outflow>, EvmError> {
        let UsdcContract { rpc, chain } = &self.history.usdc;
        let (mut outflows, mut used, mut block) = (Vec::new(), None, None::<Block>);
        for log in logs {
            let Some(Transfer { to, value, .. }) = log.event(chain.usdc) else {
                used = log.event::<AuthorizationUsed>(chain.usdc).map(|used| (log.transaction_hash, used.nonce));
                continue;
            };
            let nonce = used.take().filter(|(transaction, _)| *transaction == log.transaction_hash);
            // Anybody can make an account send nothing.
            if value.is_zero() {
                continue;
            }
            let at = match (log.block_timestamp, block.filter(|block| block.number == log.block_number)) {
                (Some(seconds), _) => Timestamp::from_secs(seconds.to()),
                (None, Some(block)) => block.time(),
                (None, None) => block.insert(rpc.block(log.block_number).await?).time(),
            };
            let by = match nonce {
                Some((_, nonce)) => Means::Authorization(nonce.0),
                None => self.means(log.transaction_hash).await?,
            };
            let (to, amount) = (EvmAddress(to.into_array()), Usdc::from_micro(value.saturating_to()));
            outflows.push(Outflow { at, to, amount, transaction: log.transaction_hash.0, by });
        }
        Ok(outflows)
    }

    async fn means(&self, transaction: B256) -> Result<Means, EvmError> {
        #[derive(Deserialize)]
        struct Sent {
            from: Address,
            input: Bytes,
        }

        let sent: Sent = self.history.usdc.rpc.ask("eth_getTransactionByHash", json!([transaction])).await?;
        Ok(if sent.from == self.from { Means::Call(sent.input.into()) } else { Means::Other })
    }
}
