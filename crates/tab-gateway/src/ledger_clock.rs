//! The ledger's time, against which our own is checked.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tab_core::Timestamp;
use tab_ledger::machine::Now;

use crate::Host;
use tab_core::host::lock;

const TICK: Duration = Duration::from_secs(1);
/// What a tick counts for. It is a little less, in case this machine's timers run fast.
const COUNTED: Duration = Duration::from_millis(999);

/// A mirror that is further behind than this is not waited for, where waiting is only a courtesy.
const PROMPT: Duration = Duration::from_millis(500);

/// A time that the ledger has surely reached.
///
/// While the mirror is down or behind it moves by timers alone, never by the time of day that it is there to check.
pub(crate) struct LedgerClock {
    host: Host,
    reached: Mutex<Timestamp>,
    mirror_lags: AtomicBool,
}

impl LedgerClock {
    pub(crate) fn new(host: Host) -> Self {
        Self { host, reached: Mutex::default(), mirror_lags: AtomicBool::new(false) }
    }

    /// Sets it, and keeps it moving for as long as it exists.
    pub(crate) fn start(self: &Arc<Self>, time: Timestamp) {
        self.observe(time);
        let (clock, host) = (Arc::downgrade(self), self.host.clone());
        self.host.spawn(async move {
            while let Some(before) = clock.upgrade().map(|clock| clock.now().ledger) {
                host.sleep(TICK).await;
                clock.upgrade().inspect(|clock| clock.observe(before + COUNTED));
            }
        });
    }

    /// Notes that the ledger has reached `time`.
    pub(crate) fn observe(&self, time: Timestamp) {
        let mut reached = lock(&self.reached);
        *reached = time.max(*reached);
    }

    /// The same, from a mirror that was asked at `asked`.
    pub(crate) fn observe_mirror(&self, time: Timestamp, asked: Timestamp) {
        self.observe(time);
        self.mirror_lags.store(asked.since(time) > PROMPT, Relaxed);
    }

    pub(crate) fn now(&self) -> Now {
        Now { ours: self.host.now(), ledger: *lock(&self.reached) }
    }

    /// Fails until the mirror has been heard from.
    pub(crate) fn check_started(&self) -> Result<(), tab_ledger::machine::Error> {
        Now { ours: Timestamp::EPOCH, ..self.now() }.check()
    }

    /// Whether the mirror was last seen behind the ledger, as a public one always is.
    pub(crate) fn mirror_lags(&self) -> bool {
        self.mirror_lags.load(Relaxed)
    }
}
