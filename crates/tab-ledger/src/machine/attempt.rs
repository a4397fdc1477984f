//! What an idempotency key remembers. It is part of the database's format.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tab_core::{PaymentId, Timestamp};

use super::{DAY, Owner};
use crate::RequestHash;

/// An idempotency key, hashed so that any text makes a column of one size.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct KeyHash(pub String);

impl KeyHash {
    pub fn of(key: &str) -> Self {
        Self(hex::encode(Sha256::digest(key)))
    }
}

/// A spend that got as far as a hold or a free reply: what its idempotency key remembers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attempt {
    /// The request, to tell a repeat from a reuse.
    pub fingerprint: RequestHash,
    pub started: Timestamp,
    /// The tab's time when its key was taken. A payment is dated from this too, so it cannot outlive its key.
    pub taken: Timestamp,
    /// When the seller answered, or was given up on.
    pub answered: Option<Timestamp>,
    /// Its payment, unless it was free.
    pub payment: Option<PaymentId>,
    /// Who is waiting for the seller.
    pub owner: Option<Owner>,
    pub reply: Option<SellerReply>,
}

impl Attempt {
    pub fn expires(&self) -> Timestamp {
        self.taken + DAY
    }
}

/// What is passed on of a seller's reply.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SellerReply {
    pub status: u16,
    pub content_type: Option<String>,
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

impl SellerReply {
    /// Whether the seller says, by its status or its settlement, that it was paid.
    pub fn says_paid(&self) -> bool {
        self.settled || (200..300).contains(&self.status)
    }
}

/// The headers and the body of a seller's reply.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Goods {
    Here {
        headers: BTreeMap<String, String>,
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
