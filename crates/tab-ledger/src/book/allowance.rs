//! Allowances: a fixed ceiling, whose debt the house absorbs at the end of each period.

use tab_core::{Timestamp, Usdc};

use super::{Allowance, Book};

impl Book {
    /// When the house absorbs what is owed now, if it does.
    pub(crate) fn absorption_due(&self) -> Option<Timestamp> {
        self.covered_until.filter(|_| self.balance.is_negative()).map(|window| self.terms().start_of(window))
    }

    /// When the allowance is next renewed. That is in the past while its settlement is overdue.
    pub fn renews_at(&self, now: Timestamp) -> Option<Timestamp> {
        let next = self.terms().next_period(self.terms().window(now))?;
        self.absorption_due().or(Some(self.terms().start_of(next)))
    }

    /// The end of the period that an entry in this window belongs to. One that ended in debt lasts until it is settled.
    pub(crate) fn cover_in(&self, window: u64) -> Option<u64> {
        let running = self.covered_until.filter(|end| window < *end || self.balance.is_negative());
        running.or(self.terms().next_period(window))
    }

    /// Follows a change of allowance from `old` to the one in the terms. It frees nothing that has been spent.
    pub(crate) fn change_allowance(&mut self, old: Option<Allowance>, now: Timestamp) {
        let (window, new) = (self.terms().window(now), self.terms().allowance);
        if old.is_none() && new.is_none() {
            return;
        }
        // What was spent or held under an allowance that is removed is absorbed once the last hold has lapsed.
        let last = self.terms().window(self.last_lapse().max(now)).saturating_add(1);
        let overdue = self.covered_until.filter(|end| *end <= window && self.balance.is_negative());
        self.covered_until = overdue.or(self.terms().next_period(window)).or(Some(last));
        (self.debt, self.activity, self.standing.defaulted) = (None, Usdc::ZERO, false);
    }

    /// What a settlement at `now` absorbs.
    ///
    /// A debit that was absorbed and then reversed would leave the tab money that it never had, to be paid
    /// out. That goes back to the house, as a negative sum.
    pub(crate) fn to_absorb(&self, now: Timestamp) -> Usdc {
        match self.absorption_due() {
            Some(due) if due <= now => self.outstanding(),
            _ => -self.balance.min(self.period.refunds).min(self.absorbed).max(Usdc::ZERO),
        }
    }

    /// All that the house has absorbed, less what went back to it.
    pub fn absorbed(&self) -> Usdc {
        self.absorbed
    }
}
