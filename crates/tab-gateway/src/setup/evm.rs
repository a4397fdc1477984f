//! The `[evm]` of `gateway.toml`: a float on Base.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use secrecy::{ExposeSecret, SecretString};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use tab_core::Network;
use tab_core::chain::{Chain, beside};
use tab_evm::{Deployment, EvmChain, EvmKey, EvmScheme, Rpc};
use tab_x402::system::{Proxy, System};

use super::outage::Watched;
use super::{Doing, Secret, SetupError};

/// How long a start waits for each node of a list to say which chain it serves. One that is slower says so later.
const ROLL_CALL: Duration = Duration::from_secs(2);

/// Where the EVM float's key and node are. Its chain follows from the gateway's network.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Evm {
    /// A node's URL, or a list of them, in place of `TAB_EVM_RPC_URL`.
    ///
    /// Here they have spaces between them. A URL often holds an API key.
    #[serde(deserialize_with = "urls")]
    pub rpc_url: Option<SecretString>,
    /// The float's private key.
    pub key_file: Option<PathBuf>,
}

fn urls<'de, D: Deserializer<'de>>(from: D) -> Result<Option<SecretString>, D::Error> {
    let urls = match toml::Value::deserialize(from)? {
        toml::Value::Array(urls) => urls,
        url => vec![url],
    };
    let urls: Option<Vec<_>> = urls.iter().map(toml::Value::as_str).collect();
    Ok(Some(urls.ok_or_else(|| D::Error::custom("rpc_url is a URL in quotes, or a list of them"))?.join(" ").into()))
}

impl Evm {
    /// The scheme and the chain, once a node has answered each kind of question that a payment's outcome will need.
    pub async fn checked(&self, home: Network) -> Result<(EvmScheme, EvmChain), SetupError> {
        self.checked_by(Watched::new(None)?, home).await
    }

    pub(super) async fn checked_by(
        &self,
        web: Arc<Watched>,
        home: Network,
    ) -> Result<(EvmScheme, EvmChain), SetupError> {
        let (key, usdc, nodes) = (self.key()?, deployment(home)?, self.nodes(web)?);
        check_chain(&nodes, home).await?;
        let chain = EvmChain::on(usdc, nodes.only_on(usdc.id));
        chain.final_block().await.doing("evm.rpc_url: the node must say which block is finalized")?;
        if !chain.balance(key.address().into()).await.doing("evm.rpc_url")?.is_positive() {
            let (account, network) = (key.address().checksummed(), usdc.network.title());
            tracing::warn!(account, network, "the float has no USDC to pay with");
        }
        Ok((EvmScheme::new(usdc, key), chain))
    }

    /// The same, unless the nodes are down. Signing needs none, so each is then asked for its chain when it is back.
    pub(super) async fn patient(
        &self,
        home: Network,
        proxy: Option<Proxy>,
    ) -> Result<(EvmScheme, EvmChain), SetupError> {
        let (usdc, web) = (deployment(home)?, Watched::new(proxy)?);
        let cause = match web.check(self.checked_by(web.clone(), home)).await? {
            Ok(both) => return Ok(both),
            Err(cause) => cause,
        };
        tracing::warn!(%cause, "the EVM node is down; payments on Base stay unresolved until it is back");
        Ok((EvmScheme::new(usdc, self.key()?), EvmChain::on(usdc, self.nodes(web)?.only_on(usdc.id))))
    }

    pub fn key(&self) -> Result<EvmKey, SetupError> {
        Secret::EVM_KEY.read(self.key_file.as_deref())?.expose_secret().parse().doing("[evm]")
    }

    /// The nodes' URLs.
    pub fn urls(&self) -> Result<SecretString, SetupError> {
        let urls = self.rpc_url.clone().or_else(|| std::env::var(Rpc::VARIABLE).ok().map(Into::into));
        urls.ok_or_else(|| SetupError(format!("[evm] needs an rpc_url, or {}", Rpc::VARIABLE)))
    }

    pub(super) fn nodes(&self, web: Arc<Watched>) -> Result<Rpc, SetupError> {
        Rpc::parse(web, Arc::new(System), self.urls()?.expose_secret()).doing("evm.rpc_url")
    }
}

pub(super) fn deployment(home: Network) -> Result<Deployment, SetupError> {
    Deployment::of(beside(home)).ok_or_else(|| SetupError(format!("no EVM chain goes with {home}")))
}

/// Fails unless a node answers, and all that do serve the right chain. A wrong one is best known before it is needed.
pub(super) async fn check_chain(nodes: &Rpc, home: Network) -> Result<(), SetupError> {
    let each = Some(nodes.each()).filter(|each| each.len() > 1).unwrap_or_default();
    let answers = join_all(each.iter().map(|node| tokio::time::timeout(ROLL_CALL, node.chain_id()))).await;
    let mut served: Vec<_> =
        each.iter().zip(answers).filter_map(|(node, id)| Some((node.host(), id.ok()?.ok()?))).collect();
    if served.is_empty() {
        let id = nodes.chain_id().await.doing("evm.rpc_url")?;
        served.push((nodes.host(), id));
    }
    let wanted = deployment(home)?;
    let Some((host, id)) = served.into_iter().find(|(_, id)| *id != wanted.id) else { return Ok(()) };
    Err(SetupError(match Deployment::ALL.iter().find(|chain| chain.id == id) {
        None => format!("evm.rpc_url: the node at {host} serves chain {id}, which is neither Base nor Base Sepolia"),
        Some(served) => format!(
            "evm.rpc_url: the node at {host} serves {}, and a gateway on {home} pays on {}; test and real money never mix",
            served.network.name(),
            wanted.network.name()
        ),
    }))
}
