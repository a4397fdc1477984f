//! Telling a service that is down, which is waited for, from one that is set up wrongly, which is an error.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::StatusCode;
use http::header::DATE;
use tab_core::Timestamp;
use tab_core::host::{BoxFuture, lock};
use tab_x402::system::{HttpOptions, HttpTransport, Proxy};
use tab_x402::{Cut, Request, Response, Transport, TransportError};

use super::{Doing, SetupError};

const TIMEOUT: Duration = Duration::from_secs(10);
/// How long a start waits for a service's first answer before it goes on without.
const FIRST_ANSWER: Duration = Duration::from_secs(5);

/// A transport to one service, which remembers how its last exchange went.
pub(super) struct Watched {
    web: HttpTransport,
    is_down: AtomicBool,
    date: Mutex<Option<Timestamp>>,
}

impl Watched {
    pub(super) fn new(proxy: Option<Proxy>) -> Result<Arc<Self>, SetupError> {
        let web = HttpTransport::new(HttpOptions { timeout: TIMEOUT, proxy, ..HttpOptions::default() });
        Ok(Self::over(web.doing("HTTP")?))
    }

    pub(super) fn over(web: HttpTransport) -> Arc<Self> {
        Arc::new(Self { web, is_down: AtomicBool::new(false), date: Mutex::default() })
    }

    /// Whether the last exchange failed in a way that may pass.
    pub(super) fn is_down(&self) -> bool {
        self.is_down.load(Ordering::Relaxed)
    }

    /// The service's time of day, to the second, if its last reply was dated.
    pub(super) fn date(&self) -> Option<Timestamp> {
        *lock(&self.date)
    }

    /// Runs a check of the service. The inner error says how it is down, and the outer one what is set up wrongly.
    pub(super) async fn check<T>(
        &self,
        check: impl Future<Output = Result<T, SetupError>>,
    ) -> Result<Result<T, String>, SetupError> {
        match tokio::time::timeout(FIRST_ANSWER, check).await {
            Ok(Err(error)) if self.is_down() => Ok(Err(error.0)),
            Ok(checked) => checked.map(Ok),
            Err(_) => Ok(Err(format!("it gave no answer in {FIRST_ANSWER:?}"))),
        }
    }
}

impl Transport for Watched {
    fn send(&self, request: Request) -> BoxFuture<'_, Result<Response, TransportError>> {
        Box::pin(async move {
            let answer = self.web.send(request).await;
            let is_down = match &answer {
                Ok(Response { cut: Some(Cut::Interrupted), .. }) => true,
                Ok(reply) => reply.status.is_server_error() || reply.status == StatusCode::TOO_MANY_REQUESTS,
                Err(error) => !matches!(error, TransportError::Forbidden(_)),
            };
            self.is_down.store(is_down, Ordering::Relaxed);
            *lock(&self.date) = answer.as_ref().ok().and_then(date_of);
            answer
        })
    }
}

fn date_of(reply: &Response) -> Option<Timestamp> {
    let date = chrono::DateTime::parse_from_rfc2822(reply.headers.get(DATE)?.to_str().ok()?).ok()?;
    Some(Timestamp::from_secs(date.timestamp().try_into().ok()?))
}
