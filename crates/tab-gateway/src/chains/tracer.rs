//! Looking up who funded an account.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tab_core::chain::with_ancestry;
use tab_core::host::lock;
use tab_core::{AccountId, Address, Timestamp};
use tab_hedera::Mirror;
use tab_scoring::model::LINK_HOPS;
use tab_scoring::{Fact, is_system_account};
use tokio::sync::oneshot;

use crate::sync::KeyedLocks;
use crate::{Code, Fault, Host, Settings};

const MOST_CACHED: usize = 50_000;
/// How long a look-up that timed out spares later spends the same wait.
const RETRY_AFTER: Duration = Duration::from_secs(5);
/// Long enough for an answer that is in memory.
const MOMENT: Duration = Duration::from_millis(20);
/// A look-up is several requests in a row, and on a public mirror it often outlasts one `lookup_timeout`.
const UNLISTED_WAITS: u32 = 5;
const LONGEST_LOOK_UP: Duration = Duration::from_secs(60);

pub(crate) struct Tracer {
    host: Host,
    mirror: Mirror,
    /// The funders that prove no link, the house's own accounts among them.
    hubs: BTreeSet<AccountId>,
    patience: Duration,
    /// An account's origin never changes.
    known: Mutex<BTreeMap<AccountId, Fact>>,
    asking: KeyedLocks<AccountId>,
    stalled_at: Mutex<Option<Timestamp>>,
}

impl Tracer {
    pub(crate) fn new(host: Host, mirror: Mirror, settings: &Settings) -> Self {
        let (known, asking, stalled_at) = Default::default();
        Self {
            host,
            mirror,
            hubs: &settings.hubs | &settings.house,
            patience: settings.limits.lookup_timeout,
            known,
            asking,
            stalled_at,
        }
    }

    /// The facts from an account up to a hub, `hops` of them at most.
    pub(crate) async fn trace(&self, account: AccountId, hops: usize) -> Result<Vec<Fact>, Fault> {
        let (mut facts, mut next) = (Vec::new(), Some(account));
        while let Some(account) = next.filter(|_| facts.len() < hops) {
            let fact = self.fact(account).await?;
            next = fact.link();
            facts.push(fact);
        }
        Ok(facts)
    }

    /// A seller's ancestry, within the time that a spend can spare. That is longer if it cannot pay without.
    ///
    /// A look-up that takes longer goes on, so that the next spend finds its answer.
    pub(crate) async fn trace_seller(self: &Arc<Self>, seller: Address, is_listed: bool) -> Result<Vec<Fact>, Fault> {
        let Some(seller) = with_ancestry(seller) else { return Ok(Vec::new()) };
        let (done, traced) = oneshot::channel();
        let tracer = Arc::clone(self);
        self.host.spawn(async move {
            if let Some(facts) = tracer.host.within(LONGEST_LOOK_UP, tracer.trace(seller, LINK_HOPS)).await {
                drop(done.send(facts));
            }
        });
        let stalled = lock(&self.stalled_at).is_some_and(|at| (at..at + RETRY_AFTER).contains(&self.host.now()));
        let limit = match (is_listed, stalled) {
            (true, true) => MOMENT,
            (true, false) => self.patience,
            (false, _) => self.patience * UNLISTED_WAITS,
        };
        self.host.within(limit, traced).await.and_then(Result::ok).unwrap_or_else(|| {
            if !stalled {
                *lock(&self.stalled_at) = Some(self.host.now());
            }
            Err(Code::MirrorUnavailable.because("the mirror node did not answer in time"))
        })
    }

    async fn fact(&self, acct: AccountId) -> Result<Fact, Fault> {
        let _alone = self.asking.lock(acct).await;
        if let Some(fact) = lock(&self.known).get(&acct) {
            return Ok(*fact);
        }
        let mirror = &self.mirror;
        let mut origin = mirror.origin(acct).await?;
        // An account older than the mirror's records exists, and has no origin.
        if origin.is_none() {
            let missing = || Code::AccountNotFound.because(format!("the mirror node does not know account {acct}"));
            if mirror.account(acct).await?.ok_or_else(missing)?.created.is_some() {
                origin = mirror.origin(acct).await?;
            }
        }
        let by = origin.and_then(|origin| origin.funder);
        let is_hub = |by| is_system_account(by) || self.hubs.contains(&by);
        let fact = Fact { acct, born: origin.map(|origin| origin.born), by, hub: by.is_some_and(is_hub) };

        let mut known = lock(&self.known);
        if known.len() >= MOST_CACHED {
            known.clear();
        }
        known.insert(acct, fact);
        Ok(fact)
    }
}
