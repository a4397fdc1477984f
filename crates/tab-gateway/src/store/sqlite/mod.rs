//! [`Store`] in one SQLite file, which several processes on one machine can share.

mod append;
mod backup;
mod columns;
mod packing;
mod runner;
mod schema;
mod survey;

use std::fs::OpenOptions;
use std::path::Path;
use std::sync::Mutex;

use rusqlite::{Connection, params_from_iter};

use self::columns::{numbered, rows, run};
use self::runner::Runner;
use super::sql::{self, Column, EVICTED, PURGE, int, tab_key, time};
use super::survey::{Place, Survey};
use super::*;

/// Options that create a file for its owner alone.
pub(crate) fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

pub struct SqliteStore(Runner);

impl SqliteStore {
    /// Opens or creates the file, and starts the threads that read and write it.
    pub fn open(path: &Path) -> StoreResult<Self> {
        let open = || {
            let unusable = |error: std::io::Error| StoreError(error.to_string());
            // It holds secrets and sellers' replies. SQLite gives its side files the same mode.
            if !path.exists() {
                private_file().append(true).create(true).open(path).map_err(unusable)?;
            }
            backup::check_no_stale_log(path)?;
            let mut writer = schema::connect(path)?;
            schema::migrate(&mut writer)?;
            Runner::threads(writer, [schema::connect(path)?, schema::connect(path)?, schema::connect(path)?])
                .map_err(unusable)
        };
        open().map(Self).map_err(|error| StoreError(format!("cannot open the database {}: {error}", path.display())))
    }

    /// A database in memory whose calls run in the caller, with no thread: for simulation.
    pub fn inline() -> StoreResult<Self> {
        Self::inline_on(schema::in_memory()?)
    }

    fn inline_on(mut db: Connection) -> StoreResult<Self> {
        schema::migrate(&mut db)?;
        Ok(Self(Runner::Inline(Mutex::new(db))))
    }

    /// What a backup of it would be, once restored in memory: for simulation.
    pub async fn inline_backup(&self) -> StoreResult<Self> {
        Self::inline_on(self.0.run(Lane::Scan, |db| backup::copy(db, schema::in_memory()?)).await?)
    }

    pub(crate) fn survey(path: &Path, places: &[Place]) -> StoreResult<Option<Survey>> {
        survey::survey(path, places)
    }

    /// Copies a database, which may be in use, into an empty file.
    pub(crate) fn back_up(path: &Path, to: &Path) -> StoreResult<()> {
        backup::to_file(path, to)
    }
}

#[async_trait]
impl Store for SqliteStore {
    async fn query(&self, lane: Lane, sql: &str, values: Vec<Value>) -> StoreResult<Vec<Row>> {
        let sql = numbered(sql);
        self.0.run(lane, move |db| rows(db, &sql, params_from_iter(&values))).await
    }

    async fn append(&self, append: Append) -> StoreResult<Appended> {
        self.0.run_if(Lane::Write, move |db| append::append(db, &append), |done| *done == Appended::Done).await
    }

    async fn totals(&self) -> StoreResult<Totals> {
        let sql = format!("SELECT totals.*, {} FROM totals", sql::BACKLOGS);
        one(self.query(Lane::Scan, &sql, Vec::new()).await?, Row::totals).map(Option::unwrap_or_default)
    }

