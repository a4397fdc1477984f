//! Deciding one command: the effects so far, and the rows that follow from each message.

use std::borrow::Cow;
use std::collections::BTreeMap;

use sha2::{Digest, Sha256};
use tab_core::chain::{OWN_LIFE, Ticket};
use tab_core::words::{Discrepancy, PurchaseOutcome};
use tab_core::{Handle, Network, PaymentId, Timestamp, Usdc};
use tab_scoring::Fact;

use super::payment::CHAIN_SKEW;
use super::payment::PaymentState::{self, Booked, Confirmed, Open, Reversed};
use super::{
    AgentKey, DAY, Details, Effect, Errand, Error, House, Logged, Needs, Now, PaymentKey, PaymentRow, Progress,
    Purpose, Refusals, Rows, Secrets, Span, State,
};
use crate::{Body, Book, Debit, Message, Refused, Register, Rules, Seal, StoredMessage};

/// Something to do to a tab.
pub trait Command {
    type Answer;

    /// The rows that it reads.
    fn needs(&self) -> Needs {
        Needs::default()
    }

    /// Its rule. Call it through [`decide`].
    fn run(&self, draft: &mut Draft) -> Result<Self::Answer, Error>;
}

/// The effects of a command, and its answer. The same arguments always give the same result.
pub fn decide<C: Command>(
    house: &House,
    (state, rows): (&State, &Rows),
    command: &C,
    now: Now,
    seed: [u8; 32],
) -> Result<(Vec<Effect>, C::Answer), Error> {
    let last_i = state.book.last_i();
    if last_i == 0 && !command.needs().opens {
        return Err(Error::NoTab(state.book.tab()));
    }
    let (ledger_time, now, (payments, keys, effects, folded)) =
        (now.ledger, now.ours.max(state.book.last_ts()), Default::default());
    let (last_purchase, state, span) = (state.purchases, Cow::Borrowed(state), Cow::Borrowed(&rows.span));
    let mut draft = Draft {
        house,
        rows,
        state,
        span,
        now,
        ledger_time,
        seed,
        last_i,
        last_purchase,
        payments,
        keys,
        effects,
        folded,
    };
    let answer = command.run(&mut draft)?;
    draft.effects.extend(draft.payments.into_values().map(|row| Effect::Payment(row.into())));
    draft.effects.extend(draft.keys.into_values().map(|key| Effect::Key(key.into())));
    Ok((draft.effects, answer))
}

/// Reads a tab at its own time, and changes nothing.
pub struct Look<F>(pub F);

impl<T, F: Fn(&State, Timestamp) -> Result<T, Error>> Command for Look<F> {
    type Answer = T;

    fn run(&self, draft: &mut Draft) -> Result<T, Error> {
        self.0(&draft.state, draft.now)
    }
}

pub struct Draft<'a> {
    pub(super) house: &'a House,
    pub(super) rows: &'a Rows,
    /// As it was before the command, until [`catch_up`](Self::catch_up).
    pub(super) state: Cow<'a, State>,
    pub(super) span: Cow<'a, Span>,
    /// The time of every message in it.
    pub(super) now: Timestamp,
    pub(super) ledger_time: Timestamp,
    seed: [u8; 32],
    pub(super) last_i: u64,
    last_purchase: u64,
    payments: BTreeMap<PaymentKey, PaymentRow>,
    /// The keys that it has changed.
    pub(super) keys: BTreeMap<Handle, AgentKey>,
    effects: Vec<Effect>,
    /// How many of the effects `state` has had.
    folded: usize,
}

