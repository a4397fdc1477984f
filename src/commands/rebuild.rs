//! `tab rebuild`: restores a lost database from the topics and the mirror.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use tab_gateway::setup::{Config, Connected};
use tab_gateway::{Gateway, Rebuilt};
use tracing::level_filters::LevelFilter;

use crate::output;
use crate::serving::Logs;

/// Stop every gateway first. A database that is only out of date, such as a backup, is brought up to date.
#[derive(clap::Args)]
pub struct Args {
    /// The gateway's config file
    #[arg(long, value_name = "FILE", default_value = "gateway.toml")]
    config: PathBuf,
    #[command(flatten)]
    logs: Logs,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    args.logs.start(LevelFilter::WARN);
    let Connected { parts, settings } = Config::load(&args.config)?.connect().await?;
    let Rebuilt { tabs, messages, filled } = Gateway::rebuild(parts, settings).await?;
    output::fields([("Tabs", tabs.len().to_string()), ("Messages", messages.to_string())])?;
    for (tab, i) in filled {
        output::line(format_args!("Message {i} of tab {tab} was never published. An empty one takes its place."))?;
    }
    output::line(
        "\nThe topics hold no tokens, earn routes or idempotency keys. For each tab that the database lacked,
issue a token with `tab tabs token`, and set its routes again with `tab tabs route`.",
    )?;
    Ok(ExitCode::SUCCESS)
}
