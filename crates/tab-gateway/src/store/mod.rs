//! What the gateway needs of a database.
//!
//! A tab changes only by [`Store::append`], which is atomic, durable, and conditional on the tab's
//! version. Whatever was read since that version was loaded is therefore still true if it succeeds.

pub(crate) mod approvals;
pub(crate) mod carry;
pub(crate) mod keys;
pub(crate) mod movements;
pub(crate) mod operators;
pub mod outbox;
mod postgres;
pub mod purchases;
mod rows;
pub mod spending;
mod sql;
mod sqlite;
pub(crate) mod survey;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

use async_trait::async_trait;
pub use postgres::PostgresStore;
pub use rows::*;
use sql::{ALERT, MESSAGE, TAB_ROW, all, one, sliced, values};
pub use sql::{Lane, Row, Value};
pub use sqlite::SqliteStore;
pub(crate) use sqlite::private_file;
use tab_client::Order;
use tab_core::{PaymentId, TabId, Timestamp};
use tab_ledger::export::Stray;
use tab_ledger::machine::{Attempt, Goods, InstanceId, KeyHash, PaymentKey, PaymentRow, Span};
use tab_ledger::{StoredMessage, Topic};

/// The lease that background jobs run under.
pub const JOBS_LEASE: &str = "jobs";
/// The setting that is `true` while the gateway is paused.
pub const PAUSED: &str = "paused";
/// The setting that is `true` in a backup, until a gateway has started on it.
pub const RESTORED: &str = "restored";

/// Some places in tabs' books.
pub type Runs = Vec<(TabId, RangeInclusive<u64>)>;
type Attempts = BTreeMap<KeyHash, Attempt>;

/// A database. Tabs are listed by account number, and then by handle.
///
/// The methods with a body are SQL that every database takes. Each store writes the others in its own dialect.
#[async_trait]
pub trait Store: Send + Sync {
    /// Runs one statement, whose values are `$1`, `$2` and so on. A write is on disk when this returns.
    async fn query(&self, lane: Lane, sql: &str, values: Vec<Value>) -> StoreResult<Vec<Row>>;

    /// Writes all of an append, or none of it.
    async fn append(&self, append: Append) -> StoreResult<Appended>;

    async fn tab(&self, tab: TabId) -> StoreResult<Option<TabRow>> {
        let sql = format!("SELECT {TAB_ROW} FROM tabs WHERE tab = $1");
        one(self.query(Lane::Read, &sql, values![tab]).await?, Row::tab)
    }

    /// A tab's version, or 0 if there is no such tab.
    async fn version(&self, tab: TabId) -> StoreResult<u64> {
        let rows = self.query(Lane::Read, "SELECT version FROM tabs WHERE tab = $1", values![tab]).await?;
        one(rows, Row::number).map(Option::unwrap_or_default)
    }

    async fn tabs(&self, Slice { after, order, limit }: Slice<TabId>) -> StoreResult<Vec<TabRow>> {
        let (past, way, first) = if order == Order::Asc { (">", "ASC", "") } else { ("<", "DESC", "~") };
        let (handle, key) =
            after.as_ref().map_or((first, -1), |tab| (tab.handle().unwrap_or_default(), sql::tab_key(*tab)));
        let sql = format!(
            "SELECT {TAB_ROW} FROM tabs WHERE (handle, tab) {past} ($1, $2) ORDER BY handle {way}, tab {way} LIMIT $3"
        );
        all(self.query(Lane::Scan, &sql, values![handle, key, limit]).await?, Row::tab)
    }

    /// Every tab with the `i` of its last message, as of one moment.
    async fn heads(&self) -> StoreResult<BTreeMap<TabId, u64>> {
        let sql = "SELECT tab, handle, (SELECT max(i) FROM messages WHERE messages.tab = tabs.tab) FROM tabs";
        all(self.query(Lane::Scan, sql, Vec::new()).await?, Row::tab_figure)
    }

