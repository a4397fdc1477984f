//! What is stored of a payment. It is part of the database's format.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tab_core::chain::Ticket;
use tab_core::{Address, PaymentId, TabId, Timestamp, Usdc};

use super::KeyUse;
use crate::{HoldId, Movement, RequestHash};

/// How far another chain's clock is assumed to differ from ours at most.
pub(super) const CHAIN_SKEW: Duration = Duration::from_secs(60);

pub(super) const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// How far past a hold's expiry a block must be for its word to free the hold's headroom.
pub const FREED_AFTER: Duration = Duration::from_secs(30);

/// One run of one gateway process.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InstanceId(pub String);

/// The instance that is working on something, for as long as it lives and no later than `until`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Owner {
    pub instance: InstanceId,
    pub until: Timestamp,
}

/// Names a payment across all tabs. A seller chooses the ids of its own transfers, so the two directions are kept apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PaymentKey {
    /// From a float.
    Out(PaymentId),
    /// To the float.
    In(PaymentId),
}

impl PaymentKey {
    pub fn of(movement: &Movement) -> Self {
        if movement.net.is_negative() { Self::Out(movement.id) } else { Self::In(movement.id) }
    }
}

impl fmt::Display for PaymentKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Out(id) => write!(f, "out {id}"),
            Self::In(id) => write!(f, "in {id}"),
        }
    }
}

/// Money that has moved, or may.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PaymentRow {
    pub tab: TabId,
    pub ticket: Ticket,
    pub purpose: Purpose,
    pub state: PaymentState,
    /// The `i` of the message that booked it.
    pub receipt: Option<u64>,
    /// Whether a node's receipt said that a transaction under its id succeeded. Receipts expire, so this is kept.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub succeeded: bool,
    /// When to look for it again, once a look after its expiry has not found it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub look_at: Option<Timestamp>,
    /// Its number in the purchase log.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub purchase: Option<u64>,
    /// The agent's key that it counts against.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<KeyUse>,
    /// The `i` of its hold, if its debit is to name it by that in a frame.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hold_i: Option<u64>,
    /// What the book has charged for an `upto` payment, once a block has shown that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub charged: Option<Usdc>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    Spend {
        hold: HoldId,
        req: RequestHash,
    },
    Payout,
    Income {
        req: RequestHash,
        /// Whether the agent answered 2xx.
        delivered: bool,
        owner: Option<Owner>,
        /// The request that it paid for, with its payment, until the agent has answered that.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        owed: Option<RequestHash>,
        /// Its payer and amount, once the ledger has shown them.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        received: Option<(Address, Usdc)>,
    },
}

/// What is known of a payment. Only the ledger moves one out of `Open`, `Freed` or `Booked` for good.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PaymentState {
    /// Unknown, and not in the book. This is not "failed": giving its headroom back loses funds.
    Open,
    /// Unknown still, but a block well past its expiry lacks it, so its headroom is back.
    Freed,
    /// In the book, and not yet seen on the ledger.
    Booked,
    /// In the book, and on the ledger.
    Confirmed,
    /// Never in the book, and it can no longer happen.
    Lapsed,
    /// Taken out of the book by a repair, since it can no longer happen.
    Reversed,
}

impl PaymentState {
    /// Whether a caller cannot be told yet that it was paid, or that it was not.
    pub const fn is_unknown(self) -> bool {
        matches!(self, Self::Open | Self::Freed)
    }
}

impl PaymentRow {
    /// How long after its expiry a spend or a payout that is over keeps its row.
    pub const KEPT: Duration = DAY.saturating_mul(2);

    /// A payment that nobody has been asked about.
    pub const fn new(tab: TabId, ticket: Ticket, purpose: Purpose, state: PaymentState) -> Self {
        let (receipt, look_at, purchase, by, hold_i, charged) = (None, None, None, None, None, None);
        Self { tab, ticket, purpose, state, receipt, succeeded: false, look_at, purchase, by, hold_i, charged }
    }

    /// The `ts` of its hold, for a spend on an EVM chain.
    pub fn held_at(&self) -> Timestamp {
        self.ticket.start + CHAIN_SKEW
    }

    /// What it is booked for or, until it is, the most that it can move.
    pub fn amount(&self) -> Usdc {
        self.charged.unwrap_or(self.ticket.amount)
    }

    pub fn key(&self) -> PaymentKey {
        match self.purpose {
            Purpose::Spend { .. } | Purpose::Payout => PaymentKey::Out(self.ticket.id),
            Purpose::Income { .. } => PaymentKey::In(self.ticket.id),
        }
    }

    /// The payer and the amount of a sale that the ledger has shown.
    pub fn received(&self) -> Option<(Address, Usdc)> {
        if let Purpose::Income { received, .. } = self.purpose { received } else { None }
    }

    pub fn owner(&self) -> Option<&Owner> {
        if let Purpose::Income { owner, .. } = &self.purpose { owner.as_ref() } else { None }
    }

    /// Whether it is a tab's sale, and the goods for this very request are still owed.
    pub fn owes(&self, tab: TabId, request: RequestHash) -> bool {
        self.tab == tab && matches!(self.purpose, Purpose::Income { owed, .. } if owed == Some(request))
    }

    /// Whether what was received is a sale's whole price, from its buyer.
    pub fn is_covered_by(&self, received: Option<(Address, Usdc)>, buyer: Address) -> bool {
        self.succeeded || received.is_some_and(|(payer, amount)| payer == buyer && amount >= self.ticket.amount)
    }

    /// Whether the ledger could say anything new of it, once that is known for good up to `known_to`.
    pub fn is_worth_a_look(&self, known_to: Timestamp) -> bool {
        known_to > self.look_at.unwrap_or(self.ticket.expiry()) || self.received().is_some()
    }

    /// Whether a block of this time, if it lacks the payment, gives its headroom back.
    pub fn can_be_freed_at(&self, block: Timestamp) -> bool {
        self.state == PaymentState::Open && block >= self.ticket.expiry() + FREED_AFTER
    }

    /// From when the reconciler asks the ledger about it, until it has an answer.
    ///
    /// A spend that happens is found sooner, and more cheaply, by reading the float's transfers.
    pub fn check_at(&self) -> Option<Timestamp> {
        match (self.state, &self.purpose) {
            (PaymentState::Confirmed | PaymentState::Lapsed | PaymentState::Reversed, _) => None,
            _ if self.look_at.is_some() => self.look_at,
            (_, Purpose::Spend { .. }) => Some(self.ticket.expiry()),
            (_, Purpose::Payout | Purpose::Income { .. }) => Some(self.ticket.start),
        }
    }

    /// When its row can be deleted. Its messages stay.
    pub fn expires(&self) -> Option<Timestamp> {
        let kept = match (self.state, &self.purpose) {
            // Nothing else says that a hold lapsed unused.
            (PaymentState::Open | PaymentState::Freed | PaymentState::Booked, _)
            | (PaymentState::Lapsed, Purpose::Spend { .. }) => {
                return None;
            }
            // A payer's payments of 30 days are scored by the tab that they went to.
            (_, Purpose::Income { .. }) => DAY * 31,
            (_, Purpose::Spend { .. } | Purpose::Payout) => Self::KEPT,
        };
        Some(self.ticket.expiry() + kept)
    }
}
