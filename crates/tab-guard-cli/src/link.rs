//! Talking to this guard's proxy, without the async runtime that the hook must not start.

use std::io::{Read, Write};
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpStream};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Deserialize;
use url::{Host, Url};

use crate::config::Config;
use crate::home::{API_URL, Home, variable};

const PATIENCE: Duration = Duration::from_secs(1);

/// Where a proxy may be listening. It is always on this machine.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Link(pub(crate) SocketAddr);

#[derive(Deserialize)]
struct Answer {
    tab: String,
    upstream: Option<Url>,
    #[serde(default)]
    seen: bool,
}

impl Link {
    pub(crate) fn on_port(port: u16) -> Self {
        Self((Ipv4Addr::LOCALHOST, port).into())
    }

    pub(crate) fn to(url: &str) -> Option<Self> {
        let url = Url::parse(url).ok().filter(|url| url.scheme() == "http")?;
        let address: IpAddr = match url.host()? {
            Host::Domain("localhost") => Ipv4Addr::LOCALHOST.into(),
            Host::Ipv4(address) if address.is_loopback() => address.into(),
            _ => return None,
        };
        Some(Self((address, url.port_or_known_default()?).into()))
    }

    /// Where the KeeperHub wallet in this environment sends its requests, if that is this machine.
    pub(crate) fn in_path() -> Option<Self> {
        Self::to(&variable(API_URL)?)
    }

    pub(crate) fn url(self) -> String {
        format!("http://{}", self.0)
    }

    /// The proxy's upstream, if what answers is the proxy of this very guard.
    pub(crate) fn upstream(self, home: &Home) -> Option<Url> {
        self.ask(home, "GET /.tab/proxy")?.upstream
    }

    /// Whether the proxy passed a signature that no earlier result has claimed.
    pub(crate) fn claim(self, home: &Home) -> bool {
        self.ask(home, "POST /.tab/claim").is_some_and(|answer| answer.seen)
    }

    pub(crate) fn stop(self, home: &Home) -> bool {
        self.ask(home, "POST /.tab/stop").is_some()
    }

    fn ask(self, home: &Home, request: &str) -> Option<Answer> {
        let mut stream = TcpStream::connect_timeout(&self.0, PATIENCE).ok()?;
        stream.set_read_timeout(Some(PATIENCE)).ok()?;
        let (host, name) = (self.0, hex::encode(home.fingerprint()));
        let headers = format!("Host: {host}\r\nUser-Agent: keeperhub-tab\r\nX-Tab-Guard: {name}\r\nContent-Length: 0");
        let head = format!("{request} HTTP/1.0\r\n{headers}\r\n\r\n");
        stream.write_all(head.as_bytes()).ok()?;
        let reply = std::io::read_to_string(stream.take(8192)).ok()?;
        serde_json::from_str(reply.split_once("\r\n\r\n")?.1).ok().filter(|answer: &Answer| answer.tab == "proxy")
    }
}

/// KeeperHub's real API. Going through this guard's proxy a second time would count a payment twice.
pub(crate) fn keeperhub_api(home: &Home, config: &Config) -> Result<Url> {
    let named = variable(API_URL);
    let link = named.as_deref().and_then(Link::to);
    if let Some(upstream) = link.and_then(|link| link.upstream(home)) {
        return Ok(upstream);
    }
    let is_ours = link.is_some() && link == config.proxy.port.map(Link::on_port);
    match (named.filter(|_| !is_ours), &config.proxy.upstream) {
        (Some(named), _) => named.parse().with_context(|| format!("{API_URL} is not a URL")),
        (None, Some(upstream)) => Ok(upstream.clone()),
        (None, None) => Ok(tab_guard::KEEPERHUB_URL.parse()?),
    }
}
