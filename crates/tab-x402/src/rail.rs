//! A way to pay on one network.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tab_core::host::BoxFuture;
use tab_core::{Address, Network, PaymentId, Timestamp, Usdc};

use crate::{Declined, Offer, Payment};

/// A payment whose id and life are fixed, and which is not yet signed.
///
/// Store it before signing. It is all that [`Rail::resolve`] needs after a crash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ticket {
    /// The network that `id` and `payee` belong to.
    pub network: Network,
    /// The id that the payment will have.
    pub id: PaymentId,
    /// Who is paid.
    pub payee: Address,
    /// How much.
    pub amount: Usdc,
    /// The transfer cannot happen before this.
    pub start: Timestamp,
    /// The transfer cannot happen after this.
    pub deadline: Timestamp,
}

impl Ticket {
    /// How long a hold outlives its payment.
    pub const HOLD_MARGIN: Duration = Duration::from_secs(10);

    /// When a hold for this payment lapses.
    pub fn expiry(&self) -> Timestamp {
        self.deadline + Self::HOLD_MARGIN
    }

    /// Fails unless this ticket was prepared for an offer with the same network, payee and price.
    pub fn must_match(&self, offer: &Offer) -> Result<(), RailError> {
        let terms = (offer.network(), offer.payee(), offer.price().to_usdc());
        if terms == (self.network, self.payee, Some(self.amount)) {
            return Ok(());
        }
        Err(RailError(format!("payment {} was prepared for another offer", self.id)))
    }
}

/// What the ledger says about a payment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resolution {
    /// The money moved.
    Paid {
        /// What left the payer, by the ledger's own record.
        amount: Usdc,
        /// When or, if the ledger was not asked that, the latest that it can have been.
        at: Timestamp,
    },
    /// It has not been seen, and may still happen. Treating this as unpaid loses funds.
    NotYet,
    /// The ledger's own clock has passed [`Ticket::expiry`] with no such transfer.
    Never,
}

/// Why a rail could not prepare, sign or look up a payment.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct RailError(pub String);

/// Pays `exact` offers on one network, from one account.
pub trait Rail: Send + Sync {
    /// The network that it pays on.
    fn network(&self) -> Network;

    /// The account that it pays from.
    fn payer(&self) -> Address;

    /// Applies the network's own conditions to an offer. Scheme, network, asset and price are already checked.
    fn check(&self, offer: &Offer) -> Result<(), Declined>;

    /// Fixes the payment's id, from `seed`, and a deadline no later than [`Offer::life`] after `now`. It does no I/O.
    fn prepare(&self, offer: &Offer, now: Timestamp, seed: [u8; 32]) -> Result<Ticket, RailError>;

    /// Signs that very offer with the ticket's id and life. The offer is consumed, so it is signed once.
    fn sign<'a>(&'a self, offer: Offer, ticket: &'a Ticket) -> BoxFuture<'a, Result<Payment, RailError>>;

    /// Asks the ledger, never the seller, what became of a payment.
    fn resolve<'a>(&'a self, ticket: &'a Ticket) -> BoxFuture<'a, Result<Resolution, RailError>>;

    /// Asks the ledger how much USDC the payer holds.
    fn balance(&self) -> BoxFuture<'_, Result<Usdc, RailError>> {
        Box::pin(async { Err(RailError("this rail cannot read its balance".to_owned())) })
    }

    /// Its ledger, if what that shows is not final at once.
    fn slow_ledger(&self) -> Option<&dyn SlowLedger> {
        None
    }
}

/// A ledger whose newest blocks can still be replaced.
pub trait SlowLedger: Send + Sync {
    /// The time of its newest block that cannot.
    fn final_time(&self) -> BoxFuture<'_, Result<Timestamp, RailError>>;

    /// What its newest block says of a payment. That is final only if
    /// [`final_time`](Self::final_time) had passed [`Ticket::expiry`] before this was asked.
    fn glimpse<'a>(&'a self, payer: Address, ticket: &'a Ticket) -> BoxFuture<'a, Result<Resolution, RailError>>;
}
