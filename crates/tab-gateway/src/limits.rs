//! The `[limits]` of `gateway.toml`.

use std::time::Duration;

use bytesize::ByteSize;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use tab_core::Usdc;

/// Every size, count and wait that the operator can change.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// The most that all tabs together may owe or have on hold.
    #[serde(deserialize_with = "typed_amount")]
    pub exposure: Option<Usdc>,
    /// The largest request body.
    #[serde(deserialize_with = "typed_size")]
    pub request_bytes: usize,
    /// The most that the large bodies of all requests may take up at once.
    #[serde(deserialize_with = "typed_size")]
    pub all_request_bytes: usize,
    /// The same, for the requests of one tab.
    #[serde(deserialize_with = "typed_size")]
    pub tab_request_bytes: usize,
    /// The most that is kept of a seller's or an agent's reply.
    #[serde(deserialize_with = "typed_size")]
    pub reply_bytes: usize,
    /// The most that all large replies may take up at once, beside one that is being finished.
    #[serde(deserialize_with = "typed_size")]
    pub all_reply_bytes: usize,
    /// The same, for the replies to one tab.
    #[serde(deserialize_with = "typed_size")]
    pub tab_reply_bytes: usize,
    /// The most that the database keeps of the replies that idempotency keys remember.
    #[serde(deserialize_with = "typed_size")]
    pub all_stored_bytes: usize,
    /// The same, for the keys of one tab.
    #[serde(deserialize_with = "typed_size")]
    pub tab_stored_bytes: usize,
    /// The largest challenge.
    #[serde(deserialize_with = "typed_size")]
    pub challenge_bytes: usize,
    /// The most offers in a challenge.
    pub challenge_offers: usize,
    /// The most redirects before payment.
    pub redirects: usize,
    /// The largest head of a request, which is also the size of a connection's buffers.
    #[serde(deserialize_with = "typed_size")]
    pub header_bytes: usize,
    /// The most connections of callers. One whose caller has left counts until its request is finished.
    pub connections: u32,
    /// The most of them that read `/v1/events`.
    pub event_readers: u32,
    /// The most connections to sellers that stay open for reuse.
    pub idle_connections: u32,
    /// The most spends and quotes of one tab at once. Its sales are counted apart.
    pub in_flight: u32,
    /// The most spends and quotes of one tab in a second. Its sales are counted apart.
    pub requests_per_second: u32,
    /// How many of a tab's refusals in a window are published one by one.
    pub refusals_per_window: u32,
    /// The most sellers on a tab's allowlist.
    pub allowlist: usize,
    /// The most earn routes of a tab.
    pub routes: usize,
    /// The most requests to the mirror in a second, or 0 for no limit.
    pub mirror_requests_per_second: u32,
    /// How long a caller may take to send its headers, again its body, and again to read any more of its reply.
    #[serde(with = "humantime_serde")]
    pub request_timeout: Duration,
    /// How long one reply may wait, in all, for its caller to read it.
    #[serde(with = "humantime_serde")]
    pub send_timeout: Duration,
    /// How long a seller, an agent or a facilitator may take to answer, body included.
    #[serde(with = "humantime_serde")]
    pub seller_timeout: Duration,
    /// The longest that a seller's offer can stretch that wait to, for the request that carries its payment.
    #[serde(with = "humantime_serde")]
    pub paid_timeout: Duration,
    /// How far a replica of the mirror can be behind the mirror's newest block.
    #[serde(with = "humantime_serde")]
    pub replica_lag: Duration,
    /// How long a spend waits for the mirror to show a new seller's ancestry.
    #[serde(with = "humantime_serde")]
    pub lookup_timeout: Duration,
    /// How long a hold may take to reach consensus.
    #[serde(with = "humantime_serde")]
    pub hold_timeout: Duration,
    /// How long a reply waits for its receipt's sequence number.
    #[serde(with = "humantime_serde")]
    pub receipt_wait: Duration,
    /// How long a reply waits for the ledger to show a payment whose outcome is in doubt.
    #[serde(with = "humantime_serde")]
    pub outcome_wait: Duration,
    /// How long a gateway that is told to stop waits for the requests in flight.
    #[serde(with = "humantime_serde")]
    pub shutdown_timeout: Duration,
}

/// An amount as people write it in TOML. A float is refused, since it may not be the number that was typed.
pub(crate) fn typed_amount<'de, D: Deserializer<'de>>(value: D) -> Result<Option<Usdc>, D::Error> {
    let text = match toml::Value::deserialize(value)? {
        toml::Value::String(text) => text,
        toml::Value::Integer(whole) => whole.to_string(),
        _ => return Err(D::Error::custom("write an amount in quotes, like \"2.50\"")),
    };
    Usdc::parse_typed(&text).map(Some).map_err(D::Error::custom)
}

/// A number of bytes, or a size such as `"16MiB"`.
fn typed_size<'de, D: Deserializer<'de>>(value: D) -> Result<usize, D::Error> {
    let bytes = match toml::Value::deserialize(value)? {
        toml::Value::String(text) => text.parse::<ByteSize>().ok().and_then(|size| size.as_u64().try_into().ok()),
        toml::Value::Integer(bytes) => bytes.try_into().ok(),
        _ => None,
    };
    bytes.ok_or_else(|| D::Error::custom("write a size as a whole number of bytes, or in quotes like \"16MiB\""))
}

impl Limits {
    /// A verifier gives a repair ten minutes, and the repair waits this long first.
    pub const LONGEST_REPLICA_LAG: Duration = Duration::from_secs(300);
    /// The HTTP server works with no smaller buffer.
    pub const SMALLEST_HEADER_BYTES: usize = 8 << 10;
}

impl Default for Limits {
    fn default() -> Self {
        let challenge = tab_x402::ChallengeLimits::default();
        Self {
            exposure: None,
            request_bytes: 8 << 20,
            all_request_bytes: 64 << 20,
            tab_request_bytes: 32 << 20,
            reply_bytes: 16 << 20,
            all_reply_bytes: 96 << 20,
            tab_reply_bytes: 32 << 20,
            all_stored_bytes: 2 << 30,
            tab_stored_bytes: 512 << 20,
            challenge_bytes: challenge.bytes,
            challenge_offers: challenge.offers,
            redirects: 5,
            header_bytes: 32 << 10,
            connections: 5000,
            event_readers: 256,
            idle_connections: 256,
            in_flight: 2000,
            requests_per_second: 5000,
            refusals_per_window: 20,
            allowlist: 1000,
            routes: 100,
            mirror_requests_per_second: tab_hedera::MirrorOptions::default().requests_per_second,
            request_timeout: Duration::from_secs(30),
            send_timeout: Duration::from_secs(120),
            seller_timeout: Duration::from_secs(60),
            paid_timeout: Duration::from_secs(300),
            replica_lag: Self::LONGEST_REPLICA_LAG,
            lookup_timeout: Duration::from_secs(3),
            hold_timeout: Duration::from_secs(15),
            receipt_wait: Duration::from_secs(6),
            outcome_wait: Duration::from_secs(8),
            shutdown_timeout: Duration::from_secs(420),
        }
    }
}
