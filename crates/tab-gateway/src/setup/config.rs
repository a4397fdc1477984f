//! `gateway.toml`. The first paragraph of each key's doc comment is its entry in `docs/reference/settings.md`.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::time::Duration;

use humantime_serde::re::humantime;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use tab_core::text::{excerpt, months_warning};
use tab_core::words::Publish;
use tab_core::{AccountId, Network, TopicId};
use tab_ledger::{DEFAULT_SPAN, DEFAULT_WINDOW_SECONDS, Topics};
use tab_x402::system::AllowedHost;
use url::Url;

use super::capacity::connections_for;
use super::mistakes::explained;
use super::{Alerts, Database, Doing, Evm, OutboundProxy, SetupError};
use crate::Limits;

pub(super) const VERSION: i64 = 1;
const LONGEST_WINDOW: Duration = Duration::from_secs(30 * 24 * 60 * 60);
const BAD_WINDOW: &str = "window is a whole number of seconds, from 1 s to 30 days";
const NO_HEDERA: &str = "with publish = \"never\", network is base or base-sepolia, and there is no [float], [topics], \
    [publisher], [earn], [nodes], mirror_url, hubs or limits.fees_per_day. Books that were published cannot change to it: run `tab init` in a new folder";
const DISCOVERY: &str = "https://api.cdp.coinbase.com/platform/v2/x402";
const FEWEST_CONNECTIONS: u32 = 8;
/// Well short of the five minutes after which nothing more is signed.
const LONGEST_LINGER: Duration = Duration::from_secs(120);
const LONGEST_SPAN: u64 = 1_000_000;

/// An unknown key is an error. Paths are relative to the file. A change applies at the next start. The database refuses
/// a change of `network`, `window`, `span`, the Hedera float, the topics or `publish`, except from `"ahead"` to `"after"`.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// Required: the file's format, `1`.
    pub version: i64,
    /// When a hold is published on Hedera: `"ahead"` of its payment, `"after"` it, or `"never"`. That needs `[evm]`,
    /// and forbids `[float]`, `[publisher]`, `[topics]`, `[earn]`, `[nodes]`, `mirror_url`, `hubs` and `fees_per_day`.
    #[serde(default, deserialize_with = "typed_publish")]
    pub publish: Publish,
    /// With `"after"`, how long a receipt waits for its frame to fill, up to `"2m"`.
    #[serde(default = "default_linger", deserialize_with = "typed_linger")]
    pub linger: Duration,
    /// Required: `testnet` or `mainnet` or, with `"never"`, `base-sepolia` or `base`.
    pub network: Network,
    /// The API's host and port.
    #[serde(default = "default_listen", deserialize_with = "typed_listen")]
    pub listen: SocketAddr,
    /// Where people reach the console, if not at `listen`. Alerts link to it.
    #[serde(default, deserialize_with = "typed_public_url")]
    pub public_url: Option<Url>,
    /// A SQLite file on a local disk, or a `postgres://` URL.
    #[serde(default)]
    pub database: Database,
    /// PostgreSQL's password, in place of the URL's.
    pub database_password_file: Option<PathBuf>,
    /// A mirror node other than the public one. It may hold an API key.
    pub mirror_url: Option<String>,
    /// Tells readers that the network is local, and shows them `mirror_url`.
    #[serde(default)]
    pub stand_in: bool,
    /// How often tabs settle: whole seconds, up to 30 days.
    #[serde(default = "default_window", with = "humantime_serde")]
    pub window: Duration,
    /// How many closed windows of revenue are scored, up to 1,000,000.
    #[serde(default = "default_span")]
    pub span: u64,
    /// Accounts whose funding proves no link, such as exchanges and faucets.
    #[serde(default)]
    pub hubs: BTreeSet<AccountId>,
    /// Non-public places that a spend may reach, even without HTTPS: names or addresses, with optional ports, or CIDR
    /// ranges.
    #[serde(default)]
    pub allow_hosts: Vec<AllowedHost>,
    /// With `false`, an idempotency key stores nothing of a seller's reply. A repeat pays nothing, and gets no goods.
    #[serde(default = "default_keep_replies")]
    pub keep_replies: bool,
    /// `tab find` asks `/discovery/search` under it. `""` turns search off. A private one must be in `allow_hosts`.
    #[serde(default = "default_discovery", deserialize_with = "typed_discovery")]
    pub discovery_url: Option<Url>,
    /// For sellers, discovery, the mirror, EVM nodes, a facilitator and the webhook. Without it, the last four obey
    /// `HTTPS_PROXY`. Loopback is always direct.
    pub proxy: Option<OutboundProxy>,
    /// The admin token, of 16 characters or more.
    pub admin_token_file: Option<PathBuf>,
    /// Required on Hedera: the account that pays sellers.
    pub float: Option<Account>,
    /// The account that signs and pays for messages, if not the float.
    pub publisher: Option<Account>,
    /// Pays sellers on Base.
    pub evm: Option<Evm>,
    /// Without it nothing is sold.
    pub earn: Option<Earn>,
    /// Required on Hedera: a table of the `receipts`, `ceilings` and `settlements` topics.
    pub topics: Option<Topics<TopicId>>,
    /// A table of consensus nodes, like `"0.0.3" = "host:50211"`, in place of the mirror's list, which is read every 10
    /// minutes.
    #[serde(default)]
    pub nodes: BTreeMap<AccountId, String>,
    /// Numbers in brackets are the HTTP status past a limit. A time's `M` means months. Limits on requests, memory and
    /// connections are per instance. Bodies up to 16 KiB count for no memory.
    #[serde(default)]
    pub limits: Limits,
    /// Alerts are always logged.
    #[serde(default)]
    pub alerts: Alerts,
}

