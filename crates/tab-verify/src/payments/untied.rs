//! Transfers that may be `upto` payments, and that the chain ties to no nonce. Each such payment is booked at its most.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use tab_core::chain::LONGEST_SEALED_LIFE;
use tab_core::{Address, PaymentId, Timestamp, Usdc};
use tab_ledger::Movement;

use super::trail::{Notice, Trail};
use super::{ChainCut, Strays};
use crate::findings::Findings;
use crate::print::counted;
use crate::{Check, PATIENCE, Subject};

/// No hold that a transfer can be under lapses later than this after it.
const REACH: Duration = LONGEST_SEALED_LIFE.saturating_add(Duration::from_secs(60));

/// Holds those transfers against the `upto` holds that have none: for the same payee, live then, and for no less.
///
/// Each hold that is booked at its most needs such a transfer, and a payee's transfers never pass what is booked so.
pub(super) fn explain(
    open: &mut BTreeMap<PaymentId, Box<Trail>>,
    (strays, before_books): (&mut Strays, &HashSet<PaymentId>),
    chain: Option<ChainCut>,
    findings: &mut Findings,
) {
    let mut holds = BTreeMap::<(Address, Timestamp), Vec<(PaymentId, Notice)>>::new();
    for (id, trail) in open.iter().filter(|(_, trail)| trail.transfer.is_none()) {
        if let Some(notice) = trail.notice.filter(|notice| notice.upto) {
            holds.entry((notice.entry.cp, notice.lapses)).or_default().push((*id, notice));
        }
    }
    let (mut spare, mut booked) = (BTreeMap::<Address, Usdc>::new(), 0_u64);
    for transfer in strays.take_untied() {
        let Some((payee, amount)) = transfer.untied() else { continue };
        let (spare, mut is_covered, mut in_doubt) = (spare.entry(payee).or_default(), false, None);
        let live = holds.range((payee, transfer.at)..=(payee, transfer.at + REACH)).flat_map(|(_, holds)| holds);
        for (id, notice) in live.filter(|(_, notice)| notice.earliest <= transfer.at) {
            let (Some(trail), most) = (open.get_mut(id), -notice.entry.amt) else { continue };
            if trail.booked() != -most {
                in_doubt = trail.repair.is_none().then_some(notice.lapses + PATIENCE).or(in_doubt);
                continue;
            }
            if amount > most {
                continue;
            }
            is_covered = true;
            if trail.transfer.is_none() {
                trail.transfer = Some(Movement { net: -most, parties: vec![(payee, most)], ..transfer.clone() });
                (*spare, booked) = (spare.saturating_add(most), booked + 1);
            }
        }
        let (check, subject) = (Check::TransferHasReceipt, Subject::payment(transfer.id, None));
        let detail = format!("the float paid {amount} to {payee} with no nonce, and no hold is booked at its most");
        match in_doubt {
            _ if is_covered && amount <= *spare => *spare = spare.saturating_sub(amount),
            _ if before_books.contains(&transfer.id) => {}
            // The gateway must wait for a final block, so its time runs from then.
            Some(due) if chain.is_some_and(|chain| chain.final_time < due) => findings.pending(check, subject, detail),
            Some(due) => findings.owed(check, subject, due, detail),
            None => strays.push(transfer),
        }
    }
    if booked > 0 {
        let booked = counted(booked, "payment");
        findings.report.notes.push(format!("booked at the most, since the chain ties no transfer to it: {booked}"));
    }
}
