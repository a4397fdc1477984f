//! Looking up who funded an account.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tab_core::{AccountId, Timestamp};
use tab_scoring::model::LINK_HOPS;
use tab_scoring::{Fact, is_system_account};
use tokio::sync::oneshot;

use crate::sync::{KeyedLocks, lock};
use crate::{Code, Fault, Gateway};

const MOST_CACHED: usize = 50_000;
/// How long a look-up that timed out spares later spends the same wait.
const RETRY_AFTER: Duration = Duration::from_secs(5);
/// Long enough for an answer that is in memory.
const MOMENT: Duration = Duration::from_millis(20);
/// A look-up is several requests in a row, and on a public mirror it often outlasts one `lookup_timeout`.
const UNLISTED_WAITS: u32 = 5;
const LONGEST_LOOK_UP: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct Ancestry {
    /// An account's origin never changes.
    known: Mutex<BTreeMap<AccountId, Fact>>,
    asking: KeyedLocks<AccountId>,
    stalled_at: Mutex<Option<Timestamp>>,
}

impl Gateway {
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
    pub(crate) async fn trace_seller(self: &Arc<Self>, seller: AccountId, is_listed: bool) -> Result<Vec<Fact>, Fault> {
        let (done, traced) = oneshot::channel();
        self.spawn(|gateway| async move {
            if let Some(facts) = gateway.within(LONGEST_LOOK_UP, gateway.trace(seller, LINK_HOPS)).await {
                drop(done.send(facts));
            }
        });
        let stalled = lock(&self.ancestry.stalled_at).is_some_and(|at| (at..at + RETRY_AFTER).contains(&self.now()));
        let limit = match (is_listed, stalled) {
            (true, true) => MOMENT,
            (true, false) => self.limits().lookup_timeout,
            (false, _) => self.limits().lookup_timeout * UNLISTED_WAITS,
        };
        self.within(limit, traced).await.and_then(Result::ok).unwrap_or_else(|| {
            if !stalled {
                *lock(&self.ancestry.stalled_at) = Some(self.now());
            }
            Err(Code::MirrorUnavailable.because("the mirror node did not answer in time"))
        })
    }

    async fn fact(&self, acct: AccountId) -> Result<Fact, Fault> {
        let _alone = self.ancestry.asking.lock(acct).await;
        if let Some(fact) = lock(&self.ancestry.known).get(&acct) {
            return Ok(*fact);
        }
        let mirror = &self.parts.mirror;
        let mut origin = mirror.origin(acct).await?;
        // An account older than the mirror's records exists, and has no origin.
        if origin.is_none() {
            let missing = || Code::AccountNotFound.because(format!("the mirror node does not know account {acct}"));
            if mirror.account(acct).await?.ok_or_else(missing)?.created.is_some() {
                origin = mirror.origin(acct).await?;
            }
        }
        let by = origin.and_then(|origin| origin.funder);
        let is_hub =
            |by| is_system_account(by) || self.settings.house.contains(&by) || self.settings.hubs.contains(&by);
        let fact = Fact { acct, born: origin.map(|origin| origin.born), by, hub: by.is_some_and(is_hub) };

        let mut known = lock(&self.ancestry.known);
        if known.len() >= MOST_CACHED {
            known.clear();
        }
        known.insert(acct, fact);
        Ok(fact)
    }
}
