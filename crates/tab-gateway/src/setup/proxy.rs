//! The `[proxy]` of `gateway.toml`.

use std::path::PathBuf;

use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use tab_x402::system::{AllowedHost, Proxy};

use super::{Secret, SetupError};

/// The proxy through which sellers, the mirror, the EVM node, a facilitator and the webhook are reached.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OutboundProxy {
    /// An `http://` or `https://` proxy, with any `user:password@`.
    #[serde(default, deserialize_with = "super::secrets::inline")]
    url: Option<SecretString>,
    /// The same, as a secret.
    pub(super) url_file: Option<PathBuf>,
    /// Hosts to dial directly, written as in `allow_hosts`. A range matches only a URL with an address.
    #[serde(default)]
    except: Vec<AllowedHost>,
    /// Leaves a seller's name to the proxy, unchecked, if this machine cannot resolve it.
    #[serde(default)]
    resolves_names: bool,
}

impl OutboundProxy {
    pub(super) fn read(&self) -> Result<Proxy, SetupError> {
        let url = match (&self.url, &self.url_file) {
            (Some(_), Some(_)) => return Err(SetupError("[proxy] takes a url or a url_file, not both".to_owned())),
            (Some(url), None) => url.clone(),
            (None, file) => Secret::PROXY_URL.read(file.as_deref())?,
        };
        let hint = "the proxy's URL is not valid: write it like http://user:password@host:3128, \
            with any / ? or # in the password percent-encoded";
        let mut proxy = Proxy::at(url.expose_secret()).ok_or_else(|| SetupError(hint.to_owned()))?;
        (proxy.except, proxy.resolves_names) = (self.except.clone(), self.resolves_names);
        Ok(proxy)
    }
}
