//! The `[evm]` of `gateway.toml`: a second float, on Base.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use tab_core::Network;
use tab_core::chain::{Chain, beside};
use tab_core::host::BoxFuture;
use tab_evm::{Deployment, EvmChain, EvmKey, EvmScheme, Rpc};
use tab_x402::system::{Proxy, System};
use tab_x402::{Request, Response, Transport, TransportError};

use super::outage::Watched;
use super::{Doing, Secret, SetupError};

/// Where the EVM float's key and node are. Its chain follows from the gateway's network.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Evm {
    /// The node, if the environment does not name it. Its URL often holds an API key.
    #[serde(deserialize_with = "super::secrets::inline")]
    pub rpc_url: Option<SecretString>,
    pub key_file: Option<PathBuf>,
}

impl Evm {
    /// The scheme and the chain, once the node has answered each kind of question that a payment's outcome will need.
    pub async fn checked(&self, home: Network) -> Result<(EvmScheme, EvmChain), SetupError> {
        checked(self.key()?, self.node(Watched::new(None)?)?, home).await
    }

    /// The same, unless the node is down. Signing needs no node, so the chain then asks which it is when it is back.
    pub(super) async fn patient(
        &self,
        home: Network,
        proxy: Option<Proxy>,
    ) -> Result<(EvmScheme, EvmChain), SetupError> {
        let (key, web) = (self.key()?, Watched::new(proxy)?);
        let node = self.node(web.clone())?;
        let cause = match web.check(checked(key.clone(), node.clone(), home)).await? {
            Ok(both) => return Ok(both),
            Err(cause) => cause,
        };
        tracing::warn!(%cause, "the EVM node is down; payments on Base stay unresolved until it is back");
        let usdc = deployment(home)?;
        let unproven = Unproven { web, node, chain_id: usdc.id, is_proven: AtomicBool::new(false) };
        Ok((EvmScheme::new(usdc, key), EvmChain::on(usdc, self.node(Arc::new(unproven))?)))
    }

    pub(super) fn key(&self) -> Result<EvmKey, SetupError> {
        Secret::EVM_KEY.read(self.key_file.as_deref())?.expose_secret().parse().doing("[evm]")
    }

    fn node(&self, web: Arc<dyn Transport>) -> Result<Rpc, SetupError> {
        let url = self.rpc_url.clone().or_else(|| std::env::var(Rpc::VARIABLE).ok().map(Into::into));
        let url = url.ok_or_else(|| SetupError(format!("[evm] needs an rpc_url, or {}", Rpc::VARIABLE)))?;
        Rpc::parse(web, Arc::new(System), url.expose_secret()).doing("evm.rpc_url")
    }
}

fn deployment(home: Network) -> Result<Deployment, SetupError> {
    Deployment::of(beside(home)).ok_or_else(|| SetupError(format!("no EVM chain goes with {home}")))
}

async fn checked(key: EvmKey, rpc: Rpc, home: Network) -> Result<(EvmScheme, EvmChain), SetupError> {
    let usdc = EvmChain::find(rpc).await.doing("evm.rpc_url")?;
    let (served, wanted) = (usdc.network(), beside(home));
    if served != wanted {
        return Err(SetupError(format!(
            "evm.rpc_url: the node serves {}, and a gateway on {home} pays on {}; test and real money never mix",
            served.name(),
            wanted.name()
        )));
    }
    usdc.final_time().await.doing("evm.rpc_url: the node must say which block is finalized")?;
    if !usdc.balance(key.address().into()).await.doing("evm.rpc_url")?.is_positive() {
        tracing::warn!(account = %key.address(), network = %served, "the float has no USDC to pay with");
    }
    Ok((EvmScheme::new(deployment(home)?, key), usdc))
}

/// Passes no question on until the node has named the right chain. Another would say that nothing was ever paid.
struct Unproven {
    web: Arc<Watched>,
    node: Rpc,
    chain_id: u64,
    is_proven: AtomicBool,
}

impl Transport for Unproven {
    fn send(&self, request: Request) -> BoxFuture<'_, Result<Response, TransportError>> {
        Box::pin(async move {
            if !self.is_proven.load(Ordering::Relaxed) {
                self.node.must_serve(self.chain_id).await.map_err(|error| TransportError::Forbidden(error.0))?;
                if !self.is_proven.swap(true, Ordering::Relaxed) {
                    tracing::info!("the EVM node is back, and serves the right chain");
                }
            }
            self.web.send(request).await
        })
    }
}
