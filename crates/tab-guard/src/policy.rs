//! Who may be paid, and rules of your own.

use std::collections::BTreeSet;

use tab_core::host::BoxFuture;

use crate::{Decision, Error, OnUnknown, Payee, PaymentIntent, Result, reason};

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
