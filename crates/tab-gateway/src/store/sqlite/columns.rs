//! Running a statement on SQLite.

use rusqlite::{Connection, Params};

use crate::store::{Row, StoreError, StoreResult};

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        Self(error.to_string())
    }
}

pub(super) fn rows(db: &Connection, sql: &str, params: impl Params) -> StoreResult<Vec<Row>> {
    let read = |row: &rusqlite::Row| {
        let values: Result<Vec<_>, _> = (0..row.as_ref().column_count()).map(|column| row.get(column)).collect();
        Ok(Row(values?.into_iter()))
    };
    db.prepare_cached(sql)?.query_and_then(params, read)?.collect()
}

/// SQLite numbers a `$` by where it first stands, and a `?` by its digits.
pub(super) fn numbered(sql: &str) -> String {
    sql.replace('$', "?")
}

/// Returns how many rows changed.
pub(super) fn run(db: &Connection, sql: &str, params: impl Params) -> StoreResult<usize> {
    Ok(db.prepare_cached(sql)?.execute(params)?)
}
