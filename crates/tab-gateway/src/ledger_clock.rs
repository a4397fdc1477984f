//! Whether our clock can be trusted to stamp a message.
//!
//! A tab's `ts` never goes back, so one stamp from the future would spoil every later one.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tab_core::Timestamp;

use crate::sync::lock;
use crate::{Code, Fault, Gateway};

pub(crate) const MOST_AHEAD: Duration = Duration::from_secs(30);
const TICK: Duration = Duration::from_secs(1);
/// What a tick counts for. It is a little less, in case this machine's timers run fast.
const COUNTED: Duration = Duration::from_millis(999);

/// A time that the ledger has surely reached.
///
/// While the mirror is down or behind it moves by timers alone, never by the time of day that it is there to check.
#[derive(Default)]
pub(crate) struct LedgerClock(Mutex<Timestamp>);

impl LedgerClock {
    /// Notes that the ledger has reached `time`.
    pub(crate) fn observe(&self, time: Timestamp) {
        let mut reached = lock(&self.0);
        *reached = time.max(*reached);
    }

    pub(crate) fn reached(&self) -> Timestamp {
        *lock(&self.0)
    }

    pub(crate) fn check_started(&self) -> Result<(), Fault> {
        let sentence =
            "the mirror node has not answered since the gateway started; nothing is paid or sold until it does";
        if self.reached() == Timestamp::EPOCH { Err(Code::MirrorUnavailable.because(sentence)) } else { Ok(()) }
    }

    pub(crate) fn check(&self, now: Timestamp) -> Result<(), Fault> {
        self.check_started()?;
        let ahead = now.since(self.reached());
        if ahead <= MOST_AHEAD {
            return Ok(());
        }
        Err(Code::ClockAhead.because(format!(
            "the gateway's clock is {} s ahead of the ledger's, or the mirror is that far behind; nothing is booked until they agree",
            ahead.as_secs()
        )))
    }
}

impl Gateway {
    /// Sets the ledger's clock from the mirror, and keeps it moving for as long as the gateway exists.
    pub(crate) async fn start_ledger_clock(self: &Arc<Self>) -> Result<(), Fault> {
        self.ledger_clock.observe(self.parts.mirror.clock().await?);
        let (gateway, timers) = (Arc::downgrade(self), Arc::clone(&self.parts.clock));
        self.parts.spawner.spawn(Box::pin(async move {
            while let Some(before) = gateway.upgrade().map(|gateway| gateway.ledger_clock.reached()) {
                timers.sleep(TICK).await;
                gateway.upgrade().inspect(|gateway| gateway.ledger_clock.observe(before + COUNTED));
            }
        }));
        Ok(())
    }
}
