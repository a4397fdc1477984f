//! Prices as sellers state them.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use crate::Usdc;
use crate::text::{ParseError, is_digits, text_value};

/// A count of USDC's atomic units, of any size.
///
/// A seller may ask for 2^256 − 1. That is a price, to be compared exactly and refused as too dear.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Units(Box<str>);

impl Units {
    /// The same amount, or `None` if it is more than [`Usdc`] holds.
    pub fn to_usdc(&self) -> Option<Usdc> {
        self.0.parse().ok().map(Usdc::from_micro)
    }

    /// Whether it is nothing.
    pub fn is_zero(&self) -> bool {
        &*self.0 == "0"
    }
}

impl From<u64> for Units {
    fn from(units: u64) -> Self {
        Self(units.to_string().into())
    }
}

impl FromStr for Units {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        if !is_digits(text) {
            return Err(ParseError::new(text, "a count of atomic units", "it must be digits alone"));
        }
        let significant = text.trim_start_matches('0');
        Ok(Self(if significant.is_empty() { "0" } else { significant }.into()))
    }
}

impl Ord for Units {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.0.len(), &self.0).cmp(&(other.0.len(), &other.0))
    }
}

impl PartialOrd for Units {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Units {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

text_value!(Units, "50000");
