//! The result of an attempt, for the caller that made it and for any that repeats its key.

use std::sync::Arc;
use std::time::Duration;

use tab_client::Paid;
use tab_core::Timestamp;
use tab_ledger::HoldId;

use super::Answer;
use super::order::Order;
use crate::jobs::For;
use crate::store::{Attempt, Goods, Payment, PaymentKey, PaymentState, Purpose, SellerReply};
use crate::{Code, Fault, Gateway};

const OWNER_POLL: Duration = Duration::from_millis(50);

fn unknown(hold: HoldId) -> Fault {
    let sentence = "the payment may have been signed, and the ledger has not yet shown what became of it; \
        its hold stays, and repeating the same idempotencyKey later gives the result";
    Code::OutcomeUnknown.because(sentence).about(hold)
}

impl Gateway {
    /// What the order's key remembers, once no other instance is working on it.
    ///
    /// The caller holds the key's lock, so nothing on this instance is.
    pub(super) async fn remembered(&self, order: &Order) -> Result<Option<Attempt>, Fault> {
        let Some(key) = &order.key else { return Ok(None) };
        loop {
            let Some(attempt) = self.parts.store.attempts(order.tab, vec![key.clone()], self.now()).await?.remove(key)
            else {
                return Ok(None);
            };
            if attempt.fingerprint != order.fingerprint {
                let sentence = "this idempotencyKey was used for another request in the last 24 hours; use a new one";
                return Err(Code::IdempotencyConflict.because(sentence));
            }
            if !self.is_busy_elsewhere(attempt.owner.as_ref()).await? {
                return Ok(Some(attempt));
            }
            self.sleep(OWNER_POLL).await;
        }
    }

    /// Turns an attempt into its reply, asking the ledger if its payment is still in doubt.
    pub(super) async fn conclude(
        self: &Arc<Self>,
        order: &Order,
        Attempt { started, answered, reply, .. }: Attempt,
        payment: Option<Payment>,
    ) -> Result<Answer, Fault> {
        let Some(mut payment) = payment else { return self.hand_over(order, None, reply).await };
        let Purpose::Spend { hold, .. } = payment.purpose else {
            return Err(Code::Internal.because("the key's payment is no spend"));
        };
        let (answered, says_paid) = (answered.unwrap_or(started), reply.as_ref().is_some_and(SellerReply::says_paid));
        // It is all that the caller can learn of why a payment failed, such as a float that is empty.
        let with_reply = |fault: Fault| match &reply {
            Some(SellerReply { status, reason, .. }) => Fault {
                error: format!("the seller answered {status}; {fault}"),
                seller_reason: reason.clone(),
                ..fault
            },
            None => fault,
        };
        if payment.state == PaymentState::Open && !says_paid {
            payment = self.outcome(&payment, answered).await.ok_or_else(|| with_reply(unknown(hold)))?;
        }
        let receipt_seq = match (payment.receipt, payment.state) {
            (Some(receipt), _) => self.published(order.tab, receipt, self.limits().receipt_wait).await,
            (None, PaymentState::Open) => None,
            // The seller delivered, and let the payment expire.
            (None, _) if says_paid => return self.hand_over(order, None, reply).await,
            (None, _) => {
                let sentence = "the payment expired unused, and cost nothing; to try again, use a new idempotencyKey";
                return Err(with_reply(Code::NotPaid.because(sentence).about(hold)));
            }
        };
        let paid = Paid {
            amount: payment.ticket.amount,
            seller: payment.ticket.payee,
            hold_id: hold.to_string(),
            receipt_seq,
            transaction_id: payment.ticket.id,
            elapsed_ms: u64::try_from(answered.since(started).as_millis()).unwrap_or(u64::MAX),
        };
        self.hand_over(order, Some(paid), reply).await
    }

    /// Loads the goods that a key left in the store, once there is room for them.
    async fn hand_over(
        &self,
        order: &Order,
        paid: Option<Paid>,
        mut reply: Option<SellerReply>,
    ) -> Result<Answer, Fault> {
        if let (Some(key), Some(SellerReply { goods, .. })) = (&order.key, &mut reply)
            && let Goods::Stored(size) = *goods
        {
            let mut share = self.replies.share(Some(order.tab));
            share.wait_for(size).await;
            if let Some(Goods::Here { headers, body }) = self.parts.store.goods(order.tab, key).await? {
                *goods = Goods::Here { headers, body: share.keep_for(body) };
            }
        }
        Ok(Answer::delivered(paid, reply))
    }

    /// Asks the ledger once, and then waits for the jobs, which find any number of payments in one request.
    async fn outcome(self: &Arc<Self>, payment: &Payment, answered: Timestamp) -> Option<Payment> {
        let (key, is_known) = (payment.key(), |payment: &Payment| payment.state != PaymentState::Open);
        let asked = self.within(self.limits().lookup_timeout, self.reconcile(payment, For::Caller)).await;
        if let Some(known) = asked.and_then(Result::ok).filter(is_known) {
            return Some(known);
        }
        let booked = || async { self.parts.store.payments(vec![key]).await.ok()?.remove(&key).filter(is_known) };
        self.poll(self.limits().outcome_wait.saturating_sub(self.now().since(answered)), booked).await
    }

    pub(super) async fn payment_of(&self, attempt: &Attempt) -> Result<Option<Payment>, Fault> {
        let Some(key) = attempt.payment.map(PaymentKey::Out) else { return Ok(None) };
        let payment = self.parts.store.payments(vec![key]).await?.remove(&key);
        payment.map(Some).ok_or_else(|| Code::Internal.because(format!("payment {key} is missing from the store")))
    }
}
