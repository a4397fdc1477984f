//! Money out of the float: purchases, payouts and the house's own.

use std::collections::{BTreeMap, HashMap, HashSet};

use tab_core::chain::Traits;
use tab_core::{Network, PaymentId, Timestamp};
use tab_ledger::{CLOCK_LEAD, Debit, Hold, Movement, Repair, Settlement};

use super::recent::Recent;
use super::trail::{Entry, Fault, Notice, Remedy, Trail};
use super::{ChainCut, Strays, untied};
use crate::findings::{Findings, Place};
use crate::print::counted;
use crate::tabs::Sealing;
use crate::{Check, PATIENCE, Subject};

pub(super) struct Outgoing {
    chain: Option<ChainCut>,
    open: HashMap<PaymentId, Box<Trail>>,
    finished: Recent,
    /// The transfers that their chain dates before their float was named, which need no receipt.
    before_books: HashSet<PaymentId>,
    /// How many sealed holds were overdue when they were published.
    late: u64,
}

impl Outgoing {
    pub fn new(chain: Option<ChainCut>) -> Self {
        Self { chain, open: HashMap::new(), finished: Recent::default(), before_books: HashSet::new(), late: 0 }
    }

    pub fn names(&self, id: PaymentId) -> bool {
        self.finished.contains(&id) || self.open.get(&id).is_some_and(|payment| payment.notice.is_some())
    }

    /// Adds one part to a payment, or gives it back if the payment has that part already.
    fn add<T>(&mut self, id: PaymentId, part: T, slot: impl FnOnce(&mut Trail) -> &mut Option<T>) -> Result<(), T> {
        if self.finished.contains(&id) {
            return Err(part);
        }
        let payment = self.open.entry(id).or_default();
        match slot(payment) {
            Some(_) => return Err(part),
            empty => *empty = Some(part),
        }
        if payment.is_finished() {
            // A sealed payment cannot come twice.
            if payment.notice.is_some_and(|notice| notice.sealing.is_none()) {
                self.finished.insert(id);
            }
            self.open.remove(&id);
        }
        Ok(())
    }

    fn announce(&mut self, id: PaymentId, notice: Notice, findings: &mut Findings) -> bool {
        let fresh = self.add(id, notice, |payment| &mut payment.notice).is_ok();
        if !fresh {
            let subject = Subject::payment(id, Some(notice.entry.place));
            findings.violation(Check::ReceiptMatchesTransfer, subject, "an earlier message names the same payment");
        }
        fresh
    }

    fn book(&mut self, id: PaymentId, debit: Entry, findings: &mut Findings) {
        if self.add(id, debit, |payment| &mut payment.debit).is_err() {
            let subject = Subject::payment(id, Some(debit.place));
            findings.violation(Check::HoldCommittedOnce, subject, "its payment is booked already");
        }
    }

    /// It comes with its `ts`.
    pub fn hold(
        &mut self,
        hold: &Hold,
        (ts, sealing): (Timestamp, Option<Sealing>),
        place: Place,
        findings: &mut Findings,
    ) {
        let entry = Entry { place, cp: hold.cp, amt: -hold.amt, hold: Some(hold.hold) };
        let slack = hold.net.map(|net| Traits::of(net).clock_slack).unwrap_or_default();
        let earliest =
            sealing.map_or(place.consensus - slack, |sealing| (ts - CLOCK_LEAD).max(sealing.announced - slack));
        let paid_at = self.open.get(&hold.pay).and_then(|payment| Some(payment.transfer.as_ref()?.at));
        self.late += u64::from(sealing.and(paid_at).is_some_and(|at| at + PATIENCE < place.consensus));
        let notice = Notice { entry, earliest, lapses: hold.exp, net: hold.net, sealing, upto: hold.upto };
        self.announce(hold.pay, notice, findings);
    }

