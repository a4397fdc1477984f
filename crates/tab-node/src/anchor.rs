//! Anchoring, on JavaScript's timers.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use napi_derive::napi;
use serde::de::IgnoredAny;
use serde_json::json;
use tab_guard::{AutoAnchor, BoxFuture, Clock, Timestamp};
use tab_x402::system::System;

use crate::foreign::Foreign;
use crate::job::{Job, callback};

/// Waits in the `pause` callback, which is also told of the failure that came before the pause.
#[derive(Default)]
struct Timers(Mutex<Option<String>>);

impl Timers {
    fn swap_failure(&self, failure: Option<String>) -> Option<String> {
        std::mem::replace(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner), failure)
    }
}

impl Clock for Timers {
    fn now(&self) -> Timestamp {
        System.now()
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        let arguments = json!([duration.as_millis(), self.swap_failure(None)]);
        Box::pin(async move { drop(callback::<IgnoredAny>("pause", arguments).await) })
    }
}

fn anchorer() -> AutoAnchor {
    AutoAnchor::new(Arc::new(Foreign), Arc::new(Foreign))
}

/// Anchors the head once.
#[napi]
pub fn anchor_now() -> Job {
    Job::new(async { anchorer().anchor_now().await })
}

/// Anchors on a schedule, for as long as the job is stepped.
#[napi]
pub fn anchor_always(every_decisions: Option<i64>, every_ms: Option<i64>) -> Job {
    let timers = Arc::new(Timers::default());
    let anchorer = anchorer()
        .every_decisions(every_decisions.map_or(AutoAnchor::EVERY_DECISIONS, i64::unsigned_abs))
        .every(every_ms.map_or(AutoAnchor::EVERY, |millis| Duration::from_millis(millis.unsigned_abs())))
        .clock(timers.clone())
        .observe(move |outcome| drop(timers.swap_failure(outcome.err().map(ToString::to_string))));
    Job::new::<()>(async move { match anchorer.run().await {} })
}
