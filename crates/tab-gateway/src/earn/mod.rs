//! The earn leg: any x402 buyer pays the float, the agent delivers, and the tab is credited.

mod claim;
mod route;
mod sale;
mod settler;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use async_trait::async_trait;
pub(crate) use route::normal_prefix;
pub use route::{Charge, Route};
pub use sale::SECRET_HEADER;
pub use settler::{RemoteFacilitator, Settler};
use tab_core::AccountId;
use tab_hedera::{Inspected, Requirements, inspect};
use tab_x402::{Request, Response, Transport, wire};
use url::Url;

use self::claim::{Claim, Served};
use self::sale::{Sale, on_its_own_terms, passed_on};
use self::settler::{Accepted, Submitted};
use crate::books::Needs;
use crate::jobs::{For, received};
use crate::spend::may_pass;
use crate::store::{Payment, PaymentKey, PaymentState};
use crate::{Code, Fault, Gateway};

/// How long a buyer's reply waits for the credit. After that the reconciler books it.
const CREDIT_WAIT: Duration = Duration::from_millis(500);

/// Reaches the agents that the operator named.
#[async_trait]
pub trait Upstream: Transport {
    /// Whether something listens there. It sends no request, since any request may be a delivery.
    async fn is_listening(&self, url: &Url) -> bool;
}

/// Whether a buyer has paid, and if not, why the payment is refused. With no reason, it may yet settle.
type Settlement = Result<(), Option<String>>;

impl Gateway {
    /// Answers a buyer's request for `path` of a tab. `path` is as it was sent, escapes and all.
    pub async fn sell(self: &Arc<Self>, tab: AccountId, path: String, request: Request) -> Result<Response, Fault> {
        self.detached(|gateway| async move { gateway.answer_buyer(tab, path, request).await }).await
    }

    async fn answer_buyer(self: &Arc<Self>, tab: AccountId, path: String, request: Request) -> Result<Response, Fault> {
        self.ledger_clock.check_started()?;
        let _admitted = self.sales.admit(tab, self.limits(), self.now())?;
        let query = request.url.query().map(str::to_owned);
        let (route, secret) = self
            .change(tab, Needs::default(), move |draft| {
                let snapshot = draft.snapshot();
                Ok((route::resolve(&snapshot.routes, &path, query.as_deref())?, snapshot.secrets.earn.clone()))
            })
            .await?;
        let settler = self.parts.settler.as_ref();
        let settler =
            settler.ok_or_else(|| Code::FacilitatorUnavailable.because("this gateway has no [earn] in its config"))?;
        let (network, pay_to, fee_payer) = (self.settings.network, self.float(), settler.fee_payer().await?);
        // A payment that is settled last must outlive the agent's work.
        let max_timeout_seconds = if route.charge == Charge::OnSuccess { 120 } else { 60 };
        let asked = Requirements { network, amount: route.price, pay_to, fee_payer, max_timeout_seconds };
        let sale = Sale { tab, request, asked, route, secret };

        let Some(header) = sale.request.headers.get(wire::PAYMENT_SIGNATURE) else {
            return sale.payment_required("Payment required");
        };
        let json = match wire::decode_base64(header.as_bytes()) {
            Ok(json) if json.len() <= self.limits().challenge_bytes => json,
            _ => return sale.payment_required("invalid_payload: PAYMENT-SIGNATURE is too long, or not base64"),
        };
        let owed = self.owed(&sale, &json).await?;
        if let Some((payment, _)) = owed.as_ref().filter(|(payment, row)| row.shows_paid(payment.payer)) {
            return self.serve(&sale, payment, None).await;
        }
        match (settler.verify(&json, &sale.asked, &self.payment_checks).await?, owed) {
            (Ok(accepted), _) => self.serve(&sale, &accepted.payment().clone(), Some(accepted)).await,
            // It may be refused as spent because it did settle, and the ledger had not shown that.
            (Err(_), Some((payment, row))) if row.state == PaymentState::Open && self.ledger_shows(&payment).await => {
                self.serve(&sale, &payment, None).await
            }
            (Err(why), _) => sale.payment_required(&why),
        }
    }

