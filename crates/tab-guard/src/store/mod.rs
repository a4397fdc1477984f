//! Where spending is counted.

mod file;
#[cfg(feature = "shared")]
mod shared;

use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use file::FileSpendStore;
#[cfg(feature = "shared")]
pub use shared::SharedSpendStore;
use tab_core::Usdc;
use tab_core::host::{BoxFuture, Clock};
use tab_x402::system::System;

use crate::Result;
use crate::amount::fits;
use crate::tally::{MemoryTally, Tally, lock, millis, now};

/// Counts what each agent has spent. A store keeps its own time, and any error of its is a deny.
pub trait SpendStore: Send + Sync {
    /// Counts `amount` if the window's total then stays within `cap`, and says whether it did.
    ///
    /// The check and the count must be one atomic step, or two payments can take the same headroom.
    fn reserve<'a>(&'a self, agent: &'a str, amount: Usdc, window: Duration, cap: Usdc) -> BoxFuture<'a, Result<bool>>;

    /// Like [`reserve`](Self::reserve), but gives what the window held just before, or `None` if it did not count.
    ///
    /// A guard with a listener uses it to tell which payment reaches 80% of the cap. The default reads and then
    /// reserves, so among payments that race it can miss that one, or see two.
    fn reserve_atop<'a>(
        &'a self,
        agent: &'a str,
        amount: Usdc,
        window: Duration,
        cap: Usdc,
    ) -> BoxFuture<'a, Result<Option<Usdc>>> {
        Box::pin(async move {
            let before = self.spent(agent, window).await?;
            Ok(self.reserve(agent, amount, window, cap).await?.then_some(before))
        })
    }

    /// What was counted in the last `window`.
    fn spent<'a>(&'a self, agent: &'a str, window: Duration) -> BoxFuture<'a, Result<Usdc>>;

    /// Takes back the newest reservation of exactly `amount`. If there is none, nothing changes.
    fn release<'a>(&'a self, agent: &'a str, amount: Usdc) -> BoxFuture<'a, Result<()>>;
}

fn reserve(
    tally: &mut impl Tally,
    now: u64,
    agent: &str,
    amount: Usdc,
    window: Duration,
    cap: Usdc,
) -> Result<Option<Usdc>> {
    let before = tally.spent(agent, now, millis(window))?;
    if !fits(before, amount, cap) {
        return Ok(None);
    }
    tally.add(agent, amount, now, 0).map(|()| Some(before))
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
            let now = now(&*self.clock);
            reserve(&mut *lock(&self.tally), now, agent, amount, window, cap)
        })
    }

    fn spent<'a>(&'a self, agent: &'a str, window: Duration) -> BoxFuture<'a, Result<Usdc>> {
        Box::pin(async move {
            let now = now(&*self.clock);
            lock(&self.tally).spent(agent, now, millis(window))
        })
    }

    fn release<'a>(&'a self, agent: &'a str, amount: Usdc) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move { lock(&self.tally).remove(agent, amount, None).map(drop) })
    }
}
