//! Telling that a node wants fewer requests, and how long to leave it alone.

use std::time::{Duration, UNIX_EPOCH};

use http::HeaderMap;
use http::header::RETRY_AFTER;
use tab_core::Timestamp;

const RETRIES: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// The longest that one call waits, in all.
const PATIENCE: Duration = Duration::from_secs(30);
const RATE_PHRASES: [&str; 4] = ["rate limit", "rate exceeded", "request limit", "too many requests"];

/// Whether a JSON-RPC error is a rate limit. Providers share no code for it, and use -32005 for a wide search too.
pub(crate) fn is_rate_limit(code: Option<i64>, message: &str) -> bool {
    let message = message.to_lowercase();
    code == Some(429) || message == "limit exceeded" || RATE_PHRASES.iter().any(|phrase| message.contains(phrase))
}

/// How long a reply's `Retry-After` asks for, in seconds or as a date. Without one it is no time.
pub(crate) fn asked_wait(headers: &HeaderMap, now: Timestamp) -> Duration {
    let text = headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()).unwrap_or_default().trim();
    let until_date =
        || httpdate::parse_http_date(text).ok()?.duration_since(UNIX_EPOCH + now.since(Timestamp::EPOCH)).ok();
    text.parse().ok().map(Duration::from_secs).or_else(until_date).unwrap_or_default()
}

/// The pauses of one call.
#[derive(Default)]
pub(crate) struct Backoff {
    retries: u32,
    waited: Duration,
}

impl Backoff {
    /// The pause before the next try, which is at least what was asked. `None` means that the call should fail.
    pub(crate) fn pause(&mut self, asked: Duration) -> Option<Duration> {
        let pause = asked.max(FIRST_PAUSE * (1 << self.retries));
        (self.retries, self.waited) = (self.retries + 1, self.waited.saturating_add(pause));
        (self.retries <= RETRIES && self.waited <= PATIENCE).then_some(pause)
    }
}
