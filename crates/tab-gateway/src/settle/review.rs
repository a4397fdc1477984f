//! The engine: publishes the weights and the ceiling that a tab's span now gives.

use tab_core::words::Cause;
use tab_core::{Address, Timestamp};
use tab_ledger::{Body, Weight};
use tab_scoring::model::{SOLE_LOOKBACK, YOUNG_FOR};

use crate::books::Draft;
use crate::{Code, Fault};

/// Publishes only what has changed. The draft must have its span.
pub(crate) fn review(draft: &mut Draft, cause: Option<Cause>, grow: bool) -> Result<(), Fault> {
    let span = draft.span();
    let sole = |payer: Address| match span.examined.get(&payer) {
        Some(examined) => examined.is_sole(),
        None => span.weights.is_sole(payer),
    };
    let score = draft.book().score(draft.graph(), &span.flows, sole, draft.now);
    let weights = span.weights.changes(&score);
    let reweighed = weights.iter().any(|Weight { cp, att, .. }| span.weights.has(*cp, *att));
    let cause = cause.unwrap_or(if reweighed { Cause::GraphChange } else { Cause::RevenueChange });
    for weight in weights {
        draft.emit(Body::Weight(weight))?;
    }

    let book = draft.book();
    let next = book.next_ceiling(book.inputs(&score), grow, cause).map_err(|error| Code::Internal.because(error))?;
    if book
        .published_ceiling()
        .is_none_or(|last| (last.ceil, last.bind, last.inputs) != (next.ceil, next.bind, next.inputs))
    {
        draft.emit(Body::Ceiling(next))?;
    }
    draft.snapshot_mut().review.due = next_change(draft);
    Ok(())
}

/// The first window in which time alone changes the score.
fn next_change(draft: &Draft) -> Option<Timestamp> {
    let (terms, span, window) = (draft.book().terms(), draft.span(), draft.window());
    let enters = draft
        .snapshot()
        .review
        .last_flow_window
        .filter(|last| *last == window && draft.snapshot().has_revenue(draft.now));
    let leaves = span.first_window.map(|first| first.saturating_add(terms.span));
    let born = span.flows.keys().filter_map(|payer| draft.graph().fact(payer.hedera()?)?.born);
    let grown = born.map(|born| born + YOUNG_FOR).filter(|grown| *grown > terms.start_of(window));
    let forgotten = span.examined.values().filter_map(|examined| Some(examined.last_elsewhere? + SOLE_LOOKBACK));
    let times = grown.chain(forgotten.filter(|time| *time > draft.now));
    // Each of these is the last window before its change.
    let last_windows =
        times.map(|time| terms.window(time - std::time::Duration::from_nanos(1))).chain(enters).chain(leaves);
    last_windows.min().map(|last| terms.start_of(last.max(window) + 1))
}
