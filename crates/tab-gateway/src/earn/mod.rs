//! The earn leg: any x402 buyer pays the float, the agent delivers, and the tab is credited.

mod route;
mod settler;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use async_trait::async_trait;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
pub use route::Route;
pub(crate) use route::normal_prefix;
pub use settler::{RemoteFacilitator, Settler};
use tab_core::AccountId;
use tab_hedera::{Inspected, Requirements};
use tab_x402::wire::{self, Settled};
use tab_x402::{Request, Response, Ticket, Transport};
use url::Url;

use self::settler::{Accepted, Submitted};
use crate::books::Needs;
use crate::jobs::{For, received};
use crate::spend::{fingerprint, is_hop_header, is_payment_header};
use crate::store::{Owner, Payment, PaymentKey, PaymentState, Purpose};
use crate::{Code, Fault, Gateway};

/// The header by which an agent knows that a request came through the gateway, and was paid for.
pub const SECRET_HEADER: HeaderName = HeaderName::from_static("tab-gateway-secret");
const PAYER_HEADER: HeaderName = HeaderName::from_static("tab-payer");
const PAYMENT_HEADER: HeaderName = HeaderName::from_static("tab-payment");
const PAYMENT_LIFE_SECONDS: u64 = 60;
/// How long a buyer's reply waits for the credit. After that the reconciler books it.
const CREDIT_WAIT: Duration = Duration::from_millis(500);

/// Reaches the agents that the operator named.
#[async_trait]
pub trait Upstream: Transport {
    /// Whether something listens there. It sends no request, since any request may be a delivery.
    async fn is_listening(&self, url: &Url) -> bool;
}

/// A buyer's request, with the price and the agent that its path leads to.
struct Sale {
    tab: AccountId,
    /// As the buyer sent it.
    request: Request,
    asked: Requirements,
    agent: Url,
    secret: String,
}

fn internal(error: impl std::fmt::Display) -> Fault {
    Code::Internal.because(error)
}

impl Sale {
    fn payment_required(&self, why: &str) -> Result<Response, Fault> {
        let challenge = self.asked.challenge(self.request.url.as_str(), "", why);
        let header = wire::encode_header(&challenge).map_err(internal)?;
        let headers = HeaderMap::from_iter([
            (wire::PAYMENT_REQUIRED, header),
            (CONTENT_TYPE, HeaderValue::from_static("application/json")),
        ]);
        Ok(Response { status: StatusCode::PAYMENT_REQUIRED, headers, body: challenge.to_string().into(), cut: None })
    }

    /// The buyer cannot set the gateway's own headers, and the agent never sees the payment itself.
    fn forwarded(&self, payment: &Inspected) -> Result<Request, Fault> {
        let passes =
            |name: &HeaderName| !is_hop_header(name) && !is_payment_header(name) && !name.as_str().starts_with("tab-");
        let mut headers = kept(&self.request.headers, passes);
        for (name, value) in [
            (SECRET_HEADER, self.secret.clone()),
            (PAYER_HEADER, payment.payer.to_string()),
            (PAYMENT_HEADER, payment.id.to_string()),
        ] {
            headers.insert(name, value.try_into().map_err(internal)?);
        }
        Ok(Request { url: self.agent.clone(), headers, ..self.request.clone() })
    }
}

fn kept(headers: &HeaderMap, passes: impl Fn(&HeaderName) -> bool) -> HeaderMap {
    headers.iter().filter(|(name, _)| passes(name)).map(|(name, value)| (name.clone(), value.clone())).collect()
}

/// The agent's reply is served from the gateway's origin, so only headers that describe its body pass.
fn passed_on(reply: Response) -> Response {
    let names = "content-type content-encoding content-language content-disposition content-range etag last-modified location retry-after";
    Response { headers: kept(&reply.headers, |name| names.split(' ').any(|passed| name == passed)), ..reply }
}

