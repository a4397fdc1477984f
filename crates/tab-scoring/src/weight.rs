//! What each payer's revenue counts for.

use std::collections::BTreeMap;

use tab_core::words::Reason;
use tab_core::{AccountId, Address, Bp, Timestamp, Usdc};

use crate::Graph;
use crate::model::{CONCENTRATED_OVER, RECIPROCAL_FROM, YOUNG_FOR, factor};

/// The money that passed between a tab and one counterparty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flow {
    /// Received for deliveries that the gateway saw.
    pub attested: Usdc,
    /// Received otherwise.
    pub unattested: Usdc,
    /// Paid to it.
    pub paid: Usdc,
}

impl Flow {
    /// All that was received.
    pub fn received(&self) -> Usdc {
        self.attested.saturating_add(self.unattested)
    }

    /// Adds another flow to this one.
    pub fn add(&mut self, other: Self) {
        self.attested = self.attested.saturating_add(other.attested);
        self.unattested = self.unattested.saturating_add(other.unattested);
        self.paid = self.paid.saturating_add(other.paid);
    }

    /// Takes out a flow that was added.
    pub fn remove(&mut self, other: Self) {
        self.attested = self.attested.saturating_sub(other.attested);
        self.unattested = self.unattested.saturating_sub(other.unattested);
        self.paid = self.paid.saturating_sub(other.paid);
    }
}

/// A payer's attested or unattested revenue, weighed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    /// Who paid.
    pub payer: Address,
    /// Which of its two rows this is.
    pub attested: bool,
    /// The revenue before weighing.
    pub revenue: Usdc,
    /// The payer's share of the revenue from payers that are not blocked.
    pub share: Bp,
    /// The reasons, in order.
    pub why: Vec<Reason>,
}

impl Row {
    /// The weight that the reasons give.
    pub fn weight(&self) -> Bp {
        weight_of(&self.why)
    }
}

/// Applies each reason's factor in turn, truncating at each step.
pub fn weight_of(reasons: &[Reason]) -> Bp {
    let apply = |weight: u32, reason: &Reason| weight * u32::from(factor(*reason).0) / u32::from(Bp::WHOLE.0);
    Bp(u16::try_from(reasons.iter().fold(u32::from(Bp::WHOLE.0), apply)).unwrap_or_default())
}

/// Compares `part` with `share` of `whole`, exactly.
fn against_share(part: Usdc, share: Bp, whole: Usdc) -> std::cmp::Ordering {
    let scaled = |amount: Usdc, rate: Bp| i128::from(amount.micro()) * i128::from(rate.0);
    scaled(part, Bp::WHOLE).cmp(&scaled(whole, share))
}

/// A span's revenue, weighed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Score {
    /// One or two rows for each payer, in order of payer.
    pub rows: Vec<Row>,
}

impl Score {
    /// Weighs the flows of a span as of `now`. `sole` says whether a payer has paid nobody else lately.
    pub fn weigh(
        tab: AccountId,
        graph: &Graph,
        flows: &BTreeMap<Address, Flow>,
        sole: impl Fn(Address) -> bool,
        now: Timestamp,
    ) -> Self {
        let payers = flows.iter().filter(|(_, flow)| flow.received().is_positive());
        let payers: Vec<_> =
            payers.map(|(payer, flow)| (*payer, flow, reasons(tab, graph, *payer, flow, sole(*payer), now))).collect();
        let counted = |flow: &Flow, why: &[Reason]| if weight_of(why) == Bp(0) { Usdc::ZERO } else { flow.received() };
        let total = payers.iter().fold(Usdc::ZERO, |sum, (_, flow, why)| sum.saturating_add(counted(flow, why)));

        let mut rows = Vec::new();
        for (payer, flow, mut why) in payers {
            let counted = counted(flow, &why);
            if against_share(counted, CONCENTRATED_OVER, total).is_gt() {
                why.push(Reason::Concentrated);
                why.sort_unstable();
            }
            let share = (i128::from(counted.micro()) * i128::from(Bp::WHOLE.0)).checked_div(total.micro().into());
            let share = Bp(share.and_then(|share| share.try_into().ok()).unwrap_or_default());
            for (attested, revenue) in [(true, flow.attested), (false, flow.unattested)] {
                let last =
                    if attested { why.is_empty().then_some(Reason::Independent) } else { Some(Reason::Unattested) };
                if revenue.is_positive() {
                    rows.push(Row { payer, attested, revenue, share, why: why.iter().copied().chain(last).collect() });
                }
            }
        }
        Self { rows }
    }

    /// The weighted total of the attested or the unattested rows, each truncated.
    pub fn revenue(&self, attested: bool) -> Usdc {
        let rows = self.rows.iter().filter(|row| row.attested == attested);
        rows.fold(Usdc::ZERO, |sum, row| sum.saturating_add(row.weight().of(row.revenue)))
    }

    /// How many payers have attested revenue with some weight.
    pub fn attested_payers(&self) -> usize {
        self.rows.iter().filter(|row| row.attested && row.weight() > Bp(0)).count()
    }
}

/// The reasons that depend on this payer alone.
fn reasons(tab: AccountId, graph: &Graph, payer: Address, flow: &Flow, sole: bool, now: Timestamp) -> Vec<Reason> {
    let account = payer.hedera();
    let fact = account.and_then(|account| graph.fact(account));
    let applies = [
        (Reason::FundedByAgent, account.is_some_and(|payer| graph.descends(payer, tab))),
        (Reason::CommonFunder, account.is_some_and(|payer| graph.shares_funder(tab, payer))),
        (Reason::SoleCounterparty, sole),
        (Reason::SharedFundingRoot, account.is_some_and(|payer| graph.shares_ancestor(tab, payer))),
        (Reason::YoungAccount, fact.and_then(|fact| fact.born).is_none_or(|born| now.since(born) < YOUNG_FOR)),
        (Reason::ReciprocalFlow, against_share(flow.paid, RECIPROCAL_FROM, flow.received()).is_ge()),
        (Reason::UnverifiedFunding, fact.and_then(|fact| fact.by).is_none()),
    ];
    applies.into_iter().filter_map(|(reason, applies)| applies.then_some(reason)).collect()
}
