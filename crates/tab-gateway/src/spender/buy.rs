//! A purchase up to its signature, from top to bottom: ask the price, take a hold, publish it, and sign.

use std::time::Duration;

use tab_core::words::ApprovalState;
use tab_core::{Address, PaymentId, TabId, Timestamp, Usdc};
use tab_ledger::Refusal;
use tab_ledger::machine::{Admit, Caller, Held, Judge, RefuseUnasked, Reserve, Standing, Verdict};
use tab_x402::{Opened, Payment, Request};

use super::Spender;
use super::order::Order;
use super::sellers::{Asked, Priced};
use crate::store::keys;
use crate::{Actor, Code, Fault, Purse};

/// A payment with less life than this could not be settled: a Hedera node refuses it in its last 10 s.
const LEAST_LIFE: Duration = Duration::from_secs(12);

pub(super) enum Bought {
    /// A rule fired, and the caller can still spend this much.
    Refused(Refusal, Usdc),
    Free(Opened),
    Signed(Box<Signed>),
    /// Another request took its key first.
    KeyTaken,
}

/// A payment that has not left this process, with the request that is to carry it.
pub(super) struct Signed {
    pub(super) held: Held,
    pub(super) request: Request,
    pub(super) payment: Payment,
    /// How long the seller may take to answer.
    pub(super) patience: Duration,
}

impl Spender {
    /// Checks the token. One that is not the tab's own may be a key's.
    pub(super) async fn authorize(&self, order: &mut Order) -> Result<Standing, Fault> {
        let mut standing = self.admit(order).await;
        if let (Err(Fault { code: Code::Unauthorized, .. }), Caller::Bearer(token)) = (&standing, &order.caller)
            && let Some((_, Some(key))) =
                keys::holder(&*self.books.store, token).await?.filter(|(tab, _)| *tab == order.tab)
        {
            order.caller = Caller::Key(key.name, token.clone());
            standing = self.admit(order).await;
        }
        let standing = standing?;
        order.claim(&self.requests).map(|()| standing)
    }

    async fn admit(&self, order: &Order) -> Result<Standing, Fault> {
        self.books
            .run(order.tab, Actor::Caller, Admit(order.caller.clone(), self.sellers.origin(&order.request.url)))
            .await
    }

    /// Buys and, if a person is asked and approves while the order waits, buys again: the old offer will have run out.
    ///
    /// `seen` is the payment that the order's idempotency key was last seen to remember.
    pub(super) async fn buy(
        &self,
        order: &Order,
        standing: &Standing,
        seen: Option<PaymentId>,
        started: Timestamp,
    ) -> Result<Bought, Fault> {
        let mut bought = self.buy_now(order, standing, seen, started).await?;
        while let Bought::Refused(refusal, left) = &bought
            && let Some(approval) = self.await_decision(order, refusal, started).await
        {
            bought = match approval.state_at(self.host.now()) {
                ApprovalState::Approved => {
                    Box::pin(self.buy_now(order, &self.admit(order).await?, seen, started)).await?
                }
                _ => Bought::Refused(approval.explain(refusal.clone(), self.host.now()), *left),
            };
        }
        Ok(bought)
    }

    async fn buy_now(
        &self,
        order: &Order,
        standing: &Standing,
        seen: Option<PaymentId>,
        started: Timestamp,
    ) -> Result<Bought, Fault> {
        let mut barred = standing.unasked.as_ref().map(|_| self.sellers.errand(order, &order.request));
        // It goes round again only if the operator changes the tab's hosts meanwhile.
        let priced = loop {
            if let Some(errand) = barred
                && let Verdict::Refused(refusal, left) =
                    self.books.run(order.tab, Actor::Caller, RefuseUnasked(errand)).await?
            {
                return Ok(Bought::Refused(refusal, left));
            }
            self.pause.check().await?;
            match self.sellers.ask(order).await? {
                Asked::Priced(priced) => break priced,
                Asked::Free(opened) => return Ok(Bought::Free(opened)),
                Asked::Barred(errand, _) => barred = Some(errand),
            }
        };
        self.brake.check()?;
        self.check_float(order.tab, priced.judge(order, started)).await?;
        let held = match self.reserve(order, &priced, seen, started).await? {
            Verdict::Allowed(held) => *held,
            Verdict::Refused(refusal, left) => return Ok(Bought::Refused(refusal, left)),
            _ => return Ok(Bought::KeyTaken),
        };
        self.purse_for(held.ticket.payee).inspect(|purse| purse.note_hold(held.ticket.amount));
        let (request, patience) = (priced.request.clone(), priced.patience);
        match self.sign(*priced, &held).await {
            Ok(payment) => Ok(Bought::Signed(Signed { held, request, payment, patience }.into())),
            Err(fault) => {
                self.repeats.forget(order, &held).await;
                Err(fault.about(held.id))
            }
        }
    }

    fn purse_for(&self, seller: Address) -> Option<&Purse> {
        self.purse.as_deref().filter(|purse| purse.pays(seller))
    }

    /// Fails if the rules would allow a purchase that the float is too short for. A refusal comes first, and asks no node.
    pub(super) async fn check_float(&self, tab: TabId, judge: Judge) -> Result<(), Fault> {
        let doubtful = self
            .purse_for(judge.purchase.seller)
            .zip(judge.purchase.price)
            .filter(|(purse, price)| !purse.seems_to_cover(*price));
        let Some((purse, price)) = doubtful else { return Ok(()) };
        match self.books.run(tab, Actor::Caller, judge).await? {
            Verdict::Refused(..) => Ok(()),
            _ => purse.check(price).await,
        }
    }

    /// Takes a hold for the offer or refuses it, first doing whatever the rules turn out to need.
    async fn reserve(
        &self,
        order: &Order,
        priced: &Priced,
        seen: Option<PaymentId>,
        started: Timestamp,
    ) -> Result<Verdict<Box<Held>>, Fault> {
        let mut reserve = Reserve {
            caller: order.caller.clone(),
            judge: priced.judge(order, started),
            prepare: priced.prepare(),
            key: order.key.clone(),
            call: order.call.map(|call| (call, seen)),
            patience: priced.patience,
            tried_close: false,
        };
        loop {
            match self.books.run(order.tab, Actor::Caller, reserve.clone()).await? {
                Verdict::LookUp { is_listed } => self.look_up(&mut reserve.judge, is_listed).await,
                Verdict::Close => reserve.tried_close = !self.closer.close_for_spend(order.tab).await?,
                verdict => return Ok(verdict),
            }
        }
    }

    pub(super) async fn look_up(&self, judge: &mut Judge, is_listed: bool) {
        judge.ancestry = Some(match &self.tracer {
            Some(tracer) => tracer.trace_seller(judge.purchase.seller, is_listed).await.map_err(|fault| fault.error),
            None => Ok(Vec::new()),
        });
    }

    /// Signs once the hold has gone as far as it must. After an error, no signature exists outside this process.
    async fn sign(&self, priced: Priced, held: &Held) -> Result<Payment, Fault> {
        let latest = held.ticket.deadline - LEAST_LIFE;
        self.journal.clear_to_sign(held, latest, self.limits.hold_timeout).await?;
        priced.sign(held).await
    }
}
