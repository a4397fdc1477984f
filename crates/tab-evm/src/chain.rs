//! What a chain's USDC contract says of balances and payments.
//!
//! State is read at the newest block only: a node that is no archive has dropped a final block's.

use std::time::Duration;

use alloy_primitives::{B256, U64};
use alloy_sol_types::sol;
use async_trait::async_trait;
use futures_util::stream::{BoxStream, once, try_unfold};
use futures_util::{StreamExt, TryStreamExt};
use serde_json::json;
use tab_core::chain::{Chain, ChainError, Mark, Page, Ticket, Tip, Transfer};
use tab_core::host::Clock;
use tab_core::{Address, EvmAddress, Network, Timestamp, Usdc};

use crate::calls::Calls;
use crate::flows::{Flows, Way};
use crate::nonce::Nonce;
use crate::permit::PERMIT2;
use crate::rpc::Block;
use crate::{Authorization, Deployment, EvmError, Rpc};

/// How often Base makes a block.
const BLOCK_SECONDS: u64 = 2;
/// A node whose newest block is older than this gives way to the next, if there is one.
const STALE_AFTER: Duration = Duration::from_secs(20);

sol! {
    function allowance(address owner, address spender) returns (uint256);
    function balanceOf(address owner) returns (uint256);
}

/// One chain's USDC, through a node.
#[derive(Clone)]
pub struct EvmChain {
    rpc: Rpc,
    chain: Deployment,
    calls: Calls,
}

impl EvmChain {
    /// The USDC of whichever chain the node serves. It fails unless that is one that Tab pays on.
    pub async fn find(rpc: Rpc) -> Result<Self, EvmError> {
        let id = rpc.chain_id().await?;
        let unknown = || EvmError(format!("the node serves chain {id}, which is neither Base nor Base Sepolia"));
        Ok(Self::on(Deployment::ALL.iter().copied().find(|chain| chain.id == id).ok_or_else(unknown)?, rpc))
    }

    /// The USDC of `chain`, without asking the node. The caller sees to it that the node serves that chain.
    pub fn on(chain: Deployment, rpc: Rpc) -> Self {
        Self { rpc, chain, calls: Calls::default() }
    }

    fn read(&self, way: Way, of: Address, after: Mark, until: Tip) -> BoxStream<'static, Result<Page, ChainError>> {
        let (node, usdc) = ((self.rpc.clone(), self.calls.clone()), self.chain.usdc);
        let next = |mut flows: Flows| async { Ok(flows.next_page().await?.map(|page| ((page, None), flows))) };
        let pages = async move {
            Ok::<_, ChainError>(try_unfold(
                Flows::open(node, usdc, (way, account(of)?), after, until.height).await?,
                next,
            ))
        };
        once(pages).try_flatten().boxed()
    }

    async fn balance_in(&self, owner: Address, block: serde_json::Value) -> Result<Usdc, ChainError> {
        let call = balanceOfCall { owner: account(owner)?.0.into() };
        Ok(Usdc::from_micro(self.rpc.view(self.chain.usdc, call, block).await?.saturating_to()))
    }

    /// How much of an account's USDC Permit2 may move. An `upto` payment needs that to cover its most.
    pub async fn permit2_allowance(&self, owner: Address) -> Result<Usdc, ChainError> {
        let call = allowanceCall { owner: account(owner)?.0.into(), spender: PERMIT2 };
        Ok(Usdc::from_micro(self.rpc.view(self.chain.usdc, call, "latest").await?.saturating_to()))
    }

    pub(crate) fn clock(&self) -> &dyn Clock {
        &*self.rpc.clock
    }

    fn nonce_of(&self, payer: Address, ticket: &Ticket) -> Result<Nonce, ChainError> {
        // Another chain would answer that it never happened.
        let signed = Authorization::of(ticket, account(payer)?).ok().filter(|_| ticket.network == self.chain.network);
        let signed =
            signed.ok_or_else(|| ChainError(format!("payment {} is not on {}", ticket.id, self.chain.network)))?;
        let keeper = if ticket.upto { PERMIT2 } else { self.chain.usdc };
        Ok(Nonce { keeper, payer: signed.from.0.into(), value: signed.nonce.into() })
    }

    /// The transfer that has an `upto` ticket's nonce, among those after block `before`, which is before its life.
    async fn drawn(
        &self,
        payer: Address,
        ticket: &Ticket,
        before: u64,
        newest: Block,
    ) -> Result<Option<Transfer>, ChainError> {
        let (mut last, mut ahead) = (newest, ticket.expiry().since(ticket.start).as_secs() / BLOCK_SECONDS + 1);
        while before.saturating_add(ahead) < newest.number.to() {
            match self.rpc.block(U64::from(before + ahead)).await? {
                block if block.time() > ticket.deadline => (last, ahead) = (block, u64::MAX),
                _ => ahead = ahead.saturating_mul(2),
            }
        }
        let mut pages = self.transfers(payer, Mark { at: ticket.start, block: Some(before) }, last.into());
        while let Some((transfers, _)) = pages.try_next().await? {
            if let Some(own) = transfers.into_iter().find(|transfer| transfer.id == ticket.id && transfer.is_drawn) {
                return Ok(Some(own));
            }
        }
        Ok(None)
    }

    /// A block that is not long before a time, or else the first. On Base the first guess is right.
    async fn a_block_before(&self, time: Timestamp, newest: Block) -> Result<u64, EvmError> {
        let mut back = newest.time().since(time).as_secs() / BLOCK_SECONDS + 1;
        loop {
            let number = newest.number.to::<u64>().saturating_sub(back);
            if number == 0 || self.rpc.block(U64::from(number)).await?.time() < time {
                return Ok(number);
            }
            back = back.saturating_mul(2);
        }
    }
}

