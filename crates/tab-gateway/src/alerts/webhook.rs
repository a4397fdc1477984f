//! Delivering alerts, at least once each.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use hmac::{Hmac, KeyInit, Mac};
use http::header::CONTENT_TYPE;
use http::{HeaderName, HeaderValue, Method};
use secrecy::{ExposeSecret, SecretString};
use sha2::Sha256;
use tab_core::Timestamp;
use tab_x402::{Request, Transport};
use url::Url;

use crate::store::Alert;
use crate::{Fault, Gateway};

const SIGNATURE: HeaderName = HeaderName::from_static("tab-signature");
const AT_ONCE: u32 = 16;
const TIMEOUT: Duration = Duration::from_secs(10);
/// The pause after a failure starts at a second, and doubles this many times.
const DOUBLINGS: u64 = 10;

/// Where alerts are sent.
pub struct Webhook {
    /// The receiver. It is never logged, since it may hold a secret.
    pub url: Url,
    /// The key of each signature.
    pub secret: SecretString,
    /// Reaches the receiver.
    pub transport: Arc<dyn Transport>,
}

impl Webhook {
    async fn post(&self, body: &str, now: Timestamp) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        let (time, mac) = (now.secs(), Hmac::<Sha256>::new_from_slice(self.secret.expose_secret().as_bytes())?);
        let signature = hex::encode(mac.chain_update(format!("{time}.{body}")).finalize().into_bytes());
        let headers = [
            (CONTENT_TYPE, HeaderValue::from_static("application/json")),
            (SIGNATURE, format!("t={time},v1={signature}").try_into()?),
        ];
        let (url, headers, body) = (self.url.clone(), headers.into_iter().collect(), body.to_owned().into());
        match self.transport.send(Request { method: Method::POST, url, headers, body }).await?.status {
            status if status.is_success() => Ok(()),
            status => Err(format!("it answered {status}").into()),
        }
    }
}

impl Gateway {
    pub(crate) async fn deliver_alerts(&self) -> Result<(), Fault> {
        let Some(webhook) = &self.parts.webhook else { return Ok(()) };
        let due = self.parts.store.due_alerts(self.now(), AT_ONCE).await?;
        join_all(due.into_iter().map(|alert| self.deliver(webhook, alert))).await.into_iter().collect()
    }

    async fn deliver(&self, webhook: &Webhook, mut alert: Alert) -> Result<(), Fault> {
        let posted = self.within(TIMEOUT, webhook.post(&alert.json, self.now())).await;
        alert.due = None;
        if let Err(error) = posted.unwrap_or_else(|| Err("it did not answer in time".into())) {
            alert.due = Some(self.now() + Duration::from_secs(1 << alert.tries.min(DOUBLINGS)));
            alert.tries += 1;
            tracing::warn!(id = alert.id, tries = alert.tries, %error, "the webhook did not take an alert");
        }
        Ok(self.parts.store.reschedule(&alert).await?)
    }
}
