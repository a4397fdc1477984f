//! `tab completions`: a shell's completion script.

use std::process::ExitCode;

use clap::CommandFactory;
use clap_complete::Shell;

use crate::output;

#[derive(clap::Args)]
#[command(after_help = "For bash, add this to ~/.bashrc:\n  source <(tab completions bash)")]
pub struct Args {
    /// The shell
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    // The generator panics if a write fails, so it gets a buffer.
    let mut script = Vec::new();
    let mut tab = super::Cli::command().mut_subcommand("guard", |_| tab_guard_cli::command().name("guard"));
    clap_complete::generate(args.shell, &mut tab, "tab", &mut script);
    output::raw(&script)?;
    Ok(ExitCode::SUCCESS)
}
