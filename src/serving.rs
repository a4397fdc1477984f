//! What the commands that run a server share: logs, the listening socket, and stopping.

use std::io::IsTerminal;
use std::net::SocketAddr;

use anyhow::{Context, Result};
use tokio::net::{TcpListener, TcpSocket};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::output;

/// Room for a fleet of agents that all connect at once. The kernel may lower it.
const BACKLOG: u32 = 4096;

#[derive(clap::Args)]
pub struct Logs {
    /// How to write the log, which goes to standard error
    #[arg(long, env = "TAB_LOG_FORMAT", value_name = "FORMAT", default_value = "text", ignore_case = true)]
    log_format: Format,
    /// The least that is logged: error, warn, info or debug
    #[arg(long, env = "TAB_LOG_LEVEL", value_name = "LEVEL")]
    log_level: Option<LevelFilter>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Logs {
    pub fn start(&self, default: LevelFilter) {
        // Below errors, libraries log hosts and the values in SQL statements, secrets among them.
        let level = self.log_level.unwrap_or(default);
        let ours = Targets::new().with_target("tab", level).with_default(level.min(LevelFilter::ERROR));
        let logs = tracing_subscriber::fmt().with_writer(std::io::stderr).with_max_level(level);
        match self.log_format {
            Format::Text => {
                logs.with_target(false).with_ansi(std::io::stderr().is_terminal()).finish().with(ours).init()
            }
            Format::Json => logs.json().flatten_event(true).finish().with(ours).init(),
        }
    }
}

pub fn listen(address: SocketAddr) -> Result<TcpListener> {
    let listen = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        // A restart must not wait for its predecessor's connections to time out.
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    listen().with_context(|| format!("cannot listen on {address}"))
}

/// Ends at Ctrl-C or SIGTERM. A second signal ends the process at once, which loses no money.
pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    let first = signal()?;
    Ok(async {
        first.await;
        if let Ok(second) = signal() {
            tokio::spawn(async {
                second.await;
                output::note("Stopped without waiting. The next start finishes what was in flight.");
                std::process::exit(1)
            });
        }
    })
}

#[cfg(unix)]
fn signal() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn signal() -> Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}
