//! [`Store`] in PostgreSQL, which gateways on any number of machines can share.

mod append;
mod survey;

use std::fs::File;
use std::io::{self, Write};

use tab_postgres::{Error, Pool, Server, ToSql, Type};

use super::sql::{self, EVICTED, PURGE, int, tab_key, time};
use super::survey::{Place, Survey};
use super::*;

// A plan that was made while a table was small is kept, so a row is looked up by its whole key and never joined.

const SCHEMA: &str = "tab_gateway";
/// The schema's format version is how many of these it has had. A released one never changes.
const MIGRATIONS: [&str; 4] =
    [include_str!("001.sql"), include_str!("002.sql"), include_str!("003.sql"), include_str!("004.sql")];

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

async fn rows(pool: &Pool, sql: &str, values: Values<'_>) -> StoreResult<Vec<Row>> {
    let read = |row: &tab_postgres::Row| {
        let values = row.columns().iter().enumerate().map(|(n, column)| match *column.type_() {
            Type::INT8 => row.try_get::<_, Option<i64>>(n).map(Value::from),
            Type::BYTEA => row.try_get(n).map(Value::Blob),
            _ => row.try_get(n).map(Value::Text),
        });
        Ok(Row(values.collect::<Result<Vec<_>, _>>().map_err(Error::from)?.into_iter()))
    };
    pool.query(sql, values).await?.iter().map(read).collect()
}

/// Only a number is ever null.
fn bind(value: &Value) -> &(dyn ToSql + Sync) {
    match value {
        Value::Null => &None::<i64>,
        Value::Integer(integer) => integer,
        Value::Real(real) => real,
        Value::Text(text) => text,
        Value::Blob(bytes) => bytes,
    }
}

impl PostgresStore {
    /// Writes a consistent copy of a live database, as SQL, with the `pg_dump` that is on the `PATH`.
    pub(crate) fn back_up(server: &Server, mut to: File) -> io::Result<()> {
        server.dump(SCHEMA, to.try_clone()?)?;
        writeln!(
            to,
            "INSERT INTO {SCHEMA}.settings VALUES ('{RESTORED}', 'true') ON CONFLICT (name) DO UPDATE SET value = 'true';"
        )
    }

    pub(crate) async fn survey(server: &Server, places: &[Place]) -> StoreResult<Option<Survey>> {
        survey::survey(server, places).await
    }

    /// Connects, and creates the schema or brings it up to date.
    pub async fn open(server: &Server) -> StoreResult<Self> {
        let pool = |size| Pool::new(server, size, SCHEMA);
        let store = Self { main: Pool::for_lookups(server, 14, SCHEMA)?, scans: pool(4)?, leases: pool(2)? };
        let migrated = store.main.migrate(&MIGRATIONS).await;
        migrated.map(|()| store).map_err(|error| StoreError(format!("cannot open the PostgreSQL database: {error}")))
    }
}

#[async_trait]
impl Store for PostgresStore {
    async fn query(&self, lane: Lane, sql: &str, values: Vec<Value>) -> StoreResult<Vec<Row>> {
        let pool = match lane {
            Lane::Read | Lane::Write => &self.main,
            Lane::Scan => &self.scans,
            Lane::Lease => &self.leases,
        };
        rows(pool, sql, &values.iter().map(bind).collect::<Vec<_>>()).await
    }

    async fn append(&self, append: Append) -> StoreResult<Appended> {
        append::append(&self.main, append).await
    }

    async fn totals(&self) -> StoreResult<Totals> {
        let parts = |sum| format!("div(sum({sum}), 4294967296)::bigint, mod(sum({sum}), 4294967296)::bigint");
        let (exposure, ceilings, backlogs) = (parts("exposure"), parts("ceilings"), sql::BACKLOGS);
        let sql = format!("SELECT sum(tabs)::bigint, {exposure}, {ceilings}, {backlogs} FROM totals");
        one(rows(&self.scans, &sql, &[]).await?, Row::totals).map(Option::unwrap_or_default)
    }

    async fn messages(&self, tab: TabId, kinds: &[&'static str], slice: Slice) -> StoreResult<Vec<StoredMessage>> {
        // One indexed query for each kind, so that a rare kind costs no scan of the others.
        let (rest, values) = sliced("i", slice, values![tab, &*kinds.join(" ")]);
        let sql = format!(
            "SELECT {MESSAGE} FROM unnest(string_to_array($4, ' ')) AS wanted, LATERAL (
                 SELECT {MESSAGE} FROM messages WHERE tab = $3 AND kind = wanted AND {rest}) AS found"
        );
        Ok(sql::first_of(all(self.query(Lane::Scan, &sql, values).await?, Row::message)?, slice))
    }

