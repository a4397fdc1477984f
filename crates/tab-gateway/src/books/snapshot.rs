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
use crate::store::{Slice, Store, StoreError, Stored, TabRow};

/// A tab's state. Its size does not grow with its history.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Snapshot {
    /// The version of the format that it was last changed in.
    #[serde(default = "first_version")]
    pub(crate) v: u32,
    pub(crate) book: Book,
    pub(crate) opened: Timestamp,
    /// The holds whose outcome is unknown. Unlike the book's, they do not lapse until the ledger says so.
    pub(crate) reserved: Usdc,
    pub(crate) refusals: Refusals,
    pub(crate) review: Review,
    pub(crate) secrets: Secrets,
    pub(crate) routes: Vec<Route>,
    /// When to try again to pay out a surplus that the house could not pay.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) payout_retry: Option<Timestamp>,
}

const fn first_version() -> u32 {
    1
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
    pub(crate) const VERSION: u32 = 2;

    /// One of a later version is refused, since writing it back would drop what this version does not know.
    pub(crate) fn read(row: &TabRow) -> Stored<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            v: u32,
        }

        let snapshot = serde_json::from_str::<Self>(&row.snapshot);
        let stated = || serde_json::from_str(&row.snapshot).map_or(first_version(), |Versioned { v }| v);
        match snapshot.as_ref().map_or_else(|_| stated(), |snapshot| snapshot.v) {
            ..=Self::VERSION => Ok(snapshot?),
            v => Err(StoreError(format!(
                "a tab is stored in version {v}, and this Tab knows {}; upgrade Tab",
                Self::VERSION
            ))),
        }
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

    /// When to see whether a stranded surplus can be paid out.
    pub(crate) fn next_payout(&self) -> Option<Timestamp> {
        self.book.next_payout().map(|due| due.max(self.payout_retry.unwrap_or_default()))
    }

    fn wake_at(&self) -> Option<Timestamp> {
        let Refusals { window, counted, .. } = &self.refusals;
        let counts_due = (!counted.is_empty()).then(|| self.book.terms().start_of(window + 1));
        [self.next_close(), self.next_payout(), counts_due].into_iter().flatten().min()
    }
}

/// A tab as it was at one version of the store.
#[derive(Debug)]
pub(super) struct TabState {
    /// 0 if the tab does not exist.
    pub(crate) version: u64,
    pub(crate) snapshot: Snapshot,
    pub(crate) graph: Graph,
}

/// What a tab's facts were up to one of its messages. Facts are only added, so this never goes out of date.
#[derive(Default)]
pub(super) struct Facts {
    pub(super) graph: Graph,
    pub(super) through: u64,
}

impl TabState {
    /// Loads a tab, and those of its facts that are not `known`. One that does not exist has an empty book.
    pub(super) async fn load(store: &dyn Store, tab: AccountId, known: Facts) -> Stored<Self> {
        let Some(row) = store.tab(tab).await? else {
            let (opened, reserved, refusals, review, secrets, routes, payout_retry) = Default::default();
            let (v, book) = (Snapshot::VERSION, Book::new(tab));
            let snapshot = Snapshot { v, book, opened, reserved, refusals, review, secrets, routes, payout_retry };
            return Ok(Self { version: 0, snapshot, graph: Graph::default() });
        };
        let (snapshot, Facts { mut graph, through }) = (Snapshot::read(&row)?, known);
        for stored in store.messages(tab, &["fact"], Slice::after(through, u32::MAX)).await? {
            match stored.message.body {
                Body::Fact(fact) if stored.message.i <= snapshot.book.last_i() => graph.learn(fact),
                _ => {}
            }
        }
        Ok(Self { version: row.version, graph, snapshot })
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
