//! Checking the rules and taking the hold, in one store transaction.

use std::sync::Arc;
use std::time::Duration;

use tab_core::words::Rule;
use tab_core::{Address, Timestamp, Usdc};
use tab_ledger::{Body, Hold, HoldId, Purchase, Refusal, Refused, Register, RequestHash};
use tab_scoring::{Fact, Graph};
use tab_x402::{Offer, Rail, Ticket};

use super::Caller;
use super::order::Order;
use crate::books::{Draft, Needs};
use crate::store::{Attempt, KeyHash, Owner, Payment, PaymentKey};
use crate::{Code, Fault, Gateway};

/// How long a spend waits for a settlement that is due, which may itself wait for the mirror.
const CLOSE_WAIT: Duration = Duration::from_secs(10);

/// What is known of a seller's ancestry beyond the tab's own facts: `None` until it is looked up.
type LookedUp = Option<Result<Vec<Fact>, Fault>>;

pub(super) enum Verdict {
    Allowed(Usdc),
    Refused(Refusal),
    /// The rules cannot be applied until the seller is looked up. If it is listed, they can do without the answer.
    LookUp {
        is_listed: bool,
    },
}

/// Applies the rules as if the facts that were looked up had been published.
pub(super) fn judge(draft: &Draft, purchase: Purchase, looked_up: &LookedUp) -> Result<Verdict, Fault> {
    let (book, seller) = (draft.book(), purchase.seller);
    let known =
        [Some(book.tab()), seller.hedera()].into_iter().flatten().flat_map(|account| draft.graph().lineage(account));
    let graph: Graph = known.chain(found(looked_up).iter().copied()).collect();
    let verdict = book.judge(&graph, purchase, draft.snapshot().held(draft.now), draft.now);
    let unseen = looked_up.is_none() && seller.hedera().is_some_and(|seller| !graph.knows(seller));
    match verdict {
        Err(refusal) if !unseen || refusal.rule < Rule::ControlCluster => Ok(Verdict::Refused(refusal)),
        _ if unseen => Ok(Verdict::LookUp { is_listed: book.terms().allowlist.contains(&seller) }),
        Ok(price) if book.can_vouch_for(&graph, seller) => Ok(Verdict::Allowed(price)),
        _ => {
            let cause = looked_up.as_ref().and_then(|result| result.as_ref().err());
            let cause = cause.map_or("its ancestry is incomplete", |fault| &fault.error);
            Err(Code::MirrorUnavailable
                .because(format!("seller {seller} is not on the allowlist and cannot be checked: {cause}")))
        }
    }
}

fn found(looked_up: &LookedUp) -> &[Fact] {
    looked_up.as_ref().and_then(|result| result.as_deref().ok()).unwrap_or_default()
}

/// Publishes a refusal, and returns what the tab can still spend.
pub(super) fn refuse(
    draft: &mut Draft,
    refusal: &Refusal,
    purchase: Option<Purchase>,
    facts: &[Fact],
) -> Result<Usdc, Fault> {
    let (cp, amt) = (purchase.map(|purchase| purchase.seller), purchase.and_then(|purchase| purchase.price));
    let refused = Refused { cp, amt, rule: refusal.rule, ev: refusal.evidence.clone(), count: None };
    draft.refuse(refused, if refusal.rule == Rule::ControlCluster { facts } else { &[] })?;
    Ok(draft.snapshot().available(draft.now))
}

/// A hold that is stored, and not yet known to be published.
pub(super) struct Held {
    pub(super) id: HoldId,
    pub(super) i: u64,
    pub(super) ticket: Ticket,
    pub(super) payment: Payment,
    /// How long the seller may take to answer the request with the payment.
    pub(super) patience: Duration,
    pub(super) attempt: Attempt,
}

pub(super) enum Reserved {
    Held(Box<Held>),
    Refused(Refusal, Usdc),
    /// Another instance took the idempotency key first.
    KeyTaken,
}

enum Step {
    Done(Reserved),
    LookUp { is_listed: bool },
    Close,
}

#[derive(Clone)]
struct Reservation {
    caller: Caller,
    offer: Arc<Offer>,
    rail: Arc<dyn Rail>,
    purchase: Purchase,
    key: Option<KeyHash>,
    fingerprint: RequestHash,
    started: Timestamp,
    looked_up: LookedUp,
    /// The close that is due was tried, so a refusal need wait for it no longer.
    tried_close: bool,
}

