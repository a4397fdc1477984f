//! Moments in time, as Hedera writes them.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::time::Duration;

use crate::text::{ParseError, digits, text_value};

const NANOS: u64 = 1_000_000_000;

/// Nanoseconds since the Unix epoch, written `seconds.nanos`. Arithmetic stops at the ends of the range.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(u64);

impl Timestamp {
    /// The Unix epoch.
    pub const EPOCH: Self = Self(0);

    /// That many nanoseconds after the epoch.
    pub const fn from_nanos(nanos: u64) -> Self {
        Self(nanos)
    }

    /// That many seconds after the epoch.
    pub const fn from_secs(seconds: u64) -> Self {
        Self(seconds.saturating_mul(NANOS))
    }

    /// The moment with these two parts, if they are in range.
    pub fn from_parts(seconds: u64, nanos: u32) -> Option<Self> {
        let nanos = Some(u64::from(nanos)).filter(|nanos| *nanos < NANOS)?;
        seconds.checked_mul(NANOS)?.checked_add(nanos).map(Self)
    }

    /// Nanoseconds since the epoch.
    pub const fn as_nanos(self) -> u64 {
        self.0
    }

    /// Whole seconds since the epoch.
    pub const fn secs(self) -> u64 {
        self.0 / NANOS
    }

    /// Nanoseconds past the whole second.
    pub const fn subsec_nanos(self) -> u32 {
        (self.0 % NANOS) as u32
    }

    /// The time since `earlier`, or zero if that is later.
    pub const fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }
}

fn nanos_in(duration: Duration) -> u64 {
    u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX)
}

impl Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(nanos_in(duration)))
    }
}

impl Sub<Duration> for Timestamp {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(nanos_in(duration)))
    }
}

/// The part after the point is a decimal fraction: `1.5` is a second and a half.
impl FromStr for Timestamp {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let (seconds, fraction) = text.split_once('.').unwrap_or((text, "0"));
        let read = || {
            let scale = 10_u32.pow(9_u32.checked_sub(u32::try_from(fraction.len()).ok()?)?);
            Self::from_parts(digits(seconds)?, digits::<u32>(fraction)? * scale)
        };
        read().ok_or_else(|| ParseError::new(text, "a time", "write it as seconds.nanos"))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:09}", self.secs(), self.subsec_nanos())
    }
}

text_value!(Timestamp, "1789101793.000000042");
