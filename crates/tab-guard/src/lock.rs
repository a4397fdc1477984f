//! Files that one process at a time may change.

use std::fs::{DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;
use std::time::{Duration, Instant};

use crate::{Error, Result};

const DEADLINE: Duration = Duration::from_secs(5);

/// Opens a file that only its owner can read, creating it and its folder if need be.
pub(crate) fn open_private(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    match options.read(true).write(true).open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
            let file = options.create(true).mode(0o600).open(path)?;
            // Syncing a file later does not make its name durable.
            File::open(folder)?.sync_all()?;
            Ok(file)
        }
        opened => opened,
    }
}

/// Opens and locks a file, waiting up to 5 s. The kernel drops the lock with the file, even after a kill.
#[doc(hidden)]
pub fn open_locked(path: &Path) -> Result<File> {
    let file = open_private(path).map_err(Error::at(path))?;
    let (started, mut pause) = (Instant::now(), Duration::from_micros(100));
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => return Err(Error::at(path)(error)),
            Err(TryLockError::WouldBlock) if started.elapsed() >= DEADLINE => {
                let stuck = "another process has held its lock for 5 s; stop that process";
                return Err(Error::at(path)(io::Error::new(ErrorKind::TimedOut, stuck)));
            }
            Err(TryLockError::WouldBlock) => std::thread::sleep(pause),
        }
        pause = (pause * 2).min(Duration::from_millis(4));
    }
}
