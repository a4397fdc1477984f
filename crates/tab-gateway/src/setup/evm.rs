//! The `[evm]` of `gateway.toml`: a second float, on Base.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use tab_core::Network;
use tab_evm::{Chain, EvmKey, EvmRail, Rpc, UsdcContract};
use tab_x402::SlowLedger;
use tab_x402::system::{HttpOptions, HttpTransport, System};

use super::{Doing, Secret, SetupError};

const NODE_TIMEOUT: Duration = Duration::from_secs(10);

/// Where the EVM float's key and node are. Its chain follows from the gateway's network.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Evm {
    /// The node, if the environment does not name it. Its URL often holds an API key.
    #[serde(deserialize_with = "super::secrets::inline")]
    pub rpc_url: Option<SecretString>,
    /// The key's file.
    pub key_file: Option<PathBuf>,
}

impl Evm {
    /// The rail, once the node has answered each kind of question that a payment's outcome will need.
    pub async fn rail(&self, home: Network) -> Result<EvmRail, SetupError> {
        let key = Secret::EVM_KEY.read(self.key_file.as_deref())?;
        let key: EvmKey = key.expose_secret().parse().doing("[evm]")?;
        let url = self.rpc_url.clone().or_else(|| std::env::var(Rpc::VARIABLE).ok().map(Into::into));
        let url = url.ok_or_else(|| SetupError(format!("[evm] needs an rpc_url, or {}", Rpc::VARIABLE)))?;
        let web = HttpTransport::new(HttpOptions { timeout: NODE_TIMEOUT, ..HttpOptions::default() }).doing("HTTP")?;
        let rpc = Rpc::parse(Arc::new(web), Arc::new(System), url.expose_secret()).doing("evm.rpc_url")?;

        let usdc = UsdcContract::find(rpc).await.doing("evm.rpc_url")?;
        let (served, wanted) = (usdc.chain().network, Chain::beside(home).network);
        if served != wanted {
            return Err(SetupError(format!(
                "evm.rpc_url: the node serves {}, and a gateway on {home} pays on {}; test and real money never mix",
                served.name(),
                wanted.name()
            )));
        }
        usdc.final_time().await.doing("evm.rpc_url: the node must say which block is finalized")?;
        if !usdc.balance(key.address()).await.doing("evm.rpc_url")?.is_positive() {
            tracing::warn!(account = %key.address(), network = %served, "the float has no USDC to pay with");
        }
        Ok(EvmRail::with_node(usdc, key))
    }
}
