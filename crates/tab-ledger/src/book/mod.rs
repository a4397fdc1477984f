//! One tab's book: its messages, folded in order of `i`.

mod allowance;
mod review;
mod rules;
mod settlement;
mod terms;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tab_core::words::{Outcome, Publish};
use tab_core::{Address, TabId, Timestamp, Usdc};
use tab_scoring::Standing;

pub use self::review::{FlowLog, Weights};
pub use self::rules::{Asked, Obstacle, Purchase, Refusal};
use self::settlement::{Debt, Period, Settled};
pub use self::terms::{Allowance, DEFAULT_GRACE, DEFAULT_SPAN, DEFAULT_WINDOW_SECONDS, Terms};
use crate::{Body, Ceiling, HoldId, Message, Rules};

const LEAST_PER_CALL_CAP: Usdc = Usdc::from_micro(50_000);
/// The most that a handle's cap for a call is, unless the operator sets it.
const HANDLES_PER_CALL_CAP: Usdc = Usdc::from_micro(1_000_000);
const LEAST_WINDOW_CAP: Usdc = Usdc::from_micro(1_000_000);

/// Why a message cannot be the next in a book.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BookError {
    #[error("it is out of sequence: {0}")]
    Sequence(&'static str),
    /// A value has the wrong sign, or is out of range.
    #[error("it is invalid: {0}")]
    Invalid(&'static str),
    #[error("hold {0} is already open")]
    HoldExists(HoldId),
    /// A debit's hold was never taken, is closed, or has lapsed.
    #[error("hold {0} is not open")]
    HoldNotOpen(HoldId),
    /// A debit is for another seller than its hold, or for more.
    #[error("it is not within hold {0}")]
    OutsideHold(HoldId),
    /// A sum does not fit in an amount.
    #[error("it takes a total past the largest amount")]
    Overflow,
}

pub(crate) fn add(a: Usdc, b: Usdc) -> Result<Usdc, BookError> {
    a.checked_add(b).ok_or(BookError::Overflow)
}

fn require(holds: bool, otherwise: BookError) -> Result<(), BookError> {
    if holds { Ok(()) } else { Err(otherwise) }
}

/// A hold with no debit yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OpenHold {
    pub cp: Address,
    pub amt: Usdc,
    pub exp: Timestamp,
    /// With `upto`, the window that it counts in. What its debit leaves of it comes back there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    upto_in: Option<u64>,
}

/// Where a tab stands. Its size does not grow with its history.
///
/// The gateway stores it as a snapshot, so a change to its fields needs a migration.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Book {
    tab: TabId,
    last_i: u64,
    last_ts: Timestamp,
    terms: Terms,
    balance: Usdc,
    holds: BTreeMap<HoldId, OpenHold>,
    /// The last window with a hold, and the sum of its holds.
    taken: (u64, Usdc),
    ceiling: Option<Ceiling>,
    /// Whether only weights and facts have come since a clean settlement.
    may_grow: bool,
    standing: Standing,
    period: Period,
    /// Spent, or earned with attestation, since the ramp last moved.
    activity: Usdc,
    settled: Option<Settled>,
    debt: Option<Debt>,
    /// The window at whose start the house absorbs what is owed. While there is one, the tab is not on credit.
    covered_until: Option<u64>,
    absorbed: Usdc,
}

impl Book {
    /// The book of a tab with no messages.
    pub fn new(tab: impl Into<TabId>) -> Self {
        Self {
            tab: tab.into(),
            last_i: 0,
            last_ts: Timestamp::EPOCH,
            terms: Terms::default(),
            balance: Usdc::ZERO,
            holds: BTreeMap::new(),
            taken: (0, Usdc::ZERO),
            ceiling: None,
            may_grow: false,
            standing: Standing::default(),
            period: Period::default(),
            activity: Usdc::ZERO,
            settled: None,
            debt: None,
            covered_until: None,
            absorbed: Usdc::ZERO,
        }
    }

