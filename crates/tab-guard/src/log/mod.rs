//! The hash-chained record of what the guard decided.

mod chain;
mod file;
mod reader;
mod record;
mod recorders;
mod replay;
mod rewrite;
mod verify;

use std::sync::Arc;

pub use file::FileRecorder;
pub use record::{GENESIS, Hash, Kind, Record, Terms, hash_record};
pub use recorders::{ConsoleRecorder, MemoryRecorder};
pub use rewrite::rewrite_log;
use serde::{Deserialize, Serialize};
use tab_core::host::BoxFuture;
pub use verify::{Anchor, Fault, Report, verify};

use crate::Result;

/// Keeps the guard's records.
pub trait Recorder: Send + Sync {
    /// Dates, chains and stores an entry, and returns it as stored. An error is a deny.
    ///
    /// Tab's recorders first write the entry's terms if they are new. They also sum the window themselves, and
    /// store a deny in place of a payment that passes the cap. The guard obeys a record that comes back stricter.
    fn record(&self, entry: Entry) -> BoxFuture<'_, Result<Record>>;

    /// Where the chain has got to.
    fn head(&self) -> BoxFuture<'_, Result<Head>>;
}

/// What a [`Recorder`] is asked to keep.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Entry {
    /// The record, with `v`, `seq`, `at`, `prev` and `hash` still to be filled in.
    pub record: Record,
    /// The terms that a decision was made under.
    pub terms: Option<Arc<Terms>>,
}

impl From<Record> for Entry {
    fn from(record: Record) -> Self {
        Self { record, terms: None }
    }
}

/// The end of a chain.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Head {
    /// The last record's hash, or [`GENESIS`].
    pub hash: Hash,
    /// How many records there are.
    pub count: u64,
    /// How many of them are decisions.
    pub decisions: u64,
    /// The `seq` of the last decision or late count, or 0.
    pub decided: u64,
    /// How many records the last anchor covers.
    pub anchored: u64,
}

impl Head {
    /// The head of a chain once `record` is added to it.
    #[must_use]
    pub fn after(self, record: &Record) -> Self {
        Self {
            hash: record.hash,
            count: record.seq,
            decisions: self.decisions + u64::from(record.kind == Kind::Decision),
            decided: if matches!(record.kind, Kind::Decision | Kind::Count) { record.seq } else { self.decided },
            anchored: self.anchored.max(record.count.filter(|_| record.kind == Kind::Anchor).unwrap_or(0)),
        }
    }
}
