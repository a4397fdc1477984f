//! [`Store`] in one SQLite file, which several processes on one machine can share.

mod append;
mod columns;
mod runner;
mod schema;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Mutex;

use async_trait::async_trait;
use rusqlite::Connection;
use tab_core::{AccountId, Timestamp};
use tab_ledger::Topic;

use self::columns::{all, one, run, sliced};
use self::runner::Runner;
use super::sql::{self, ALERT, Columns, EVICTED, MESSAGE, PURGE, TAB_ROW, int, tab_key, time};
use super::{
    Alert, Append, Appended, Attempt, Goods, InstanceId, KeyHash, Payment, PaymentKey, Sighting, Slice, Span, Store,
    StoreError, Stored, StoredMessage, TabRow, Totals,
};

/// A SQLite database.
pub struct SqliteStore(Runner);

impl SqliteStore {
    /// Opens or creates the file, and starts the threads that read and write it.
    pub fn open(path: &Path) -> Stored<Self> {
        let open = || {
            let unusable = |error: std::io::Error| StoreError(error.to_string());
            // It holds secrets and sellers' replies. SQLite gives its side files the same mode.
            if !path.exists() {
                crate::setup::private_file().append(true).create(true).open(path).map_err(unusable)?;
            }
            let mut writer = schema::connect(path)?;
            schema::migrate(&mut writer)?;
            Runner::threads(writer, schema::connect(path)?, schema::connect(path)?).map_err(unusable)
        };
        open().map(Self).map_err(|error| StoreError(format!("cannot open the database {}: {error}", path.display())))
    }

    /// A database in memory whose calls run in the caller, with no thread: for simulation.
    pub fn inline() -> Stored<Self> {
        let mut db = schema::connect(Path::new(":memory:"))?;
        schema::migrate(&mut db)?;
        Ok(Self(Runner::Inline(Mutex::new(db))))
    }
}

#[async_trait]
impl Store for SqliteStore {
    async fn append(&self, append: Append) -> Stored<Appended> {
        self.0.write_if(move |db| append::append(db, append), |appended| *appended == Appended::Done).await
    }

    async fn tab(&self, tab: AccountId) -> Stored<Option<TabRow>> {
        self.0
            .read(move |db| {
                one(db, &format!("SELECT {TAB_ROW} FROM tabs WHERE tab = ?1"), [tab_key(tab)], |row| row.tab())
            })
            .await
    }

    async fn version(&self, tab: AccountId) -> Stored<u64> {
        let sql = "SELECT version FROM tabs WHERE tab = ?1";
        Ok(self.0.read(move |db| one(db, sql, [tab_key(tab)], |row| row.number(0))).await?.unwrap_or_default())
    }

    async fn tabs(&self, slice: Slice) -> Stored<Vec<TabRow>> {
        let (rest, start, limit) = sliced("tab", slice);
        self.0
            .scan(move |db| {
                all(db, &format!("SELECT {TAB_ROW} FROM tabs WHERE {rest}"), (start, limit), |row| row.tab())
            })
            .await
    }

    async fn due_tabs(&self, now: Timestamp) -> Stored<Vec<AccountId>> {
        let sql = "SELECT tab FROM tabs WHERE wake_at <= ?1 ORDER BY wake_at, tab";
        self.0.read(move |db| all(db, sql, [time(now)], |row| row.number(0).map(AccountId::new))).await
    }

    async fn totals(&self) -> Stored<Totals> {
        let sql = format!("SELECT totals.*, {} FROM totals", sql::BACKLOGS);
        Ok(self.0.scan(move |db| one(db, &sql, [], |row| row.totals())).await?.unwrap_or_default())
    }

