//! The HTTP client behind the signer, the sinks and KeeperHub's API.

use std::sync::Arc;
use std::time::Duration;

use tab_x402::Transport;
use tab_x402::system::{HttpOptions, HttpTransport};

use crate::Result;

/// Where KeeperHub's API is, unless `KEEPERHUB_API_URL` says otherwise.
pub const KEEPERHUB_URL: &str = "https://app.keeperhub.com";

/// How the guard names itself to its owner's services. Firewalls refuse a request that has no name.
pub(crate) const USER_AGENT: &str = concat!("tab-guard/", env!("CARGO_PKG_VERSION"));

/// Hanging up on a seller that has been paid loses the goods and not the cost, so this wait is long.
const PAID_TIMEOUT: Duration = Duration::from_secs(300);

pub(crate) fn transport() -> Result<Arc<dyn Transport>> {
    Ok(Arc::new(HttpTransport::new(HttpOptions::default())?))
}

/// For the request that carries a payment.
pub(crate) fn patient_transport() -> Result<Arc<dyn Transport>> {
    Ok(Arc::new(HttpTransport::new(HttpOptions { timeout: PAID_TIMEOUT, ..HttpOptions::default() })?))
}
