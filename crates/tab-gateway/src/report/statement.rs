//! The float's statement. It is summed forward from a balance that was once read with nothing in doubt, its anchor.

use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tab_core::host::lock;
use tab_core::{Network, Timestamp, Usdc};
use tab_ledger::CLOCK_LEAD;

use super::Statement;
use super::days::{self, LAST_DAY};
use crate::store::movements::{self, Kind, Moved, Sums};
use crate::store::{Store, spending};
use crate::{Actor, Chains, Code, Fault, Host, Reconciler, Watcher};

pub(crate) struct Statements {
    pub(crate) host: Host,
    pub(crate) store: Arc<dyn Store>,
    pub(crate) chains: Arc<Chains>,
    pub(crate) reconciler: Arc<Reconciler>,
    pub(crate) watchers: Vec<Arc<Watcher>>,
    pub(crate) window: u64,
    /// How long the ledger may take to show its balance.
    pub(crate) patience: Duration,
    /// When the mirror first showed a surplus that is not yet an anchor, and what that was.
    pub(crate) first_seen: Mutex<Option<(Timestamp, Usdc)>>,
}

impl Statements {
    pub(super) async fn draw_up(
        &self,
        network: Network,
        days: &RangeInclusive<u64>,
        is_current: bool,
    ) -> Result<Statement, Fault> {
        // This is read before the sums, which would lack an anchor that came in between.
        let is_anchored = self.is_anchored(network).await?;
        let balance = self.balance(network).await?;
        let (moved, spent @ [_, spent_within, _]) = self.sums(network, days).await?;
        let [before, within, after] = net(&moved, spent);
        let gap = before.saturating_add(within).saturating_add(after).saturating_sub(balance);
        // Until there is an anchor, all that the sums leave unexplained is taken to have been there at the start.
        let (opening, unresolved) = match is_anchored {
            true => (before, if is_current { gap } else { Usdc::ZERO }),
            false => (before.saturating_sub(gap), Usdc::ZERO),
        };
        // The house keeps what an untied payment left of its most. Until that is booked, its transfer is unresolved.
        let untied = moved.within(Kind::Untied);
        let unbooked = untied.max(moved.through(Kind::Untied)).min(Usdc::ZERO);
        Ok(Statement {
            network,
            float: self.chains.on(network)?.1,
            opening,
            top_ups: moved.within(Kind::TopUp).saturating_add(untied.saturating_sub(unbooked)),
            earned: moved.within(Kind::Earned),
            spent: spent_within,
            unresolved: unresolved.saturating_sub(unbooked),
            paid_out: -moved.within(Kind::PaidOut),
            lost: -moved.within(Kind::Lost),
            withdrawn: -moved.within(Kind::Withdrawn),
            closing: opening.saturating_add(within).saturating_sub(unresolved),
        })
    }

    fn watcher(&self, network: Network) -> Option<&Arc<Watcher>> {
        self.watchers.iter().find(|watcher| watcher.network == network)
    }

    async fn sums(&self, network: Network, days: &RangeInclusive<u64>) -> Result<(Sums, [Usdc; 3]), Fault> {
        let final_to = match self.watcher(network) {
            Some(watcher) => watcher.final_block().await?,
            None => 0,
        };
        let moved = Sums::read(&*self.store, network, days::span(days, self.window), final_to).await?;
        Ok((moved, spending::spent(&*self.store, network, days).await?))
    }

    /// What the floats on a network hold at its newest block, once all up to that block has been booked.
    async fn balance(&self, network: Network) -> Result<Usdc, Fault> {
        let read = async {
            let (chain, float) = self.chains.on(network)?;
            let tip = chain.tip().await?;
            let Some(watcher) = self.watcher(network) else {
                self.reconciler.read_float(tip, Actor::Caller).await?;
                return Ok(chain.balance(float).await?);
            };
            if tip.time < watcher.final_to().await?.max(self.host.now() - CLOCK_LEAD) {
                return Err(Code::MirrorUnavailable.because("its node is behind"));
            }
            watcher.read_all(tip).await?;
            let mut sum = Usdc::ZERO;
            for float in watcher.floats().await? {
                sum = sum.saturating_add(chain.balance_at(float.address, tip).await?);
            }
            Ok(sum)
        };
        let late = || Code::MirrorUnavailable.because("its node or mirror did not answer in time");
        self.host.within(self.patience, read).await.ok_or_else(late)?
    }

    /// A float whose key is new brings a balance that no transfer shows, so each has an anchor of its own.
    fn anchor_name(&self, network: Network) -> Result<String, Fault> {
        Ok(format!("{network} anchor {}", self.chains.on(network)?.1))
    }

    async fn is_anchored(&self, network: Network) -> Result<bool, Fault> {
        Ok(self.store.setting(&self.anchor_name(network)?).await?.is_some())
    }

    /// What the floats hold beyond what the sums explain, unless a payment is in doubt.
    async fn surplus(&self, network: Network) -> Result<Option<Usdc>, Fault> {
        let is_at_rest = async || self.store.has_payment_after(Timestamp::EPOCH).await.map(|has_one| !has_one);
        if !is_at_rest().await? {
            return Ok(None);
        }
        let (balance, (moved, spent)) = (self.balance(network).await?, self.sums(network, &(0..=LAST_DAY)).await?);
        Ok(is_at_rest().await?.then(|| net(&moved, spent).into_iter().fold(balance, Usdc::saturating_sub)))
    }

    /// A mirror can show a balance before the transfers that made it, or after. So its surplus must last out the longest lag.
    async fn lasting_surplus(&self, network: Network) -> Result<Option<Usdc>, Fault> {
        let first = *lock(&self.first_seen);
        if let Some((at, _)) = first
            && self.chains.read_to().await? <= at + self.chains.limits.replica_lag
        {
            return Ok(None);
        }
        let Some(amount) = self.surplus(network).await? else { return Ok(None) };
        *lock(&self.first_seen) = Some((self.host.now(), amount));
        Ok(first.map(|(_, first)| first).filter(|first| *first == amount))
    }

    /// Anchors each float that has no anchor, if it can be now. The first is dated before any report.
    pub(crate) async fn anchor(self: Arc<Self>) -> Result<(), Fault> {
        for &network in self.chains.floats.keys() {
            let name = self.anchor_name(network)?;
            if self.is_anchored(network).await? {
                continue;
            }
            let surplus = match self.watcher(network) {
                Some(_) => self.surplus(network).await?,
                None => self.lasting_surplus(network).await?,
            };
            if let Some(amount) = surplus {
                let is_first = self.store.settings(&format!("{network} anchor ")).await?.is_empty();
                let at = if is_first { Timestamp::EPOCH } else { self.host.now() };
                let anchor = Moved { id: name.clone(), kind: Kind::TopUp, at, block: 0, amount };
                movements::record(&*self.store, network, vec![anchor], true).await?;
                self.store.set_setting(&name, "true").await?;
            }
        }
        Ok(())
    }
}

/// What the floats gained before some days, on them and after them.
fn net(moved: &Sums, [before, within, after]: [Usdc; 3]) -> [Usdc; 3] {
    let [a, b, c] = moved.net();
    [a.saturating_sub(before), b.saturating_sub(within), c.saturating_sub(after)]
}
