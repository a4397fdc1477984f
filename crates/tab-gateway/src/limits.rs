//! The `[limits]` of `gateway.toml`. Each doc comment is its entry in `docs/reference/settings.md`.

use std::time::Duration;

use bytesize::ByteSize;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use tab_core::Usdc;
use tab_hedera::HBAR;
use tab_x402::ChallengeLimits;

macro_rules! limits {
    (
        sizes { $($(#[$of_size:meta])* $size:ident = $bytes:expr,)+ }
        counts { $($(#[$of_count:meta])* $count:ident: $kind:ty = $number:expr,)+ }
        seconds { $($(#[$of_wait:meta])* $wait:ident = $seconds:expr,)+ }
    ) => {
        /// Every size, count and wait that the operator can change.
        #[derive(Clone, Debug, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct Limits {
            /// The USDC that all tabs together may owe or hold, like `"2.50"`, exactly and across instances. A prepaid
            /// tab's open holds count. Interest and repairs can pass it.
            #[serde(deserialize_with = "typed_amount")]
            pub exposure: Option<Usdc>,
            // It is in tinybars here.
            /// The hbar that a UTC day's messages may cost before new holds stop. Some seconds' messages pass it, and
            /// all but holds are still published.
            #[serde(deserialize_with = "typed_hbar")]
            pub fees_per_day: Option<u64>,
            $($(#[$of_size])* #[serde(deserialize_with = "typed_size")] pub $size: usize,)+
            $($(#[$of_count])* pub $count: $kind,)+
            $($(#[$of_wait])* #[serde(with = "humantime_serde")] pub $wait: Duration,)+
        }

        impl Default for Limits {
            fn default() -> Self {
                Self { exposure: None, fees_per_day: None, $($size: $bytes,)+ $($count: $number,)+ $($wait: Duration::from_secs($seconds),)+ }
            }
        }
    };
}

limits! {
    sizes {
        /// A request's body (413).
        request_bytes = 8 << 20,
        /// All requests in memory (429).
        all_request_bytes = 64 << 20,
        /// One tab's share.
        tab_request_bytes = 32 << 20,
        /// A reply. Past it a seller's is `truncated`, and an agent's is a 502. The payment is booked. The pay URL
        /// passes it all on, and keeps none.
        reply_bytes = 16 << 20,
        /// All unread replies in memory, but for one that is finishing. The next waits. The pay URL counts only what it
        /// keeps for a key, and with no room keeps nothing.
        all_reply_bytes = 96 << 20,
        /// One tab's share.
        tab_reply_bytes = 32 << 20,
        /// The replies that idempotency keys store. The largest tabs lose free replies first, then paid ones, oldest
        /// first. A paid key then gives `paid`, `truncated` and no body.
        all_stored_bytes = 2 << 30,
        /// One tab's share.
        tab_stored_bytes = 512 << 20,
        /// A seller's challenge (422).
        challenge_bytes = ChallengeLimits::default().bytes,
        // It is also the size of a connection's buffers.
        /// A request's URL and headers (431).
        header_bytes = 32 << 10,
    }
    counts {
        /// The offers in a challenge (422).
        challenge_offers: usize = ChallengeLimits::default().offers,
        /// Redirects before a payment and, on the pay URL, again after it (502).
        redirects: usize = 5,
        /// Callers' connections, or 2.5 times `in_flight` if that is more. Past it the longest silent one is closed, or
        /// new callers wait. One tab's spends get two fifths, its sales too, and events an eighth. The defaults need
        /// 10,640 open files, and are lowered to fit.
        connections: u32 = 5000,
        /// Readers of `/v1/events` (429).
        event_readers: u32 = 256,
        /// Connections to sellers kept for reuse, for 30 s.
        idle_connections: u32 = 256,
        /// One tab's spends, streams, quotes and searches at once (429). Sales count apart.
        in_flight: u32 = 2000,
        /// The same, in a second.
        requests_per_second: u32 = 5000,
        /// A tab's refusals that are published singly. The rest are counted by rule.
        refusals_per_window: u32 = 20,
        /// A tab's payees, and apart from them its hosts (400).
        allowlist: usize = 1000,
        /// A tab's earn routes (400).
        routes: usize = 100,
        /// Further calls wait. 0 is no limit.
        mirror_requests_per_second: u32 = tab_hedera::MirrorOptions::default().requests_per_second,
    }
    seconds {
        /// A caller's headers, again its body, and each pause in its reading (408).
        request_timeout = 30,
        /// All the pauses in reading one reply, except on the pay URL.
        send_timeout = 120,
        /// One answer of a seller, agent or facilitator (502), and a buyer's wait for the mirror. On the pay URL, each
        /// silence. After signing, the ledger decides.
        seller_timeout = 60,
        /// How far an offer can stretch that wait for a paid request. At least `seller_timeout`.
        paid_timeout = 300,
        /// How far behind a mirror's replica can be, at most the default. Reversals and missed debts wait this long.
        /// One further behind can hide a transfer.
        replica_lag = Self::LONGEST_REPLICA_LAG.as_secs(),
        /// Tracing a new seller's ancestry, times five if it is unlisted. Until that ends only listed sellers are paid.
        /// It also bounds `/health` and `/metrics`.
        lookup_timeout = 3,
        /// A hold's way to consensus (503, nothing signed).
        hold_timeout = 15,
        /// A reply's wait for `receiptSeq` under `"ahead"`, and a stop's for the last receipts.
        receipt_wait = 6,
        /// A spend's wait for a payment in doubt (`OUTCOME_UNKNOWN`), except on the pay URL, and a report's for its
        /// statement.
        outcome_wait = 8,
        /// A stop's wait for requests in flight. The ledger decides the rest.
        shutdown_timeout = 420,
    }
}

/// An amount as people write it in TOML. A float is refused, since it may not be the number that was typed.
pub(crate) fn typed_amount<'de, D: Deserializer<'de>, T: From<Usdc>>(value: D) -> Result<T, D::Error> {
    Usdc::parse_typed(&typed_number(value)?).map(T::from).map_err(D::Error::custom)
}

fn typed_number<'de, D: Deserializer<'de>>(value: D) -> Result<String, D::Error> {
    match toml::Value::deserialize(value)? {
        toml::Value::String(text) => Ok(text),
        toml::Value::Integer(whole) => Ok(whole.to_string()),
        _ => Err(D::Error::custom("write an amount in quotes, like \"2.50\"")),
    }
}

/// Tinybars, from hbar with up to six places. Dollars are refused, since they would be a tenth or so of what was meant.
fn typed_hbar<'de, D: Deserializer<'de>>(value: D) -> Result<Option<u64>, D::Error> {
    let typed = typed_number(value)?.to_ascii_lowercase();
    let number = Some(typed.trim().trim_end_matches("hbar")).filter(|number| !number.contains(['$', 'u']));
    let millionths = number.and_then(|number| u64::try_from(Usdc::parse_typed(number).ok()?.micro()).ok());
    let tinybars =
        millionths.and_then(|millionths| millionths.checked_mul(HBAR / 1_000_000)).filter(|tinybars| *tinybars > 0);
    tinybars.map(Some).ok_or_else(|| D::Error::custom("fees_per_day is in hbar and above 0, like 50 or \"2.5 hbar\""))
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
