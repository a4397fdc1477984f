//! Keeps the replies that idempotency keys remember within their limits, in all and for one tab.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use tab_core::Timestamp;
use tokio::sync::Mutex;

use crate::Limits;
use crate::store::{Store, StoreResult};

pub(crate) struct Keeper {
    store: Arc<dyn Store>,
    all: u64,
    each: u64,
    /// It trims whenever this much has been written, and to this far below the limits.
    step: u64,
    written: AtomicU64,
    trimming: Mutex<()>,
}

impl Keeper {
    pub(crate) fn new(store: Arc<dyn Store>, limits: &Limits) -> Self {
        let (all, each) = (limits.all_stored_bytes as u64, limits.tab_stored_bytes as u64);
        let step = all.min(each) / 8;
        Self { store, all: all - step, each: each - step, step, written: 0.into(), trimming: Mutex::new(()) }
    }

    /// Counts a reply that was stored. The writer that fills a step waits for the trim, so none can outrun it.
    pub(crate) async fn note(&self, bytes: usize) {
        if self.written.fetch_add(bytes as u64, Relaxed) + bytes as u64 > self.step
            && let Err(error) = self.trim().await
        {
            tracing::warn!(%error, "cannot trim the stored replies yet");
        }
    }

    /// Deletes all that has expired, and trims the rest.
    pub(crate) async fn purge(&self, now: Timestamp) -> StoreResult<()> {
        while self.store.purge(now).await? {}
        self.trim().await
    }

    async fn trim(&self) -> StoreResult<()> {
        self.written.store(0, Relaxed);
        let _alone = self.trimming.lock().await;
        let tabs = self.store.reply_bytes().await?;
        let most = fair_share(tabs.iter().map(|(_, bytes)| *bytes).collect(), self.all).min(self.each);
        for (tab, mut bytes) in tabs {
            while bytes > most {
                let freed = self.store.evict(tab, bytes - most).await?;
                bytes = if freed == 0 { 0 } else { bytes.saturating_sub(freed) };
            }
        }
        Ok(())
    }
}

/// The most that each may keep for the sum to fit in `all`, so that the largest lose first.
fn fair_share(mut sizes: Vec<u64>, mut all: u64) -> u64 {
    sizes.sort_unstable();
    for (size, left) in sizes.iter().zip((1..=sizes.len() as u64).rev()) {
        if *size > all / left {
            return all / left;
        }
        all -= size;
    }
    u64::MAX
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_largest_tabs_lose_first() {
        assert_eq!(super::fair_share(vec![90, 10, 50], 100), 45);
        assert_eq!(super::fair_share(vec![90, 10, 20], 100), 70);
        assert_eq!(super::fair_share(vec![70, 10, 20], 100), u64::MAX);
    }
}
