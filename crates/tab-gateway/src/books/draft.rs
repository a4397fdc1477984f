//! A tab with changes that are not yet stored.

use std::collections::BTreeMap;

use tab_core::{Address, Timestamp};
use tab_ledger::{Body, Book, Message, Refused, Register, Rules};
use tab_scoring::{Fact, Graph};

use super::snapshot::{Refusals, Secrets, Snapshot, TabState};
use crate::alerts::Event;
use crate::house::House;
use crate::store::{Attempt, Examined, KeyHash, Payment, PaymentKey, Span, StoredMessage, Writes};
use crate::{Fault, Gateway};

/// The stored rows that a draft's changes asked to see.
#[derive(Default)]
pub(super) struct Fetched {
    pub(super) payments: BTreeMap<PaymentKey, Payment>,
    pub(super) attempts: BTreeMap<KeyHash, Attempt>,
    pub(super) span: Span,
}

pub(crate) struct Draft<'a> {
    pub(crate) gateway: &'a Gateway,
    /// The time of every message in it.
    pub(crate) now: Timestamp,
    pub(super) state: TabState,
    pub(super) fetched: Fetched,
    pub(super) writes: Writes,
    pub(super) house: House,
    /// Counts changes, so that the lane can tell whether a function made any.
    pub(super) changes: u64,
}

