//! What a guard tells its listener.

use serde::Serialize;
use serde_json::{Value, json};
use tab_core::host::{Clock, Entropy};
use tab_core::{Timestamp, Usdc};
use tab_x402::system::System;

use crate::amount::units;
use crate::tally::millis;
use crate::{BudgetPolicy, Record, format_usd};

/// Something that a guard's owner would want to hear of. As JSON, it is a webhook's body.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Event {
    /// The format's version.
    pub v: u32,
    /// Stays the same when a delivery is repeated.
    pub id: String,
    /// [`DENIED`](Self::DENIED) or [`BUDGET_LOW`](Self::BUDGET_LOW).
    #[serde(rename = "type")]
    pub kind: &'static str,
    /// When it happened.
    pub at: Timestamp,
    /// The details, with a sentence in `message`. Amounts are micro-USDC.
    pub data: Value,
}

impl Event {
    /// A payment was refused.
    pub const DENIED: &str = "payment.denied";
    /// A payment took the window's total to 80% of the cap, or past that.
    pub const BUDGET_LOW: &str = "budget.low";

    /// An event of type `test`, for trying a receiver.
    pub fn test() -> Self {
        Self::new("test", json!({ "message": "This is a test of the guard's webhook." }))
    }

    fn new(kind: &'static str, mut data: Value) -> Self {
        if let Some(fields) = data.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        let id = const_hex::encode(System.seed().split_at(16).0);
        Self { v: 1, id, kind, at: System.now(), data }
    }

    /// `seq` is absent if the refusal could not be recorded.
    pub(crate) fn denied(record: &Record, seq: Option<u64>, message: &str) -> Self {
        let Record { agent, pay_to, amount, reason, by, tool, host, .. } = record;
        let data = json!({
            "agent": agent, "seq": seq, "payTo": pay_to, "amount": amount, "reason": reason, "by": by,
            "tool": tool, "host": host, "message": message,
        });
        Self::new(Self::DENIED, data)
    }

    /// The event, if `record`, counted on top of `before`, is the one that reaches the mark.
    pub(crate) fn budget_low(record: &Record, before: Usdc, budget: &BudgetPolicy) -> Option<Self> {
        let is_low = |spent: Usdc| 5 * i128::from(spent.micro()) >= 4 * i128::from(budget.cap.micro());
        let after = Some(before.saturating_add(record.adds()?)).filter(|after| is_low(*after) && !is_low(before))?;
        let (agent, spent, cap) = (&record.agent, units(after), units(budget.cap));
        let message = format!("The agent {agent:?} has spent {} of its {}.", format_usd(&spent), format_usd(&cap));
        let data = json!({
            "agent": agent, "seq": record.seq, "spent": spent, "cap": cap, "windowMs": millis(budget.window),
            "message": message,
        });
        Some(Self::new(Self::BUDGET_LOW, data))
    }
}
