//! Taking a hold. `judge` has its rules, and `reply` the commands that follow the seller's answer.

use std::sync::Arc;
use std::time::Duration;

use tab_core::chain::Ticket;
use tab_core::words::{Publish, PurchaseOutcome};
use tab_core::{Network, PaymentId, Timestamp, Usdc};

use super::budget::watch_allowance;
use super::judge::Ruling;
use super::refuse::refuse;
use super::{
    Approval, Attempt, Call, Caller, Command, Details, Draft, Effect, Error, Judge, KeyHash, KeyUse, Needs, Owner,
    PaymentKey, PaymentRow, Progress, Verdict,
};
use crate::{Body, Hold, HoldId, Seal, Vouched};

/// Fixes a payment's id and life, from the tab's time and a seed. It does no I/O.
pub type Prepare = Arc<dyn Fn(Timestamp, [u8; 32]) -> Result<Ticket, String> + Send + Sync>;

/// Takes a hold, or publishes a refusal.
#[derive(Clone)]
pub struct Reserve {
    /// Its token may have been replaced while the seller was being asked.
    pub caller: Caller,
    pub judge: Judge,
    pub prepare: Prepare,
    pub key: Option<KeyHash>,
    /// Set if the key only stands in for one, with the payment that it was last seen to remember.
    pub call: Option<(Call, Option<PaymentId>)>,
    /// How long the seller may take to answer the payment.
    pub patience: Duration,
    /// Whether the close that is due was tried in vain, so that a refusal need wait for it no longer.
    pub tried_close: bool,
}

/// A hold that is booked, and not yet known to be published.
#[derive(Debug)]
pub struct Held {
    pub id: HoldId,
    /// The message that must be public before it is signed for: its own or, in a sealed book, a `register`.
    pub awaits: u64,
    pub seal: Option<Seal>,
    pub ticket: Ticket,
    pub row: PaymentRow,
    /// What its key remembers so far.
    pub attempt: Attempt,
    /// What that took the place of.
    pub replaced: Option<Attempt>,
}

impl Command for Reserve {
    type Answer = Verdict<Box<Held>>;

    fn needs(&self) -> Needs {
        Needs { attempt: self.key.clone(), ..self.judge.needs() }
    }

    fn run(&self, draft: &mut Draft) -> Result<Self::Answer, Error> {
        self.caller.check(draft)?;
        if self.earlier(draft).is_some_and(|earlier| self.gives_way_to(earlier)) {
            return Ok(Verdict::KeyTaken);
        }
        let must_close = |draft: &Draft| draft.state.next_close().is_some_and(|due| due <= draft.now);
        if must_close(draft) && !self.tried_close {
            return Ok(Verdict::Close);
        }
        let Ruling { verdict, vouched, approval, question } = self.judge.rule(draft)?;
        match verdict {
            Verdict::LookUp { is_listed } => return Ok(Verdict::LookUp { is_listed }),
            Verdict::Refused(refusal, _) => {
                let refusal = if let Some(question) = question { question.ask(draft, refusal) } else { refusal };
                return refuse(draft, refusal, &self.judge.errand, Some((self.judge.purchase, self.judge.facts())));
            }
            Verdict::Allowed(price) => {
                // A new fact can lower a payer's weight, and so the ceiling.
                draft.learn(self.judge.facts())?;
                if !must_close(draft) {
                    return self.hold(draft, price, vouched, approval).map(|held| Verdict::Allowed(held.into()));
                }
            }
            Verdict::Close | Verdict::KeyTaken => {}
        }
        if self.tried_close { Err(Error::SettlementPending) } else { Ok(Verdict::Close) }
    }
}

