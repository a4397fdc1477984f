//! The name of one log's anchors, which is all that a verifier needs beside a node's URL.

use std::fmt;
use std::str::FromStr;

use tab_core::{AccountId, EvmAddress, Network, ParseError, TopicId};
use tab_guard::Hash;

/// Written `network/where/sender/log`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub(crate) venue: Venue,
    pub(crate) log: Hash,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Venue {
    Contract { chain_id: u64, contract: EvmAddress, sender: EvmAddress },
    Topic { network: Network, topic: TopicId, sender: AccountId },
}

impl FromStr for Place {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let malformed = || ParseError::new(text, "a place of anchors", "copy it whole from the output of `anchor`");
        let parts: Vec<&str> = text.trim().split('/').collect();
        let [network, venue, sender, log] = parts.as_slice() else { return Err(malformed()) };
        let venue = match network.strip_prefix("eip155:") {
            Some(id) => {
                let chain_id = id.parse().map_err(|_| malformed())?;
                Venue::Contract { chain_id, contract: venue.parse()?, sender: sender.parse()? }
            }
            None => Venue::Topic { network: network.parse()?, topic: venue.parse()?, sender: sender.parse()? },
        };
        Ok(Self { venue, log: log.parse()? })
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.venue {
            Venue::Contract { chain_id, contract, sender } => write!(f, "eip155:{chain_id}/{contract}/{sender}"),
            Venue::Topic { network, topic, sender } => write!(f, "{network}/{topic}/{sender}"),
        }?;
        write!(f, "/{}", self.log)
    }
}

tab_core::serde_as_text!(Place, "eip155:8453/0xCONTRACT/0xSENDER/LOG");
