//! A tally that keeps only the widest window that it has been asked about.

use std::collections::{BTreeMap, VecDeque};

use tab_core::Usdc;

use super::{Tally, has_expired, narrow};
use crate::Result;

/// A coarse tally merges neighbours once it holds this many, so it never holds twice as many.
const SLOTS: u64 = 1 << 16;

#[derive(Default)]
pub(crate) struct MemoryTally {
    agents: BTreeMap<String, Slots>,
    coarse: bool,
}

#[derive(Default)]
struct Slots {
    slots: VecDeque<Slot>,
    /// The first slot in the window last asked about, and the sum from there on.
    first: usize,
    sum: i128,
    widest: u64,
}

struct Slot {
    at: u64,
    seq: u64,
    amount: Usdc,
}

impl MemoryTally {
    /// A tally of bounded size. Merged amounts expire with the oldest of them, so its sums are never too high.
    pub(crate) fn coarse() -> Self {
        Self { coarse: true, ..Self::default() }
    }

    fn with<T>(&mut self, agent: &str, work: impl FnOnce(&mut Slots) -> T) -> Result<T> {
        Ok(match self.agents.get_mut(agent) {
            Some(slots) => work(slots),
            None => work(self.agents.entry(agent.to_owned()).or_default()),
        })
    }
}

impl Slots {
    fn adjust(&mut self, index: usize, by: Usdc) {
        if let Some(slot) = self.slots.get_mut(index) {
            slot.amount = slot.amount.saturating_add(by);
            self.sum += if index >= self.first { i128::from(by.micro()) } else { 0 };
        }
    }
}

impl Tally for MemoryTally {
    fn spent(&mut self, agent: &str, now: u64, window: u64) -> Result<Usdc> {
        self.with(agent, |held| {
            // A wider window, or a clock set back, takes in slots that had expired.
            while let Some(slot) = held.first.checked_sub(1).and_then(|before| held.slots.get(before))
                && !has_expired(slot.at, now, window)
            {
                (held.first, held.sum) = (held.first - 1, held.sum + i128::from(slot.amount.micro()));
            }
            while let Some(slot) = held.slots.get(held.first).filter(|slot| has_expired(slot.at, now, window)) {
                (held.first, held.sum) = (held.first + 1, held.sum - i128::from(slot.amount.micro()));
            }
            held.widest = held.widest.max(window);
            while held.slots.pop_front_if(|slot| has_expired(slot.at, now, held.widest)).is_some() {
                held.first -= 1;
            }
            narrow(held.sum)
        })
    }

    fn add(&mut self, agent: &str, amount: Usdc, now: u64, seq: u64) -> Result<()> {
        let coarse = self.coarse;
        self.with(agent, |held| {
            let at = held.slots.back().map_or(now, |last| last.at.max(now));
            let is_near = |last: &Slot| held.widest == 0 || at - last.at <= held.widest / SLOTS;
            if !(coarse && held.slots.len() as u64 >= SLOTS && held.slots.back().is_some_and(is_near)) {
                held.slots.push_back(Slot { at, seq, amount: Usdc::ZERO });
            }
            let room = held.slots.back().map_or(amount, |last| Usdc::from_micro(i64::MAX).saturating_sub(last.amount));
            held.adjust(held.slots.len() - 1, amount.min(room));
        })
    }

    fn remove(&mut self, agent: &str, amount: Usdc, seq: Option<u64>) -> Result<bool> {
        self.with(agent, |held| {
            let index = held.slots.iter().rposition(|slot| seq.map_or(slot.amount == amount, |seq| slot.seq <= seq));
            let index = index.filter(|index| held.slots.get(*index).is_some_and(|slot| slot.amount >= amount));
            index.inspect(|index| held.adjust(*index, -amount)).is_some()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_coarse_tally_stays_bounded_and_is_never_too_high() {
        let (mut exact, mut coarse, window) = (MemoryTally::default(), MemoryTally::coarse(), 4 * SLOTS);
        for now in 0..5 * SLOTS {
            let [truth, bound] = [&mut exact, &mut coarse].map(|tally| {
                let spent = tally.spent("a", now, window).unwrap().micro();
                tally.add("a", Usdc::from_micro(1), now, now).unwrap();
                spent
            });
            assert!((truth - 5..=truth).contains(&bound), "{bound} for {truth}");
        }
        assert!(coarse.agents["a"].slots.len() as u64 <= 2 * SLOTS);
    }
}
