//! Closing a tab's window, and sending the payout that its settlement names.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join;
use futures_util::{StreamExt, stream};
use tab_core::{AccountId, TabId};
use tab_ledger::machine::{Close, Closing, Findings, Inquiry, Observation, PaymentRow, Purpose, Resolve};

use crate::sync::KeyedLocks;
use crate::{Actor, Alerts, Books, Chains, Code, Event, Fault, Home, Host, Journal, Leases, Pause};

const TABS_AT_ONCE: usize = 32;
/// How long the job may spend at the mirror for one tab. What it does not get to waits for the next close.
const JOB_PATIENCE: Duration = Duration::from_secs(20);
const DEPOSITS_POLL: Duration = Duration::from_millis(250);
/// How long a spend waits for a settlement that is due, which may itself wait for the mirror.
const SPEND_PATIENCE: Duration = Duration::from_secs(10);

pub(crate) struct Closer {
    pub(crate) host: Host,
    pub(crate) books: Arc<Books>,
    pub(crate) journal: Arc<Journal>,
    pub(crate) chains: Arc<Chains>,
    pub(crate) home: Option<Arc<Home>>,
    pub(crate) leases: Arc<Leases>,
    pub(crate) pause: Arc<Pause>,
    pub(crate) alerts: Arc<Alerts>,
    pub(crate) lookup_timeout: Duration,
    pub(crate) closing: KeyedLocks<TabId>,
}

impl Closer {
    /// One tab that fails does not hold up the others. The last fault is returned.
    pub(crate) async fn close_due(self: Arc<Self>) -> Result<(), Fault> {
        if self.pause.check().await.is_err() {
            return Ok(());
        }
        let due = self.books.store.due_tabs(self.host.now()).await?;
        let closes =
            stream::iter(due).map(|tab| self.close(tab, JOB_PATIENCE, Actor::Job)).buffer_unordered(TABS_AT_ONCE);
        closes.fold(Ok(()), |so_far, next| std::future::ready(next.and(so_far))).await
    }

    /// Closes a tab that the job has not got to yet. Returns false if it still awaits deposits.
    pub(crate) async fn close_for_spend(&self, tab: TabId) -> Result<bool, Fault> {
        let closing = async {
            let _alone = self.closing.lock(tab).await;
            while !self.close(tab, self.lookup_timeout, Actor::Caller).await? {
                self.host.sleep(DEPOSITS_POLL).await;
            }
            Ok(true)
        };
        self.host.within(SPEND_PATIENCE + self.lookup_timeout, closing).await.unwrap_or(Ok(false))
    }

    /// Returns whether nothing is due any more.
    async fn close(&self, tab: TabId, patience: Duration, actor: Actor) -> Result<bool, Fault> {
        let Closing::Ask(Inquiry { payers, solvency, missed_at }) = self.books.run(tab, actor, Close(None)).await?
        else {
            return Ok(true);
        };
        let (home, account) = self.home_of(tab)?;
        let deposits_sure_to = self.chains.sure_to().await?;
        if Some(deposits_sure_to) < missed_at {
            return Ok(false);
        }
        let solvency =
            async { if solvency { self.host.within(patience, home.solvency(account)).await?.ok() } else { None } };
        let (solvency, payers) = join(solvency, home.examine(account, &payers, patience)).await;
        let findings = Findings { payers, solvency, deposits_sure_to, payout: home.nodes.new_id() };
        Ok(matches!(self.books.run(tab, actor, Close(Some(findings))).await?, Closing::Done))
    }

    /// Only a tab with an account earns or is paid out, and so needs anything from outside to close.
    fn home_of(&self, tab: TabId) -> Result<(&Home, AccountId), Fault> {
        self.home
            .as_deref()
            .zip(tab.account())
            .ok_or_else(|| Code::Internal.because(format!("tab {tab} has no account")))
    }

    /// It is a job of its own, since a payout that waited behind the questions about other payments could expire.
    pub(crate) async fn send_payouts(self: Arc<Self>) -> Result<(), Fault> {
        let (now, mut last) = (self.host.now(), None);
        while let Some(rows) = self.books.due_payments(now, &mut last).await? {
            let unsent =
                |row: &PaymentRow| row.purpose == Purpose::Payout && !row.succeeded && now < row.ticket.deadline;
            rows.into_iter().filter(unsent).for_each(|payout| self.host.spawn(Arc::clone(&self).pay_out(payout)));
        }
        Ok(())
    }

    /// Sends a payout once its settlement, and all that that rests on, is published, and stores the node's receipt. Only the ledger confirms it.
    async fn pay_out(self: Arc<Self>, payout: PaymentRow) {
        let (PaymentRow { tab, ticket, receipt, .. }, key) = (payout.clone(), payout.key());
        let Some(settlement) = receipt.filter(|_| !self.leases.attended.is_locked(&key)) else { return };
        let Ok((home, account)) = self.home_of(tab) else { return };
        let _attended = self.leases.attended.lock(key).await;
        if self.journal.clear_to_pay_out(tab, settlement, ticket.deadline.since(self.host.now())).await {
            match home.pay(account, ticket).await {
                Some(Ok(())) => drop(self.books.insist(tab, Resolve(key, Observation::Succeeded), ()).await),
                // If this is lost, the repair raises it.
                Some(Err(error)) => {
                    drop(self.alerts.raise(Event::payout_failed(tab, ticket.amount, ticket.id, error)).await)
                }
                None => {}
            }
        }
        // There is nothing more to do for it until the ledger can rule it out.
        self.host.sleep(ticket.expiry().since(self.books.clock.now().later())).await;
    }
}
