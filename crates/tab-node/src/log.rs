//! Tab's own recorders, and the log as a file.

use std::fs::File;
use std::io::BufReader;
use std::path::PathBuf;
use std::sync::Arc;

use napi_derive::napi;
use serde_json::{Map, Value};
use tab_guard::{Anchor, ConsoleRecorder, Entry, Error, FileRecorder, MemoryRecorder, Record, Result};

use crate::job::{Job, off_thread};
use crate::json::{read, thrown, write};

/// The fields that a recorder fills in.
const SEAL: [&str; 5] = ["v", "seq", "at", "prev", "hash"];

fn fields(record: &Record) -> Result<Map<String, Value>> {
    read(&write(record)?)
}

pub(crate) fn unsealed(record: &Record) -> Result<Map<String, Value>> {
    Ok(fields(record)?.into_iter().filter(|(key, _)| !SEAL.contains(&key.as_str())).collect())
}

/// Reads a record that may lack its seal.
fn record(given: Map<String, Value>) -> Result<Record> {
    let mut whole = fields(&Record::default())?;
    whole.extend(given);
    serde_json::from_value(whole.into()).map_err(|error| Error::other(format!("a record is unreadable: {error}")))
}

/// A guard's terms, read once: an allowlist can be long.
#[napi]
pub struct Terms(Arc<tab_guard::Terms>);

#[napi]
impl Terms {
    /// Reads them.
    #[napi(constructor, catch_unwind)]
    pub fn new(terms: String) -> napi::Result<Self> {
        read(&terms).map(|terms| Self(Arc::new(terms))).map_err(thrown)
    }
}

#[derive(Clone)]
enum Place {
    Memory(Arc<MemoryRecorder>),
    Console(Arc<ConsoleRecorder>),
    File(FileRecorder),
}

impl Place {
    fn recorder(&self) -> &dyn tab_guard::Recorder {
        match self {
            Self::Memory(recorder) => &**recorder,
            Self::Console(recorder) => &**recorder,
            Self::File(recorder) => recorder,
        }
    }

    fn blocks(&self) -> bool {
        !matches!(self, Self::Memory(_))
    }

    fn records(&self) -> Result<Vec<Record>> {
        match self {
            Self::Memory(recorder) => Ok(recorder.records()),
            Self::Console(_) => Err(Error::other("the console keeps no records")),
            Self::File(recorder) => {
                let mut records = Vec::new();
                recorder.read_back(|record| {
                    records.push(record);
                    true
                })?;
                records.reverse();
                Ok(records)
            }
        }
    }
}

/// A recorder.
#[napi]
pub struct Recorder(Place);

#[napi]
impl Recorder {
    /// A chain in memory.
    #[napi(factory)]
    pub fn memory() -> Self {
        Self(Place::Memory(Arc::default()))
    }

    /// A chain on standard error.
    #[napi(factory)]
    pub fn console() -> Self {
        Self(Place::Console(Arc::default()))
    }

    /// The log at `path`.
    #[napi(factory)]
    pub fn file(path: String) -> Self {
        Self(Place::File(FileRecorder::new(path)))
    }

    /// Chains and keeps an entry.
    #[napi]
    pub fn record(&self, entry: String, terms: Option<&Terms>) -> Job {
        let (place, terms) = (self.0.clone(), terms.map(|terms| Arc::clone(&terms.0)));
        Job::placed(place.blocks(), async move {
            let mut entry = Entry::from(record(read(&entry)?)?);
            entry.terms = terms;
            place.recorder().record(entry).await
        })
    }

    /// Where the chain has got to.
    #[napi]
    pub fn head(&self) -> Job {
        let place = self.0.clone();
        Job::placed(place.blocks(), async move { place.recorder().head().await })
    }

    /// Every record, oldest first.
    #[napi]
    pub fn records(&self) -> Job {
        let place = self.0.clone();
        Job::placed(place.blocks(), async move { place.records() })
    }
}

/// The text of a log that holds `records`, with fresh hashes.
#[napi]
pub fn rewrite_log(records: String) -> Job {
    Job::new(off_thread(async move {
        tab_guard::rewrite_log(read::<Vec<_>>(&records)?.into_iter().map(record).collect::<Result<Vec<_>>>()?)
    }))
}

/// Checks the log at `path` against its own policy and `anchors`.
#[napi]
pub fn verify_log(path: String, anchors: String) -> Job {
    Job::new(off_thread(async move {
        let anchors: Vec<Anchor> =
            read(&anchors).map_err(|why| Error::other(format!("an anchor is unreadable: {why}")))?;
        let log = File::open(&path).map_err(|cause| Error::File { path: PathBuf::from(path), cause })?;
        serde_json::to_value(tab_guard::verify(BufReader::new(log), &anchors)?).map_err(Error::other)
    }))
}
