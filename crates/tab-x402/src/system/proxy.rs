//! An outbound proxy that the operator chose.

use std::fmt;

use url::Url;

use super::AllowedHost;
use super::addresses::literal;

/// An HTTP proxy. Its URL may hold a password, so nothing here shows it.
#[derive(Clone)]
pub struct Proxy {
    pub(super) server: reqwest::Proxy,
    /// Hosts that are dialled directly, as loopback always is.
    pub except: Vec<AllowedHost>,
    /// Whether a name that this machine cannot look up is left to the proxy, and so goes unchecked.
    pub resolves_names: bool,
}

impl Proxy {
    /// The proxy at `url`, unless that is not an http or https URL.
    pub fn at(url: &str) -> Option<Self> {
        let url = Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
        // An unescaped `/`, `?` or `#` in a password ends the host early, and the user's name would be dialled.
        let is_bare = url.path() == "/" && url.query().is_none() && url.fragment().is_none();
        let server = reqwest::Proxy::all(url).ok().filter(|_| is_bare)?;
        Some(Self { server, except: Vec::new(), resolves_names: false })
    }

    pub(super) fn skips(&self, url: &Url) -> bool {
        self.except.iter().any(|host| host.names(url) || literal(url).is_some_and(|address| host.contains(address)))
    }
}

impl fmt::Debug for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Proxy").field("except", &self.except).finish_non_exhaustive()
    }
}
