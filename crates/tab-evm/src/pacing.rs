//! Asking no more of a node than it wants: when to leave it alone, and how many blocks to search at once.

use std::sync::{Arc, Mutex};
use std::time::{Duration, UNIX_EPOCH};

use http::HeaderMap;
use http::header::RETRY_AFTER;
use tab_core::Timestamp;
use tab_core::host::lock;

const RETRIES: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// The longest that one call waits, in all.
const PATIENCE: Duration = Duration::from_secs(30);
const WIDEST: u64 = 10_000;
const SUCCESSES_TO_DOUBLE: u32 = 4;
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

/// How many blocks a node is asked to search at once. Nodes limit a search by blocks or by results, each in its own way,
/// so a range that fails is halved, and one that keeps succeeding is doubled. Clones share the width, and its successes in a row.
#[derive(Clone)]
pub(crate) struct Width(Arc<Mutex<(u64, u32)>>);

impl Default for Width {
    fn default() -> Self {
        Self(Arc::new(Mutex::new((WIDEST, 0))))
    }
}

impl Width {
    pub(crate) fn blocks(&self) -> u64 {
        lock(&self.0).0
    }

    pub(crate) fn failed(&self, blocks: u64) {
        *lock(&self.0) = (blocks / 2, 0);
    }

    pub(crate) fn succeeded(&self, blocks: u64) {
        let mut state = lock(&self.0);
        *state = match *state {
            (width, _) if blocks < width => return,
            (width, successes) if successes + 1 < SUCCESSES_TO_DOUBLE => (width, successes + 1),
            (width, _) => (WIDEST.min(width * 2), 0),
        };
    }
}