impl Reserve {
    fn earlier<'a>(&self, draft: &'a Draft) -> Option<&'a Attempt> {
        draft.rows.attempts.get(self.key.as_ref()?)
    }

    /// A retry can overtake its first try, or be overtaken by it. Two first tries are two purchases.
    fn gives_way_to(&self, earlier: &Attempt) -> bool {
        let Some((call, seen)) = self.call else { return true };
        earlier.payment != seen && (call.is_retry || earlier.call.is_some_and(|call| call.is_retry))
    }

    fn hold(
        &self,
        draft: &mut Draft,
        amt: Usdc,
        vouched: Option<Vouched>,
        approval: Option<Approval>,
    ) -> Result<Held, Error> {
        draft.check_clock(draft.now)?;
        let (Judge { errand, fingerprint, started, .. }, exposure) =
            (&self.judge, draft.state.exposure().saturating_add(amt));
        draft.push(Effect::Gate(draft.rows.gate(exposure, draft.house.exposure)?));
        // The store catches an id that an earlier append used, and this loop one that shares this append.
        let ticket = loop {
            let ticket = (self.prepare)(draft.now, draft.draw()).map_err(Error::Unpayable)?;
            if draft.payment(PaymentKey::Out(ticket.id)).is_none() {
                break ticket;
            }
        };
        announce(draft, ticket.network)?;
        // `req` is fresh, so even a database that has gone back makes no seal twice.
        let fresh = HoldId::from_prefix(draft.draw());
        let req = draft.state.secrets.request_hash(*fingerprint, fresh);
        let net = Some(ticket.network).filter(|network| !network.is_hedera());
        let (cp, exp, pay, upto) = (ticket.payee, ticket.expiry(), ticket.id, ticket.upto);
        let hold = Hold { hold: fresh, cp, amt, exp, req, pay, net, vouched, upto };
        let seal = draft.seal_of(Body::Hold(hold))?;
        let hold = seal.map_or(hold, |seal| hold.sealed(seal));
        let (id, ticket) = (hold.hold, Ticket { id: hold.pay, ..ticket });
        draft.book().check_payment(&hold, draft.now).map_err(|obstacle| Error::Unpayable(obstacle.to_string()))?;
        let i = draft.emit(Body::Hold(hold))?;

        let (payee, amount, payment, used) =
            (Some(hold.cp), Some(amt), Some(hold.pay), approval.as_ref().map(|used| used.id));
        let details = Details { payee, amount, payment, approval: used, ..Details::default() };
        let purchase = Some(draft.log(errand, Some(ticket.network), details, Progress::to(PurchaseOutcome::Pending)));
        let by = errand.key.map(|name| KeyUse::hold(draft, name, amt)).transpose()?;
        let hold_i = Some(i).filter(|_| draft.house.publish == Publish::After);
        let row = PaymentRow { purchase, by, hold_i, ..draft.own_payment(PaymentKey::Out(ticket.id))? };
        draft.set_payment(row.clone());
        approval.into_iter().for_each(|approval| approval.use_up(draft));
        watch_allowance(draft, exposure);

        // A call with no key keeps no other waiting.
        let (call, until) = (self.call.map(|(call, _)| call), ticket.expiry() + self.patience);
        let owner = call.is_none().then(|| Owner { instance: draft.house.instance.clone(), until });
        let (fingerprint, started, taken, (answered, reply, resend)) =
            (*fingerprint, *started, draft.now, Default::default());
        let has_twin = call.is_some_and(|call| !call.is_retry) && self.earlier(draft).is_some();
        let attempt = Attempt { fingerprint, started, taken, answered, payment, owner, reply, call, has_twin, resend };
        if let Some(key) = self.key.clone() {
            draft.push(Effect::Attempt(key, Some(attempt.clone().into())));
        }
        let awaits = if seal.is_some() { draft.state.announced } else { i };
        Ok(Held { id, awaits, seal, ticket, row, attempt, replaced: self.earlier(draft).cloned() })
    }
}

/// A float or a way to publish that is newer than the tab is named before it pays, so that readers know what to expect.
fn announce(draft: &mut Draft, network: Network) -> Result<(), Error> {
    let (terms, house) = (draft.book().terms(), draft.house);
    if terms.publish.is_sealed() && !house.publish.is_sealed() {
        return Err(Error::Unpayable("the books are now published after; restart this gateway with that".to_owned()));
    }
    if (terms.publish, terms.floats.get(&network)) != (house.publish, house.floats.get(&network)) {
        draft.emit(Body::Register(house.terms().into()))?;
        draft.catch_up()?;
    }
    Ok(())
}
