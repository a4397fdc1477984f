//! Who is paid.

use std::fmt;
use std::str::FromStr;

use tab_core::{Address, ParseError};

/// An EVM address, a Hedera account or a base58 address, compared by its decoded bytes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Payee(Decoded);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Decoded {
    Known(Address),
    Base58(Vec<u8>),
}

impl Payee {
    /// Reads an address that a person gave. In mixed case, an EVM address must carry a correct EIP-55 checksum.
    pub fn parse_typed(typed: &str) -> Result<Self, ParseError> {
        match typed.parse()? {
            Self(Decoded::Known(_)) => Address::parse_typed(typed).map(Self::from),
            base58 => Ok(base58),
        }
    }
}

impl From<Address> for Payee {
    fn from(address: Address) -> Self {
        Self(Decoded::Known(address))
    }
}

impl FromStr for Payee {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let text = text.trim();
        // Base58 has neither the 0 that starts an EVM address nor the dots of a Hedera account.
        if text.starts_with('0') || text.contains('.') {
            return text.parse::<Address>().map(Self::from);
        }
        let mut bytes = [0; 32];
        match bs58::decode(text).onto(&mut bytes) {
            Ok(length @ (25 | 32)) => Ok(Self(Decoded::Base58(bytes.into_iter().take(length).collect()))),
            _ => Err(ParseError::new(text, "an address", "give 0x and 40 hex digits, 0.0.1234 or a base58 address")),
        }
    }
}

impl fmt::Display for Payee {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Decoded::Known(address) => address.fmt(f),
            Decoded::Base58(bytes) => f.write_str(&bs58::encode(bytes).into_string()),
        }
    }
}

tab_core::serde_as_text!(Payee, "0x1111111111111111111111111111111111111111");
