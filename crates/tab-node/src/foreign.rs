//! The guard's traits, answered by a job's callbacks. An answer that cannot be read is an error, and so a deny.

use std::time::Duration;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Map, Value, json};
use tab_guard::{
    AnchorSink, Approver, BoxFuture, Decision, Entry, Error, Hash, Head, InnerHook, PaymentIntent, Policy, Record,
    Recorder, Result, Ruling, SpendStore, ToolCall, Units, Usdc, Verdict, reason,
};

use crate::job::callback;
use crate::json::{answer, digits, usdc};
use crate::log::unsealed;

/// Whatever the job's callbacks stand for.
pub(crate) struct Foreign;

/// One of a guard's extra policies.
pub(crate) struct ForeignPolicy {
    pub(crate) index: usize,
    pub(crate) name: String,
}

/// Serde would also fill a struct from an array.
fn object<T: DeserializeOwned>(answer: Value, what: &str) -> Result<T> {
    let nonsense = |why: &dyn std::fmt::Display| Error::other(format!("its answer is not {what}: {why}"));
    match answer {
        Value::Object(_) => serde_json::from_value(answer).map_err(|error| nonsense(&error)),
        _ => Err(nonsense(&"it is not an object")),
    }
}

async fn notify(name: &str, arguments: Value) -> Result<()> {
    callback(name, arguments).await.map(|IgnoredAny| ())
}

impl InnerHook for Foreign {
    fn decide<'a>(&'a self, call: &'a ToolCall) -> BoxFuture<'a, Result<Option<Decision>>> {
        let is_malformed = || PaymentIntent::extract(call).is_some_and(|it| it.fault == Some(reason::AMOUNT_MALFORMED));
        Box::pin(async move {
            let text = serde_json::to_string(call).map_err(Error::other)?;
            match callback("inner", json!([text])).await {
                Ok(answer) => object(answer, "a decision").map(Some),
                // KeeperHub's hook throws on such an amount. The guard's next check refuses it by name.
                Err(_) if is_malformed() => Ok(None),
                Err(error) => Err(error),
            }
        })
    }
}

impl Policy for ForeignPolicy {
    fn name(&self) -> &str {
        &self.name
    }

    fn evaluate<'a>(&'a self, agent: &'a str, intent: &'a PaymentIntent) -> BoxFuture<'a, Result<Decision>> {
        Box::pin(async move { object(callback("evaluate", json!([self.index, agent, intent])).await?, "a decision") })
    }

    fn undo<'a>(&'a self, agent: &'a str, intent: &'a PaymentIntent) -> BoxFuture<'a, Result<()>> {
        Box::pin(notify("undo", json!([self.index, agent, intent])))
    }
}

impl SpendStore for Foreign {
    fn reserve<'a>(&'a self, agent: &'a str, amount: Usdc, window: Duration, cap: Usdc) -> BoxFuture<'a, Result<bool>> {
        Box::pin(callback("reserve", json!([agent, digits(amount), window.as_millis(), digits(cap)])))
    }

    fn spent<'a>(&'a self, agent: &'a str, window: Duration) -> BoxFuture<'a, Result<Usdc>> {
        Box::pin(async move { usdc(&callback::<Units>("spent", json!([agent, window.as_millis()])).await?) })
    }

    fn release<'a>(&'a self, agent: &'a str, amount: Usdc) -> BoxFuture<'a, Result<()>> {
        Box::pin(notify("release", json!([agent, digits(amount)])))
    }
}

/// Whether `stored` can be what a recorder made of `given`. It may turn a payment down, and change no more.
fn is_faithful(stored: &Record, given: &Record) -> bool {
    (stored.kind, &stored.agent, &stored.amount, stored.counted)
        == (given.kind, &given.agent, &given.amount, given.counted)
        && (stored.decision == given.decision || stored.decision == Some(Verdict::Deny))
}

impl Recorder for Foreign {
    fn record(&self, entry: Entry) -> BoxFuture<'_, Result<Record>> {
        Box::pin(async move {
            let fields: Map<String, Value> = unsealed(&entry.record)?;
            let stored = match callback("record", json!([fields, entry.terms.is_some()])).await? {
                Value::Null => return Ok(entry.record),
                answer => object(answer, "a record")?,
            };
            match is_faithful(&stored, &entry.record) {
                true => Ok(stored),
                false => Err(Error::other("it answered with a record of something else")),
            }
        })
    }

    fn head(&self) -> BoxFuture<'_, Result<Head>> {
        Box::pin(async { object(callback("head", json!([])).await?, "the head of a log") })
    }
}

impl AnchorSink for Foreign {
    fn anchor(&self, head: Hash, count: u64) -> BoxFuture<'_, Result<String>> {
        Box::pin(callback("anchor", json!([head, count])))
    }
}

impl Approver for Foreign {
    fn approve<'a>(&'a self, ask: &'a Ruling) -> BoxFuture<'a, Result<bool>> {
        Box::pin(callback("approve", json!([answer(ask), ask.intent])))
    }
}
