//! Reading the ledger through a mirror node's REST API.
//!
//! A mirror lags by seconds, so an absence proves nothing unless [`Mirror::clock`] was read first.

mod origin;
mod pager;
mod queries;
mod records;
mod turns;

use std::sync::Arc;
use std::time::Duration;

use http::{HeaderMap, StatusCode};
pub use origin::Origin;
pub use pager::{Pager, earliest};
pub use queries::{History, Lookup, SignerError};
pub use records::{Account, AccountKey, TokenRelationship, TokenTransfer, Topic, TopicMessage, Transaction, Transfer};
use serde::de::DeserializeOwned;
use tab_core::Network;
use tab_core::host::Clock;
use tab_core::text::{excerpt, printable};
use tab_x402::{Request, Transport, TransportError};
use url::Url;

use self::turns::Turns;

const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// Why the mirror gave no usable answer. It never means that something is absent.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct MirrorError(pub String);

/// How hard a [`Mirror`] presses.
#[derive(Clone, Copy, Debug)]
pub struct MirrorOptions {
    /// The most requests a second, or 0 for no limit. The public mirrors allow 50.
    pub requests_per_second: u32,
    /// How often a request is repeated after a 429, a 5xx or no reply.
    pub retries: u32,
}

impl Default for MirrorOptions {
    fn default() -> Self {
        Self { requests_per_second: 40, retries: 3 }
    }
}

/// A client of one mirror node. Clones share the rate limit.
#[derive(Clone)]
pub struct Mirror(Arc<Shared>);

struct Shared {
    base: Url,
    transport: Arc<dyn Transport>,
    clock: Arc<dyn Clock>,
    options: MirrorOptions,
    turns: Turns,
}

impl Mirror {
    /// The public mirror of a Hedera network.
    pub const fn default_url(network: Network) -> Option<&'static str> {
        match network {
            Network::HederaMainnet => Some("https://mainnet-public.mirrornode.hedera.com"),
            Network::HederaTestnet => Some("https://testnet.mirrornode.hedera.com"),
            _ => None,
        }
    }

    /// A client of the mirror at `url`, which may end in `/api/v1` or a slash.
    pub fn new(
        url: &str,
        transport: Arc<dyn Transport>,
        clock: Arc<dyn Clock>,
        options: MirrorOptions,
    ) -> Result<Self, MirrorError> {
        let base = Url::parse(url.trim()).ok();
        let base = base.filter(|base| matches!(base.scheme(), "http" | "https") && base.query().is_none());
        let mut base = base.ok_or_else(|| {
            let url = excerpt(url.split('?').next().unwrap_or_default());
            MirrorError(format!(
                "{url:?} is not a mirror node's URL: give one that starts with https:// and has no query"
            ))
        })?;
        let path = format!("{}/api/v1/", base.path().trim_end_matches('/').trim_end_matches("/api/v1"));
        base.set_path(&path);
        Ok(Self(Arc::new(Shared { base, transport, clock, options, turns: Turns::default() })))
    }

    fn url(&self, path: &str, query: &str) -> Url {
        let mut url = self.0.base.clone();
        url.set_path(&format!("{}{path}", self.0.base.path()));
        url.set_query(Some(query).filter(|query| !query.is_empty()));
        url
    }

    /// The base URL's path is left out: some providers put a key there.
    fn error(&self, url: &Url, what: impl std::fmt::Display) -> MirrorError {
        let path = url.path().strip_prefix(self.0.base.path()).unwrap_or_default();
        MirrorError(format!("the mirror node at {}, asked for {path}, {what}", url.origin().ascii_serialization()))
    }

    /// Fetches and reads one reply. A 404 is `None`.
    async fn get<T: DeserializeOwned>(&self, url: &Url) -> Result<Option<T>, MirrorError> {
        Ok(self.get_with_headers(url).await?.map(|(value, _)| value))
    }

    async fn get_with_headers<T: DeserializeOwned>(&self, url: &Url) -> Result<Option<(T, HeaderMap)>, MirrorError> {
        let (mut retries, mut pause) = (self.0.options.retries, FIRST_PAUSE);
        loop {
            self.0.turns.take(&*self.0.clock, self.0.options.requests_per_second).await;
            let (trouble, may_pass) = match self.0.transport.send(Request::get(url.clone())).await {
                Ok(reply) if reply.status == StatusCode::NOT_FOUND => return Ok(None),
                Ok(reply) if reply.cut.is_some() => ("did not finish its reply".to_owned(), true),
                Ok(reply) if reply.status == StatusCode::OK => match serde_json::from_slice(&reply.body) {
                    Ok(value) => return Ok(Some((value, reply.headers))),
                    Err(error) => {
                        (format!("sent an unreadable reply: {}", printable(&excerpt(&error.to_string()))), false)
                    }
                },
                Ok(reply) => {
                    let may_pass = reply.status == StatusCode::TOO_MANY_REQUESTS || reply.status.is_server_error();
                    (format!("answered {}", reply.status), may_pass)
                }
                Err(error) => (format!("gave no answer: {error}"), !matches!(error, TransportError::Forbidden(_))),
            };
            if !may_pass || retries == 0 {
                return Err(self.error(url, trouble));
            }
            self.0.clock.sleep(pause).await;
            (retries, pause) = (retries - 1, LONGEST_PAUSE.min(pause * 2));
        }
    }

    async fn get_present<T: DeserializeOwned>(&self, url: &Url) -> Result<T, MirrorError> {
        self.get(url).await?.ok_or_else(|| self.absent(url))
    }

    fn absent(&self, url: &Url) -> MirrorError {
        self.error(url, "answered 404: check the URL, the network and the id")
    }
}
