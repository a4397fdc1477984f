//! Closing a tab's window: its settlement, its new score, and its payout.

mod payers;
mod payout;
mod review;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join;
use futures_util::{StreamExt, stream};
pub(crate) use review::review;
use tab_core::words::{Cause, Outcome};
use tab_core::{AccountId, Timestamp, Usdc};
use tab_ledger::{Body, Settlement};

use self::payers::{Finding, Question};
use self::payout::Means;
use crate::alerts::Event;
use crate::books::{Draft, Needs, Snapshot};
use crate::jobs::For;
use crate::{Fault, Gateway};

const TABS_AT_ONCE: usize = 32;
/// How long the job may spend at the mirror for one tab. What it does not get to waits for the next close.
const JOB_PATIENCE: Duration = Duration::from_secs(20);
const DEPOSITS_POLL: Duration = Duration::from_millis(250);
/// A payout that the house cannot make is tried again ever more slowly, down to once in this long.
const SLOWEST_RETRY: Duration = Duration::from_secs(600);

/// What a close needs from outside the tab.
struct Questions {
    payers: Vec<Question>,
    /// The settlement is clean, and may pay out or raise the ceiling.
    means: bool,
    /// A debt looks missed, unless a deposit that the mirror has yet to show paid it by this time.
    missed_at: Option<Timestamp>,
}

/// What was found out. Each part may be missing, since the mirror may be down.
struct Findings {
    payers: Vec<Finding>,
    means: Option<Means>,
    deposits_sure_to: Timestamp,
}

enum Closing {
    Done,
    Ask(Questions),
    /// A debt looks missed, but a deposit that the mirror has yet to show may have paid it.
    AwaitsDeposits,
}

/// Publishes whatever is due. With no findings, it does so only if it needs none.
fn close(draft: &mut Draft, findings: Option<&Findings>) -> Result<Closing, Fault> {
    if !draft.snapshot().refusals.counted.is_empty() {
        draft.flush_refusals()?;
    }
    // A migration wakes every tab, and storing it anew says when it is really due.
    if draft.snapshot().v < Snapshot::VERSION {
        draft.snapshot_mut();
    }
    let now = draft.now;
    let has_come = |time: Option<Timestamp>| time.is_some_and(|time| time <= now);
    let (must, may_pay) = (has_come(draft.snapshot().next_close()), has_come(draft.snapshot().next_payout()));
    if !must && !may_pay {
        return Ok(Closing::Done);
    }
    // A close that publishes nothing still says when the next is due, and a clock that is ahead would put that off.
    draft.gateway.ledger_clock.check(now)?;
    if may_pay {
        draft.adopt_rules()?;
    }
    let mut settlement = draft.book().settlement(now)?.filter(|_| may_pay || has_come(draft.book().next_settlement()));
    let is = |outcome| settlement.is_some_and(|settlement| settlement.outcome == outcome);
    let missed_at = draft.book().debt_due().filter(|_| is(Outcome::Missed));
    if findings.is_none() {
        let pays = settlement.is_some_and(|settlement| settlement.paid.is_positive());
        let may_grow = is(Outcome::Clean) && !draft.span().flows.is_empty();
        let payers = if must { payers::questions(draft) } else { Vec::new() };
        if missed_at.is_some() || pays || may_grow || !payers.is_empty() {
            return Ok(Closing::Ask(Questions { payers, means: pays || may_grow, missed_at }));
        }
    }
    if findings.map(|findings| findings.deposits_sure_to) < missed_at {
        return Ok(Closing::AwaitsDeposits);
    }

    for finding in findings.iter().flat_map(|findings| &findings.payers) {
        draft.learn(&finding.facts)?;
        draft.note_examined(finding.payer.into(), finding.examined);
    }
    let means = findings.and_then(|findings| findings.means);
    // A settlement that only pays out is published only if it can.
    if may_pay && settlement.take_if(|only| means.is_none_or(|means| means.obstacle(only.paid).is_some())).is_some() {
        let window = Duration::from_secs(draft.book().terms().win);
        draft.snapshot_mut().payout_retry =
            Some(now + now.since(draft.book().last_ts()).max(window).min(SLOWEST_RETRY));
    }
    if let Some(settlement) = settlement {
        settle(draft, settlement, means)?;
    }
    let outcome = settlement.map(|settlement| settlement.outcome);
    let cause = match outcome {
        Some(Outcome::Clean) => Some(Cause::CleanSettlement),
        Some(Outcome::Missed) => Some(Cause::MissedSettlement),
        Some(Outcome::Carried) | None => None,
    };
    // A payer that could not be looked at may be the agent itself, so an outage raises no ceiling.
    let grow = must && means.is_some() && payers::all_examined(draft);
    review(draft, cause, grow).map(|()| Closing::Done)
}

