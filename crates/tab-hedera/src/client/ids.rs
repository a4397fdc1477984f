//! Valid starts that never repeat.
//!
//! Two transactions with one id are one to the network: the second would get the first's receipt and never execute.
//! At thousands a second, random nanoseconds would collide within minutes.

use std::time::Duration;

use tab_core::Timestamp;

use crate::BACKDATE;

const LANES: u64 = 1 << 14;
/// Beyond this, ids that follow the last would not be valid yet.
const MOST_AHEAD: Duration = Duration::from_secs(4);

/// Gives rising times whose nanoseconds are all `lane`, modulo [`LANES`].
pub(super) struct Ids {
    lane: u64,
    last: Timestamp,
}

impl Ids {
    pub(super) fn new(lane: u16) -> Self {
        Self { lane: u64::from(lane) % LANES, last: Timestamp::EPOCH }
    }

    pub(super) fn next(&mut self, now: Timestamp) -> Timestamp {
        let wanted = now - BACKDATE;
        if self.last > wanted + MOST_AHEAD {
            // The clock jumped back into times that this lane has used. The step is odd, so it visits every lane.
            (self.lane, self.last) = ((self.lane + 7919) % LANES, Timestamp::EPOCH);
        }
        let slot = (wanted.as_nanos() / LANES).saturating_sub(1).max(self.last.as_nanos() / LANES + 1);
        self.last = Timestamp::from_nanos(slot.saturating_mul(LANES).saturating_add(self.lane));
        self.last
    }
}
