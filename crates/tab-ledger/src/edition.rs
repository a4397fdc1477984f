//! Which rules a book is folded by.

use serde::{Deserialize, Serialize};

/// An edition of the rules. A book keeps the first until a `register` names another, so old books fold as they did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "u8", into = "u8")]
pub enum Rules {
    /// Whatever raises the balance pays a debt down.
    #[default]
    First = 1,
    /// Only money that came in pays a debt down, and a surplus can be settled with no new receipt.
    Second = 2,
}

impl Rules {
    /// The edition that the gateway writes.
    pub const LATEST: Self = Self::Second;
}

impl TryFrom<u8> for Rules {
    type Error = String;

    fn try_from(number: u8) -> Result<Self, String> {
        let known = [Self::First, Self::Second].into_iter().find(|rules| u8::from(*rules) == number);
        known.ok_or_else(|| format!("there are no rules {number}"))
    }
}

impl From<Rules> for u8 {
    fn from(rules: Rules) -> Self {
        rules as Self
    }
}
