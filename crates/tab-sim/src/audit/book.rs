//! One tab's messages, added up: its holds and refusals against its limits, and its settlements against its receipts.

use std::collections::{BTreeMap, BTreeSet};

use super::refusals::Sellers;
use super::{Audit, Entry, Record};

const LEAST_PER_CALL_CAP: i64 = 50_000;
const LEAST_WINDOW_CAP: i64 = 1_000_000;
const NANOS: i64 = 1_000_000_000;
/// How long after it lapsed a hold may still take headroom, while the ledger has not ruled its payment out.
const IN_DOUBT_FOR: i64 = 600 * NANOS;

#[derive(Default)]
struct Sums<'a> {
    balance: i64,
    ceiling: i64,
    floor: i64,
    keep: i64,
    per_call: Option<i64>,
    per_window: Option<i64>,
    ask_up_to: i64,
    ask_strangers: bool,
    frozen: bool,
    is_handle: bool,
    allowance: Option<i64>,
    had_allowance: bool,
    /// Credits, less the payouts that happened.
    own_money: i64,
    /// The holds with no debit or repair yet, by payment.
    unbooked: BTreeMap<&'a str, &'a Entry>,
    /// The same, with those that lapsed.
    in_doubt: BTreeMap<&'a str, &'a Entry>,
    sellers: Sellers<'a>,
    taken: BTreeMap<i64, i64>,
    /// The sum and the count of the receipts since the last settlement.
    unsettled: (i64, i64),
    settled: BTreeSet<i64>,
    /// The time of the last settlement, if that was clean.
    clean_at: Option<i64>,
}

/// Returns the tab's balance.
pub(super) fn check(entries: &[Entry], record: &Record, audit: &mut Audit) -> i64 {
    let (mut sums, mut i) = (Sums::default(), 1);
    for entry in entries {
        let mut require = |holds, check, why: &str| audit.require(holds, check, || format!("{why}: {}", entry.json));
        require(entry.number("i") == i, "one_history", "a gap or a fork comes before");
        require(entry.number("ts") <= entry.at + 30 * NANOS, "one_history", "it is stamped in the future");
        i = entry.get("lost").unwrap_or(i) + 1;
        sums.sellers.note(entry);
        match entry.text("t") {
            "refused" if entry.get("count").is_none() => {
                require(sums.deserves(entry), "refusal_is_deserved", "no rule fires")
            }
            "register" => sums.register(entry),
            "hold" => sums.hold(entry, record, &mut require),
            "debit" | "repair" | "credit" => sums.receipt(entry),
            "settlement" => sums.settlement(entry, &mut require),
            "ceiling" => {
                let (ceiling, earned) = (entry.number("ceil"), sums.clean_at == Some(entry.number("ts")));
                require(
                    earned || ceiling <= sums.allowance.unwrap_or(sums.ceiling.max(sums.floor)),
                    "growth_is_earned",
                    "no clean settlement",
                );
                sums.ceiling = ceiling;
            }
            _ => {}
        }
    }
    audit.require(sums.unsettled.1 == 0, "window_paid_once", || {
        format!("{} receipts are never settled", sums.unsettled.1)
    });
    sums.balance
}

impl<'a> Sums<'a> {
    fn register(&mut self, entry: &Entry) {
        self.is_handle = !entry.text("tab").contains('.');
        self.floor = entry.get("ceil").unwrap_or(self.floor);
        self.keep = entry.get("keep").unwrap_or(self.keep);
        self.per_call = entry.get("perCall").or(self.per_call);
        self.per_window = entry.get("perWindow").or(self.per_window);
        self.ask_up_to = entry.get("askUpTo").unwrap_or(self.ask_up_to);
        self.ask_strangers = entry.flag("askStrangers").unwrap_or(self.ask_strangers);
        self.frozen = entry.flag("frozen").unwrap_or(self.frozen);
        self.allowance = entry.get("allowance").or(self.allowance).filter(|_| entry.get("every") != Some(0));
        self.had_allowance |= self.allowance.is_some();
    }

