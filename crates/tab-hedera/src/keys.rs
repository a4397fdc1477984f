//! Ed25519 and ECDSA secp256k1 keys, as people paste them. No error or `Debug` here shows a secret.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use bytes::Bytes;
use ed25519_dalek::Signer as _;
use k256::ecdsa::signature::hazmat::{PrehashSigner, PrehashVerifier};
use sha2::Sha256;
use sha3::{Digest, Keccak256};
use tab_core::{AccountId, EvmAddress};

use crate::proto::{self, Message};

// Hedera's DER for ECDSA names the curve where the standard names the algorithm, so DER libraries refuse it.
const ED25519_PRIVATE: &str = "302e020100300506032b657004220420";
const ECDSA_PRIVATE: &str = "3030020100300706052b8104000a04220420";
const ED25519_PUBLIC: &str = "302a300506032b6570032100";
const ECDSA_PUBLIC: &str = "302d300706052b8104000a032200";
const ECDSA_PUBLIC_STANDARD: &str = "3036301006072a8648ce3d020106052b8104000a032200";
const SECP256K1_OID: &str = "06052b8104000a";
const SEC1_SECRET_START: &str = "0201010420";

/// The two kinds of key that an account can have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyKind {
    /// Ed25519.
    Ed25519,
    /// ECDSA on secp256k1, over Keccak-256.
    Ecdsa,
}

/// Why a key cannot be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum KeyError {
    /// The text is no private key.
    #[error("it is not a private key: give an Ed25519 or ECDSA secp256k1 key as DER hex, or as 64 hex digits")]
    NotPrivate,
    /// The text is no public key.
    #[error("it is not a public key: give an Ed25519 or compressed ECDSA secp256k1 key as DER hex or raw hex")]
    NotPublic,
    /// Raw hex does not say which kind it is.
    #[error("64 hex digits can be an Ed25519 or an ECDSA key: give it as DER hex, which starts with 30")]
    Ambiguous,
    /// It is a key, but another one.
    #[error("it is not this account's key: check that the account and the key belong together")]
    NotTheAccounts,
}

/// Leaves out what an editor or a copy from a config file adds: a byte order mark, quotes and line breaks.
fn bare_hex(text: &str) -> String {
    let text = text.split_whitespace().collect::<String>().to_ascii_lowercase();
    let text = text.trim_matches(['\u{feff}', '"', '\'']);
    text.strip_prefix("0x").unwrap_or(text).to_owned()
}

/// A public key. It is written as DER hex, and read from that or from raw hex.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct PublicKey(Public);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Public {
    Ed25519(ed25519_dalek::VerifyingKey),
    Ecdsa(k256::ecdsa::VerifyingKey, k256::CompressedPoint),
}

impl PublicKey {
    /// Reads 32 bytes as Ed25519, and 33 as ECDSA.
    pub fn from_bytes(raw: &[u8]) -> Result<Self, KeyError> {
        let key = match raw.len() {
            33 => k256::ecdsa::VerifyingKey::from_sec1_bytes(raw).map(|key| Public::Ecdsa(key, key.into())).ok(),
            _ => raw.try_into().map(Public::Ed25519).ok(),
        };
        key.map(Self).ok_or(KeyError::NotPublic)
    }

    /// Its raw bytes.
    pub fn as_bytes(&self) -> &[u8] {
        match &self.0 {
            Public::Ed25519(key) => key.as_bytes(),
            Public::Ecdsa(_, compressed) => compressed,
        }
    }

    /// Its kind.
    pub fn kind(&self) -> KeyKind {
        match self.0 {
            Public::Ed25519(_) => KeyKind::Ed25519,
            Public::Ecdsa(..) => KeyKind::Ecdsa,
        }
    }

    /// The EVM address of an ECDSA key.
    pub fn evm_address(&self) -> Option<EvmAddress> {
        let Public::Ecdsa(key, _) = &self.0 else { return None };
        let hash = Keccak256::digest(key.to_sec1_point(false).as_bytes().get(1..)?);
        hash.last_chunk().copied().map(EvmAddress)
    }

    /// The key among `pairs` that has this address. A hollow account's key is known only from a pair that names all of it.
    pub fn of_address(address: EvmAddress, pairs: &[proto::SignaturePair]) -> Option<Self> {
        let mut named = pairs.iter().filter_map(|pair| Self::from_bytes(&pair.prefix).ok());
        named.find(|key| key.evm_address() == Some(address))
    }

