//! Webhook events that wait on disk, so that a hook can exit at once and a receiver can be down for a while.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::{Context, Result};
use tab_guard::Event;

use crate::output::replace;

/// An agent that is refused in a loop must not fill the disk.
const MOST_WAITING: usize = 1000;

/// A folder with a file for each event, whose name starts with its time.
pub(crate) struct Outbox {
    pub(crate) folder: PathBuf,
}

impl Outbox {
    /// Stores an event. Returns whether it needs a sender started.
    pub(crate) fn post(&self, event: &Event) -> Result<bool> {
        if event.kind != Event::DENIED || self.waiting()?.len() < MOST_WAITING {
            let file = self.folder.join(format!("{:020}-{}.json", event.at.as_nanos(), event.id));
            replace(&file, serde_json::to_string(event)?.as_bytes(), 0o600)?;
        }
        // A sender looks again after it lets go of the lock, so one that holds it now cannot miss this event.
        Ok(self.try_lock()?.is_some())
    }

    /// The files of the events that are not yet delivered, oldest first.
    pub(crate) fn waiting(&self) -> Result<Vec<PathBuf>> {
        let entries = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.with_context(|| format!("cannot read {}", self.folder.display()))?,
        };
        let mut files = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
        files.retain(|file| file.extension().is_some_and(|extension| extension == "json"));
        files.sort();
        Ok(files)
    }

    /// The right to send, unless another process has it.
    pub(crate) fn try_lock(&self) -> Result<Option<File>> {
        let failed = || format!("cannot lock {}", self.folder.display());
        let folder = File::open(&self.folder).with_context(failed)?;
        match folder.try_lock() {
            Ok(()) => Ok(Some(folder)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).with_context(failed),
        }
    }
}
