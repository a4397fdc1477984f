//! Receipts, held against transfers.
//!
//! The parts of a payment come in any order, and are kept until they agree. After that only its id is.
//! Money in and money out are kept apart: a seller's fee payer can put any transaction under our payment's id.

mod chain;
mod floats;
mod incoming;
mod outgoing;

pub(crate) use chain::{ChainCut, ChainFloats};
pub(crate) use floats::Floats;
use incoming::Incoming;
use outgoing::Outgoing;
use tab_core::{AccountId, Address, PaymentId, Timestamp, TransactionId, Usdc};
use tab_ledger::{Body, Message};

use crate::findings::{Findings, Place};
use crate::tabs::Tabs;

/// Money that moved into or out of a float. Each rail's reader gives these.
pub(crate) struct Transfer {
    pub id: PaymentId,
    pub at: Timestamp,
    /// What the house gained, or lost if negative. It is not zero.
    pub net: Usdc,
    /// What each account on the other side paid or received, above zero.
    pub parties: Vec<(Address, Usdc)>,
    /// Whether it is the transaction submitted under its id, and not one that ran from it.
    pub submitted: bool,
    /// Whether its memo is `house`.
    pub house: bool,
    /// The account that its memo names, if it is a plain transfer.
    pub memo_tab: Option<AccountId>,
    /// Whether its chain dates it before the float was named, so that it needs no receipt.
    pub before_books: bool,
}

impl Transfer {
    /// Who paid or received the most, and how much.
    fn main_party(&self) -> Option<(Address, Usdc)> {
        self.parties.iter().copied().max_by_key(|(_, amount)| *amount)
    }

    /// Describes who is on the other side, unless that is `party`.
    fn other_than(&self, party: Address) -> Option<String> {
        match self.main_party() {
            Some((_, most)) if self.parties.contains(&(party, most)) => None,
            Some((other, _)) => Some(other.to_string()),
            None => Some("no account".to_owned()),
        }
    }
}

pub(crate) struct Payments {
    outgoing: Outgoing,
    incoming: Incoming,
}

impl Payments {
    /// `chain` says how much of the EVM chain is read, if any is.
    pub fn new(chain: Option<ChainCut>) -> Self {
        Self { outgoing: Outgoing::new(chain), incoming: Incoming::default() }
    }

    /// Takes a message, once, as soon as it reaches consensus.
    pub fn message(&mut self, message: &Message, place: Place, findings: &mut Findings) {
        match &message.body {
            Body::Hold(hold) => self.outgoing.hold(hold, place, findings),
            Body::Debit(debit) => self.outgoing.debit(debit, place, findings),
            Body::Repair(repair) => self.outgoing.repair(repair, place, findings),
            Body::Settlement(settlement) => self.outgoing.payout(settlement, place, findings),
            Body::Credit(credit) => self.incoming.credit(credit, message.i, place, findings),
            Body::Refused(_) | Body::Weight(_) | Body::Fact(_) | Body::Ceiling(_) | Body::Register(_) => {}
        }
    }

    /// Takes a transfer. `depositor` is the open tab that its memo names.
    pub fn transfer(&mut self, transfer: Transfer, depositor: Option<AccountId>, findings: &mut Findings) {
        findings.report.counts.transfers += 1;
        if transfer.net.is_positive() {
            self.incoming.transfer(transfer, depositor, findings);
        } else {
            self.outgoing.transfer(transfer, findings);
        }
    }

    /// The transactions that have a credit, and were not among the transfers.
    pub fn credited_unseen(&self) -> Vec<TransactionId> {
        self.incoming.unseen().filter_map(PaymentId::hedera).collect()
    }

    /// Judges each payment that is unfinished at the cut.
    pub fn finish(self, tabs: &Tabs, findings: &mut Findings) {
        self.outgoing.finish(findings);
        self.incoming.finish(tabs, findings);
    }
}