impl From<EvmError> for ChainError {
    fn from(error: EvmError) -> Self {
        Self(error.0)
    }
}

fn account(address: Address) -> Result<EvmAddress, ChainError> {
    address.evm().ok_or_else(|| ChainError(format!("{address} is not an EVM account")))
}

#[async_trait]
impl Chain for EvmChain {
    fn network(&self) -> Network {
        self.chain.network
    }

    async fn tip(&self) -> Result<Tip, ChainError> {
        let newest = self.rpc.block("latest").await?;
        if self.rpc.clock.now().since(newest.time()) > STALE_AFTER {
            self.rpc.nodes.pass_over();
        }
        Ok(newest.into())
    }

    async fn final_block(&self) -> Result<Tip, ChainError> {
        Ok(self.rpc.block("finalized").await?.into())
    }

    fn transfers(&self, from: Address, after: Mark, until: Tip) -> BoxStream<'static, Result<Page, ChainError>> {
        self.read(Way::Out, from, after, until)
    }

    fn inflows(&self, to: Address, after: Mark, until: Tip) -> BoxStream<'static, Result<Page, ChainError>> {
        self.read(Way::In, to, after, until)
    }

    /// The signature fixes the payee and the most, so a nonce that was used, and not cancelled, moved up to that.
    async fn find(&self, payer: Address, ticket: &Ticket) -> Result<(Option<Transfer>, Timestamp), ChainError> {
        let nonce = self.nonce_of(payer, ticket)?;
        // The block is named, since the next request may reach a node that is further behind.
        let newest = self.rpc.block("latest").await?;
        if !nonce.is_marked(&self.rpc, newest.number).await? {
            return Ok((None, newest.time()));
        }
        let before = self.a_block_before(ticket.start, newest).await?;
        if ticket.upto
            && let Some(transfer) = self.drawn(payer, ticket, before, newest).await?
        {
            return Ok((Some(transfer), newest.time()));
        }
        let transfer = Transfer {
            id: ticket.id,
            at: newest.time().min(ticket.deadline),
            height: 0,
            hash: None,
            gains: [(payer, -ticket.amount), (ticket.payee, ticket.amount)].into(),
            is_signed: !ticket.upto,
            is_plain: !ticket.upto,
            is_drawn: ticket.upto,
            memo: Vec::new(),
        };
        let is_paid = !nonce.was_cancelled(&self.rpc, [before, newest.number.to()]).await?;
        Ok((is_paid.then_some(transfer), newest.time()))
    }

    /// A block's number could mean another branch's block by the time that it is asked for. Its hash cannot.
    async fn is_unused(&self, payer: Address, ticket: &Ticket, at: Tip) -> Result<bool, ChainError> {
        let block = json!({ "blockHash": B256::from(at.hash), "requireCanonical": true });
        Ok(!self.nonce_of(payer, ticket)?.is_marked(&self.rpc, block).await?)
    }

    async fn balance(&self, owner: Address) -> Result<Usdc, ChainError> {
        self.balance_in(owner, json!("latest")).await
    }

    async fn balance_at(&self, owner: Address, block: Tip) -> Result<Usdc, ChainError> {
        self.balance_in(owner, json!(U64::from(block.height))).await
    }
}
