//! What is stored and not yet published.

use tab_core::{PaymentId, TabId, Timestamp};
use tab_ledger::frame::Link;
use tab_ledger::{Message, StoredMessage};

use super::sql::{MESSAGE, all, one, values};
use super::{Lane, Row, Store, StoreResult};

/// The oldest receipts that wait for a frame.
pub async fn unframed(store: &dyn Store, limit: u32) -> StoreResult<Vec<(Message, Link)>> {
    let sql =
        "SELECT unpacked(json), link FROM messages WHERE seq IS NULL AND link IS NOT NULL ORDER BY ts, tab, i LIMIT $1";
    let read = |row: &mut Row| Ok((Message::decode(row.text()?.as_bytes())?, Link::from_bytes(&row.bytes()?)?));
    all(store.query(Lane::Scan, sql, values![limit]).await?, read)
}

/// The next messages in order of time. Books that are never published are all here.
pub async fn in_time(store: &dyn Store, past: Option<&Message>, limit: u32) -> StoreResult<Vec<StoredMessage>> {
    let sql = format!(
        "SELECT {MESSAGE} FROM messages WHERE seq IS NULL AND ts >= $1 AND (ts, tab, i) > ($1, $2, $3)
         ORDER BY ts, tab, i LIMIT $4"
    );
    let values = past.map_or(values![0_u64, 0_u64, 0_u64, limit], |last| values![last.ts, last.tab, last.i, limit]);
    all(store.query(Lane::Scan, &sql, values).await?, Row::message)
}

/// The earliest `ts`.
pub async fn oldest(store: &dyn Store) -> StoreResult<Option<Timestamp>> {
    let sql = "SELECT ts FROM messages WHERE seq IS NULL ORDER BY ts LIMIT 1";
    one(store.query(Lane::Read, sql, Vec::new()).await?, Row::time).map(Option::flatten)
}

/// Whether any of a tab's messages up to `i` is here.
pub async fn has_any(store: &dyn Store, tab: TabId, i: u64) -> StoreResult<bool> {
    // The sum keeps the database from reading the tab's whole book.
    let sql = "SELECT i FROM messages WHERE seq IS NULL AND tab + 0 = $1 AND i <= $2 ORDER BY ts LIMIT 1";
    Ok(!store.query(Lane::Scan, sql, values![tab, i]).await?.is_empty())
}

/// Notes that a transfer's booking is published. Returns whether it was booked here.
pub async fn mark_lost(store: &dyn Store, tx: PaymentId) -> StoreResult<bool> {
    let sql = "UPDATE strays SET booked = 2 WHERE tx = $1 AND booked > 0 RETURNING tx";
    Ok(!store.query(Lane::Write, sql, values![&*tx.to_string()]).await?.is_empty())
}
