//! The two requests that a spend makes of its seller.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use http::{Method, StatusCode};
use tab_core::{Address, TabId, Timestamp, Usdc};
use tab_ledger::machine::{Errand, Held, Judge, Origin, Prepare, SellerReply};
use tab_ledger::{Purchase, Refusal, Seal};
use tab_x402::system::AllowedHost;
use tab_x402::{
    Challenge, ChallengeLimits, Offer, Opened, Payment, Request, Response, Scheme, TransportError, exchange,
};
use url::Url;

use super::answer::{kept, transaction_hash};
use super::order::Order;
use crate::reading::no_answer;
use crate::{Books, Code, Fault, Limits, Outlet, Reading};

pub(crate) struct Sellers {
    pub(crate) outlet: Outlet,
    pub(crate) schemes: Vec<Arc<dyn Scheme>>,
    pub(crate) books: Arc<Books>,
    pub(crate) limits: Arc<Limits>,
    /// The hosts that need no HTTPS to be believed.
    pub(crate) trusted: Vec<AllowedHost>,
}

/// Where a request without payment ended, after redirects.
pub(super) enum Reached {
    Reply(Request, Opened),
    /// The tab would not send it on.
    Barred(Errand, Refusal),
    /// A redirect led nowhere.
    Astray(TransportError),
}

/// What the seller said to the request without payment.
pub(super) enum Asked {
    Free(Opened),
    Barred(Errand, Refusal),
    Priced(Box<Priced>),
}

/// The offer that was chosen, with the request to repeat.
pub(super) struct Priced {
    pub(super) request: Request,
    pub(super) errand: Errand,
    pub(super) purchase: Purchase,
    /// How long the seller may take to answer the payment.
    pub(super) patience: Duration,
    offer: Arc<Offer>,
    scheme: Arc<dyn Scheme>,
}

impl Priced {
    pub(super) fn judge(&self, order: &Order, started: Timestamp) -> Judge {
        Judge {
            purchase: self.purchase,
            ancestry: None,
            errand: self.errand.clone(),
            fingerprint: order.fingerprint,
            started,
        }
    }

    pub(super) fn is_upto(&self) -> bool {
        self.offer.is_upto()
    }

    pub(super) fn prepare(&self) -> Prepare {
        let (offer, scheme) = (Arc::clone(&self.offer), Arc::clone(&self.scheme));
        Arc::new(move |now, seed| scheme.prepare(&offer, now, seed).map_err(|error| error.0))
    }

    pub(super) async fn sign(self, held: &Held) -> Result<Payment, Fault> {
        let offer = Arc::into_inner(self.offer).ok_or_else(|| Code::Internal.because("the offer is still shared"))?;
        self.scheme
            .sign_with_memo(offer, &held.ticket, held.seal.map(Seal::memo).unwrap_or_default())
            .await
            .map_err(|error| Code::Internal.because(format!("nothing was signed: {error}")))
    }
}

impl Sellers {
    pub(super) fn origin(&self, url: &Url) -> Origin {
        Origin::of(url, self.trusted.iter().any(|host| host.lists(url)))
    }

    pub(super) fn errand(&self, order: &Order, request: &Request) -> Errand {
        order.errand(request, self.origin(&request.url))
    }

    pub(super) fn challenge_limits(&self) -> ChallengeLimits {
        ChallengeLimits { bytes: self.limits.challenge_bytes, offers: self.limits.challenge_offers }
    }

    /// How long a seller that asks for this long may take to answer a payment.
    pub(super) fn patience(&self, asked: Duration) -> Duration {
        asked.min(self.limits.paid_timeout).max(self.limits.seller_timeout)
    }

