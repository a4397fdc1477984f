//! The log on disk, and the index that keeps its cost flat.

use std::fs::File;
use std::io::{BufReader, Read, Seek};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tab_core::Usdc;
use tab_core::host::{BoxFuture, Clock};
use tab_x402::system::System;

use super::chain::Chain;
use super::reader::{LONGEST_LINE, Reader, Stop, read_back, read_on};
use super::{Entry, Head, Record, Recorder};
use crate::lock::{open_locked, open_private};
use crate::tally::{FileTally, Tally, millis, now};
use crate::{Error, Result};

/// An append-only NDJSON log, synced at each write, for any number of processes on one machine.
///
/// Beside it lies `<path>.index`, which saves reading the log again while the file is as it was left, and which
/// is safe to delete. The futures block the calling thread on the disk, and for up to 5 s on the file's lock.
#[derive(Clone)]
pub struct FileRecorder {
    path: PathBuf,
    clock: Arc<dyn Clock>,
}

/// What changes whenever a file does. Its `ctime` cannot be set back.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Stamp {
    length: u64,
    inode: u64,
    changed: (i64, i64),
}

#[derive(Default, Serialize, Deserialize)]
struct Checked {
    stamp: Stamp,
    chain: Chain,
}

/// The log under its lock.
struct Session<'a> {
    path: &'a Path,
    log: File,
    index: FileTally<Checked>,
}

impl FileRecorder {
    /// The log at `path`, which is created if it is missing.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), clock: Arc::new(System) }
    }

    /// Takes the time from `clock`.
    #[must_use]
    pub fn clock(self, clock: Arc<dyn Clock>) -> Self {
        Self { clock, ..self }
    }

    /// What the log's own records add up to in the last `window`.
    pub fn spent(&self, agent: &str, window: Duration) -> Result<Usdc> {
        self.with(|session| session.index.spent(agent, now(&*self.clock), millis(window)))
    }

    /// Passes records to `visit`, newest first, until it returns false.
    pub fn read_back(&self, visit: impl FnMut(Record) -> bool) -> Result<()> {
        let length = self.with(|session| Ok(session.index.note().stamp.length))?;
        // Those bytes never change, so no lock is held while `visit` runs.
        File::open(&self.path).and_then(|log| read_back(&log, length, visit)).map_err(Error::at(&self.path))
    }

    /// Passes records to `visit`, oldest first, until it returns false.
    pub fn read(&self, visit: impl FnMut(Record) -> bool) -> Result<()> {
        let length = self.with(|session| Ok(session.index.note().stamp.length))?;
        let log = File::open(&self.path).map_err(Error::at(&self.path))?;
        read_on(log.take(length), visit).map_err(Error::at(&self.path))
    }

    /// Replaces a spend ledger's amounts with the log's.
    pub(crate) fn refill(&self, ledger: &mut FileTally<()>) -> Result<()> {
        self.with(|session| ledger.clear().and_then(|()| ledger.copy(&mut session.index)))
    }

    fn with<T>(&self, mut work: impl FnMut(&mut Session<'_>) -> Result<T>) -> Result<T> {
        let log = open_locked(&self.path)?;
        let index_path = self.path.with_added_extension("index");
        let index = FileTally::over(open_private(&index_path).map_err(Error::at(&index_path))?, &index_path);
        let mut session = Session { path: &self.path, log, index };
        if session.index.load().is_err() || session.stamp()? != session.index.note().stamp {
            session.check_all()?;
        }
        match work(&mut session) {
            Err(Error::DamagedLedger { .. }) => session.check_all().and_then(|()| work(&mut session)),
            done => done,
        }
    }
}

impl Session<'_> {
    fn stamp(&self) -> Result<Stamp> {
        let file = self.log.metadata().map_err(Error::at(self.path))?;
        Ok(Stamp { length: file.len(), inode: file.ino(), changed: (file.ctime(), file.ctime_nsec()) })
    }

    /// Checks the whole chain, mends a torn last line, and builds the index anew.
    fn check_all(&mut self) -> Result<()> {
        let failed = Error::at(self.path);
        self.index.clear()?;
        (&self.log).rewind().map_err(&failed)?;
        let mut reader = Reader::new(BufReader::with_capacity(1 << 16, (&self.log).take(self.stamp()?.length)));
        let mut chain = Chain::default();
        loop {
            match reader.next() {
                Ok(Some(record)) => chain.apply(&record, &mut self.index)?,
                Ok(None) => break,
                Err(Stop::Io(error)) => return Err(failed(error)),
                Err(Stop::Newer(version)) => {
                    let path = self.path.display();
                    return Err(Error::other(format!("{path} has records of version {version}; upgrade Tab")));
                }
                Err(Stop::Broken(why)) => {
                    return Err(Error::DamagedLog { path: self.path.to_owned(), line: reader.line, why });
                }
            }
        }
        if reader.torn {
            self.log.set_len(reader.length).map_err(&failed)?;
        } else if reader.unterminated {
            self.log.write_all_at(b"\n", reader.length).map_err(&failed)?;
        }
        *self.index.note() = Checked { stamp: self.stamp()?, chain };
        self.index.save()
    }

    fn append(&mut self, entry: Entry, now: u64) -> Result<Record> {
        let (chain, length) = (self.index.note().chain.clone(), self.index.note().stamp.length);
        let (policy, record) = chain.extend(entry, &mut self.index, now)?;
        let records: Vec<&Record> = policy.iter().chain([&record]).collect();
        if let Err(error) = self.write(&records, chain, length) {
            // The caller will deny, so the log must not say otherwise. If this fails too, the amount stays counted.
            let _ = self.log.set_len(length);
            return Err(error);
        }
        Ok(record)
    }

    fn write(&mut self, records: &[&Record], mut chain: Chain, length: u64) -> Result<()> {
        let lines = records.iter().map(|record| readable_line(record)).collect::<Result<String>>()?;
        self.log.write_all_at(lines.as_bytes(), length).map_err(Error::at(self.path))?;
        for record in records {
            chain.apply(record, &mut self.index)?;
        }
        // Only the log is synced. An index that a power cut leaves ahead or behind fails its stamp.
        *self.index.note() = Checked { stamp: self.stamp()?, chain };
        self.index.save()?;
        self.log.sync_data().map_err(Error::at(self.path))
    }
}

/// One line that cannot be read would refuse every later payment, and a seller chooses part of each record.
fn readable_line(record: &Record) -> Result<String> {
    let line = record.to_json()? + "\n";
    if line.len() > LONGEST_LINE {
        return Err(Error::other(format!("a record is over the limit of {LONGEST_LINE} bytes")));
    }
    match serde_json::from_str::<Record>(&line) {
        Ok(_) => Ok(line),
        Err(error) => Err(Error::other(format!("a record could not be read back: {error}"))),
    }
}

impl Recorder for FileRecorder {
    fn record(&self, entry: Entry) -> BoxFuture<'_, Result<Record>> {
        Box::pin(async move { self.with(|session| session.append(entry.clone(), now(&*self.clock))) })
    }

    fn head(&self) -> BoxFuture<'_, Result<Head>> {
        Box::pin(async move { self.with(|session| Ok(session.index.note().chain.head)) })
    }
}