/// If the mirror could not say whether the house can pay, it tries: a payout that fails is repaired.
fn settle(draft: &mut Draft, mut settlement: Settlement, means: Option<Means>) -> Result<(), Fault> {
    if settlement.paid.is_positive() {
        match means.and_then(|means| means.obstacle(settlement.paid)) {
            None => {
                // The id is dated by a later reading of the clock than the draft's. One from the future could
                // be neither sent nor ruled out until then.
                let id = draft.gateway.parts.nodes.new_id();
                draft.gateway.ledger_clock.check(id.valid_start)?;
                settlement.tx = Some(id);
            }
            Some(obstacle) => {
                draft.raise(Event::payout_withheld(draft.book().tab(), settlement.paid, draft.window(), obstacle));
                settlement.paid = Usdc::ZERO;
            }
        }
    }
    draft.emit(Body::Settlement(settlement)).map(drop)
}

impl Gateway {
    /// One tab that fails does not hold up the others. The last fault is returned.
    pub(crate) async fn close_due_tabs(self: &Arc<Self>) -> Result<(), Fault> {
        if self.check_not_paused().await.is_err() {
            return Ok(());
        }
        let due = self.parts.store.due_tabs(self.now()).await?;
        let closes = stream::iter(due).map(|tab| Arc::clone(self).close(tab, JOB_PATIENCE, For::Job));
        closes.buffer_unordered(TABS_AT_ONCE).fold(Ok(()), |so_far, next| std::future::ready(next.and(so_far))).await
    }

    /// Closes a tab that the job has not got to yet. Returns false if it still awaits deposits after `patience`.
    pub(crate) async fn close_for_spend(self: &Arc<Self>, tab: AccountId, patience: Duration) -> Result<bool, Fault> {
        let closing = async {
            let _alone = self.closing.lock(tab).await;
            while !Arc::clone(self).close(tab, self.limits().lookup_timeout, For::Caller).await? {
                self.sleep(DEPOSITS_POLL).await;
            }
            Ok(true)
        };
        self.within(patience + self.limits().lookup_timeout, closing).await.unwrap_or(Ok(false))
    }

    /// Returns whether nothing is due any more.
    async fn close(self: Arc<Self>, tab: AccountId, patience: Duration, whose: For) -> Result<bool, Fault> {
        let needs = Needs::span().on_behalf(whose);
        let Closing::Ask(questions) = self.change(tab, needs.clone(), |draft| close(draft, None)).await? else {
            return Ok(true);
        };
        let deposits_sure_to = self.deposits_sure_to().await?;
        if Some(deposits_sure_to) < questions.missed_at {
            return Ok(false);
        }
        let means = async { if questions.means { self.within(patience, self.means(tab)).await?.ok() } else { None } };
        let (means, payers) = join(means, self.examine(tab, &questions.payers, patience)).await;
        let findings = Findings { payers, means, deposits_sure_to };
        Ok(matches!(self.change(tab, needs, move |draft| close(draft, Some(&findings))).await?, Closing::Done))
    }
}
