//! Receipts, held against transfers.
//!
//! The parts of a payment come in any order, and are kept until they agree. After that only its id is, for a while.
//! Money in and money out are kept apart: a seller's fee payer can put any transaction under our payment's id.

mod floats;
mod history;
mod incoming;
mod outgoing;
mod recent;
mod strays;
mod trail;
mod untied;

pub(crate) use floats::{ChainCut, Floats};
pub(crate) use history::History;
use incoming::Incoming;
use outgoing::Outgoing;
pub(crate) use strays::Strays;
use tab_core::{Address, PaymentId};
use tab_ledger::{Body, Message, Movement};

use crate::findings::{Findings, Place};
use crate::tabs::{Sealing, Tabs};

/// Describes who is on the other side of a movement, unless that is `party`.
fn other_than(movement: &Movement, party: Address) -> Option<String> {
    match movement.main_party() {
        Some((_, most)) if movement.parties.contains(&(party, most)) => None,
        Some((other, _)) => Some(other.to_string()),
        None => Some("no account".to_owned()),
    }
}

pub(crate) struct Payments {
    outgoing: Outgoing,
    incoming: Incoming,
    pub strays: Strays,
}

impl Payments {
    /// `chain` says how much of the EVM chain is read, if any is.
    pub fn new(chain: Option<ChainCut>) -> Self {
        Self { outgoing: Outgoing::new(chain), incoming: Incoming::default(), strays: Strays::new(chain) }
    }

    /// Takes a message, once.
    pub fn message(&mut self, message: &Message, place: Place, sealing: Option<Sealing>, findings: &mut Findings) {
        findings.count(&message.body);
        match &message.body {
            Body::Hold(hold) => self.outgoing.hold(hold, (message.ts, sealing), place, findings),
            Body::Debit(debit) => self.outgoing.debit(debit, place, findings),
            Body::Repair(repair) => self.outgoing.repair(repair, place, findings),
            Body::Settlement(settlement) => self.outgoing.payout(settlement, place, findings),
            Body::Credit(credit) => self.incoming.credit(credit, message.i, place, findings),
            Body::Refused(_) | Body::Weight(_) | Body::Fact(_) | Body::Ceiling(_) | Body::Register(_) => {}
        }
    }

    /// Takes a movement, whose `depositor` is a tab that was open. One from before the books needs no receipt.
    pub fn transfer(&mut self, transfer: Movement, before_books: bool, findings: &mut Findings) {
        findings.report.counts.transfers += 1;
        if transfer.net.is_positive() {
            self.incoming.transfer(transfer, findings);
        } else {
            self.outgoing.transfer(transfer, before_books, &mut self.strays);
        }
    }

    /// Whether a hold or a settlement has named a payment.
    pub fn names(&self, id: PaymentId) -> bool {
        self.outgoing.names(id)
    }

    /// The payments that have a credit, and were not among the transfers.
    pub fn credited_unseen(&self) -> Vec<PaymentId> {
        self.incoming.unseen().collect()
    }

    /// Judges each payment that is unfinished at the cut.
    pub fn finish(mut self, tabs: &Tabs, findings: &mut Findings) {
        self.outgoing.finish(&mut self.strays, findings);
        self.strays.finish(findings);
        self.incoming.finish(tabs, findings);
    }
}
