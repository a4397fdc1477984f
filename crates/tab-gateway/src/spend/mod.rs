//! The spend leg: ask, check, reserve, pay, commit.

mod order;
mod outcome;
mod reply;
mod reserve;

use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
pub(crate) use order::{fingerprint, is_hop_header, is_payment_header, may_pass};
pub use reply::Answer;
use tab_client::{Quote, SpendRequest};
use tab_core::{AccountId, Address, Timestamp, Usdc};
use tab_ledger::{Purchase, Refusal};
use tab_x402::{Challenge, ChallengeLimits, Offer, Rail, Request, Response, TransportError, exchange};

use self::order::Order;
use self::reserve::{Held, Reserved, Verdict};
use crate::books::{Draft, Needs};
use crate::store::{Attempt, Goods, Payment, PaymentKey, SellerReply};
use crate::{Code, Fault, Gateway};

/// A payment with less life than this could not be settled: a Hedera node refuses it in its last 10 s.
const LEAST_LIFE: Duration = Duration::from_secs(12);
/// About what a key takes in the store beside its goods.
const KEY_BYTES: usize = 700;

/// Who is asking to spend.
#[derive(Clone)]
pub enum Caller {
    /// Somebody with this bearer token.
    Bearer(String),
    /// Somebody who needs none.
    Trusted,
}

impl Caller {
    fn check(&self, draft: &Draft) -> Result<(), Fault> {
        match self {
            Self::Bearer(token) if !draft.snapshot().secrets.accepts(token) => Err(Code::Unauthorized
                .because("that is not this tab's token; the operator can issue one with `tab tabs token`")),
            Self::Bearer(_) | Self::Trusted => Ok(()),
        }
    }
}

/// What the seller said to the request without payment.
enum Asked {
    Free(Response),
    Priced(Box<Request>, Arc<Offer>, Arc<dyn Rail>),
}

/// How far one pass at an order got.
enum Pass {
    Refused(Refusal, Usdc),
    Free(Attempt),
    /// The payment went to the seller, and this came back.
    Sent(Box<Held>, Option<Response>),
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
    pub async fn spend(self: &Arc<Self>, request: SpendRequest, caller: Caller) -> Result<Answer, Fault> {
        let order = Order::read(request, caller, &self.requests)?;
        let fill = |gateway: Arc<Self>| async move {
            let (tab, started) = (order.tab, gateway.now());
            let answer = gateway.fill(order, started).await;
            gateway.meters.note_spend(tab, answer.as_ref().map(|answer| &answer.reply), gateway.now().since(started));
            answer
        };
        self.detached(fill).await
    }

    async fn fill(self: &Arc<Self>, mut order: Order, started: Timestamp) -> Result<Answer, Fault> {
        let (frozen, _) = self.authorize(&mut order).await?;
        let _admitted = self.spends.admit(order.tab, self.limits(), started)?;
        let key_lock = match &order.key {
            Some(key) => Some(self.keys.lock((order.tab, key.clone())).await),
            None => None,
        };
        let (attempt, payment) = loop {
            if let Some(attempt) = self.remembered(&order).await? {
                drop(key_lock);
                let payment = self.payment_of(&attempt).await?;
                break (attempt, payment);
            }
            match self.pass(&order, frozen.is_some(), started).await? {
                Pass::Refused(refusal, available) => return Ok(Answer::refused(refusal, available)),
                Pass::Free(attempt) => break (attempt, None),
                Pass::Sent(held, response) => break self.commit(&order, *held, response, key_lock).await,
                Pass::KeyTaken => {}
            }
        };
        if let (Some(_), Some(SellerReply { goods: Goods::Here { headers, body }, .. })) = (&order.key, &attempt.reply)
        {
            self.keeper.note(KEY_BYTES + body.len() + headers.values().map(String::len).sum::<usize>()).await;
        }
        self.conclude(&order, attempt, payment).await
    }

