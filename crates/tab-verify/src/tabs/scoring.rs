//! One tab's weights and ceilings, worked out again from its receipts and facts.

use tab_core::words::Reason;
use tab_core::{Address, Bp, Timestamp, Usdc};
use tab_ledger::{Body, Book, Ceiling, FlowLog, Message, Weight, Weights};
use tab_scoring::{Graph, Row, Score, model, weight_of};

use crate::ceilings::check_figures;
use crate::findings::{Findings, Place, differences};
use crate::{Check, PATIENCE};

#[derive(Default)]
pub(super) struct Scoring {
    pub graph: Graph,
    flows: FlowLog,
    weights: Weights,
    /// The score, and the window that it is for. Receipts do not change it: only closed windows are scored.
    score: Option<(u64, Score)>,
    /// The ceiling that this score gave, until a settlement or a `register`.
    figure: Option<Usdc>,
    /// The weights of one review. They are checked together, since a later one can change an earlier one's share.
    review: Vec<(Weight, Place)>,
}

/// What follows the weights of a review.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sequel {
    /// Its ceiling, so it is whole.
    Ceiling,
    /// The cut, so the rest may be on its way.
    Cut,
    Other,
}

/// The order of a score's rows, and so of a review's weights.
fn rank(payer: Address, attested: bool) -> (Address, bool) {
    (payer, !attested)
}

fn row_of<'a>(score: &'a Score, weight: &Weight) -> Option<&'a Row> {
    let found = score.rows.binary_search_by_key(&rank(weight.cp, weight.att), |row| rank(row.payer, row.attested));
    score.rows.get(found.ok()?)
}

impl Scoring {
    /// Works the score out, unless it is known for the window of `ts`.
    fn refresh(&mut self, book: &Book, ts: Timestamp) -> (&Score, &Weights) {
        let window = book.terms().window(ts);
        self.score.take_if(|(scored, _)| *scored != window);
        let (_, score) = self.score.get_or_insert_with(|| {
            self.figure = None;
            let flows = self.flows.totals(book.terms().scored_windows(ts));
            (window, book.score(&self.graph, &flows, |payer| self.weights.is_sole(payer), ts))
        });
        (score, &self.weights)
    }

    /// Checks the weights so far, unless `next` is one more of the same review.
    pub fn before(&mut self, next: &Message, book: &Book, findings: &mut Findings) {
        let Some((last, _)) = self.review.last() else { return };
        let follows = |weight: &Weight| rank(weight.cp, weight.att) > rank(last.cp, last.att);
        match &next.body {
            Body::Weight(weight) if next.ts == book.last_ts() && follows(weight) => {}
            Body::Ceiling(_) if next.ts == book.last_ts() => self.check_review(book, Sequel::Ceiling, findings),
            _ => self.check_review(book, Sequel::Other, findings),
        }
    }

    /// Checks the weights that the cut fell among, or just after.
    pub fn finish(&mut self, book: &Book, findings: &mut Findings) {
        self.check_review(book, Sequel::Cut, findings);
    }

    /// Takes a message that has been booked.
    pub fn record(&mut self, message: &Message, place: Place) {
        self.flows.record(message);
        match &message.body {
            Body::Fact(fact) if self.graph.fact(fact.acct) != Some(fact) => {
                self.graph.learn(*fact);
                self.score = None;
            }
            Body::Weight(weight) => {
                if self.weights.is_sole(weight.cp) != weight.why.contains(&Reason::SoleCounterparty) {
                    self.score = None;
                }
                self.weights.record(weight);
                self.review.push((weight.clone(), place));
            }
            Body::Settlement(_) | Body::Register(_) => self.figure = None,
            _ => {}
        }
    }

