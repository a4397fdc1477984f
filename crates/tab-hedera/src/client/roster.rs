//! What a client has learnt about its nodes: which are down, and how long consensus takes.

use std::collections::BTreeMap;
use std::time::Duration;

use tab_core::{AccountId, Timestamp};

use crate::nodes::spread;

const FIRST_REST: Duration = Duration::from_secs(1);
const LONGEST_REST: Duration = Duration::from_secs(300);
const SHORTEST_POLL: Duration = Duration::from_millis(2);
const LONGEST_POLL: Duration = Duration::from_millis(80);
const LONGEST_FIRST_WAIT: Duration = Duration::from_millis(2500);

struct Rest {
    since: Timestamp,
    length: Duration,
}

impl Rest {
    /// A clock that jumps back ends the rest.
    fn covers(&self, now: Timestamp) -> bool {
        (self.since..self.since + self.length).contains(&now)
    }
}

#[derive(Default)]
pub(super) struct Roster {
    turn: usize,
    resting: BTreeMap<AccountId, Rest>,
    usual_wait: Duration,
}

impl Roster {
    /// The order in which to try `nodes`: each takes its turn at the front, and those that failed lately come last.
    pub(super) fn order(&mut self, nodes: &[AccountId], now: Timestamp) -> Vec<AccountId> {
        self.turn = self.turn.wrapping_add(1);
        let mut order: Vec<_> = spread(nodes, self.turn).collect();
        order.sort_by_key(|node| self.resting.get(node).is_some_and(|rest| rest.covers(now)));
        order
    }

    pub(super) fn answered(&mut self, node: AccountId) {
        self.resting.remove(&node);
    }

    /// Each failure after a rest doubles it. Calls that fail together count once.
    pub(super) fn failed(&mut self, node: AccountId, now: Timestamp) {
        let length = match self.resting.get(&node) {
            Some(rest) if rest.covers(now) => return,
            Some(rest) => LONGEST_REST.min(rest.length * 2),
            None => FIRST_REST,
        };
        self.resting.insert(node, Rest { since: now, length });
    }

    /// How long to wait before asking for a receipt again. The first wait skips most of the usual time,
    /// so that a thousand calls in flight do not flood the nodes with questions.
    pub(super) fn poll_delay(&self, waited: Duration) -> Duration {
        if waited.is_zero() {
            (self.usual_wait * 4 / 5).clamp(SHORTEST_POLL, LONGEST_FIRST_WAIT)
        } else {
            (waited / 4).clamp(SHORTEST_POLL, LONGEST_POLL)
        }
    }

    /// The estimate falls at once and rises slowly, so that one slow transaction delays no other.
    pub(super) fn receipt_took(&mut self, waited: Duration) {
        self.usual_wait = waited.min(self.usual_wait * 9 / 8 + SHORTEST_POLL);
    }
}
