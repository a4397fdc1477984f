//! The rows that a store keeps. Those kept as JSON are part of the database's format.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tab_core::{AccountId, Address, PaymentId, Timestamp, Usdc};
use tab_ledger::{HoldId, Message, RequestHash, Weights};
use tab_scoring::Flow;
use tab_x402::Ticket;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// A message, with the exact bytes that are published for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredMessage {
    /// What it says.
    pub message: Message,
    /// Its bytes.
    pub json: String,
    /// Its sequence number, once it has reached consensus.
    pub seq: Option<u64>,
    /// Its consensus time, once the mirror has shown it.
    pub at: Option<Timestamp>,
}

/// One run of one gateway process.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InstanceId(pub String);

/// The instance that is working on something, for as long as it lives and no later than `until`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Owner {
    /// Which.
    pub instance: InstanceId,
    /// When it must have finished.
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
pub struct Payment {
    /// Whose book it belongs in.
    pub tab: AccountId,
    /// What the ledger is asked about.
    pub ticket: Ticket,
    /// Why it moves.
    pub purpose: Purpose,
    /// What is known of it.
    pub state: PaymentState,
    /// The `i` of the message that booked it.
    pub receipt: Option<u64>,
    /// Whether a node's receipt said that a transaction under its id succeeded. Receipts expire, so this is kept.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub succeeded: bool,
    /// When to look for it again, once a look after its expiry has not found it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub look_at: Option<Timestamp>,
}

/// Why a payment moves.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// To a seller.
    Spend {
        /// Its hold.
        hold: HoldId,
        /// Its request.
        req: RequestHash,
    },
    /// To the tab's own account.
    Payout,
    /// From a buyer, or a depositor.
    Income {
        /// Its request.
        req: RequestHash,
        /// Whether the agent answered 2xx.
        delivered: bool,
        /// Who is settling and delivering it.
        owner: Option<Owner>,
        /// The request that it paid for, with its payment, until the agent has answered that.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        owed: Option<RequestHash>,
        /// Its payer and amount, once the ledger has shown them.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        received: Option<(Address, Usdc)>,
    },
}

/// What is known of a payment. Only the ledger moves one out of `Open` or `Booked` for good.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PaymentState {
    /// Unknown, and not in the book. This is not "failed": giving its headroom back loses funds.
    Open,
    /// In the book, and not yet seen on the ledger.
    Booked,
    /// In the book, and on the ledger.
    Confirmed,
    /// Never in the book, and it can no longer happen.
    Lapsed,
    /// Taken out of the book by a repair, since it can no longer happen.
    Reversed,
}

impl Payment {
    /// A payment that nobody has been asked about.
    pub const fn new(tab: AccountId, ticket: Ticket, purpose: Purpose, state: PaymentState) -> Self {
        Self { tab, ticket, purpose, state, receipt: None, succeeded: false, look_at: None }
    }

    /// Its key.
    pub fn key(&self) -> PaymentKey {
        match self.purpose {
            Purpose::Spend { .. } | Purpose::Payout => PaymentKey::Out(self.ticket.id),
            Purpose::Income { .. } => PaymentKey::In(self.ticket.id),
        }
    }

    /// The payer and the amount of a sale that the ledger has shown.
    pub fn received(&self) -> Option<(Address, Usdc)> {
        match self.purpose {
            Purpose::Income { received, .. } => received,
            Purpose::Spend { .. } | Purpose::Payout => None,
        }
    }

    /// From when the reconciler asks the ledger about it, until it has an answer.
    ///
    /// A spend on Hedera is found sooner, and more cheaply, by reading the float's transfers.
    pub fn check_at(&self) -> Option<Timestamp> {
        match (self.state, &self.purpose) {
            (PaymentState::Confirmed | PaymentState::Lapsed | PaymentState::Reversed, _) => None,
            _ if self.look_at.is_some() => self.look_at,
            (PaymentState::Open, _) if !self.ticket.network.is_hedera() => Some(self.ticket.start),
            (_, Purpose::Spend { .. }) => Some(self.ticket.expiry()),
            (_, Purpose::Payout | Purpose::Income { .. }) => Some(self.ticket.start),
        }
    }

