//! Each EVM node by itself, and the float on Base.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{StreamExt, TryStreamExt};
use tab_core::chain::{Chain, Mark, Tip};
use tab_core::host::Clock;
use tab_core::{EvmAddress, Network};
use tab_evm::{Deployment, EvmChain, Rpc};
use tab_x402::system::{Proxy, System};

use super::clock::{self, Sighting};
use super::{Check, Findings, Level, floats, in_time};
use crate::setup::evm::{check_chain, deployment};
use crate::setup::outage::Watched;
use crate::setup::{Config, Doing, Evm, Permit2, SetupError};

/// A node that searches fewer blocks at once takes over 400 requests for each day that a gateway was down.
const SEARCHED: u64 = 100;
/// Base's blocks are final in about 20 minutes.
const LONGEST_FINALITY: Duration = Duration::from_secs(3600);
/// An account with no transfers, so that a node is asked the same whether or not the key could be read.
const NOBODY: EvmAddress = EvmAddress([0x7a; 20]);
const REPLACE: &str = "Name another node in evm.rpc_url.";

/// A node that answers all that a gateway asks.
struct Working {
    chain: EvmChain,
    newest: Sighting,
    last_final: Tip,
    searches_widely: bool,
}

enum Trouble {
    /// It stops a start, whatever the other nodes say.
    WrongChain(SetupError),
    Away(SetupError),
    Refuses(SetupError),
}

pub(super) async fn check(config: &Config, proxy: Option<Proxy>, float: Option<EvmAddress>, findings: &mut Findings) {
    let Some(evm) = &config.evm else { return };
    let fix = "Set evm.rpc_url to a node's URL, or a list of them.";
    let best = match findings.need(Check::Nodes, ask_all(evm, config.network, proxy).await, fix) {
        Some(answers) => judge(answers, findings),
        None => None,
    };
    if !config.publish.is_public() {
        match &best {
            Some(node) => clock::check(node.newest, false, findings),
            None => findings.skip(Check::Clock, "it needs an EVM node"),
        }
    }
    match (best, float) {
        (_, None) => findings.skip(Check::Floats, "the float on Base needs its key"),
        (None, _) => findings.skip(Check::Floats, "the float on Base needs an EVM node"),
        (Some(node), Some(float)) => check_float(config, &node.chain, float, findings).await,
    }
}

async fn check_float(config: &Config, chain: &EvmChain, float: EvmAddress, findings: &mut Findings) {
    let balance = in_time("the EVM node", async { chain.balance(float.into()).await.doing("the float's balance") });
    if let Some(balance) = findings.need(Check::Floats, balance.await, REPLACE) {
        floats::check_usdc(float.checksummed(), chain.network(), balance, config.alerts.low(), findings);
    }
    let allowance = in_time("the EVM node", async { chain.permit2_allowance(float.into()).await.doing("Permit2") });
    let approve = "To pay sellers who charge by use, send the float a little ETH and run `tab approve-permit2`.";
    let (level, stands, fix) = match allowance.await {
        Err(error) => return findings.skip(Check::Floats, error),
        Ok(allowance) if (Permit2 { network: chain.network(), float, allowance }).is_approved() => {
            (Level::Ok, "has approved Permit2".to_owned(), "")
        }
        Ok(allowance) if allowance.is_positive() => {
            (Level::Info, format!("has approved Permit2 for only {} USDC", allowance.exact()), approve)
        }
        Ok(_) => (Level::Info, "has not approved Permit2".to_owned(), approve),
    };
    findings.add(level, Check::Floats, format!("the float {stands}"), fix);
}

