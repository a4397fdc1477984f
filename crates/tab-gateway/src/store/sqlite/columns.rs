//! Running a statement on SQLite.

use rusqlite::{Connection, Params, Row};

use crate::store::sql::{Columns, bounds};
use crate::store::{Slice, StoreError, Stored};

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        Self(error.to_string())
    }
}

impl Columns for Row<'_> {
    fn integer(&self, column: usize) -> Stored<Option<i64>> {
        Ok(self.get(column)?)
    }

    fn text(&self, column: usize) -> Stored<String> {
        Ok(self.get(column)?)
    }

    fn bytes(&self, column: usize) -> Stored<Vec<u8>> {
        Ok(self.get(column)?)
    }
}

/// The end of a query that takes a slice by `column`, and the values of its `?1` and `?2`.
pub(super) fn sliced(column: &str, slice: Slice) -> (String, i64, u32) {
    let (past, order, start) = bounds(slice);
    (format!("{column} {past} ?1 ORDER BY {column} {order} LIMIT ?2"), start, slice.limit)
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
