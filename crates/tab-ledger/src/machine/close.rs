//! Closing a tab's window: its settlement, its payout and its new score.

use std::time::Duration;

use tab_core::words::{Cause, Outcome};
use tab_core::{AccountId, Timestamp, TransactionId, Usdc};
use tab_scoring::Fact;

use super::{Command, Draft, Effect, Error, Examined, Hindrance, Needs, State};
use crate::{Body, Ceiling, MessageError, Settlement, Weight};

/// A payout that the house cannot make is tried again ever more slowly, down to once in this long.
const SLOWEST_RETRY: Duration = Duration::from_secs(600);

/// Publishes whatever is due. With no findings, it does so only if it needs none.
pub struct Close(pub Option<Findings>);

/// How far a close got.
#[derive(Debug)]
pub enum Closing {
    Done,
    Ask(Inquiry),
}

/// What a close needs from outside the tab.
#[derive(Debug)]
pub struct Inquiry {
    /// The payers to look at, with what was last seen of each.
    pub payers: Vec<(AccountId, Option<Examined>)>,
    /// Whether the settlement is clean, and may pay out or raise the ceiling.
    pub solvency: bool,
    /// A debt looks missed, unless a deposit that the chain has yet to show paid it by this time.
    pub missed_at: Option<Timestamp>,
}

/// What was found out. Parts may be missing, since the mirror may be down.
pub struct Findings {
    /// The payers that were looked at, with their ancestry.
    pub payers: Vec<(AccountId, Examined, Vec<Fact>)>,
    pub solvency: Option<Solvency>,
    /// Every deposit up to this time has its credit.
    pub deposits_sure_to: Timestamp,
    pub payout: TransactionId,
}

/// Whether the house can pay a tab.
#[derive(Clone, Copy, Debug)]
pub struct Solvency {
    pub float: Usdc,
    pub can_receive: bool,
}

impl Solvency {
    fn hindrance(self, payout: Usdc) -> Option<Hindrance> {
        if self.can_receive {
            (self.float < payout).then_some(Hindrance::FloatShort)
        } else {
            Some(Hindrance::CannotReceive)
        }
    }
}

impl Command for Close {
    type Answer = Closing;

    fn needs(&self) -> Needs {
        Needs { span: true, ..Needs::default() }
    }

    fn run(&self, draft: &mut Draft) -> Result<Closing, Error> {
        if !draft.state.refusals.counted.is_empty() {
            draft.flush_refusals()?;
        }
        // A migration wakes every tab, and storing it anew says when it is really due.
        if draft.state.v < State::VERSION {
            draft.push(Effect::ReviewAt(draft.state.review.due));
        }
        let (now, findings) = (draft.now, self.0.as_ref());
        let has_come = |time: Option<Timestamp>| time.is_some_and(|time| time <= now);
        let (must, may_pay) = (has_come(draft.state.next_close()), has_come(draft.state.next_payout()));
        if !must && !may_pay {
            return Ok(Closing::Done);
        }
        // A close that publishes nothing still says when the next is due, and a clock that is ahead would put that off.
        draft.check_clock(now)?;
        if may_pay {
            draft.adopt_rules()?;
        }
        let settlement = draft.book().settlement(now).map_err(|error| Error::Book(draft.last_i + 1, error))?;
        let mut settlement = settlement.filter(|_| may_pay || has_come(draft.book().next_settlement()));
        let is = |outcome| settlement.is_some_and(|settlement| settlement.outcome == outcome);
        let missed_at = draft.book().debt_due().filter(|_| is(Outcome::Missed));
        if findings.is_none_or(|findings| Some(findings.deposits_sure_to) < missed_at) {
            let pays = settlement.is_some_and(|settlement| settlement.paid.is_positive());
            let solvency = pays || (is(Outcome::Clean) && !draft.span.flows.is_empty());
            let payers = if must { draft.span.doubtful_payers(now) } else { Vec::new() };
            if missed_at.is_some() || solvency || !payers.is_empty() {
                return Ok(Closing::Ask(Inquiry { payers, solvency, missed_at }));
            }
        }

        for (payer, examined, facts) in findings.iter().flat_map(|findings| &findings.payers) {
            draft.learn(facts)?;
            draft.push(Effect::Examine((*payer).into(), *examined));
        }
        let solvency = findings.and_then(|findings| findings.solvency);
        // A settlement that only pays out is published only if it can.
        if may_pay
            && settlement.take_if(|only| solvency.is_none_or(|house| house.hindrance(only.paid).is_some())).is_some()
        {
            let window = Duration::from_secs(draft.book().terms().win);
            draft.push(Effect::RetryPayoutAt(now + now.since(draft.book().last_ts()).max(window).min(SLOWEST_RETRY)));
        }
        if let Some(settlement) = settlement {
            settle(draft, settlement, findings)?;
        }
        let cause = settlement.and_then(|settlement| match settlement.outcome {
            Outcome::Clean => Some(Cause::CleanSettlement),
            Outcome::Missed => Some(Cause::MissedSettlement),
            Outcome::Carried => None,
        });
        review(draft, cause, must && solvency.is_some()).map(|()| Closing::Done)
    }
}

/// If the mirror could not say whether the house can pay, it tries: a payout that fails is repaired.
fn settle(draft: &mut Draft, mut settlement: Settlement, findings: Option<&Findings>) -> Result<(), Error> {
    if let Some(Findings { solvency, payout, .. }) = findings.filter(|_| settlement.paid.is_positive()) {
        if let Some(hindrance) = solvency.and_then(|house| house.hindrance(settlement.paid)) {
            draft.push(Effect::Withhold(draft.window(), settlement.paid, hindrance));
            settlement = settlement.withheld();
        } else {
            // An id from the future could be neither sent nor ruled out until then.
            draft.check_clock(payout.valid_start)?;
            draft.push(Effect::Gate(draft.rows.gate(Usdc::ZERO, None)?));
            settlement.tx = Some(*payout);
        }
    }
    draft.emit(Body::Settlement(settlement)).map(drop)
}

/// Publishes the weights and the ceiling that the span now gives, where they have changed.
pub(super) fn review(draft: &mut Draft, cause: Option<Cause>, may_grow: bool) -> Result<(), Error> {
    draft.catch_up()?;
    let (span, now) = (&draft.span, draft.now);
    // A payer that could not be looked at may be the agent itself, so an outage raises no ceiling.
    let grow = may_grow && span.flows.keys().all(|payer| span.examined.contains_key(payer));
    let score = span.score(draft.book(), &draft.state.graph, now);
    let weights = span.weights.changes(&score);
    let reweighed = weights.iter().any(|Weight { cp, att, .. }| span.weights.has(*cp, *att));
    let cause = cause.unwrap_or(if reweighed { Cause::GraphChange } else { Cause::RevenueChange });
    for weight in weights {
        draft.emit(Body::Weight(weight))?;
    }

    let (state, figures) = (&*draft.state, |ceiling: &Ceiling| (ceiling.ceil, ceiling.bind, ceiling.inputs));
    let next = state.book.next_ceiling(state.book.inputs(&score), grow, cause).map_err(MessageError::from)?;
    let enters = state.review.last_flow_window == Some(draft.window()) && state.has_revenue(now);
    let due = draft.span.next_change(state.book.terms(), &state.graph, enters, now);
    if state.book.published_ceiling().map(figures) != Some(figures(&next)) {
        draft.emit(Body::Ceiling(next))?;
    }
    draft.push(Effect::ReviewAt(due));
    Ok(())
}