    async fn messages(&self, tab: TabId, kinds: &[&'static str], slice: Slice) -> StoreResult<Vec<StoredMessage>> {
        // One indexed query for each kind, so that a rare kind costs no scan of the others.
        let (rest, values) = sliced("i", slice, values![tab].into_iter().chain(kinds.iter().map(|kind| kind.value())));
        let of_kind = |n| {
            format!(
                "SELECT * FROM (SELECT {MESSAGE} FROM messages INDEXED BY messages_of_kind WHERE tab = $3 AND kind = ${n} AND {rest})"
            )
        };
        let sql = (4..4 + kinds.len()).map(of_kind).collect::<Vec<_>>().join(" UNION ALL ");
        Ok(sql::first_of(all(self.query(Lane::Scan, &sql, values).await?, Row::message)?, slice))
    }

    async fn weights(&self, tab: TabId, slice: Slice) -> StoreResult<Vec<StoredMessage>> {
        let (rest, values) = sliced("weights.i", slice, values![tab]);
        let sql = format!("SELECT {MESSAGE} FROM weights CROSS JOIN messages USING (tab, i) WHERE tab = $3 AND {rest}");
        all(self.query(Lane::Scan, &sql, values).await?, Row::message)
    }

    async fn span(&self, tab: TabId, windows: Range<u64>) -> StoreResult<Span> {
        self.0.run(Lane::Scan, move |db| span(db, tab_key(tab), windows.clone())).await
    }

    async fn payments(&self, keys: Vec<PaymentKey>) -> StoreResult<BTreeMap<PaymentKey, PaymentRow>> {
        let keys = serde_json::to_string(&keys.iter().map(PaymentKey::to_string).collect::<Vec<_>>())?;
        let sql =
            "SELECT payments.json FROM json_each($1) AS wanted CROSS JOIN payments ON payments.key = wanted.value";
        all(self.query(Lane::Read, sql, values![&*keys]).await?, Row::payment)
    }

    async fn attempts(&self, tab: TabId, keys: Vec<KeyHash>, now: Timestamp) -> StoreResult<Attempts> {
        let keys = serde_json::to_string(&keys.iter().map(|key| &key.0).collect::<Vec<_>>())?;
        let sql = "SELECT attempts.key, attempts.json, length(body) FROM json_each($2) AS wanted
                   CROSS JOIN attempts ON tab = $1 AND attempts.key = wanted.value WHERE +expires > $3";
        all(self.query(Lane::Read, sql, values![tab, &*keys, now]).await?, Row::attempt)
    }

    async fn evict(&self, tab: TabId, bytes: u64) -> StoreResult<u64> {
        let tab = tab_key(tab);
        let evict = move |db: &Connection, mut reply: Row| {
            let (this, key) = ("tab = ?1 AND key = ?2", (tab, &reply.text()?));
            run(db, &format!("DELETE FROM attempts WHERE {this} AND NOT paid"), key)?;
            run(db, &format!("UPDATE attempts SET headers = '{{}}', body = x'', size = 0 WHERE {this}"), key)?;
            reply.number()
        };
        let oldest = move |db: &Connection| rows(db, &numbered(EVICTED), (tab, int(bytes), PURGE));
        self.0.run(Lane::Write, move |db| oldest(db)?.into_iter().map(|reply| evict(db, reply)).sum()).await
    }

    async fn mark_published(&self, runs: Runs, seq: u64) -> StoreResult<()> {
        let sql = "UPDATE messages SET seq = ?4, link = NULL WHERE tab = ?1 AND i BETWEEN ?2 AND ?3 AND +seq IS NULL";
        let mark = move |db: &Connection, (tab, places): &(TabId, RangeInclusive<u64>)| {
            run(db, sql, (tab_key(*tab), int(*places.start()), int(*places.end()), int(seq))).map(drop)
        };
        self.0.run(Lane::Write, move |db| runs.iter().try_for_each(|places| mark(db, places))).await
    }

    async fn confirm(&self, sightings: Vec<Sighting>) -> StoreResult<u64> {
        let sql = "UPDATE messages SET seq = iif(at IS NULL, ?4, seq), at = ifnull(at, ?5), link = NULL
                   WHERE tab = ?1 AND i = ?2 AND unpacked(json) = ?3";
        let unknown = |db: &Connection, &Sighting { tab, i, ref json, seq, at }: &Sighting| {
            Ok(u64::from(run(db, sql, (tab_key(tab), int(i), json, int(seq), time(at)))? == 0))
        };
        self.0.run(Lane::Write, move |db| sightings.iter().map(|sighting| unknown(db, sighting)).sum()).await
    }

    async fn purge(&self, now: Timestamp) -> StoreResult<bool> {
        let purge = move |db: &Connection| {
            run(db, "DELETE FROM leases WHERE until <= ?1", [time(now)])?;
            run(db, "DELETE FROM alerts WHERE expires <= ?1", [time(now)])?;
            let some = |table: &str| {
                let expired = format!("SELECT rowid FROM {table} WHERE expires <= ?1 LIMIT ?2");
                run(db, &format!("DELETE FROM {table} WHERE rowid IN ({expired})"), (time(now), PURGE))
            };
            Ok(some("attempts")?.max(some("payments")?).max(some("approvals")?) == PURGE as usize)
        };
        self.0.run(Lane::Write, purge).await
    }

    async fn close(&self) {
        self.0.close().await;
    }
}

fn span(db: &Connection, tab: i64, windows: Range<u64>) -> StoreResult<Span> {
    let flows = "SELECT cp, sum(attested), sum(unattested), sum(paid), min(w) FROM flows
                 WHERE tab = ?1 AND w >= ?2 AND w < ?3 GROUP BY cp HAVING sum(attested + unattested) > 0";
    let weights = format!(
        "SELECT {MESSAGE} FROM weights CROSS JOIN messages USING (tab, i) WHERE tab = ?1 AND cp = ?2 ORDER BY +weights.i"
    );
    let mut span = Span::default();
    for mut row in rows(db, flows, (tab, int(windows.start), int(windows.end)))? {
        let payer = row.payer()?;
        let key = (tab, &payer.address.to_string());
        let examined = one(rows(db, "SELECT json FROM examined WHERE tab = ?1 AND cp = ?2", key)?, Row::json)?;
        payer.add_to(&mut span, all(rows(db, &weights, key)?, Row::message)?, examined);
    }
    Ok(span)
}