impl Draft<'_> {
    pub(super) fn book(&self) -> &Book {
        &self.state.book
    }

    pub(super) fn window(&self) -> u64 {
        self.now.secs() / self.house.window
    }

    /// Fresh bytes, which tell nothing of the next.
    pub(super) fn draw(&mut self) -> [u8; 32] {
        let drawn = Sha256::new_with_prefix("draw").chain_update(self.seed).finalize().into();
        self.seed = Sha256::digest(self.seed).into();
        drawn
    }

    pub(super) fn check_clock(&self, ours: Timestamp) -> Result<(), Error> {
        Now { ours, ledger: self.ledger_time }.check()
    }

    pub(super) fn push(&mut self, effect: Effect) {
        self.effects.push(effect);
    }

    /// Lets the rest of the command see its effects so far, on a copy of the state. An ordinary spend needs none.
    pub(super) fn catch_up(&mut self) -> Result<(), Error> {
        for effect in self.effects.iter().skip(self.folded) {
            self.state.to_mut().apply(effect)?;
            effect.apply_to_span(self.span.to_mut());
        }
        self.folded = self.effects.len();
        Ok(())
    }

    /// Books a new message, and returns its `i`.
    pub(super) fn emit(&mut self, body: Body) -> Result<u64, Error> {
        self.adopt_rules()?;
        self.stamp(body)
    }

    /// Moves a book that an earlier release began to today's rules.
    pub(super) fn adopt_rules(&mut self) -> Result<(), Error> {
        if self.book().last_i() > 0 && self.book().terms().rules < Rules::LATEST {
            self.stamp(Body::Register(Register { rules: Some(Rules::LATEST), ..Register::default() }.into()))?;
            self.catch_up()?;
        }
        Ok(())
    }

    fn next_message(&self, body: Body) -> Message {
        Message::new(self.book().tab(), self.house.token, self.last_i + 1, self.now, self.window(), body)
    }

    /// The seal that a message would have if it came next, unless the book has none.
    pub(super) fn seal_of(&mut self, body: Body) -> Result<Option<Seal>, Error> {
        if self.state.seal.is_none() {
            return Ok(None);
        }
        self.adopt_rules()?;
        if self.book().last_i() < self.last_i {
            self.catch_up()?;
        }
        Ok(self.state.seal.map(|last| last.then_own(&self.next_message(body))).transpose()?)
    }

    fn stamp(&mut self, body: Body) -> Result<u64, Error> {
        self.check_clock(self.now)?;
        let message = self.next_message(body);
        self.record(StoredMessage { json: message.encode()?, message, seq: None, at: None })?;
        Ok(self.last_i)
    }

    /// Books a message with the rows that follow from it. A rebuild replays the topics through this same function.
    pub(super) fn record(&mut self, stored: StoredMessage) -> Result<(), Error> {
        self.last_i = stored.message.last_i();
        if stored.message.i == 1 {
            let (salt, earn) = (hex::encode(self.draw()), hex::encode(self.draw()));
            self.push(Effect::Secrets(Secrets { token: None, salt, earn }));
        }
        self.track_payment(&stored.message)?;
        self.push(Effect::Publish(stored.into()));
        Ok(())
    }

    fn track_payment(&mut self, &Message { tab, i, ts, ref body, .. }: &Message) -> Result<(), Error> {
        let home = self.house.home;
        let ticket = |network, id: PaymentId, payee, amount, deadline| {
            let start = id.hedera().map_or(ts - CHAIN_SKEW, |id| id.valid_start);
            Ticket { network, id, payee, amount, start, deadline, upto: false }
        };
        let row = match body {
            Body::Hold(hold) => {
                self.push(Effect::Reserve(hold.amt));
                let ticket =
                    ticket(hold.net.unwrap_or(home), hold.pay, hold.cp, hold.amt, hold.exp - Ticket::HOLD_MARGIN);
                let ticket = Ticket { upto: hold.upto, ..ticket };
                PaymentRow::new(tab, ticket, Purpose::Spend { hold: hold.hold, req: hold.req }, Open)
            }
            Body::Settlement(settlement) => {
                let Some((id, account)) = settlement.tx.zip(tab.account()) else { return Ok(()) };
                let ticket = ticket(home, id.into(), account.into(), settlement.paid, id.valid_start + OWN_LIFE);
                PaymentRow { receipt: Some(i), ..PaymentRow::new(tab, ticket, Purpose::Payout, Booked) }
            }
            Body::Credit(credit) => {
                let float = self.house.floats.get(&home).copied().unwrap_or(credit.cp);
                let purpose =
                    Purpose::Income { req: credit.req, delivered: credit.att, owner: None, owed: None, received: None };
                let new = || PaymentRow::new(tab, ticket(home, credit.tx, float, credit.amt, ts), purpose, Confirmed);
                // A sale has a row already, which may say that its goods are still owed.
                let mut row = self.payment(PaymentKey::In(credit.tx)).cloned().unwrap_or_else(new);
                if let Purpose::Income { received, .. } = &mut row.purpose {
                    *received = Some((credit.cp, credit.amt));
                }
                PaymentRow { state: Confirmed, receipt: Some(i), ..row }
            }
            Body::Debit(debit) => {
                self.log_charge(debit.tx, -debit.amt, ts)?;
                return self.advance(PaymentKey::Out(debit.tx), Booked, Some(i));
            }
            Body::Repair(repair) => {
                repair.hold.map(|_| self.log_charge(repair.tx, -repair.amt, ts)).transpose()?;
                let state = if repair.why == Discrepancy::MissingTransfer { Reversed } else { Confirmed };
                return self.advance(PaymentKey::Out(repair.tx), state, Some(i));
            }
            Body::Refused(_) | Body::Weight(_) | Body::Fact(_) | Body::Ceiling(_) | Body::Register(_) => return Ok(()),
        };
        self.set_payment(row);
        Ok(())
    }

    /// A payment of any tab, if the command needs it or has made it.
    pub(super) fn payment(&self, key: PaymentKey) -> Option<&PaymentRow> {
        self.payments.get(&key).or_else(|| self.rows.payments.get(&key))
    }

    pub(super) fn own_payment(&self, key: PaymentKey) -> Result<PaymentRow, Error> {
        self.payment(key).filter(|row| row.tab == self.book().tab()).cloned().ok_or(Error::NoPayment(key))
    }

    pub(super) fn set_payment(&mut self, row: PaymentRow) {
        self.payments.insert(row.key(), row);
    }

    pub(super) fn advance(&mut self, key: PaymentKey, state: PaymentState, receipt: Option<u64>) -> Result<(), Error> {
        let row = self.own_payment(key)?;
        if row.state == Open && matches!(row.purpose, Purpose::Spend { .. }) {
            self.push(Effect::Reserve(-row.ticket.amount));
            row.by.map(|by| by.release(self, row.ticket.amount)).transpose()?;
        }
        let outcome = if matches!(state, Booked | Confirmed) { PurchaseOutcome::Paid } else { PurchaseOutcome::Unpaid };
        self.progress(&row, Progress::to(outcome));
        self.set_payment(PaymentRow { state, receipt: row.receipt.or(receipt), ..row });
        Ok(())
    }

    /// Logs a purchase, and returns its number.
    pub(super) fn log(&mut self, errand: &Errand, network: Option<Network>, details: Details, first: Progress) -> u64 {
        self.log_at(self.now, errand.clone(), network, details, first)
    }

    fn log_at(
        &mut self,
        at: Timestamp,
        errand: Errand,
        network: Option<Network>,
        details: Details,
        first: Progress,
    ) -> u64 {
        // A migration numbered the purchases before it by their messages.
        let (n, Errand { key, origin, method, path, model, note }) = (self.last_purchase.max(self.last_i) + 1, errand);
        let (day, details) =
            (at.secs() / self.house.window * self.house.window / DAY.as_secs(), Details { method, path, ..details });
        self.push(Effect::Log(
            Logged { n, at, day, key, host: origin.to_string(), model, note, network, details, first }.into(),
        ));
        self.last_purchase = n;
        n
    }

    pub(super) fn progress(&mut self, payment: &PaymentRow, progress: Progress) {
        self.effects.extend(payment.purchase.map(|n| Effect::Progress(n, progress)));
    }

    /// Tells the log and the payment's key of a charge.
    ///
    /// The log must add up to the book, so a payment that it lacks, as after a rebuild, gets a row for each charge.
    fn log_charge(&mut self, id: PaymentId, spent: Usdc, at: Timestamp) -> Result<(), Error> {
        let row = self.own_payment(PaymentKey::Out(id))?;
        let ticket = row.ticket;
        self.progress(&row, Progress { spent, ..Progress::default() });
        if row.purchase.is_none() {
            let details =
                Details { payee: Some(ticket.payee), amount: Some(spent), payment: Some(id), ..Details::default() };
            let first = Progress { spent, delivered: Some(true), ..Progress::to(PurchaseOutcome::Paid) };
            self.log_at(at, Errand::default(), Some(ticket.network), details, first);
        }
        let by = row.by.map(|by| by.charge(self, spent)).transpose()?;
        let charged = ticket.upto.then(|| row.charged.unwrap_or_default().saturating_add(spent));
        self.set_payment(PaymentRow { by, charged, ..row });
        Ok(())
    }

    /// Debits an open spend, unless its hold has lapsed: for what was held or, with `upto`, only what a block has `shown`.
    pub(super) fn debit(&mut self, key: PaymentKey, shown: Option<Usdc>) -> Result<(), Error> {
        if let PaymentRow { ticket, purpose: Purpose::Spend { hold, req }, state: Open, .. } = self.own_payment(key)?
            && self.book().open_hold(hold, self.now).is_some()
            && let Some(amount) = if ticket.upto { shown } else { Some(ticket.amount) }
        {
            let amt = -amount.min(ticket.amount);
            self.emit(Body::Debit(Debit { cp: ticket.payee, amt, hold, req, tx: ticket.id }))?;
        }
        Ok(())
    }

    /// Publishes those of these facts that the tab does not have.
    pub(super) fn learn(&mut self, facts: &[Fact]) -> Result<(), Error> {
        for fact in facts {
            if self.state.graph.fact(fact.acct) != Some(fact) {
                self.emit(Body::Fact(*fact))?;
                self.catch_up()?;
            }
        }
        Ok(())
    }

    /// Publishes the refusals that were only counted, if their window has closed. Returns those of this window.
    pub(super) fn flush_refusals(&mut self) -> Result<Refusals, Error> {
        let (last, fresh) = (self.state.refusals.clone(), Refusals { window: self.window(), ..Refusals::default() });
        if last.window == fresh.window {
            return Ok(last);
        }
        for (rule, count) in last.counted {
            let ev = [("window".to_owned(), last.window.into())].into();
            self.emit(Body::Refused(Refused { cp: None, amt: None, rule, ev, count: Some(count) }))?;
        }
        self.push(Effect::Refusals(fresh.clone()));
        Ok(fresh)
    }
}