    fn check_review(&mut self, book: &Book, sequel: Sequel, findings: &mut Findings) {
        let (review, check, mut extremes) = (std::mem::take(&mut self.review), Check::WeightFollowsReasons, None);
        let Some(last) = review.last().map(|(weight, _)| weight.cp) else { return };
        for (weight, place) in review {
            if weight.model != model::NAME {
                unknown_model(check, &weight.model, place, findings);
                continue;
            }
            let Some(row) = row_of(self.refresh(book, book.last_ts()).0, &weight) else {
                findings.violation(check, place, format_args!("the span has no such revenue from {}", weight.cp));
                continue;
            };
            let (bp, why) = (row.weight(), row.why.clone());
            let expected = Weight { bp, why, block: bp == Bp(0), rev: row.revenue, share: row.share, ..weight.clone() };
            if weight == expected {
                continue;
            }
            let detail = differences(&weight, &expected);
            if sequel == Sequel::Ceiling || !differs_only_by_share(&weight, &expected) {
                findings.violation(check, place, detail);
                continue;
            }
            if sequel == Sequel::Cut && findings.report.as_of < place.consensus + PATIENCE {
                findings.pending(check, place, detail);
                continue;
            }
            // A database that is lost takes the rest of a review with it. No ceiling passes until the weights are right.
            let extremes = extremes.get_or_insert_with(|| [false, true].map(|sole| self.score_if(book, last, sole)));
            let [least, most] = extremes.each_ref().map(|score| row_of(score, &weight).map(|row| row.share));
            if weight.share == expected.share || !(least..=most).contains(&Some(weight.share)) {
                findings.violation(check, place, detail);
            }
        }
    }

    /// The score if each payer after `last` buys from this tab alone, or if none does.
    fn score_if(&mut self, book: &Book, last: Address, are_sole: bool) -> Score {
        let flows = self.flows.totals(book.terms().scored_windows(book.last_ts()));
        let is_sole = |payer| if payer > last { are_sole } else { self.weights.is_sole(payer) };
        book.score(&self.graph, &flows, is_sole, book.last_ts())
    }

    /// What the ceiling in force should have shrunk to, if it should have.
    pub fn overdue_shrink(&mut self, book: &Book, ts: Timestamp) -> Option<Usdc> {
        // No score takes a tab that is not in default below its floor.
        if book.ceiling() <= book.terms().lowest_ceiling() && !book.standing().defaulted {
            return None;
        }
        self.refresh(book, ts);
        let (_, score) = self.score.as_ref()?;
        let figure = *self.figure.get_or_insert_with(|| book.inputs(score).ceiling().0);
        (figure < book.ceiling()).then_some(figure)
    }

    /// Checks a ceiling before it is booked.
    pub fn check_ceiling(&mut self, ceiling: &Ceiling, book: &Book, ts: Timestamp, place: Place, out: &mut Findings) {
        if ceiling.model != model::NAME {
            return unknown_model(Check::CeilingRecomputed, &ceiling.model, place, out);
        }
        let (score, weights) = self.refresh(book, ts);
        if let Some(Weight { cp, .. }) = weights.changes(score).first() {
            let detail = format_args!("the weight of {cp} has changed, and must be published first");
            out.violation(Check::WeightFollowsReasons, place, detail);
        }
        let inputs = book.inputs(score);
        if ceiling.inputs != inputs {
            out.violation(Check::InputsFollowReceipts, place, differences(&ceiling.inputs, &inputs));
        }

        let held = match book.next_ceiling(ceiling.inputs, false, ceiling.cause) {
            Ok(held) => held,
            Err(error) => return out.unchecked(Check::CeilingRecomputed, place, error),
        };
        let (ceil, figure) = (ceiling.ceil, held.computed.unwrap_or(held.ceil));
        if !check_figures(ceil, ceiling.computed, figure, ceiling.hash == held.hash, place.into(), out) {
            return;
        }
        if ceiling.bind != held.bind {
            let detail = format_args!("bind is {} and should be {}", ceiling.bind, held.bind);
            out.violation(Check::CeilingRecomputed, place, detail);
        } else if ceil < held.ceil {
            out.violation(Check::CeilingRecomputed, place, format_args!("ceil is {ceil} and should be {}", held.ceil));
        } else if ceil > held.ceil && !book.may_grow() {
            let detail = format_args!("it grows to {ceil} with no clean settlement, and should stay at {}", held.ceil);
            out.violation(Check::GrowthWaits, place, detail);
        }
    }
}

/// Whether another payer's weight, later in the same review, could explain the difference.
fn differs_only_by_share(published: &Weight, expected: &Weight) -> bool {
    let own = |weight: &Weight| -> Vec<Reason> {
        weight.why.iter().copied().filter(|why| !matches!(why, Reason::Concentrated | Reason::Independent)).collect()
    };
    let follows = published.bp == weight_of(&published.why) && published.block == expected.block;
    follows && published.rev == expected.rev && own(published) == own(expected)
}

fn unknown_model(check: Check, name: &str, place: Place, findings: &mut Findings) {
    findings.unchecked(check, place, format_args!("its model is {name:?}, and this program knows {}", model::NAME));
}