    /// The payment and its row, if this very request came with it before and was not answered.
    async fn owed(&self, sale: &Sale, json: &[u8]) -> Result<Option<(Inspected, Payment)>, Fault> {
        let Some(payment) = inspect(json, &sale.asked).ok().or_else(|| on_its_own_terms(json)) else { return Ok(None) };
        let key = PaymentKey::In(payment.id.into());
        let row = self.parts.store.payments(vec![key]).await?.remove(&key);
        Ok(row.filter(|row| row.owes(sale.tab, sale.claim_check())).map(|row| (payment, row)))
    }

    /// Asks the agent, and settles the payment before or after that unless it has settled.
    async fn serve(
        self: &Arc<Self>,
        sale: &Sale,
        payment: &Inspected,
        unsettled: Option<Accepted<'_>>,
    ) -> Result<Response, Fault> {
        let (agents, limits, forwarded) = (&*self.parts.agents, self.limits(), sale.forwarded(payment)?);
        if self.within(limits.lookup_timeout, agents.is_listening(&forwarded.url)).await != Some(true) {
            let sentence = "the agent cannot be reached, so this request charged nothing; send it again";
            return Err(Code::AgentUnreachable.because(sentence));
        }
        let Some(claim) = self.claim(sale, payment).await? else {
            return sale.payment_required("duplicate_payment: this payment was presented before");
        };
        // From here on the buyer may have paid. If so the reconciler credits it, whatever fails.
        let (first, last) = match sale.route.charge {
            Charge::First => (unsettled, None),
            Charge::OnSuccess => (None, unsettled),
        };
        let (mut settlement, mut reply) = (self.settle_sale(first).await, None);
        if settlement.is_ok() {
            let agent = self.reading(agents, sale.tab, limits.seller_timeout);
            reply = agent.send(forwarded).await.ok().filter(|reply| reply.cut.is_none());
        }
        let status = reply.as_ref().map(|reply| reply.status);
        let delivered = status.is_some_and(|status| status.is_success());
        if last.is_some() && !delivered {
            self.release(claim, Served::default()).await;
            return passed_on(reply, "nothing was charged");
        }
        settlement = settlement.and(self.settle_sale(last).await);

        let paid = settlement.is_ok();
        let answered = paid && status.is_some_and(|status| !may_pass(status));
        self.release(claim, Served { paid, answered, delivered: paid && delivered }).await;
        match settlement {
            Ok(()) => sale.charged(payment, reply),
            Err(Some(why)) => sale.payment_required(&why),
            Err(None) => Err(Code::OutcomeUnknown.because(
                "the ledger has not shown the payment, so nothing was delivered; send the same request with it again",
            )),
        }
    }

    async fn settle_sale(&self, unsettled: Option<Accepted<'_>>) -> Settlement {
        let Some(accepted) = unsettled else { return Ok(()) };
        let payment = accepted.payment().clone();
        match accepted.submit().await {
            Submitted::Paid => Ok(()),
            Submitted::Failed(why) => Err(Some(why)),
            Submitted::Unknown(_) if self.ledger_shows(&payment).await => Ok(()),
            Submitted::Unknown(why) => Err(why),
        }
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

    /// Notes what came of a sale, and leaves it to whoever sees it on the ledger.
    async fn release(self: &Arc<Self>, Claim { tab, key, attended }: Claim, served: Served) {
        let sale =
            self.insist((tab, Needs::payment(key)), attended, move |draft| claim::release(draft, key, served)).await;
        let is_shown = |sale: &Payment| sale.received().is_some() || !self.mirror_lags.load(Relaxed);
        if let Some(sale) = sale.filter(|sale| served.paid && sale.state == PaymentState::Open && is_shown(sale)) {
            self.within(CREDIT_WAIT, self.reconcile(&sale, For::Caller)).await;
        }
    }
}
