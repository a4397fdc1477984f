//! The spend leg: ask, check, reserve, pay, commit.

mod order;
mod outcome;
mod reply;
mod reserve;

use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
pub(crate) use order::{fingerprint, is_hop_header, is_payment_header};
use tab_client::{Quote, SpendReply, SpendRequest};
use tab_core::{AccountId, Address, Timestamp, Usdc};
use tab_ledger::{Purchase, Refusal};
use tab_x402::{Challenge, ChallengeLimits, Offer, Rail, Request, Response, TransportError, exchange};

use self::order::Order;
use self::reserve::{Held, Reserved, Verdict};
use crate::books::{Draft, Needs};
use crate::store::{Attempt, Payment, PaymentKey};
use crate::{Code, Fault, Gateway};

/// A payment with less life than this could not be settled: a Hedera node refuses it in its last 10 s.
const LEAST_LIFE: Duration = Duration::from_secs(12);

/// Who is asking to spend.
#[derive(Clone)]
pub enum Caller {
    /// Somebody with this bearer token.
    Bearer(String),
    /// Somebody who needs none.
    Trusted,
}

/// What the seller said to the request without payment.
enum Asked {
    Free(Response),
    Priced(Box<Request>, Arc<Offer>, Arc<dyn Rail>),
}

/// How far one pass at an order got.
enum Pass {
    Refused(Refusal, Usdc),
    Attempted(Attempt, Option<Box<Payment>>),
    /// Another instance took the idempotency key meanwhile.
    KeyTaken,
}

impl Order {
    fn purchase(&self, offer: &Offer) -> Purchase {
        Purchase { seller: offer.payee(), price: offer.price().to_usdc(), max: self.max }
    }
}

impl Gateway {
    /// Makes a request of a seller, and pays if it asks and the rules allow. A caller that hangs up cancels nothing.
    pub async fn spend(self: &Arc<Self>, request: SpendRequest, caller: Caller) -> Result<SpendReply, Fault> {
        let order = Order::read(request)?;
        let fill = |gateway: Arc<Self>| async move {
            let (tab, started) = (order.tab, gateway.now());
            let answer = gateway.fill(order, caller, started).await;
            gateway.meters.note_spend(tab, &answer, gateway.now().since(started));
            answer
        };
        self.detached(fill).await
    }

    async fn fill(self: &Arc<Self>, order: Order, caller: Caller, started: Timestamp) -> Result<SpendReply, Fault> {
        let (frozen, _) = self.authorize(&order, caller).await?;
        let _admitted = self.spends.admit(order.tab, self.limits(), started)?;
        let key_lock = match &order.key {
            Some(key) => Some(self.keys.lock((order.tab, key.clone())).await),
            None => None,
        };
        let (attempt, payment) = loop {
            if let Some(attempt) = self.remembered(&order).await? {
                let payment = self.payment_of(&attempt).await?;
                break (attempt, payment);
            }
            match self.pass(&order, frozen.clone(), started).await? {
                Pass::Refused(refusal, available) => return Ok(reply::refused(refusal, available)),
                Pass::Attempted(attempt, payment) => break (attempt, payment.map(|payment| *payment)),
                Pass::KeyTaken => {}
            }
        };
        drop(key_lock);
        self.conclude(order.tab, attempt, payment).await
    }

    /// Checks the token. Returns the refusal of a frozen tab, and what the tab can spend.
    async fn authorize(self: &Arc<Self>, order: &Order, caller: Caller) -> Result<(Option<Refusal>, Usdc), Fault> {
        self.change(order.tab, Needs::default(), move |draft| match &caller {
            Caller::Bearer(token) if !draft.snapshot().secrets.accepts(token) => Err(Code::Unauthorized
                .because("that is not this tab's token; the operator can issue one with `tab tabs token`")),
            _ => Ok((draft.book().check_not_frozen().err(), draft.snapshot().available(draft.now))),
        })
        .await
    }