    /// This key's good signature of `body`, if it is among `pairs`. As on a node, the first that names the key counts.
    pub fn signature_in<'a>(&self, pairs: &'a [proto::SignaturePair], body: &[u8]) -> Option<&'a proto::SignaturePair> {
        let (pair, signature) = pairs.iter().find_map(|pair| {
            let signature = match self.kind() {
                KeyKind::Ed25519 => pair.ed25519.as_ref().filter(|_| pair.ecdsa_secp256k1.is_none()),
                KeyKind::Ecdsa => pair.ecdsa_secp256k1.as_ref().filter(|_| pair.ed25519.is_none()),
            };
            Some((pair, signature.filter(|_| self.as_bytes().starts_with(&pair.prefix))?))
        })?;
        let verified = match &self.0 {
            Public::Ed25519(key) => key.verify_strict(body, &ed25519_dalek::Signature::from_slice(signature).ok()?),
            Public::Ecdsa(key, _) => {
                key.verify_prehash(&Keccak256::digest(body), &k256::ecdsa::Signature::from_slice(signature).ok()?)
            }
        };
        verified.ok().map(|()| pair)
    }
}

impl FromStr for PublicKey {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        let text = bare_hex(text);
        let forms = [(ED25519_PUBLIC, 64), (ECDSA_PUBLIC, 66), (ECDSA_PUBLIC_STANDARD, 66)];
        let raw = forms.iter().find_map(|(der, digits)| text.strip_prefix(der).filter(|raw| raw.len() == *digits));
        Self::from_bytes(&hex::decode(raw.unwrap_or(&text)).map_err(|_| KeyError::NotPublic)?)
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let der = match self.kind() {
            KeyKind::Ed25519 => ED25519_PUBLIC,
            KeyKind::Ecdsa => ECDSA_PUBLIC,
        };
        write!(f, "{der}{}", hex::encode(self.as_bytes()))
    }
}

impl fmt::Debug for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

tab_core::serde_as_text!(PublicKey, "302a300506032b6570032100…");

impl From<PublicKey> for proto::Key {
    fn from(key: PublicKey) -> Self {
        let raw = Some(Bytes::copy_from_slice(key.as_bytes()));
        match key.kind() {
            KeyKind::Ed25519 => Self { ed25519: raw, ecdsa_secp256k1: None },
            KeyKind::Ecdsa => Self { ed25519: None, ecdsa_secp256k1: raw },
        }
    }
}

impl proto::Key {
    /// The key, if it is a single valid one.
    pub fn read(&self) -> Option<PublicKey> {
        let key = PublicKey::from_bytes(self.ed25519.as_ref().or(self.ecdsa_secp256k1.as_ref())?).ok()?;
        (Self::from(key) == *self).then_some(key)
    }
}

/// A private key. Clones share one copy, which is wiped when the last is dropped.
#[derive(Clone)]
pub struct PrivateKey(Arc<(Secret, PublicKey)>);

enum Secret {
    Ed25519(Box<ed25519_dalek::SigningKey>),
    Ecdsa(Box<k256::ecdsa::SigningKey>),
}

impl PrivateKey {
    /// Makes a key from 32 unpredictable bytes.
    pub fn generate(kind: KeyKind, mut seed: [u8; 32]) -> Self {
        loop {
            match Self::from_bytes(kind, &seed) {
                Some(key) => return key,
                // Zero, and numbers past the curve's order, are no ECDSA keys.
                None => seed = Sha256::digest(seed).into(),
            }
        }
    }

    fn from_bytes(kind: KeyKind, raw: &[u8; 32]) -> Option<Self> {
        let (secret, public) = match kind {
            KeyKind::Ed25519 => {
                let key = ed25519_dalek::SigningKey::from_bytes(raw);
                let public = Public::Ed25519(key.verifying_key());
                (Secret::Ed25519(key.into()), public)
            }
            KeyKind::Ecdsa => {
                let key = k256::ecdsa::SigningKey::from_slice(raw).ok()?;
                let public = Public::Ecdsa(*key.verifying_key(), key.verifying_key().into());
                (Secret::Ecdsa(key.into()), public)
            }
        };
        Some(Self(Arc::new((secret, PublicKey(public)))))
    }

    /// Its public half.
    pub fn public_key(&self) -> PublicKey {
        self.0.1
    }