/// Each node's name, with what it answered. A name has no more of a URL than its host.
async fn ask_all(
    evm: &Evm,
    home: Network,
    proxy: Option<Proxy>,
) -> Result<Vec<(String, Result<Working, Trouble>)>, SetupError> {
    let (usdc, mut asked) = (deployment(home)?, Vec::new());
    for (place, listed) in evm.nodes(Watched::new(None)?)?.each().into_iter().enumerate() {
        // Each has a transport of its own, which remembers that node's time of day.
        let web = Watched::new(proxy.clone())?;
        let node = evm.nodes(web.clone())?.each().swap_remove(place);
        let name = format!("EVM node {} ({})", place + 1, listed.host());
        asked.push(async move { (name, ask(node, web, home, usdc).await) });
    }
    Ok(join_all(asked).await)
}

async fn ask(node: Rpc, web: Arc<Watched>, home: Network, usdc: Deployment) -> Result<Working, Trouble> {
    let id = in_time("it", async { node.chain_id().await.map_err(|error| SetupError(error.0)) });
    if id.await.map_err(Trouble::Away)? != usdc.id {
        in_time("it", check_chain(&node, home)).await.map_err(Trouble::WrongChain)?;
    }
    let chain = EvmChain::on(usdc, node);
    let questions = async {
        let (asked, tip) = (System.now(), chain.tip().await.doing("it must give its newest block")?);
        let newest = Sighting { tip: Tip { date: web.date(), ..tip }, asked, answered: System.now() };
        let last_final = chain.final_block().await.doing("it must say which block is finalized")?;
        chain.balance(NOBODY.into()).await.doing("it must read USDC's contract")?;
        Ok((newest, last_final))
    };
    let (newest, last_final) = in_time("it", questions).await.map_err(Trouble::Refuses)?;

    // A range that is refused is halved, so it comes as several pages.
    let after = Mark { at: newest.tip.time, block: Some(newest.tip.height.saturating_sub(SEARCHED)) };
    let pages = chain.transfers(NOBODY.into(), after, newest.tip).take(2).try_collect::<Vec<_>>();
    let pages = in_time("its search of logs", async { pages.await.doing("it must search logs") });
    let searches_widely = pages.await.map_err(Trouble::Refuses)?.len() < 2;
    Ok(Working { chain, newest, last_final, searches_widely })
}

/// A gateway passes over a node that fails, so that is a fault only if all do. Returns the one that is furthest on.
fn judge(answers: Vec<(String, Result<Working, Trouble>)>, findings: &mut Findings) -> Option<Working> {
    let any_serves = answers.iter().any(|(_, node)| node.as_ref().is_ok_and(|node| node.newest.lag().is_none()));
    let level = if any_serves { Level::Warning } else { Level::Fault };
    for (name, answer) in &answers {
        let (level, found, fix) = match answer {
            Err(Trouble::WrongChain(error)) => {
                (Level::Fault, format!("is on the wrong chain: {error}"), "Correct evm.rpc_url, or `network`.")
            }
            Err(Trouble::Away(error)) => (
                level,
                format!("does not answer: {error}"),
                "Check its URL and API key in evm.rpc_url, its quota, and this machine's way out to it.",
            ),
            Err(Trouble::Refuses(error)) => (level, format!("is not enough: {error}"), REPLACE),
            Ok(node) if let Some(lag) = node.newest.lag() => {
                (level, format!("is {} s behind", lag.as_secs()), "Wait for it, or name another in evm.rpc_url.")
            }
            Ok(Working { newest, last_final, .. }) if newest.tip.time.since(last_final.time) > LONGEST_FINALITY => {
                (Level::Warning, "has had no final block for over an hour, so payments stay unresolved".into(), REPLACE)
            }
            Ok(Working { searches_widely: false, .. }) => {
                let found = format!("refuses to search the logs of {SEARCHED} blocks at once, so catching up is slow");
                (Level::Warning, found, REPLACE)
            }
            Ok(Working { chain, newest, .. }) => {
                (Level::Ok, format!("serves {}, at block {}", chain.network().title(), newest.tip.height), "")
            }
        };
        findings.add(level, Check::Nodes, format!("{name} {found}"), fix);
    }
    answers.into_iter().filter_map(|(_, node)| node.ok()).max_by_key(|node| node.newest.tip.time)
}
