//! `tab doctor`: what would stop a gateway, and what to do about it.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;
use tab_gateway::setup::doctor::{Finding, Findings, Level, examine};

use crate::output;

#[derive(clap::Args)]
#[command(after_help = "It changes nothing, and is safe beside a running gateway. Run it as the gateway's user, with \
    its variables. It exits 1 if it finds a fault, and 0 for warnings.")]
pub struct Args {
    /// The gateway's config file
    #[arg(long, value_name = "FILE", default_value = "gateway.toml")]
    config: PathBuf,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let findings = examine(&args.config).await;
    let ok = findings.count(Level::Fault) == 0;
    if args.json { output::json(&json!({"ok": ok, "findings": findings})) } else { show(&findings) }?;
    Ok(if ok { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn show(findings: &Findings) -> Result<()> {
    let rows = findings.0.iter().flat_map(|Finding { check, level, found, fix }| {
        let level = if *level == Level::Fault { "FAULT".to_owned() } else { format!("{level:?}").to_lowercase() };
        let fix = fix.clone().map(|fix| [String::new(), String::new(), fix]);
        std::iter::once([format!("{check:?}").to_lowercase(), level, found.clone()]).chain(fix)
    });
    output::columns(rows)?;
    let [faults, warnings] =
        [(Level::Fault, "fault"), (Level::Warning, "warning")].map(|(level, name)| match findings.count(level) {
            0 => format!("no {name}s"),
            1 => format!("1 {name}"),
            count => format!("{count} {name}s"),
        });
    let next = if findings.count(Level::Fault) > 1 { " Start with the first." } else { "" };
    output::line(format_args!("\nFound {faults} and {warnings}.{next}"))
}
