//! Which instances are alive, and which one runs the jobs.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::future::try_join;
use tab_core::Timestamp;

use crate::store::{InstanceId, JOBS_LEASE, Owner};
use crate::sync::lock;
use crate::{Fault, Gateway};

/// How long an instance that has died or stalled keeps the others waiting.
const TERM: Duration = Duration::from_secs(4);

pub(crate) struct Leases {
    pub(crate) instance: InstanceId,
    pub(super) started: Timestamp,
    leads_until: Mutex<Timestamp>,
    resigned: AtomicBool,
}

impl Leases {
    pub(crate) fn new(seed: [u8; 32], started: Timestamp) -> Self {
        let instance = InstanceId(hex::encode(seed.split_at(8).0));
        Self { instance, started, leads_until: Mutex::default(), resigned: AtomicBool::new(false) }
    }
}

fn presence(instance: &InstanceId) -> String {
    format!("instance {}", instance.0)
}

impl Gateway {
    pub(super) async fn heartbeat(&self) -> Result<(), Fault> {
        let now = self.now();
        // A lease taken by a clock that is far ahead would shut the others out for as long.
        self.ledger_clock.check(now)?;
        if self.leases.resigned.load(Ordering::Relaxed) { Ok(()) } else { self.hold_leases(now + TERM).await }
    }

    async fn hold_leases(&self, until: Timestamp) -> Result<(), Fault> {
        let (store, instance, now) = (&self.parts.store, &self.leases.instance, self.now());
        let (_, leads) = try_join(
            store.lease(&presence(instance), instance, now, until),
            store.lease(JOBS_LEASE, instance, now, until),
        )
        .await?;
        *lock(&self.leases.leads_until) = if leads { until } else { Timestamp::EPOCH };
        Ok(())
    }

    /// Gives up this instance's leases, so that another takes over at once.
    pub async fn resign(&self) -> Result<(), Fault> {
        self.leases.resigned.store(true, Ordering::Relaxed);
        self.hold_leases(Timestamp::EPOCH).await
    }

    pub(crate) fn leads(&self) -> bool {
        self.now() < *lock(&self.leases.leads_until)
    }

    /// Whether another instance that is still alive is working on something.
    pub(crate) async fn is_busy_elsewhere(&self, owner: Option<&Owner>) -> Result<bool, Fault> {
        match owner {
            Some(Owner { instance, until }) if *instance != self.leases.instance && self.now() < *until => {
                Ok(self.parts.store.is_leased(&presence(instance), self.now()).await?)
            }
            _ => Ok(false),
        }
    }
}
