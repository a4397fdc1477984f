//! What a chain's USDC contract says of balances and payments.
//!
//! State is read at the newest block only: a node that is no archive has dropped a final block's.

use alloy_sol_types::sol;
use tab_core::host::BoxFuture;
use tab_core::{Address, EvmAddress, Timestamp, Usdc};
use tab_x402::{RailError, Resolution, SlowLedger, Ticket};

use crate::{Authorization, Chain, EvmError, Rpc};

sol! {
    function authorizationState(address authorizer, bytes32 nonce) returns (bool);
    function balanceOf(address owner) returns (uint256);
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

    /// Its chain.
    pub fn chain(&self) -> Chain {
        self.chain
    }

    /// What an account holds.
    pub async fn balance(&self, owner: EvmAddress) -> Result<Usdc, EvmError> {
        let (call, newest) = (balanceOfCall { owner: owner.0.into() }, self.rpc.block("latest").await?);
        Ok(Usdc::from_micro(self.rpc.view(self.chain.usdc, call, newest.number).await?.saturating_to()))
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

    /// The signature fixes the payee and the amount, so a used nonce is the whole answer.
    fn glimpse<'a>(&'a self, payer: Address, ticket: &'a Ticket) -> BoxFuture<'a, Result<Resolution, RailError>> {
        Box::pin(async move {
            // Another chain would answer that it never happened.
            let elsewhere = || RailError(format!("payment {} is not on {}", ticket.id, self.chain.network));
            let payer = payer.evm().filter(|_| ticket.network == self.chain.network).ok_or_else(elsewhere)?;
            let nonce = Authorization::of(ticket, payer)?.nonce.into();
            // The block is named, since the next request may reach a node that is further behind.
            let newest = self.rpc.block("latest").await?;
            let state = authorizationStateCall { authorizer: payer.0.into(), nonce };
            Ok(match self.rpc.view(self.chain.usdc, state, newest.number).await? {
                true => Resolution::Paid { amount: ticket.amount, at: newest.time().min(ticket.deadline) },
                false if newest.time() > ticket.expiry() => Resolution::Never,
                false => Resolution::NotYet,
            })
        })
    }
}
