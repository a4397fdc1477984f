//! Every transfer of USDC out of one account, or into it, from the chain's logs.

use std::collections::BTreeMap;

use alloy_primitives::{Address, B256, U64, keccak256};
use alloy_sol_types::{SolEvent, sol};
use serde_json::json;
use tab_core::chain::{self, Mark};
use tab_core::{EvmAddress, PaymentId, Timestamp, Usdc};

use crate::calls::Calls;
use crate::rpc::{Block, Log};
use crate::search::Search;
use crate::{EvmError, Rpc};

sol! {
    event AuthorizationUsed(address indexed authorizer, bytes32 indexed nonce);
    event Transfer(address indexed from, address indexed to, uint256 value);
}

/// A transfer, with its log and the nonce that USDC logged for it.
type Logged<'a> = (&'a Log, Transfer, Option<B256>);

/// What stands for a nonce. Each untied transfer of a batch needs an id of its own, to be listed and booked as lost.
fn name(transaction: B256, place: u64) -> B256 {
    if place == 0 { transaction } else { keccak256([transaction.as_slice(), &place.to_be_bytes()].concat()) }
}

/// The first block after a time, or `last + 1` if there is none up to `last`.
async fn first_block_after(rpc: &Rpc, time: Timestamp, last: u64) -> Result<u64, EvmError> {
    // Doubling steps back keep the search among recent blocks, which even a pruned node has.
    let (mut low, mut high, mut step) = (last.saturating_add(1), last.saturating_add(1), 1_u64);
    while low > 0 && rpc.block(U64::from(low - 1)).await?.time() > time {
        (high, low, step) = (low - 1, low.saturating_sub(step), step.saturating_mul(2));
    }
    while low < high {
        let middle = low.midpoint(high);
        if rpc.block(U64::from(middle)).await?.time() > time { high = middle } else { low = middle + 1 }
    }
    Ok(low)
}

#[derive(Clone, Copy)]
pub(crate) enum Way {
    Out,
    In,
}

/// Reads transfers in order, a range of blocks at a time.
pub(crate) struct Flows {
    rpc: Rpc,
    calls: Calls,
    account: Address,
    search: Search,
}

impl Flows {
    /// Those in the blocks after a mark, up to and including block `last`.
    pub(crate) async fn open(
        (rpc, calls): (Rpc, Calls),
        contract: Address,
        (way, account): (Way, EvmAddress),
        after: Mark,
        last: u64,
    ) -> Result<Self, EvmError> {
        let next = match after.block {
            Some(block) => block.saturating_add(1),
            None => first_block_after(&rpc, after.at, last).await?,
        };
        let account = Address::from(account.0);
        let topics = match way {
            Way::Out => json!([[AuthorizationUsed::SIGNATURE_HASH, Transfer::SIGNATURE_HASH], account.into_word()]),
            Way::In => json!([Transfer::SIGNATURE_HASH, null, account.into_word()]),
        };
        Ok(Self { rpc, calls, account, search: Search { contract, topics, next, last } })
    }

    /// The transfers of the next range, which may have none. After the last range it gives `None`.
    pub(crate) async fn next_page(&mut self) -> Result<Option<Vec<chain::Transfer>>, EvmError> {
        let Some(logs) = self.search.next_page(&self.rpc).await? else { return Ok(None) };
        let (token, logged) = (self.search.contract, self.with_nonces(&logs));
        let is_bare = |(_, transfer, nonce): &&Logged| nonce.is_none() && transfer.from == self.account;
        let bare = logged.iter().filter(is_bare).map(|(log, ..)| log.transaction_hash).collect();
        let (calls, mut transfers, mut block) =
            (self.calls.of(&self.rpc, token, bare).await?, Vec::new(), None::<Block>);
        let mut untied = BTreeMap::<B256, u64>::new();
        for (log, Transfer { from, to, value }, nonce) in logged {
            let at = match (log.block_timestamp, block.filter(|block| block.number == log.block_number)) {
                (Some(seconds), _) => Timestamp::from_secs(seconds.to()),
                (None, Some(block)) => block.time(),
                (None, None) => block.insert(self.rpc.block(log.block_number).await?).time(),
            };
            let call = calls.get(&log.transaction_hash).filter(|_| nonce.is_none());
            let (own, others) = (call.filter(|call| call.sender == from), call.filter(|call| call.sender != from));
            let (nonce, amount) =
                (nonce.or(others.and_then(|call| call.nonce)), Usdc::from_micro(value.saturating_to()));
            let place = (others.is_some() && nonce.is_none()).then(|| untied.entry(log.transaction_hash).or_default());
            let place = place.map_or(0, |count| std::mem::replace(count, *count + 1));
            let gains =
                [(from, -amount), (to, amount)].map(|(account, gain)| (EvmAddress(account.into_array()).into(), gain));
            transfers.push(chain::Transfer {
                id: PaymentId::Nonce(nonce.unwrap_or_else(|| name(log.transaction_hash, place)).0),
                at,
                height: log.block_number.to(),
                hash: Some(log.transaction_hash.0),
                gains: gains.into(),
                is_signed: nonce.is_some(),
                is_plain: nonce.is_some() && others.is_none(),
                is_drawn: others.is_some(),
                memo: own.and_then(|call| call.mark).map(Vec::from).unwrap_or_default(),
            });
        }
        Ok(Some(transfers))
    }

    /// One transaction can settle several payments. Each `exact` one's transfer follows its own nonce.
    fn with_nonces<'a>(&self, logs: &'a [Log]) -> Vec<Logged<'a>> {
        let (token, mut logged, mut used) = (self.search.contract, Vec::new(), None);
        for log in logs {
            let Some(transfer) = log.event::<Transfer>(token) else {
                used = log.event::<AuthorizationUsed>(token).map(|used| (log.transaction_hash, used.nonce));
                continue;
            };
            let nonce = used.take().filter(|(transaction, _)| *transaction == log.transaction_hash);
            // Anybody can make an account send nothing, and what it sends itself stays.
            if !transfer.value.is_zero() && transfer.to != transfer.from {
                logged.push((log, transfer, nonce.map(|(_, nonce)| nonce)));
            }
        }
        logged
    }
}
