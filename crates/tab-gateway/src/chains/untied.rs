//! Transfers that may be `upto` payments, and that the chain ties to no nonce. Each such payment is booked at its most.

use tab_core::Timestamp;
use tab_ledger::Movement;
use tab_ledger::machine::{Observation, PaymentRow, PaymentState};

use super::Chains;
use crate::store::movements::{self, Kind, Moved};
use crate::{Code, Fault};

/// Whether a payment can account for a transfer: one to that payee, live then, for no less, and with no other transfer.
///
/// Once its block is final, such a payment's nonce must have been used too.
pub(crate) async fn explain(chains: &Chains, transfer: &Movement, is_final: bool) -> Result<bool, Fault> {
    let Some((payee, amount)) = transfer.untied() else { return Ok(false) };
    let (mut is_explained, mut in_doubt) = (false, false);
    for row in movements::upto_live_at(&*chains.store, payee, transfer.at).await? {
        let is_over = row.check_at().is_none();
        if amount > row.ticket.amount || (is_over && row.amount() < row.ticket.amount) || (is_explained && !is_over) {
            continue;
        }
        if !is_final && !is_over {
            is_explained = true;
            continue;
        }
        match chains.observe(&row, Timestamp::from_nanos(u64::MAX)).await? {
            // One that a rebuild has booked is never looked at again, so the statement hears of it here.
            Some(Observation::Untied) if row.state == PaymentState::Confirmed => {
                is_explained = note_most(chains, &row).await.map(|()| true)?;
            }
            Some(Observation::Untied) => is_explained = true,
            seen => in_doubt |= seen.is_none(),
        }
    }
    if in_doubt && !is_explained {
        let sentence = format!("transfer {} has no nonce, and the node cannot say yet which it used", transfer.id);
        return Err(Code::MirrorUnavailable.because(sentence));
    }
    Ok(is_explained)
}

/// Tells the float's statement that a payment is booked at its most, to set against the transfers that it stands for.
pub(crate) async fn note_most(chains: &Chains, PaymentRow { ticket, .. }: &PaymentRow) -> Result<(), Fault> {
    let at = ticket.deadline.min(chains.host.now());
    let most = Moved { id: ticket.id.to_string(), kind: Kind::Untied, at, block: 0, amount: ticket.amount };
    Ok(movements::record(&*chains.store, ticket.network, vec![most], true).await?)
}