/// One of the house's accounts on Hedera.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Account {
    /// Its id.
    pub account: AccountId,
    /// Its private key.
    pub key_file: Option<PathBuf>,
}

/// A fee payer of our own, or somebody else's facilitator.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Earn {
    /// The account that pays buyers' network fees. It cannot be the float or the publisher.
    pub fee_payer: Option<AccountId>,
    /// Its private key.
    pub key_file: Option<PathBuf>,
    /// Another party's facilitator, in place of the fee payer.
    pub facilitator_url: Option<Url>,
}

pub(super) fn default_listen() -> SocketAddr {
    ([127, 0, 0, 1], 8402).into()
}

/// Reads `HOST:PORT`. Of a name's addresses it takes an IPv4 one, which is where clients look by default.
pub fn listen_address(typed: &str) -> Result<SocketAddr, SetupError> {
    let hint = "write a host and a port, like localhost:8402 or 0.0.0.0:8402";
    let found = typed.trim().to_socket_addrs().map_err(|error| SetupError(format!("{hint} ({error})")))?;
    found.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| SetupError(hint.to_owned()))
}

fn typed_listen<'de, D: Deserializer<'de>>(from: D) -> Result<SocketAddr, D::Error> {
    listen_address(&String::deserialize(from)?).map_err(|error| D::Error::custom(format!("listen: {error}")))
}

fn typed_public_url<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Url>, D::Error> {
    let is_plain = |url: &Url| url.query().is_none() && url.fragment().is_none() && url.username().is_empty();
    let url = Url::parse(&String::deserialize(from)?)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https") && is_plain(url));
    url.map(Some)
        .ok_or_else(|| D::Error::custom("public_url is where people reach the gateway, like https://tab.example.com"))
}

pub fn way_to_publish(typed: &str) -> Result<Publish, SetupError> {
    let hint = "use \"ahead\", \"after\" or \"never\"";
    typed.parse().map_err(|_| SetupError(format!("{:?} is not a way to publish; {hint}", excerpt(typed))))
}

