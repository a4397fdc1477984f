//! Recorders that keep nothing past the process.

use std::io::Write;
use std::sync::{Arc, Mutex};

use tab_core::host::{BoxFuture, Clock};
use tab_x402::system::System;

use super::chain::Chain;
use super::{Entry, Head, Record, Recorder};
use crate::tally::{MemoryTally, lock, now};
use crate::{Error, Result};

#[derive(Default)]
struct Links {
    chain: Chain,
    tally: MemoryTally,
}

impl Links {
    fn record(&mut self, entry: Entry, now: u64, mut keep: impl FnMut(&Record) -> Result<()>) -> Result<Record> {
        let (policy, record) = self.chain.extend(entry, &mut self.tally, now)?;
        for record in policy.iter().chain([&record]) {
            keep(record)?;
            self.chain.apply(record, &mut self.tally)?;
        }
        Ok(record)
    }
}

/// Keeps the chain in memory. It is the default.
pub struct MemoryRecorder {
    held: Mutex<(Links, Vec<Record>)>,
    clock: Arc<dyn Clock>,
}

impl MemoryRecorder {
    /// An empty log.
    pub fn new() -> Self {
        Self { held: Mutex::default(), clock: Arc::new(System) }
    }

    /// Takes the time from `clock`.
    #[must_use]
    pub fn clock(self, clock: Arc<dyn Clock>) -> Self {
        Self { clock, ..self }
    }

    /// Every record so far.
    pub fn records(&self) -> Vec<Record> {
        lock(&self.held).1.clone()
    }
}

impl Default for MemoryRecorder {
    fn default() -> Self {
        Self::new()
    }
}

impl Recorder for MemoryRecorder {
    fn record(&self, entry: Entry) -> BoxFuture<'_, Result<Record>> {
        Box::pin(async move {
            let now = now(&*self.clock);
            let (links, records) = &mut *lock(&self.held);
            links.record(entry, now, |record| {
                records.push(record.clone());
                Ok(())
            })
        })
    }

    fn head(&self) -> BoxFuture<'_, Result<Head>> {
        Box::pin(async move { Ok(lock(&self.held).0.chain.head) })
    }
}

/// Writes the chain to standard error, a record to a line, in the format of the log file.
#[derive(Default)]
pub struct ConsoleRecorder(Mutex<Links>);

impl ConsoleRecorder {
    /// A recorder whose chain starts at [`GENESIS`](crate::GENESIS).
    pub fn new() -> Self {
        Self::default()
    }
}

impl Recorder for ConsoleRecorder {
    fn record(&self, entry: Entry) -> BoxFuture<'_, Result<Record>> {
        let print = |record: &Record| writeln!(std::io::stderr(), "{}", record.to_json()?).map_err(Error::other);
        Box::pin(async move { lock(&self.0).record(entry, now(&System), print) })
    }

    fn head(&self) -> BoxFuture<'_, Result<Head>> {
        Box::pin(async move { Ok(lock(&self.0).chain.head) })
    }
}
