//! The guard's commands, behind both `tab guard` and `keeperhub-tab`. This crate is internal.

/// Prints a line that may hold other people's text.
macro_rules! say {
    ($($format:tt)*) => {
        $crate::output::line(std::io::stdout(), &format!($($format)*))
    };
}

/// Prints a line on standard error, where a failure to print has nowhere to go.
macro_rules! warn {
    ($($format:tt)*) => {
        drop($crate::output::line(std::io::stderr(), &format!($($format)*)))
    };
}

mod agent;
mod args;
pub mod client;
mod commands;
pub mod config;
pub mod home;
mod hook;
mod link;
mod outbox;
mod output;
mod page;
mod place;
mod registration;
pub mod settings;

use std::ffi::OsString;
use std::path::PathBuf;

use agent::Agent;
use home::Home;

/// The command that is running.
pub struct Program<'a> {
    /// What its user types: `keeperhub-tab` or `tab guard`.
    pub name: &'a str,
    /// The binary that answers to that name, if it is not this process's own.
    pub binary: Option<PathBuf>,
}

/// Runs a command and returns its exit code. `args` are those after `program`, which is `keeperhub-tab` or `tab guard`.
///
/// Call it outside any async runtime, and before any other work: `hook` runs for every tool call of an agent.
pub fn run(program: &str, args: impl IntoIterator<Item = OsString>) -> u8 {
    Program { name: program, binary: None }.run(args)
}

/// The commands and their flags, for shell completion.
pub fn command() -> clap::Command {
    <args::Cli as clap::CommandFactory>::command()
}

impl Program<'_> {
    /// Runs a command, like [`run`].
    pub fn run(&self, args: impl IntoIterator<Item = OsString>) -> u8 {
        let args: Vec<OsString> = args.into_iter().collect();
        match as_registered(&args) {
            Some((agent, home)) => hook::run(self, agent, home),
            None => commands::run(self, &args),
        }
    }

    fn home(&self, given: Option<PathBuf>) -> anyhow::Result<Home> {
        Home::find(self.name, given).map(|home| self.at(home))
    }

    fn at(&self, home: Home) -> Home {
        Home { binary: self.binary.clone().or_else(|| std::env::current_exe().ok()), ..home }
    }
}

/// Reads `hook [--for AGENT] [--home FOLDER]`, as `init` writes it, with no argument parser.
fn as_registered(args: &[OsString]) -> Option<(Agent, Option<PathBuf>)> {
    let (agent, rest) = match args.split_first().filter(|(command, _)| *command == "hook")?.1 {
        [flag, name, rest @ ..] if flag == "--for" => {
            (Agent::ALL.into_iter().find(|agent| name == agent.name())?, rest)
        }
        rest => (Agent::Claude, rest),
    };
    match rest {
        [] => Some((agent, None)),
        [flag, home] if flag == "--home" => Some((agent, Some(home.into()))),
        _ => None,
    }
}
