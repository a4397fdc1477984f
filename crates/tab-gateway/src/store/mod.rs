//! What the gateway needs of a database.
//!
//! A tab changes only by [`Store::append`], which is atomic, durable, and conditional on the tab's
//! version. Whatever was read since that version was loaded is therefore still true if it succeeds.

mod postgres;
mod rows;
mod sql;
mod sqlite;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ops::Range;

use async_trait::async_trait;
pub use postgres::PostgresStore;
pub use rows::{
    Alert, Attempt, Examined, Goods, InstanceId, KeyHash, Owner, Payment, PaymentKey, PaymentState, Purpose,
    SellerReply, Span, StoredMessage,
};
pub use sqlite::SqliteStore;
use tab_client::Order;
use tab_core::{AccountId, Address, Timestamp, Usdc};
use tab_ledger::Topic;
use tab_scoring::Flow;

/// The lease that background jobs run under.
pub const JOBS_LEASE: &str = "jobs";
/// The setting that is `true` while the gateway is paused.
pub const PAUSED: &str = "paused";

/// The database failed. A write that ends this way may still have happened.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct StoreError(pub String);

impl From<serde_json::Error> for StoreError {
    fn from(error: serde_json::Error) -> Self {
        Self(format!("a stored row is unreadable: {error}"))
    }
}

/// What every call of a [`Store`] returns.
pub type Stored<T> = Result<T, StoreError>;

/// A tab's row.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TabRow {
    /// How many appends it has had. It moves with the tab's last `i`, and with changes that publish nothing.
    pub version: u64,
    /// Its state, as JSON.
    pub snapshot: String,
    /// When it next needs attention.
    pub wake_at: Option<Timestamp>,
    /// What it owes or has on hold.
    pub exposure: Usdc,
    /// Its ceiling.
    pub ceiling: Usdc,
}

/// One change to one tab.
#[derive(Clone, Debug)]
pub struct Append {
    /// The tab.
    pub tab: AccountId,
    /// Its new row, whose version is one more than the stored one's, or 1 for a new tab.
    pub row: TabRow,
    /// The instance that must hold [`JOBS_LEASE`], if this is a job's work.
    pub fence: Option<InstanceId>,
    /// What the house as a whole must allow, if this lets money out.
    pub gate: Option<Gate>,
    /// The rest.
    pub writes: Writes,
}

/// An append with a gate is refused while the gateway is [`PAUSED`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Gate {
    /// It is also refused if the exposure of all other tabs is above this.
    pub most_elsewhere: Option<Usdc>,
}

/// The rows that an append writes beside the tab's own.
#[derive(Clone, Debug, Default)]
pub struct Writes {
    /// New messages. Those with no sequence number are the outbox.
    pub messages: Vec<StoredMessage>,
    /// Payments whose keys no tab has used.
    pub new_payments: BTreeMap<PaymentKey, Payment>,
    /// Payments that changed.
    pub payments: BTreeMap<PaymentKey, Payment>,
    /// Idempotency keys to set, or to forget.
    pub attempts: BTreeMap<KeyHash, Option<Attempt>>,
    /// What to add to the flows, by window and counterparty.
    pub flows: BTreeMap<(u64, Address), Flow>,
    /// The first window that is still scored. The flows of earlier ones are deleted.
    pub flows_from: Option<u64>,
    /// The `i` of each row's latest weight.
    pub weights: BTreeMap<(Address, bool), u64>,
    /// Payers that were looked at.
    pub examined: BTreeMap<Address, Examined>,
    /// What the operator is to be told. One whose id is taken is left out.
    pub alerts: Vec<Alert>,
}

/// How an append ended. Unless it is `Done`, nothing was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Appended {
    /// It is on disk.
    Done,
    /// The tab has another version, or a new payment's key is taken.
    Conflict,
    /// The fence does not hold the lease.
    LeaseLost,
    /// It has a gate, and the gateway is paused.
    Paused,
    /// It has a gate that the other tabs' exposure is above.
    OverLimit {
        /// That exposure.
        elsewhere: Usdc,
    },
}

/// Some rows of a list that is ordered by a number.
#[derive(Clone, Copy, Debug)]
pub struct Slice {
    /// Start past this number.
    pub after: Option<u64>,
    /// The direction.
    pub order: Order,
    /// The most rows.
    pub limit: u32,
}

impl Slice {
    /// Rows in rising order, past `after`.
    pub const fn after(after: u64, limit: u32) -> Self {
        Self { after: Some(after), order: Order::Asc, limit }
    }
}

/// A message as the mirror shows it.
#[derive(Clone, Debug)]
pub struct Sighting {
    /// Its tab.
    pub tab: AccountId,
    /// Its `i`.
    pub i: u64,
    /// Its bytes.
    pub json: String,
    /// Its sequence number.
    pub seq: u64,
    /// Its consensus time.
    pub at: Timestamp,
}

