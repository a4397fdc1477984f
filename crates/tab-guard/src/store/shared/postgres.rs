//! PostgreSQL, where a function does the work.

use tab_core::Usdc;
use tab_core::host::BoxFuture;
use tab_postgres::Pool;

use super::worker::{Answer, Connection, Failure, Outcome, Query, Server};

impl Server for tab_postgres::Server {
    fn connect(&self) -> BoxFuture<'_, Result<Box<dyn Connection>, Failure>> {
        Box::pin(async move {
            let pool = Pool::new(self, 1, "tab_guard")?;
            pool.migrate(&[include_str!("spend.sql")]).await?;
            Ok(Box::new(pool) as _)
        })
    }
}

impl Connection for Pool {
    fn run<'a>(&'a mut self, query: &'a Query) -> BoxFuture<'a, Answer> {
        Box::pin(async move {
            let Query { action, agent, amount, window_ms, cap, creates } = query;
            let (action, amount, cap) = (action.name(), amount.micro(), cap.micro());
            let sql = "SELECT changed, spent FROM step($1, $2, $3, $4, $5, $6)";
            let rows = self.query(sql, &[&action, agent, creates, window_ms, &amount, &cap]).await?;
            let row = rows.first().ok_or("its function gave no row")?;
            let (changed, spent): (bool, Option<i64>) = (row.try_get(0)?, row.try_get(1)?);
            Ok(spent.map(|spent| Outcome { spent: Usdc::from_micro(spent), changed }))
        })
    }
}
