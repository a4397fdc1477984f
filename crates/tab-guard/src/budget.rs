//! The rolling budget.

use std::sync::Arc;
use std::time::Duration;

use tab_core::Usdc;
use tab_core::host::BoxFuture;

use crate::{Decision, Error, MemorySpendStore, PaymentIntent, Policy, Result, SpendStore, reason};

/// A cap on what is spent in a rolling window. Reaching it exactly is allowed.
///
/// As an extra [`Policy`] it makes a second budget, such as an hourly one, and needs a store of its own.
#[derive(Clone)]
pub struct BudgetPolicy {
    pub(crate) cap: Usdc,
    pub(crate) window: Duration,
    pub(crate) store: Arc<dyn SpendStore>,
}

impl BudgetPolicy {
    /// The window unless one is set: 24 hours.
    pub const DEFAULT_WINDOW: Duration = Duration::from_secs(24 * 60 * 60);

    /// At most `cap` in 24 hours, counted in memory.
    pub fn new(cap: Usdc) -> Self {
        Self { cap, window: Self::DEFAULT_WINDOW, store: Arc::new(MemorySpendStore::new()) }
    }

    /// Sets the window's length. With a window under a millisecond, every payment is refused.
    #[must_use]
    pub fn window(self, window: Duration) -> Self {
        Self { window, ..self }
    }

    /// Sets where spending is counted.
    #[must_use]
    pub fn store(self, store: Arc<dyn SpendStore>) -> Self {
        Self { store, ..self }
    }

    /// A window that holds nothing would make the cap no limit at all.
    pub(crate) fn check(&self) -> Result<()> {
        match self.window.as_millis() {
            0 => Err(Error::other("its window is 0; set one of at least a millisecond")),
            _ => Ok(()),
        }
    }
}

impl Policy for BudgetPolicy {
    fn name(&self) -> &str {
        "budget"
    }

    fn evaluate<'a>(&'a self, agent: &'a str, intent: &'a PaymentIntent) -> BoxFuture<'a, Result<Decision>> {
        Box::pin(async move {
            self.check()?;
            let Some(amount) = &intent.amount else { return Ok(Decision::deny(reason::AMOUNT_UNDETERMINED)) };
            match amount.to_usdc() {
                Some(amount) if self.store.reserve(agent, amount, self.window, self.cap).await? => Ok(Decision::Allow),
                _ => Ok(Decision::deny(reason::BUDGET_EXCEEDED)),
            }
        })
    }

    fn undo<'a>(&'a self, agent: &'a str, intent: &'a PaymentIntent) -> BoxFuture<'a, Result<()>> {
        match intent.amount.as_ref().and_then(tab_core::Units::to_usdc) {
            Some(amount) => self.store.release(agent, amount),
            None => Box::pin(async { Ok(()) }),
        }
    }
}