/// Sums over all tabs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    /// How many there are.
    pub tabs: u64,
    /// What they owe or have on hold.
    pub exposure: Usdc,
    /// Their ceilings.
    pub ceilings: Usdc,
    /// Messages that have not reached consensus.
    pub unpublished: u64,
    /// Payments that the ledger has not yet confirmed or ruled out.
    pub unresolved: u64,
    /// Alerts that the webhook has not yet taken.
    pub undelivered: u64,
}

/// A database. Tabs are in shard 0 and realm 0, and are listed by account number.
#[async_trait]
pub trait Store: Send + Sync {
    /// Writes all of an append, or none of it.
    async fn append(&self, append: Append) -> Stored<Appended>;

    /// A tab's row.
    async fn tab(&self, tab: AccountId) -> Stored<Option<TabRow>>;

    /// A tab's version, or 0 if there is no such tab.
    async fn version(&self, tab: AccountId) -> Stored<u64>;

    /// Tabs' rows.
    async fn tabs(&self, slice: Slice) -> Stored<Vec<TabRow>>;

    /// The tabs whose `wake_at` has come.
    async fn due_tabs(&self, now: Timestamp) -> Stored<Vec<AccountId>>;

    /// Sums over all tabs, which are kept up to date and cost no scan of them.
    async fn totals(&self) -> Stored<Totals>;

    /// A tab's messages of some kinds, by `i`.
    async fn messages(&self, tab: AccountId, kinds: &[&'static str], slice: Slice) -> Stored<Vec<StoredMessage>>;

    /// The latest `weight` of each row of a tab's revenue, by `i`.
    async fn weights(&self, tab: AccountId, slice: Slice) -> Stored<Vec<StoredMessage>>;

    /// A message's sequence number, once it has one.
    async fn sequence(&self, tab: AccountId, i: u64) -> Stored<Option<u64>>;

    /// The oldest messages that have no sequence number and were stamped before `before`.
    async fn unpublished(&self, before: Timestamp, limit: u32) -> Stored<Vec<StoredMessage>>;

    /// Notes that a message reached consensus, unless that is already known.
    async fn mark_published(&self, tab: AccountId, i: u64, seq: u64) -> Stored<()>;

    /// Keeps each message's first sighting. Returns how many match no stored message.
    async fn confirm(&self, sightings: Vec<Sighting>) -> Stored<u64>;

    /// The messages that the mirror has shown on a topic, by sequence number.
    async fn confirmed(&self, topic: Topic, slice: Slice) -> Stored<Vec<StoredMessage>>;

    /// What a tab's flows add up to over some windows.
    async fn span(&self, tab: AccountId, windows: Range<u64>) -> Stored<Span>;

    /// Those of these payments that exist, whichever tab has them.
    async fn payments(&self, keys: Vec<PaymentKey>) -> Stored<BTreeMap<PaymentKey, Payment>>;

    /// The payments whose [`Payment::check_at`] has come, in that order, starting past `after`.
    async fn due_payments(&self, now: Timestamp, after: Option<&Payment>, limit: u32) -> Stored<Vec<Payment>>;

    /// Those of a tab's idempotency keys that exist and have not expired, without their goods.
    async fn attempts(&self, tab: AccountId, keys: Vec<KeyHash>, now: Timestamp) -> Stored<BTreeMap<KeyHash, Attempt>>;

    /// The goods that a key remembers, unless they were evicted.
    async fn goods(&self, tab: AccountId, key: &KeyHash) -> Stored<Option<Goods>>;

    /// How many bytes of replies each tab's keys remember.
    async fn reply_bytes(&self) -> Stored<Vec<(AccountId, u64)>>;

    /// Evicts some of a tab's replies, towards `bytes`: first the free ones with their keys, then the goods of paid
    /// ones, and the oldest of each first. Returns how many bytes it freed.
    async fn evict(&self, tab: AccountId, bytes: u64) -> Stored<u64>;

    /// Stores an alert, unless its id is taken. Returns whether it did.
    async fn raise(&self, alert: Alert) -> Stored<bool>;

    /// The alerts that are due, longest due first.
    async fn due_alerts(&self, now: Timestamp, limit: u32) -> Stored<Vec<Alert>>;

    /// Stores an alert's `tries` and `due`.
    async fn reschedule(&self, alert: &Alert) -> Stored<()>;

    /// Deletes some expired idempotency keys, payments, alerts and leases. Returns whether there may be more.
    async fn purge(&self, now: Timestamp) -> Stored<bool>;

    /// Takes or extends a lease, unless another holds it past `now`.
    async fn lease(&self, name: &str, holder: &InstanceId, now: Timestamp, until: Timestamp) -> Stored<bool>;

    /// Whether anybody holds a lease past `now`.
    async fn is_leased(&self, name: &str, now: Timestamp) -> Stored<bool>;

    /// A named value.
    async fn setting(&self, name: &str) -> Stored<Option<String>>;

    /// A named value, which becomes `value` if it has none. The first to ask decides.
    async fn setting_or(&self, name: &str, value: &str) -> Stored<String>;

    /// Replaces a named value.
    async fn set_setting(&self, name: &str, value: &str) -> Stored<()>;

    /// Finishes the writes in flight, and leaves the database as a copy of it should find it. Later calls may fail.
    async fn close(&self) {}
}
