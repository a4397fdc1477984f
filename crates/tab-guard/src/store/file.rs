//! A spend store that processes share.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tab_core::Usdc;
use tab_core::host::{BoxFuture, Clock};
use tab_x402::system::System;

use super::{SpendStore, reserve};
use crate::lock::open_locked;
use crate::tally::{FileTally, Tally, millis, now};
use crate::{Error, FileRecorder, Result};

/// A store in one file, for any number of processes on one machine. A killed one leaves no lock behind.
///
/// Its futures block the calling thread on the disk, and for up to 5 s on the file's lock.
#[derive(Clone)]
pub struct FileSpendStore {
    path: PathBuf,
    log: Option<FileRecorder>,
    clock: Arc<dyn Clock>,
}

impl FileSpendStore {
    /// The ledger at `path`, which is created if it is missing. Each change is synced, and damage is an error.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), log: None, clock: Arc::new(System) }
    }

    /// Leaves durability to the guard's log, which enforces the cap too: the ledger is not synced, and is
    /// rebuilt from the log when it is missing or damaged.
    #[must_use]
    pub fn backed_by(self, log: FileRecorder) -> Self {
        Self { log: Some(log), ..self }
    }

    /// Takes the time from `clock`.
    #[must_use]
    pub fn clock(self, clock: Arc<dyn Clock>) -> Self {
        Self { clock, ..self }
    }

    /// `work` also says whether it changed an amount.
    fn with<T>(&self, work: impl Fn(&mut FileTally<()>, u64) -> Result<(T, bool)>) -> Result<T> {
        let mut tally = FileTally::over(open_locked(&self.path)?, &self.path);
        if self.log.is_none() && tally.is_blank()? {
            tally.save()?;
        }
        let now = now(&*self.clock);
        let (result, changed) = match (tally.load().and_then(|()| work(&mut tally, now)), &self.log) {
            (Err(Error::DamagedLedger { .. }), Some(log)) => {
                log.refill(&mut tally)?;
                work(&mut tally, now)?
            }
            (outcome, _) => outcome?,
        };
        if changed && self.log.is_none() { tally.save_durably() } else { tally.save() }.map(|()| result)
    }
}

impl SpendStore for FileSpendStore {
    fn reserve<'a>(&'a self, agent: &'a str, amount: Usdc, window: Duration, cap: Usdc) -> BoxFuture<'a, Result<bool>> {
        Box::pin(async move { Ok(self.reserve_atop(agent, amount, window, cap).await?.is_some()) })
    }

    fn reserve_atop<'a>(
        &'a self,
        agent: &'a str,
        amount: Usdc,
        window: Duration,
        cap: Usdc,
    ) -> BoxFuture<'a, Result<Option<Usdc>>> {
        Box::pin(async move {
            self.with(|tally, now| {
                reserve(tally, now, agent, amount, window, cap).map(|before| (before, before.is_some()))
            })
        })
    }

    fn spent<'a>(&'a self, agent: &'a str, window: Duration) -> BoxFuture<'a, Result<Usdc>> {
        Box::pin(async move { self.with(|tally, now| Ok((tally.spent(agent, now, millis(window))?, false))) })
    }

    fn release<'a>(&'a self, agent: &'a str, amount: Usdc) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let mut tally = FileTally::<()>::over(open_locked(&self.path)?, &self.path);
            match tally.load().and_then(|()| tally.remove(agent, amount, None)) {
                Ok(true) => tally.save(),
                // The next reader rebuilds it from a log that lacks this amount already.
                Err(Error::DamagedLedger { .. }) if self.log.is_some() || tally.is_blank()? => Ok(()),
                other => other.map(drop),
            }
        })
    }
}
