//! Whether the books are true.
//!
//! The auditor reads the topics as plain JSON and does its own sums, so a mistake in the fold that the gateway and
//! the verifier share cannot hide from it. Unlike the verifier, it also knows what callers, sellers and agents saw.

mod book;
mod money;
mod promises;
mod record;

use std::collections::BTreeMap;

use anyhow::Result;
pub use record::{Entry, Record, Transfer};
use tab_core::host::Clock;
use tab_verify::Finding;

use crate::{Rig, lock};

/// A check that does not hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// Its name.
    pub check: &'static str,
    /// What is wrong.
    pub detail: String,
}

/// What an audit read and found.
#[derive(Debug, Default)]
pub struct Audit {
    /// What the ledger holds.
    pub record: Record,
    /// What is wrong with it.
    pub failures: Vec<Failure>,
}

impl Audit {
    pub(crate) fn require(&mut self, holds: bool, check: &'static str, detail: impl FnOnce() -> String) {
        if !holds {
            self.failures.push(Failure { check, detail: detail() });
        }
    }
}

impl Rig {
    /// What the ledger holds now.
    pub async fn record(&self) -> Result<Record> {
        Record::read(self).await
    }

    /// Audits a rig that is at rest, and runs the verifier on it. Its gateways are off afterwards.
    pub async fn audit(&self) -> Result<Audit> {
        let mut shown = BTreeMap::new();
        for tab in self.record().await?.books.into_keys() {
            let state = self.state(tab.parse()?).await?;
            shown.insert(tab, (state.balance.micro(), state.holds.micro()));
        }
        // By then every signature has expired, and the verifier excuses nothing as still on its way.
        self.machines.iter().for_each(|machine| machine.set_off(true));
        self.world.sleep(tab_verify::PATIENCE * 2).await;

        let (mut audit, record) = (Audit::default(), self.record().await?);
        let report = tab_verify::verify(self.teller.mirror(), self.house.settings.topics, drop).await?;
        for Finding { check, detail, subject } in report.violations.into_iter().chain(report.unchecked) {
            audit.require(false, "verifier", || format!("{}: {detail}, at {subject:?}", check.as_str()));
        }
        let diary = lock(&self.diary);
        money::check(&record, &diary, &mut audit);
        promises::check(&record, &diary, &mut audit);
        for (tab, entries) in &record.books {
            let (balance, shown) = (book::check(entries, &record, &mut audit), shown.get(tab));
            audit.require(shown == Some(&(balance, 0)), "gateway_shows_book", || {
                format!("tab {tab} adds up to {balance}, and the gateway shows a balance and holds of {shown:?}")
            });
        }
        Ok(Audit { record, ..audit })
    }
}