    /// Checks the token. Returns the refusal of a frozen tab, and what the tab can spend.
    async fn authorize(self: &Arc<Self>, order: &mut Order) -> Result<(Option<Refusal>, Usdc), Fault> {
        let caller = order.caller.clone();
        let look = move |draft: &mut Draft| {
            caller.check(draft)?;
            Ok((draft.book().check_not_frozen().err(), draft.snapshot().available(draft.now)))
        };
        let standing = self.change(order.tab, Needs::default(), look).await?;
        order.move_to_tab(&self.requests).map(|()| standing)
    }

    async fn pass(self: &Arc<Self>, order: &Order, was_frozen: bool, started: Timestamp) -> Result<Pass, Fault> {
        let refuse = |draft: &mut Draft| {
            let Err(refusal) = draft.book().check_not_frozen() else { return Ok(None) };
            reserve::refuse(draft, &refusal, None, &[]).map(|available| Some(Pass::Refused(refusal, available)))
        };
        if was_frozen && let Some(refused) = self.change(order.tab, Needs::default(), refuse).await? {
            return Ok(refused);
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
        let sellers = self.reading(&*self.parts.sellers, order.tab, held.patience);
        Ok(Pass::Sent(held, exchange::pay(&sellers, *request, payment).await.ok()))
    }

    async fn ask(self: &Arc<Self>, order: &Order) -> Result<Asked, Fault> {
        self.ledger_clock.check_started()?;
        let limits = self.limits();
        let sellers = self.reading(&*self.parts.sellers, order.tab, limits.seller_timeout);
        let asking = exchange::ask(&sellers, order.request.clone(), limits.redirects);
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
        let may_pass = may_pass(response.status);
        let (fingerprint, answered, reply) = (order.fingerprint, Some(self.now()), Some(response.into()));
        let attempt = Attempt { fingerprint, started, taken: self.now(), answered, payment: None, owner: None, reply };
        let Some(key) = order.key.clone().filter(|_| !may_pass) else { return Ok(Pass::Free(attempt)) };
        self.change(order.tab, Needs { key: Some(key.clone()), ..Needs::default() }, move |draft| {
            if draft.attempt(&key).is_some() {
                return Ok(Pass::KeyTaken);
            }
            draft.set_attempt(&key, Some(attempt.clone()));
            Ok(Pass::Free(attempt.clone()))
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
    ///
    /// The caller has paid, so it gets the reply whether or not the store takes it now.
    async fn commit(
        self: &Arc<Self>,
        order: &Order,
        Held { attempt, payment: open, .. }: Held,
        response: Option<Response>,
        key_lock: impl Send + 'static,
    ) -> (Attempt, Option<Payment>) {
        let reply = response.map(|response| SellerReply { reason: exchange::reason(&response), ..response.into() });
        let (id, key, paid) = (open.ticket.id, order.key.clone(), reply.as_ref().is_some_and(SellerReply::says_paid));
        let attempt = Attempt { answered: Some(self.now()), owner: None, reply, ..attempt };
        let kept = key.map(|key| (key, attempt.clone()));
        let commit = move |draft: &mut Draft| {
            // While nothing can be stamped the reply is still kept, and the ledger brings the debit later.
            if paid && draft.gateway.ledger_clock.check(draft.now).is_ok() {
                draft.debit(id)?;
            }
            if let Some((key, attempt)) = &kept {
                draft.set_attempt(key, Some(attempt.clone()));
            }
            draft.own_payment(PaymentKey::Out(id))
        };
        let stored = self.insist((order.tab, Needs::payment(open.key())), key_lock, commit).await;
        (attempt, stored.or(Some(open)))
    }

    /// Asks the seller's price and applies the rules. It reserves and publishes nothing.
    pub async fn quote(self: &Arc<Self>, request: SpendRequest, caller: Caller) -> Result<Quote, Fault> {
        let mut order = Order::read(request, caller, &self.requests)?;
        let (frozen, available) = self.authorize(&mut order).await?;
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
                (Verdict::LookUp { is_listed }, _) => looked_up = self.look_up(purchase.seller, is_listed).await,
            }
        }
    }
}
