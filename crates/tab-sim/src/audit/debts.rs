//! When a carried debt falls due, and whether it was missed then.

use tab_core::Timestamp;

use super::{Audit, Entry};

const USUAL_GRACE: i64 = 288;

/// A tab is followed until it gets an allowance, under which no debt falls due.
pub(super) fn check(entries: &[Entry], rested_at: Timestamp, audit: &mut Audit) {
    let (mut balance, mut grace, mut window) = (0, USUAL_GRACE, 1);
    // What is left of the sum that was carried, and the window in which it falls due unless it was missed.
    let (mut left, mut due) = (0, None);
    for entry in entries {
        let is_due = left > 0 && due.is_some_and(|due| due <= entry.number("w"));
        let mut require =
            |holds, why: &str| audit.require(holds, "debt_falls_due", || format!("{why}: {}", entry.json));
        match entry.text("t") {
            "register" if entry.get("allowance").is_some() => return,
            "register" => (grace, window) = (entry.get("grace").unwrap_or(grace), entry.get("win").unwrap_or(window)),
            "hold" => require(!is_due, "a debt is overdue"),
            "debit" | "credit" | "repair" => {
                balance += entry.number("amt");
                // What concerns a hold is spending or its reversal, and brings no money in.
                let came_in = if entry.text("hold").is_empty() { entry.number("amt").max(0) } else { 0 };
                left = (left - came_in).min(-balance).max(0);
            }
            "settlement" => {
                balance += entry.number("interest") - entry.number("paid");
                require(
                    (entry.text("outcome") == "missed") == (is_due && balance < 0),
                    "its outcome belies the due date",
                );
                if is_due {
                    due = None;
                } else if left == 0 {
                    (left, due) = ((-balance).max(0), Some(entry.number("w") + grace));
                }
            }
            _ => {}
        }
    }
    let is_overdue = left > 0 && due.is_some_and(|due| ((due + 1) * window).unsigned_abs() < rested_at.secs());
    audit.require(!is_overdue, "debt_falls_due", || format!("{left} was due in window {due:?}, and is never missed"));
}
