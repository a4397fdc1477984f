//! Every command but `hook`.

mod agents;
mod anchor;
mod child;
mod client;
mod fetch;
mod install;
mod keys;
mod log;
mod policy;
mod proxy;
mod sheet;
mod status;
mod ui;
mod uninstall;
mod verify;
mod webhook;

use std::ffi::OsString;
use std::io;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches};

use crate::Program;
use crate::args::{Cli, Command};

pub(crate) fn run(program: &Program<'_>, args: &[OsString]) -> u8 {
    let matches = Cli::command().bin_name(program.name).no_binary_name(true).try_get_matches_from(args);
    let cli = match matches.and_then(|matches| Cli::from_arg_matches(&matches)) {
        Ok(cli) => cli,
        Err(usage) => return usage.print().map_or(1, |()| if usage.use_stderr() { 2 } else { 0 }),
    };
    dispatch(program, cli).unwrap_or_else(|error| {
        // A reader such as `head` has simply seen enough.
        if error.downcast_ref::<io::Error>().is_none_or(|error| error.kind() != io::ErrorKind::BrokenPipe) {
            warn!("{}: {error:#}", program.name);
        }
        1
    })
}

fn dispatch(program: &Program<'_>, cli: Cli) -> Result<u8> {
    let home = || program.home(cli.home.clone());
    match cli.command {
        Command::Hook { agent } => return Ok(crate::hook::run(program, agent, cli.home)),
        Command::Verify(args) => return verify::run(home(), &args),
        Command::Fetch(args) => return block_on(fetch::run(&home()?, args)),
        Command::Run { upstream, command } => return block_on(proxy::around(&home()?, upstream, &command)),
        Command::Init(args) => install::init(&home()?, args),
        Command::Uninstall { agents } => uninstall::run(&home()?, &agents),
        Command::Allow(args) => policy::allow(&home()?, &args),
        Command::Revoke(args) => policy::revoke(&home()?, &args),
        Command::Client => client::run(&home()?),
        Command::Pause => policy::pause(&home()?),
        Command::Resume => policy::resume(&home()?),
        Command::Status { json } => status::run(&home()?, json),
        Command::Log(args) => log::run(&home()?, &args),
        Command::Webhook(action) => webhook::run(&home()?, action),
        Command::Ui { save: Some(file), .. } => ui::save(&file),
        Command::Ui { port, .. } => block_on(ui::serve(home()?, port.unwrap_or(0))),
        Command::Anchor { watch, setup } => block_on(anchor::run(&home()?, setup, watch)),
        Command::Proxy { detach: true, .. } => proxy::detach(&home()?),
        Command::Proxy { port, upstream, .. } => block_on(proxy::alone(&home()?, port, upstream)),
    }
    .map(|()| 0)
}

/// Only the commands that use the network start a runtime.
fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work)
}
