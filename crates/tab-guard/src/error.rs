//! What can go wrong beneath a decision. The guard turns each into a deny.

use std::io;
use std::panic::AssertUnwindSafe;
use std::path::{Path, PathBuf};

use futures_util::FutureExt;
use tab_core::ParseError;
use tab_core::host::BoxFuture;
use tab_x402::TransportError;

/// A result whose error is the guard's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a store, recorder, policy, hook, payer or sink failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be read, written or locked.
    #[error("cannot use {}: {cause}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What the operating system said.
        cause: io::Error,
    },
    /// A line of the log breaks its chain.
    #[error(
        "{} is damaged at line {line}: {why}. Restore it from a backup, or move it aside and start a new log \
         (`tab guard init`); the spend ledger keeps what was spent",
        path.display()
    )]
    DamagedLog {
        /// The log.
        path: PathBuf,
        /// The first bad line, from 1.
        line: u64,
        /// What is wrong with it.
        why: String,
    },
    /// A spend ledger fails its checksums.
    #[error("{} is damaged, so what was spent is unknown. Restore it from a backup", path.display())]
    DamagedLedger {
        /// The ledger.
        path: PathBuf,
    },
    /// A value is malformed.
    #[error(transparent)]
    Parse(#[from] ParseError),
    /// A server could not be reached.
    #[error(transparent)]
    Transport(#[from] TransportError),
    /// Anything else, in words.
    #[error("{0}")]
    Other(String),
}

impl Error {
    /// An error in words, for your own implementations of the guard's traits.
    pub fn other(message: impl ToString) -> Self {
        Self::Other(message.to_string())
    }

    pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> Self + '_ {
        move |cause| Self::File { path: path.to_owned(), cause }
    }
}

/// Runs somebody else's code, with a panic as one more way to fail.
pub(crate) async fn contained<'a, T>(start: impl FnOnce() -> BoxFuture<'a, Result<T>>) -> Result<T> {
    let work = AssertUnwindSafe(async move { start().await });
    work.catch_unwind().await.unwrap_or_else(|_| Err(Error::other("it panicked")))
}
