//! What a chain's USDC contract says of balances and payments.
//!
//! State is read at the newest block only: a node that is no archive has dropped a final block's.

use alloy_primitives::U64;
use alloy_sol_types::{SolEvent, sol};
use serde_json::json;
use tab_core::host::BoxFuture;
use tab_core::{Address, EvmAddress, Timestamp, Usdc};
use tab_x402::{RailError, Resolution, SlowLedger, Ticket};

use crate::rpc::Block;
use crate::search::Search;
use crate::{Authorization, Chain, EvmError, Rpc};

/// How often Base makes a block.
const BLOCK_SECONDS: u64 = 2;

sol! {
    function authorizationState(address authorizer, bytes32 nonce) returns (bool);
    function balanceOf(address owner) returns (uint256);
    event AuthorizationUsed(address indexed authorizer, bytes32 indexed nonce);
    event AuthorizationCanceled(address indexed authorizer, bytes32 indexed nonce);
    event Transfer(address indexed from, address indexed to, uint256 value);
}

/// One chain's USDC, through a node.
#[derive(Clone)]
pub struct UsdcContract {
    pub(crate) rpc: Rpc,
    pub(crate) chain: Chain,
}

impl UsdcContract {
    /// The USDC of whichever chain the node serves. It fails unless that is one that Tab pays on.
    pub async fn find(rpc: Rpc) -> Result<Self, EvmError> {
        let id = rpc.chain_id().await?;
        let unknown = || EvmError(format!("the node serves chain {id}, which is neither Base nor Base Sepolia"));
        Ok(Self { rpc, chain: Chain::ALL.iter().copied().find(|chain| chain.id == id).ok_or_else(unknown)? })
    }

    /// The USDC of `chain`, without asking the node. The caller sees to it that the node serves that chain.
    pub fn on(chain: Chain, rpc: Rpc) -> Self {
        Self { rpc, chain }
    }

    /// Its chain.
    pub fn chain(&self) -> Chain {
        self.chain
    }

    /// What an account holds.
    pub async fn balance(&self, owner: EvmAddress) -> Result<Usdc, EvmError> {
        let (call, newest) = (balanceOfCall { owner: owner.0.into() }, self.rpc.block("latest").await?);
        Ok(Usdc::from_micro(self.rpc.view(self.chain.usdc, call, newest.number).await?.saturating_to()))
    }

    /// Whether a nonce that the contract has marked was cancelled, and not used. Only its event says which.
    ///
    /// With neither event it counts as used: a node's logs can trail its state, and only the payer can cancel.
    async fn was_cancelled(
        &self,
        marked: &authorizationStateCall,
        since: Timestamp,
        newest: Block,
    ) -> Result<bool, EvmError> {
        let events = [AuthorizationUsed::SIGNATURE_HASH, AuthorizationCanceled::SIGNATURE_HASH];
        let (contract, topics) = (self.chain.usdc, json!([events, marked.authorizer.into_word(), marked.nonce]));
        let next = self.a_block_before(since, newest).await?;
        let mut search = Search { contract, topics, next, last: newest.number.to() };
        while let Some(logs) = search.next_page(&self.rpc).await? {
            if let Some(log) = logs.first() {
                return Ok(log.event::<AuthorizationCanceled>(contract).is_some());
            }
        }
        Ok(false)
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

impl From<EvmError> for RailError {
    fn from(error: EvmError) -> Self {
        Self(error.0)
    }
}

impl SlowLedger for UsdcContract {
    fn final_time(&self) -> BoxFuture<'_, Result<Timestamp, RailError>> {
        Box::pin(async { Ok(self.rpc.block("finalized").await?.time()) })
    }

    /// The signature fixes the payee and the amount, so a nonce that was used, and not cancelled, is the whole answer.
    fn glimpse<'a>(&'a self, payer: Address, ticket: &'a Ticket) -> BoxFuture<'a, Result<Resolution, RailError>> {
        Box::pin(async move {
            // Another chain would answer that it never happened.
            let elsewhere = || RailError(format!("payment {} is not on {}", ticket.id, self.chain.network));
            let payer = payer.evm().filter(|_| ticket.network == self.chain.network).ok_or_else(elsewhere)?;
            let nonce = Authorization::of(ticket, payer)?.nonce.into();
            // The block is named, since the next request may reach a node that is further behind.
            let newest = self.rpc.block("latest").await?;
            let state = authorizationStateCall { authorizer: payer.0.into(), nonce };
            let marked = self.rpc.view(self.chain.usdc, state.clone(), newest.number).await?;
            Ok(match marked && !self.was_cancelled(&state, ticket.start, newest).await? {
                true => Resolution::Paid { amount: ticket.amount, at: newest.time().min(ticket.deadline) },
                false if newest.time() > ticket.expiry() => Resolution::Never,
                false => Resolution::NotYet,
            })
        })
    }
}
