//! A secp256k1 key.

use std::fmt;
use std::str::FromStr;

use alloy_primitives::{Address, B256};
use k256::ecdsa::SigningKey;
use tab_core::EvmAddress;

use crate::EvmError;

/// A private key. It is wiped when dropped, and no message ever shows it.
#[derive(Clone)]
pub struct EvmKey {
    secret: SigningKey,
    address: EvmAddress,
}

impl EvmKey {
    /// The account that it controls.
    pub fn address(&self) -> EvmAddress {
        self.address
    }

    /// `r` and `s`, with `s` in the lower half, and the parity that recovers the key.
    pub(crate) fn sign(&self, hash: B256) -> ([u8; 64], bool) {
        let (signature, recovery) = self.secret.sign_prehash_recoverable(hash.as_slice());
        (signature.to_bytes().into(), recovery.is_y_odd())
    }

    /// The same as a contract takes it: `r`, `s` and `v`, in hex.
    pub(crate) fn sign_typed(&self, hash: B256) -> String {
        let (signature, odd) = self.sign(hash);
        format!("0x{}{:x}", hex::encode(signature), 27 + u8::from(odd))
    }
}

/// Takes 64 hex digits, with or without `0x` and quotes.
impl FromStr for EvmKey {
    type Err = EvmError;

    fn from_str(text: &str) -> Result<Self, EvmError> {
        let text = text.trim().trim_matches(['\u{feff}', '"', '\'']).trim();
        let digits = text.strip_prefix("0x").or(text.strip_prefix("0X")).unwrap_or(text);
        let mut bytes = [0; 32];
        let secret = hex::decode_to_slice(digits, &mut bytes).ok().and_then(|()| SigningKey::from_slice(&bytes).ok());
        let secret = secret.ok_or_else(|| {
            EvmError(format!("the EVM key is not a private key of 64 hex digits: {}", why_not(digits)))
        })?;
        let point = secret.verifying_key().to_sec1_point(false);
        let address = Address::from_raw_public_key(point.as_bytes().get(1..).unwrap_or_default());
        Ok(Self { secret, address: EvmAddress(address.into_array()) })
    }
}

/// What a text is instead, with no part of it.
fn why_not(text: &str) -> String {
    let is_hex = text.chars().all(|letter| letter.is_ascii_hexdigit());
    match text.len() {
        0 => "it is empty".to_owned(),
        40 if is_hex => "it has 40, as an address does".to_owned(),
        64 if is_hex => "that number is no key".to_owned(),
        digits if is_hex => format!("it has {digits}"),
        _ if text.starts_with('{') => "it is JSON, such as a keystore; export the key from that".to_owned(),
        _ if text.contains(['=', ':']) => "take out the name before it".to_owned(),
        _ if text.contains(char::is_whitespace) => {
            "it has several words or lines, such as a seed phrase or a comment after the key".to_owned()
        }
        _ => "it has a character that is no hex digit".to_owned(),
    }
}

impl fmt::Debug for EvmKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "EvmKey({})", self.address)
    }
}