    pub fn debit(&mut self, debit: &Debit, place: Place, findings: &mut Findings) {
        self.book(debit.tx, Entry { place, cp: debit.cp, amt: debit.amt, hold: Some(debit.hold) }, findings);
    }

    /// A settlement both announces its payout and books it.
    pub fn payout(&mut self, settlement: &Settlement, place: Place, findings: &mut Findings) {
        let Some((tx, account)) = settlement.tx.zip(place.tab.account()) else { return };
        let entry = Entry { place, cp: account.into(), amt: -settlement.paid, hold: None };
        let lapses = tx.valid_start + Traits::of(Network::HederaMainnet).longest_life;
        if self.announce(
            tx.into(),
            Notice { entry, earliest: place.consensus, lapses, net: None, sealing: None, upto: false },
            findings,
        ) {
            self.book(tx.into(), entry, findings);
        }
    }

    pub fn repair(&mut self, repair: &Repair, place: Place, findings: &mut Findings) {
        let entry = Entry { place, cp: repair.cp, amt: repair.amt, hold: repair.hold };
        if self.add(repair.tx, (entry, repair.why), |payment| &mut payment.repair).is_err() {
            let subject = Subject::payment(repair.tx, Some(place));
            findings.violation(Check::ReceiptMatchesTransfer, subject, "its payment needs no repair, or has had one");
        }
    }

    pub fn transfer(&mut self, transfer: Movement, before_books: bool, strays: &mut Strays) {
        let id = transfer.id;
        self.before_books.extend(before_books.then_some(id));
        let added =
            if transfer.is_signed { self.add(id, transfer, |payment| &mut payment.transfer) } else { Err(transfer) };
        // An untied one from before the books can still be what a hold is booked for.
        if let Some(transfer) = added.err().filter(|transfer| !before_books || transfer.untied().is_some()) {
            strays.push(transfer);
        }
    }

    pub fn finish(self, strays: &mut Strays, findings: &mut Findings) {
        let mut open = BTreeMap::from_iter(self.open);
        untied::explain(&mut open, (strays, &self.before_books), self.chain, findings);
        if self.late > 0 {
            let late = counted(self.late, "hold");
            findings.report.notes.push(format!("published late, over 10 minutes after the money left: {late}"));
        }
        for (id, payment) in open {
            let subject = |place| Subject::payment(id, Some(place));
            let Some(notice) = payment.notice else {
                let unnamed = payment.transfer.iter().filter(|_| !self.before_books.contains(&id));
                unnamed.for_each(|transfer| strays.push(transfer.clone()));
                for Entry { place, .. } in payment.receipts() {
                    let (due, detail) = (findings.due_for_earlier(place), "no hold or settlement names its payment");
                    findings.owed(Check::ReceiptMatchesTransfer, subject(place), due, detail);
                }
                continue;
            };
            let chain = self.chain.filter(|chain| notice.net == Some(chain.network));
            if let Some(detail) = notice.unread(chain, findings.report.as_of).filter(|_| payment.transfer.is_none()) {
                findings.unchecked(Check::ReceiptMatchesTransfer, subject(notice.entry.place), detail);
                continue;
            }
            match payment.check(notice) {
                Err(Fault { check, place, remedy, detail }) => match remedy {
                    Remedy::Nothing => findings.violation(check, subject(place), detail),
                    Remedy::Earlier => findings.owed(check, subject(place), findings.due_for_earlier(place), detail),
                    // The gateway must wait for a final block, so its time runs from then.
                    Remedy::Later(due) if chain.is_some_and(|chain| chain.final_time < due) => {
                        findings.pending(check, subject(place), detail);
                    }
                    Remedy::Later(due) => findings.owed(check, subject(place), due, detail),
                },
                Ok(()) if findings.report.as_of <= notice.lapses => {
                    let detail = format_args!("its payment can happen until {}", notice.lapses);
                    findings.pending(Check::TransferHasReceipt, subject(notice.entry.place), detail);
                }
                Ok(()) => {}
            }
        }
    }
}
