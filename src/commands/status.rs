//! `tab status`: where a tab stands.

use std::process::ExitCode;

use anyhow::Result;
use tab_client::{Sellers, Tab};

use crate::output::{self, optional, time};
pub use crate::remote::Read as Args;

pub async fn run(args: Args) -> Result<ExitCode> {
    let (client, tab) = args.target()?;
    args.remote.show(client.state(tab).await, show)
}

pub fn show(tab: &Tab) -> Result<()> {
    let sellers = match tab.sellers {
        Sellers::Listed => "the allowlist only",
        Sellers::Starter if tab.starter => "the allowlist only, until the tab graduates",
        Sellers::Starter | Sellers::Any => "any",
    };
    output::fields([
        ("Tab", tab.tab.to_string()),
        ("State", state(tab).to_owned()),
        ("Available", tab.available.short()),
        ("Balance", tab.balance.short()),
        ("On hold", tab.holds.short()),
        ("Outstanding", tab.outstanding.short()),
        ("Debt due", optional(tab.debt_due_at.map(time))),
        ("Ceiling", format!("{} (tier {}, floor {})", tab.ceiling.short(), tab.tier, tab.floor.short())),
        ("Per-call cap", tab.per_call_cap.short()),
        ("Window cap", tab.window_cap.short()),
        ("Window", format!("{}, until {}", tab.window, time(tab.window_ends_at))),
        ("Keep", optional(tab.keep.is_positive().then(|| tab.keep.short()))),
        ("Grace", format!("{} windows", tab.grace)),
        ("Sellers", sellers.to_owned()),
        ("Allowlist", output::list(&tab.allowlist)),
        ("Agent", optional(tab.uaid.as_ref())),
    ])
}

pub fn state(tab: &Tab) -> &'static str {
    match tab {
        Tab { frozen: true, defaulted: true, .. } => "frozen, in default",
        Tab { frozen: true, .. } => "frozen",
        Tab { defaulted: true, .. } => "in default",
        Tab { starter: true, .. } => "starter",
        _ => "graduated",
    }
}
