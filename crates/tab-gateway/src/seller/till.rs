//! Taking a buyer's money: asking, checking, claiming and settling its payment.

use std::sync::Arc;
use std::time::Duration;

use tab_core::chain::Ticket;
use tab_core::{AccountId, TabId};
use tab_hedera::{Inspected, Requirements};
use tab_ledger::machine::{Charge, Claim, Observation, PaymentKey, PaymentRow, PaymentState, Release, Route};
use tokio::sync::Semaphore;

use super::sale::Sale;
use super::settler::{Accepted, Settler, Submitted};
use crate::sync::KeyedGuard;
use crate::{Actor, Books, Chains, Code, Fault, Host, Leases, Limits, OWNER_POLL, Reconciler};

/// How long a buyer's reply waits for the credit. After that the reconciler books it.
const CREDIT_WAIT: Duration = Duration::from_millis(500);

pub(crate) struct Till {
    pub(crate) host: Host,
    pub(crate) limits: Arc<Limits>,
    pub(crate) books: Arc<Books>,
    pub(crate) chains: Arc<Chains>,
    pub(crate) leases: Arc<Leases>,
    pub(crate) reconciler: Arc<Reconciler>,
    /// It comes with the float that buyers pay.
    pub(crate) settler: Option<(Settler, AccountId)>,
    /// Anybody can present a payment, and checking it takes turns at the mirror that the jobs need too.
    pub(crate) checks: Semaphore,
}

impl Till {
    fn settler(&self) -> Result<&(Settler, AccountId), Fault> {
        self.settler
            .as_ref()
            .ok_or_else(|| Code::FacilitatorUnavailable.because("this gateway has no [earn] in its config"))
    }

    pub(super) async fn ask(&self, route: &Route) -> Result<Requirements, Fault> {
        // A payment that is settled last must outlive the agent's work.
        let max_timeout_seconds = if route.charge == Charge::OnSuccess { 120 } else { 60 };
        let (settler, float) = self.settler()?;
        let (network, fee_payer) = (self.chains.home, settler.fee_payer().await?);
        Ok(Requirements { network, amount: route.price, pay_to: *float, fee_payer, max_timeout_seconds })
    }

    pub(super) async fn verify(
        &self,
        payment: &[u8],
        asked: &Requirements,
    ) -> Result<Result<Accepted<'_>, String>, Fault> {
        self.settler()?.0.verify(payment, asked, &self.checks).await
    }

    /// Stores the payment's id before it is settled, once nobody else is at work on this same request.
    pub(super) async fn claim(
        &self,
        sale: &Sale,
        payment: &Inspected,
    ) -> Result<Option<KeyedGuard<PaymentKey>>, Fault> {
        let (id, request, Requirements { network, amount, pay_to, .. }) =
            (payment.id.into(), sale.claim_check(), sale.asked);
        let attended = self.leases.attended.lock(PaymentKey::In(id)).await;
        let last_owner = loop {
            let row = self.books.payment(PaymentKey::In(id)).await?.filter(|row| row.owes(sale.tab, request));
            let owner = row.and_then(|row| row.owner().cloned());
            if !self.leases.is_busy_elsewhere(owner.as_ref()).await? {
                break owner;
            }
            self.host.sleep(OWNER_POLL).await;
        };
        let ticket = Ticket {
            network,
            id,
            payee: pay_to.into(),
            amount,
            start: payment.id.valid_start,
            deadline: payment.deadline,
            upto: false,
        };
        let claim =
            Claim { ticket, request, last_owner, lasts: self.limits.seller_timeout * 3 + self.limits.outcome_wait };
        Ok(self.books.run(sale.tab, Actor::Caller, claim).await?.then_some(attended))
    }

    /// Whether the buyer has paid, and if not, why its payment is refused. With no reason, it may yet settle.
    pub(super) async fn settle(&self, unsettled: Option<Accepted<'_>>) -> Result<(), Option<String>> {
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
    pub(super) async fn ledger_shows(&self, payment: &Inspected) -> bool {
        let (limits, submitted, key) = (&self.limits, self.host.now(), PaymentKey::In(payment.id.into()));
        let stored = || async { self.books.payment(key).await.ok()? };
        let Some(row) = self.host.poll(limits.lookup_timeout, stored).await else { return false };
        let noted = || async {
            let (read_to, shown) = (self.chains.read_to().await.ok()?, stored().await?.received());
            let in_vain = read_to > submitted && self.host.now() > submitted + limits.outcome_wait;
            (shown.is_some() || in_vain).then_some(shown)
        };
        let shown = match self.host.within(limits.lookup_timeout, self.chains.observe(&row, submitted)).await {
            Some(Ok(Some(Observation::Received(payer, amount)))) => Some((payer, amount)),
            _ => self.host.poll(limits.seller_timeout.max(limits.outcome_wait), noted).await.flatten(),
        };
        row.is_covered_by(shown, payment.payer.into())
    }

    /// Notes what came of a sale and, if the mirror is prompt, credits it before the buyer is answered.
    pub(super) async fn release(&self, tab: TabId, claim: KeyedGuard<PaymentKey>, release: Release) {
        let is_shown = |sale: &PaymentRow| sale.received().is_some() || !self.books.clock.mirror_lags();
        let sale = self.books.insist(tab, release, claim).await;
        if let Some(sale) = sale.filter(|sale| release.paid && sale.state == PaymentState::Open && is_shown(sale)) {
            self.host.within(CREDIT_WAIT, self.reconciler.reconcile(&sale)).await;
        }
    }
}
