//! Transfers that may be `upto` payments, and that the chain ties to no nonce. Each such payment is booked at its most.

use std::collections::{BTreeMap, BTreeSet};

use tab_core::{Address, PaymentId, Timestamp};
use tab_ledger::machine::{Observation, PaymentRow, PaymentState};
use tab_ledger::{CLOCK_LEAD, Movement};

use super::Chains;
use crate::store::movements::{self, Moved};
use crate::{Code, Fault};

/// Those of a page's untied transfers that payments can account for.
///
/// Each needs a payment to its payee, live then, and for no less. Once its block is final, that payment must be untied
/// too, and the transfer must fit in the payee's cover. The verifier accepts all that this does.
pub(crate) async fn explain(chains: &Chains, page: &[Movement], is_final: bool) -> Result<BTreeSet<PaymentId>, Fault> {
    let (mut by_payee, mut explained) = (BTreeMap::<Address, Vec<_>>::new(), BTreeSet::new());
    for (transfer, (payee, _)) in page.iter().filter_map(|transfer| Some(transfer).zip(transfer.untied())) {
        by_payee.entry(payee).or_default().push(transfer);
    }
    for (payee, transfers) in by_payee {
        explained.extend(Inquiry { chains, is_final, seen: BTreeMap::new() }.explain(payee, &transfers).await?);
    }
    Ok(explained)
}

struct Inquiry<'a> {
    chains: &'a Chains,
    is_final: bool,
    /// Whether each payment is untied, if the node could say. Each answer takes several requests, so none is asked twice.
    seen: BTreeMap<PaymentId, Option<bool>>,
}

fn had_begun(row: &PaymentRow, transfer: &Movement) -> bool {
    row.held_at() - CLOCK_LEAD <= transfer.at
}

fn is_live(row: &PaymentRow, transfer: &Movement) -> bool {
    had_begun(row, transfer) && transfer.at <= row.ticket.deadline
}

impl Inquiry<'_> {
    async fn explain(mut self, payee: Address, transfers: &[&Movement]) -> Result<Vec<PaymentId>, Fault> {
        let (store, Some((first, last))) = (&*self.chains.store, transfers.first().zip(transfers.last())) else {
            return Ok(Vec::new());
        };
        let rows = movements::upto_around(store, payee, first.at..=last.at).await?;
        let (mut booked, mut unbooked): (Vec<_>, Vec<_>) = rows.iter().partition(|row| row.check_at().is_none());
        booked.retain(|row| row.state == PaymentState::Confirmed && row.amount() == row.ticket.amount);
        unbooked.sort_by_key(|row| row.held_at());
        // One that a rebuild has booked is never looked at again, so the statement hears of it here.
        for row in &booked {
            if transfers.iter().any(|transfer| is_live(row, transfer)) && self.is_untied(row).await? {
                note_most(self.chains, row).await?;
            }
        }

        let Some(network) = rows.first().map(|row| row.ticket.network) else { return Ok(Vec::new()) };
        let mut cover = movements::cover(store, network, payee, first.height, &unbooked).await?;
        let (mut uncounted, mut explained) = (unbooked.iter().peekable(), Vec::new());
        for transfer in transfers {
            let (amount, mut is_covered) = (-transfer.net, false);
            for row in booked.iter().chain(&unbooked) {
                is_covered = is_covered
                    || (is_live(row, transfer) && amount <= row.ticket.amount && self.is_untied(row).await?);
            }
            while is_covered && self.is_final && !cover.fits(amount) {
                let Some(row) = uncounted.next_if(|row| had_begun(row, transfer)) else { break };
                if self.is_untied(row).await? {
                    cover.add(row.ticket.amount);
                }
            }
            if is_covered && (cover.fits(amount) || !self.is_final) {
                cover.take(amount);
                explained.push(transfer.id);
            } else if self.seen.values().any(Option::is_none) {
                let sentence =
                    format!("transfer {} has no nonce, and the node cannot say yet which it used", transfer.id);
                return Err(Code::MirrorUnavailable.because(sentence));
            }
        }
        Ok(explained)
    }

    /// Until blocks are final, any payment that is in doubt may be.
    async fn is_untied(&mut self, row: &PaymentRow) -> Result<bool, Fault> {
        if !self.is_final && row.check_at().is_some() {
            return Ok(true);
        }
        if !self.seen.contains_key(&row.ticket.id) {
            let seen = self.chains.observe(row, Timestamp::from_nanos(u64::MAX)).await?;
            self.seen.insert(row.ticket.id, seen.map(|seen| matches!(seen, Observation::Untied)));
        }
        Ok(self.seen.get(&row.ticket.id) == Some(&Some(true)))
    }
}

/// Tells the float's statement that a payment is booked at its most, to set against the transfers that it stands for.
pub(crate) async fn note_most(chains: &Chains, row: &PaymentRow) -> Result<(), Fault> {
    Ok(movements::record(&*chains.store, row.ticket.network, vec![Moved::most(row)], true).await?)
}
