//! Whether a spend would pass. Nothing here reserves or publishes.

use tab_client::v2::{Quote, Refused, SpendRequest};
use tab_core::{TabId, Usdc};
use tab_ledger::machine::{Caller, Judge, Rows, Standing, Verdict};

use super::Spender;
use super::answer::explained;
use super::order::Order;
use super::sellers::Asked;
use crate::{Actor, Fault};

impl Spender {
    /// Asks the seller's price and applies the rules.
    pub async fn quote(&self, request: SpendRequest, caller: Caller) -> Result<Quote, Fault> {
        let mut order = Order::read(request, (caller, Default::default()), &self.requests)?;
        let Standing { unasked, available } = self.authorize(&mut order).await?;
        let _admitted = self.throttle.admit(order.tab, &self.limits, self.host.now())?;
        let would_refuse = unasked.map(explained);
        let none =
            Quote { affordable: false, price: None, upto: false, seller: None, available, status: None, would_refuse };
        if none.would_refuse.is_some() {
            return Ok(none);
        }
        self.pause.check().await?;
        let (judge, upto) = match self.sellers.ask(&order).await? {
            Asked::Priced(priced) => (priced.judge(&order, self.host.now()), priced.is_upto()),
            Asked::Barred(_, refusal) => return Ok(Quote { would_refuse: Some(explained(refusal)), ..none }),
            Asked::Free(opened) => {
                let (affordable, status) = (opened.status.is_success(), Some(opened.status.as_u16()));
                return Ok(Quote { affordable, status, price: affordable.then_some(Usdc::ZERO), ..none });
            }
        };
        let quote = Quote { price: judge.purchase.price, upto, seller: Some(judge.purchase.seller), ..none };
        Ok(match self.assess(order.tab, judge).await? {
            Some((refused, available)) => Quote { available, would_refuse: Some(refused), ..quote },
            None => Quote { affordable: true, ..quote },
        })
    }

    /// The refusal that a purchase would get, with what the tab can spend. It fails as the spend would.
    pub(super) async fn assess(&self, tab: TabId, mut judge: Judge) -> Result<Option<(Refused, Usdc)>, Fault> {
        loop {
            match self.books.run(tab, Actor::Caller, judge.clone()).await? {
                Verdict::LookUp { is_listed } => self.look_up(&mut judge, is_listed).await,
                Verdict::Refused(refusal, available) => return Ok(Some((explained(refusal), available))),
                _ => break,
            }
        }
        let (limit, store) = (self.limits.exposure, &self.books.store);
        let elsewhere = if limit.is_some() { store.totals().await?.exposure } else { Usdc::ZERO };
        Rows { paused: self.pause.is_on().await?, elsewhere, ..Rows::default() }
            .gate(judge.purchase.price.unwrap_or_default(), limit)?;
        self.brake.check()?;
        self.check_float(tab, judge).await.map(|()| None)
    }
}
