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

impl Tally for MemoryTally {
    fn spent(&mut self, agent: &str, now: u64, window: u64) -> Result<Usdc> {
        self.with(agent, |held| {
            held.widest = held.widest.max(window);
            while let Some(old) = held.slots.pop_front_if(|slot| has_expired(slot.at, now, held.widest)) {
                held.sum -= i128::from(old.amount.micro());
            }
            let outside = held.slots.iter().take_while(|slot| has_expired(slot.at, now, window));
            narrow(held.sum - outside.map(|slot| i128::from(slot.amount.micro())).sum::<i128>())
        })
    }

    fn add(&mut self, agent: &str, amount: Usdc, now: u64, seq: u64) -> Result<()> {
        let coarse = self.coarse;
        self.with(agent, |held| {
            held.sum += i128::from(amount.micro());
            let crowded = coarse && held.slots.len() as u64 >= SLOTS;
            let at = held.slots.back().map_or(now, |last| last.at.max(now));
            if let Some(last) = held.slots.back_mut()
                && crowded
                && (held.widest == 0 || at - last.at <= held.widest / SLOTS)
                && let Some(merged) = last.amount.checked_add(amount)
            {
                last.amount = merged;
            } else {
                held.slots.push_back(Slot { at, seq, amount });
            }
        })
    }

    fn remove(&mut self, agent: &str, amount: Usdc, seq: Option<u64>) -> Result<bool> {
        self.with(agent, |held| {
            let holds = |slot: &&mut Slot| seq.map_or(slot.amount == amount, |seq| slot.seq <= seq);
            let Some(slot) = held.slots.iter_mut().rev().find(holds).filter(|slot| slot.amount >= amount) else {
                return false;
            };
            slot.amount = slot.amount.saturating_sub(amount);
            held.sum -= i128::from(amount.micro());
            true
        })
    }
}
