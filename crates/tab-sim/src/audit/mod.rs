//! Whether the books are true.
//!
//! The auditor reads the topics as plain JSON and does its own sums, so a mistake in the fold that the gateway and
//! the verifier share cannot hide from it. Unlike the verifier, it also knows what callers, sellers and agents saw.

mod book;
mod debts;
mod meters;
mod money;
mod promises;
mod record;
mod refusals;
mod report;
mod seals;
mod team;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
pub use record::{Entry, Record, Transfer};
use tab_core::host::Clock;
use tab_core::{AccountId, TabId, Usdc};
use tab_localnet::USDC;
use tab_verify::{Export, Finding, Report, Scope};

use crate::outside::Base;
use crate::{Fault, Rig, lock};

const LEAST_PAYOUT: i64 = 10_000;
/// A payout that was withheld is tried again every ten minutes.
const PAYOUTS_WITHIN: Duration = Duration::from_secs(12 * 60);
/// After one of these, an agent may be asked twice for one payment, which is better than never.
const LOSE_CLAIMS: [Fault; 7] = [
    Fault::StoreFails,
    Fault::StoreFailsAfterCommit,
    Fault::StoreCommitsLate,
    Fault::SlowCall,
    Fault::StallAtWrite,
    Fault::ClockJumpAtWrite,
    Fault::ClockJump,
];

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

    /// The tabs that hold more than they keep, by the least payout or more, with that surplus.
    pub async fn surpluses(&self) -> Result<Vec<(AccountId, Usdc)>> {
        let mut surpluses = Vec::new();
        for tab in self.record().await?.books.into_keys() {
            let state = self.state(tab.parse::<TabId>()?).await?;
            surpluses.extend(state.tab.account().zip(Some(state.balance.saturating_sub(state.keep))));
        }
        surpluses.retain(|(_, surplus)| surplus.micro() >= LEAST_PAYOUT);
        Ok(surpluses)
    }

    /// Gives the gateways time to pay each surplus that can be paid. Returns the tabs that still have one.
    async fn await_payouts(&self) -> Result<Vec<AccountId>> {
        let limit = self.world.now() + PAYOUTS_WITHIN;
        loop {
            let (mut unpaid, float) = (Vec::new(), self.teller.balance(self.float().account).await?);
            for (tab, surplus) in self.surpluses().await? {
                if surplus <= float && self.teller.mirror().can_receive(tab, USDC).await? {
                    unpaid.push(tab);
                }
            }
            if unpaid.is_empty() || self.world.now() > limit {
                return Ok(unpaid);
            }
            self.rest().await?;
        }
    }

    async fn verify(&self, export: Option<String>) -> Result<Report> {
        let base = self.house.base.clone().map(|base| Base::reader(base, Arc::new(self.world.clone()))).transpose()?;
        Ok(match export.zip(base.clone()) {
            Some((export, base)) => {
                let scope = Scope { accept_lost: true, ..Scope::default() };
                tab_verify::verify_export(Export::open(export.as_bytes())?, (&*base, &self.world), &scope, drop).await?
            }
            None => {
                let base = base.map(|chain| (chain as _, &self.world as _));
                tab_verify::verify_with_chain(self.teller.mirror(), base, self.house.topics, true, drop).await?
            }
        })
    }

    /// What the verifier makes of the topics now, taking the gateway's word for what was lost.
    pub async fn verify_topics(&self) -> Result<Report> {
        self.verify(None).await
    }

    /// Audits a rig that is at rest, and runs the verifier on it. Its gateways are off afterwards.
    pub async fn audit(&self) -> Result<Audit> {
        let unpaid = self.await_payouts().await?;
        let (mut shown, rested_at) = (BTreeMap::new(), self.world.now());
        for tab in self.record().await?.books.into_keys() {
            let state = self.state(tab.parse::<TabId>()?).await?;
            shown.insert(tab, (state.balance.micro(), state.holds.micro()));
        }
        let (reported, keys) = (report::ask(self).await?, team::ask(self).await?);
        let export = if self.is_private() { Some(self.export().await?) } else { None };
        // By then every signature has expired, and the verifier excuses nothing as still on its way.
        self.machines.iter().for_each(|machine| machine.set_off(true));
        self.world.sleep(tab_verify::PATIENCE * 2).await;

        let (mut audit, record) = (Audit::default(), self.record().await?);
        let report = self.verify(export).await?;
        for Finding { check, detail, subject } in report.violations.into_iter().chain(report.unchecked) {
            audit.require(false, "verifier", || format!("{}: {detail}, at {subject:?}", check.as_str()));
        }
        for tab in unpaid {
            audit
                .require(false, "surplus_is_paid", || format!("the float can pay tab {tab} its surplus, and does not"));
        }
        let (diary, struck) = (lock(&self.diary), self.world.struck());
        let claims_held = !LOSE_CLAIMS.iter().any(|fault| struck.contains_key(fault));
        if self.is_sealed() {
            seals::check(&record, &diary, &mut audit);
        }
        report::check(&reported, &record, &mut audit);
        team::check(&record, &diary, (&keys, self.house.settings.window), &mut audit);
        meters::check(&record, &diary, &mut audit);
        money::check(&record, &diary, &mut audit);
        promises::check(&record, &diary, promises::Selling { charge: self.house.charge, claims_held }, &mut audit);
        for (tab, entries) in &record.books {
            debts::check(entries, rested_at, &mut audit);
            let (balance, shown) = (book::check(entries, &record, &mut audit), shown.get(tab));
            audit.require(shown == Some(&(balance, 0)), "gateway_shows_book", || {
                format!("tab {tab} adds up to {balance}, and the gateway shows a balance and holds of {shown:?}")
            });
        }
        Ok(Audit { record, ..audit })
    }
}
