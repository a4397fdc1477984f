//! Repeating the work that no request asks for, and starting it again if it dies.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;

use crate::{Alerts, Code, Event, Fault, Host, Leases, Vitals};

const AFTER_FAILURE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum On {
    Each,
    /// The one that holds the jobs' lease.
    Leader,
}

#[derive(Clone)]
pub(crate) struct Jobs {
    pub(crate) host: Host,
    pub(crate) leases: Arc<Leases>,
    pub(crate) vitals: Arc<Vitals>,
    pub(crate) alerts: Arc<Alerts>,
}

impl Jobs {
    /// Runs `round` on `part` again and again, with a pause before each. Every round is safe to repeat.
    pub(crate) fn repeat<P, F>(
        &self,
        name: &'static str,
        (on, pause): (On, Duration),
        part: &Arc<P>,
        round: impl Fn(Arc<P>) -> F + Send + 'static,
    ) where
        P: Send + Sync + 'static,
        F: Future<Output = Result<(), Fault>> + Send,
    {
        let (Self { host, leases, vitals, alerts }, part, mut failing) = (self.clone(), Arc::clone(part), None);
        self.host.spawn(async move {
            loop {
                host.sleep(if failing.is_some() { pause.max(AFTER_FAILURE) } else { pause }).await;
                let mut ended = Ok(Ok(()));
                if on == On::Each || leases.leads() {
                    ended = AssertUnwindSafe(round(Arc::clone(&part))).catch_unwind().await.map_err(drop);
                }
                vitals.note_job(name, ended.is_err());
                if ended.is_err() {
                    drop(alerts.raise(Event::job_died(name, host.now())).await);
                }
                let fault = ended.unwrap_or_else(|()| Err(Code::Internal.because("it died"))).err();
                match (&fault, failing) {
                    (Some(fault), was) if was != Some(fault.code) => {
                        tracing::warn!(job = name, %fault, "failing; it is retried")
                    }
                    (None, Some(_)) => tracing::info!(job = name, "working again"),
                    _ => {}
                }
                failing = fault.map(|fault| fault.code);
            }
        });
    }
}
