//! The tier, and the ceiling's formula.

use serde::{Deserialize, Serialize};
use tab_core::words::{Binding, Tier};
use tab_core::{Bp, Usdc, canonical};

use crate::{Score, model};

/// What a tab's settlements have made of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Standing {
    /// The share of its earned credit that it may use.
    pub ramp: Bp,
    /// Clean settlements in a row.
    pub streak: u64,
    /// Whether it has had a clean settlement that counted.
    pub graduated: bool,
    /// Whether it has missed one, and not yet repaid.
    pub defaulted: bool,
}

impl Default for Standing {
    fn default() -> Self {
        Self { ramp: model::RAMP_START, streak: 0, graduated: false, defaulted: false }
    }
}

/// All that a ceiling follows from. Its hash is published beside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Inputs {
    /// `rev_att` plus `rev_unatt`.
    pub rev: Usdc,
    /// The span's attested revenue, weighted.
    pub rev_att: Usdc,
    /// The span's unattested revenue, weighted.
    pub rev_unatt: Usdc,
    /// The tier.
    pub tier: Tier,
    /// The tier's multiple.
    pub mult: Bp,
    /// The ramp.
    pub ramp: Bp,
    /// The tier's hard cap, or the floor if that is higher.
    pub cap: Usdc,
    /// The floor.
    pub floor: Usdc,
    /// Whether the tab is in default.
    pub def: bool,
}

impl Inputs {
    /// The inputs of a tab with this revenue, standing and floor.
    pub fn new(score: &Score, standing: Standing, floor: Usdc) -> Self {
        let (rev_att, rev_unatt, payers) = (score.revenue(true), score.revenue(false), score.attested_payers());
        let rev = rev_att.saturating_add(rev_unatt);
        let reached = |tier: &Tier| {
            let needs = model::terms(*tier);
            !standing.defaulted && rev >= needs.revenue && payers >= needs.payers && standing.streak >= needs.streak
        };
        let tier = Tier::ALL.iter().copied().rfind(reached).unwrap_or(Tier::Unrated);
        let terms = model::terms(tier);
        let (mult, cap) = (terms.multiple, terms.hard_cap.max(floor));
        Self { rev, rev_att, rev_unatt, tier, mult, ramp: standing.ramp, cap, floor, def: standing.defaulted }
    }

    /// The ceiling that they give, and the term that decides it.
    pub fn ceiling(&self) -> (Usdc, Binding) {
        let whole = i128::from(Bp::WHOLE.0);
        let earned = i128::from(self.rev.micro()) * i128::from(self.mult.0) * i128::from(self.ramp.0) / (whole * whole);
        let earned = Usdc::from_micro(i64::try_from(earned).unwrap_or(i64::MAX));
        if self.def {
            (Usdc::ZERO, Binding::Unrated)
        } else if earned.max(self.floor) > self.cap {
            (self.cap, Binding::HardCap)
        } else if earned < self.floor {
            (self.floor, Binding::StarterFloor)
        } else {
            (earned, Binding::Computed)
        }
    }

    /// The SHA-256 of their RFC 8785 form.
    pub fn hash(&self) -> serde_json::Result<String> {
        canonical::hash(self)
    }
}
