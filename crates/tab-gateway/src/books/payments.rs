//! A payment's states, and the messages that move it between them.

use std::time::Duration;

use tab_core::words::Discrepancy;
use tab_core::{Address, PaymentId, Timestamp, Usdc};
use tab_hedera::Client;
use tab_ledger::{Body, BookError, Credit, Debit, Message, Repair, RequestHash};
use tab_x402::{Resolution, Ticket};

use super::Draft;
use crate::ledger_clock::MOST_AHEAD;
use crate::store::PaymentState::{Booked, Confirmed, Lapsed, Open, Reversed};
use crate::store::{Payment, PaymentKey, PaymentState, Purpose};
use crate::{Code, Fault};

/// How far another chain's clock is assumed to differ from ours at most.
const CHAIN_SKEW: Duration = Duration::from_secs(60);

impl Draft<'_> {
    /// Keeps the payment rows and the reserve in step with a message.
    pub(super) fn track_payment(&mut self, message: &Message) -> Result<(), Fault> {
        let home = self.gateway.settings.network;
        let ticket = |network, id: PaymentId, payee, amount, deadline| {
            let start = id.hedera().map_or(message.ts - CHAIN_SKEW, |id| id.valid_start);
            Ticket { network, id, payee, amount, start, deadline }
        };
        let (ticket, purpose, state) = match &message.body {
            Body::Hold(hold) => {
                self.reserve(hold.amt)?;
                let ticket =
                    ticket(hold.net.unwrap_or(home), hold.pay, hold.cp, hold.amt, hold.exp - Ticket::HOLD_MARGIN);
                (ticket, Purpose::Spend { hold: hold.hold, req: hold.req }, Open)
            }
            Body::Settlement(settlement) => {
                let Some(id) = settlement.tx else { return Ok(()) };
                let deadline = id.valid_start + Client::VALID_FOR;
                (ticket(home, id.into(), message.tab.into(), settlement.paid, deadline), Purpose::Payout, Booked)
            }
            Body::Credit(credit) => {
                let ticket = ticket(home, credit.tx, self.gateway.float().into(), credit.amt, message.ts);
                let purpose =
                    Purpose::Income { req: credit.req, delivered: credit.att, owner: None, owed: None, received: None };
                // A sale has a row already, which may say that its goods are still owed.
                let claimed = self.payment(PaymentKey::In(credit.tx)).cloned();
                let mut row = claimed.unwrap_or(Payment::new(message.tab, ticket, purpose, Confirmed));
                if let Purpose::Income { received, .. } = &mut row.purpose {
                    *received = Some((credit.cp, credit.amt));
                }
                self.set_payment(Payment { state: Confirmed, receipt: Some(message.i), ..row });
                return Ok(());
            }
            Body::Debit(debit) => return self.advance(PaymentKey::Out(debit.tx), Booked, Some(message.i)),
            Body::Repair(repair) => {
                let state = if repair.why == Discrepancy::MissingTransfer { Reversed } else { Confirmed };
                return self.advance(PaymentKey::Out(repair.tx), state, Some(message.i));
            }
            Body::Refused(_) | Body::Weight(_) | Body::Fact(_) | Body::Ceiling(_) | Body::Register(_) => return Ok(()),
        };
        let receipt = (state != Open).then_some(message.i);
        self.set_payment(Payment { receipt, ..Payment::new(message.tab, ticket, purpose, state) });
        Ok(())
    }

    fn reserve(&mut self, amount: Usdc) -> Result<(), BookError> {
        let reserved = &mut self.snapshot_mut().reserved;
        *reserved = reserved.checked_add(amount).ok_or(BookError::Overflow)?;
        Ok(())
    }

    pub(crate) fn own_payment(&self, key: PaymentKey) -> Result<Payment, Fault> {
        let payment = self.payment(key).filter(|payment| payment.tab == self.book().tab());
        payment
            .cloned()
            .ok_or_else(|| Code::Internal.because(format!("tab {} has no payment {key}", self.book().tab())))
    }

    fn advance(&mut self, key: PaymentKey, state: PaymentState, receipt: Option<u64>) -> Result<(), Fault> {
        let payment = self.own_payment(key)?;
        if payment.state == Open && matches!(payment.purpose, Purpose::Spend { .. }) {
            self.reserve(-payment.ticket.amount)?;
        }
        self.set_payment(Payment { state, receipt: payment.receipt.or(receipt), ..payment });
        Ok(())
    }

    /// Keeps a node's word that a payment succeeded, or when to look for it again, while its outcome is not final.
    pub(crate) fn note_look(
        &mut self,
        key: PaymentKey,
        succeeded: bool,
        at: Option<Timestamp>,
    ) -> Result<Payment, Fault> {
        let known = self.own_payment(key)?;
        if matches!(known.state, Open | Booked) {
            self.set_payment(Payment {
                succeeded: known.succeeded || succeeded,
                look_at: at.or(known.look_at),
                ..known
            });
        }
        self.own_payment(key)
    }

    /// Debits an open spend for what was held, unless its hold has lapsed. Returns whether it did.
    pub(crate) fn debit(&mut self, id: PaymentId) -> Result<bool, Fault> {
        let Payment { ticket, purpose: Purpose::Spend { hold, req }, state: Open, .. } =
            self.own_payment(PaymentKey::Out(id))?
        else {
            return Ok(false);
        };
        if self.book().open_hold(hold, self.now).is_none() {
            return Ok(false);
        }
        self.emit(Body::Debit(Debit { cp: ticket.payee, amt: -ticket.amount, hold, req, tx: id })).map(|_| true)
    }

    /// Brings the book into line with what the ledger says of a spend or a payout. Saying it twice changes nothing.
    pub(crate) fn resolve(&mut self, id: PaymentId, resolution: Resolution) -> Result<(), Fault> {
        let key = PaymentKey::Out(id);
        if matches!(resolution, Resolution::Paid { .. }) {
            self.debit(id)?;
        }
        let Payment { ticket, purpose, state, .. } = self.own_payment(key)?;
        let (why, amt) = match (state, resolution) {
            (Confirmed | Reversed, _) | (Lapsed, Resolution::Never) | (_, Resolution::NotYet) => return Ok(()),
            (Open, Resolution::Never) => return self.advance(key, Lapsed, None),
            (Booked, Resolution::Paid { amount, .. }) if amount == ticket.amount => {
                return self.advance(key, Confirmed, None);
            }
            (Booked, Resolution::Paid { amount, .. }) => {
                (Discrepancy::AmountMismatch, ticket.amount.saturating_sub(amount))
            }
            // A mirror that was further behind than it said can have ruled out a transfer that happened.
            (Open | Lapsed, Resolution::Paid { amount, .. }) => (Discrepancy::MissingDebit, -amount),
            (Booked, Resolution::Never) => (Discrepancy::MissingTransfer, ticket.amount),
        };
        let hold = match purpose {
            Purpose::Spend { hold, .. } => Some(hold),
            Purpose::Payout | Purpose::Income { .. } => None,
        };
        self.emit(Body::Repair(Repair { cp: ticket.payee, amt, tx: id, why, hold })).map(drop)
    }

    /// Credits what the ledger shows for a sale, or closes one that can no longer happen.
    pub(crate) fn resolve_sale(&mut self, id: PaymentId, received: Option<(Address, Usdc)>) -> Result<(), Fault> {
        let key = PaymentKey::In(id);
        let Payment { purpose: Purpose::Income { req, delivered, .. }, state, ticket, .. } = self.own_payment(key)?
        else {
            return Ok(());
        };
        match (state, received) {
            (Open | Lapsed, Some((cp, amt))) => {
                let short = Some(ticket.amount.saturating_sub(amt)).filter(|short| short.is_positive());
                self.emit(Body::Credit(Credit { cp, amt, short, att: delivered, req, tx: id })).map(drop)
            }
            (Open, None) => self.advance(key, Lapsed, None),
            _ => Ok(()),
        }
    }

    /// Credits a sale's transfer or, while it is not known whether the agent delivers, keeps it for the credit.
    pub(crate) fn note_sale(&mut self, id: PaymentId, transfer: (Address, Usdc)) -> Result<(), Fault> {
        let mut sale = self.own_payment(PaymentKey::In(id))?;
        let (Open, Purpose::Income { owner: Some(_), received, .. }) = (sale.state, &mut sale.purpose) else {
            return self.resolve_sale(id, Some(transfer));
        };
        *received = Some(transfer);
        self.set_payment(sale);
        Ok(())
    }

    /// Credits a deposit, unless some tab has claimed the transaction or it is older than this one.
    pub(crate) fn deposit(&mut self, id: PaymentId, cp: Address, amt: Usdc, at: Timestamp) -> Result<(), Fault> {
        if self.payment(PaymentKey::In(id)).is_some() || at + MOST_AHEAD < self.snapshot().opened {
            return Ok(());
        }
        let req = self.snapshot().secrets.request_hash(RequestHash::default(), at);
        self.emit(Body::Credit(Credit { cp, amt, short: None, att: false, req, tx: id })).map(drop)
    }
}
