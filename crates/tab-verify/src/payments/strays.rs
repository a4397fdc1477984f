//! Outflows that no hold or settlement names: the house's own, those booked as lost, and the rest.

use std::collections::BTreeMap;

use tab_core::chain::Traits;
use tab_core::{PaymentId, Timestamp};
use tab_ledger::Movement;
use tab_ledger::export::Stray;

use super::ChainCut;
use crate::findings::Findings;
use crate::{Check, HouseOutflow, PATIENCE, Subject};

pub(crate) struct Strays {
    chain: Option<ChainCut>,
    unnamed: Vec<Movement>,
    /// What the operator booked as lost.
    pub lost: BTreeMap<PaymentId, Stray>,
    /// When a `register` first said in public that holds are published after their payments.
    pub after_since: Option<Timestamp>,
}

impl Strays {
    pub(super) fn new(chain: Option<ChainCut>) -> Self {
        Self { chain, unnamed: Vec::new(), lost: BTreeMap::new(), after_since: None }
    }

    pub(super) fn push(&mut self, transfer: Movement) {
        self.unnamed.push(transfer);
    }

    /// Takes back the transfers that may be `upto` payments. The oldest is first.
    pub(super) fn take_untied(&mut self) -> Vec<Movement> {
        let mut untied: Vec<_> = self.unnamed.extract_if(.., |transfer| transfer.untied().is_some()).collect();
        untied.sort_by_key(|transfer| transfer.at);
        untied
    }

    pub(super) fn finish(mut self, findings: &mut Findings) {
        self.unnamed.sort_by_key(|transfer| transfer.at);
        for transfer in std::mem::take(&mut self.unnamed) {
            let (id, at, amount, paid) = (transfer.id, transfer.at, -transfer.net, transfer.main_party());
            let to = paid.map(|(party, _)| party);
            // A block that is replaced can change what an `upto` payment took, after that was booked.
            let is_booked =
                |lost: &Stray| to == Some(lost.to) && (transfer.is_drawn || paid == Some((lost.to, lost.amount)));
            if transfer.is_house {
                findings.report.house_outflows.push(HouseOutflow { transaction: id, at, amount, to });
            } else if let Some(lost) = self.lost.remove(&id).filter(is_booked) {
                findings.report.lost.push(Stray { at, amount: paid.map_or(lost.amount, |(_, paid)| paid), ..lost });
            } else {
                let to = to.map(|to| format!(" to {to}")).unwrap_or_default();
                let detail = format_args!("the float paid {amount}{to}, and no hold or settlement names that payment");
                findings.owed(Check::TransferHasReceipt, Subject::payment(id, None), self.due(&transfer), detail);
            }
        }
    }

    /// Until when its hold may still be on its way.
    fn due(&self, transfer: &Movement) -> Timestamp {
        let chain = self.chain.filter(|_| transfer.id.hedera().is_none());
        let latest = transfer.at + chain.map(|chain| Traits::of(chain.network).clock_slack).unwrap_or_default();
        if transfer.is_sealed() && self.after_since.is_some_and(|since| since <= latest) {
            transfer.at + PATIENCE
        } else if chain.is_some_and(|chain| !chain.before_topics) {
            // The mirror lags, and may have yet to show the hold.
            latest
        } else {
            Timestamp::EPOCH
        }
    }
}