impl Reservation {
    fn run(&self, draft: &mut Draft) -> Result<Step, Fault> {
        // The token may have been replaced while the seller was being asked.
        self.caller.check(draft)?;
        if self.key.as_ref().is_some_and(|key| draft.attempt(key).is_some()) {
            return Ok(Step::Done(Reserved::KeyTaken));
        }
        let close_is_due = |draft: &Draft| draft.snapshot().next_close().is_some_and(|due| due <= draft.now);
        if close_is_due(draft) && !self.tried_close {
            return Ok(Step::Close);
        }
        let facts = found(&self.looked_up);
        match judge(draft, self.purchase, &self.looked_up)? {
            Verdict::LookUp { is_listed } => Ok(Step::LookUp { is_listed }),
            Verdict::Refused(refusal) => {
                let available = refuse(draft, &refusal, Some(self.purchase), facts)?;
                Ok(Step::Done(Reserved::Refused(refusal, available)))
            }
            Verdict::Allowed(price) => {
                // A new fact can lower a payer's weight, and so the ceiling.
                draft.learn(facts)?;
                if close_is_due(draft) { Ok(Step::Close) } else { self.hold(draft, price) }
            }
        }
    }

    fn hold(&self, draft: &mut Draft, amt: Usdc) -> Result<Step, Fault> {
        let (gateway, entropy) = (draft.gateway, &draft.gateway.parts.entropy);
        // The store catches an id that an earlier draft used, and this loop one that this draft did.
        let ticket = loop {
            let ticket =
                self.rail.prepare(&self.offer, draft.now, entropy.seed()).map_err(|e| Code::Internal.because(e))?;
            if draft.payment(PaymentKey::Out(ticket.id)).is_none() {
                break ticket;
            }
        };
        // A float that is newer than the tab is named before it pays, so that readers know to watch it.
        if draft.book().terms().floats.get(&ticket.network) != Some(&self.rail.payer()) {
            draft.emit(Body::Register(gateway.with_house_terms(Register::default()).into()))?;
        }
        let id = HoldId::from_prefix(entropy.seed());
        let req = draft.snapshot().secrets.request_hash(self.fingerprint, id);
        let net = Some(ticket.network).filter(|network| !network.is_hedera());
        let i = draft.emit(Body::Hold(Hold {
            hold: id,
            cp: ticket.payee,
            amt,
            exp: ticket.expiry(),
            req,
            pay: ticket.id,
            net,
        }))?;

        let patience = self.offer.patience().min(gateway.limits().paid_timeout).max(gateway.limits().seller_timeout);
        let (payment, until) = (draft.own_payment(PaymentKey::Out(ticket.id))?, ticket.expiry() + patience);
        let attempt = Attempt {
            fingerprint: self.fingerprint,
            started: self.started,
            taken: draft.now,
            answered: None,
            payment: Some(ticket.id),
            owner: Some(Owner { instance: gateway.leases.instance.clone(), until }),
            reply: None,
        };
        if let Some(key) = &self.key {
            draft.set_attempt(key, Some(attempt.clone()));
        }
        Ok(Step::Done(Reserved::Held(Held { id, i, ticket, payment, patience, attempt }.into())))
    }
}

impl Gateway {
    pub(super) async fn look_up(self: &Arc<Self>, seller: Address, is_listed: bool) -> LookedUp {
        Some(match seller.hedera() {
            Some(seller) => self.trace_seller(seller, is_listed).await,
            None => Ok(Vec::new()),
        })
    }

    /// Takes a hold for the offer or refuses it, first doing whatever the rules turn out to need.
    pub(super) async fn reserve(
        self: &Arc<Self>,
        order: &Order,
        (offer, rail): (Arc<Offer>, Arc<dyn Rail>),
        started: Timestamp,
    ) -> Result<Reserved, Fault> {
        let (purchase, key, fingerprint) = (order.purchase(&offer), order.key.clone(), order.fingerprint);
        let caller = order.caller.clone();
        let mut reservation = Reservation {
            caller,
            offer,
            rail,
            purchase,
            key,
            fingerprint,
            started,
            looked_up: None,
            tried_close: false,
        };
        loop {
            let (needs, this) = (Needs { key: order.key.clone(), ..Needs::default() }, reservation.clone());
            match self.change(order.tab, needs, move |draft| this.run(draft)).await? {
                Step::Done(reserved) => return Ok(reserved),
                Step::LookUp { is_listed } => reservation.looked_up = self.look_up(purchase.seller, is_listed).await,
                Step::Close if reservation.tried_close => {
                    let sentence =
                        "a debt has fallen due, and the mirror has not yet shown the deposits up to then; try again";
                    return Err(Code::SettlementPending.because(sentence));
                }
                Step::Close => reservation.tried_close = !self.close_for_spend(order.tab, CLOSE_WAIT).await?,
            }
        }
    }
}
