//! The three topics that carry a gateway's messages.

use std::fmt;

use serde::{Deserialize, Serialize};

/// One of a gateway's three topics.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Topic {
    /// Holds, debits, credits, refusals and repairs.
    Receipts,
    /// Terms, facts, weights and ceilings.
    Ceilings,
    Settlements,
}

impl Topic {
    pub const ALL: [Self; 3] = [Self::Receipts, Self::Ceilings, Self::Settlements];

    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Receipts => "receipts",
            Self::Ceilings => "ceilings",
            Self::Settlements => "settlements",
        }
    }
}

impl fmt::Display for Topic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// One value for each topic, such as its id.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Topics<T> {
    pub receipts: T,
    pub ceilings: T,
    pub settlements: T,
}

impl<T> Topics<T> {
    pub const fn get(&self, topic: Topic) -> &T {
        match topic {
            Topic::Receipts => &self.receipts,
            Topic::Ceilings => &self.ceilings,
            Topic::Settlements => &self.settlements,
        }
    }

    pub const fn get_mut(&mut self, topic: Topic) -> &mut T {
        match topic {
            Topic::Receipts => &mut self.receipts,
            Topic::Ceilings => &mut self.ceilings,
            Topic::Settlements => &mut self.settlements,
        }
    }
}
