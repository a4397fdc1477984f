//! Keys, which come only from the environment.

use anyhow::{Context, Result, bail};
use tab_core::{EvmAddress, Network};
use tab_guard::{ContractAnchors, HederaAccount};
use url::Url;

use crate::home::variable;

pub(super) const EVM_KEY: &str = "TAB_EVM_KEY";
pub(super) const HEDERA_KEY: &str = "TAB_HEDERA_KEY";

pub(super) fn need(name: &str) -> Result<String> {
    variable(name).with_context(|| format!("{name} is not set"))
}

pub(super) fn evm_address() -> Result<EvmAddress> {
    ContractAnchors::sender_of(&need(EVM_KEY)?).context(EVM_KEY)
}

/// The network, which is never guessed, and its mirror node.
pub(super) fn hedera_network() -> Result<(Network, Url)> {
    let network: Network = need("TAB_HEDERA_NETWORK").context("say testnet or mainnet")?.parse()?;
    let Some(public) = HederaAccount::public_mirror(network) else {
        bail!("TAB_HEDERA_NETWORK is {network}; use testnet or mainnet");
    };
    let mirror = variable("TAB_MIRROR_URL").as_deref().unwrap_or(public).parse();
    Ok((network, mirror.context("TAB_MIRROR_URL is not a URL")?))
}

pub(super) async fn hedera_on(network: Network, mirror: Url) -> Result<HederaAccount> {
    let (account, key) = (need("TAB_HEDERA_ACCOUNT")?.parse()?, need(HEDERA_KEY)?);
    Ok(HederaAccount::connect(network, mirror, account, &key).await?)
}
