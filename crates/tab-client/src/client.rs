//! The ten verbs, over HTTP.

use std::fmt;
use std::time::Duration;

use reqwest::header::LINK;
use reqwest::{Method, RequestBuilder, StatusCode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tab_core::AccountId;
use tab_core::text::with_causes;
use url::Url;

use crate::{
    Ceiling, Counterparty, Entry, EntryKind, Error, Health, Hold, Page, Paging, Quote, Settlement, SpendReply,
    SpendRequest, Tab, Tabs,
};

/// For every call but a spend.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(180);
/// Firewalls refuse a request that has none.
const USER_AGENT: &str = concat!("tab-client/", env!("CARGO_PKG_VERSION"));

/// A connection to one gateway. Clones share it. Calls need a Tokio runtime.
#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    base: String,
    token: Option<String>,
    timeout: Duration,
    spend_timeout: Duration,
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("base", &self.base).finish_non_exhaustive()
    }
}

impl Client {
    /// Longer than the slowest spend that a gateway with the default limits answers.
    #[doc(hidden)]
    pub const SPEND_TIMEOUT: Duration = Duration::from_secs(420);

    /// A client for the gateway at `base_url`. It connects when it is first called, and follows no redirect.
    ///
    /// It goes through the proxy that the environment names, unless the gateway is on this machine.
    ///
    /// ```
    /// use tab_client::Client;
    ///
    /// assert!(Client::new("http://127.0.0.1:8402").is_ok());
    /// assert!(Client::new("127.0.0.1:8402").is_err());
    /// ```
    pub fn new(base_url: &str) -> Result<Self, Error> {
        let is_base =
            |url: &Url| matches!(url.scheme(), "http" | "https") && url.query().is_none() && url.fragment().is_none();
        let base = Url::parse(base_url).ok().filter(is_base).ok_or_else(|| {
            Error::Setup(format!("{base_url:?} is not a gateway's URL: write it like http://127.0.0.1:8402"))
        })?;
        let mut http = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).user_agent(USER_AGENT);
        if base.host_str().is_some_and(tab_core::is_loopback) {
            // A proxy would see the token, and would dial its own machine.
            http = http.no_proxy();
        }
        if base.scheme() == "http" {
            // Reading the system's certificates is most of a short command's time, and fails where there are none.
            http = http.tls_certs_only([]);
        }
        let http = http.build().map_err(|error| Error::Setup(with_causes(&error)))?;
        let base = base.as_str().trim_end_matches('/').to_owned();
        Ok(Self { http, base, token: None, timeout: DEFAULT_TIMEOUT, spend_timeout: Self::SPEND_TIMEOUT })
    }

    /// Sets the tab's bearer token, which `spend` and `quote` need.
    #[must_use]
    pub fn with_token(self, token: impl AsRef<str>) -> Self {
        Self { token: Some(token.as_ref().trim().to_owned()).filter(|token| !token.is_empty()), ..self }
    }

    /// Sets how long a call may take. The default is 7 minutes for a spend, and 3 for the rest.
    /// A spend goes on after its caller has given up.
    #[must_use]
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, spend_timeout: timeout, ..self }
    }

    /// Makes a request of a seller, and pays if it asks and the tab's rules allow.
    ///
    /// After an error for which [`Error::may_have_paid`] holds, repeat the request with the same key until it has a
    /// result or the code is `NOT_PAID`. Another error on the way says nothing of what the first call did.
    ///
    /// ```no_run
    /// # use std::time::Duration;
    /// # async fn example(client: tab_client::Client, request: tab_client::SpendRequest) {
    /// let request = request.idempotency_key("order-17");
    /// let mut result = client.spend(&request).await;
    /// if result.as_ref().is_err_and(|error| error.may_have_paid()) {
    ///     for _ in 0..60 {
    ///         tokio::time::sleep(Duration::from_secs(5)).await;
    ///         result = client.spend(&request).await;
    ///         if !result.as_ref().is_err_and(|error| error.code() != Some("NOT_PAID")) {
    ///             break;
    ///         }
    ///     }
    /// }
    /// # }
    /// ```
    pub async fn spend(&self, request: &SpendRequest) -> Result<SpendReply, Error> {
        let patient = Self { timeout: self.spend_timeout, ..self.clone() };
        match patient.write(Method::POST, "/v1/spend", request).await? {
            SpendReply { paid: None, refused: None, status: None, .. } => {
                Err(Error::NoReply(format!("{}: its body is not the result of a spend", self.base)))
            }
            reply => Ok(reply),
        }
    }

    /// Asks the seller's price and applies the rules, reserving and publishing nothing.
    ///
    /// The request is really made, without payment: a seller that asks for none will act on it.
    pub async fn quote(&self, request: &SpendRequest) -> Result<Quote, Error> {
        self.write(Method::POST, "/v1/quote", request).await
    }

    /// Where a tab stands.
    pub async fn state(&self, tab: AccountId) -> Result<Tab, Error> {
        Ok(self.read(&format!("/v1/tabs/{tab}"), &Paging::default()).await?.rows)
    }

    /// A tab's holds.
    pub async fn holds(&self, tab: AccountId, paging: &Paging) -> Result<Page<Vec<Hold>>, Error> {
        self.read(&format!("/v1/tabs/{tab}/holds"), paging).await
    }

    /// A tab's holds, debits, credits, refusals and repairs, or those of one kind.
    pub async fn receipts(
        &self,
        tab: AccountId,
        kind: Option<EntryKind>,
        paging: &Paging,
    ) -> Result<Page<Vec<Entry>>, Error> {
        let filter = kind.map(|kind| format!("?kind={kind}")).unwrap_or_default();
        self.read(&format!("/v1/tabs/{tab}/entries{filter}"), paging).await
    }

    /// A tab's payers, and what their revenue counts for.
    pub async fn counterparties(&self, tab: AccountId, paging: &Paging) -> Result<Page<Vec<Counterparty>>, Error> {
        self.read(&format!("/v1/tabs/{tab}/counterparties"), paging).await
    }

    /// A tab's ceiling, its inputs and its history.
    pub async fn ceiling(&self, tab: AccountId) -> Result<Ceiling, Error> {
        Ok(self.read(&format!("/v1/tabs/{tab}/ceiling"), &Paging::default()).await?.rows)
    }

    /// A tab's settlements.
    pub async fn settlements(&self, tab: AccountId, paging: &Paging) -> Result<Page<Vec<Settlement>>, Error> {
        self.read(&format!("/v1/tabs/{tab}/settlements"), paging).await
    }

    /// The gateway's tabs.
    pub async fn tabs(&self, paging: &Paging) -> Result<Page<Tabs>, Error> {
        self.read("/v1/tabs", paging).await
    }

    /// Whether the gateway is working, and where it publishes. One that cannot book a spend answers with `ok` false.
    pub async fn health(&self) -> Result<Health, Error> {
        let reply = self.send(self.http.get(format!("{}/health", self.base))).await?;
        serde_json::from_slice(&reply.body).or_else(|_| self.parse(&reply))
    }

    /// Calls an operator's route with this client's token.
    #[cfg(feature = "internal")]
    pub async fn admin<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: &impl Serialize,
    ) -> Result<T, Error> {
        self.write(method, &format!("/v1/admin{path}"), body).await
    }

    async fn write<T: DeserializeOwned>(&self, method: Method, path: &str, body: &impl Serialize) -> Result<T, Error> {
        let mut request = self.http.request(method, format!("{}{path}", self.base)).json(body);
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        self.parse(&self.send(request).await?)
    }

    async fn read<T: DeserializeOwned>(&self, path: &str, paging: &Paging) -> Result<Page<T>, Error> {
        let reply = self.send(self.http.get(format!("{}{path}", self.base)).query(paging)).await?;
        Ok(Page { rows: self.parse(&reply)?, next: reply.after.map(|after| paging.clone().after(after)) })
    }

    async fn send(&self, request: RequestBuilder) -> Result<Reply, Error> {
        let broken = |error: reqwest::Error| {
            let unsent = error.is_connect() || error.is_builder();
            let cause = format!("{}: {}", self.base, with_causes(&error.without_url()));
            if unsent { Error::Unreachable(cause) } else { Error::NoReply(cause) }
        };
        let reply = request.timeout(self.timeout).send().await.map_err(broken)?;
        let (status, after) = (reply.status(), next_after(&reply));
        Ok(Reply { status, after, body: reply.bytes().await.map_err(broken)?.into() })
    }

    fn parse<T: DeserializeOwned>(&self, Reply { status, body, .. }: &Reply) -> Result<T, Error> {
        let unreadable = |error| Error::NoReply(format!("{}: status {status}, {error}", self.base));
        if status.is_success() {
            serde_json::from_slice(body).map_err(unreadable)
        } else {
            Err(Error::Gateway { status: status.as_u16(), body: serde_json::from_slice(body).map_err(unreadable)? })
        }
    }
}

struct Reply {
    status: StatusCode,
    /// The `after` of its `Link` header.
    after: Option<String>,
    body: Vec<u8>,
}

fn next_after(reply: &reqwest::Response) -> Option<String> {
    let (target, _) = reply.headers().get(LINK)?.to_str().ok()?.strip_prefix('<')?.split_once('>')?;
    let next = reply.url().join(target).ok()?;
    next.query_pairs().find(|(key, _)| key == "after").map(|(_, after)| after.into_owned())
}
