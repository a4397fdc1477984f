//! Money, and the rates applied to it.

use std::fmt;
use std::ops::Neg;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::text::{ParseError, digits, is_digits, text_value};

const MICRO: i64 = 1_000_000;

/// An amount of USDC, held as a whole number of millionths.
///
/// In JSON it is a decimal string with six places, and never a number.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Usdc(i64);

impl Usdc {
    /// No money.
    pub const ZERO: Self = Self(0);

    /// The amount of that many millionths. The range is symmetric, so `i64::MIN` is moved up by one.
    pub const fn from_micro(micro: i64) -> Self {
        Self(if micro == i64::MIN { -i64::MAX } else { micro })
    }

    /// The amount in millionths, which are USDC's atomic units.
    pub const fn micro(self) -> i64 {
        self.0
    }

    /// Whether it is above zero.
    pub const fn is_positive(self) -> bool {
        self.0 > 0
    }

    /// Whether it is below zero.
    pub const fn is_negative(self) -> bool {
        self.0 < 0
    }

    /// The sum, or `None` if it does not fit.
    pub fn checked_add(self, other: Self) -> Option<Self> {
        self.0.checked_add(other.0).filter(|sum| *sum != i64::MIN).map(Self)
    }

    /// The difference, or `None` if it does not fit.
    pub fn checked_sub(self, other: Self) -> Option<Self> {
        self.checked_add(-other)
    }

    /// The sum, stopping at the ends of the range. For figures that are compared, not booked.
    pub fn saturating_add(self, other: Self) -> Self {
        Self::from_micro(self.0.saturating_add(other.0))
    }

    /// The difference, stopping at the ends of the range.
    pub fn saturating_sub(self, other: Self) -> Self {
        self.saturating_add(-other)
    }

    /// Reads an amount as a person types it: `5`, ` $0.25 `, `.5`, `5 USDC`. It cannot be negative.
    pub fn parse_typed(typed: &str) -> Result<Self, ParseError> {
        let lower = typed.trim().to_ascii_lowercase();
        let bare = lower.strip_suffix("usdc").or(lower.strip_suffix("usd")).unwrap_or(&lower);
        let bare = bare.strip_prefix('$').unwrap_or(bare).trim();
        let whole = if bare.starts_with('.') { "0" } else { "" };
        match read(&format!("{whole}{bare}")) {
            Ok(_) if bare.starts_with('-') => Err("it cannot be negative"),
            other => other,
        }
        .map_err(|hint| ParseError::new(typed, "an amount", hint))
    }

    /// Four places, truncated: the form that people are shown.
    pub fn short(self) -> String {
        let mut text = Self(self.0 / 100 * 100).to_string();
        text.truncate(text.len() - 2);
        text
    }

    /// Four places, or six where four would hide a digit.
    pub fn exact(self) -> String {
        if self.0 % 100 == 0 { self.short() } else { self.to_string() }
    }
}

fn read(text: &str) -> Result<Usdc, &'static str> {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, "0"));
    if text.contains(',') {
        return Err("a comma is ambiguous; write it like 1000.25");
    }
    if !is_digits(whole) || !is_digits(fraction) {
        return Err("write it like 0.25");
    }
    let missing_places = 6_usize.checked_sub(fraction.len()).ok_or("USDC has six decimal places")?;
    let micro = || {
        let fraction = digits::<i64>(fraction)? * 10_i64.pow(u32::try_from(missing_places).ok()?);
        digits::<i64>(whole)?.checked_mul(MICRO)?.checked_add(fraction)
    };
    let amount = Usdc(micro().ok_or("it is too large")?);
    Ok(if text.starts_with('-') { -amount } else { amount })
}

impl FromStr for Usdc {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        read(text).map_err(|hint| ParseError::new(text, "an amount", hint))
    }
}

impl fmt::Display for Usdc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (sign, micro) = (if self.0 < 0 { "-" } else { "" }, self.0.abs());
        write!(f, "{sign}{}.{:06}", micro / MICRO, micro % MICRO)
    }
}

impl Neg for Usdc {
    type Output = Self;

    fn neg(self) -> Self {
        Self(-self.0)
    }
}

text_value!(Usdc, "0.050000");

/// A rate in basis points: 10,000 is the whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Bp(pub u16);

impl Bp {
    /// 100%.
    pub const WHOLE: Self = Self(10_000);

    /// That share of an amount, truncated.
    pub fn of(self, amount: Usdc) -> Usdc {
        let share = i128::from(amount.0) * i128::from(self.0) / i128::from(Self::WHOLE.0);
        Usdc::from_micro(i64::try_from(share).unwrap_or(amount.0.signum() * i64::MAX))
    }
}

/// As a percentage, such as `12.5%`.
impl fmt::Display for Bp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let percent = format!("{}.{:02}", self.0 / 100, self.0 % 100);
        write!(f, "{}%", percent.trim_end_matches('0').trim_end_matches('.'))
    }
}