    async fn messages(&self, tab: AccountId, kinds: &[&'static str], slice: Slice) -> Stored<Vec<StoredMessage>> {
        // One indexed query for each kind, so that a rare kind costs no scan of the others.
        let (kinds, (rest, start, limit)) = (kinds.to_vec(), sliced("i", slice));
        let sql = format!(
            "SELECT {MESSAGE} FROM messages INDEXED BY messages_of_kind WHERE tab = ?3 AND kind = ?4 AND {rest}"
        );
        let read = move |db: &Connection| {
            let snapshot = db.unchecked_transaction()?;
            kinds
                .iter()
                .map(|kind| all(&snapshot, &sql, (start, limit, tab_key(tab), kind), |row| row.message()))
                .collect()
        };
        let by_kind: Vec<Vec<StoredMessage>> = self.0.scan(read).await?;
        Ok(sql::first_of(by_kind.into_iter().flatten().collect(), slice))
    }

    async fn weights(&self, tab: AccountId, slice: Slice) -> Stored<Vec<StoredMessage>> {
        let (rest, start, limit) = sliced("weights.i", slice);
        let sql = format!("SELECT {MESSAGE} FROM weights CROSS JOIN messages USING (tab, i) WHERE tab = ?3 AND {rest}");
        self.0.scan(move |db| all(db, &sql, (start, limit, tab_key(tab)), |row| row.message())).await
    }

    async fn sequence(&self, tab: AccountId, i: u64) -> Stored<Option<u64>> {
        let sql = "SELECT seq FROM messages WHERE tab = ?1 AND i = ?2";
        Ok(self.0.read(move |db| one(db, sql, (tab_key(tab), int(i)), |row| row.optional_number(0))).await?.flatten())
    }

    async fn unpublished(&self, before: Timestamp, limit: u32) -> Stored<Vec<StoredMessage>> {
        let sql = format!("SELECT {MESSAGE} FROM messages WHERE seq IS NULL AND ts < ?1 ORDER BY ts, rowid LIMIT ?2");
        self.0.scan(move |db| all(db, &sql, (time(before), limit), |row| row.message())).await
    }

    async fn mark_published(&self, tab: AccountId, i: u64, seq: u64) -> Stored<()> {
        let sql = "UPDATE messages SET seq = ?3 WHERE tab = ?1 AND i = ?2 AND seq IS NULL";
        self.0.write(move |db| run(db, sql, (tab_key(tab), int(i), int(seq))).map(drop)).await
    }

    async fn confirm(&self, sightings: Vec<Sighting>) -> Stored<u64> {
        let sql = "UPDATE messages SET seq = iif(at IS NULL, ?4, seq), at = ifnull(at, ?5)
                   WHERE tab = ?1 AND i = ?2 AND json = ?3";
        let unknown = |db: &Connection, Sighting { tab, i, json, seq, at }| {
            Ok(u64::from(run(db, sql, (tab_key(tab), int(i), json, int(seq), time(at)))? == 0))
        };
        self.0.write(move |db| sightings.into_iter().map(|sighting| unknown(db, sighting)).sum()).await
    }

    async fn confirmed(&self, topic: Topic, slice: Slice) -> Stored<Vec<StoredMessage>> {
        let (rest, start, limit) = sliced("seq", slice);
        let sql = format!("SELECT {MESSAGE} FROM messages WHERE at IS NOT NULL AND topic = ?3 AND {rest}");
        self.0.scan(move |db| all(db, &sql, (start, limit, topic.as_str()), |row| row.message())).await
    }

    async fn span(&self, tab: AccountId, windows: Range<u64>) -> Stored<Span> {
        self.0.scan(move |db| span(db, tab_key(tab), windows)).await
    }

    async fn payments(&self, keys: Vec<PaymentKey>) -> Stored<BTreeMap<PaymentKey, Payment>> {
        let find = |db: &Connection, key: PaymentKey| {
            one(db, "SELECT json FROM payments WHERE key = ?1", [key.to_string()], |row| Ok((key, row.json(0)?)))
        };
        self.0.read(move |db| keys.into_iter().filter_map(|key| find(db, key).transpose()).collect()).await
    }

    async fn due_payments(&self, now: Timestamp, after: Option<&Payment>, limit: u32) -> Stored<Vec<Payment>> {
        let sql = "SELECT json FROM payments WHERE check_at <= ?1 AND (check_at, key) > (?2, ?3)
                   ORDER BY check_at, key LIMIT ?4";
        let (at, key) = sql::payment_cursor(after);
        self.0.read(move |db| all(db, sql, (time(now), at, key, limit), |row| row.json(0))).await
    }

    async fn attempts(&self, tab: AccountId, keys: Vec<KeyHash>, now: Timestamp) -> Stored<BTreeMap<KeyHash, Attempt>> {
        let sql = "SELECT json, length(body) FROM attempts WHERE tab = ?1 AND key = ?2 AND expires > ?3";
        let find = move |db: &Connection, key: KeyHash| {
            one(db, sql, (tab_key(tab), &key.0, time(now)), |row| Ok((key.clone(), row.attempt()?)))
        };
        self.0.read(move |db| keys.into_iter().filter_map(|key| find(db, key).transpose()).collect()).await
    }

    async fn goods(&self, tab: AccountId, key: &KeyHash) -> Stored<Option<Goods>> {
        let sql = "SELECT headers, body FROM attempts WHERE tab = ?1 AND key = ?2 AND size > 0";
        let columns = (tab_key(tab), key.0.clone());
        self.0.scan(move |db| one(db, sql, columns, |row| row.goods())).await
    }

    async fn reply_bytes(&self) -> Stored<Vec<(AccountId, u64)>> {
        let sql = "SELECT tab, sum(size) FROM attempts INDEXED BY attempts_eviction WHERE size > 0 GROUP BY tab";
        self.0.scan(move |db| all(db, sql, [], |row| row.tab_sum())).await
    }

    async fn evict(&self, tab: AccountId, bytes: u64) -> Stored<u64> {
        let (tab, sql) = (tab_key(tab), EVICTED.replace('$', "?"));
        let evict = move |db: &Connection, (key, size): (String, u64)| {
            run(db, "DELETE FROM attempts WHERE tab = ?1 AND key = ?2 AND NOT paid", (tab, &key))?;
            run(
                db,
                "UPDATE attempts SET headers = '{}', body = x'', size = 0 WHERE tab = ?1 AND key = ?2",
                (tab, key),
            )?;
            Ok(size)
        };
        let oldest =
            move |db: &Connection| all(db, &sql, (tab, int(bytes), PURGE), |row| Ok((row.text(0)?, row.number(1)?)));
        self.0.write(move |db| oldest(db)?.into_iter().map(|reply| evict(db, reply)).sum()).await
    }

    async fn raise(&self, alert: Alert) -> Stored<bool> {
        self.0.write(move |db| append::raise(db, alert)).await
    }

    async fn due_alerts(&self, now: Timestamp, limit: u32) -> Stored<Vec<Alert>> {
        let sql = format!("SELECT {ALERT} FROM alerts WHERE due <= ?1 ORDER BY due, id LIMIT ?2");
        self.0.scan(move |db| all(db, &sql, (time(now), limit), |row| row.alert())).await
    }

    async fn reschedule(&self, alert: &Alert) -> Stored<()> {
        let columns = (alert.id.clone(), int(alert.tries), alert.due.map(time));
        self.0.write(move |db| run(db, "UPDATE alerts SET tries = ?2, due = ?3 WHERE id = ?1", columns).map(drop)).await
    }

    async fn purge(&self, now: Timestamp) -> Stored<bool> {
        let purge = move |db: &Connection| {
            run(db, "DELETE FROM leases WHERE until <= ?1", [time(now)])?;
            run(db, "DELETE FROM alerts WHERE expires <= ?1", [time(now)])?;
            let some = |table: &str| {
                let expired = format!("SELECT rowid FROM {table} WHERE expires <= ?1 LIMIT ?2");
                run(db, &format!("DELETE FROM {table} WHERE rowid IN ({expired})"), (time(now), PURGE))
            };
            Ok(some("attempts")?.max(some("payments")?) == PURGE as usize)
        };
        self.0.write(purge).await
    }

    async fn lease(&self, name: &str, holder: &InstanceId, now: Timestamp, until: Timestamp) -> Stored<bool> {
        let sql = "INSERT INTO leases VALUES (?1, ?2, ?3)
                   ON CONFLICT DO UPDATE SET instance = ?2, until = ?3 WHERE instance = ?2 OR until <= ?4";
        let columns = (name.to_owned(), holder.0.clone(), time(until), time(now));
        self.0.write(move |db| Ok(run(db, sql, columns)? == 1)).await
    }

    async fn is_leased(&self, name: &str, now: Timestamp) -> Stored<bool> {
        let (sql, columns) = ("SELECT 1 FROM leases WHERE name = ?1 AND until > ?2", (name.to_owned(), time(now)));
        Ok(self.0.read(move |db| one(db, sql, columns, |_| Ok(()))).await?.is_some())
    }

    async fn setting(&self, name: &str) -> Stored<Option<String>> {
        let name = name.to_owned();
        self.0
            .read(move |db| one(db, "SELECT value FROM settings WHERE name = ?1", [name], |row| Ok(row.get(0)?)))
            .await
    }

    async fn setting_or(&self, name: &str, value: &str) -> Stored<String> {
        let sql = "INSERT INTO settings VALUES (?1, ?2) ON CONFLICT DO UPDATE SET value = value RETURNING value";
        let columns = [name.to_owned(), value.to_owned()];
        self.0.write(move |db| Ok(db.query_row(sql, columns, |row| row.get(0))?)).await
    }

    async fn set_setting(&self, name: &str, value: &str) -> Stored<()> {
        let columns = [name.to_owned(), value.to_owned()];
        self.0.write(move |db| run(db, "INSERT OR REPLACE INTO settings VALUES (?1, ?2)", columns).map(drop)).await
    }

    async fn close(&self) {
        self.0.close().await;
    }
}

fn span(db: &Connection, tab: i64, windows: Range<u64>) -> Stored<Span> {
    let flows = "SELECT cp, sum(attested), sum(unattested), sum(paid), min(w) FROM flows
                 WHERE tab = ?1 AND w >= ?2 AND w < ?3 GROUP BY cp HAVING sum(attested + unattested) > 0";
    let weights = format!(
        "SELECT {MESSAGE} FROM weights CROSS JOIN messages USING (tab, i) WHERE tab = ?1 AND cp = ?2 ORDER BY +weights.i"
    );
    let mut span = Span::default();
    for payer in all(db, flows, (tab, int(windows.start), int(windows.end)), |row| row.payer())? {
        let key = (tab, &payer.address.to_string());
        let examined = one(db, "SELECT json FROM examined WHERE tab = ?1 AND cp = ?2", key, |row| row.json(0))?;
        payer.add_to(&mut span, all(db, &weights, key, |row| row.message())?, examined);
    }
    Ok(span)
}
