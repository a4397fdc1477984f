//! Between Tab's values and SQLite's columns.

use rusqlite::{Connection, Params, Row};
use serde::de::DeserializeOwned;
use tab_client::Order;
use tab_core::{AccountId, Timestamp, Usdc};
use tab_ledger::Message;

use crate::store::{Slice, StoreError, Stored, StoredMessage, TabRow};

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        Self(error.to_string())
    }
}

/// SQLite's integers are signed. Only a time far in the future reaches the end of their range.
pub(super) fn int(number: u64) -> i64 {
    i64::try_from(number).unwrap_or(i64::MAX)
}

pub(super) fn time(time: Timestamp) -> i64 {
    int(time.as_nanos())
}

/// An account outside shard 0 and realm 0 gets a key that no tab has.
pub(super) fn tab_key(tab: AccountId) -> i64 {
    if tab == AccountId::new(tab.num) { int(tab.num) } else { -1 }
}

pub(super) fn number(row: &Row, column: usize) -> Stored<u64> {
    Ok(optional_number(row, column)?.unwrap_or_default())
}

pub(super) fn optional_number(row: &Row, column: usize) -> Stored<Option<u64>> {
    Ok(row.get::<_, Option<i64>>(column)?.map(i64::unsigned_abs))
}

pub(super) fn amount(row: &Row, column: usize) -> Stored<Usdc> {
    Ok(Usdc::from_micro(row.get(column)?))
}

pub(super) fn json<T: DeserializeOwned>(row: &Row, column: usize) -> Stored<T> {
    Ok(serde_json::from_str(&row.get::<_, String>(column)?)?)
}

pub(super) const TAB_ROW: &str = "version, snapshot, wake_at, exposure, ceiling";

pub(super) fn tab_row(row: &Row) -> Stored<TabRow> {
    let (wake_at, exposure, ceiling) =
        (optional_number(row, 2)?.map(Timestamp::from_nanos), amount(row, 3)?, amount(row, 4)?);
    Ok(TabRow { version: number(row, 0)?, snapshot: row.get(1)?, wake_at, exposure, ceiling })
}

pub(super) const MESSAGE: &str = "json, seq, at";

pub(super) fn message(row: &Row) -> Stored<StoredMessage> {
    let json: String = row.get(0)?;
    let message = Message::decode(json.as_bytes()).map_err(|error| StoreError(error.to_string()))?;
    Ok(StoredMessage {
        message,
        json,
        seq: optional_number(row, 1)?,
        at: optional_number(row, 2)?.map(Timestamp::from_nanos),
    })
}

/// The end of a query that takes a slice by `column`, and the values of its `?1` and `?2`.
pub(super) fn sliced(column: &str, slice: Slice) -> (String, i64, u32) {
    let (past, order, start) = match slice.order {
        Order::Asc => (">", "ASC", -1),
        Order::Desc => ("<", "DESC", i64::MAX),
    };
    (format!("{column} {past} ?1 ORDER BY {column} {order} LIMIT ?2"), slice.after.map_or(start, int), slice.limit)
}

pub(super) fn all<T>(
    db: &Connection,
    sql: &str,
    params: impl Params,
    read: impl Fn(&Row) -> Stored<T>,
) -> Stored<Vec<T>> {
    db.prepare_cached(sql)?.query_and_then(params, read)?.collect()
}

pub(super) fn one<T>(
    db: &Connection,
    sql: &str,
    params: impl Params,
    read: impl Fn(&Row) -> Stored<T>,
) -> Stored<Option<T>> {
    Ok(all(db, sql, params, read)?.pop())
}

/// Returns how many rows changed.
pub(super) fn run(db: &Connection, sql: &str, params: impl Params) -> Stored<usize> {
    Ok(db.prepare_cached(sql)?.execute(params)?)
}
