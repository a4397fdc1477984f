//! A way to pay on one network. What became of a payment is for a [`Chain`](tab_core::chain::Chain) to say.

use std::sync::Arc;

use tab_core::chain::Ticket;
use tab_core::host::BoxFuture;
use tab_core::{Address, Network, Timestamp};

use crate::offer::UPTO;
use crate::{Declined, Offer, Payment, SchemeError};

/// Pays the offers of one scheme on one network, from one account.
pub trait Scheme: Send + Sync {
    /// The network that it pays on.
    fn network(&self) -> Network;

    /// The account that it pays from.
    fn payer(&self) -> Address;

    /// Whether the offers that it pays are `upto`, and not `exact`.
    fn is_upto(&self) -> bool {
        false
    }

    /// Brings what [`check`](Self::check) rests on up to date, if that is a ledger's to say.
    fn refresh(&self) -> BoxFuture<'_, ()> {
        Box::pin(std::future::ready(()))
    }

    /// Applies the network's own conditions to an offer. Scheme, network, asset and price are already checked.
    fn check(&self, offer: &Offer) -> Result<(), Declined>;

    /// Fixes the payment's id, from `seed`, and its deadline, from `now` and the life that the offer asks for. It does no I/O.
    fn prepare(&self, offer: &Offer, now: Timestamp, seed: [u8; 32]) -> Result<Ticket, SchemeError>;

    /// Signs that very offer with the ticket's id and life. The offer is consumed, so it is signed once.
    fn sign<'a>(&'a self, offer: Offer, ticket: &'a Ticket) -> BoxFuture<'a, Result<Payment, SchemeError>>;

    /// The same, with a memo on the transfer, where the network has those.
    fn sign_with_memo<'a>(
        &'a self,
        offer: Offer,
        ticket: &'a Ticket,
        _memo: String,
    ) -> BoxFuture<'a, Result<Payment, SchemeError>> {
        self.sign(offer, ticket)
    }
}

/// Fails unless a ticket was prepared for an offer with the same scheme, network, payee and price.
pub fn must_match(ticket: &Ticket, offer: &Offer) -> Result<(), SchemeError> {
    let offered = (offer.is_upto(), offer.network(), offer.payee(), offer.price().to_usdc());
    if offered == (ticket.upto, ticket.network, ticket.payee, Some(ticket.amount)) {
        return Ok(());
    }
    Err(SchemeError(format!("payment {} was prepared for another offer", ticket.id)))
}

/// The one of `schemes` that is for an offer's scheme and network.
pub(crate) fn meant_for<'a>(schemes: &'a [Arc<dyn Scheme>], offer: &Offer) -> Result<&'a Arc<dyn Scheme>, Declined> {
    let mut there = schemes.iter().filter(|scheme| scheme.network() == offer.network()).peekable();
    there.peek().ok_or_else(|| Declined::Network(offer.network().to_string()))?;
    there.find(|scheme| scheme.is_upto() == offer.is_upto()).ok_or_else(|| Declined::Scheme(UPTO.to_owned()))
}

/// The one of `schemes` that can pay an offer.
pub fn scheme_for<'a>(schemes: &'a [Arc<dyn Scheme>], offer: &Offer) -> Result<&'a Arc<dyn Scheme>, Declined> {
    let scheme = meant_for(schemes, offer)?;
    if offer.payee() == scheme.payer() {
        return Err(Declined::Terms(format!("its payee {} is the payer", offer.payee())));
    }
    scheme.check(offer).map(|()| scheme)
}
