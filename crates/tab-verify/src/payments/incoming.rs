//! Money into the float: sales and deposits.

use std::collections::BTreeMap;

use tab_core::{PaymentId, TabId, Timestamp};
use tab_ledger::{Credit, Movement};

use super::other_than;
use super::recent::Recent;
use crate::findings::{Findings, Place};
use crate::tabs::Tabs;
use crate::{Check, PATIENCE, Subject};

struct Booked {
    credit: Credit,
    i: u64,
    place: Place,
}

/// A deposit that was credited.
struct Deposit {
    id: PaymentId,
    at: Timestamp,
    tab: TabId,
    i: u64,
}

#[derive(Default)]
pub(super) struct Incoming {
    without_transfer: BTreeMap<PaymentId, Booked>,
    without_credit: BTreeMap<PaymentId, Movement>,
    matched: Recent,
    deposits: Vec<Deposit>,
}

impl Incoming {
    pub fn credit(&mut self, credit: &Credit, i: u64, place: Place, findings: &mut Findings) {
        let (id, booked) = (credit.tx, Booked { credit: *credit, i, place });
        if self.matched.contains(&id) || self.without_transfer.contains_key(&id) {
            let subject = Subject::payment(id, Some(place));
            findings.violation(Check::ReceiptMatchesTransfer, subject, "its transfer has a credit already");
        } else if let Some(inflow) = self.without_credit.remove(&id) {
            self.compare(&booked, &inflow, findings);
        } else {
            self.without_transfer.insert(id, booked);
        }
    }

    pub fn transfer(&mut self, inflow: Movement, findings: &mut Findings) {
        let id = inflow.id;
        if let Some(booked) = self.without_transfer.remove(&id) {
            self.compare(&booked, &inflow, findings);
        } else if !self.matched.contains(&id) {
            self.without_credit.entry(id).or_insert(inflow);
        }
    }

    fn compare(&mut self, Booked { credit, i, place }: &Booked, transfer: &Movement, findings: &mut Findings) {
        let (id, subject) = (transfer.id, Subject::payment(transfer.id, Some(*place)));
        self.matched.insert(id);
        if credit.amt != transfer.net {
            let detail = format_args!("it credits {}, and the float received {}", credit.amt, transfer.net);
            findings.violation(Check::ReceiptMatchesTransfer, subject, detail);
        } else if let Some(payer) = other_than(transfer, credit.cp) {
            let detail = format_args!("it names {} as the payer, and the money came from {payer}", credit.cp);
            findings.violation(Check::ReceiptMatchesTransfer, subject, detail);
        }
        // A sale can carry any memo, but its fee is paid by a facilitator and not by the buyer.
        let sent_by_payer = id.hedera().is_some_and(|id| credit.cp == id.payer.into());
        if transfer.depositor.map(TabId::from) == Some(place.tab) && sent_by_payer && !credit.att {
            self.deposits.push(Deposit { id, at: transfer.at, tab: place.tab, i: *i });
        }
    }

    pub fn unseen(&self) -> impl Iterator<Item = PaymentId> {
        self.without_transfer.keys().copied()
    }

    pub fn finish(self, tabs: &Tabs, findings: &mut Findings) {
        // A credit is taken from the ledger's record, so only the `register` that names the float can be still to come.
        for (id, Booked { credit, place, .. }) in self.without_transfer {
            let detail = format_args!("it credits {}, and no such transfer reached the float", credit.amt);
            let due = findings.due_for_earlier(place);
            findings.owed(Check::ReceiptMatchesTransfer, Subject::payment(id, Some(place)), due, detail);
        }
        for (id, Movement { depositor, net, at, .. }) in self.without_credit {
            if depositor.is_some() {
                let subject = Subject { tab: depositor.map(TabId::from), ..Subject::payment(id, None) };
                let detail = format_args!("a deposit of {net} has no credit");
                findings.owed(Check::TransferHasReceipt, subject, at + PATIENCE, detail);
            }
        }
        for Deposit { id, at, tab, i } in self.deposits {
            if let Some(miss) = tabs.missed_before(tab, i).filter(|miss| at < miss.due) {
                let detail = format_args!("it is missed, but a deposit made before {} was not credited yet", miss.due);
                findings.violation(Check::SettlementArithmetic, Subject::payment(id, Some(miss.place)), detail);
            }
        }
    }
}
