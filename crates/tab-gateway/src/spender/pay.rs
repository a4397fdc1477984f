//! The pay URL: buy, pay, book the debit when the reply's headers come, and pass the body on as it does.

use std::sync::Arc;

use http::StatusCode;
use tab_client::v2::Refused;
use tab_core::{Timestamp, Usdc};
use tab_ledger::machine::{Attempt, Goods, PaymentRow, Purpose, RefuseUnasked, Repeat, SellerReply, Standing, Verdict};
use tab_x402::{Opened, Response};
use tokio::sync::oneshot;

use super::answer::{explained, heard};
use super::buy::{Bought, Signed};
use super::order::Order;
use super::present::{Presenting, Relayed, about, relay};
use super::pump::{Pump, Sequel};
use super::{PayRequest, Spender};
use crate::meters::Ended;
use crate::{Actor, Code, Fault};

const STILL_OUT: &str = " A payment for this very request was signed earlier and is still out: the seller can take it \
    until it expires, and `tab purchases` will say if it did.";
const SIGNED: &str = "this try paid nothing, since a payment was already signed for this request or an equal one; \
    `tab purchases` shows what became of that. To buy again, make a new call that is no retry, with a new \
    Idempotency-Key if it has one";
const NOT_PAID: &str = "this key's payment expired unused, and cost nothing; to try again, use a new Idempotency-Key";

pub enum Passed {
    /// A rule fired, and the caller can still spend this much.
    Refused(Refused, Usdc),
    Reply(Box<Relayed>),
}

/// An answer, with the work that feeds its body.
type Begun = (Passed, Option<Pump>);

impl Spender {
    /// Makes a request of a seller, and pays if it asks and the rules allow. A caller that hangs up is still charged.
    pub async fn pay(self: &Arc<Self>, request: PayRequest) -> Result<Passed, Fault> {
        let (mut order, this, (answer, answered)) =
            (Order::of_call(request, &self.requests)?, Arc::clone(self), oneshot::channel());
        drop(self.host.detach(async move {
            let (tab, started, mut admitted) = (order.tab, this.host.now(), None);
            let begun = async {
                let standing = this.authorize(&mut order).await?;
                admitted = Some(this.throttle.admit(tab, &this.limits, started)?);
                // Boxed, so that a long stream does not keep the memory that this takes.
                Box::pin(this.begin(&order, &standing, started)).await
            };
            let (passed, pump) =
                begun.await.map_or_else(|fault| (Err(fault), None), |(passed, pump)| (Ok(passed), pump));
            this.meters.note_spend(tab, passed.as_ref().map(ended), this.host.now().since(started));
            drop((order, answer.send(passed)));
            if let Some(pump) = pump {
                this.pump(tab, pump).await;
            }
            drop(admitted);
            Ok(())
        }));
        answered.await.map_err(|_| Code::OutcomeUnknown.because("the gateway stopped before it finished"))?
    }

    async fn begin(&self, order: &Order, standing: &Standing, started: Timestamp) -> Result<Begun, Fault> {
        let lock = self.repeats.lock(order).await;
        // It goes round again only if another instance takes the idempotency key first.
        let presenting = loop {
            let earlier = self.repeats.recall(order).await?;
            let seen = earlier.as_ref().and_then(|(attempt, _)| attempt.payment);
            if let Some((attempt, row)) = earlier {
                match (attempt.repeat(row.as_ref(), order.call, self.host.now()), row) {
                    (Repeat::Buy, _) => {}
                    (Repeat::Resend(resend), Some(row)) => {
                        let again = self.again(order, attempt, row, resend).await?;
                        let errand = self.sellers.errand(order, &again.request);
                        match self.books.run(order.tab, Actor::Caller, RefuseUnasked(errand)).await? {
                            Verdict::Refused(refusal, left) => {
                                let mut refused = explained(refusal);
                                refused.guidance += STILL_OUT;
                                return Ok((Passed::Refused(refused, left), None));
                            }
                            _ => break again,
                        }
                    }
                    (Repeat::Replay, row) => return self.replay(order, attempt, row, standing.available).await,
                    (Repeat::AlreadySigned | Repeat::Resend(_), row) => {
                        return Err(about(Code::AlreadySigned.because(SIGNED), row.as_ref()));
                    }
                    (Repeat::NotPaid, row) => return Err(about(Code::NotPaid.because(NOT_PAID), row.as_ref())),
                }
            }
            match self.buy(order, standing, seen, started).await? {
                Bought::Refused(refusal, left) => return Ok((Passed::Refused(explained(refusal), left), None)),
                Bought::KeyTaken if order.call.is_some() => return Err(Code::AlreadySigned.because(SIGNED)),
                Bought::KeyTaken => {}
                Bought::Free(opened) => {
                    let attempt = self.repeats.free(order, heard(opened.status, &opened.headers), started);
                    let sequel =
                        Sequel { attempt, payment: None, key: lock.and_then(|lock| Some((order.key.clone()?, lock))) };
                    return Ok(streamed(relay(opened, sequel, self.limits.seller_timeout, standing.available)));
                }
                Bought::Signed(signed) => {
                    let Signed { held, request, payment, patience } = *signed;
                    break Presenting { attempt: held.attempt, row: held.row, request, payment, patience };
                }
            }
        };
        self.present(order, presenting, lock, standing.available).await.map(streamed)
    }

    async fn replay(
        &self,
        order: &Order,
        mut attempt: Attempt,
        payment: Option<PaymentRow>,
        available: Usdc,
    ) -> Result<Begun, Fault> {
        self.repeats.handle_goods(order.tab, order.key.as_ref(), &mut attempt).await?;
        let Some(SellerReply { status, goods: Goods::Here { headers, body }, .. }) = attempt.reply else {
            let sentence =
                "this Idempotency-Key's request was answered, and the reply was not kept; to buy again, use a new one";
            return Err(about(Code::AlreadySigned.because(sentence), payment.as_ref()));
        };
        let status = StatusCode::from_u16(status).map_err(|error| Code::Internal.because(error))?;
        let headers =
            headers.into_iter().filter_map(|(name, value)| Some((name.try_into().ok()?, value.try_into().ok()?)));
        let Opened { status, headers, body, .. } =
            Response { status, headers: headers.collect(), body, cut: None }.into();
        Ok((Passed::Reply(Relayed { status, headers, body, payment, available, may_retry: false }.into()), None))
    }
}

fn streamed((reply, pump): (Relayed, Pump)) -> Begun {
    (Passed::Reply(reply.into()), Some(pump))
}

fn ended(passed: &Passed) -> Ended {
    match passed {
        Passed::Refused(refused, _) => Ended::Refused(refused.rule),
        Passed::Reply(reply) => match &reply.payment {
            // An `upto` payment has no debit until a block shows it, even when all has gone well.
            Some(row @ PaymentRow { ticket, purpose: Purpose::Spend { hold, .. }, receipt, .. })
                if receipt.is_some() || (ticket.upto && reply.status.is_success()) =>
            {
                Ended::Paid(row.amount(), ticket.payee, hold.to_string())
            }
            Some(_) => Ended::Held,
            None => Ended::Free,
        },
    }
}