    async fn weights(&self, tab: TabId, slice: Slice) -> StoreResult<Vec<StoredMessage>> {
        let (rest, values) = sliced("weights.i", slice, values![tab]);
        let sql = format!(
            "SELECT {MESSAGE} FROM weights, LATERAL (
                 SELECT {MESSAGE} FROM messages WHERE tab = $3 AND i = weights.i LIMIT 1) AS found
             WHERE tab = $3 AND {rest}"
        );
        all(self.query(Lane::Scan, &sql, values).await?, Row::message)
    }

    async fn mark_published(&self, runs: Runs, seq: u64) -> StoreResult<()> {
        let column = |read: fn(&(TabId, RangeInclusive<u64>)) -> i64| runs.iter().map(read).collect::<Vec<_>>();
        let (tabs, firsts, lasts) =
            (column(|run| tab_key(run.0)), column(|run| int(*run.1.start())), column(|run| int(*run.1.end())));
        rows(&self.main, "SELECT FROM mark_published($1, $2, $3, $4)", &[&tabs, &firsts, &lasts, &int(seq)])
            .await
            .map(drop)
    }

    async fn confirm(&self, sightings: Vec<Sighting>) -> StoreResult<u64> {
        let sql = "SELECT confirm($1, $2, $3, $4, $5)";
        let column = |read: fn(&Sighting) -> i64| sightings.iter().map(read).collect::<Vec<_>>();
        let (tabs, places) = (column(|seen| tab_key(seen.tab)), column(|seen| int(seen.i)));
        let (seqs, times) = (column(|seen| int(seen.seq)), column(|seen| time(seen.at)));
        let texts: Vec<_> = sightings.iter().map(|seen| seen.json.as_str()).collect();
        let unknown = rows(&self.main, sql, &[&tabs, &places, &seqs, &times, &texts]).await?;
        one(unknown, Row::number).map(Option::unwrap_or_default)
    }

    async fn span(&self, tab: TabId, windows: Range<u64>) -> StoreResult<Span> {
        let sql = "
            SELECT cp, sum(attested)::bigint, sum(unattested)::bigint, sum(paid)::bigint, min(w),
                coalesce((SELECT json FROM examined WHERE tab = $1 AND cp = flows.cp), 'null'),
                to_json(ARRAY(SELECT (SELECT json FROM messages WHERE tab = $1 AND i = weights.i)
                              FROM weights WHERE tab = $1 AND cp = flows.cp ORDER BY i + 0))::text
            FROM flows WHERE tab = $1 AND w >= $2 AND w < $3 GROUP BY cp HAVING sum(attested + unattested) > 0";
        let mut span = Span::default();
        for mut row in self.query(Lane::Scan, sql, values![tab, windows.start, windows.end]).await? {
            let (payer, examined, weights) = (row.payer()?, row.json()?, row.json::<Vec<String>>()?);
            let weights = weights.into_iter().map(|json| sql::stored_message(json, None, None));
            payer.add_to(&mut span, weights.collect::<StoreResult<_>>()?, examined);
        }
        Ok(span)
    }

    async fn payments(&self, keys: Vec<PaymentKey>) -> StoreResult<BTreeMap<PaymentKey, PaymentRow>> {
        let keys: Vec<_> = keys.iter().map(PaymentKey::to_string).collect();
        all(rows(&self.main, "SELECT json FROM payments WHERE key = ANY ($1)", &[&keys]).await?, Row::payment)
    }

    async fn attempts(&self, tab: TabId, keys: Vec<KeyHash>, now: Timestamp) -> StoreResult<Attempts> {
        let sql = "SELECT wanted, json, length(body)::bigint FROM unnest($2::text[]) AS wanted, LATERAL (
                       SELECT json, body, expires FROM attempts WHERE tab = $1 AND key = wanted LIMIT 1) AS found
                   WHERE expires > $3";
        let keys: Vec<_> = keys.into_iter().map(|key| key.0).collect();
        all(rows(&self.main, sql, &[&tab_key(tab), &keys, &time(now)]).await?, Row::attempt)
    }

    async fn evict(&self, tab: TabId, bytes: u64) -> StoreResult<u64> {
        let those = "tab = $1 AND key = ANY (ARRAY(SELECT key FROM evicted))";
        let sql = format!(
            "WITH evicted AS ({EVICTED}),
                 free AS (DELETE FROM attempts WHERE {those} AND NOT paid),
                 paid AS (UPDATE attempts SET headers = '{{}}', body = '', size = 0 WHERE {those} AND paid)
             SELECT sum(size)::bigint FROM evicted"
        );
        one(self.query(Lane::Scan, &sql, values![tab, bytes, PURGE]).await?, Row::number).map(Option::unwrap_or_default)
    }

    async fn purge(&self, now: Timestamp) -> StoreResult<bool> {
        // A key that is being used again is locked, or has a later expiry, and stays.
        let some = |table: &str| {
            let expired = format!("SELECT ctid FROM {table} WHERE expires <= $1 LIMIT $2 FOR UPDATE SKIP LOCKED");
            format!("DELETE FROM {table} WHERE ctid = ANY (ARRAY({expired})) RETURNING 1")
        };
        let sql = format!(
            "WITH leases AS (DELETE FROM leases WHERE until <= $1), alerts AS (DELETE FROM alerts WHERE expires <= $1),
                 approvals AS (DELETE FROM approvals WHERE expires <= $1), keys AS ({}), finished AS ({})
             SELECT WHERE $2 IN ((SELECT count(*) FROM keys), (SELECT count(*) FROM finished))",
            some("attempts"),
            some("payments"),
        );
        Ok(!self.query(Lane::Write, &sql, values![now, PURGE]).await?.is_empty())
    }
}
