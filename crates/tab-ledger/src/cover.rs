//! How much a payee may still take by transfers that the chain ties to no nonce.

use tab_core::Usdc;

/// A payee's `upto` payments that are booked at their most, less its untied transfers so far. A permit makes one transfer.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cover {
    pub amount: Usdc,
    pub transfers: i64,
}

impl Cover {
    pub fn add(&mut self, most: Usdc) {
        (self.amount, self.transfers) = (self.amount.saturating_add(most), self.transfers + 1);
    }

    pub fn fits(self, amount: Usdc) -> bool {
        self.transfers > 0 && amount <= self.amount
    }

    pub fn take(&mut self, amount: Usdc) {
        (self.amount, self.transfers) = (self.amount.saturating_sub(amount), self.transfers - 1);
    }
}
