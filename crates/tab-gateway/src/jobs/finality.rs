//! Payments on a chain whose blocks become final long after a hold has lapsed.
//!
//! A transfer in a block that is not final counts as a seller's word does: it brings the debit, and
//! no more. Only a final block confirms a debit, reverses one, or gives headroom back.

use std::collections::BTreeSet;
use std::sync::Arc;

use tab_core::{Address, Timestamp};
use tab_ledger::Body;
use tab_x402::{Rail, RailError, Resolution, SlowLedger};
use tokio::sync::OnceCell;

use super::For;
use crate::books::Needs;
use crate::store::{Payment, PaymentState, Slice};
use crate::{Code, Fault, Gateway};

fn unavailable(error: RailError) -> Fault {
    Code::MirrorUnavailable.because(error)
}

/// One round of questions to such a chain. It asks once how far the chain is final, and only if it has to.
pub(super) struct Round<'a> {
    payer: Address,
    ledger: &'a dyn SlowLedger,
    final_time: OnceCell<Result<Timestamp, RailError>>,
}

impl<'a> Round<'a> {
    pub(super) fn of(rail: &'a dyn Rail) -> Option<Self> {
        Some(Self { payer: rail.payer(), ledger: rail.slow_ledger()?, final_time: OnceCell::new() })
    }

    async fn is_final(&self, payment: &Payment) -> Result<bool, Fault> {
        let time = self.final_time.get_or_init(|| self.ledger.final_time()).await;
        Ok(time.clone().map_err(unavailable)? > payment.ticket.expiry())
    }
}

impl Gateway {
    /// It is a job of its own, so that a node that hangs holds up nothing on Hedera.
    pub(super) async fn reconcile_chains(self: &Arc<Self>) -> Result<(), Fault> {
        for rail in &self.parts.rails {
            let Some(round) = &Round::of(&**rail) else { continue };
            let attend = |payment: Payment| async move {
                if payment.ticket.network == rail.network() {
                    self.reconcile_in(round, &payment, For::Job).await?;
                }
                Ok(())
            };
            self.each_due_payment(attend).await?;
        }
        Ok(())
    }

    pub(super) async fn reconcile_in(
        self: &Arc<Self>,
        round: &Round<'_>,
        payment: &Payment,
        whose: For,
    ) -> Result<Payment, Fault> {
        let (ticket, key) = (payment.ticket, payment.key());
        if round.is_final(payment).await? {
            return match self.final_outcome(round, payment).await? {
                Resolution::NotYet => Ok(payment.clone()),
                resolution => self.book_resolution(payment, resolution, whose).await,
            };
        }
        let can_debit = payment.state == PaymentState::Open && self.now() <= ticket.expiry();
        let glimpse = || async { round.ledger.glimpse(round.payer, &ticket).await.map_err(unavailable) };
        if !can_debit || !matches!(glimpse().await?, Resolution::Paid { .. }) {
            return Ok(payment.clone());
        }
        self.change(payment.tab, Needs::payment(key).on_behalf(whose), move |draft| {
            draft.debit(ticket.id)?;
            draft.own_payment(key)
        })
        .await
    }

    /// The float's key may have been replaced since the payment was signed, so "never" needs all that the tab has had.
    async fn final_outcome(
        &self,
        round: &Round<'_>,
        Payment { tab, ticket, .. }: &Payment,
    ) -> Result<Resolution, Fault> {
        let mut outcome = round.ledger.glimpse(round.payer, ticket).await.map_err(unavailable)?;
        if outcome != Resolution::Never {
            return Ok(outcome);
        }
        let registers = self.parts.store.messages(*tab, &["register"], Slice::after(0, u32::MAX)).await?;
        let floats = registers.into_iter().filter_map(|stored| match stored.message.body {
            Body::Register(register) => register.floats.get(&ticket.network).copied(),
            _ => None,
        });
        let mut former: BTreeSet<_> = floats.filter(|float| *float != round.payer).collect();
        while let (Resolution::Never, Some(float)) = (outcome, former.pop_first()) {
            outcome = round.ledger.glimpse(float, ticket).await.map_err(unavailable)?;
        }
        Ok(outcome)
    }
}