    /// The caller has checked that the tab would send to the order's own host.
    pub(super) async fn ask(&self, order: &Order) -> Result<Asked, Fault> {
        self.books.clock.check_started()?;
        let patience = self.limits.seller_timeout;
        let asking = async {
            let opened = self.outlet.open(order.request.clone(), patience).await.map_err(unasked)?;
            let (request, opened) = match self.follow(order, order.request.clone(), opened).await? {
                Reached::Barred(errand, refusal) => return Ok(Asked::Barred(errand, refusal)),
                Reached::Astray(error) => return Err(unasked(error)),
                Reached::Reply(_, opened) if opened.status != StatusCode::PAYMENT_REQUIRED => {
                    return Ok(Asked::Free(opened));
                }
                Reached::Reply(request, opened) => (request, opened),
            };
            if order.is_streamed && [Method::HEAD, Method::OPTIONS].contains(&request.method) {
                return Err(Code::BadRequest
                    .because(format!("the seller put a price on {}, and the pay URL pays for none", request.method)));
            }
            let challenge = Challenge::read(&self.read(order.tab, opened).await, self.challenge_limits())?;
            let errand = self.errand(order, &request);
            let (offer, scheme) = self.choose(order.tab, challenge, &errand.origin).await?;
            let (purchase, patience) = (purchase(&offer, order.max), self.patience(offer.patience()));
            Ok(Asked::Priced(Priced { request, errand, purchase, patience, offer: offer.into(), scheme }.into()))
        };
        self.books.host.within(patience, asking).await.unwrap_or_else(|| Err(unasked(no_answer(patience))))
    }

    /// Follows a reply's redirects, with no payment, as far as the tab's lists allow.
    pub(super) async fn follow(
        &self,
        order: &Order,
        mut request: Request,
        mut opened: Opened,
    ) -> Result<Reached, Fault> {
        let mut left = self.limits.redirects;
        while let Some(next) = exchange::redirected(&request, opened.status, &opened.headers) {
            let Some(fewer) = left.checked_sub(1) else {
                let too_many = format!("the seller redirected more than {} times", self.limits.redirects);
                return Ok(Reached::Astray(TransportError::NoReply(too_many)));
            };
            let origin = self.origin(&next.url);
            if let Some(refusal) = self.books.look(order.tab, move |tab, _| Ok(tab.refusal_unasked(&origin))).await? {
                return Ok(Reached::Barred(self.errand(order, &next), refusal));
            }
            match self.outlet.open(next.clone(), self.limits.seller_timeout).await {
                Ok(reply) => (left, request, opened) = (fewer, next, reply),
                Err(error) => return Ok(Reached::Astray(error)),
            }
        }
        Ok(Reached::Reply(request, opened))
    }

    /// As much of a body as may be kept.
    pub(super) async fn read(&self, tab: TabId, opened: Opened) -> Response {
        Reading(&self.outlet, tab, self.limits.seller_timeout).finish(opened).await
    }

    /// A seller on several networks has an account on each, and the tab may be allowed only one.
    pub(super) async fn choose(
        &self,
        tab: TabId,
        challenge: Challenge,
        origin: &Origin,
    ) -> Result<(Offer, Arc<dyn Scheme>), Fault> {
        let ((networks, payees), origin): ((BTreeSet<_>, Vec<_>), _) = (challenge.payees().unzip(), origin.clone());
        let mut unlisted = Vec::<Address>::new();
        if networks.len() > 1 {
            let look = self.books.look(tab, move |tab, _| {
                let is_unlisted =
                    |payee: &Address| tab.book.check_allowlist(*payee).is_err() && !tab.hosts.admit(&origin);
                Ok(payees.iter().copied().filter(is_unlisted).collect())
            });
            unlisted = look.await?;
        }
        challenge.refresh(&self.schemes).await;
        Ok(challenge.choose_avoiding(&self.schemes, &unlisted)?)
    }

    /// The reply, with the hash of the transaction that it names.
    pub(super) async fn pay(
        &self,
        tab: TabId,
        request: Request,
        payment: Payment,
        patience: Duration,
    ) -> (Option<SellerReply>, Option<[u8; 32]>) {
        let Ok(response) = exchange::pay(&Reading(&self.outlet, tab, patience), request, payment).await else {
            return (None, None);
        };
        let hash = transaction_hash(&response.headers);
        (Some(SellerReply { reason: exchange::reason(&response), ..kept(response) }), hash)
    }
}

pub(super) fn purchase(offer: &Offer, max: Option<Usdc>) -> Purchase {
    Purchase { seller: offer.payee(), price: offer.price().to_usdc(), max, vouched: None }
}

pub(super) fn unasked(error: TransportError) -> Fault {
    match error {
        TransportError::Forbidden(why) => Code::UrlNotAllowed.because(why),
        _ => Code::SellerUnreachable.because(format!("the seller could not be asked, and nothing was paid: {error}")),
    }
}