    /// When its row can be deleted. Its messages stay.
    pub fn expires(&self) -> Option<Timestamp> {
        let days = match (self.state, &self.purpose) {
            // Nothing else says that a hold lapsed unused.
            (PaymentState::Open | PaymentState::Booked, _) | (PaymentState::Lapsed, Purpose::Spend { .. }) => {
                return None;
            }
            // A payer's payments of 30 days are scored by the tab that they went to.
            (_, Purpose::Income { .. }) => 31,
            (_, Purpose::Spend { .. } | Purpose::Payout) => 2,
        };
        Some(self.ticket.expiry() + DAY * days)
    }
}

/// An idempotency key, hashed so that any text makes a column of one size.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct KeyHash(pub String);

impl KeyHash {
    /// The hash of a key.
    pub fn of(key: &str) -> Self {
        Self(hex::encode(Sha256::digest(key)))
    }
}

/// A spend that got as far as a hold or a free reply: what its idempotency key remembers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attempt {
    /// The request, to tell a repeat from a reuse.
    pub fingerprint: RequestHash,
    /// When it was asked for.
    pub started: Timestamp,
    /// The tab's time when its key was taken. A payment is dated from this too, so it cannot outlive its key.
    pub taken: Timestamp,
    /// When the seller answered, or was given up on.
    pub answered: Option<Timestamp>,
    /// Its payment, unless it was free.
    pub payment: Option<PaymentId>,
    /// Who is waiting for the seller.
    pub owner: Option<Owner>,
    /// What the seller said.
    pub reply: Option<SellerReply>,
}

impl Attempt {
    /// When its key can be used again.
    pub fn expires(&self) -> Timestamp {
        self.taken + DAY
    }
}

/// What is passed on of a seller's reply.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SellerReply {
    /// Its status.
    pub status: u16,
    /// Its `Content-Type`.
    pub content_type: Option<String>,
    /// Whether the body was cut.
    pub truncated: bool,
    /// Whether it reported that the payment had settled.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub settled: bool,
    /// Why it failed a request with a payment, in its own words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// What may be large, which a store keeps apart.
    #[serde(skip)]
    pub goods: Goods,
}

/// The headers and the body of a seller's reply.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Goods {
    /// They are in memory.
    Here {
        /// The headers, by name.
        headers: BTreeMap<String, String>,
        /// The body.
        body: Bytes,
    },
    /// They are left in the store, and the body has this many bytes.
    Stored(usize),
}

impl Default for Goods {
    fn default() -> Self {
        Self::Stored(0)
    }
}

/// What the mirror showed of a payer's other payments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Examined {
    /// How far its history was read.
    pub through: Timestamp,
    /// Its last payment to anybody but this tab.
    pub last_elsewhere: Option<Timestamp>,
}

/// What the engine needs to score a span.
#[derive(Clone, Debug, Default)]
pub struct Span {
    /// The totals with each counterparty that paid the tab something.
    pub flows: BTreeMap<Address, Flow>,
    /// The earliest window that adds to those totals.
    pub first_window: Option<u64>,
    /// Those payers' published weights.
    pub weights: Weights,
    /// Those payers' other payments.
    pub examined: BTreeMap<Address, Examined>,
}

/// Something that the operator is told, and how far its delivery has got.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Alert {
    /// Names its cause, so that one cause raises one alert.
    pub id: String,
    /// The webhook's body.
    pub json: String,
    /// How many deliveries have failed.
    pub tries: u64,
    /// When to deliver it next. It is absent once it is delivered, or if there is no webhook.
    pub due: Option<Timestamp>,
    /// When it is forgotten, delivered or not.
    pub expires: Timestamp,
}
