//! [`Store`] in PostgreSQL, which gateways on any number of machines can share.

mod append;

use std::collections::BTreeMap;
use std::ops::Range;

use async_trait::async_trait;
use tab_core::{AccountId, Timestamp};
use tab_ledger::Topic;
use tab_postgres::{Error, Pool, Row, Server, ToSql};

use super::sql::{self, ALERT, Columns, EVICTED, MESSAGE, PURGE, TAB_ROW, int, tab_key, time};
use super::{
    Alert, Append, Appended, Attempt, Goods, InstanceId, KeyHash, Payment, PaymentKey, Sighting, Slice, Span, Store,
    StoreError, Stored, StoredMessage, TabRow, Totals,
};

// A plan that was made while a table was small is kept, so a row is looked up by its whole key and never joined.

const SCHEMA: &str = "tab_gateway";
/// The schema's format version is how many of these it has had. A released one never changes.
const MIGRATIONS: [&str; 2] = [include_str!("001.sql"), include_str!("002.sql")];

type Values<'a> = &'a [&'a (dyn ToSql + Sync)];

/// The schema `tab_gateway` of a PostgreSQL database.
pub struct PostgresStore {
    main: Pool,
    /// For reads of many rows, which must not keep a spend waiting.
    scans: Pool,
    /// A busy instance must not look like a dead one.
    leases: Pool,
}

impl From<Error> for StoreError {
    fn from(error: Error) -> Self {
        Self(error.to_string())
    }
}

impl Columns for Row {
    fn integer(&self, column: usize) -> Stored<Option<i64>> {
        Ok(self.try_get(column).map_err(Error::from)?)
    }

    fn text(&self, column: usize) -> Stored<String> {
        Ok(self.try_get(column).map_err(Error::from)?)
    }

    fn bytes(&self, column: usize) -> Stored<Vec<u8>> {
        Ok(self.try_get(column).map_err(Error::from)?)
    }
}

async fn all<T>(pool: &Pool, sql: &str, values: Values<'_>, read: impl Fn(&Row) -> Stored<T>) -> Stored<Vec<T>> {
    pool.query(sql, values).await?.iter().map(read).collect()
}

async fn one<T>(pool: &Pool, sql: &str, values: Values<'_>, read: impl Fn(&Row) -> Stored<T>) -> Stored<Option<T>> {
    Ok(all(pool, sql, values, read).await?.pop())
}

/// Returns whether the statement gave a row.
async fn run(pool: &Pool, sql: &str, values: Values<'_>) -> Stored<bool> {
    Ok(!pool.query(sql, values).await?.is_empty())
}

/// The end of a query that takes a slice by `column`, and the values of its `$1` and `$2`.
fn sliced(column: &str, slice: Slice) -> (String, i64, i64) {
    let (past, order, start) = sql::bounds(slice);
    (format!("{column} {past} $1 ORDER BY {column} {order} LIMIT $2"), start, slice.limit.into())
}

impl PostgresStore {
    /// Connects, and creates the schema or brings it up to date.
    pub async fn open(server: &Server) -> Stored<Self> {
        let pool = |size| Pool::new(server, size, SCHEMA);
        let store = Self { main: pool(14)?, scans: pool(4)?, leases: pool(2)? };
        let migrated = store.main.migrate(&MIGRATIONS).await;
        migrated.map(|()| store).map_err(|error| StoreError(format!("cannot open the PostgreSQL database: {error}")))
    }
}

#[async_trait]
impl Store for PostgresStore {
    async fn append(&self, append: Append) -> Stored<Appended> {
        append::append(&self.main, append).await
    }

    async fn tab(&self, tab: AccountId) -> Stored<Option<TabRow>> {
        one(&self.main, &format!("SELECT {TAB_ROW} FROM tabs WHERE tab = $1"), &[&tab_key(tab)], Row::tab).await
    }

    async fn version(&self, tab: AccountId) -> Stored<u64> {
        let sql = "SELECT version FROM tabs WHERE tab = $1";
        Ok(one(&self.main, sql, &[&tab_key(tab)], |row| row.number(0)).await?.unwrap_or_default())
    }

    async fn tabs(&self, slice: Slice) -> Stored<Vec<TabRow>> {
        let (rest, start, limit) = sliced("tab", slice);
        all(&self.scans, &format!("SELECT {TAB_ROW} FROM tabs WHERE {rest}"), &[&start, &limit], Row::tab).await
    }

    async fn due_tabs(&self, now: Timestamp) -> Stored<Vec<AccountId>> {
        let sql = "SELECT tab FROM tabs WHERE wake_at <= $1 ORDER BY wake_at, tab";
        all(&self.main, sql, &[&time(now)], |row| row.number(0).map(AccountId::new)).await
    }

    async fn totals(&self) -> Stored<Totals> {
        let parts = |sum| format!("div(sum({sum}), 4294967296)::bigint, mod(sum({sum}), 4294967296)::bigint");
        let (exposure, ceilings, backlogs) = (parts("exposure"), parts("ceilings"), sql::BACKLOGS);
        let sql = format!("SELECT sum(tabs)::bigint, {exposure}, {ceilings}, {backlogs} FROM totals");
        Ok(one(&self.scans, &sql, &[], Row::totals).await?.unwrap_or_default())
    }

    async fn messages(&self, tab: AccountId, kinds: &[&'static str], slice: Slice) -> Stored<Vec<StoredMessage>> {
        // One indexed query for each kind, so that a rare kind costs no scan of the others.
        let (rest, start, limit) = sliced("i", slice);
        let sql = format!(
            "SELECT {MESSAGE} FROM unnest($4::text[]) AS wanted, LATERAL (
                 SELECT {MESSAGE} FROM messages WHERE tab = $3 AND kind = wanted AND {rest}) AS found"
        );
        let values: Values = &[&start, &limit, &tab_key(tab), &kinds];
        Ok(sql::first_of(all(&self.scans, &sql, values, Row::message).await?, slice))
    }

    async fn weights(&self, tab: AccountId, slice: Slice) -> Stored<Vec<StoredMessage>> {
        let (rest, start, limit) = sliced("weights.i", slice);
        let sql = format!(
            "SELECT {MESSAGE} FROM weights, LATERAL (
                 SELECT {MESSAGE} FROM messages WHERE tab = $3 AND i = weights.i LIMIT 1) AS found
             WHERE tab = $3 AND {rest}"
        );
        all(&self.scans, &sql, &[&start, &limit, &tab_key(tab)], Row::message).await
    }

    async fn sequence(&self, tab: AccountId, i: u64) -> Stored<Option<u64>> {
        let sql = "SELECT seq FROM messages WHERE tab = $1 AND i = $2";
        Ok(one(&self.main, sql, &[&tab_key(tab), &int(i)], |row| row.optional_number(0)).await?.flatten())
    }

    async fn unpublished(&self, before: Timestamp, limit: u32) -> Stored<Vec<StoredMessage>> {
        let sql = format!("SELECT {MESSAGE} FROM messages WHERE seq IS NULL AND ts < $1 ORDER BY ts, tab, i LIMIT $2");
        all(&self.scans, &sql, &[&time(before), &i64::from(limit)], Row::message).await
    }

    async fn mark_published(&self, tab: AccountId, i: u64, seq: u64) -> Stored<()> {
        // Losing this only repeats a message, so it does not wait for the disk.
        let sql = "UPDATE messages SET seq = coalesce(seq, $3) WHERE tab = $1 AND i = $2
                   RETURNING set_config('synchronous_commit', 'off', true)";
        run(&self.main, sql, &[&tab_key(tab), &int(i), &int(seq)]).await.map(drop)
    }

    async fn confirm(&self, sightings: Vec<Sighting>) -> Stored<u64> {
        let sql = "SELECT confirm($1, $2, $3, $4, $5)";
        let column = |read: fn(&Sighting) -> i64| sightings.iter().map(read).collect::<Vec<_>>();
        let (tabs, places) = (column(|seen| tab_key(seen.tab)), column(|seen| int(seen.i)));
        let (seqs, times) = (column(|seen| int(seen.seq)), column(|seen| time(seen.at)));
        let texts: Vec<_> = sightings.iter().map(|seen| seen.json.as_str()).collect();
        let unknown = one(&self.main, sql, &[&tabs, &places, &seqs, &times, &texts], |row| row.number(0)).await?;
        Ok(unknown.unwrap_or_default())
    }

    async fn confirmed(&self, topic: Topic, slice: Slice) -> Stored<Vec<StoredMessage>> {
        let (rest, start, limit) = sliced("seq", slice);
        let sql = format!("SELECT {MESSAGE} FROM messages WHERE at IS NOT NULL AND topic = $3 AND {rest}");
        all(&self.scans, &sql, &[&start, &limit, &topic.as_str()], Row::message).await
    }

    async fn span(&self, tab: AccountId, windows: Range<u64>) -> Stored<Span> {
        let sql = "
            SELECT cp, sum(attested)::bigint, sum(unattested)::bigint, sum(paid)::bigint, min(w),
                coalesce((SELECT json FROM examined WHERE tab = $1 AND cp = flows.cp), 'null'),
                ARRAY(SELECT (SELECT json FROM messages WHERE tab = $1 AND i = weights.i)
                      FROM weights WHERE tab = $1 AND cp = flows.cp ORDER BY i + 0)
            FROM flows WHERE tab = $1 AND w >= $2 AND w < $3 GROUP BY cp HAVING sum(attested + unattested) > 0";
        let mut span = Span::default();
        for row in self.scans.query(sql, &[&tab_key(tab), &int(windows.start), &int(windows.end)]).await? {
            let weights: Vec<String> = row.try_get(6).map_err(Error::from)?;
            let weights = weights.into_iter().map(|json| sql::stored_message(json, None, None));
            row.payer()?.add_to(&mut span, weights.collect::<Stored<_>>()?, row.json(5)?);
        }
        Ok(span)
    }

    async fn payments(&self, keys: Vec<PaymentKey>) -> Stored<BTreeMap<PaymentKey, Payment>> {
        let keys: Vec<_> = keys.iter().map(PaymentKey::to_string).collect();
        let sql = "SELECT json FROM payments WHERE key = ANY ($1)";
        let found: Vec<Payment> = all(&self.main, sql, &[&keys], |row| row.json(0)).await?;
        Ok(found.into_iter().map(|payment| (payment.key(), payment)).collect())
    }

    async fn due_payments(&self, now: Timestamp, after: Option<&Payment>, limit: u32) -> Stored<Vec<Payment>> {
        let sql = "SELECT json FROM payments WHERE check_at <= $1 AND (check_at, key) > ($2, $3)
                   ORDER BY check_at, key LIMIT $4";
        let (at, key) = sql::payment_cursor(after);
        all(&self.main, sql, &[&time(now), &at, &key, &i64::from(limit)], |row| row.json(0)).await
    }

    async fn attempts(&self, tab: AccountId, keys: Vec<KeyHash>, now: Timestamp) -> Stored<BTreeMap<KeyHash, Attempt>> {
        let sql = "SELECT json, length(body)::bigint, wanted FROM unnest($2::text[]) AS wanted, LATERAL (
                       SELECT json, body, expires FROM attempts WHERE tab = $1 AND key = wanted LIMIT 1) AS found
                   WHERE expires > $3";
        let keys: Vec<_> = keys.into_iter().map(|key| key.0).collect();
        let read = |row: &Row| Ok((KeyHash(row.text(2)?), row.attempt()?));
        Ok(all(&self.main, sql, &[&tab_key(tab), &keys, &time(now)], read).await?.into_iter().collect())
    }

    async fn goods(&self, tab: AccountId, key: &KeyHash) -> Stored<Option<Goods>> {
        let sql = "SELECT headers, body FROM attempts WHERE tab = $1 AND key = $2 AND size > 0";
        one(&self.scans, sql, &[&tab_key(tab), &key.0], Row::goods).await
    }

    async fn reply_bytes(&self) -> Stored<Vec<(AccountId, u64)>> {
        let sql = "SELECT tab, sum(size)::bigint FROM attempts WHERE size > 0 GROUP BY tab ORDER BY tab";
        all(&self.scans, sql, &[], Row::tab_sum).await
    }

    async fn evict(&self, tab: AccountId, bytes: u64) -> Stored<u64> {
        let those = "tab = $1 AND key = ANY (ARRAY(SELECT key FROM evicted))";
        let sql = format!(
            "WITH evicted AS ({EVICTED}),
                 free AS (DELETE FROM attempts WHERE {those} AND NOT paid),
                 paid AS (UPDATE attempts SET headers = '{{}}', body = '', size = 0 WHERE {those} AND paid)
             SELECT sum(size)::bigint FROM evicted"
        );
        let values: Values = &[&tab_key(tab), &int(bytes), &i64::from(PURGE)];
        Ok(one(&self.scans, &sql, values, |row| row.number(0)).await?.unwrap_or_default())
    }

    async fn raise(&self, Alert { id, json, tries, due, expires }: Alert) -> Stored<bool> {
        let sql = "INSERT INTO alerts VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING RETURNING id";
        run(&self.main, sql, &[&id, &json, &int(tries), &due.map(time), &time(expires)]).await
    }

    async fn due_alerts(&self, now: Timestamp, limit: u32) -> Stored<Vec<Alert>> {
        let sql = format!("SELECT {ALERT} FROM alerts WHERE due <= $1 ORDER BY due, id LIMIT $2");
        all(&self.scans, &sql, &[&time(now), &i64::from(limit)], Row::alert).await
    }

    async fn reschedule(&self, alert: &Alert) -> Stored<()> {
        let sql = "UPDATE alerts SET tries = $2, due = $3 WHERE id = $1";
        run(&self.main, sql, &[&alert.id, &int(alert.tries), &alert.due.map(time)]).await.map(drop)
    }

    async fn purge(&self, now: Timestamp) -> Stored<bool> {
        // A key that is being used again is locked, or has a later expiry, and stays.
        let some = |table: &str| {
            let expired = format!("SELECT ctid FROM {table} WHERE expires <= $1 LIMIT $2 FOR UPDATE SKIP LOCKED");
            format!("DELETE FROM {table} WHERE ctid = ANY (ARRAY({expired})) RETURNING 1")
        };
        let sql = format!(
            "WITH leases AS (DELETE FROM leases WHERE until <= $1), alerts AS (DELETE FROM alerts WHERE expires <= $1),
                 keys AS ({}), finished AS ({})
             SELECT WHERE $2 IN ((SELECT count(*) FROM keys), (SELECT count(*) FROM finished))",
            some("attempts"),
            some("payments"),
        );
        run(&self.main, &sql, &[&time(now), &i64::from(PURGE)]).await
    }

    async fn lease(&self, name: &str, holder: &InstanceId, now: Timestamp, until: Timestamp) -> Stored<bool> {
        let sql = "INSERT INTO leases VALUES ($1, $2, $3) ON CONFLICT (name) DO UPDATE SET instance = $2, until = $3
                   WHERE leases.instance = $2 OR leases.until <= $4 RETURNING name";
        run(&self.leases, sql, &[&name, &holder.0, &time(until), &time(now)]).await
    }

    async fn is_leased(&self, name: &str, now: Timestamp) -> Stored<bool> {
        run(&self.main, "SELECT FROM leases WHERE name = $1 AND until > $2", &[&name, &time(now)]).await
    }

    async fn setting(&self, name: &str) -> Stored<Option<String>> {
        one(&self.main, "SELECT value FROM settings WHERE name = $1", &[&name], |row| row.text(0)).await
    }

    async fn setting_or(&self, name: &str, value: &str) -> Stored<String> {
        let sql = "INSERT INTO settings VALUES ($1, $2)
                   ON CONFLICT (name) DO UPDATE SET value = settings.value RETURNING value";
        Ok(one(&self.main, sql, &[&name, &value], |row| row.text(0)).await?.unwrap_or_default())
    }

    async fn set_setting(&self, name: &str, value: &str) -> Stored<()> {
        let sql = "INSERT INTO settings VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2";
        run(&self.main, sql, &[&name, &value]).await.map(drop)
    }
}
