//! Tab's own spend stores.

use std::sync::Arc;
use std::time::Duration;

use napi_derive::napi;
use tab_guard::{FileRecorder, FileSpendStore, MemorySpendStore, Result, SharedSpendStore, SpendStore, Usdc};

use crate::job::Job;
use crate::json::{digits, thrown, usdc};

fn amount(micro: &str) -> Result<Usdc> {
    usdc(&micro.parse()?)
}

fn window(millis: i64) -> Duration {
    Duration::from_millis(millis.unsigned_abs())
}

/// A spend store.
#[napi]
pub struct Store {
    store: Arc<dyn SpendStore>,
    blocks: bool,
}

#[napi]
impl Store {
    /// A store in memory.
    #[napi(factory)]
    pub fn memory() -> Self {
        Self { store: Arc::new(MemorySpendStore::new()), blocks: false }
    }

    /// The ledger at `path`, which is rebuilt from `log` if that is given.
    #[napi(factory)]
    pub fn file(path: String, log: Option<String>) -> Self {
        let store = log.map(FileRecorder::new).into_iter().fold(FileSpendStore::new(path), FileSpendStore::backed_by);
        Self { store: Arc::new(store), blocks: true }
    }

    /// The store on the server at `url`.
    #[napi(factory, catch_unwind)]
    pub fn shared(url: String, must_exist: bool) -> napi::Result<Self> {
        let store = SharedSpendStore::new(&url).map_err(thrown)?;
        Ok(Self { store: Arc::new(if must_exist { store.must_exist() } else { store }), blocks: true })
    }

    /// Counts an amount if it fits.
    #[napi]
    pub fn reserve(&self, agent: String, micro: String, window_ms: i64, cap: String) -> Job {
        let store = Arc::clone(&self.store);
        Job::placed(self.blocks, async move {
            store.reserve(&agent, amount(&micro)?, window(window_ms), amount(&cap)?).await
        })
    }

    /// What the window holds.
    #[napi]
    pub fn spent(&self, agent: String, window_ms: i64) -> Job {
        let store = Arc::clone(&self.store);
        Job::placed(self.blocks, async move { store.spent(&agent, window(window_ms)).await.map(digits) })
    }

    /// Takes back an amount.
    #[napi]
    pub fn release(&self, agent: String, micro: String) -> Job {
        let store = Arc::clone(&self.store);
        Job::placed(self.blocks, async move { store.release(&agent, amount(&micro)?).await })
    }
}
