//! What is stored of a tab beside its messages. It is part of the database's format.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tab_core::host::Entropy;
use tab_core::words::Rule;
use tab_core::{AccountId, Timestamp, Usdc};
use tab_ledger::{Body, Book, RequestHash};
use tab_scoring::Graph;

use crate::earn::Route;
use crate::store::{Slice, Store, Stored, TabRow};

/// A tab's state. Its size does not grow with its history.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Snapshot {
    pub(crate) book: Book,
    pub(crate) opened: Timestamp,
    /// The holds whose outcome is unknown. Unlike the book's, they do not lapse until the ledger says so.
    pub(crate) reserved: Usdc,
    pub(crate) refusals: Refusals,
    pub(crate) review: Review,
    pub(crate) secrets: Secrets,
    pub(crate) routes: Vec<Route>,
}

/// The refusals of one window.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Refusals {
    pub(crate) window: u64,
    pub(crate) published: u32,
    /// Those past the limit, to be published as counts when the window closes.
    pub(crate) counted: BTreeMap<Rule, u64>,
}

/// What tells when a tab's score can next change, so that an idle tab costs nothing.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Review {
    pub(crate) due: Option<Timestamp>,
    pub(crate) last_credit_window: Option<u64>,
    pub(crate) last_flow_window: Option<u64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Secrets {
    /// The hash of the bearer token. A rebuilt tab has none until the operator issues one.
    token: Option<String>,
    salt: String,
    /// Sent to the agent with each sale.
    pub(crate) earn: String,
}

impl Secrets {
    pub(crate) fn generate(entropy: &dyn Entropy) -> Self {
        Self { token: None, salt: hex::encode(entropy.seed()), earn: hex::encode(entropy.seed()) }
    }

    pub(crate) fn set_token(&mut self, token: &str) {
        self.token = Some(hex::encode(Sha256::digest(token)));
    }

    pub(crate) fn has_token(&self) -> bool {
        self.token.is_some()
    }

    /// Hashes are compared, so the time that this takes says nothing of the token.
    pub(crate) fn accepts(&self, token: &str) -> bool {
        self.token == Some(hex::encode(Sha256::digest(token)))
    }

    /// The `req` to publish. With `unique` in it, equal requests do not look alike.
    pub(crate) fn request_hash(&self, request: RequestHash, unique: impl ToString) -> RequestHash {
        let hash = Sha256::new_with_prefix(&self.salt).chain_update(request.0).chain_update(unique.to_string());
        RequestHash::from_prefix(hash.finalize().into())
    }
}

impl Snapshot {
    pub(crate) fn read(row: &TabRow) -> Stored<Self> {
        Ok(serde_json::from_str(&row.snapshot)?)
    }

    /// What is set aside. The book's figure is the higher only after our clock went back.
    pub(crate) fn held(&self, now: Timestamp) -> Usdc {
        self.reserved.max(self.book.held(now))
    }

    pub(crate) fn available(&self, now: Timestamp) -> Usdc {
        self.book.available(self.held(now))
    }

    /// What it owes or has on hold.
    pub(crate) fn exposure(&self) -> Usdc {
        self.book.outstanding().saturating_add(self.reserved)
    }

    /// Whether it earned anything in the windows that are scored now, or since.
    pub(crate) fn has_revenue(&self, now: Timestamp) -> bool {
        self.review.last_credit_window.is_some_and(|window| window >= self.book.terms().scored_windows(now).start)
    }

    /// When a settlement or a new score is due. From then on no hold is taken until it is published.
    pub(crate) fn next_close(&self) -> Option<Timestamp> {
        self.book.next_settlement().into_iter().chain(self.review.due).min()
    }

    fn wake_at(&self) -> Option<Timestamp> {
        let Refusals { window, counted, .. } = &self.refusals;
        let counts_due = (!counted.is_empty()).then(|| self.book.terms().start_of(window + 1));
        self.next_close().into_iter().chain(counts_due).min()
    }
}

/// A tab as it was at one version of the store.
#[derive(Debug)]
pub(crate) struct TabState {
    /// 0 if the tab does not exist.
    pub(crate) version: u64,
    pub(crate) snapshot: Snapshot,
    pub(crate) graph: Graph,
}

impl TabState {
    /// Loads a tab. One that does not exist has an empty book.
    pub(crate) async fn load(store: &dyn Store, tab: AccountId) -> Stored<Self> {
        let Some(row) = store.tab(tab).await? else {
            let (opened, reserved, refusals, review, secrets, routes) = Default::default();
            let snapshot = Snapshot { book: Book::new(tab), opened, reserved, refusals, review, secrets, routes };
            return Ok(Self { version: 0, snapshot, graph: Graph::default() });
        };
        let snapshot = Snapshot::read(&row)?;
        let facts = store.messages(tab, &["fact"], Slice::after(0, u32::MAX)).await?;
        let facts = facts.into_iter().filter_map(|stored| match stored.message.body {
            Body::Fact(fact) if stored.message.i <= snapshot.book.last_i() => Some(fact),
            _ => None,
        });
        Ok(Self { version: row.version, graph: facts.collect(), snapshot })
    }

    pub(crate) fn row(&self) -> Stored<TabRow> {
        Ok(TabRow {
            version: self.version,
            snapshot: serde_json::to_string(&self.snapshot)?,
            wake_at: self.snapshot.wake_at(),
            exposure: self.snapshot.exposure(),
            ceiling: self.snapshot.book.ceiling(),
        })
    }
}
