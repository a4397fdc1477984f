//! Who may be paid, how much, and rules of your own.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tab_core::Usdc;
use tab_core::host::BoxFuture;

use crate::{Decision, Error, MemorySpendStore, Payee, PaymentIntent, Result, SpendStore, reason};

/// A rule about payments.
pub trait Policy: Send + Sync {
    /// Its name, which goes into the log.
    fn name(&self) -> &str;

    /// Rules on a payment. An error or a panic is a deny.
    fn evaluate<'a>(&'a self, agent: &'a str, intent: &'a PaymentIntent) -> BoxFuture<'a, Result<Decision>>;

    /// Called when a payment that this policy allowed does not go ahead, to give back what it set aside.
    fn undo<'a>(&'a self, _agent: &'a str, _intent: &'a PaymentIntent) -> BoxFuture<'a, Result<()>> {
        Box::pin(async { Ok(()) })
    }
}

/// What to answer when a call does not show enough to judge it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OnUnknown {
    /// Refuse it.
    #[default]
    Deny,
    /// Leave it to a person.
    Ask,
}

/// The list of who may be paid. An empty list refuses everyone.
#[derive(Clone, Debug, Default)]
pub struct CounterpartyPolicy {
    pub(crate) allow: BTreeSet<Payee>,
    pub(crate) on_unknown: OnUnknown,
}

impl CounterpartyPolicy {
    /// The longest list. The log holds a copy of it on one line.
    pub const MOST_PAYEES: usize = 10_000;

    /// Allows these addresses. A malformed one, or a wrong EIP-55 checksum, is an error.
    pub fn allow(addresses: impl IntoIterator<Item: AsRef<str>>) -> Result<Self> {
        let payees = addresses.into_iter().map(|address| Payee::parse_typed(address.as_ref()));
        Self::of(payees.collect::<Result<Vec<_>, _>>()?)
    }

    /// Allows these payees.
    pub fn of(payees: impl IntoIterator<Item = Payee>) -> Result<Self> {
        let allow: BTreeSet<Payee> = payees.into_iter().collect();
        if allow.len() > Self::MOST_PAYEES {
            let (found, most) = (allow.len(), Self::MOST_PAYEES);
            return Err(Error::other(format!("the allowlist has {found} addresses, over the limit of {most}")));
        }
        Ok(Self { allow, on_unknown: OnUnknown::Deny })
    }

    /// Sets the answer for a payee that is missing or unreadable.
    #[must_use]
    pub fn on_unknown(self, on_unknown: OnUnknown) -> Self {
        Self { on_unknown, ..self }
    }

    pub(crate) fn judge(&self, payee: Option<&Payee>) -> Decision {
        match payee {
            Some(payee) if self.allow.contains(payee) => Decision::Allow,
            Some(_) => Decision::deny(reason::COUNTERPARTY_NOT_ALLOWLISTED),
            None if self.on_unknown == OnUnknown::Ask => Decision::ask(reason::RECIPIENT_UNDETERMINED),
            None => Decision::deny(reason::RECIPIENT_UNDETERMINED),
        }
    }
}

impl Policy for CounterpartyPolicy {
    fn name(&self) -> &str {
        "counterparty"
    }

    fn evaluate<'a>(&'a self, _: &'a str, intent: &'a PaymentIntent) -> BoxFuture<'a, Result<Decision>> {
        Box::pin(async move { Ok(self.judge(intent.pay_to.as_ref())) })
    }
}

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
