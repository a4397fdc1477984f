//! The flags that set a tab's terms.

use anyhow::{Context, Result, ensure};
use tab_client::{Address, Sellers, Usdc};
use tab_core::text::has_capital_m;
use tab_gateway::admin::TermsChange;

use crate::commands::uaid::IdentityFlags;

#[derive(clap::Args)]
pub struct Terms {
    /// The highest price
    #[arg(long, value_name = "AMOUNT", value_parser = Usdc::parse_typed)]
    per_call: Option<Usdc>,
    /// The most to spend in a window
    #[arg(long, value_name = "AMOUNT", value_parser = Usdc::parse_typed)]
    window_cap: Option<Usdc>,
    /// The lowest ceiling
    #[arg(long, value_name = "AMOUNT", value_parser = Usdc::parse_typed)]
    floor: Option<Usdc>,
    /// Put sellers on the allowlist
    #[arg(long, value_name = "SELLER,…", value_delimiter = ',', value_parser = Address::parse_typed)]
    allow: Vec<Address>,
    /// Take sellers off the allowlist
    #[arg(long, value_name = "SELLER,…", value_delimiter = ',', value_parser = Address::parse_typed)]
    drop: Vec<Address>,
    /// When the allowlist binds: until the tab graduates (starter), always (listed) or never (any)
    #[arg(long, value_name = "WHEN")]
    sellers: Option<Sellers>,
    /// The balance that stays on the tab at a settlement, to be spent on top of the ceiling
    #[arg(long, value_name = "AMOUNT", value_parser = Usdc::parse_typed)]
    keep: Option<Usdc>,
    /// How many windows a debt may stand
    #[arg(long, value_name = "WINDOWS")]
    grace: Option<u64>,
    /// What the tab may spend in each period, in place of a ceiling that it earns. The house absorbs the debt
    #[arg(long, value_name = "AMOUNT", value_parser = Usdc::parse_typed)]
    allowance: Option<Usdc>,
    /// The allowance's period, such as 24h or 7d
    #[arg(long, value_name = "DURATION", value_parser = seconds)]
    every: Option<u64>,
    /// Remove the allowance. What was spent under it is still absorbed
    #[arg(long, conflicts_with_all = ["allowance", "every"])]
    no_allowance: bool,
    #[command(flatten)]
    identity: IdentityFlags,
}

fn seconds(typed: &str) -> Result<u64> {
    ensure!(!has_capital_m(typed), "M may be minutes or months: write min, or a number of days");
    let period =
        humantime::parse_duration(&typed.trim().to_lowercase()).ok().filter(|period| period.subsec_nanos() == 0);
    period.map(|period| period.as_secs()).context("write whole seconds or more, with a unit, such as 90s, 24h or 7d")
}

impl From<Terms> for TermsChange {
    fn from(terms: Terms) -> Self {
        let Terms { per_call, window_cap, floor, allow, drop, sellers, keep, grace, allowance, no_allowance, .. } =
            terms;
        let (every_seconds, agent) = (terms.every, terms.identity.identity());
        Self {
            per_call,
            window_cap,
            floor,
            allow,
            drop,
            sellers,
            keep,
            grace,
            allowance,
            every_seconds,
            no_allowance,
            agent,
        }
    }
}
