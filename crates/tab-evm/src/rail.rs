//! Paying from a local key.

use std::time::Duration;

use tab_core::host::BoxFuture;
use tab_core::{Address, Network, Timestamp, Usdc};
use tab_x402::{Declined, Offer, Payment, Rail, RailError, Resolution, SlowLedger, Ticket};

use crate::{Authorization, Chain, EvmKey, UsdcContract};

/// How far `validAfter` is set back, as by the official client.
const BACKDATING: Duration = Duration::from_secs(600);

/// Pays `exact` offers on one chain. Signing needs no node.
#[derive(Clone)]
pub struct EvmRail {
    chain: Chain,
    key: EvmKey,
    usdc: Option<UsdcContract>,
}

impl EvmRail {
    /// A rail that can sign but not resolve.
    pub fn new(chain: Chain, key: EvmKey) -> Self {
        Self { chain, key, usdc: None }
    }

    /// A rail that can also ask the chain.
    pub fn with_node(usdc: UsdcContract, key: EvmKey) -> Self {
        Self { chain: usdc.chain(), key, usdc: Some(usdc) }
    }

    fn usdc(&self) -> Result<&UsdcContract, RailError> {
        self.usdc.as_ref().ok_or_else(|| RailError("there is no node to ask; give an RPC URL".to_owned()))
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
        Ok(Ticket { start: Timestamp::from_secs(now.secs()) - BACKDATING, ..self.chain.prepare(offer, now, seed)? })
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

    fn resolve<'a>(&'a self, ticket: &'a Ticket) -> BoxFuture<'a, Result<Resolution, RailError>> {
        Box::pin(async move {
            if self.usdc()?.final_time().await? <= ticket.expiry() {
                return Ok(Resolution::NotYet);
            }
            self.usdc()?.glimpse(self.payer(), ticket).await
        })
    }

    fn balance(&self) -> BoxFuture<'_, Result<Usdc, RailError>> {
        Box::pin(async { Ok(self.usdc()?.balance(self.key.address()).await?) })
    }

    fn slow_ledger(&self) -> Option<&dyn SlowLedger> {
        self.usdc.as_ref().map(|usdc| usdc as _)
    }
}