impl Draft<'_> {
    pub(crate) fn snapshot(&self) -> &Snapshot {
        &self.state.snapshot
    }

    pub(crate) fn snapshot_mut(&mut self) -> &mut Snapshot {
        self.changes += 1;
        self.state.snapshot.v = Snapshot::VERSION;
        &mut self.state.snapshot
    }

    pub(crate) fn book(&self) -> &Book {
        &self.state.snapshot.book
    }

    pub(crate) fn graph(&self) -> &Graph {
        &self.state.graph
    }

    /// The scored windows, if [`Needs::span`](super::Needs) asked for them.
    pub(crate) fn span(&self) -> &Span {
        &self.fetched.span
    }

    pub(crate) fn window(&self) -> u64 {
        self.now.secs() / self.gateway.settings.window
    }

    pub(crate) fn exists(&self) -> bool {
        self.book().last_i() > 0
    }

    /// Books a new message, to be published once the draft is stored. Returns its `i`.
    pub(crate) fn emit(&mut self, body: Body) -> Result<u64, Fault> {
        self.adopt_rules()?;
        self.stamp(body)
    }

    /// Moves a book that an earlier release began to today's rules.
    pub(crate) fn adopt_rules(&mut self) -> Result<(), Fault> {
        if self.exists() && self.book().terms().rules < Rules::LATEST {
            self.stamp(Body::Register(Register { rules: Some(Rules::LATEST), ..Register::default() }.into()))?;
        }
        Ok(())
    }

    fn stamp(&mut self, body: Body) -> Result<u64, Fault> {
        self.gateway.ledger_clock.check(self.now)?;
        self.house.admit(&body, self.state.snapshot.exposure(), self.gateway.limits().exposure)?;
        let i = self.book().last_i() + 1;
        let message = Message::new(self.book().tab(), self.gateway.settings.token, i, self.now, self.window(), body);
        Event::of(&message).into_iter().for_each(|event| self.raise(event));
        self.record(StoredMessage { json: message.encode()?, message, seq: None, at: None })?;
        Ok(i)
    }

    /// Tells the operator, if the draft is stored.
    pub(crate) fn raise(&mut self, event: Event) {
        self.changes += 1;
        self.writes.alerts.push(self.gateway.alert(event));
    }

    /// Books a message, and derives from it every other row that depends on it.
    ///
    /// A rebuild replays the topics through this same function.
    pub(crate) fn record(&mut self, stored: StoredMessage) -> Result<(), Fault> {
        let message = &stored.message;
        self.snapshot_mut().book.apply(message)?;
        self.track_payment(message)?;
        self.schedule_review(message);
        if let Some((counterparty, flow)) = message.body.flow() {
            self.writes.flows.entry((message.w, counterparty)).or_default().add(flow);
        }
        match &message.body {
            Body::Register(_) if message.i == 1 => {
                let secrets = Secrets::generate(&*self.gateway.parts.entropy);
                (self.state.snapshot.opened, self.state.snapshot.secrets) = (message.ts, secrets);
            }
            Body::Fact(fact) => self.state.graph.learn(*fact),
            Body::Weight(weight) => {
                self.fetched.span.weights.record(weight);
                self.writes.weights.insert((weight.cp, weight.att), message.i);
            }
            _ => {}
        }
        self.writes.messages.push(stored);
        Ok(())
    }

    /// A flow counts once its window has closed, and a fact at once. Neither matters to a tab with no revenue.
    fn schedule_review(&mut self, message: &Message) {
        let snapshot = &mut self.state.snapshot;
        let due = match &message.body {
            Body::Fact(_) => message.ts,
            body if body.flow().is_some() => {
                if snapshot.review.last_flow_window.replace(message.w) != Some(message.w) {
                    self.writes.flows_from = Some(snapshot.book.terms().scored_windows(message.ts).start);
                }
                if matches!(body, Body::Credit(_)) {
                    snapshot.review.last_credit_window = Some(message.w);
                }
                snapshot.book.terms().start_of(message.w + 1)
            }
            _ => return,
        };
        if snapshot.has_revenue(message.ts) {
            snapshot.review.due = snapshot.review.due.into_iter().chain([due]).min();
        }
    }

    /// Publishes those of these facts that the tab does not have.
    pub(crate) fn learn(&mut self, facts: &[Fact]) -> Result<(), Fault> {
        for fact in facts {
            if self.graph().fact(fact.acct) != Some(fact) {
                self.emit(Body::Fact(*fact))?;
            }
        }
        Ok(())
    }

    pub(crate) fn note_examined(&mut self, payer: Address, examined: Examined) {
        self.changes += 1;
        self.fetched.span.examined.insert(payer, examined);
        self.writes.examined.insert(payer, examined);
    }

    /// Publishes a refusal after the facts behind it or, past the window's limit, only counts it.
    pub(crate) fn refuse(&mut self, refused: Refused, facts: &[Fact]) -> Result<(), Fault> {
        self.flush_refusals()?;
        let limit = self.gateway.limits().refusals_per_window;
        let refusals = &mut self.snapshot_mut().refusals;
        if refusals.published >= limit {
            *refusals.counted.entry(refused.rule).or_default() += 1;
            return Ok(());
        }
        refusals.published += 1;
        self.learn(facts)?;
        self.emit(Body::Refused(refused)).map(drop)
    }

    /// Publishes the counts of a window that has closed.
    pub(crate) fn flush_refusals(&mut self) -> Result<(), Fault> {
        let fresh = Refusals { window: self.window(), ..Refusals::default() };
        if self.snapshot().refusals.window == fresh.window {
            return Ok(());
        }
        let Refusals { window, counted, .. } = std::mem::replace(&mut self.snapshot_mut().refusals, fresh);
        for (rule, count) in counted {
            let ev = [("window".to_owned(), window.into())].into();
            self.emit(Body::Refused(Refused { cp: None, amt: None, rule, ev, count: Some(count) }))?;
        }
        Ok(())
    }

    /// What a key remembers, if [`Needs::key`](super::Needs) asked for it.
    pub(crate) fn attempt(&self, key: &KeyHash) -> Option<&Attempt> {
        self.writes.attempts.get(key).map_or(self.fetched.attempts.get(key), Option::as_ref)
    }

    pub(crate) fn set_attempt(&mut self, key: &KeyHash, attempt: Option<Attempt>) {
        self.changes += 1;
        self.writes.attempts.insert(key.clone(), attempt);
    }

    /// A payment of any tab, if [`Needs::payments`](super::Needs) asked for it.
    pub(crate) fn payment(&self, key: PaymentKey) -> Option<&Payment> {
        let Writes { new_payments, payments, .. } = &self.writes;
        [new_payments, payments, &self.fetched.payments].into_iter().find_map(|rows| rows.get(&key))
    }

    /// Adds or replaces a payment. If another has a new one's key, the store refuses the draft.
    pub(crate) fn set_payment(&mut self, payment: Payment) {
        self.changes += 1;
        let stored = self.fetched.payments.contains_key(&payment.key());
        let rows = if stored { &mut self.writes.payments } else { &mut self.writes.new_payments };
        rows.insert(payment.key(), payment);
    }
}