fn typed_publish<'de, D: Deserializer<'de>>(from: D) -> Result<Publish, D::Error> {
    way_to_publish(&String::deserialize(from)?).map_err(|error| D::Error::custom(format!("publish: {error}")))
}

fn warn_of_months(table: &toml::Table) {
    let limits = table.get("limits").and_then(toml::Value::as_table).into_iter().flatten();
    let limits =
        limits.filter(|(key, _)| !key.ends_with("_bytes")).map(|(key, value)| (format!("limits.{key}"), value));
    for (key, value) in limits.chain(table.get("window").map(|value| ("window".to_owned(), value))) {
        if let Some(typed) = value.as_str()
            && let Ok(read) = humantime::parse_duration(typed)
            && let Some(warning) = months_warning(typed, read)
        {
            tracing::warn!("{key} = {warning}");
        }
    }
}

fn default_keep_replies() -> bool {
    true
}

fn default_discovery() -> Option<Url> {
    Url::parse(DISCOVERY).ok()
}

fn typed_discovery<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Url>, D::Error> {
    let typed = String::deserialize(from)?;
    let url = Url::parse(&typed).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    let is_fit = url.is_some() || typed.trim().is_empty();
    is_fit
        .then_some(url)
        .ok_or_else(|| D::Error::custom("discovery_url starts with https://, or is \"\" for no search"))
}

fn default_window() -> Duration {
    Duration::from_secs(DEFAULT_WINDOW_SECONDS)
}

fn typed_linger<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
    let read = toml::Value::deserialize(from)?
        .as_str()
        .and_then(|typed| humantime::parse_duration(&typed.trim().to_ascii_lowercase()).ok());
    read.ok_or_else(|| D::Error::custom("linger is a time with its unit, in quotes, like \"30s\""))
}

fn default_linger() -> Duration {
    Duration::from_secs(30)
}

fn default_span() -> u64 {
    DEFAULT_SPAN
}

impl Config {
    /// Reads a file. The paths in it are relative to its folder.
    pub fn load(path: &Path) -> Result<Self, SetupError> {
        let text = std::fs::read_to_string(path).doing(format_args!("cannot read {}", path.display()))?;
        let mut config = Self::parse(&text).doing(path.display())?;
        let earn_key = config.earn.as_mut().and_then(|earn| earn.key_file.as_mut());
        let files = [
            config.database_password_file.as_mut(),
            config.alerts.secret_file.as_mut(),
            config.admin_token_file.as_mut(),
            config.float.as_mut().and_then(|float| float.key_file.as_mut()),
            config.publisher.as_mut().and_then(|publisher| publisher.key_file.as_mut()),
            config.evm.as_mut().and_then(|evm| evm.key_file.as_mut()),
            config.proxy.as_mut().and_then(|proxy| proxy.url_file.as_mut()),
            earn_key,
        ];
        for file in files.into_iter().flatten().chain(config.database.files_mut()) {
            *file = path.with_file_name("").join(&file);
        }
        Ok(config)
    }

    /// Reads a file's text, and leaves the paths in it as they are.
    pub fn parse(text: &str) -> Result<Self, SetupError> {
        let located = |error| explained(text, &error);
        let table: toml::Table = toml::from_str(text).map_err(located)?;
        if table.is_empty() {
            return Err(SetupError("it is empty; remove it, and `tab init` or `tab bootstrap` writes one".to_owned()));
        }
        if let Some(version) =
            table.get("version").and_then(toml::Value::as_integer).filter(|version| *version != VERSION)
        {
            return Err(SetupError(format!("its format is version {version}, and this Tab reads version {VERSION}")));
        }
        let mut config: Self = toml::from_str(text).map_err(located)?;
        warn_of_months(&table);
        let (sets, limits) = (|key| table.get("limits").is_some_and(|set| set.get(key).is_some()), &mut config.limits);
        // A file that raises `seller_timeout` or `in_flight` alone gets what goes with it.
        if !sets("paid_timeout") {
            limits.paid_timeout = limits.paid_timeout.max(limits.seller_timeout);
        }
        if !sets("connections") {
            limits.connections = limits.connections.max(connections_for(limits.in_flight));
        }
        config.problem().map_or(Ok(config), |problem| Err(SetupError(problem.to_owned())))
    }

