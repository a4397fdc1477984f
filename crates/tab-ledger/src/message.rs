//! The envelope that every message has.

use std::time::Duration;

use serde::de::Error;
use serde::{Deserialize, Serialize};
use tab_core::{Asset, TabId, Timestamp};

use crate::Body;

/// A longer message would be split into chunks by the network.
pub const MAX_MESSAGE_BYTES: usize = 1024;
/// How far a message's `ts` may be ahead of the ledger's clock.
pub const CLOCK_LEAD: Duration = Duration::from_secs(30);

/// One entry of a tab's book.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    v: u8,
    #[serde(flatten)]
    pub body: Body,
    pub tab: TabId,
    /// The window of `ts`.
    pub w: u64,
    /// The token that amounts are in.
    pub tok: Asset,
    /// The gateway's time, which never goes back within a tab.
    pub ts: Timestamp,
    /// Its place in the tab's book, from 1, across all three topics.
    pub i: u64,
}

/// Why bytes are not a message, or a message cannot be written.
#[derive(Debug, thiserror::Error)]
pub enum MessageError {
    #[error("the message is {0} bytes, over the limit of {MAX_MESSAGE_BYTES}")]
    TooLarge(usize),
    #[error("the message is of a format, in version {0}, that is later than this program; upgrade it")]
    Version(u64),
    /// It is not the JSON that it should be.
    #[error("the message is malformed: {0}")]
    Malformed(#[from] serde_json::Error),
    #[error("the frame is malformed: {0}")]
    Frame(String),
}

impl From<postcard::Error> for MessageError {
    fn from(error: postcard::Error) -> Self {
        Self::Frame(error.to_string())
    }
}

impl Message {
    /// A message of the lowest version that can carry it.
    pub fn new(tab: impl Into<TabId>, tok: impl Into<Asset>, i: u64, ts: Timestamp, w: u64, body: Body) -> Self {
        let message = Self { v: 0, body, tab: tab.into(), w, tok: tok.into(), ts, i };
        Self { v: message.version(), ..message }
    }

    /// Each version stops a reader of the one before at what it would misjudge. Every other message stays as it was.
    pub(crate) fn version(&self) -> u8 {
        match &self.body {
            Body::Hold(hold) if hold.upto => 3,
            body if body.is_new() || self.tab.is_handle() || !matches!(self.tok, Asset::Hedera(_)) => 2,
            _ => 1,
        }
    }

    /// The last place in its book that it accounts for.
    pub fn last_i(&self) -> u64 {
        if let Body::Register(register) = &self.body { register.lost.unwrap_or_default().max(self.i) } else { self.i }
    }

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
            Ok(message) if message.v == message.version() => Ok(message),
            Ok(message) if message.version() == 3 && message.v < 3 => {
                Err(serde_json::Error::custom("a hold with upto needs version 3").into())
            }
            Ok(Self { v: 1, .. }) => {
                Err(serde_json::Error::custom("rules, handles, hosts, approvals, seals and months need version 2")
                    .into())
            }
            Ok(message) => Err(MessageError::Version(message.v.into())),
            Err(error) => match serde_json::from_slice(bytes) {
                Ok(Versioned { v }) if v != 1 => Err(MessageError::Version(v)),
                _ => Err(error.into()),
            },
        }
    }
}

/// A message, with the exact bytes that are published for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredMessage {
    pub message: Message,
    pub json: String,
    /// Its sequence number, once it has reached consensus.
    pub seq: Option<u64>,
    /// Its consensus time, once the mirror has shown it.
    pub at: Option<Timestamp>,
}
