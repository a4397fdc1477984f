//! Asking the ledger about each payment whose outcome is not final.

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use tab_core::Timestamp;
use tab_x402::{Rail, Resolution};

use super::finality::Round;
use super::{For, received};
use crate::books::Needs;
use crate::store::{Payment, Purpose};
use crate::{Code, Fault, Gateway};

const PAGE: u32 = 200;
const AT_ONCE: usize = 8;

impl Gateway {
    pub(crate) async fn reconcile_due(self: &Arc<Self>, whose: For) -> Result<(), Fault> {
        let read_to = self.deposits_read_to().await?;
        self.each_due_payment(|payment| Arc::clone(self).attend(payment, read_to, whose)).await
    }

    /// One payment that fails does not hold up the others. The last fault is returned.
    pub(super) async fn each_due_payment<F>(&self, attend: impl Fn(Payment) -> F) -> Result<(), Fault>
    where
        F: Future<Output = Result<(), Fault>>,
    {
        let (now, mut last, mut result) = (self.now(), None, Ok(()));
        loop {
            let page = self.parts.store.due_payments(now, last.as_ref(), PAGE).await?;
            let Some(end) = page.last().cloned() else { return result };
            let attending: Vec<_> = page.into_iter().map(&attend).collect();
            let results: Vec<_> = stream::iter(attending).buffered(AT_ONCE).collect().await;
            result = results.into_iter().fold(result, |so_far, next| next.and(so_far));
            last = Some(end);
        }
    }

    /// Reading the float finds the payments that happen, a page at a time. The mirror is asked about a single one
    /// only to rule it out, when the float has been read past its expiry.
    async fn attend(self: Arc<Self>, payment: Payment, read_to: Timestamp, whose: For) -> Result<(), Fault> {
        let (now, ticket) = (self.now(), payment.ticket);
        match &payment.purpose {
            _ if self.attended.is_locked(&payment.key()) => return Ok(()),
            Purpose::Spend { .. } if self.rail_of(&payment)?.slow_ledger().is_some() => return Ok(()),
            Purpose::Payout if now < ticket.expiry() => {
                self.spawn(|gateway| async move { gateway.pay_out(payment).await });
                return Ok(());
            }
            Purpose::Income { owner, .. } if self.is_busy_elsewhere(owner.as_ref()).await? => return Ok(()),
            Purpose::Income { received: Some(_), .. } => {}
            _ if read_to <= ticket.expiry() => return Ok(()),
            Purpose::Spend { .. } | Purpose::Payout | Purpose::Income { .. } => {}
        }
        self.reconcile(&payment, whose).await.map(drop)
    }

    /// Books what the ledger says of a payment, and returns the payment as it then stands.
    pub(crate) async fn reconcile(self: &Arc<Self>, payment: &Payment, whose: For) -> Result<Payment, Fault> {
        if matches!(payment.purpose, Purpose::Income { .. }) {
            return self.reconcile_sale(payment, whose).await;
        }
        let rail = self.rail_of(payment)?;
        if let Some(round) = Round::of(rail) {
            return self.reconcile_in(&round, payment, whose).await;
        }
        match rail.resolve(&payment.ticket).await.map_err(|error| Code::MirrorUnavailable.because(error))? {
            Resolution::NotYet => Ok(payment.clone()),
            Resolution::Never if self.mirror_missed(payment).await? => Ok(payment.clone()),
            resolution => self.book_resolution(payment, resolution, whose).await,
        }
    }

    /// Whether a node knows of a success under the payment's id that the mirror does not show, as a replica may not.
    ///
    /// Ruling out a payout that happened would pay it twice. The receipt alone books nothing: a seller's fee payer can
    /// put any transaction under a spend's id.
    async fn mirror_missed(&self, payment: &Payment) -> Result<bool, Fault> {
        let Some(id) = payment.ticket.id.hedera() else { return Ok(false) };
        if self.within(self.limits().lookup_timeout, self.parts.nodes.has_succeeded(id)).await != Some(Some(true)) {
            return Ok(false);
        }
        let shown = self.parts.mirror.lookup(id).await?.success;
        Ok(shown.is_none_or(|transfer| transfer.net(self.settings.token, self.float()).is_negative()))
    }

    fn rail_of(&self, payment: &Payment) -> Result<&dyn Rail, Fault> {
        let network = payment.ticket.network;
        let rail = self.parts.rails.iter().find(|rail| rail.network() == network);
        let gone = || Code::Internal.because(format!("a payment is open on {network}, which is no longer configured"));
        rail.map(|rail| &**rail).ok_or_else(gone)
    }

    pub(super) async fn book_resolution(
        self: &Arc<Self>,
        payment: &Payment,
        resolution: Resolution,
        whose: For,
    ) -> Result<Payment, Fault> {
        let (id, key) = (payment.ticket.id, payment.key());
        self.change(payment.tab, Needs::payment(key).on_behalf(whose), move |draft| {
            draft.resolve(id, resolution)?;
            draft.own_payment(key)
        })
        .await
    }

    async fn reconcile_sale(self: &Arc<Self>, sale: &Payment, whose: For) -> Result<Payment, Fault> {
        let (id, key) = (sale.ticket.id, sale.key());
        let mut paid = sale.received();
        if paid.is_none() {
            let transaction = id.hedera().ok_or_else(|| Code::Internal.because("a sale is on Hedera"))?;
            let lookup = self.parts.mirror.lookup(transaction).await?;
            paid = lookup.success.and_then(|transfer| received(&transfer, self.settings.token, self.float()));
            if paid.is_none() && lookup.clock <= sale.ticket.expiry() {
                return Ok(sale.clone());
            }
        }
        self.change(sale.tab, Needs::payment(key).on_behalf(whose), move |draft| {
            draft.resolve_sale(id, paid)?;
            draft.own_payment(key)
        })
        .await
    }
}
