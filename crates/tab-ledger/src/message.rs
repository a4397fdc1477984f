//! The envelope that every message has, and the topics that carry them.

use std::fmt;

use serde::de::Error;
use serde::{Deserialize, Serialize};
use tab_core::{AccountId, Timestamp, TokenId};

use crate::Body;

/// A longer message would be split into chunks by the network.
pub const MAX_MESSAGE_BYTES: usize = 1024;

/// One entry of a tab's book.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    v: u8,
    /// What happened.
    #[serde(flatten)]
    pub body: Body,
    /// Whose book it is in.
    pub tab: AccountId,
    /// The window of `ts`.
    pub w: u64,
    /// The token that amounts are in.
    pub tok: TokenId,
    /// The gateway's time, which never goes back within a tab.
    pub ts: Timestamp,
    /// Its place in the tab's book, from 1, across all three topics.
    pub i: u64,
}

/// Why bytes are not a message, or a message cannot be written.
#[derive(Debug, thiserror::Error)]
pub enum MessageError {
    /// It is over [`MAX_MESSAGE_BYTES`].
    #[error("the message is {0} bytes, over the limit of {MAX_MESSAGE_BYTES}")]
    TooLarge(usize),
    /// It is from a later format.
    #[error("the message is of a format, in version {0}, that is later than this program; upgrade it")]
    Version(u64),
    /// It is not the JSON that it should be.
    #[error("the message is malformed: {0}")]
    Malformed(#[from] serde_json::Error),
}

impl Body {
    /// Version 2 stops a reader of version 1 at what it would misjudge. Every other message stays at 1.
    const fn version(&self) -> u8 {
        match self {
            Self::Register(register) if register.rules.is_some() => 2,
            _ => 1,
        }
    }
}

impl Message {
    /// A message of the lowest version that can carry its body.
    pub fn new(tab: AccountId, tok: TokenId, i: u64, ts: Timestamp, w: u64, body: Body) -> Self {
        Self { v: body.version(), body, tab, w, tok, ts, i }
    }

    /// The bytes to publish.
    pub fn encode(&self) -> Result<String, MessageError> {
        let json = serde_json::to_string(self)?;
        if json.len() > MAX_MESSAGE_BYTES { Err(MessageError::TooLarge(json.len())) } else { Ok(json) }
    }

    /// Reads published bytes, ignoring unknown keys.
    pub fn decode(bytes: &[u8]) -> Result<Self, MessageError> {
        #[derive(Deserialize)]
        struct Versioned {
            v: u64,
        }

        if bytes.len() > MAX_MESSAGE_BYTES {
            return Err(MessageError::TooLarge(bytes.len()));
        }
        match serde_json::from_slice::<Self>(bytes) {
            Ok(message) if message.v == message.body.version() => Ok(message),
            Ok(Self { v: 1, .. }) => Err(serde_json::Error::custom("`rules` needs version 2").into()),
            Ok(message) => Err(MessageError::Version(message.v.into())),
            Err(error) => match serde_json::from_slice(bytes) {
                Ok(Versioned { v }) if v != 1 => Err(MessageError::Version(v)),
                _ => Err(error.into()),
            },
        }
    }
}

/// One of a gateway's three topics.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Topic {
    /// Holds, debits, credits, refusals and repairs.
    Receipts,
    /// Terms, facts, weights and ceilings.
    Ceilings,
    /// Settlements.
    Settlements,
}

impl Topic {
    /// All three.
    pub const ALL: [Self; 3] = [Self::Receipts, Self::Ceilings, Self::Settlements];

    /// Its name.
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
    /// For the receipts topic.
    pub receipts: T,
    /// For the ceilings topic.
    pub ceilings: T,
    /// For the settlements topic.
    pub settlements: T,
}

impl<T> Topics<T> {
    /// The value for one topic.
    pub const fn get(&self, topic: Topic) -> &T {
        match topic {
            Topic::Receipts => &self.receipts,
            Topic::Ceilings => &self.ceilings,
            Topic::Settlements => &self.settlements,
        }
    }

    /// The value for one topic, to change.
    pub const fn get_mut(&mut self, topic: Topic) -> &mut T {
        match topic {
            Topic::Receipts => &mut self.receipts,
            Topic::Ceilings => &mut self.ceilings,
            Topic::Settlements => &mut self.settlements,
        }
    }
}
