//! The address to listen on: free, or this gateway's already.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use tab_client::v2::{Client, Health};
use tab_core::{Address, EvmAddress};
use tokio::net::TcpSocket;

use super::{Check, Findings, in_time};
use crate::setup::{Config, Doing};

const MOVE: &str = "Stop that, or change `listen` in the config.";

pub(super) async fn check(config: &Config, on_base: Option<EvmAddress>, findings: &mut Findings) {
    let listen = config.listen;
    let health = match bind(listen) {
        Ok(()) => return findings.ok(Check::Port, format!("{listen} is free for `tab serve`")),
        Err(error) if error.kind() == io::ErrorKind::AddrInUse => health(listen).await,
        Err(error) => {
            let fix = "Set `listen` to an address of this machine, with a port above 1023.";
            return findings.fault(Check::Port, format!("cannot listen on {listen}: {error}"), fix);
        }
    };
    let float = config.float.as_ref().map(|float| Address::from(float.account)).or(on_base.map(Into::into));
    let is_ours = |health: &Health| {
        health.network == config.network && float.is_none_or(|float| health.floats.values().any(|one| *one == float))
    };
    match health {
        None => findings.fault(Check::Port, format!("a program that does not answer as a gateway has {listen}"), MOVE),
        Some(health) if !is_ours(&health) => {
            findings.fault(Check::Port, format!("a gateway with another float or network has {listen}"), MOVE);
        }
        Some(Health { problem: Some(problem), .. }) => {
            let fix = "Mend any fault below, and read the gateway's log.";
            findings.fault(Check::Port, format!("the gateway is running on {listen}, and says: {problem}"), fix);
        }
        Some(Health { version, .. }) => {
            findings.ok(Check::Port, format!("the gateway is running on {listen}, as version {version}"));
        }
    }
}

/// A socket that does not listen takes no caller, and is not in the way of a gateway that starts meanwhile.
fn bind(address: SocketAddr) -> io::Result<()> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)
}

async fn health(mut address: SocketAddr) -> Option<Health> {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    let client = Client::new(&format!("http://{address}")).ok()?;
    in_time("the gateway", async { client.health().await.doing("health") }).await.ok()
}
