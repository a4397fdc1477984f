//! Asking the ledger about each payment whose outcome is not final.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use tab_core::Timestamp;
use tab_hedera::Client;
use tab_x402::{Rail, Resolution};

use super::finality::Round;
use super::{For, received};
use crate::books::Needs;
use crate::store::{Payment, PaymentState, Purpose};
use crate::{Code, Fault, Gateway};

const PAGE: u32 = 200;
const AT_ONCE: usize = 8;
/// The least time between two looks for one payment.
const LOOK_AGAIN: Duration = Duration::from_secs(2);
/// A node's denial counts only while it would keep a receipt for this much longer.
const RECEIPT_MARGIN: Duration = Duration::from_secs(20);

impl Gateway {
    pub(crate) async fn reconcile_due(self: &Arc<Self>, whose: For) -> Result<(), Fault> {
        let read_to = self.deposits_read_to().await?;
        self.each_due_payment(|payment| Arc::clone(self).attend(payment, read_to, whose)).await
    }

    /// It is a job of its own, since a payout that waited behind the questions about other payments could expire.
    pub(super) async fn send_payouts(self: &Arc<Self>) -> Result<(), Fault> {
        let send = |payment: Payment| {
            if payment.purpose == Purpose::Payout && !payment.succeeded && self.now() < payment.ticket.deadline {
                self.spawn(|gateway| async move { gateway.pay_out(payment).await });
            }
            std::future::ready(Ok(()))
        };
        self.each_due_payment(send).await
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
        match &payment.purpose {
            _ if self.attended.is_locked(&payment.key()) => return Ok(()),
            Purpose::Spend { .. } if self.rail_of(&payment)?.slow_ledger().is_some() => return Ok(()),
            Purpose::Income { owner, .. } if self.is_busy_elsewhere(owner.as_ref()).await? => return Ok(()),
            Purpose::Income { received: Some(_), .. } => {}
            _ if read_to <= payment.look_at.unwrap_or(payment.ticket.expiry()) => return Ok(()),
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
        let read_to = self.deposits_read_to().await?;
        match rail.resolve(&payment.ticket).await.map_err(|error| Code::MirrorUnavailable.because(error))? {
            Resolution::NotYet => Ok(payment.clone()),
            Resolution::Never => self.rule_out(payment, read_to, whose).await,
            paid @ Resolution::Paid { .. } => self.book_resolution(payment, paid, whose).await,
        }
    }

    /// Takes the mirror's word, given after it reached `read_to`, that an expired payment never happened, or notes
    /// when to look again. A replica can hide a transfer, and to reverse a payout that happened would pay it twice.
    async fn rule_out(self: &Arc<Self>, payment: &Payment, read_to: Timestamp, whose: For) -> Result<Payment, Fault> {
        let (ticket, key) = (payment.ticket, payment.key());
        let id = ticket.id.hedera().ok_or_else(|| Code::Internal.because("only Hedera is read through a mirror"))?;
        let asking = self.within(self.limits().lookup_timeout, self.parts.nodes.has_succeeded(id));
        let by_node = if payment.succeeded { Some(true) } else { asking.await.flatten() };
        let succeeded = by_node == Some(true);
        // A receipt alone books nothing: a seller's fee payer can put any transaction under a spend's id.
        let is_disproved = if succeeded {
            let shown = self.parts.mirror.lookup(id).await?.success;
            shown.is_some_and(|other| !other.net(self.settings.token, self.float()).is_negative())
        } else {
            let now = self.now().max(self.ledger_clock.reached());
            by_node.is_some() && now + RECEIPT_MARGIN < ticket.start + Client::RECEIPTS_LAST
        };
        let sure_from = ticket.expiry() + self.limits().replica_lag;
        let has_waited = payment.look_at.is_some_and(|at| read_to > at.max(sure_from));
        if (is_disproved && payment.state == PaymentState::Open) || (has_waited && (is_disproved || !succeeded)) {
            return self.book_resolution(payment, Resolution::Never, whose).await;
        }
        // Headroom is waiting for an open one, and a node may soon be able to say.
        let asks_node_again = payment.state == PaymentState::Open && by_node.is_none();
        let soon = read_to.max(ticket.expiry()) + LOOK_AGAIN;
        let is_worth_it = asks_node_again && soon + RECEIPT_MARGIN < ticket.start + Client::RECEIPTS_LAST;
        let at = if is_worth_it { soon } else { soon.max(sure_from) };
        let needs = Needs::payment(key).on_behalf(whose);
        self.change(payment.tab, needs, move |draft| draft.note_look(key, succeeded, Some(at))).await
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
