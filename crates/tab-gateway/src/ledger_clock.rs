//! Whether our clock can be trusted to stamp a message.
//!
//! A tab's `ts` never goes back, so one stamp from the future would spoil every later one.

use std::sync::Mutex;
use std::time::Duration;

use tab_core::Timestamp;

use crate::sync::lock;
use crate::{Code, Fault};

pub(crate) const MOST_AHEAD: Duration = Duration::from_secs(30);
/// A longer step between two ticks is taken for a jump of our clock, not for time that passed.
const LONGEST_STEP: Duration = Duration::from_secs(5);

/// A time that the ledger has reached. It keeps moving while the mirror is down or behind.
#[derive(Default)]
pub(crate) struct LedgerClock(Mutex<Reading>);

#[derive(Default)]
struct Reading {
    ledger: Timestamp,
    ours: Timestamp,
}

impl LedgerClock {
    /// Notes that the ledger has reached `time`.
    pub(crate) fn observe(&self, time: Timestamp) {
        let mut reading = lock(&self.0);
        reading.ledger = reading.ledger.max(time);
    }

    /// Lets the time since the last tick pass.
    pub(crate) fn tick(&self, now: Timestamp) {
        let mut reading = lock(&self.0);
        let step = Some(now.since(reading.ours)).filter(|step| *step <= LONGEST_STEP);
        *reading = Reading { ledger: reading.ledger + step.unwrap_or_default(), ours: now };
    }

    pub(crate) fn check(&self, now: Timestamp) -> Result<(), Fault> {
        let ahead = now.since(lock(&self.0).ledger);
        if ahead <= MOST_AHEAD {
            return Ok(());
        }
        Err(Code::ClockAhead.because(format!(
            "the gateway's clock is {} s ahead of the ledger's, or the mirror is that far behind; nothing is booked until they agree",
            ahead.as_secs()
        )))
    }
}
