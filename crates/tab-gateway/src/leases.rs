//! Which instances are alive, which one runs the jobs, and who is at work on what.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::try_join;
use tab_core::Timestamp;
use tab_core::host::{Clock, lock};
use tab_ledger::machine::{InstanceId, Now, Owner, PaymentKey};

use crate::store::{JOBS_LEASE, Store, StoreResult};
use crate::sync::KeyedLocks;
use crate::{Fault, Host};

/// How long an instance that has died or stalled keeps the others waiting.
const TERM: Duration = Duration::from_secs(4);
/// How often to ask whether another instance is still at work.
pub(crate) const OWNER_POLL: Duration = Duration::from_millis(50);

pub(crate) struct Leases {
    host: Host,
    store: Arc<dyn Store>,
    pub(crate) instance: InstanceId,
    /// The sales and payouts that this instance is working on.
    pub(crate) attended: KeyedLocks<PaymentKey>,
    leads_until: Mutex<Timestamp>,
    resigned: AtomicBool,
}

fn presence(instance: &InstanceId) -> String {
    format!("instance {}", instance.0)
}

/// Whether a gateway runs on a store. One that does soon renews its lease, and that of one that was killed runs out.
pub(crate) async fn is_in_use(store: &dyn Store, clock: &dyn Clock) -> StoreResult<bool> {
    let renewed = clock.now() + TERM;
    while store.is_leased(JOBS_LEASE, clock.now()).await? {
        if store.is_leased(JOBS_LEASE, renewed).await? {
            return Ok(true);
        }
        clock.sleep(OWNER_POLL).await;
    }
    Ok(false)
}

impl Leases {
    pub(crate) fn new(host: Host, store: Arc<dyn Store>) -> Self {
        let (instance, (attended, leads_until, resigned)) =
            (InstanceId(hex::encode(host.entropy.seed().split_at(8).0)), Default::default());
        Self { host, store, instance, attended, leads_until, resigned }
    }

    pub(crate) async fn renew(&self, now: Now) -> Result<(), Fault> {
        // A lease taken by a clock that is far ahead would shut the others out for as long.
        now.check()?;
        if self.resigned.load(Ordering::Relaxed) { Ok(()) } else { self.hold(now.ours + TERM).await }
    }

    async fn hold(&self, until: Timestamp) -> Result<(), Fault> {
        let (store, instance, now) = (&self.store, &self.instance, self.host.now());
        let (_, leads) = try_join(
            store.lease(&presence(instance), instance, now, until),
            store.lease(JOBS_LEASE, instance, now, until),
        )
        .await?;
        *lock(&self.leads_until) = if leads { until } else { Timestamp::EPOCH };
        Ok(())
    }

    /// Gives up this instance's leases, so that another takes over at once.
    pub(crate) async fn resign(&self) -> Result<(), Fault> {
        self.resigned.store(true, Ordering::Relaxed);
        self.hold(Timestamp::EPOCH).await
    }

    pub(crate) fn leads(&self) -> bool {
        self.host.now() < *lock(&self.leads_until)
    }

    /// Whether another instance that is still alive is working on something.
    pub(crate) async fn is_busy_elsewhere(&self, owner: Option<&Owner>) -> Result<bool, Fault> {
        match owner {
            Some(Owner { instance, until }) if *instance != self.instance && self.host.now() < *until => {
                Ok(self.store.is_leased(&presence(instance), self.host.now()).await?)
            }
            _ => Ok(false),
        }
    }
}
