//! Opening a database, and bringing its format up to date.

use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, TransactionBehavior};

use super::packing;
use crate::store::{RESTORED, StoreError, StoreResult};

/// The database's format version is how many of these it has had. A released one never changes.
const MIGRATIONS: [&str; 4] =
    [include_str!("001.sql"), include_str!("002.sql"), include_str!("003.sql"), include_str!("004.sql")];
/// "TabG", which marks the file as a gateway's.
pub(super) const APPLICATION_ID: i32 = 0x5461_6247;
/// "TabB", which marks it as a backup that no gateway has opened.
pub(super) const BACKUP_ID: i32 = 0x5461_6242;

pub(super) fn connect(path: &Path) -> StoreResult<Connection> {
    let db = Connection::open(path)?;
    packing::define_unpacked(&db)?;
    db.busy_timeout(Duration::from_secs(5))?;
    db.set_prepared_statement_cache_capacity(128);
    // A commit is on the disk itself before anything is signed, on macOS too.
    db.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;")?;
    // Savepoints stay off the disk, and a page that many commits change is copied out of the log less often.
    db.execute_batch("PRAGMA temp_store = MEMORY; PRAGMA wal_autocheckpoint = 4000; PRAGMA cache_size = -8192;")?;
    // A burst of large replies leaves no log of its size behind.
    db.pragma_update(None, "journal_size_limit", 64 << 20)?;
    Ok(db)
}

pub(super) fn in_memory() -> StoreResult<Connection> {
    connect(Path::new(":memory:"))
}

pub(super) fn application(db: &Connection) -> StoreResult<i32> {
    Ok(db.pragma_query_value(None, "application_id", |row| row.get(0))?)
}

/// Its format's version, and the migrations that it lacks.
pub(super) fn pending(db: &Connection) -> StoreResult<(u32, &'static [&'static str])> {
    let version: u32 = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
    let has_tables: bool = db.query_row("SELECT EXISTS (SELECT 1 FROM sqlite_schema)", [], |row| row.get(0))?;
    if has_tables && ![APPLICATION_ID, BACKUP_ID].contains(&application(db)?) {
        return Err(StoreError("it is another program's database".to_owned()));
    }
    let pending = MIGRATIONS.get(version as usize..).ok_or_else(|| {
        StoreError(format!("its format is version {version}, and this Tab knows {}; upgrade Tab", MIGRATIONS.len()))
    })?;
    Ok((version, pending))
}

pub(super) fn migrate(db: &mut Connection) -> StoreResult<()> {
    let tx = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let (application, (version, pending)) = (application(&tx)?, pending(&tx)?);
    for (version, migration) in (version + 1..).zip(pending) {
        tx.execute_batch(migration)?;
        tx.pragma_update(None, "user_version", version)?;
    }
    if application == BACKUP_ID {
        tx.execute("INSERT OR REPLACE INTO settings VALUES (?1, 'true')", [RESTORED])?;
    }
    if application != APPLICATION_ID {
        tx.pragma_update(None, "application_id", APPLICATION_ID)?;
    }
    tx.commit()?;
    Ok(db.execute_batch("PRAGMA journal_mode = WAL")?)
}
