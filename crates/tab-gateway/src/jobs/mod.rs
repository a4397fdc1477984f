//! The work that no request asks for. One instance does it at a time, and all of it is safe to repeat.

mod finality;
mod float;
mod follow;
mod leases;
mod reconcile;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

pub(crate) use float::received;
use futures_util::FutureExt;
pub(crate) use leases::Leases;

use crate::alerts::Event;
use crate::{Code, Fault, Gateway};

const SECOND: Duration = Duration::from_secs(1);
/// A message that has waited this long is taken to have lost the instance that was sending it.
const ORPHANED_AFTER: Duration = Duration::from_secs(15);
/// A mirror that is further behind than this is not waited for, where waiting is only a courtesy.
const PROMPT: Duration = Duration::from_millis(500);
const SWEEP: u32 = 2000;
const BALANCES_EVERY: Duration = Duration::from_secs(15);

/// Whose work a write is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum For {
    /// A background job's, which is stored only while this instance holds the lease.
    Job,
    /// A request's or a command's.
    Caller,
}

impl Gateway {
    pub(crate) async fn start_jobs(self: &Arc<Self>) -> Result<(), Fault> {
        self.heartbeat().await?;
        self.is_paused().await?;
        self.every("heartbeat", SECOND, |gateway| async move { gateway.heartbeat().await });
        self.every("read the float", SECOND, |gateway| async move {
            let (asked, (ledger_time, date)) = (gateway.now(), gateway.parts.mirror.clocks().await?);
            // A date is cut to the second.
            gateway.vitals.note_clock(date.map(|date| asked.since(date + SECOND)).unwrap_or_default());
            gateway.ledger_clock.observe(ledger_time);
            gateway.mirror_lags.store(asked.since(ledger_time) > PROMPT, Relaxed);
            if gateway.leads() { gateway.read_float(ledger_time, For::Job).await } else { Ok(()) }
        });
        self.job("follow the topics", SECOND / 20, |gateway| async move { gateway.follow_topics().await });
        self.job("sweep the outbox", SECOND, |gateway| async move { gateway.sweep().await });
        self.job("reconcile", SECOND / 2, |gateway| async move { gateway.reconcile_due(For::Job).await });
        self.job("pay out", SECOND / 2, |gateway| async move { gateway.send_payouts().await });
        self.job("reconcile on Base", SECOND, |gateway| async move { gateway.reconcile_chains().await });
        self.job("settle", SECOND / 4, |gateway| async move { gateway.close_due_tabs().await });
        self.every("watch the pause", SECOND, |gateway| async move { gateway.is_paused().await.map(drop) });
        let balances = Duration::from_secs(self.settings.window).min(BALANCES_EVERY);
        self.job("watch the balances", balances, |gateway| async move { gateway.watch_balances().await });
        self.job("deliver alerts", SECOND / 2, |gateway| async move { gateway.deliver_alerts().await });
        self.job("purge", SECOND * 60, |gateway| async move {
            // A payment that went before its transfer was read would look like a stranger's. The ledger's time
            // also stops a clock that has jumped past every key's day.
            let now = gateway.now().min(gateway.deposits_sure_to().await?);
            while gateway.parts.store.purge(now).await? {}
            Ok(gateway.keeper.trim().await?)
        });
        Ok(())
    }

    /// Repeats `round` while this instance holds the jobs' lease.
    fn job<F>(self: &Arc<Self>, name: &'static str, pause: Duration, round: fn(Arc<Self>) -> F)
    where
        F: Future<Output = Result<(), Fault>> + Send + 'static,
    {
        self.every(
            name,
            pause,
            move |gateway| async move { if gateway.leads() { round(gateway).await } else { Ok(()) } },
        );
    }

    fn every<F>(self: &Arc<Self>, name: &'static str, pause: Duration, round: impl Fn(Arc<Self>) -> F + Send + 'static)
    where
        F: Future<Output = Result<(), Fault>> + Send,
    {
        self.spawn(|gateway| async move {
            let mut failing = None;
            loop {
                gateway.sleep(if failing.is_some() { pause.max(SECOND) } else { pause }).await;
                let ended = AssertUnwindSafe(round(Arc::clone(&gateway))).catch_unwind().await;
                gateway.vitals.note_job(name, ended.is_err());
                let fault = match ended {
                    Ok(result) => result.err(),
                    Err(_) => {
                        drop(gateway.raise(Event::job_died(name, gateway.now())).await);
                        Some(Code::Internal.because("it died"))
                    }
                };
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

    async fn sweep(self: &Arc<Self>) -> Result<(), Fault> {
        let before = self.leases.started.max(self.now() - ORPHANED_AFTER);
        self.parts.store.unpublished(before, SWEEP).await?.into_iter().for_each(|stored| self.publish(stored));
        Ok(())
    }
}