    async fn due_tabs(&self, now: Timestamp) -> StoreResult<Vec<TabId>> {
        let sql = "SELECT tab, handle FROM tabs WHERE wake_at <= $1 ORDER BY wake_at, tab";
        all(self.query(Lane::Read, sql, values![now]).await?, Row::tab_id)
    }

    /// Sums over all tabs, which are kept up to date and cost no scan of them.
    async fn totals(&self) -> StoreResult<Totals>;

    /// A tab's messages of every kind, by `i`.
    async fn book(&self, tab: TabId, slice: Slice) -> StoreResult<Vec<StoredMessage>> {
        let (rest, values) = sliced("i", slice, values![tab]);
        let sql = format!("SELECT {MESSAGE} FROM messages WHERE tab = $3 AND {rest}");
        all(self.query(Lane::Scan, &sql, values).await?, Row::message)
    }

    async fn message(&self, tab: TabId, i: u64) -> StoreResult<Option<StoredMessage>> {
        let sql = format!("SELECT {MESSAGE} FROM messages WHERE tab = $1 AND i = $2");
        one(self.query(Lane::Scan, &sql, values![tab, i]).await?, Row::message)
    }

    /// A tab's messages of some kinds, by `i`.
    async fn messages(&self, tab: TabId, kinds: &[&'static str], slice: Slice) -> StoreResult<Vec<StoredMessage>>;

    /// The same, of those with this text in any letter case. It looks at every message up to `last`, in the slice's order.
    async fn search(
        &self,
        tab: TabId,
        (kinds, text): (&[&str], &str),
        slice: Slice,
        last: u64,
    ) -> StoreResult<Vec<StoredMessage>> {
        let (rest, values) = sliced("i", slice, values![tab, last, &*sql::containing(text)]);
        let (kinds, within) = (kinds.join("', '"), if slice.order == Order::Asc { "<=" } else { ">=" });
        let sql = format!(
            "SELECT {MESSAGE} FROM messages WHERE tab = $3 AND i {within} $4 AND kind || '' IN ('{kinds}')
             AND lower(unpacked(json)) LIKE $5 ESCAPE '!' AND {rest}"
        );
        all(self.query(Lane::Scan, &sql, values).await?, Row::message)
    }

    /// The latest `weight` of each row of a tab's revenue, by `i`.
    async fn weights(&self, tab: TabId, slice: Slice) -> StoreResult<Vec<StoredMessage>>;

    /// A message's sequence number, once it has one.
    async fn sequence(&self, tab: TabId, i: u64) -> StoreResult<Option<u64>> {
        let sql = "SELECT seq FROM messages WHERE tab = $1 AND i = $2 AND seq IS NOT NULL";
        one(self.query(Lane::Read, sql, values![tab, i]).await?, Row::number)
    }

    /// The oldest messages that have no sequence number, go in no frame, and were stamped before `before`.
    async fn unpublished(&self, before: Timestamp, limit: u32) -> StoreResult<Vec<StoredMessage>> {
        let sql = format!(
            "SELECT {MESSAGE} FROM messages WHERE seq IS NULL AND ts < $1 AND link IS NULL ORDER BY ts, tab, i LIMIT $2"
        );
        all(self.query(Lane::Scan, &sql, values![before, limit]).await?, Row::message)
    }

    /// Notes that some runs of messages reached consensus together, unless that is already known.
    async fn mark_published(&self, runs: Runs, seq: u64) -> StoreResult<()>;

    /// Keeps each message's first sighting. Returns how many match no stored message.
    async fn confirm(&self, sightings: Vec<Sighting>) -> StoreResult<u64>;

    /// The messages that the mirror has shown on a topic, by sequence number.
    async fn confirmed(&self, topic: Topic, slice: Slice) -> StoreResult<Vec<StoredMessage>> {
        let (rest, values) = sliced("seq", slice, values![topic.as_str()]);
        let sql = format!("SELECT {MESSAGE} FROM messages WHERE at IS NOT NULL AND topic = $3 AND {rest}");
        all(self.query(Lane::Scan, &sql, values).await?, Row::message)
    }

    /// What a tab's flows add up to over some windows.
    async fn span(&self, tab: TabId, windows: Range<u64>) -> StoreResult<Span>;

    /// Those of these payments that exist, whichever tab has them.
    async fn payments(&self, keys: Vec<PaymentKey>) -> StoreResult<BTreeMap<PaymentKey, PaymentRow>>;

    /// The payments whose [`PaymentRow::check_at`] has come, in that order, after `past`.
    async fn due_payments(&self, now: Timestamp, past: Option<&PaymentRow>, most: u32) -> StoreResult<Vec<PaymentRow>> {
        let sql = "SELECT json FROM payments WHERE check_at <= $1 AND (check_at, key) > ($2, $3)
                   ORDER BY check_at, key LIMIT $4";
        let (at, key) = past.and_then(|last| Some((last.check_at()?, last.key().to_string()))).unwrap_or_default();
        all(self.query(Lane::Read, sql, values![now, at, &*key, most]).await?, Row::json)
    }

    /// Whether any payment has a [`PaymentRow::check_at`] after this time.
    async fn has_payment_after(&self, time: Timestamp) -> StoreResult<bool> {
        let sql = "SELECT check_at FROM payments WHERE check_at > $1 ORDER BY check_at LIMIT 1";
        Ok(!self.query(Lane::Read, sql, values![time]).await?.is_empty())
    }

    /// Lists a transfer that no hold explains, unless it is listed. Returns whether it did.
    async fn add_stray(&self, stray: Stray, halts: bool) -> StoreResult<bool> {
        let sql = "INSERT INTO strays VALUES ($1, $2, $3, 0, $4) ON CONFLICT DO NOTHING RETURNING tx";
        let values = values![&*stray.tx.to_string(), stray.at, halts, &*serde_json::to_string(&stray)?];
        Ok(!self.query(Lane::Write, sql, values).await?.is_empty())
    }

    /// Those that are booked as lost and not published, or those that are not booked, in order of time and after the one with the id `past`.
    async fn strays(&self, booked: bool, past: Option<PaymentId>, most: u32) -> StoreResult<Vec<Stray>> {
        let sql = "SELECT json FROM strays WHERE booked = $1
                   AND (at, tx) > (coalesce((SELECT at FROM strays WHERE tx = $2), 0), $2) ORDER BY at, tx LIMIT $3";
        let past = past.map(|id| id.to_string()).unwrap_or_default();
        all(self.query(Lane::Scan, sql, values![booked, &*past, most]).await?, Row::json)
    }

    /// Whether any that halts the gateway is not booked.
    async fn is_halted(&self) -> StoreResult<bool> {
        let sql = "SELECT tx FROM strays WHERE booked = 0 AND halts = 1 LIMIT 1";
        Ok(!self.query(Lane::Read, sql, Vec::new()).await?.is_empty())
    }

    /// Books one as lost, and returns it if it is listed.
    async fn book_stray(&self, tx: PaymentId) -> StoreResult<Option<Stray>> {
        let sql = "UPDATE strays SET booked = CASE booked WHEN 0 THEN 1 ELSE booked END WHERE tx = $1 RETURNING json";
        one(self.query(Lane::Write, sql, values![&*tx.to_string()]).await?, Row::json)
    }

    /// Those of a tab's idempotency keys that exist and have not expired, without their goods.
    async fn attempts(&self, tab: TabId, keys: Vec<KeyHash>, now: Timestamp) -> StoreResult<Attempts>;

    /// The goods that a key remembers, unless they were evicted.
    async fn goods(&self, tab: TabId, key: &KeyHash) -> StoreResult<Option<Goods>> {
        let sql = "SELECT headers, body FROM attempts WHERE tab = $1 AND key = $2 AND size > 0";
        one(self.query(Lane::Scan, sql, values![tab, &*key.0]).await?, Row::goods)
    }

    /// How many bytes of replies each tab's keys remember.
    async fn reply_bytes(&self) -> StoreResult<Vec<(TabId, u64)>> {
        let tab = sql::tab_of("attempts");
        let sql =
            format!("SELECT {tab}, CAST(sum(size) AS bigint) FROM attempts WHERE size > 0 GROUP BY tab ORDER BY tab");
        all(self.query(Lane::Scan, &sql, Vec::new()).await?, Row::tab_figure)
    }

    /// Evicts some of a tab's replies, towards `bytes`: first the free ones with their keys, then the goods of paid
    /// ones, and the oldest of each first. Returns how many bytes it freed.
    async fn evict(&self, tab: TabId, bytes: u64) -> StoreResult<u64>;

    /// Stores an alert, unless its id is taken. Returns whether it did.
    async fn raise(&self, alert: Alert) -> StoreResult<bool> {
        Ok(!self.query(Lane::Write, sql::RAISE, sql::alert(&alert)).await?.is_empty())
    }

    /// The alerts that are due, longest due first.
    async fn due_alerts(&self, now: Timestamp, limit: u32) -> StoreResult<Vec<Alert>> {
        let sql = format!("SELECT {ALERT} FROM alerts WHERE due <= $1 ORDER BY due, id LIMIT $2");
        all(self.query(Lane::Scan, &sql, values![now, limit]).await?, Row::alert)
    }

    async fn reschedule(&self, alert: &Alert) -> StoreResult<()> {
        let sql = "UPDATE alerts SET tries = $2, due = $3 WHERE id = $1";
        self.query(Lane::Write, sql, values![&*alert.id, alert.tries, alert.due]).await.map(drop)
    }

    /// Deletes some expired idempotency keys, payments, approvals, alerts and leases. Returns whether there may be more.
    async fn purge(&self, now: Timestamp) -> StoreResult<bool>;

    /// Takes or extends a lease, unless another holds it past `now`.
    async fn lease(&self, name: &str, holder: &InstanceId, now: Timestamp, until: Timestamp) -> StoreResult<bool> {
        let sql = "INSERT INTO leases VALUES ($1, $2, $3, 3)
                   ON CONFLICT (name) DO UPDATE SET instance = $2, until = $3, format = 3
                   WHERE leases.instance = $2 OR leases.until <= $4 RETURNING name";
        Ok(!self.query(Lane::Lease, sql, values![name, &*holder.0, until, now]).await?.is_empty())
    }

    async fn is_leased(&self, name: &str, now: Timestamp) -> StoreResult<bool> {
        let sql = "SELECT name FROM leases WHERE name = $1 AND until > $2";
        Ok(!self.query(Lane::Read, sql, values![name, now]).await?.is_empty())
    }

    async fn setting(&self, name: &str) -> StoreResult<Option<String>> {
        one(self.query(Lane::Read, "SELECT value FROM settings WHERE name = $1", values![name]).await?, Row::text)
    }

    /// The values of the settings whose names start with a prefix.
    async fn settings(&self, prefix: &str) -> StoreResult<Vec<String>> {
        let sql = "SELECT value FROM settings WHERE name LIKE $1 ORDER BY name";
        all(self.query(Lane::Read, sql, values![&*format!("{prefix}%")]).await?, Row::text)
    }

    /// A named value, which becomes `value` if it has none. The first to ask decides.
    async fn setting_or(&self, name: &str, value: &str) -> StoreResult<String> {
        let sql = "INSERT INTO settings VALUES ($1, $2)
                   ON CONFLICT (name) DO UPDATE SET value = settings.value RETURNING value";
        one(self.query(Lane::Write, sql, values![name, value]).await?, Row::text).map(Option::unwrap_or_default)
    }

    async fn set_setting(&self, name: &str, value: &str) -> StoreResult<()> {
        let sql = "INSERT INTO settings VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2";
        self.query(Lane::Write, sql, values![name, value]).await.map(drop)
    }

    /// Finishes the writes in flight, and leaves the database as a copy of it should find it. Later calls may fail.
    async fn close(&self) {}
}