    /// Folds in the next message. On an error the book is unchanged.
    ///
    /// This checks that the message can be booked, not that it should have been published: for
    /// that, first ask [`judge`](Self::judge), [`settlement`](Self::settlement) or
    /// [`next_ceiling`](Self::next_ceiling).
    pub fn apply(&mut self, message: &Message) -> Result<(), BookError> {
        use BookError::Invalid;

        self.check_sequence(message)?;
        let (ts, w) = (message.ts, message.w);
        match &message.body {
            Body::Hold(hold) => {
                require(hold.amt.is_positive(), Invalid("a hold is above zero"))?;
                require(self.open_hold(hold.hold, self.last_ts).is_none(), BookError::HoldExists(hold.hold))?;
                self.taken = (w, add(self.taken_in(w), hold.amt)?);
                let upto_in = hold.upto.then_some(w);
                self.holds.insert(hold.hold, OpenHold { cp: hold.cp, amt: hold.amt, exp: hold.exp, upto_in });
            }
            Body::Debit(debit) => {
                require(debit.amt.is_negative(), Invalid("a debit is below zero"))?;
                let hold = self.open_hold(debit.hold, ts).ok_or(BookError::HoldNotOpen(debit.hold))?;
                require(hold.cp == debit.cp && -debit.amt <= hold.amt, BookError::OutsideHold(debit.hold))?;
                self.post(w, debit.amt, -debit.amt)?;
                self.holds.remove(&debit.hold);
                if hold.upto_in == Some(self.taken.0) {
                    self.taken.1 = self.taken.1.saturating_sub(hold.amt.saturating_add(debit.amt));
                }
            }
            Body::Credit(credit) => {
                require(credit.amt.is_positive(), Invalid("a credit is above zero"))?;
                require(!self.tab.is_handle(), Invalid("a handle does not earn"))?;
                self.post(w, credit.amt, if credit.att { credit.amt } else { Usdc::ZERO })?;
                self.pay_down(credit.amt);
            }
            Body::Repair(repair) => {
                require(repair.amt != Usdc::ZERO, Invalid("a repair is not zero"))?;
                self.post(w, repair.amt, if repair.hold.is_some() { -repair.amt } else { Usdc::ZERO })?;
                let returned = repair.amt.max(Usdc::ZERO);
                if repair.hold.is_some() {
                    self.period.refunds = self.period.refunds.saturating_add(returned);
                }
                // A debit that is reversed brings no money in. A payout that failed is money that came in before.
                let is_repayment = repair.hold.is_none() || self.terms.rules == Rules::First;
                self.pay_down(if is_repayment { returned } else { Usdc::ZERO });
            }
            Body::Settlement(settlement) => self.settle(settlement, ts)?,
            Body::Ceiling(ceiling) => {
                require(!ceiling.ceil.is_negative(), Invalid("a ceiling is not below zero"))?;
                self.ceiling = Some(ceiling.clone());
            }
            Body::Register(register) => {
                let amounts = [
                    register.ceil,
                    register.per_call,
                    register.per_window,
                    register.keep,
                    register.allowance,
                    register.ask_up_to,
                ];
                require(!amounts.iter().flatten().any(|a| a.is_negative()), Invalid("no term is below zero"))?;
                let same_window = self.last_i == 0 || register.win.is_none_or(|win| win == self.terms.win);
                require(same_window, Invalid("a tab's window keeps its length"))?;
                let same_span = self.last_i == 0 || register.span.is_none_or(|span| span == self.terms.span);
                require(same_span, Invalid("a tab's span keeps its length"))?;
                let goes_back = register.rules.is_some_and(|rules| rules < self.terms.rules);
                require(!goes_back, Invalid("a tab never goes back to earlier rules"))?;
                let (was, mode) = (self.terms.publish, register.publish.unwrap_or(self.terms.publish));
                let may_have = self.last_i == 0 || mode == was || (was, mode) == (Publish::Ahead, Publish::After);
                require(may_have, Invalid("a book can move only from ahead to after"))?;
                let may_lose = register.lost.is_none_or(|last| mode == Publish::After && last >= message.i);
                require(may_lose, Invalid("only a book that is published after can declare its next places lost"))?;
                let old = self.terms.allowance;
                self.terms.amend(register, w)?;
                self.change_allowance(old, ts);
            }
            Body::Refused(_) | Body::Weight(_) | Body::Fact(_) => {}
        }
        self.may_grow = match &message.body {
            Body::Settlement(settlement) => settlement.outcome == Outcome::Clean,
            Body::Weight(_) | Body::Fact(_) => self.may_grow,
            _ => false,
        };
        // Every reader skips lapsed holds, so they are swept once a second and not for each message.
        if ts.secs() != self.last_ts.secs() {
            self.holds.retain(|_, hold| ts <= hold.exp);
        }
        (self.last_i, self.last_ts) = (message.last_i(), ts);
        Ok(())
    }

