//! What the chain says became of a payment.

use alloy_primitives::{Address, B256, U64};
use alloy_sol_types::{SolEvent, sol};
use tab_core::{EvmAddress, Timestamp, Usdc};
use tab_x402::{Resolution, Ticket};

use crate::rpc::Block;
use crate::{Authorization, Chain, EvmError, Rpc};

sol! {
    function authorizationState(address authorizer, bytes32 nonce) returns (bool);
    event AuthorizationUsed(address indexed authorizer, bytes32 indexed nonce);
    event Transfer(address indexed from, address indexed to, uint256 value);
}

/// Which blocks are trusted not to be reorganised.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Finality {
    /// Those that the node calls finalized.
    #[default]
    Finalized,
    /// Those with this many blocks on top. If one is reorganised, a payment may be booked wrongly.
    Depth(u64),
}

/// Asks the chain whether `payer`'s payment happened. Only final blocks count, and only their clock.
pub async fn resolve(
    rpc: &Rpc,
    finality: Finality,
    payer: EvmAddress,
    ticket: &Ticket,
) -> Result<Resolution, EvmError> {
    let chain = Chain::of(ticket.network).ok_or_else(|| EvmError(format!("{} is no EVM network", ticket.network)))?;
    let authorization = Authorization::of(ticket, payer).map_err(|error| EvmError(error.0))?;
    rpc.must_serve(chain.id).await?;
    let head = match finality {
        Finality::Finalized => rpc.block("finalized").await?,
        Finality::Depth(depth) => rpc.block(rpc.block("latest").await?.number.saturating_sub(U64::from(depth))).await?,
    };
    let state = authorizationStateCall { authorizer: payer.0.into(), nonce: authorization.nonce.into() };
    if rpc.view(chain.usdc, state, head.number).await? {
        return transfer(rpc, chain.usdc, &authorization, head).await;
    }
    Ok(if time_of(head) > ticket.expiry() { Resolution::Never } else { Resolution::NotYet })
}

fn time_of(block: Block) -> Timestamp {
    Timestamp::from_secs(block.timestamp.to())
}

/// Finds the transfer of a used authorization. Nodes limit the range of a search, so it covers only its life.
async fn transfer(rpc: &Rpc, usdc: Address, used: &Authorization, head: Block) -> Result<Resolution, EvmError> {
    let last = last_block_by(rpc, used.valid_before, head.number.to()).await?;
    let first = last_block_by(rpc, used.valid_after, last).await?;
    let (payer, payee, nonce) = (Address::from(used.from.0), Address::from(used.to.0), B256::from(used.nonce));
    let unseen = || EvmError(format!("authorization {nonce} is spent, but the node shows no transfer for it"));

    let found = rpc.logs(usdc, [AuthorizationUsed::SIGNATURE_HASH, payer.into_word(), nonce], [first, last]).await?;
    let found = found.first().ok_or_else(unseen)?;
    let receipt = rpc.receipt(found.transaction_hash).await?.ok_or_else(unseen)?;
    // One transaction can settle several payments. Each one's transfer follows its own nonce.
    let is_ours = |event: AuthorizationUsed| (event.authorizer, event.nonce) == (payer, nonce);
    let mut after = receipt.logs.iter().skip_while(|log| !log.event(usdc).is_some_and(is_ours));
    let moved = after.find_map(|log| log.event::<Transfer>(usdc)).filter(|t| (t.from, t.to) == (payer, payee));
    let amount = moved.and_then(|moved| i64::try_from(moved.value).ok()).ok_or_else(unseen)?;
    Ok(Resolution::Paid { amount: Usdc::from_micro(amount), at: time_of(rpc.block(found.block_number).await?) })
}

/// The last block up to `newest` whose time is at most `second`, or the first block of all.
async fn last_block_by(rpc: &Rpc, second: u64, newest: u64) -> Result<u64, EvmError> {
    let is_later =
        async |number: u64| Ok::<_, EvmError>(rpc.block(U64::from(number)).await?.timestamp > U64::from(second));
    // Doubling steps back keep the search among recent blocks, which even a pruned node has.
    let (mut early, mut late, mut step) = (newest, newest, 1_u64);
    while early > 0 && is_later(early).await? {
        (late, early, step) = (early, early.saturating_sub(step), step.saturating_mul(2));
    }
    while late - early > 1 {
        let middle = early.midpoint(late);
        if is_later(middle).await? { late = middle } else { early = middle }
    }
    Ok(early)
}