fn failure(fault: &Fault) -> Result<Response, Fault> {
    let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
    Ok(Response {
        status: fault.code.status(),
        headers,
        body: serde_json::to_vec(fault).map_err(internal)?.into(),
        cut: None,
    })
}

impl Gateway {
    /// Answers a buyer's request for `path` of a tab. `path` is as it was sent, escapes and all.
    pub async fn sell(self: &Arc<Self>, tab: AccountId, path: String, request: Request) -> Result<Response, Fault> {
        self.detached(|gateway| async move { gateway.answer_buyer(tab, path, request).await }).await
    }

    async fn answer_buyer(self: &Arc<Self>, tab: AccountId, path: String, request: Request) -> Result<Response, Fault> {
        self.ledger_clock.check_started()?;
        let _admitted = self.sales.admit(tab, self.limits(), self.now())?;
        let query = request.url.query().map(str::to_owned);
        let ((amount, agent), secret) = self
            .change(tab, Needs::default(), move |draft| {
                let snapshot = draft.snapshot();
                Ok((route::resolve(&snapshot.routes, &path, query.as_deref())?, snapshot.secrets.earn.clone()))
            })
            .await?;
        let settler = self.parts.settler.as_ref();
        let settler =
            settler.ok_or_else(|| Code::FacilitatorUnavailable.because("this gateway has no [earn] in its config"))?;
        let (network, pay_to, fee_payer) = (self.settings.network, self.float(), settler.fee_payer().await?);
        let asked = Requirements { network, amount, pay_to, fee_payer, max_timeout_seconds: PAYMENT_LIFE_SECONDS };
        let sale = Sale { tab, request, asked, agent, secret };

        let Some(header) = sale.request.headers.get(wire::PAYMENT_SIGNATURE) else {
            return sale.payment_required("Payment required");
        };
        let payment = match wire::decode_base64(header.as_bytes()) {
            Ok(payment) if payment.len() <= self.limits().challenge_bytes => payment,
            _ => return sale.payment_required("invalid_payload: PAYMENT-SIGNATURE is too long, or not base64"),
        };
        let accepted = match settler.verify(&payment, &sale.asked, &self.payment_checks).await? {
            Ok(accepted) => accepted,
            Err(why) => return sale.payment_required(&why),
        };
        if self.within(self.limits().lookup_timeout, self.parts.agents.is_listening(&sale.agent)).await != Some(true) {
            return Err(
                Code::AgentUnreachable.because("the agent cannot be reached, so nothing was charged; try again")
            );
        }
        self.settle_and_deliver(&sale, accepted).await
    }

    async fn settle_and_deliver(self: &Arc<Self>, sale: &Sale, accepted: Accepted<'_>) -> Result<Response, Fault> {
        let payment = accepted.payment().clone();
        let key = PaymentKey::In(payment.id.into());
        let forwarded = sale.forwarded(&payment)?;
        let _attended = self.attended.lock(key).await;
        if !self.claim(sale, &payment).await? {
            return sale.payment_required("duplicate_payment: this payment was presented before");
        }
        // From here on the buyer may have paid. If so the reconciler credits it, whatever fails.
        let unpaid = match accepted.submit().await {
            Submitted::Paid => None,
            Submitted::Failed(why) => Some(Some(why)),
            Submitted::Unknown(_) if self.ledger_shows(&payment).await => None,
            Submitted::Unknown(why) => Some(why),
        };
        if let Some(why) = unpaid {
            drop(self.release(sale.tab, key, false).await);
            let unknown =
                || Code::OutcomeUnknown.because("the ledger has not shown the payment, so nothing was delivered");
            return sale.payment_required(&why.ok_or_else(unknown)?);
        }

        let reply = self.parts.agents.send(forwarded).await.ok().filter(|reply| reply.cut.is_none());
        let delivered = reply.as_ref().is_some_and(|reply| reply.status.is_success());
        if let Ok(sale) = self.release(sale.tab, key, delivered).await
            && (sale.received().is_some() || !self.mirror_lags.load(Relaxed))
        {
            self.within(CREDIT_WAIT, self.reconcile(&sale, For::Caller)).await;
        }
        let mut response = match reply {
            Some(reply) => passed_on(reply),
            None => failure(&Code::AgentFailed.because("the payment settled, but the agent gave no whole answer"))?,
        };
        let (payer, transaction) = (Some(payment.payer.to_string()), Some(payment.id.to_string()));
        let settled = Settled {
            success: true,
            payer,
            transaction,
            network: Some(sale.asked.network.to_string()),
            ..Settled::default()
        };
        response.headers.insert(wire::PAYMENT_RESPONSE, wire::encode_header(&settled).map_err(internal)?);
        Ok(response)
    }

