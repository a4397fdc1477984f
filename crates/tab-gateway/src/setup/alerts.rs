//! The `[alerts]` of `gateway.toml`.

use std::path::PathBuf;
use std::sync::Arc;

use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use tab_core::Usdc;
use tab_x402::system::{HttpOptions, HttpTransport, Proxy};
use url::Url;

use super::{Doing, Secret, SetupError, without_comments};
use crate::limits::typed_amount;
use crate::{Low, Webhook};

const SHORTEST_SECRET: usize = 16;

/// When the operator is told, and where.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Alerts {
    // It is read as text, since the URL parser's errors quote what they refuse.
    /// Where they are posted.
    #[serde(deserialize_with = "super::secrets::inline")]
    webhook_url: Option<SecretString>,
    /// The key that signs them, of 16 characters or more, `#` lines included. Slack needs none.
    pub(super) secret_file: Option<PathBuf>,
    /// The USDC below which a float is low.
    #[serde(deserialize_with = "typed_amount")]
    low_float: Usdc,
    /// The whole hbar below which the float, publisher or fee payer is low.
    low_hbar: u64,
}

impl Default for Alerts {
    fn default() -> Self {
        let Low { float, hbar } = Low::default();
        Self { webhook_url: None, secret_file: None, low_float: float, low_hbar: hbar }
    }
}

impl Alerts {
    pub(super) fn low(&self) -> Low {
        Low { float: self.low_float, hbar: self.low_hbar }
    }

    pub(super) fn webhook(&self, proxy: Option<Proxy>) -> Result<Option<Webhook>, SetupError> {
        let Some(url) = &self.webhook_url else { return Ok(None) };
        let url = Url::parse(url.expose_secret()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| SetupError("alerts.webhook_url is not an https:// or http:// URL".to_owned()))?;
        // Slack's URL is its own secret.
        let secret = if url.host_str() == Some("hooks.slack.com") { SecretString::default() } else { self.secret()? };
        let transport =
            HttpTransport::new(HttpOptions { max_body: 0, proxy, ..HttpOptions::default() }).doing("HTTP")?;
        Ok(Some(Webhook { url, secret, transport: Arc::new(transport) }))
    }

    fn secret(&self) -> Result<SecretString, SetupError> {
        let secret = Secret::WEBHOOK_SECRET.read_whole(self.secret_file.as_deref())?;
        // A receiver that reads the same file agrees on the signatures, so a comment stays.
        if without_comments(secret.expose_secret()) != secret.expose_secret() {
            tracing::warn!("the webhook's secret has a comment line, which counts as a part of it");
        }
        if secret.expose_secret().len() < SHORTEST_SECRET {
            return Err(SetupError(format!("the webhook's secret must be at least {SHORTEST_SECRET} characters")));
        }
        Ok(secret)
    }
}
