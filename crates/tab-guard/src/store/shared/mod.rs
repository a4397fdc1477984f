//! A spend store on a server, for guards on several machines.
//!
//! Both servers keep the same thing: a row for each amount, with the total of all that came before it. The sum of a
//! window is then the newest total less the one at the window's start, however many rows lie between.

mod postgres;
mod redis;
mod worker;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tab_core::Usdc;
use tab_core::host::BoxFuture;
use worker::{Action, Outcome, Query, Worker};

use super::SpendStore;
use crate::tally::millis;
use crate::{Error, Result};

/// A store in Redis or PostgreSQL. Each call is one atomic step there, on the server's clock.
///
/// It talks to the server from a thread of its own, so its futures need no runtime and block nothing. A call with no
/// answer in 5 s fails. Its `Display` is its URL without credentials.
#[derive(Clone)]
pub struct SharedSpendStore {
    name: String,
    worker: Arc<Worker>,
    creates: bool,
}

impl SharedSpendStore {
    /// The store at a `redis://`, `rediss://`, `postgres://` or `postgresql://` URL. It connects when first used.
    ///
    /// TLS is always verified. PostgreSQL uses it unless the host is this machine or the URL says `sslmode=disable`.
    pub fn new(url: &str) -> Result<Self> {
        let (scheme, rest) = url.trim().split_once("://").unwrap_or_default();
        let scheme = scheme.to_ascii_lowercase();
        let worker = match scheme.as_str() {
            "redis" | "rediss" => redis::client(url.trim()).map(Worker::new),
            "postgres" | "postgresql" => url.parse::<tab_postgres::Server>().map(Worker::new).map_err(Into::into),
            _ => Err("it must start with redis://, rediss:// or postgres://".into()),
        };
        // No message quotes the URL, since its login and its query may hold a password.
        let worker = worker.map_err(|why| Error::other(format!("the store's URL cannot be used: {why}")))?;
        let place = rest.rsplit('@').next().and_then(|place| place.split('?').next()).unwrap_or_default();
        Ok(Self { name: format!("{scheme}://{place}"), worker: Arc::new(worker), creates: true })
    }

    /// Fails for an agent that the server does not know, rather than starting its budget.
    ///
    /// Once the budget is started, this keeps a server that has lost its data from passing for a fresh one.
    #[must_use]
    pub fn must_exist(self) -> Self {
        Self { creates: false, ..self }
    }

    async fn ask(&self, action: Action, agent: &str, amount: Usdc, window: Duration, cap: Usdc) -> Result<Outcome> {
        // A window this long holds everything, and is still exact in microseconds.
        let window_ms = millis(window).min(1 << 43).cast_signed();
        let query = Query { action, agent: agent.to_owned(), amount, window_ms, cap, creates: self.creates };
        match self.worker.ask(query).await {
            Ok(Some(outcome)) => Ok(outcome),
            Ok(None) => Err(Error::other(format!(
                "{self} has no budget for the agent {agent:?}: it was never started, or the server lost its data. \
                 Restore the server, or start the budget again (`tab guard init`)"
            ))),
            Err(why) => Err(Error::other(format!("cannot use {self}: {why}"))),
        }
    }
}

impl fmt::Display for SharedSpendStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl SpendStore for SharedSpendStore {
    fn reserve<'a>(&'a self, agent: &'a str, amount: Usdc, window: Duration, cap: Usdc) -> BoxFuture<'a, Result<bool>> {
        Box::pin(async move { Ok(self.reserve_atop(agent, amount, window, cap).await?.is_some()) })
    }

    fn reserve_atop<'a>(
        &'a self,
        agent: &'a str,
        amount: Usdc,
        window: Duration,
        cap: Usdc,
    ) -> BoxFuture<'a, Result<Option<Usdc>>> {
        Box::pin(async move {
            if !crate::amount::fits(Usdc::ZERO, amount, cap) {
                return Ok(None);
            }
            let Outcome { spent, changed } = self.ask(Action::Reserve, agent, amount, window, cap).await?;
            Ok(changed.then_some(spent))
        })
    }

    fn spent<'a>(&'a self, agent: &'a str, window: Duration) -> BoxFuture<'a, Result<Usdc>> {
        Box::pin(async move { Ok(self.ask(Action::Sum, agent, Usdc::ZERO, window, Usdc::ZERO).await?.spent) })
    }

    fn release<'a>(&'a self, agent: &'a str, amount: Usdc) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move { self.ask(Action::Release, agent, amount, Duration::ZERO, Usdc::ZERO).await.map(drop) })
    }
}
