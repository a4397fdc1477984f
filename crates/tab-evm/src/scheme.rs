//! Paying from a local key.

use std::time::Duration;

use tab_core::chain::{LONGEST_SEALED_LIFE, Ticket};
use tab_core::host::BoxFuture;
use tab_core::{Address, Network, Timestamp};
use tab_x402::{Declined, Offer, Payment, Scheme, SchemeError, must_match};

use crate::{Authorization, Deployment, EvmKey};

/// How far `validAfter` is set back, as by the official client.
const BACKDATING: Duration = Duration::from_secs(600);

/// Pays `exact` offers on one chain. Signing needs no node.
#[derive(Clone)]
pub struct EvmScheme {
    pub(crate) chain: Deployment,
    pub(crate) key: EvmKey,
    longest_life: Duration,
}

impl EvmScheme {
    /// A scheme that signs with `key`.
    pub fn new(chain: Deployment, key: EvmKey) -> Self {
        Self { chain, key, longest_life: Offer::LONGEST_LIFE }
    }

    /// The same, for sealed books, whose payments may live longer.
    pub fn for_sealed_books(self) -> Self {
        Self { longest_life: LONGEST_SEALED_LIFE, ..self }
    }

    pub(crate) fn ticket(&self, offer: &Offer, now: Timestamp, seed: [u8; 32]) -> Result<Ticket, SchemeError> {
        let now = Timestamp::from_secs(now.secs());
        let (start, deadline) = (now - BACKDATING, now + offer.life_within(self.longest_life));
        Ok(Ticket { start, deadline, ..self.chain.ticket(offer, now, seed)? })
    }
}

impl Scheme for EvmScheme {
    fn network(&self) -> Network {
        self.chain.network
    }

    fn payer(&self) -> Address {
        self.key.address().into()
    }

    fn check(&self, offer: &Offer) -> Result<(), Declined> {
        self.chain.check(offer)
    }

    fn prepare(&self, offer: &Offer, now: Timestamp, seed: [u8; 32]) -> Result<Ticket, SchemeError> {
        self.check(offer)?;
        self.ticket(offer, now, seed)
    }

    fn sign<'a>(&'a self, offer: Offer, ticket: &'a Ticket) -> BoxFuture<'a, Result<Payment, SchemeError>> {
        Box::pin(async move {
            must_match(ticket, &offer)?;
            self.check(&offer)?;
            let authorization = Authorization::of(ticket, self.key.address())?;
            offer.answer(&authorization.payload(&self.key.sign_typed(authorization.signing_hash(self.chain))))
        })
    }
}
