//! Amounts counted over time, and their sum in a window. Stores, recorders and the verifier all keep one.

mod file;
mod memory;

use std::time::Duration;

pub(crate) use file::FileTally;
pub(crate) use memory::MemoryTally;
use tab_core::Usdc;
use tab_core::host::Clock;

use crate::Result;

/// Times are in milliseconds. An amount counts until a whole window has passed.
pub(crate) trait Tally {
    fn spent(&mut self, agent: &str, now: u64, window: u64) -> Result<Usdc>;

    /// Counts an amount, dated no earlier than the one before, so that a clock set back frees nothing.
    /// `seq` is its record in the log, or 0.
    fn add(&mut self, agent: &str, amount: Usdc, now: u64, seq: u64) -> Result<()>;

    /// Takes back the amount of record `seq` or, given none, the newest equal one. Says whether it was there.
    fn remove(&mut self, agent: &str, amount: Usdc, seq: Option<u64>) -> Result<bool>;
}

/// The largest whole number that every JSON reader keeps exactly.
pub(crate) const MOST_EXACT: u64 = (1 << 53) - 1;

pub(crate) fn millis(duration: Duration) -> u64 {
    u64::try_from(duration.as_millis()).unwrap_or(u64::MAX).min(MOST_EXACT)
}

pub(crate) fn now(clock: &dyn Clock) -> u64 {
    clock.now().as_nanos() / 1_000_000
}

fn has_expired(at: u64, now: u64, window: u64) -> bool {
    at.saturating_add(window) <= now
}

/// Sums are kept wide, since a late count has no cap and may be of any size.
pub(crate) fn narrow(sum: i128) -> Usdc {
    Usdc::from_micro(i64::try_from(sum).unwrap_or(i64::MAX))
}

pub(crate) use tab_core::host::lock;
