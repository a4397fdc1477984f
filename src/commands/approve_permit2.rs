//! `tab approve-permit2`: lets the gateway pay sellers who charge by use.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use tab_gateway::setup::Config;

use crate::output;

/// Such a seller's offer (x402 `upto`) is paid through the contract Permit2, which moves only what the float's key signs for.
///
/// This sends one transaction on Base, so the float needs a little ETH. The gateway can go on running.
#[derive(clap::Args)]
pub struct Args {
    /// Only say whether it is approved, and exit 1 if not
    #[arg(long)]
    status: bool,
    /// Take the approval back. Sellers can then no longer collect the payments that are on hold
    #[arg(long, conflicts_with = "status")]
    revoke: bool,
    /// The gateway's config file
    #[arg(long, value_name = "FILE", default_value = "gateway.toml")]
    config: PathBuf,
}

pub async fn run(Args { status, revoke, config }: Args) -> Result<ExitCode> {
    let config = Config::load(&config)?;
    let now = config.permit2().await?;
    let (float, has_some) =
        (format!("The float {} on {}", now.float.checksummed(), now.network.title()), now.allowance.is_positive());
    let is_as_asked = if revoke { !has_some } else { now.is_approved() };
    if status || is_as_asked {
        let stands = match has_some {
            true if now.is_approved() => "has approved Permit2".to_owned(),
            true => format!("has approved Permit2 for only {} USDC", now.allowance.exact()),
            false => "has not approved Permit2, so sellers who charge by use are declined".to_owned(),
        };
        output::line(format_args!("{float} {stands}.{}", if status { "" } else { " Nothing was sent." }))?;
        return Ok(if status && !has_some { ExitCode::FAILURE } else { ExitCode::SUCCESS });
    }
    let transaction = config.approve_permit2(!revoke).await?;
    let (done, effect) = match revoke {
        true => ("has revoked its approval of Permit2", "declines sellers who charge by use within a minute"),
        false => ("has approved Permit2", "pays sellers who charge by use within a few seconds"),
    };
    output::line(format_args!("{float} {done}, in transaction {transaction}.\nA running gateway {effect}."))?;
    Ok(ExitCode::SUCCESS)
}
