//! Bringing a book into line with what the ledger says of a payment. Saying it twice changes nothing.

use std::time::Duration;

use tab_core::chain::Traits;
use tab_core::{Address, Timestamp, Usdc};

use super::payment::PaymentState::{Booked, Confirmed, Freed, Lapsed, Open, Reversed};
use super::{Command, Draft, Error, Needs, PaymentKey, PaymentRow, Progress, Purpose};
use crate::{Body, Credit, Repair};

/// The least time between two looks for one payment.
const LOOK_AGAIN: Duration = Duration::from_secs(2);
/// A node's denial counts only while it would keep a receipt for this much longer.
const RECEIPT_MARGIN: Duration = Duration::from_secs(20);

/// What was seen of a payment.
#[derive(Clone, Copy, Debug)]
pub enum Observation {
    /// This left the float, for good.
    Paid(Usdc),
    /// An `upto` payment was used, for good, and no transfer can be tied to it. That books the most.
    Untied,
    /// This left the float in a block that can still be replaced. That brings the debit, and no more.
    Glimpsed(Usdc),
    /// A block of this time lacks it, and can still be replaced. That may free its headroom, and no more.
    Unused(Timestamp),
    /// A node's receipt says that it succeeded.
    Succeeded,
    /// A sale's payer sent this much. The credit waits while it is not known whether the agent delivers.
    Arrived(Address, Usdc),
    /// The same, and nobody is delivering any more.
    Received(Address, Usdc),
    /// It has expired, and the ledger surely lacks it.
    Never,
    /// It has expired, and a replica lacks it.
    Unseen(Unseen),
}

/// A replica can hide a transfer, and to reverse a payout that happened would pay it twice.
#[derive(Clone, Copy, Debug)]
pub struct Unseen {
    /// The time that the chain had been read to before the look.
    pub read_to: Timestamp,
    /// How far behind that a replica can be.
    pub replica_lag: Duration,
    /// Whether something succeeded under its id, if a node could say.
    pub by_node: Option<bool>,
    /// Whether that is another transaction. A seller's fee payer can put any under a spend's id.
    pub is_usurped: bool,
}

/// Books what was seen of a payment, and gives it as it then stands.
#[derive(Clone, Copy)]
pub struct Resolve(pub PaymentKey, pub Observation);

impl Command for Resolve {
    type Answer = PaymentRow;

    fn needs(&self) -> Needs {
        self.0.into()
    }

    fn run(&self, draft: &mut Draft) -> Result<PaymentRow, Error> {
        let (key, mut row) = (self.0, draft.own_payment(self.0)?);
        let is_freed = matches!(self.1, Observation::Unused(block) if row.can_be_freed_at(block));
        match (self.1, row.state, &mut row.purpose) {
            (_, Confirmed | Reversed, _) => {}
            (Observation::Paid(amount), ..) => confirm(draft, key, amount)?,
            (Observation::Untied, ..) => confirm(draft, key, row.ticket.amount)?,
            (Observation::Glimpsed(amount), ..) => draft.debit(key, Some(amount))?,
            (Observation::Unused(_), ..) if is_freed => draft.advance(key, Freed, None)?,
            (Observation::Arrived(payer, amount), Open, Purpose::Income { owner: Some(_), received, .. }) => {
                *received = Some((payer, amount));
                draft.set_payment(row);
            }
            (
                Observation::Arrived(cp, amt) | Observation::Received(cp, amt),
                _,
                Purpose::Income { req, delivered, .. },
            ) => {
                let short = Some(row.ticket.amount.saturating_sub(amt)).filter(|short| short.is_positive());
                draft.emit(Body::Credit(Credit { cp, amt, short, att: *delivered, req: *req, tx: row.ticket.id }))?;
            }
            (Observation::Unused(_) | Observation::Arrived(..) | Observation::Received(..), ..) | (_, Lapsed, _) => {}
            (Observation::Succeeded, ..) => draft.set_payment(PaymentRow { succeeded: true, ..row }),
            (Observation::Never, ..) => correct(draft, key, None)?,
            (Observation::Unseen(unseen), ..) => match unseen.look_again(&row, draft.now.max(draft.ledger_time)) {
                None => correct(draft, key, None)?,
                look_at => draft.set_payment(PaymentRow { succeeded: unseen.succeeded(&row), look_at, ..row }),
            },
        }
        draft.own_payment(key)
    }
}

/// The same, for a payment that was seen in the transaction with this hash, if it has one.
pub struct ResolveIn(pub Resolve, pub Option<[u8; 32]>);

impl Command for ResolveIn {
    type Answer = PaymentRow;

    fn needs(&self) -> Needs {
        self.0.needs()
    }

    fn run(&self, draft: &mut Draft) -> Result<PaymentRow, Error> {
        let row = self.0.run(draft)?;
        if self.1.is_some() {
            draft.progress(&row, Progress { hash: self.1, ..Progress::default() });
        }
        Ok(row)
    }
}

fn confirm(draft: &mut Draft, key: PaymentKey, amount: Usdc) -> Result<(), Error> {
    draft.debit(key, Some(amount))?;
    correct(draft, key, Some(-amount))
}

/// Ends a payment's doubt, given what it did to the float.
fn correct(draft: &mut Draft, key: PaymentKey, moved: Option<Usdc>) -> Result<(), Error> {
    let row = draft.own_payment(key)?;
    let (booked, PaymentRow { ticket, purpose, state, .. }) = (row.amount(), row);
    let hold = if let Purpose::Spend { hold, .. } = purpose { Some(hold) } else { None };
    match Repair::due((state == Booked).then_some(-booked), moved) {
        Some((why, amt)) => {
            draft.emit(Body::Repair(Repair { cp: ticket.payee, amt, tx: ticket.id, why, hold })).map(drop)
        }
        None => draft.advance(key, if moved.is_some() { Confirmed } else { Lapsed }, None),
    }
}

impl Unseen {
    fn succeeded(self, row: &PaymentRow) -> bool {
        row.succeeded || self.by_node == Some(true)
    }

    /// When to look for it again, or `None` if it never happened.
    fn look_again(self, row: &PaymentRow, now: Timestamp) -> Option<Timestamp> {
        let (ticket, succeeded, is_open) = (row.ticket, self.succeeded(row), row.state == Open);
        let node_knows_at =
            |time: Timestamp| time + RECEIPT_MARGIN < ticket.start + Traits::of(ticket.network).receipts_last;
        // A receipt alone books nothing, and only the transaction that it is for can disprove it.
        let is_disproved = if succeeded { self.is_usurped } else { self.by_node.is_some() && node_knows_at(now) };
        let sure_from = ticket.expiry() + self.replica_lag;
        let has_waited = row.look_at.is_some_and(|at| self.read_to > at.max(sure_from));
        if (is_disproved && is_open) || (has_waited && (is_disproved || !succeeded)) {
            return None;
        }
        // Headroom is waiting for an open one, and a node may soon be able to say.
        let soon = self.read_to.max(ticket.expiry()) + LOOK_AGAIN;
        let asks_node_again = is_open && !succeeded && self.by_node.is_none() && node_knows_at(soon);
        Some(if asks_node_again { soon } else { soon.max(sure_from) })
    }
}
