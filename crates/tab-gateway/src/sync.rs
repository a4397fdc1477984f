//! Locks that need no runtime and wake their waiters in order.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use tab_core::host::lock;
use tokio::sync::{Mutex as AsyncMutex, OwnedMutexGuard};

type Locks<K> = Arc<Mutex<BTreeMap<K, Arc<AsyncMutex<()>>>>>;

/// One lock for each key, which exists only while somebody holds it or waits for it.
pub(crate) struct KeyedLocks<K>(Locks<K>);

impl<K> Default for KeyedLocks<K> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

pub(crate) struct KeyedGuard<K: Ord> {
    locks: Locks<K>,
    key: K,
    held: Option<OwnedMutexGuard<()>>,
}

impl<K: Ord + Clone> KeyedLocks<K> {
    pub(crate) async fn lock(&self, key: K) -> KeyedGuard<K> {
        let mutex = Arc::clone(lock(&self.0).entry(key.clone()).or_default());
        let mut guard = KeyedGuard { locks: Arc::clone(&self.0), key, held: None };
        guard.held = Some(mutex.lock_owned().await);
        guard
    }

    pub(crate) fn is_locked(&self, key: &K) -> bool {
        lock(&self.0).contains_key(key)
    }
}

impl<K: Ord> Drop for KeyedGuard<K> {
    fn drop(&mut self) {
        self.held = None;
        let mut locks = lock(&self.locks);
        if locks.get(&self.key).is_some_and(|mutex| Arc::strong_count(mutex) == 1) {
            locks.remove(&self.key);
        }
    }
}
