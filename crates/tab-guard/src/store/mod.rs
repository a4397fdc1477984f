//! Where spending is counted.

mod file;

use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use file::FileSpendStore;
use tab_core::Usdc;
use tab_core::host::{BoxFuture, Clock};
use tab_x402::system::System;

use crate::Result;
use crate::amount::fits;
use crate::tally::{MemoryTally, Tally, locked, millis, now};

/// Counts what each agent has spent. A store keeps its own time, and any error of its is a deny.
pub trait SpendStore: Send + Sync {
    /// Counts `amount` if the window's total then stays within `cap`, and says whether it did.
    ///
    /// The check and the count must be one atomic step, or two payments can take the same headroom.
    fn reserve<'a>(&'a self, agent: &'a str, amount: Usdc, window: Duration, cap: Usdc) -> BoxFuture<'a, Result<bool>>;

    /// What was counted in the last `window`.
    fn spent<'a>(&'a self, agent: &'a str, window: Duration) -> BoxFuture<'a, Result<Usdc>>;

    /// Takes back the newest reservation of exactly `amount`. If there is none, nothing changes.
    fn release<'a>(&'a self, agent: &'a str, amount: Usdc) -> BoxFuture<'a, Result<()>>;
}

fn reserve(tally: &mut impl Tally, now: u64, agent: &str, amount: Usdc, window: Duration, cap: Usdc) -> Result<bool> {
    let fits = fits(tally.spent(agent, now, millis(window))?, amount, cap);
    if fits {
        tally.add(agent, amount, now, 0)?;
    }
    Ok(fits)
}

/// A store for one process. It starts from nothing each time that the process does.
pub struct MemorySpendStore {
    tally: Mutex<MemoryTally>,
    clock: Arc<dyn Clock>,
}

impl MemorySpendStore {
    /// An empty store.
    pub fn new() -> Self {
        Self { tally: Mutex::default(), clock: Arc::new(System) }
    }

    /// Takes the time from `clock`.
    #[must_use]
    pub fn clock(self, clock: Arc<dyn Clock>) -> Self {
        Self { clock, ..self }
    }
}

impl Default for MemorySpendStore {
    fn default() -> Self {
        Self::new()
    }
}

impl SpendStore for MemorySpendStore {
    fn reserve<'a>(&'a self, agent: &'a str, amount: Usdc, window: Duration, cap: Usdc) -> BoxFuture<'a, Result<bool>> {
        Box::pin(async move {
            let now = now(&*self.clock);
            reserve(&mut *locked(&self.tally), now, agent, amount, window, cap)
        })
    }

    fn spent<'a>(&'a self, agent: &'a str, window: Duration) -> BoxFuture<'a, Result<Usdc>> {
        Box::pin(async move {
            let now = now(&*self.clock);
            locked(&self.tally).spent(agent, now, millis(window))
        })
    }

    fn release<'a>(&'a self, agent: &'a str, amount: Usdc) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move { locked(&self.tally).remove(agent, amount, None).map(drop) })
    }
}
