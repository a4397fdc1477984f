//! `proxy` and `run`.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tab_guard::Proxy;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use url::Url;

use super::child::wait_for;
use crate::config::Config;
use crate::home::{API_URL, Home};
use crate::link::{Link, keeperhub_api};

async fn bind(home: &Home, config: &Config, port: u16, upstream: Option<Url>) -> Result<(Proxy, TcpListener, Link)> {
    let upstream = upstream.map_or_else(|| keeperhub_api(home, config), Ok)?;
    let listener = TcpListener::bind(Link::on_port(port).0).await;
    let listener = listener.with_context(|| format!("cannot listen on port {port}"))?;
    let link = Link(listener.local_addr()?);
    ensure!(Link::to(upstream.as_str()) != Some(link), "the upstream is the proxy itself; give --upstream URL");

    // The config is read for each payment, so `allow` and `pause` take effect at once.
    let (name, home) = (hex::encode(home.fingerprint()), home.clone());
    let guard = move || {
        home.config().and_then(|config| home.guard(&config)).map_err(|e| tab_guard::Error::other(format!("{e:#}")))
    };
    Ok((Proxy::new(upstream, guard)?.named(name), listener, link))
}

pub(super) async fn alone(home: &Home, port: Option<u16>, upstream: Option<Url>) -> Result<()> {
    let config = home.config()?;
    let (proxy, listener, link) = bind(home, &config, port.or(config.proxy.port).unwrap_or(0), upstream).await?;
    say!("{}", link.url())?;
    Ok(proxy.serve(listener).await?)
}

/// Runs `command` for as long as it lasts, and exits as it does.
pub(super) async fn around(home: &Home, upstream: Option<Url>, command: &[OsString]) -> Result<u8> {
    let (proxy, listener, link) = bind(home, &home.config()?, 0, upstream).await?;
    let (name, arguments) = command.split_first().context("give a command to run")?;
    // Ctrl-C reaches the command too. It decides whether to end, and needs its proxy until it does.
    let _interrupts = signal(SignalKind::interrupt())?;
    let child = Command::new(name).args(arguments).env(API_URL, link.url()).spawn();
    let mut child = child.with_context(|| format!("cannot run {}", name.display()))?;
    tokio::spawn(proxy.serve(listener));
    let status = tokio::task::spawn_blocking(move || child.wait()).await??;
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    Ok(code.and_then(|code| u8::try_from(code).ok()).unwrap_or(1))
}

/// What a SessionStart hook prints goes to the model, so this prints nothing unless it fails.
pub(super) fn detach(home: &Home) -> Result<()> {
    let unset = || format!("the proxy has no port; run `{} init --proxy`", home.program);
    let link = Link::on_port(home.config()?.proxy.port.with_context(unset)?);
    if link.upstream(home).is_some() {
        return Ok(());
    }
    let mut child = home.detach(&["proxy"])?;
    // If two sessions start at once, one proxy loses the port and the other answers.
    wait_for(|| (link.upstream(home).is_some() || !matches!(child.try_wait(), Ok(None))).then_some(()));
    let program = &home.program;
    ensure!(
        link.upstream(home).is_some(),
        "the proxy did not start at {}; run `{program} proxy` to see why",
        link.url()
    );
    Ok(())
}