    async fn pass(self: &Arc<Self>, order: &Order, frozen: Option<Refusal>, started: Timestamp) -> Result<Pass, Fault> {
        if let Some(refusal) = frozen {
            let refuse = move |draft: &mut Draft| {
                reserve::refuse(draft, &refusal, None, &[]).map(|available| Pass::Refused(refusal.clone(), available))
            };
            return self.change(order.tab, Needs::default(), refuse).await;
        }
        self.check_not_paused().await?;
        let (request, offer, rail) = match self.ask(order).await? {
            Asked::Free(response) => return self.remember_free(order, response, started).await,
            Asked::Priced(request, offer, rail) => (request, offer, rail),
        };
        let held = match self.reserve(order, (Arc::clone(&offer), Arc::clone(&rail)), started).await? {
            Reserved::Held(held) => held,
            Reserved::Refused(refusal, available) => return Ok(Pass::Refused(refusal, available)),
            Reserved::KeyTaken => return Ok(Pass::KeyTaken),
        };
        let payment = match self.sign(order, &held, offer, &*rail).await {
            Ok(payment) => payment,
            Err(fault) => {
                self.forget(order).await;
                return Err(fault.about(held.id));
            }
        };
        // From here on the money may have moved, whatever fails.
        let response = exchange::pay(&*self.parts.sellers, *request, payment).await.ok();
        self.commit(order, &held, response).await.map_err(|_| outcome::unknown(held.id))
    }

    async fn ask(self: &Arc<Self>, order: &Order) -> Result<Asked, Fault> {
        self.ledger_clock.check_started()?;
        let limits = self.limits();
        let asking = exchange::ask(&*self.parts.sellers, order.request.clone(), limits.redirects);
        let timed_out = || Err(TransportError::NoReply(format!("no answer in {:?}", limits.seller_timeout)));
        let (request, response) = match self.within(limits.seller_timeout, asking).await.unwrap_or_else(timed_out) {
            Ok(asked) => asked,
            Err(TransportError::Forbidden(why)) => return Err(Code::UrlNotAllowed.because(why)),
            Err(error) => {
                return Err(Code::SellerUnreachable
                    .because(format!("the seller could not be asked, and nothing was paid: {error}")));
            }
        };
        if response.status != StatusCode::PAYMENT_REQUIRED {
            return Ok(Asked::Free(response));
        }
        let challenge = Challenge::read(
            &response,
            ChallengeLimits { bytes: limits.challenge_bytes, offers: limits.challenge_offers },
        )?;
        let unlisted = self.unlisted_payees(order.tab, &challenge).await?;
        let (offer, rail) = challenge.choose_avoiding(&self.parts.rails, &unlisted)?;
        Ok(Asked::Priced(request.into(), offer.into(), rail))
    }

    /// A seller on both networks has an account on each, and the tab may be allowed only one.
    async fn unlisted_payees(self: &Arc<Self>, tab: AccountId, challenge: &Challenge) -> Result<Vec<Address>, Fault> {
        let offers = |hedera: bool| challenge.payees().any(|payee| payee.hedera().is_some() == hedera);
        if !(offers(true) && offers(false)) {
            return Ok(Vec::new());
        }
        let payees: Vec<_> = challenge.payees().collect();
        self.change(tab, Needs::default(), move |draft| {
            Ok(payees.iter().copied().filter(|payee| draft.book().check_allowlist(*payee).is_err()).collect())
        })
        .await
    }

    async fn remember_free(
        self: &Arc<Self>,
        order: &Order,
        response: Response,
        started: Timestamp,
    ) -> Result<Pass, Fault> {
        // Nothing was paid, and a seller that is only busy or down must not stay so for a day under this key.
        let may_pass = response.status.is_server_error()
            || matches!(response.status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS);
        let (fingerprint, answered, reply) = (order.fingerprint, Some(self.now()), Some(response.into()));
        let attempt = Attempt { fingerprint, started, taken: self.now(), answered, payment: None, owner: None, reply };
        let Some(key) = order.key.clone().filter(|_| !may_pass) else { return Ok(Pass::Attempted(attempt, None)) };
        self.change(order.tab, Needs { key: Some(key.clone()), ..Needs::default() }, move |draft| {
            if draft.attempt(&key).is_some() {
                return Ok(Pass::KeyTaken);
            }
            draft.set_attempt(&key, Some(attempt.clone()));
            Ok(Pass::Attempted(attempt.clone(), None))
        })
        .await
    }

