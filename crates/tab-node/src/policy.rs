//! The two built-in policies.

use std::sync::Arc;
use std::time::Duration;

use napi_derive::napi;
use serde::Deserialize;
use tab_guard::{BudgetPolicy, CounterpartyPolicy, Error, OnUnknown, PaymentIntent, Result, Units, Usdc};

use crate::foreign::Foreign;
use crate::job::Job;
use crate::json::{read, thrown};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ListOptions {
    allow: Vec<String>,
    on_unknown: OnUnknown,
}

impl ListOptions {
    pub(crate) fn policy(self) -> Result<CounterpartyPolicy> {
        Ok(CounterpartyPolicy::allow(self.allow)?.on_unknown(self.on_unknown))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct BudgetOptions {
    cap_micro: Units,
    window_ms: u64,
}

impl BudgetOptions {
    pub(crate) fn policy(self) -> Result<BudgetPolicy> {
        let budget = BudgetPolicy::new(crate::json::usdc(&self.cap_micro)?);
        Ok(budget.window(Duration::from_millis(self.window_ms)).store(Arc::new(Foreign)))
    }
}

/// Reads a cap in dollars, which is never rounded, and returns micro-USDC.
#[napi(catch_unwind)]
pub fn cap_micro(dollars: String) -> napi::Result<String> {
    Usdc::parse_typed(&dollars).map(crate::json::digits).map_err(|error| thrown(format_args!("capUsd {error}")))
}

/// The window of a budget that names none.
#[napi]
pub fn default_window_ms() -> f64 {
    BudgetPolicy::DEFAULT_WINDOW.as_secs_f64() * 1000.0
}

/// As much of an intent as these policies read.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Asked {
    pay_to: Option<String>,
    amount: Option<Units>,
}

fn intent(json: &str) -> Result<PaymentIntent> {
    let payment: Asked = read(json).map_err(|error| Error::other(format!("the intent is unreadable: {error}")))?;
    let mut intent = PaymentIntent::default();
    (intent.pay_to, intent.amount) = (payment.pay_to.and_then(|payee| payee.parse().ok()), payment.amount);
    Ok(intent)
}

/// A built-in policy, on its own.
#[napi]
pub struct Policy(Arc<dyn tab_guard::Policy>);

#[napi]
impl Policy {
    /// An allowlist.
    #[napi(factory, catch_unwind)]
    pub fn counterparty(options: String) -> napi::Result<Self> {
        read(&options).and_then(ListOptions::policy).map(|policy| Self(Arc::new(policy))).map_err(thrown)
    }

    /// A budget, counted in the store that its jobs are run with.
    #[napi(factory, catch_unwind)]
    pub fn budget(options: String) -> napi::Result<Self> {
        read(&options).and_then(BudgetOptions::policy).map(|policy| Self(Arc::new(policy))).map_err(thrown)
    }

    /// Rules on a payment.
    #[napi]
    pub fn evaluate(&self, agent: String, payment: String) -> Job {
        let policy = Arc::clone(&self.0);
        Job::new(async move { policy.evaluate(&agent, &intent(&payment)?).await })
    }

    /// Gives back what an allow set aside.
    #[napi]
    pub fn undo(&self, agent: String, payment: String) -> Job {
        let policy = Arc::clone(&self.0);
        Job::new(async move { policy.undo(&agent, &intent(&payment)?).await })
    }
}