    /// Stores the payment's id before it is settled. Of all requests, tabs and instances, one gets it.
    async fn claim(self: &Arc<Self>, sale: &Sale, payment: &Inspected) -> Result<bool, Fault> {
        let (tab, id, deadline) = (sale.tab, payment.id.into(), payment.deadline);
        let Requirements { network, amount, pay_to, .. } = sale.asked;
        let longest = self.limits().seller_timeout * 3 + self.limits().outcome_wait;
        let request = fingerprint(&sale.request, None);
        self.change(tab, Needs::payment(PaymentKey::In(id)), move |draft| {
            draft.gateway.ledger_clock.check(draft.now)?;
            if draft.payment(PaymentKey::In(id)).is_some() {
                return Ok(false);
            }
            let req = draft.snapshot().secrets.request_hash(request, id);
            // Only the draft's time was checked, and the reconciler leaves a sale alone until its start.
            let ticket = Ticket { network, id, payee: pay_to.into(), amount, start: draft.now, deadline };
            let owner = Owner { instance: draft.gateway.leases.instance.clone(), until: draft.now + longest };
            let purpose = Purpose::Income { req, delivered: false, owner: Some(owner), received: None };
            draft.set_payment(Payment { tab, ticket, purpose, state: PaymentState::Open, receipt: None });
            Ok(true)
        })
        .await
    }

    /// Whether a payment that was submitted until now is on the ledger.
    ///
    /// A buyer that has paid gets nothing if this is false, so it waits for a mirror that is slow to reach this moment.
    async fn ledger_shows(&self, payment: &Inspected) -> bool {
        let (limits, submitted, key) = (self.limits(), self.now(), PaymentKey::In(payment.id.into()));
        let at_once = async {
            let transfer = self.parts.mirror.lookup(payment.id).await.ok()?.success?;
            received(&transfer, self.settings.token, self.float())
        };
        let mut shown = self.within(limits.lookup_timeout, at_once).await.flatten();
        if shown.is_none() {
            let noted = || async {
                let read_to = self.deposits_read_to().await.ok()?;
                let shown = self.parts.store.payments(vec![key]).await.ok()?.get(&key)?.received();
                let in_vain = read_to > submitted && self.now() > submitted + limits.outcome_wait;
                (shown.is_some() || in_vain).then_some(shown)
            };
            shown = self.poll(limits.seller_timeout.max(limits.outcome_wait), noted).await.flatten();
        }
        shown.is_some_and(|(payer, amount)| payer == payment.payer.into() && amount >= payment.amount)
    }

    /// Notes whether the agent delivered, and leaves the sale to whoever sees it on the ledger.
    async fn release(self: &Arc<Self>, tab: AccountId, key: PaymentKey, delivered: bool) -> Result<Payment, Fault> {
        self.change(tab, Needs::payment(key), move |draft| {
            let mut sale = draft.own_payment(key)?;
            if let (PaymentState::Open, &Purpose::Income { req, received, .. }) = (sale.state, &sale.purpose) {
                sale.purpose = Purpose::Income { req, delivered, owner: None, received };
                draft.set_payment(sale.clone());
            }
            Ok(sale)
        })
        .await
    }
}
