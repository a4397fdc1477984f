//! Frames: the receipts of sealed books, many to one message on the topic. `docs/reference/books.md` gives the format.

mod pack;
mod read;
mod wire;

pub use pack::{Frame, pack};
pub use read::read;
use serde::{Deserialize, Serialize};
use tab_core::{Asset, TabId, Timestamp};

use crate::{Body, Credit, Debit, Hold, Message, MessageError, Seal, Topic};

/// A frame's first byte. No JSON starts with it, or with any of the seven after it.
const VERSION: u8 = 1;
const LAST_VERSION: u8 = 8;

/// Whether bytes from a topic are a frame, of whichever version.
pub fn is_frame(bytes: &[u8]) -> bool {
    matches!(bytes.first(), Some(VERSION..=LAST_VERSION))
}

/// What packing a receipt takes from the book before it. It is part of the database's format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    pub before: [u8; 32],
    /// The `i` of the hold that a debit closes, if it is for all of that.
    pub hold: Option<u64>,
}

impl Link {
    pub fn to_bytes(self) -> Result<Vec<u8>, MessageError> {
        Ok(postcard::to_allocvec(&self)?)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, MessageError> {
        Ok(postcard::from_bytes(bytes)?)
    }
}

/// A receipt as a frame has it, without what follows from its book.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Packed {
    pub tab: TabId,
    pub i: u64,
    pub ts: Timestamp,
    pub w: u64,
    pub tok: Asset,
    /// The seal before it, if it starts a run.
    pub before: Option<Seal>,
    pub(crate) gist: Gist,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Gist {
    /// Its id, and its nonce if it has one, are zeros.
    Hold(Hold),
    /// The `i` of its hold.
    Debit(u64),
    Credit(Credit),
    Json(String),
}

impl Packed {
    /// The `i` of the hold that it cannot be read without.
    pub fn needs(&self) -> Option<u64> {
        if let Gist::Debit(hold) = self.gist { Some(hold) } else { None }
    }

    /// Its message and the seal after that, given the seal before it and the hold that it needs.
    pub fn unpack(&self, before: Seal, hold: Option<Hold>) -> Result<(Message, Seal), MessageError> {
        let body = match (&self.gist, hold) {
            (Gist::Hold(hold), _) => Body::Hold(*hold),
            (Gist::Debit(_), Some(Hold { hold, cp, amt, req, pay, .. })) => {
                Body::Debit(Debit { cp, amt: -amt, hold, req, tx: pay })
            }
            (Gist::Debit(i), None) => return Err(MessageError::Frame(format!("it debits {i}, which is no open hold"))),
            (Gist::Credit(credit), _) => Body::Credit(*credit),
            (Gist::Json(json), _) => serde_json::from_str(json)?,
        };
        if body.topic() != Topic::Receipts {
            return Err(MessageError::Frame(format!("a {} is no receipt", body.kind())));
        }
        let mut message = Message::new(self.tab, self.tok, self.i, self.ts, self.w, body);
        let seal = before.then_own(&message)?;
        if let Body::Hold(hold) = &mut message.body {
            *hold = hold.sealed(seal);
        }
        Ok((message, seal))
    }
}
