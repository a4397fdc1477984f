//! How the gateway is doing: whether it could book a spend, and what the house has left to pay with.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::future::{join, join_all, join3};
use tab_client::v2::Health;
use tab_core::chain::Tip;
use tab_core::{AccountId, Address, Network, Usdc};
use tab_hedera::HBAR;

use crate::store::Store;
use crate::{Alerts, Brake, Chains, Event, Fault, Hedera, Host, LedgerClock, Pause, Purse, Settings, Vitals};

const NODES_BELIEVED: Duration = Duration::from_secs(2);
/// How often a node that limits its callers is asked for the time, and for the float's balance.
pub(crate) const SELDOM: Duration = Duration::from_secs(60);

pub struct Monitor {
    pub(crate) host: Host,
    pub(crate) settings: Settings,
    pub(crate) store: Arc<dyn Store>,
    pub(crate) chains: Arc<Chains>,
    pub(crate) hedera: Option<Hedera>,
    /// The account that it pays from, on each network.
    pub floats: BTreeMap<Network, Address>,
    pub(crate) purse: Option<Arc<Purse>>,
    pub(crate) clock: Arc<LedgerClock>,
    pub(crate) pause: Arc<Pause>,
    pub(crate) brake: Arc<Brake>,
    pub(crate) vitals: Arc<Vitals>,
    pub(crate) alerts: Arc<Alerts>,
}

impl Monitor {
    pub(crate) async fn store_takes_writes(&self) -> bool {
        let write = async { self.store.set_setting("probed at", &self.host.now().to_string()).await.is_ok() };
        let times = (self.settings.limits.lookup_timeout, Duration::ZERO);
        self.vitals.store.passes(&*self.host.clock, times, write).await && !self.vitals.appends_fail(self.host.now())
    }

    /// Why a spend could not be booked now.
    async fn problem(&self) -> Option<String> {
        let limit = self.settings.limits.lookup_timeout;
        let answers = async {
            let Some(Hedera { nodes, .. }) = &self.hedera else { return true };
            nodes.has_succeeded(nodes.new_id()).await.is_some()
        };
        let answers = self.vitals.nodes.passes(&*self.host.clock, (limit, NODES_BELIEVED), answers);
        let (writes, answers, _) =
            join3(self.store_takes_writes(), answers, self.host.within(limit, self.pause.is_on())).await;
        if !writes {
            return Some("the gateway's database takes no writes: it is locked, full or out of reach".to_owned());
        }
        let clock = self.clock.now().check().err().map(|error| error.to_string());
        let known =
            clock.or_else(|| self.brake.check().err().map(|fault| fault.error)).or_else(|| self.vitals.problem());
        known.or_else(|| (!answers).then(|| "no consensus node answers".to_owned()))
    }

    /// Whether a spend can be booked now, and where the books are.
    pub async fn health(&self) -> Health {
        let (problem, settings, now) = (self.problem().await, &self.settings, self.host.now());
        let topics = self.hedera.as_ref().map(|hedera| {
            let tab_ledger::Topics { receipts, ceilings, settlements } = hedera.topics;
            tab_client::Topics { receipts, ceilings, settlements }
        });
        Health {
            ok: problem.is_none(),
            problem,
            paused: self.pause.was_on.load(Relaxed),
            network: settings.network,
            token: settings.token,
            window: now.secs() / settings.window,
            window_seconds: settings.window,
            publish: settings.publish,
            floats: self.floats.clone(),
            topics,
            float_account: self.hedera.as_ref().map(Hedera::float),
            mirror_url: settings.public_mirror_url.clone(),
            stand_in: settings.stand_in,
            version: env!("CARGO_PKG_VERSION").to_owned(),
        }
    }

    /// Reads the ledger's newest block, and compares the clocks.
    pub(crate) async fn watch_clocks(&self) -> Result<Tip, Fault> {
        let (asked, tip) = (self.host.now(), self.chains.tip().await?);
        self.clock.observe_mirror(tip.time, asked);
        // A date is cut to the second.
        self.vitals.note_clock(tip.date.map(|date| asked.since(date + Duration::from_secs(1))).unwrap_or_default());
        Ok(tip)
    }

    /// The same, where each request counts: seldom, unless the clocks disagree. In between the ledger's is counted on.
    pub(crate) async fn watch_clocks_seldom(self: Arc<Self>) -> Result<(), Fault> {
        self.host.poll(SELDOM, || async { self.clock.now().check().err() }).await;
        self.watch_clocks().await.map(drop)
    }

    /// Each float's USDC and each fee payer's tinybars, of those that could be read in time.
    pub(crate) async fn balances(&self) -> (Vec<(Network, Address, Usdc)>, Vec<(AccountId, u64)>) {
        let patience = self.settings.limits.lookup_timeout;
        let floats = self.chains.floats.iter().map(|(network, (chain, float))| async move {
            Some((*network, *float, self.host.within(patience, chain.balance(*float)).await?.ok()?))
        });
        let fees = self.settings.house.iter().map(|&account| async move {
            Some((
                account,
                self.host.within(patience, self.hedera.as_ref()?.mirror.account(account)).await?.ok()??.tinybars,
            ))
        });
        let (floats, fees) = join(join_all(floats), join_all(fees)).await;
        (floats.into_iter().flatten().collect(), fees.into_iter().flatten().collect())
    }

    pub(crate) async fn watch_balances(self: Arc<Self>) -> Result<(), Fault> {
        let ((floats, fees), low, now) = (self.balances().await, self.settings.low, self.host.now());
        if let Some(purse) = &self.purse
            && let Some((.., balance)) = floats.iter().find(|(network, ..)| *network == purse.network)
        {
            purse.note_balance(*balance);
        }
        for (network, account, balance) in floats.into_iter().filter(|(.., balance)| *balance < low.float) {
            self.alerts.raise(Event::float_low(network, account, balance, low.float, now)).await?;
        }
        for (account, tinybars) in fees.into_iter().filter(|(_, tinybars)| tinybars / HBAR < low.hbar) {
            self.alerts.raise(Event::fees_low(account, tinybars, low.hbar, now)).await?;
        }
        Ok(())
    }
}
