//! Paying `upto` offers: the payer signs for the most, and the seller takes what it charges.

use std::sync::Mutex;
use std::time::Duration;

use futures_util::lock::Mutex as AsyncMutex;
use tab_core::chain::Ticket;
use tab_core::host::{BoxFuture, lock, within};
use tab_core::text::excerpt;
use tab_core::{Address, EvmAddress, Network, Timestamp, Usdc};
use tab_x402::{Declined, Offer, Payment, Scheme, SchemeError, must_match};

use crate::permit::Permit;
use crate::{Authorization, EvmChain, EvmScheme};

/// How long the node's word on the approval stands: while there is none, and once there is.
const BELIEVED_FOR: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(60)];
/// How long an offer waits for that word.
const PATIENCE: Duration = Duration::from_secs(3);

/// Pays `upto` offers through Permit2, with the key and the lives of an [`EvmScheme`].
pub struct UptoScheme {
    exact: EvmScheme,
    chain: EvmChain,
    /// What Permit2 may move, once a node has said. It only spares callers a payment that cannot settle.
    allowance: Mutex<Option<Usdc>>,
    /// When a node was last asked.
    asked: AsyncMutex<Option<Timestamp>>,
}

impl UptoScheme {
    /// `chain` says whether the payer has approved Permit2.
    pub fn new(exact: EvmScheme, chain: EvmChain) -> Self {
        Self { exact, chain, allowance: Mutex::default(), asked: AsyncMutex::default() }
    }
}

/// The one thing that is signed on the seller's word, beside the payee and the most. It can only choose the amount.
fn facilitator(offer: &Offer) -> Result<EvmAddress, Declined> {
    if let Some(method) = offer.extra("assetTransferMethod").filter(|method| *method != "permit2") {
        let method = excerpt(&method.to_string());
        return Err(Declined::Terms(format!("its assetTransferMethod is {method}, and \"upto\" needs \"permit2\"")));
    }
    let named = offer.extra("facilitatorAddress").and_then(|address| address.as_str()?.parse().ok());
    named.ok_or_else(|| Declined::Unreadable("it has no address in extra.facilitatorAddress".to_owned()))
}

impl Scheme for UptoScheme {
    fn network(&self) -> Network {
        self.exact.network()
    }

    fn payer(&self) -> Address {
        self.exact.payer()
    }

    fn is_upto(&self) -> bool {
        true
    }

    fn refresh(&self) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            let (clock, is_approved) = (self.chain.clock(), lock(&self.allowance).is_some_and(Usdc::is_positive));
            // While there is an approval, nobody waits for another's question.
            let turn = if is_approved { self.asked.try_lock() } else { Some(self.asked.lock().await) };
            let Some(mut asked) = turn else { return };
            let [short, long] = BELIEVED_FOR;
            if asked.is_some_and(|at| (at..at + if is_approved { long } else { short }).contains(&clock.now())) {
                return;
            }
            if let Some(Ok(allowance)) = within(clock, PATIENCE, self.chain.permit2_allowance(self.payer())).await {
                *lock(&self.allowance) = Some(allowance);
            }
            *asked = Some(clock.now());
        })
    }

    fn check(&self, offer: &Offer) -> Result<(), Declined> {
        facilitator(offer)?;
        let why = match *lock(&self.allowance) {
            // A price that is too large to state is left to the rules.
            Some(left) if left >= offer.price().to_usdc().unwrap_or(Usdc::from_micro(1)) => return Ok(()),
            Some(_) => {
                "the float has not approved Permit2 for that; the gateway's operator can run `tab approve-permit2`"
            }
            None => "no node has said whether the float has approved Permit2 (`tab approve-permit2`); try again soon",
        };
        Err(Declined::Terms(format!("it charges by use (\"upto\"), and {why}")))
    }

    fn prepare(&self, offer: &Offer, now: Timestamp, seed: [u8; 32]) -> Result<Ticket, SchemeError> {
        self.exact.ticket(offer, now, seed)
    }

    fn sign<'a>(&'a self, offer: Offer, ticket: &'a Ticket) -> BoxFuture<'a, Result<Payment, SchemeError>> {
        Box::pin(async move {
            must_match(ticket, &offer)?;
            let (EvmScheme { chain, key, .. }, facilitator) = (&self.exact, facilitator(&offer)?);
            let permit = Permit { chain: *chain, terms: Authorization::of(ticket, key.address())?, facilitator };
            offer.answer(&permit.payload(&key.sign_typed(permit.signing_hash())))
        })
    }
}
