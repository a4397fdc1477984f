//! The HTTP client behind the signer, the sinks and KeeperHub's API.

use std::sync::Arc;

use tab_x402::Transport;
use tab_x402::system::{HttpOptions, HttpTransport};

use crate::Result;

/// Where KeeperHub's API is, unless `KEEPERHUB_API_URL` says otherwise.
pub const KEEPERHUB_URL: &str = "https://app.keeperhub.com";

pub(crate) fn transport() -> Result<Arc<dyn Transport>> {
    Ok(Arc::new(HttpTransport::new(HttpOptions::default())?))
}
