//! [`Nodes`] that follow the mirror's list, which changes.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use tab_core::host::{BoxFuture, Clock};
use tab_core::{AccountId, Timestamp};

use crate::{GrpcNodes, Method, Mirror, MirrorError, NodeError, Nodes, lock};

const READ_EVERY: Duration = Duration::from_secs(600);
/// A node that gives no answer may have left or moved.
const READ_AFTER_TROUBLE: Duration = Duration::from_secs(30);

/// The nodes that a mirror lists. The list is read again as it is used, in a Tokio task, so that no caller waits for it.
#[derive(Clone)]
pub struct ListedNodes(Arc<Shared>);

struct Shared {
    mirror: Mirror,
    clock: Arc<dyn Clock>,
    known: Mutex<Known>,
    /// Held by whoever is reading the first list.
    first_reader: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Known {
    nodes: Arc<GrpcNodes>,
    asked: Timestamp,
    troubled: bool,
}

impl ListedNodes {
    /// Reads nothing until a node is needed, so the mirror may be down.
    pub fn new(mirror: Mirror, clock: Arc<dyn Clock>) -> Self {
        Self(Arc::new(Shared { mirror, clock, known: Mutex::default(), first_reader: tokio::sync::Mutex::default() }))
    }

    /// Reads the list now. After an error it keeps the list that it had.
    pub async fn read(self) -> Result<Self, MirrorError> {
        let listed = self.0.mirror.nodes().await.and_then(|listed| {
            let none = || MirrorError("the mirror node lists no consensus node with a plain-text address".to_owned());
            self.nodes().relisted(listed).ok_or_else(none)
        });
        let (nodes, asked) = (listed.inspect_err(|_| self.note_trouble())?.into(), self.0.clock.now());
        *lock(&self.0.known) = Known { nodes, asked, troubled: false };
        Ok(self)
    }

    fn nodes(&self) -> Arc<GrpcNodes> {
        Arc::clone(&lock(&self.0.known).nodes)
    }

    fn note_trouble(&self) {
        lock(&self.0.known).troubled = true;
    }

    /// Whether the list is due to be read, which is then the caller's job. A clock that jumps back makes it so.
    fn claim_reading(&self) -> bool {
        let (mut known, now) = (lock(&self.0.known), self.0.clock.now());
        let life = if known.troubled { READ_AFTER_TROUBLE } else { READ_EVERY };
        let is_due = !(known.asked..known.asked + life).contains(&now);
        if is_due {
            known.asked = now;
        }
        is_due
    }
}

impl Nodes for ListedNodes {
    fn accounts(&self) -> Vec<AccountId> {
        self.nodes().accounts()
    }

    fn refresh(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            if self.accounts().is_empty() {
                // The rest wait for that one reading, and share its outcome.
                match self.0.first_reader.try_lock() {
                    Ok(_alone) => drop(self.clone().read().await),
                    Err(_) => drop(self.0.first_reader.lock().await),
                }
            } else if self.claim_reading() {
                tokio::spawn(self.clone().read());
            }
        })
    }

    fn call(&self, node: AccountId, method: Method, request: Bytes) -> BoxFuture<'_, Result<Bytes, NodeError>> {
        Box::pin(async move { self.nodes().call(node, method, request).await.inspect_err(|_| self.note_trouble()) })
    }
}
