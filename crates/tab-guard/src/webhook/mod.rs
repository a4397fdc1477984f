//! Telling a guard's owner of a refusal, or of a budget that runs low.

mod event;

use std::sync::Arc;
use std::time::Duration;

pub use event::Event;
use http::StatusCode;
use secrecy::{ExposeSecret, SecretString};
use tab_core::host::Clock;
use tab_x402::system::{HttpOptions, HttpTransport, System};
use tab_x402::webhook;
use tokio::sync::{OnceCell, mpsc};
use url::Url;

use crate::{Error, Result, background};

const TIMEOUT: Duration = Duration::from_secs(10);
const MOST_WAITING: usize = 1000;
/// The seconds between a listener's attempts at one event.
const PAUSES: [u64; 7] = [1, 2, 4, 8, 16, 32, 60];

/// A URL that is sent signed [`Event`]s.
///
/// Each request has the header `Tab-Signature: t=UNIX,v1=HEX`, where `HEX` is the HMAC-SHA256 of `t`, a dot and the body.
#[derive(Clone)]
pub struct Webhook {
    url: Url,
    secret: SecretString,
    transport: Arc<OnceCell<HttpTransport>>,
}

impl Webhook {
    /// A webhook whose signatures are keyed with the text of `secret`, of at least 16 bytes.
    pub fn new(url: Url, secret: &str) -> Result<Self> {
        if !matches!(url.scheme(), "http" | "https") {
            return Err(Error::other("a webhook's URL must start with https:// or http://"));
        }
        if secret.len() < 16 {
            return Err(Error::other("a webhook's secret must have at least 16 characters"));
        }
        Ok(Self { url, secret: secret.into(), transport: Arc::default() })
    }

    /// Signs and posts an event's JSON, once, and returns the receiver's status. It needs a Tokio runtime.
    pub async fn post(&self, body: &str) -> Result<StatusCode> {
        let options = HttpOptions { timeout: TIMEOUT, max_body: 0, ..HttpOptions::default() };
        let transport = self.transport.get_or_try_init(|| async { HttpTransport::new(options) }).await?;
        let mut to = crate::Request::get(self.url.clone());
        to.headers.insert(http::header::USER_AGENT, http::HeaderValue::from_static(crate::web::USER_AGENT));
        Ok(webhook::post(transport, to, self.secret.expose_secret(), body, System.now()).await?)
    }

    /// A listener for [`Guard::with_listener`](crate::Guard::with_listener), which sends from a thread of its own.
    ///
    /// Events go in order, and each is tried eight times over two minutes. They wait in memory, so those past the
    /// first 1,000, and any that are left when the process ends, are lost.
    pub fn listener(self) -> Result<impl Fn(Event) + Send + Sync + 'static> {
        let (events, mut queue) = mpsc::channel(MOST_WAITING);
        background::spawn("tab-webhook", || async move {
            while let Some(event) = queue.recv().await {
                self.deliver(&event).await;
            }
        })?;
        Ok(move |event| drop(events.try_send(event)))
    }

    async fn deliver(&self, event: &Event) {
        let Ok(body) = serde_json::to_string(event) else { return };
        for pause in std::iter::once(0).chain(PAUSES) {
            tokio::time::sleep(Duration::from_secs(pause)).await;
            if self.post(&body).await.is_ok_and(|status| status.is_success()) {
                return;
            }
        }
    }
}
