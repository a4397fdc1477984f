//! What the operator is told without asking. An alert is stored with its cause, logged, and sent to the webhook.

mod balances;
mod webhook;

use std::fmt::Display;
use std::time::Duration;

pub use balances::Low;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tab_core::text::printable;
use tab_core::words::Outcome;
use tab_core::{AccountId, PaymentId, Timestamp, TransactionId, Usdc};
use tab_ledger::{Body, Credit, Message, MessageError, Repair, Topic};
pub use webhook::Webhook;

use crate::store::Alert;
use crate::{Fault, Gateway};

/// How long an alert is kept, and its delivery tried.
const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// An alert that is not yet stored.
pub(crate) struct Event {
    kind: &'static str,
    /// Events of one kind with the same cause are one alert.
    cause: String,
    data: Value,
}

impl Event {
    /// The events that a new message stands for.
    pub(crate) fn of(Message { tab, i, body, .. }: &Message) -> Vec<Self> {
        match body {
            Body::Repair(Repair { cp, amt, tx, why, hold }) => {
                let message = format!("Tab {tab} was corrected by {} USDC: {why} in {tx}.", amt.exact());
                let data = json!({
                    "tab": tab, "i": i, "amount": amt, "counterparty": cp, "transactionId": tx, "why": why,
                    "message": message,
                });
                let repair = Self { kind: "repair", cause: format!("{tab} {i}"), data };
                let payout =
                    hold.is_none().then(|| Self::payout_failed(*tab, *amt, *tx, "the ledger does not show it"));
                [repair].into_iter().chain(payout).collect()
            }
            Body::Settlement(settlement) if settlement.outcome == Outcome::Missed => {
                let owed = settlement.outstanding;
                let message = format!("Tab {tab} missed its settlement, and owes {} USDC.", owed.exact());
                let data = json!({"tab": tab, "i": i, "outstanding": owed, "message": message});
                vec![Self { kind: "settlement.missed", cause: format!("{tab} {i}"), data }]
            }
            Body::Credit(Credit { cp, amt, short: Some(short), tx, .. }) => {
                let message = format!("A payment to tab {tab} was {} USDC short of its price, in {tx}.", short.exact());
                let data = json!({
                    "tab": tab, "i": i, "amount": amt, "short": short, "counterparty": cp, "transactionId": tx,
                    "message": message,
                });
                vec![Self { kind: "payment.short", cause: format!("{tab} {i}"), data }]
            }
            _ => Vec::new(),
        }
    }

    pub(crate) fn unexplained_outflow(tx: TransactionId, amount: Usdc) -> Self {
        let message = format!("{} USDC left the float in {tx}, with no receipt and no memo `house`.", amount.exact());
        let data = json!({"amount": amount, "transactionId": tx, "message": message});
        Self { kind: "float.unexplained", cause: tx.to_string(), data }
    }

    pub(crate) fn unexplained_messages(topic: Topic, count: u64, up_to: u64) -> Self {
        let message =
            format!("The {topic} topic has messages that this database did not write, so the gateway paused.");
        let data = json!({"topic": topic, "count": count, "upTo": up_to, "message": message});
        Self { kind: "topic.unexplained", cause: format!("{topic} {up_to}"), data }
    }

    pub(crate) fn unreadable_message(topic: Topic, seq: u64, why: &MessageError) -> Self {
        let why = printable(&why.to_string());
        let message = format!("Message {seq} of the {topic} topic cannot be read, so the gateway paused: {why}.");
        let data = json!({"topic": topic, "count": 1, "upTo": seq, "message": message});
        Self { kind: "topic.unexplained", cause: format!("{topic} unreadable {seq}"), data }
    }

    /// One alert for each job and hour.
    pub(crate) fn job_died(job: &str, now: Timestamp) -> Self {
        let message =
            format!("The job {job:?} died, and was started again. This is a bug in Tab; the log has its cause.");
        Self {
            kind: "job.died",
            cause: format!("{job} {}", now.secs() / 3600),
            data: json!({"job": job, "message": message}),
        }
    }

    /// A payout that was sent in vain.
    pub(crate) fn payout_failed(tab: AccountId, amount: Usdc, tx: PaymentId, why: impl Display) -> Self {
        Self::payout(tab, amount, Some(tx), tx.to_string(), why)
    }

    /// A payout that the settlement of `window` could not even try.
    pub(crate) fn payout_withheld(tab: AccountId, amount: Usdc, window: u64, why: &str) -> Self {
        Self::payout(tab, amount, None, format!("{tab} {window}"), why)
    }

    fn payout(tab: AccountId, amount: Usdc, tx: Option<PaymentId>, cause: String, why: impl Display) -> Self {
        let message = format!("A payout of {} USDC stays on tab {tab}: {why}.", amount.exact());
        let data = json!({"tab": tab, "amount": amount, "transactionId": tx, "message": message});
        Self { kind: "payout.failed", cause, data }
    }
}

impl Alert {
    pub(crate) fn log(&self) {
        let body: Value = serde_json::from_str(&self.json).unwrap_or_default();
        let text = |pointer| body.pointer(pointer).and_then(Value::as_str);
        let message = text("/data/message").unwrap_or_default();
        tracing::warn!(alert = text("/type"), id = self.id, tab = text("/data/tab"), "{message}");
    }
}

impl Gateway {
    /// The row to store for an event.
    pub(crate) fn alert(&self, Event { kind, cause, data }: Event) -> Alert {
        let (now, books) = (self.now(), self.settings.topics.receipts);
        let id =
            hex::encode(Sha256::digest(format!("{} {books} {kind} {cause}", self.settings.network)).split_at(16).0);
        let json = json!({"v": 1, "id": id, "type": kind, "at": now, "data": data}).to_string();
        Alert { id, json, tries: 0, due: self.parts.webhook.as_ref().map(|_| now), expires: now + KEPT_FOR }
    }

    /// Raises an event that changes no tab.
    pub(crate) async fn raise(&self, event: Event) -> Result<(), Fault> {
        let alert = self.alert(event);
        if self.parts.store.raise(alert.clone()).await? {
            alert.log();
        }
        Ok(())
    }
}
