//! Transfers that may be `upto` payments, and that the chain ties to no nonce. Each such payment is booked at its most.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::Duration;

use tab_core::chain::LONGEST_SEALED_LIFE;
use tab_core::{Address, PaymentId, Timestamp};
use tab_ledger::{Cover, Movement};

use super::trail::{Notice, Trail};
use super::{ChainCut, Strays};
use crate::findings::Findings;
use crate::print::counted;
use crate::{Check, PATIENCE, Subject};

/// No hold that a transfer can be under lapses later than this after it.
const REACH: Duration = LONGEST_SEALED_LIFE.saturating_add(Duration::from_secs(60));

/// What a payee's transfers so far have left.
#[derive(Default)]
struct Payee {
    cover: Cover,
    /// The holds that are in the cover.
    counted: BTreeSet<PaymentId>,
    /// Until when a hold that one of the transfers could be under may yet be booked.
    in_doubt: Option<Timestamp>,
}

/// Holds those transfers against the `upto` holds that have none.
///
/// Each hold that is booked at its most needs a transfer of its own, made while it was live. Each transfer needs such
/// a hold that is live and for no less, and must fit in its payee's cover.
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
    let (mut payees, mut booked) = (BTreeMap::<Address, Payee>::new(), 0_u64);
    for transfer in strays.take_untied() {
        let Some((to, amount)) = transfer.untied() else { continue };
        let (payee, mut is_covered, mut is_given) = (payees.entry(to).or_default(), false, false);
        let live = holds.range((to, transfer.at)..=(to, transfer.at + REACH)).flat_map(|(_, holds)| holds);
        for (id, notice) in live.filter(|(_, notice)| notice.earliest <= transfer.at) {
            let (Some(trail), most) = (open.get_mut(id), -notice.entry.amt) else { continue };
            if trail.booked() != -most {
                payee.in_doubt = payee.in_doubt.max(trail.repair.is_none().then_some(notice.lapses + PATIENCE));
                continue;
            }
            is_covered |= amount <= most;
            if payee.counted.insert(*id) {
                payee.cover.add(most);
            }
            // Giving each to the hold that lapses first leaves none without, if that can be done at all.
            if !is_given && trail.transfer.is_none() {
                trail.transfer = Some(Movement { net: -most, parties: vec![(to, most)], ..transfer.clone() });
                (is_given, booked) = (true, booked + 1);
            }
        }
        let (check, subject) = (Check::TransferHasReceipt, Subject::payment(transfer.id, None));
        let detail = format!("the float paid {amount} to {to} with no nonce, and no hold is booked at its most");
        match payee.in_doubt.filter(|due| transfer.at < *due) {
            _ if strays.lost.contains_key(&transfer.id) => strays.push(transfer),
            _ if is_covered && payee.cover.fits(amount) => payee.cover.take(amount),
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
