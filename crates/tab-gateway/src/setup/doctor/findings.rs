//! What the checks found.

use std::fmt::{Debug, Display};
use std::sync::mpsc::{Sender, channel};

use serde::Serialize;
use tracing::field::Field;
use tracing::{Event, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

/// In the order in which an operator meets them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Check {
    Config,
    Keys,
    Port,
    Store,
    Nodes,
    Clock,
    Floats,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Ok,
    /// Nothing is wrong, and there is something that the operator may want to do.
    Info,
    /// The gateway works, but less well or not for long.
    Warning,
    /// The gateway would not start, or could not pay.
    Fault,
    /// An earlier fault is in the way.
    Skipped,
}

/// It never holds a secret.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub check: Check,
    pub level: Level,
    pub found: String,
    /// What to do about it.
    pub fix: Option<String>,
}

#[derive(Debug, Default, Serialize)]
pub struct Findings(pub Vec<Finding>);

impl Findings {
    pub fn count(&self, level: Level) -> usize {
        self.0.iter().filter(|finding| finding.level == level).count()
    }

    pub(super) fn add(&mut self, level: Level, check: Check, found: impl Display, fix: impl Display) {
        let fix = Some(fix.to_string()).filter(|fix| !fix.is_empty());
        self.0.push(Finding { check, level, found: found.to_string(), fix });
    }

    pub(super) fn ok(&mut self, check: Check, found: impl Display) {
        self.add(Level::Ok, check, found, "");
    }

    pub(super) fn warn(&mut self, check: Check, found: impl Display, fix: impl Display) {
        self.add(Level::Warning, check, found, fix);
    }

    pub(super) fn fault(&mut self, check: Check, found: impl Display, fix: impl Display) {
        self.add(Level::Fault, check, found, fix);
    }

    pub(super) fn skip(&mut self, check: Check, why: impl Display) {
        self.add(Level::Skipped, check, why, "");
    }

    /// Skips a check and all that follow it.
    pub(super) fn skip_from(&mut self, first: Check, why: &str) {
        let all = [Check::Keys, Check::Port, Check::Store, Check::Nodes, Check::Clock, Check::Floats];
        all.into_iter().filter(|check| *check >= first).for_each(|check| self.skip(check, why));
    }

    /// The value, unless its lack is a fault.
    pub(super) fn need<T>(&mut self, check: Check, result: Result<T, impl Display>, fix: impl Display) -> Option<T> {
        result.map_err(|error| self.fault(check, error, fix)).ok()
    }

    /// Runs a step of a gateway's start, and takes what that would log as warnings.
    pub(super) fn heeding<T>(&mut self, check: Check, step: impl FnOnce() -> T) -> T {
        let (sender, logged) = channel();
        let result = tracing::subscriber::with_default(tracing_subscriber::registry().with(Warnings(sender)), step);
        logged.try_iter().for_each(|warning| self.warn(check, warning, "Change that, unless you mean it."));
        result
    }

    pub(super) fn in_order(mut self) -> Self {
        self.0.sort_by_key(|finding| finding.check);
        self
    }
}

struct Warnings(Sender<String>);

impl<S: Subscriber> Layer<S> for Warnings {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        if *event.metadata().level() == tracing::Level::WARN && event.metadata().target().starts_with("tab") {
            let mut words = Vec::new();
            event.record(&mut |field: &Field, value: &dyn Debug| match field.name() {
                "message" => words.push(format!("{value:?}")),
                name => words.push(format!("{name}={value:?}")),
            });
            drop(self.0.send(words.join(" ")));
        }
    }
}
