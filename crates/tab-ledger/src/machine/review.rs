//! What a tab's score is worked out from, and when that next changes by itself.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tab_core::chain::with_ancestry;
use tab_core::{AccountId, Address, Timestamp};
use tab_scoring::model::{SOLE_LOOKBACK, YOUNG_FOR};
use tab_scoring::{Flow, Graph, Score};

use crate::{Book, Terms, Weights};

/// How many payers that were seen to pay nobody else are looked at again in one close.
const MOST_REVISITS: usize = 100;

/// What the mirror showed of a payer's other payments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Examined {
    /// How far its history was read.
    pub through: Timestamp,
    /// Its last payment to anybody but this tab.
    pub last_elsewhere: Option<Timestamp>,
}

impl Examined {
    fn is_sole(self) -> bool {
        self.last_elsewhere.is_none_or(|last| last + SOLE_LOOKBACK <= self.through)
    }
}

/// What the engine needs to score a span.
#[derive(Clone, Debug, Default)]
pub struct Span {
    /// The totals with each counterparty that paid the tab something.
    pub flows: BTreeMap<Address, Flow>,
    /// The earliest window that adds to those totals.
    pub first_window: Option<u64>,
    pub weights: Weights,
    pub examined: BTreeMap<Address, Examined>,
}

impl Span {
    /// The score. A payer that was never looked at keeps what its last weight said.
    pub(super) fn score(&self, book: &Book, graph: &Graph, now: Timestamp) -> Score {
        let sole = |payer| self.examined.get(&payer).map_or_else(|| self.weights.is_sole(payer), |seen| seen.is_sole());
        book.score(graph, &self.flows, sole, now)
    }

    /// The payers that were never looked at, then those with no recent payment elsewhere, longest unseen first.
    pub(super) fn doubtful_payers(&self, now: Timestamp) -> Vec<(AccountId, Option<Examined>)> {
        let payers =
            self.flows.keys().filter_map(|payer| Some((with_ancestry(*payer)?, self.examined.get(payer).copied())));
        let mut open: Vec<_> =
            payers.filter(|(_, last)| last.is_none_or(|last| Examined { through: now, ..last }.is_sole())).collect();
        open.sort_by_key(|(_, last)| last.map(|last| last.through));
        open.truncate(open.partition_point(|(_, last)| last.is_none()) + MOST_REVISITS);
        open
    }

    /// The first window in which time alone changes the score. With `enters`, this window has flows that will count.
    pub(super) fn next_change(&self, terms: &Terms, graph: &Graph, enters: bool, now: Timestamp) -> Option<Timestamp> {
        let window = terms.window(now);
        let leaves = self.first_window.map(|first| first.saturating_add(terms.span));
        let born = self.flows.keys().filter_map(|payer| graph.fact(with_ancestry(*payer)?)?.born);
        let grown = born.map(|born| born + YOUNG_FOR).filter(|grown| *grown > terms.start_of(window));
        let forgotten = self.examined.values().filter_map(|examined| Some(examined.last_elsewhere? + SOLE_LOOKBACK));
        let times = grown.chain(forgotten.filter(|time| *time > now));
        // Each of these is the last window before its change.
        let last = times
            .map(|time| terms.window(time - Duration::from_nanos(1)))
            .chain(enters.then_some(window))
            .chain(leaves);
        last.min().map(|last| terms.start_of(last.max(window) + 1))
    }
}
