//! The settings that a database remembers. Books that were kept under one set cannot be continued under another.

use serde_json::json;
use tab_core::words::Publish;
use tab_core::{AccountId, Network, TopicId};
use tab_ledger::{Topic, Topics};

use crate::{Code, Fault};

pub(crate) struct Identity {
    pub(crate) publish: Publish,
    pub(crate) network: Network,
    pub(crate) window: u64,
    pub(crate) span: u64,
    /// The float there, and the topics.
    pub(crate) hedera: Option<(AccountId, Topics<TopicId>)>,
}

impl Identity {
    /// Each setting's name, and its value as it is stored.
    pub(crate) fn values(&self) -> Vec<(&'static str, String)> {
        let Self { publish, network, window, span, hedera } = self;
        let mut values = vec![
            ("publish", json!(publish)),
            ("network", json!(network)),
            ("window", json!(window)),
            ("span", json!(span)),
        ];
        if let Some((float, topics)) = hedera {
            values.push(("float", json!(float)));
            values.extend(Topic::ALL.map(|topic| (topic.as_str(), json!(topics.get(topic)))));
        }
        values.into_iter().map(|(name, value)| (name, value.to_string())).collect()
    }

    /// Fails unless one of those values can follow what is stored.
    pub(crate) fn check(&self, name: &str, ours: &str, stored: &str) -> Result<(), Fault> {
        if stored == ours || (self.publish == Publish::After && stored.trim_matches('"') == Publish::Ahead.as_str()) {
            return Ok(());
        }
        let change =
            if name == "publish" { "it can change only from \"ahead\" to \"after\"" } else { "it cannot change" };
        let sentence = format!("the database was made for {name} {stored}, and the config says {ours}; {change}");
        Err(Code::StoreUnavailable.because(sentence))
    }
}
