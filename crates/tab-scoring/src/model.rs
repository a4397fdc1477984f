//! Every number of the model. Once a ceiling is published under [`NAME`] none of them may change:
//! other numbers need another name.

use std::time::Duration;

use tab_core::words::{Reason, Tier};
use tab_core::{Bp, Usdc};

/// The model's name, as published.
pub const NAME: &str = "tab-v3";

const DAY: u64 = 24 * 60 * 60;

const fn cents(cents: i64) -> Usdc {
    Usdc::from_micro(cents * 10_000)
}

/// Accounts up to this number belong to the network, and are hubs.
pub const LAST_SYSTEM_ACCOUNT: u64 = 1000;
/// How far a link between two accounts is followed.
pub const LINK_HOPS: usize = 3;
/// How far a walk may go to find a funding root.
pub const ROOT_HOPS: usize = 32;

/// An account younger than this is young.
pub const YOUNG_FOR: Duration = Duration::from_secs(7 * DAY);
/// How far back a payer's other payments count.
pub const SOLE_LOOKBACK: Duration = Duration::from_secs(30 * DAY);
/// A payer with more than this share of the revenue is concentrated.
pub const CONCENTRATED_OVER: Bp = Bp(4000);
/// Paying a payer back this share of what it paid, or more, is reciprocal.
pub const RECIPROCAL_FROM: Bp = Bp(2500);

/// The floor of the first tab of a funding root.
pub const STARTER_FLOOR: Usdc = cents(25);
/// Where the ramp starts.
pub const RAMP_START: Bp = Bp(1500);
/// What a clean settlement adds to the ramp.
pub const RAMP_UP: Bp = Bp(1500);
/// What a missed settlement takes from it.
pub const RAMP_DOWN: Bp = Bp(3000);
/// What must be spent or earned for a clean settlement to move the ramp.
pub const LEAST_ACTIVITY: Usdc = cents(1);
/// The smallest payout.
pub const LEAST_PAYOUT: Usdc = cents(1);
/// The year that interest is stated for.
pub const YEAR: Duration = Duration::from_secs(365 * DAY);

/// What a reason multiplies a weight by.
pub const fn factor(reason: Reason) -> Bp {
    Bp(match reason {
        Reason::FundedByAgent | Reason::CommonFunder | Reason::SoleCounterparty => 0,
        Reason::SharedFundingRoot => 7000,
        Reason::YoungAccount | Reason::Unattested => 6000,
        Reason::Concentrated => 8000,
        Reason::ReciprocalFlow | Reason::UnverifiedFunding => 5000,
        Reason::Independent => 10_000,
    })
}

/// What a tier asks and gives.
#[derive(Clone, Copy, Debug)]
pub struct TierTerms {
    /// The least weighted revenue.
    pub revenue: Usdc,
    /// The fewest attested payers with weight.
    pub payers: usize,
    /// The shortest clean streak.
    pub streak: u64,
    /// What revenue is multiplied by.
    pub multiple: Bp,
    /// The highest ceiling, unless the floor is higher.
    pub hard_cap: Usdc,
    /// The yearly interest on a debt.
    pub interest: Bp,
}

/// The terms of a tier.
pub const fn terms(tier: Tier) -> TierTerms {
    let (revenue, payers, streak, multiple, hard_cap, interest) = match tier {
        Tier::A => (500, 5, 10, 30_000, 10_000, 600),
        Tier::B => (100, 3, 4, 20_000, 2000, 850),
        Tier::C => (10, 1, 1, 10_000, 200, 1200),
        Tier::Unrated => (0, 0, 0, 0, 25, 1200),
    };
    let (revenue, hard_cap) = (cents(revenue), cents(hard_cap));
    TierTerms { revenue, payers, streak, multiple: Bp(multiple), hard_cap, interest: Bp(interest) }
}
