//! The `tab` command.

mod commands;
mod local;
mod output;
mod published;
#[cfg(test)]
mod reference;
mod remote;
mod serving;
mod typed;

use std::process::ExitCode;

use clap::Parser;
use tab_verify::Verdict;

/// A gateway makes many small allocations on several threads, which this serves faster than the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let command = std::env::args_os().nth(1).unwrap_or_default();
    // The guard's hook runs before every tool call of an agent, so it waits for no parser and no runtime.
    if command == "guard" {
        return tab_guard_cli::run("tab guard", std::env::args_os().skip(2)).into();
    }
    let cli = match commands::Cli::try_parse() {
        Ok(cli) => cli,
        Err(usage) if command == "verify" && usage.use_stderr() => {
            drop(usage.print());
            return Verdict::CouldNotCheck.exit_code().into();
        }
        Err(usage) => usage.exit(),
    };
    run(cli).unwrap_or_else(|error| {
        // A reader that leaves early, as `head` does, is no fault.
        if error.is::<output::ReaderLeft>() {
            return ExitCode::SUCCESS;
        }
        output::note(format_args!("error: {error:#}"));
        ExitCode::FAILURE
    })
}

fn run(cli: commands::Cli) -> anyhow::Result<ExitCode> {
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(cli.run());
    // Dropping the runtime would wait for a read of standard input or a name look-up that nobody needs.
    runtime.shutdown_background();
    result
}