    /// Signs once the hold has reached consensus. After an error, no signature exists outside this process.
    async fn sign(
        &self,
        order: &Order,
        held: &Held,
        offer: Arc<Offer>,
        rail: &dyn Rail,
    ) -> Result<tab_x402::Payment, Fault> {
        let latest = held.ticket.deadline - LEAST_LIFE;
        let patience = latest.since(self.now()).min(self.limits().hold_timeout);
        if self.published(order.tab, held.i, patience).await.is_none() || self.now() > latest {
            let sentence = "the hold did not reach consensus in time, so nothing was signed; try again";
            return Err(Code::ConsensusUnavailable.because(sentence));
        }
        let offer = Arc::into_inner(offer).ok_or_else(|| Code::Internal.because("the offer is still shared"))?;
        rail.sign(offer, &held.ticket)
            .await
            .map_err(|error| Code::Internal.because(format!("nothing was signed: {error}")))
    }

    /// Frees the key of an attempt that signed nothing. If this fails, a repeat ends as `NOT_PAID`.
    async fn forget(self: &Arc<Self>, order: &Order) {
        let Some(key) = order.key.clone() else { return };
        let forget = move |draft: &mut Draft| {
            draft.set_attempt(&key, None);
            Ok(())
        };
        drop(self.change(order.tab, Needs::default(), forget).await);
    }

    /// Stores the seller's reply and, if the seller says that it was paid, the debit. The reconciler checks its word.
    async fn commit(self: &Arc<Self>, order: &Order, held: &Held, response: Option<Response>) -> Result<Pass, Fault> {
        let says_paid = |response: &Response| {
            response.status.is_success() || exchange::settlement(response).is_some_and(|settled| settled.success)
        };
        let (id, key, paid) = (held.ticket.id, order.key.clone(), response.as_ref().is_some_and(says_paid));
        let attempt = Attempt {
            answered: Some(self.now()),
            owner: None,
            reply: response.map(Into::into),
            ..held.attempt.clone()
        };
        self.change(order.tab, Needs::payment(PaymentKey::Out(id)), move |draft| {
            // While nothing can be stamped the reply is still kept, and the ledger brings the debit later.
            if paid && draft.gateway.ledger_clock.check(draft.now).is_ok() {
                draft.debit(id)?;
            }
            if let Some(key) = &key {
                draft.set_attempt(key, Some(attempt.clone()));
            }
            Ok(Pass::Attempted(attempt.clone(), Some(draft.own_payment(PaymentKey::Out(id))?.into())))
        })
        .await
    }

    /// Asks the seller's price and applies the rules. It reserves and publishes nothing.
    pub async fn quote(self: &Arc<Self>, request: SpendRequest, caller: Caller) -> Result<Quote, Fault> {
        let order = Order::read(request)?;
        let (frozen, available) = self.authorize(&order, caller).await?;
        let _admitted = self.spends.admit(order.tab, self.limits(), self.now())?;
        let quote = |price, seller, available, refusal: Option<Refusal>| Quote {
            affordable: refusal.is_none(),
            price,
            seller,
            available,
            status: None,
            would_refuse: refusal.map(reply::explained),
        };
        if frozen.is_some() {
            return Ok(quote(None, None, available, frozen));
        }
        self.check_not_paused().await?;
        let offer = match self.ask(&order).await? {
            Asked::Priced(_, offer, _) => offer,
            Asked::Free(Response { status, .. }) => {
                let (affordable, status) = (status.is_success(), Some(status.as_u16()));
                return Ok(Quote {
                    affordable,
                    status,
                    ..quote(affordable.then_some(Usdc::ZERO), None, available, None)
                });
            }
        };
        let (purchase, mut looked_up) = (order.purchase(&offer), None);
        loop {
            let judge = move |draft: &mut Draft| {
                Ok((reserve::judge(draft, purchase, &looked_up)?, draft.snapshot().available(draft.now)))
            };
            let (price, seller) = (purchase.price, Some(purchase.seller));
            match self.change(order.tab, Needs::default(), judge).await? {
                (Verdict::Allowed(amount), available) => {
                    return self.check_room(amount).await.map(|()| quote(price, seller, available, None));
                }
                (Verdict::Refused(refusal), available) => return Ok(quote(price, seller, available, Some(refusal))),
                (Verdict::LookUp, _) => looked_up = self.look_up(purchase.seller).await,
            }
        }
    }
}
