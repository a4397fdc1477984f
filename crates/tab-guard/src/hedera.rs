//! Paying from a Hedera account, and anchoring on a topic of the Hedera Consensus Service.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tab_core::host::BoxFuture;
use tab_core::{AccountId, Network, TopicId};
use tab_hedera::{Client, HederaScheme, ListedNodes, Mirror, MirrorOptions, Signer};
use tab_x402::system::System;
use url::Url;

use crate::{Anchor, AnchorSink, AnchorSource, Error, Hash, LocalPayer, Result, web};

const VERSION: u32 = 1;
const TYPE: &str = "tab.anchor";

fn mirror(url: &Url) -> Result<Mirror> {
    Mirror::new(url.as_str(), web::transport()?, Arc::new(System), MirrorOptions::default()).map_err(Error::other)
}

/// A Hedera account with its key. It needs a Tokio runtime.
pub struct HederaAccount {
    network: Network,
    client: Client,
}

impl HederaAccount {
    /// The URL of a Hedera network's public mirror node.
    pub fn public_mirror(network: Network) -> Option<&'static str> {
        Mirror::default_url(network)
    }

    /// Asks the mirror node at `url` for the network's nodes, and whether `key`, in DER or raw hex, is the account's.
    pub async fn connect(network: Network, url: Url, account: AccountId, key: &str) -> Result<Self> {
        let mirror = mirror(&url)?;
        let signer: Signer = mirror.signer(account, key).await.map_err(Error::other)?;
        let nodes = ListedNodes::new(mirror, Arc::new(System)).read().await.map_err(Error::other)?;
        Ok(Self { network, client: Client::new(Arc::new(nodes), Arc::new(System), Arc::new(System), signer) })
    }

    /// The account's id.
    pub fn id(&self) -> AccountId {
        self.client.operator().account
    }

    /// Pays x402 offers in USDC from this account.
    pub fn payer(&self) -> Result<LocalPayer> {
        let scheme = HederaScheme::of(self.network, &self.client, Vec::new());
        Ok(LocalPayer(vec![Arc::new(scheme.map_err(Error::other)?)]))
    }

    /// Creates a topic that only this account's key can post to, and that nobody can change or delete.
    pub async fn create_topic(&self) -> Result<TopicId> {
        let key = self.client.operator().key.public_key();
        self.client.create_topic(self.client.new_id(), key, "Tab guard anchors").await.map_err(Error::other)
    }
}

#[derive(Serialize, Deserialize)]
struct Message {
    v: u32,
    t: String,
    log: Hash,
    count: Option<u64>,
    head: Option<Hash>,
}

/// One log's anchors on a topic. It needs a Tokio runtime.
#[derive(Clone)]
pub struct TopicAnchors {
    mirror: Mirror,
    network: Network,
    topic: TopicId,
    sender: AccountId,
    log: Hash,
}

impl TopicAnchors {
    /// The anchors that `sender` posts under the name `log`, as the mirror node at `url` has them.
    ///
    /// Keep the name apart from the log: whoever can change it can point a verifier at no anchors.
    pub fn new(url: Url, network: Network, topic: TopicId, sender: AccountId, log: Hash) -> Result<Self> {
        Ok(Self { mirror: mirror(&url)?, network, topic, sender, log })
    }

    /// A sink that posts from the sender's account, which pays the fees.
    pub fn sink(&self, account: &HederaAccount) -> Result<TopicSink> {
        let (found, sender) = (account.id(), self.sender);
        if found != sender {
            return Err(Error::other(format!("the account is {found}, but this log's anchors come from {sender}")));
        }
        Ok(TopicSink { anchors: self.clone(), client: account.client.clone() })
    }

    async fn read(&self) -> Result<Vec<Anchor>> {
        // A topic that does not exist has no messages either.
        if self.mirror.topic(self.topic).await.map_err(Error::other)?.is_none() {
            return Err(Error::other(format!("the mirror node knows no topic {}", self.topic)));
        }
        let (mut pages, mut anchors) = (self.mirror.messages(self.topic, 0, None), Vec::new());
        while let Some(page) = pages.next_page().await.map_err(Error::other)? {
            // Anyone can post to a topic with no submit key, so only the sender's own messages count.
            let own = page.iter().filter(|posted| posted.payer == self.sender);
            let messages = own.filter_map(|posted| serde_json::from_slice::<Message>(&posted.message).ok());
            for message in messages.filter(|message| message.t == TYPE && message.log == self.log) {
                let (VERSION, Some(head), Some(count)) = (message.v, message.head, message.count) else {
                    return Err(Error::other(format!("topic {} has an anchor that needs a newer Tab", self.topic)));
                };
                anchors.push(Anchor { head, count });
            }
        }
        Ok(anchors)
    }
}

impl AnchorSource for TopicAnchors {
    fn anchors(&self) -> BoxFuture<'_, Result<Vec<Anchor>>> {
        Box::pin(self.read())
    }

    fn place(&self) -> String {
        format!("{}/{}/{}/{}", self.network, self.topic, self.sender, self.log)
    }
}

/// Posts anchors to a topic.
pub struct TopicSink {
    anchors: TopicAnchors,
    client: Client,
}

impl AnchorSink for TopicSink {
    fn anchor(&self, head: Hash, count: u64) -> BoxFuture<'_, Result<String>> {
        Box::pin(async move {
            let TopicAnchors { topic, log, .. } = self.anchors;
            let message = Message { v: VERSION, t: TYPE.to_owned(), log, count: Some(count), head: Some(head) };
            let (id, message) = (self.client.new_id(), serde_json::to_vec(&message).map_err(Error::other)?);
            self.client.submit_message(id, topic, &message).await.map_err(Error::other)?;
            Ok(id.to_string())
        })
    }

    fn place(&self) -> Option<String> {
        Some(self.anchors.place())
    }
}
