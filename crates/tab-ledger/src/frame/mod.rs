//! Frames: the receipts of sealed books, many to one message on the topic. `docs/reference/books.md` gives the format.

mod pack;
mod read;
mod wire;

pub use pack::{Frame, pack};
pub use read::read;
use tab_core::{Asset, TabId, Timestamp, Usdc};

use crate::{Body, Credit, Debit, Hold, Message, MessageError, Seal, Topic};

/// A frame's first byte. No JSON starts with it, or with any of the seven after it.
const VERSION: u8 = 1;
/// That of a frame with an `upto` hold, or a debit of part of one.
const UPTO_VERSION: u8 = 2;
const LAST_VERSION: u8 = 8;

/// Whether bytes from a topic are a frame, of whichever version.
pub fn is_frame(bytes: &[u8]) -> bool {
    matches!(bytes.first(), Some(VERSION..=LAST_VERSION))
}

/// What packing a receipt takes from the book before it. It is part of the database's format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Link {
    pub before: [u8; 32],
    /// The `i` of the hold that a debit closes, if it is for all of that.
    pub hold: Option<u64>,
    /// The same, if it is for less. It is stored last and only if it is there, so an earlier release packs that as JSON.
    pub part_of: Option<u64>,
}

impl Link {
    pub fn to_bytes(self) -> Result<Vec<u8>, MessageError> {
        let bytes = postcard::to_allocvec(&(self.before, self.hold))?;
        Ok(self.part_of.iter().try_fold(bytes, |bytes, hold| postcard::to_extend(hold, bytes))?)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, MessageError> {
        let ((before, hold), rest) = postcard::take_from_bytes(bytes)?;
        Ok(Self { before, hold, part_of: (!rest.is_empty()).then(|| postcard::from_bytes(rest)).transpose()? })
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
    /// The `i` of its hold, and how much of that it takes unless that is all.
    Debit(u64, Option<Usdc>),
    Credit(Credit),
    Json(String),
}

impl Packed {
    /// The `i` of the hold that it cannot be read without.
    pub fn needs(&self) -> Option<u64> {
        if let Gist::Debit(hold, _) = self.gist { Some(hold) } else { None }
    }

    /// Its message and the seal after that, given the seal before it and the hold that it needs.
    pub fn unpack(&self, before: Seal, hold: Option<Hold>) -> Result<(Message, Seal), MessageError> {
        let body = match (&self.gist, hold) {
            (Gist::Hold(hold), _) => Body::Hold(*hold),
            (Gist::Debit(_, part), Some(Hold { hold, cp, amt, req, pay, .. })) => {
                Body::Debit(Debit { cp, amt: -part.unwrap_or(amt), hold, req, tx: pay })
            }
            (Gist::Debit(i, _), None) => {
                return Err(MessageError::Frame(format!("it debits {i}, which is no open hold")));
            }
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
