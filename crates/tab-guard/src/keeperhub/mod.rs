//! KeeperHub's API: its remote signer, and its direct execution as a sink for anchors.

mod signer;
mod sink;

use std::sync::Arc;

use http::header::CONTENT_TYPE;
use http::{HeaderValue, Method};
use serde_json::Value;
pub use signer::KeeperHubSigner;
pub use sink::KeeperHubSink;
use tab_core::text::excerpt;
use tab_x402::{Request, Response, Transport};
use url::Url;

use crate::{Error, Result, web};

struct Api {
    base: Url,
    transport: Arc<dyn Transport>,
}

struct Reply {
    response: Response,
    json: Value,
}

impl Api {
    fn new(base: Url) -> Result<Self> {
        Ok(Self { base, transport: web::transport()? })
    }

    /// A `POST` of `body`, or a `GET` if it is empty.
    async fn send(&self, path: &str, headers: &[(&'static str, &str)], body: &str) -> Result<Reply> {
        let url = format!("{}{path}", self.base.as_str().trim_end_matches('/'));
        let mut request = Request::get(url.parse().map_err(Error::other)?);
        if !body.is_empty() {
            (request.method, request.body) = (Method::POST, body.to_owned().into());
            request.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        }
        for (name, value) in headers {
            let unfit = |_| Error::other(format!("the value for KeeperHub's {name} header has a control character"));
            request.headers.insert(*name, HeaderValue::from_str(value).map_err(unfit)?);
        }
        let response = self.transport.send(request).await?;
        Ok(Reply { json: serde_json::from_slice(&response.body).unwrap_or_default(), response })
    }
}

impl Reply {
    fn text(&self, key: &str) -> Option<&str> {
        self.json.get(key)?.as_str()
    }

    /// A value that is safe to put in a path.
    fn id(&self, key: &str) -> Option<&str> {
        self.text(key).filter(|id| is_slug(id))
    }

    fn summary(&self) -> String {
        let words = ["status", "code", "error"].iter().filter_map(|key| self.text(key));
        let words: String = words.map(|word| format!(", {}", excerpt(word))).collect();
        format!("KeeperHub answered {}{words}", self.response.status)
    }
}

fn is_slug(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}
