//! Looking at a database and at the user's rights in it, by `SELECT` alone.

use tab_postgres::{Error, FromSql, Pool, Server};

use super::{MIGRATIONS, SCHEMA};
use crate::store::survey::{Place, SETTINGS, Survey, has_all};
use crate::store::{StoreError, StoreResult};

async fn value<T: for<'a> FromSql<'a>>(pool: &Pool, sql: &str) -> StoreResult<T> {
    let rows = pool.query(sql, &[]).await?;
    let row = rows.first().ok_or_else(|| StoreError(format!("`{sql}` gave no row")))?;
    Ok(row.try_get(0).map_err(Error::from)?)
}

async fn require(pool: &Pool, condition: &str, otherwise: &str) -> StoreResult<()> {
    let holds: bool = value(pool, &format!("SELECT {condition}")).await?;
    if holds { Ok(()) } else { Err(StoreError(otherwise.to_owned())) }
}

pub(super) async fn survey(server: &Server, places: &[Place]) -> StoreResult<Option<Survey>> {
    let pool = Pool::new(server, 1, SCHEMA)?;
    require(&pool, "current_setting('transaction_read_only') = 'off'", "it is read-only, as a replica is").await?;
    if value(&pool, &format!("SELECT to_regclass('{SCHEMA}.format') IS NULL")).await? {
        let may_create = format!(
            "coalesce(has_schema_privilege(to_regnamespace('{SCHEMA}')::oid, 'CREATE'),
                      has_database_privilege(current_database(), 'CREATE'))"
        );
        return require(&pool, &may_create, "its user needs CREATE on the database").await.map(|()| None);
    }
    let (version, known): (i64, _) =
        (value(&pool, "SELECT version::bigint FROM format").await?, MIGRATIONS.len() as i64);
    if version > known {
        return Err(StoreError(format!("its format is version {version}, and this Tab knows {known}; upgrade Tab")));
    }
    let may_write = format!(
        "bool_and(has_table_privilege(oid, needed)) FROM pg_class, unnest(ARRAY['INSERT', 'UPDATE']) AS needed
         WHERE relnamespace = '{SCHEMA}'::regnamespace AND relkind = 'r' AND relname <> 'format'"
    );
    require(&pool, &may_write, &format!("its user may not write to the tables of the schema {SCHEMA}")).await?;

    let rows = pool.query(SETTINGS, &[]).await?;
    let settings = rows.iter().map(|row| Ok((row.try_get(0)?, row.try_get(1)?))).collect::<Result<_, Error>>()?;
    Ok(Some(Survey { is_older: version < known, has_places: value(&pool, &has_all(places)).await?, settings }))
}
