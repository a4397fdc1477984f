//! Universal agent ids (HCS-14).

use std::fmt;
use std::str::FromStr;

use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha384};

use crate::text::{ParseError, text_value};

/// The six facts that an agent's id is the hash of.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Agent {
    /// Where the agent is listed, or `self`.
    pub registry: String,
    /// Its name.
    pub name: String,
    /// Its version.
    pub version: String,
    /// How it is spoken to, such as `mcp` or `a2a`.
    pub protocol: String,
    /// Its id within that protocol, such as `hedera:testnet:0.0.1234`.
    pub native_id: String,
    /// What it can do, as HCS-14 skill numbers.
    pub skills: Vec<u32>,
}

/// The order of the keys that are hashed, on which the standard and its SDK disagree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Sorted keys, as the standard's prose says.
    Standard,
    /// `skills` first, as its SDK writes them.
    Sdk,
}

impl Agent {
    /// The agent's id. `uid` is its number within the registry, if it has one.
    pub fn uaid(&self, form: Form, uid: Option<&str>) -> Result<Uaid, ParseError> {
        let (registry, protocol) = (self.registry.trim().to_lowercase(), self.protocol.trim().to_lowercase());
        let mut skills = self.skills.clone();
        skills.sort_unstable();
        let mut fields: [(&str, Value); 6] = [
            ("name", self.name.trim().into()),
            ("nativeId", self.native_id.trim().into()),
            ("protocol", protocol.as_str().into()),
            ("registry", registry.as_str().into()),
            ("skills", skills.into()),
            ("version", self.version.trim().into()),
        ];
        if form == Form::Sdk {
            fields.sort_by_key(|(key, _)| *key != "skills");
        }
        let json = format!("{{{}}}", fields.map(|(key, value)| format!("\"{key}\":{value}")).join(","));
        let hash = bs58::encode(Sha384::digest(json)).into_string();
        let values = [uid.unwrap_or_default().trim(), &registry, &protocol, self.native_id.trim()];
        Uaid::new(hash, PARAMETERS.into_iter().zip(values).filter(|(_, value)| !value.is_empty()))
    }
}

/// The parameters that the standard names, in its order.
const PARAMETERS: [&str; 4] = ["uid", "registry", "proto", "nativeId"];

/// An id of the form `uaid:aid:{hash};uid=…;registry=…;proto=…;nativeId=…`.
#[derive(Clone, PartialEq, Eq)]
pub struct Uaid {
    hash: String,
    parameters: Vec<(String, String)>,
}

impl Uaid {
    fn new<'a>(hash: String, given: impl Iterator<Item = (&'a str, &'a str)>) -> Result<Self, ParseError> {
        let mut parameters = Vec::new();
        for (key, value) in given {
            for text in [key, value] {
                if text.is_empty() || text.contains(|c: char| matches!(c, ';' | ',' | '=') || c.is_control()) {
                    return Err(ParseError::new(text, "a UAID parameter", "it cannot be empty, or hold ; , or ="));
                }
            }
            parameters.push((key.to_owned(), value.to_owned()));
        }
        parameters.sort_by_key(|(key, _)| PARAMETERS.iter().position(|known| known == key).unwrap_or(usize::MAX));
        Ok(Self { hash, parameters })
    }

    /// The Base58 hash.
    pub fn hash(&self) -> &str {
        &self.hash
    }
}

/// Parameters may be separated by commas as well as semicolons.
impl FromStr for Uaid {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let error = |hint| ParseError::new(text, "a UAID", hint);
        let mut parts =
            text.trim().strip_prefix("uaid:aid:").ok_or(error("it starts with uaid:aid:"))?.split([';', ',']);
        let hash = parts.next().unwrap_or_default();
        if bs58::decode(hash).onto(&mut [0; 48]) != Ok(48) {
            return Err(error("its hash is 48 bytes in Base58"));
        }
        Self::new(hash.to_owned(), parts.map(|part| part.split_once('=').unwrap_or((part, ""))))
    }
}

impl fmt::Display for Uaid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "uaid:aid:{}", self.hash)?;
        self.parameters.iter().try_for_each(|(key, value)| write!(f, ";{key}={value}"))
    }
}

text_value!(Uaid, "uaid:aid:5AMe9drkRFnC4CPtjwLZ7iwFPkuGFNDfDEX6c5Wwa3BQWfzSGNK7BZHW8HTXVcnMMW;registry=self");