    /// A hold that has lapsed still counts here if its money moved, which the book cannot know. The gateway cannot
    /// either, if the chain still lacked it 30 s after the lapse.
    fn hold(&mut self, entry: &'a Entry, record: &Record, require: &mut impl FnMut(bool, &'static str, &str)) {
        let (amount, now) = (entry.number("amt"), entry.number("ts"));
        let moved =
            |id: &str, lapse| record.outflows.get(id).is_some_and(|transfer| transfer.shown <= lapse + 30 * NANOS);
        self.unbooked.retain(|id, hold| now <= hold.number("exp") || moved(id, hold.number("exp")));
        let held: i64 = self.unbooked.values().map(|hold| hold.number("amt")).sum();
        self.unbooked.insert(entry.text("pay"), entry);
        self.in_doubt.insert(entry.text("pay"), entry);
        let ((per_call, per_window), available) = (self.caps(), self.headroom() - held);
        let taken = self.taken.entry(entry.number("w")).or_default();
        *taken += amount;

        require(!self.frozen, "hold_within_limits", "the tab is frozen");
        let is_approved = entry.text("vouched") == "approval";
        require(!is_approved || self.ask_up_to > 0 || self.ask_strangers, "hold_within_limits", "the tab asks nobody");
        require(
            amount <= per_call || (is_approved && amount <= self.ask_up_to),
            "hold_within_limits",
            "it passes the per-call cap",
        );
        require(*taken <= per_window, "hold_within_limits", "it passes the window cap");
        require(amount <= available, "hold_within_limits", "it passes the ceiling");
    }

    /// For one call, and for one window.
    fn caps(&self) -> (i64, i64) {
        let (for_a_call, for_a_window) = match self.is_handle {
            true => ((self.ceiling / 5).min(1_000_000), self.ceiling / 10),
            false => (self.ceiling / 5, self.ceiling),
        };
        let per_window = self.per_window.unwrap_or(LEAST_WINDOW_CAP.max(for_a_window));
        let per_call = self.per_call.unwrap_or(LEAST_PER_CALL_CAP.max(for_a_call)).min(per_window);
        (self.allowance.map_or(per_call, |allowance| per_call.min(allowance + self.keep)), per_window)
    }

    fn headroom(&self) -> i64 {
        self.ceiling + self.balance.min(self.keep)
    }

    fn deserves(&self, refusal: &'a Entry) -> bool {
        let (amount, (per_call, per_window)) = (refusal.number("amt"), self.caps());
        let held = self.in_doubt.values().filter(|hold| refusal.number("ts") <= hold.number("exp") + IN_DOUBT_FOR);
        match refusal.text("rule") {
            "TAB_FROZEN" => self.frozen,
            "PER_CALL_CAP" => amount > per_call,
            "CONTROL_CLUSTER" => self.sellers.are_linked(refusal.text("tab"), refusal.text("cp")),
            "SELLER_NOT_ALLOWLISTED" => !self.sellers.allow(refusal.text("cp")),
            "WINDOW_CAP" => self.taken.get(&refusal.number("w")).unwrap_or(&0) + amount > per_window,
            "CEILING_EXCEEDED" => amount > self.headroom() - held.map(|hold| hold.number("amt")).sum::<i64>(),
            _ => false,
        }
    }

    fn receipt(&mut self, entry: &Entry) {
        let amount = entry.number("amt");
        self.balance += amount;
        self.unsettled = (self.unsettled.0 + amount, self.unsettled.1 + 1);
        if entry.text("hold").is_empty() {
            self.own_money += amount;
        } else {
            self.unbooked.remove(entry.text("tx"));
            let hold = self.in_doubt.remove(entry.text("tx"));
            if let Some(hold) = hold.filter(|hold| entry.is("debit") && hold.flag("upto") == Some(true)) {
                *self.taken.entry(hold.number("w")).or_default() -= hold.number("amt") + amount;
            }
        }
    }

    fn settlement(&mut self, entry: &Entry, require: &mut impl FnMut(bool, &'static str, &str)) {
        let (paid, netted) =
            (entry.number("paid"), (entry.number("credits") + entry.number("debits"), entry.number("n")));
        let absorbed = entry.number("absorbed");
        self.balance += entry.number("interest") + absorbed;
        self.own_money -= paid;
        require(
            absorbed <= 0 || (self.had_allowance && self.balance == 0),
            "house_gives_nothing",
            "it absorbs no debt",
        );
        require(self.own_money >= 0, "house_gives_nothing", "it pays out more than the tab ever received");
        require(self.settled.insert(entry.number("w")), "window_paid_once", "its window was settled before");
        require(netted == std::mem::take(&mut self.unsettled), "window_paid_once", "it nets other receipts");
        require(paid == 0 || paid == self.balance - self.keep, "window_paid_once", "it does not pay the surplus");
        let is_clean = entry.text("outcome") == "clean";
        require(is_clean == (self.balance >= 0), "window_paid_once", "its outcome belies the balance");
        self.balance -= paid;
        self.clean_at = is_clean.then(|| entry.number("ts"));
    }
}
