//! [`Transport`] over real sockets.

use std::error::Error;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use tab_core::host::BoxFuture;
use tab_core::text::with_causes;
use url::{Host, Url};

use super::{AllowedHost, is_public};
use crate::{Cut, Opened, Request, Response, Transport, TransportError};

/// Where a transport may connect.
#[derive(Clone, Debug)]
pub enum Reach {
    /// Anywhere: for URLs that the operator chose.
    Anywhere,
    /// Public addresses, and these hosts: for URLs that a caller or a seller chose.
    PublicAnd(Vec<AllowedHost>),
}

/// The limits of an [`HttpTransport`].
#[derive(Clone, Debug)]
pub struct HttpOptions {
    /// The longest that [`Transport::send`] may take, from connecting to the body's last byte.
    pub timeout: Duration,
    /// The most bytes of a body that it keeps.
    pub max_body: usize,
    /// Where it may connect.
    pub reach: Reach,
}

impl Default for HttpOptions {
    fn default() -> Self {
        Self { timeout: Duration::from_secs(30), max_body: 16 << 20, reach: Reach::Anywhere }
    }
}

/// An HTTP client that adds no header naming Tab, follows no redirect and retries nothing.
#[derive(Clone)]
pub struct HttpTransport {
    open: reqwest::Client,
    guarded: Option<(AddressGuard, reqwest::Client)>,
    timeout: Duration,
    max_body: usize,
}

impl HttpTransport {
    /// Builds the client.
    pub fn new(options: HttpOptions) -> Result<Self, TransportError> {
        let builder =
            || reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).retry(reqwest::retry::never());
        let build = |builder: reqwest::ClientBuilder| builder.build().map_err(classify);
        let (open, guarded) = match &options.reach {
            Reach::Anywhere => (build(builder())?, None),
            // A proxy would resolve names itself, out of the guard's sight.
            Reach::PublicAnd(allowed) => {
                let guard = AddressGuard(allowed.as_slice().into());
                let client = build(builder().no_proxy().dns_resolver(guard.clone()))?;
                (build(builder().no_proxy())?, Some((guard, client)))
            }
        };
        Ok(Self { open, guarded, timeout: options.timeout, max_body: options.max_body })
    }

    fn request(&self, request: Request) -> Result<reqwest::RequestBuilder, TransportError> {
        let Request { method, url, headers, body } = request;
        Ok(self.client_for(&url)?.request(method, url).headers(headers).body(body))
    }

    fn client_for(&self, url: &Url) -> Result<&reqwest::Client, TransportError> {
        if !matches!(url.scheme(), "http" | "https") {
            return Err(TransportError::Forbidden("only http and https URLs are fetched".to_owned()));
        }
        let Some((guard, guarded)) = &self.guarded else { return Ok(&self.open) };
        if guard.0.iter().any(|allowed| allowed.names(url)) {
            return Ok(&self.open);
        }
        // An address in the URL never reaches the resolver.
        match url.host() {
            Some(Host::Ipv4(ip)) if !guard.permits(ip.into()) => Err(not_public(&ip)),
            Some(Host::Ipv6(ip)) if !guard.permits(ip.into()) => Err(not_public(&ip)),
            _ => Ok(guarded),
        }
    }
}

impl Transport for HttpTransport {
    fn send(&self, request: Request) -> BoxFuture<'_, Result<Response, TransportError>> {
        Box::pin(async move {
            let mut reply = self.request(request)?.timeout(self.timeout).send().await.map_err(classify)?;
            let mut body = Vec::new();
            let cut = loop {
                match reply.chunk().await {
                    Ok(Some(chunk)) => body.extend_from_slice(&chunk),
                    Ok(None) => break None,
                    Err(_) => break Some(Cut::Interrupted),
                }
                if body.len() > self.max_body {
                    body.truncate(self.max_body);
                    break Some(Cut::TooLarge);
                }
            };
            let headers = std::mem::take(reply.headers_mut());
            Ok(Response { status: reply.status(), headers, body: body.into(), cut })
        })
    }

    fn open(&self, request: Request) -> BoxFuture<'_, Result<Opened, TransportError>> {
        Box::pin(async move {
            let mut reply = self.request(request)?.send().await.map_err(classify)?;
            let (status, length, headers) =
                (reply.status(), reply.content_length(), std::mem::take(reply.headers_mut()));
            let body = stream::try_unfold(reply, |mut reply| async {
                Ok(reply.chunk().await.map_err(|_| Cut::Interrupted)?.map(|chunk| (chunk, reply)))
            });
            Ok(Opened { status, headers, length, body: body.boxed() })
        })
    }
}

/// The URL is left out of the message: its query may hold a secret.
fn classify(error: reqwest::Error) -> TransportError {
    let error = error.without_url();
    let mut causes = std::iter::successors(error.source(), |cause| (*cause).source());
    match causes.find_map(|cause| cause.downcast_ref::<TransportError>()) {
        Some(refusal) => refusal.clone(),
        None if error.is_connect() || error.is_builder() => TransportError::Unreachable(with_causes(&error)),
        None => TransportError::NoReply(with_causes(&error)),
    }
}

fn not_public(host: &dyn std::fmt::Display) -> TransportError {
    TransportError::Forbidden(format!("{host} is not a public address; the operator can list it in allow_hosts"))
}

/// Resolves names for the client, so that the address checked is the one dialled.
#[derive(Clone)]
struct AddressGuard(Arc<[AllowedHost]>);

impl AddressGuard {
    fn permits(&self, address: IpAddr) -> bool {
        is_public(address) || self.0.iter().any(|allowed| allowed.contains(address))
    }
}

impl Resolve for AddressGuard {
    fn resolve(&self, name: Name) -> Resolving {
        let guard = self.clone();
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let permitted: Vec<SocketAddr> = found.filter(|address| guard.permits(address.ip())).collect();
            if permitted.is_empty() {
                return Err(not_public(&name.as_str()).into());
            }
            Ok(Box::new(permitted.into_iter()) as Addrs)
        })
    }
}
