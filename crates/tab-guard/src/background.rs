//! Network work for callers that have no async runtime, or whose own must not wait.

use crate::{Error, Result};

/// Runs the future that `work` makes on a thread and a Tokio runtime of its own.
pub(crate) fn spawn<F: Future<Output = ()>>(name: &str, work: impl FnOnce() -> F + Send + 'static) -> Result<()> {
    let started = std::thread::Builder::new().name(name.to_owned()).spawn(|| {
        // Without a runtime `work` is dropped, and its closed channel tells the caller.
        if let Ok(runtime) = tokio::runtime::Builder::new_current_thread().enable_all().build() {
            runtime.block_on(work());
        }
    });
    started.map(drop).map_err(|error| Error::other(format!("cannot start a thread: {error}")))
}