    /// The secret itself, as the DER hex that Hedera's tools take.
    pub fn to_der_hex(&self) -> String {
        match &self.0.0 {
            Secret::Ed25519(key) => format!("{ED25519_PRIVATE}{}", hex::encode(key.to_bytes())),
            Secret::Ecdsa(key) => format!("{ECDSA_PRIVATE}{}", hex::encode(key.to_bytes())),
        }
    }

    /// Signs an encoded transaction body. The same body always gives the same signature.
    pub fn sign(&self, body: &[u8]) -> proto::SignaturePair {
        let mut pair =
            proto::SignaturePair { prefix: Bytes::copy_from_slice(self.0.1.as_bytes()), ..Default::default() };
        match &self.0.0 {
            Secret::Ed25519(key) => pair.ed25519 = Some(Bytes::copy_from_slice(&key.sign(body).to_bytes())),
            Secret::Ecdsa(key) => {
                // Only a digest of the wrong length fails.
                let signature: Option<k256::ecdsa::Signature> = key.sign_prehash(&Keccak256::digest(body)).ok();
                pair.ecdsa_secp256k1 = signature.map(|signature| Bytes::copy_from_slice(&signature.to_bytes()));
            }
        }
        pair
    }
}

/// Takes DER hex. For raw hex, whose kind is open, use [`PastedKey`].
impl FromStr for PrivateKey {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        let [only] = text.parse::<PastedKey>()?.0.try_into().map_err(|_| KeyError::Ambiguous)?;
        Ok(only)
    }
}

impl fmt::Debug for PrivateKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PrivateKey(for {})", self.public_key())
    }
}

/// Each key that some text may be: DER hex or raw hex, with or without `0x`, in any case, with any spaces.
#[derive(Clone, Debug)]
pub struct PastedKey(Vec<PrivateKey>);

impl PastedKey {
    /// The reading that belongs to `public`. [`Mirror::signer`](crate::Mirror::signer) looks that up.
    pub fn matching(&self, public: &PublicKey) -> Result<PrivateKey, KeyError> {
        self.0.iter().find(|key| key.public_key() == *public).cloned().ok_or(KeyError::NotTheAccounts)
    }

    /// The reading that has this EVM address.
    pub fn at_address(&self, address: EvmAddress) -> Result<PrivateKey, KeyError> {
        self.0
            .iter()
            .find(|key| key.public_key().evm_address() == Some(address))
            .cloned()
            .ok_or(KeyError::NotTheAccounts)
    }
}

impl FromStr for PastedKey {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        let text = bare_hex(text);
        let sec1 = text.split_once(SEC1_SECRET_START).filter(|_| text.len() > 64 && text.contains(SECP256K1_OID));
        let (kinds, raw): (&[KeyKind], _) = if let Some(raw) = text.strip_prefix(ED25519_PRIVATE) {
            (&[KeyKind::Ed25519], raw)
        } else if let Some(raw) = text.strip_prefix(ECDSA_PRIVATE) {
            (&[KeyKind::Ecdsa], raw)
        } else if let Some((_, rest)) = sec1 {
            (&[KeyKind::Ecdsa], rest.get(..64).unwrap_or(rest))
        } else {
            (&[KeyKind::Ed25519, KeyKind::Ecdsa], &text)
        };
        let mut secret = [0; 32];
        hex::decode_to_slice(raw, &mut secret).map_err(|_| KeyError::NotPrivate)?;
        let keys: Vec<_> = kinds.iter().filter_map(|kind| PrivateKey::from_bytes(*kind, &secret)).collect();
        if keys.is_empty() { Err(KeyError::NotPrivate) } else { Ok(Self(keys)) }
    }
}

/// An account and the key that controls it.
#[derive(Clone, Debug)]
pub struct Signer {
    /// The account.
    pub account: AccountId,
    /// Its key.
    pub key: PrivateKey,
}

impl proto::TransactionBody {
    /// Addresses the body to `node` and signs it, once with each distinct key.
    pub fn sign_for(&mut self, node: AccountId, keys: &[&PrivateKey]) -> proto::Transaction {
        self.node = Some(node.into());
        let body = Bytes::from(self.encode_to_vec());
        let mut pairs: Vec<proto::SignaturePair> = Vec::with_capacity(keys.len());
        for key in keys {
            if !pairs.iter().any(|pair| pair.prefix == key.public_key().as_bytes()) {
                pairs.push(key.sign(&body));
            }
        }
        proto::Transaction::new(body, pairs)
    }
}
