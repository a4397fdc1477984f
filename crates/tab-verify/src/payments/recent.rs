//! The payments that were finished lately.

use std::collections::HashSet;

use tab_core::PaymentId;

/// It remembers this many at least, and twice as many at most.
const GENERATION: usize = 3500;

/// A receipt that names one of these is blamed at once. One that names an older payment is blamed for having no transfer.
#[derive(Default)]
pub(super) struct Recent {
    young: HashSet<PaymentId>,
    old: HashSet<PaymentId>,
}

impl Recent {
    pub fn insert(&mut self, id: PaymentId) {
        if self.young.len() == GENERATION {
            std::mem::swap(&mut self.young, &mut self.old);
            self.young.clear();
        }
        self.young.insert(id);
    }

    pub fn contains(&self, id: &PaymentId) -> bool {
        self.young.contains(id) || self.old.contains(id)
    }
}
