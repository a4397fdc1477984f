//! Connections, each with a time limit on everything.

use std::sync::Arc;
use std::time::Duration;

use deadpool_postgres::{ClientWrapper, Hook, HookError, Manager, Object, PoolError};
use tokio::time::error::Elapsed;
use tokio::time::{Instant, timeout_at};
use tokio_postgres::types::ToSql;
use tokio_postgres::{Row, SimpleQueryMessage};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::settings::Scope;
use crate::{Error, Server};

/// How long a call may take in all. The server's own limits are shorter, so it usually says what was slow.
pub(crate) const PATIENCE: Duration = Duration::from_secs(8);
/// How long one of several hosts may take to accept a connection.
const CONNECT: Duration = Duration::from_secs(3);
/// A migration may rewrite a large table, or wait for another process that is doing so.
const MIGRATION: Duration = Duration::from_secs(600);

/// Connections to one schema, made when they are needed. Its calls need a Tokio runtime.
///
/// Each keeps its settings and its prepared statements, so a pooler must give it a session of its own.
pub struct Pool {
    connections: deadpool_postgres::Pool,
    schema: &'static str,
}

fn too_slow<T>(_: T) -> Error {
    Error("PostgreSQL did not answer in time".to_owned())
}

fn unless_late<T>(answer: Result<Result<T, tokio_postgres::Error>, Elapsed>, client: Object) -> Result<T, Error> {
    match answer {
        Ok(answer) => Ok(answer?),
        Err(elapsed) => {
            // It may lead nowhere, and would keep its next caller waiting too.
            drop(Object::take(client));
            Err(too_slow(elapsed))
        }
    }
}

impl Pool {
    /// At most `size` connections, in which a name with no schema is in `schema`.
    pub fn new(server: &Server, size: usize, schema: &'static str) -> Result<Self, Error> {
        Self::scoped(server, size, schema, Scope::Session)
    }

    /// The same, for statements that find rows by their keys. Planning those each time would cost more than running them.
    pub fn for_lookups(server: &Server, size: usize, schema: &'static str) -> Result<Self, Error> {
        Self::scoped(server, size, schema, Scope::Lookups)
    }

    pub(crate) fn scoped(server: &Server, size: usize, schema: &'static str, scope: Scope) -> Result<Self, Error> {
        let mut config = server.config.clone();
        config.connect_timeout(server.config.get_connect_timeout().copied().unwrap_or(CONNECT));
        config.application_name(server.config.get_application_name().unwrap_or(schema));
        let manager = Manager::new(config, MakeRustlsConnect::new(server.tls()?));
        let mut builder = deadpool_postgres::Pool::builder(manager).max_size(size);
        if scope != Scope::Transaction {
            let session: Arc<str> = scope.settings(schema).into();
            builder = builder.post_create(Hook::async_fn(move |client: &mut ClientWrapper, _| {
                let session = Arc::clone(&session);
                Box::pin(async move { client.batch_execute(&session).await.map_err(HookError::Backend) })
            }));
        }
        Ok(Self { connections: builder.build().map_err(|error| Error(error.to_string()))?, schema })
    }

    async fn connection(&self, deadline: Instant) -> Result<Object, Error> {
        timeout_at(deadline, self.connections.get()).await.map_err(too_slow)?.map_err(|error| match error {
            PoolError::Backend(error) | PoolError::PostCreateHook(HookError::Backend(error)) => {
                let Error(cause) = error.into();
                let hint = "; sslrootcert=FILE in the URL trusts a private CA, and sslmode=disable turns TLS off";
                Error(format!("{cause}{}", if cause.contains("TLS") { hint } else { "" }))
            }
            other => Error(other.to_string()),
        })
    }

    /// Runs one statement, as a transaction of its own.
    pub async fn query(&self, sql: &str, values: &[&(dyn ToSql + Sync)]) -> Result<Vec<Row>, Error> {
        let deadline = Instant::now() + PATIENCE;
        let client = self.connection(deadline).await?;
        let ask = async { client.query(&client.prepare_cached(sql).await?, values).await };
        let answer = timeout_at(deadline, ask).await;
        unless_late(answer, client)
    }

    /// Runs statements that are sent together, and so are one transaction, with settings that end with it.
    pub(crate) async fn script(&self, sql: &str, patience: Duration) -> Result<Vec<SimpleQueryMessage>, Error> {
        let script = format!("{};\n{sql}", Scope::Transaction.settings(self.schema));
        let started = Instant::now();
        let client = self.connection(started + PATIENCE).await?;
        let answer = timeout_at(started + patience, client.simple_query(&script)).await;
        unless_late(answer, client)
    }

    /// Creates the schema, and applies the migrations that it has not had. Any number of processes can, at once.
    ///
    /// The schema's format version is how many it has had, so a released migration never changes.
    pub async fn migrate(&self, migrations: &[&str]) -> Result<(), Error> {
        let (schema, known, patience) = (self.schema, migrations.len(), MIGRATION.as_millis());
        let steps = (1..).zip(migrations).map(|(version, sql): (usize, _)| {
            format!("IF (SELECT version FROM format) < {version} THEN\n{sql}\nUPDATE format SET version = {version}; END IF;\n")
        });
        let steps: String = steps.collect();
        let script = format!(
            "SET LOCAL statement_timeout = {patience}; SET LOCAL lock_timeout = 0;
             SELECT pg_advisory_xact_lock(hashtext('{schema}'), 0);
             DO $migrate$ BEGIN
                 IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = '{schema}') THEN
                     CREATE SCHEMA {schema};
                 END IF;
                 IF NOT EXISTS (SELECT FROM pg_tables WHERE schemaname = '{schema}' AND tablename = 'format') THEN
                     CREATE TABLE format AS SELECT 0 AS version;
                 END IF;
                 IF (SELECT version FROM format) > {known} THEN
                     RAISE 'its format is version %, and this Tab knows {known}; upgrade Tab', (SELECT version FROM format);
                 END IF;
                 {steps}
             END $migrate$"
        );
        self.script(&script, MIGRATION).await.map(drop)
    }
}
