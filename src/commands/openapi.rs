//! `tab openapi`: the description that a gateway serves at `/openapi.json`.

use std::process::ExitCode;

use crate::output;

#[derive(clap::Args)]
pub struct Args;

pub async fn run(_: Args) -> anyhow::Result<ExitCode> {
    output::line(tab_gateway::http::description().to_pretty_json()?)?;
    Ok(ExitCode::SUCCESS)
}