    fn problem(&self) -> Option<&'static str> {
        let (earn, is_public) = (self.earn.as_ref(), self.publish.is_public());
        let has_hedera = self.network.is_hedera()
            || [self.float.is_some(), self.topics.is_some(), earn.is_some(), self.mirror_url.is_some()].contains(&true)
            || self.publisher.is_some()
            || self.limits.fees_per_day.is_some()
            || !(self.nodes.is_empty() && self.hubs.is_empty());
        let Limits { in_flight, requests_per_second, request_timeout, seller_timeout, hold_timeout, .. } = self.limits;
        let Limits { connections, header_bytes, send_timeout, paid_timeout, replica_lag, .. } = self.limits;
        let problems = [
            (is_public && !self.network.is_hedera(), "network is testnet or mainnet, unless publish is \"never\""),
            (is_public && self.float.is_none(), "[float] is missing"),
            (is_public && self.topics.is_none(), "[topics] is missing"),
            (!is_public && has_hedera, NO_HEDERA),
            (!is_public && self.evm.is_none(), "[evm] is missing, and publish = \"never\" pays only on Base"),
            (Self::check_window(self.window).is_err(), BAD_WINDOW),
            (!(1..=LONGEST_SPAN).contains(&self.span), "span is from 1 to 1000000 windows"),
            (
                earn.is_some_and(|earn| earn.fee_payer.is_none() && earn.facilitator_url.is_none()),
                "[earn] needs a fee_payer or a facilitator_url",
            ),
            (
                earn.zip(self.float.as_ref()).is_some_and(|(earn, float)| earn.fee_payer == Some(float.account)),
                "earn.fee_payer cannot be the float: it signs transactions that buyers wrote",
            ),
            (
                earn.zip(self.publisher.as_ref())
                    .is_some_and(|(earn, publisher)| earn.fee_payer == Some(publisher.account)),
                "earn.fee_payer cannot be the publisher: it signs transactions that buyers wrote",
            ),
            (
                self.linger > LONGEST_LINGER,
                "linger is 2m at most: nothing is signed once a message has waited 5 minutes",
            ),
            (in_flight == 0 || requests_per_second == 0, "limits.in_flight and requests_per_second are at least 1"),
            (paid_timeout < seller_timeout, "limits.paid_timeout cannot be shorter than seller_timeout"),
            (connections < FEWEST_CONNECTIONS, "limits.connections is at least 8"),
            (header_bytes < Limits::SMALLEST_HEADER_BYTES, "limits.header_bytes is at least 8KiB"),
            (
                replica_lag > Limits::LONGEST_REPLICA_LAG,
                "limits.replica_lag is 5m at most: a repair that waited longer would be overdue for a verifier",
            ),
            (
                [request_timeout, send_timeout, seller_timeout, hold_timeout].contains(&Duration::ZERO),
                "a timeout in [limits] cannot be 0",
            ),
        ];
        problems.into_iter().find_map(|(found, problem)| found.then_some(problem))
    }

    /// Its account and its topics on Hedera.
    pub fn on_hedera(&self) -> Result<(&Account, Topics<TopicId>), SetupError> {
        let problem = || SetupError("this needs Hedera, and the config says publish = \"never\"".to_owned());
        self.float.as_ref().zip(self.topics).ok_or_else(problem)
    }

    /// Fails unless a window can have this length.
    pub fn check_window(window: Duration) -> Result<Duration, SetupError> {
        let fits = window.subsec_nanos() == 0 && !window.is_zero() && window <= LONGEST_WINDOW;
        fits.then_some(window).ok_or_else(|| SetupError(BAD_WINDOW.to_owned()))
    }
}
