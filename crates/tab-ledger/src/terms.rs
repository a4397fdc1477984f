//! A tab's terms, as its `register` messages leave them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use serde::{Deserialize, Serialize};
use tab_core::words::Sellers;
use tab_core::{AccountId, Address, Network, Timestamp, Usdc};

use crate::{Allowance, BookError, Register};

/// The length of a window, unless a deployment chooses another.
pub const DEFAULT_WINDOW_SECONDS: u64 = 300;
/// How many closed windows are scored, unless a deployment chooses another number.
pub const DEFAULT_SPAN: u64 = 288;
/// How many windows a debt may stand, unless the operator sets another number.
pub const DEFAULT_GRACE: u64 = 288;

/// An edition of the rules. A book keeps the first until a `register` names another, so old books fold as they did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "u8", into = "u8")]
pub enum Rules {
    /// Whatever raises the balance pays a debt down.
    #[default]
    First = 1,
    /// Only money that came in pays a debt down, and a surplus can be settled with no new receipt.
    Second = 2,
}

impl Rules {
    /// The edition that the gateway writes.
    pub const LATEST: Self = Self::Second;
}

impl TryFrom<u8> for Rules {
    type Error = String;

    fn try_from(number: u8) -> Result<Self, String> {
        let known = [Self::First, Self::Second].into_iter().find(|rules| u8::from(*rules) == number);
        known.ok_or_else(|| format!("there are no rules {number}"))
    }
}

impl From<Rules> for u8 {
    fn from(rules: Rules) -> Self {
        rules as Self
    }
}

/// The terms in force. See [`Register`] for each one's meaning.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "each field is documented once, on Register")]
pub struct Terms {
    pub root: Option<AccountId>,
    pub floor: Usdc,
    pub granted: bool,
    pub per_call: Option<Usdc>,
    pub per_window: Option<Usdc>,
    pub allowlist: BTreeSet<Address>,
    pub sellers: Sellers,
    pub keep: Usdc,
    pub grace: u64,
    pub allowance: Option<Allowance>,
    pub frozen: bool,
    pub uaid: Option<String>,
    pub floats: BTreeMap<Network, Address>,
    pub win: u64,
    pub span: u64,
    #[serde(default)]
    pub rules: Rules,
}

impl Default for Terms {
    fn default() -> Self {
        Self {
            root: None,
            floor: Usdc::ZERO,
            granted: false,
            per_call: None,
            per_window: None,
            allowlist: BTreeSet::new(),
            sellers: Sellers::Starter,
            keep: Usdc::ZERO,
            grace: DEFAULT_GRACE,
            allowance: None,
            frozen: false,
            uaid: None,
            floats: BTreeMap::new(),
            win: DEFAULT_WINDOW_SECONDS,
            span: DEFAULT_SPAN,
            rules: Rules::First,
        }
    }
}

impl Terms {
    pub(crate) fn amend(&mut self, register: &Register, window: u64) -> Result<(), BookError> {
        self.allowance = self.allowance_after(register, window)?;
        self.root = self.root.or(register.root);
        if let Some(floor) = register.ceil {
            (self.floor, self.granted) = (floor, register.granted.unwrap_or(false));
        }
        self.per_call = register.per_call.or(self.per_call);
        self.per_window = register.per_window.or(self.per_window);
        self.allowlist.extend(&register.allowlist);
        for seller in &register.drop {
            self.allowlist.remove(seller);
        }
        self.sellers = register.sellers.unwrap_or(self.sellers);
        self.keep = register.keep.unwrap_or(self.keep);
        self.grace = register.grace.unwrap_or(self.grace);
        self.frozen = register.frozen.unwrap_or(self.frozen);
        self.uaid = register.uaid.clone().or(self.uaid.take());
        self.floats.extend(&register.floats);
        self.win = register.win.unwrap_or(self.win);
        self.span = register.span.unwrap_or(self.span);
        self.rules = register.rules.unwrap_or(self.rules);
        Ok(())
    }

    /// The ceiling below which no score takes a tab that is not in default.
    pub fn lowest_ceiling(&self) -> Usdc {
        self.allowance.map_or(self.floor, |allowance| allowance.amount)
    }

    /// The window that a time falls in.
    pub fn window(&self, time: Timestamp) -> u64 {
        time.secs().checked_div(self.win).unwrap_or_default()
    }

    /// When a window starts.
    pub fn start_of(&self, window: u64) -> Timestamp {
        Timestamp::from_secs(window.saturating_mul(self.win))
    }

    /// The closed windows that are scored at a time.
    pub fn scored_windows(&self, time: Timestamp) -> Range<u64> {
        let window = self.window(time);
        window.saturating_sub(self.span)..window
    }
}
