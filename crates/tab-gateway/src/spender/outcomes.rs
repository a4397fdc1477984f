//! Whether an attempt was paid, for the caller that made it and for any that repeats its key.

use std::sync::Arc;

use tab_client::Paid;
use tab_core::Timestamp;
use tab_ledger::machine::{Attempt, PaymentRow, Purpose, SellerReply};

use crate::{Books, Code, Fault, Host, Journal, Limits, Reconciler};

const UNKNOWN: &str = "the payment may have been signed, and the ledger has not yet shown what became of it; \
    its hold stays, and repeating the same idempotencyKey later gives the result";
const NOT_PAID: &str = "the payment expired unused, and cost nothing; to try again, use a new idempotencyKey";

pub(crate) struct Outcomes {
    pub(crate) host: Host,
    pub(crate) limits: Arc<Limits>,
    pub(crate) books: Arc<Books>,
    pub(crate) journal: Arc<Journal>,
    pub(crate) reconciler: Arc<Reconciler>,
}

impl Outcomes {
    /// The payment that an attempt made, if it made one. It asks the ledger about one that is in doubt.
    pub(super) async fn paid(&self, attempt: &Attempt, row: Option<PaymentRow>) -> Result<Option<Paid>, Fault> {
        let Some(mut row @ PaymentRow { purpose: Purpose::Spend { hold, .. }, .. }) = row else { return Ok(None) };
        let (answered, reply) = (attempt.answered.unwrap_or(attempt.started), attempt.reply.as_ref());
        let says_paid = reply.is_some_and(SellerReply::says_paid);
        // The seller's word is all that the caller can learn of why a payment failed, such as a float that is empty.
        let failure = |code: Code, sentence| {
            let said = reply.map(|reply| format!("the seller answered {}; ", reply.status)).unwrap_or_default();
            Fault {
                seller_reason: reply.and_then(|reply| reply.reason.clone()),
                ..code.because(said + sentence).about(hold)
            }
        };
        if row.state.is_unknown() && !says_paid {
            row = self.await_ledger(&row, answered).await.ok_or_else(|| failure(Code::OutcomeUnknown, UNKNOWN))?;
        }
        let receipt_seq = match (row.receipt, row.state) {
            (Some(_), _) if self.books.house.publish.is_sealed() => None,
            (Some(receipt), _) => self.journal.published(row.tab, receipt, self.limits.receipt_wait).await,
            (None, state) if state.is_unknown() => None,
            // The seller delivered, and let the payment expire.
            (None, _) if says_paid => return Ok(None),
            (None, _) => return Err(failure(Code::NotPaid, NOT_PAID)),
        };
        let elapsed_ms = u64::try_from(answered.since(attempt.started).as_millis()).unwrap_or(u64::MAX);
        let (amount, seller, transaction_id) = (row.amount(), row.ticket.payee, row.ticket.id);
        let held = row.ticket.upto && row.state.is_unknown();
        Ok(Some(Paid { amount, held, seller, hold_id: hold.to_string(), receipt_seq, transaction_id, elapsed_ms }))
    }

    /// Asks the ledger once, and then waits for the jobs, which find any number of payments in one request.
    async fn await_ledger(&self, row: &PaymentRow, answered: Timestamp) -> Option<PaymentRow> {
        let is_known = |row: &PaymentRow| !row.state.is_unknown();
        let asked = self.host.within(self.limits.lookup_timeout, self.reconciler.reconcile(row)).await;
        if let Some(known) = asked.and_then(Result::ok).filter(is_known) {
            return Some(known);
        }
        let booked = || async { self.books.payment(row.key()).await.ok()?.filter(is_known) };
        self.host.poll(self.limits.outcome_wait.saturating_sub(self.host.now().since(answered)), booked).await
    }
}