    fn check_sequence(&self, message: &Message) -> Result<(), BookError> {
        use BookError::Sequence;

        require(message.tab == self.tab, Sequence("it belongs to another tab"))?;
        require(message.i.checked_sub(1) == Some(self.last_i), Sequence("its i is not the next"))?;
        require(message.ts >= self.last_ts, Sequence("its ts goes back"))?;
        let win = match (&message.body, self.last_i) {
            (Body::Register(register), 0) => register.win.unwrap_or(self.terms.win),
            (_, 0) => return Err(Sequence("a book starts with a register")),
            _ => self.terms.win,
        };
        require(message.ts.secs().checked_div(win) == Some(message.w), Sequence("its w is not the window of its ts"))
    }

    pub fn tab(&self) -> TabId {
        self.tab
    }

    /// The `i` of its last message, or 0.
    pub fn last_i(&self) -> u64 {
        self.last_i
    }

    pub fn last_ts(&self) -> Timestamp {
        self.last_ts
    }

    pub fn terms(&self) -> &Terms {
        &self.terms
    }

    /// What its settlements have made of it.
    pub fn standing(&self) -> Standing {
        self.standing
    }

    /// Credits, debits, repairs, interest and what was absorbed, less payouts.
    pub fn balance(&self) -> Usdc {
        self.balance
    }

    pub fn outstanding(&self) -> Usdc {
        (-self.balance).max(Usdc::ZERO)
    }

    pub fn published_ceiling(&self) -> Option<&Ceiling> {
        self.ceiling.as_ref()
    }

    /// The ceiling in force, which is 0 until one is published.
    pub fn ceiling(&self) -> Usdc {
        self.ceiling.as_ref().map_or(Usdc::ZERO, |ceiling| ceiling.ceil)
    }

    /// Whether the next `ceiling` may be higher than both the last and the floor.
    pub fn may_grow(&self) -> bool {
        self.may_grow
    }

    /// The most that the holds of one window may add up to. A handle's is lower, so that a loop cannot burn its month.
    pub fn window_cap(&self) -> Usdc {
        let share = Usdc::from_micro(self.ceiling().micro() / if self.tab.is_handle() { 10 } else { 1 });
        self.terms.per_window.unwrap_or(share.max(LEAST_WINDOW_CAP))
    }

    /// The highest price. It is never above the window cap or an allowance, so waiting always helps with those.
    pub fn per_call_cap(&self) -> Usdc {
        let grown = Usdc::from_micro(self.ceiling().micro() / 5).max(LEAST_PER_CALL_CAP);
        let usual = if self.tab.is_handle() { grown.min(HANDLES_PER_CALL_CAP) } else { grown };
        let cap = self.terms.per_call.unwrap_or(usual).min(self.window_cap());
        self.terms.allowance.map_or(cap, |allowance| cap.min(allowance.amount.saturating_add(self.terms.keep)))
    }

    /// The sum of the holds taken in a window, less what sellers left of `upto` ones, if no later one has any.
    pub fn taken_in(&self, window: u64) -> Usdc {
        if self.taken.0 == window { self.taken.1 } else { Usdc::ZERO }
    }

    /// A hold that has no debit and has not lapsed.
    pub fn open_hold(&self, id: HoldId, now: Timestamp) -> Option<OpenHold> {
        self.holds.get(&id).filter(|hold| now <= hold.exp).copied()
    }

    /// When the last of the open holds lapses.
    pub(crate) fn last_lapse(&self) -> Timestamp {
        self.holds.values().map(|hold| hold.exp).filter(|exp| self.last_ts <= *exp).max().unwrap_or_default()
    }

    pub fn held(&self, now: Timestamp) -> Usdc {
        let open = self.holds.values().filter(|hold| now <= hold.exp);
        open.fold(Usdc::ZERO, |sum, hold| sum.saturating_add(hold.amt))
    }

    /// What can be spent while `held` is set aside.
    pub fn available(&self, held: Usdc) -> Usdc {
        self.ceiling().saturating_add(self.balance.min(self.terms.keep)).saturating_sub(held).max(Usdc::ZERO)
    }
}
