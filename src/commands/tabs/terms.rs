//! The flags that set a tab's terms.

use tab_client::{Address, Sellers, Usdc};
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
    #[command(flatten)]
    identity: IdentityFlags,
}

impl From<Terms> for TermsChange {
    fn from(Terms { per_call, window_cap, floor, allow, drop, sellers, keep, grace, identity }: Terms) -> Self {
        Self { per_call, window_cap, floor, allow, drop, sellers, keep, grace, agent: identity.identity() }
    }
}
