//! Paying from a local key.

use alloy_sol_types::sol;
use tab_core::host::BoxFuture;
use tab_core::{Address, Network, Timestamp, Usdc};
use tab_x402::{Declined, Offer, Payment, Rail, RailError, Resolution, Ticket};

use crate::{Authorization, Chain, EvmKey, Finality, Rpc, resolve};

sol! {
    function balanceOf(address owner) returns (uint256);
}

/// Pays `exact` offers on one chain. Signing needs no node; only [`Rail::resolve`] does.
#[derive(Clone)]
pub struct EvmRail {
    chain: Chain,
    key: EvmKey,
    node: Option<(Rpc, Finality)>,
}

impl EvmRail {
    /// A rail that can sign but not resolve.
    pub fn new(chain: Chain, key: EvmKey) -> Self {
        Self { chain, key, node: None }
    }

    /// Resolves payments through a node, from blocks that are final in the given sense.
    #[must_use]
    pub fn with_node(self, rpc: Rpc, finality: Finality) -> Self {
        Self { node: Some((rpc, finality)), ..self }
    }
}

impl Rail for EvmRail {
    fn network(&self) -> Network {
        self.chain.network
    }

    fn payer(&self) -> Address {
        self.key.address().into()
    }

    fn check(&self, offer: &Offer) -> Result<(), Declined> {
        self.chain.check(offer)
    }

    fn prepare(&self, offer: &Offer, now: Timestamp, seed: [u8; 32]) -> Result<Ticket, RailError> {
        self.chain.prepare(offer, now, seed)
    }

    fn sign<'a>(&'a self, offer: Offer, ticket: &'a Ticket) -> BoxFuture<'a, Result<Payment, RailError>> {
        Box::pin(async move {
            ticket.must_match(&offer)?;
            self.check(&offer).map_err(|declined| RailError(format!("the offer cannot be paid: {declined}")))?;
            let authorization = Authorization::of(ticket, self.key.address())?;
            let (signature, odd) = self.key.sign(authorization.signing_hash(self.chain));
            offer.answer(&authorization.payload(&format!("0x{}{:x}", hex::encode(signature), 27 + u8::from(odd))))
        })
    }

    fn balance(&self) -> BoxFuture<'_, Result<Usdc, RailError>> {
        Box::pin(async {
            let (rpc, _) = self.node.as_ref().ok_or_else(|| RailError("there is no node to ask".to_owned()))?;
            let call = balanceOfCall { owner: self.key.address().0.into() };
            let ask = async { rpc.view(self.chain.usdc, call, rpc.block("latest").await?.number).await };
            Ok(Usdc::from_micro(ask.await.map_err(|error| RailError(error.0))?.saturating_to()))
        })
    }

    fn resolve<'a>(&'a self, ticket: &'a Ticket) -> BoxFuture<'a, Result<Resolution, RailError>> {
        Box::pin(async move {
            let unknown = || RailError(format!("there is no node to ask about payment {}; give an RPC URL", ticket.id));
            let (rpc, finality) = self.node.as_ref().ok_or_else(unknown)?;
            resolve(rpc, *finality, self.key.address(), ticket).await.map_err(|error| RailError(error.0))
        })
    }
}
