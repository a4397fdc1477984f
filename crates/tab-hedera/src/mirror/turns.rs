//! Keeping to a rate: time is cut into slots, and each request waits for one of its own.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::Duration;

use tab_core::Timestamp;
use tab_core::host::Clock;

use crate::lock;

/// The slots that are taken, from the present one on.
#[derive(Default)]
pub(super) struct Turns(Mutex<BTreeSet<u64>>);

/// Gives its slot back if the wait is abandoned. Otherwise callers that time out would push the queue ever further out.
struct Waiting<'a>(&'a Turns, Option<u64>);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.1.inspect(|slot| _ = lock(&self.0.0).remove(slot));
    }
}

impl Turns {
    /// Waits for the first free slot. A rate of 0 is no limit.
    pub(super) async fn take(&self, clock: &dyn Clock, per_second: u32) {
        let Some(length @ 1..) = Timestamp::from_secs(1).as_nanos().checked_div(per_second.into()) else { return };
        let (now, slot) = {
            let (mut taken, now) = (lock(&self.0), clock.now().as_nanos());
            let present = now / length;
            *taken = taken.split_off(&present);
            let slot = present + taken.iter().zip(present..).take_while(|(taken, slot)| *taken == slot).count() as u64;
            taken.insert(slot);
            (now, slot)
        };
        if let Some(wait @ 1..) = (slot * length).checked_sub(now) {
            let mut waiting = Waiting(self, Some(slot));
            clock.sleep(Duration::from_nanos(wait)).await;
            waiting.1 = None;
        }
    }
}
