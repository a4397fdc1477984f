//! What this instance has seen that would stop a spend from being booked.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::Duration;

use tab_core::Timestamp;
use tab_core::host::{Clock, within};
use tab_hedera::BACKDATE;
use tokio::sync::Mutex as AsyncMutex;

use tab_core::host::lock;

/// A full disk can fail an append and still take a probe, so the failure counts this long, or until one succeeds.
const FAILURE_COUNTS: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(crate) struct Vitals {
    pub(crate) store: Probe,
    pub(crate) nodes: Probe,
    signs: Mutex<Signs>,
}

#[derive(Default)]
struct Signs {
    append_failed_at: Option<Timestamp>,
    /// How many submissions in a row have failed, and why the last did.
    unpublished: (u32, String),
    clock_lead: Duration,
    dead_jobs: BTreeSet<&'static str>,
}

/// A check that anybody can ask for. Those who ask while it runs share its result.
#[derive(Default)]
pub(crate) struct Probe(AsyncMutex<(Timestamp, bool)>);

impl Probe {
    /// Whether `check` passes within `limit`. A pass is believed for `lasts`.
    pub(crate) async fn passes(
        &self,
        clock: &dyn Clock,
        (limit, lasts): (Duration, Duration),
        check: impl Future<Output = bool>,
    ) -> bool {
        let asked = clock.now();
        let (ended, passed) = &mut *self.0.lock().await;
        let stands_until = if *passed { *ended + lasts } else { *ended };
        if stands_until <= asked || clock.now() < *ended {
            *passed = within(clock, limit, check).await == Some(true);
            *ended = clock.now();
        }
        *passed
    }
}

impl Vitals {
    pub(crate) fn note_append(&self, succeeded: bool, now: Timestamp) {
        lock(&self.signs).append_failed_at = Some(now).filter(|_| !succeeded);
    }

    pub(crate) fn appends_fail(&self, now: Timestamp) -> bool {
        lock(&self.signs).append_failed_at.is_some_and(|at| (at..at + FAILURE_COUNTS).contains(&now))
    }

    pub(crate) fn note_submission(&self, failure: Option<String>) {
        let unpublished = &mut lock(&self.signs).unpublished;
        *unpublished = failure.map(|why| (unpublished.0.saturating_add(1), why)).unwrap_or_default();
    }

    /// Notes how far our clock is ahead of the network's, at the least.
    pub(crate) fn note_clock(&self, lead: Duration) {
        lock(&self.signs).clock_lead = lead;
    }

    pub(crate) fn note_job(&self, name: &'static str, died: bool) {
        let dead = &mut lock(&self.signs).dead_jobs;
        _ = if died { dead.insert(name) } else { dead.remove(name) };
    }

    /// The first thing that is known to be wrong, the store aside.
    pub(crate) fn problem(&self) -> Option<String> {
        let Signs { unpublished: (failures, why), clock_lead, dead_jobs, .. } = &*lock(&self.signs);
        if *clock_lead > BACKDATE {
            let lead = clock_lead.as_secs();
            Some(format!("the gateway's clock is {lead} s ahead of the network's, so nodes refuse its transactions"))
        } else if *failures > 1 {
            Some(format!("messages are not reaching consensus: {why}"))
        } else {
            dead_jobs.first().map(|job| format!("the job {job:?} has died; the log says why"))
        }
    }
}
