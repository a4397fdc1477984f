//! Redis, where a script does the work.

use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Client};
use tab_core::host::BoxFuture;

use super::worker::{Answer, Connection, Failure, Outcome, Query, Server};
use crate::tally::narrow;

pub(super) fn client(url: &str) -> Result<Client, Failure> {
    // The driver takes `#insecure` to mean that any certificate will do, and ignores a query that it does not know.
    if url.contains(['#', '?']) {
        return Err("it has a # or a ?; in a password, write those as %23 and %3F".into());
    }
    Ok(Client::open(url)?)
}

impl Server for Client {
    fn connect(&self) -> BoxFuture<'_, Result<Box<dyn Connection>, Failure>> {
        // The worker keeps the time.
        let config = AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        Box::pin(async move { Ok(Box::new(self.get_multiplexed_async_connection_with_config(&config).await?) as _) })
    }
}

impl Connection for MultiplexedConnection {
    fn run<'a>(&'a mut self, query: &'a Query) -> BoxFuture<'a, Answer> {
        Box::pin(async move {
            let mut call = redis::cmd("EVAL");
            call.arg(include_str!("spend.lua")).arg(1).arg(format!("tab:spend:v1:{}", query.agent));
            call.arg(query.action.name()).arg(query.creates).arg(query.window_ms);
            for amount in [query.amount.micro(), query.cap.micro()] {
                call.arg(amount >> 32).arg(amount & 0xffff_ffff);
            }
            let reply: Option<(bool, i64, i64)> = call.query_async(self).await?;
            let whole = |high: i64, low: i64| narrow((i128::from(high) << 32) + i128::from(low));
            Ok(reply.map(|(changed, high, low)| Outcome { spent: whole(high, low), changed }))
        })
    }
}
