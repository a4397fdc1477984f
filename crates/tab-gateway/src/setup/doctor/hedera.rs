//! The mirror, the consensus nodes, and the house's accounts and topics on Hedera.

use secrecy::SecretString;
use tab_core::host::Clock;
use tab_core::{AccountId, TopicId};
use tab_hedera::Signer;
use tab_ledger::Topics;
use tab_x402::system::{Proxy, System};

use super::clock::{self, Sighting};
use super::{Check, Findings, floats, in_time, store};
use crate::setup::connect::{nobody_at, token_and_mirror};
use crate::setup::house::HouseKey;
use crate::setup::outage::Watched;
use crate::setup::{Config, Doing, Earn, Ledger, SetupError};

const MIRROR: &str = "the mirror node";
const REACH_IT: &str = "Check mirror_url, and this machine's way out to it.";

/// Each of the house's accounts, with its key if that could be read.
type House<'a> = &'a [(HouseKey<'a>, Option<SecretString>)];

pub(super) async fn check(
    config: &Config,
    proxy: Option<Proxy>,
    (house, stored): (House<'_>, Option<store::Settings>),
    findings: &mut Findings,
) {
    let Ok((float, topics)) = config.on_hedera() else { return };
    let Some(ledger) = reach(config, proxy, findings).await else {
        findings.skip(Check::Keys, "matching the keys to their accounts needs Hedera");
        return findings.skip(Check::Floats, "the accounts on Hedera need its nodes");
    };
    check_nodes(&ledger, float.account, findings).await;
    check_facilitator(config, findings).await;

    let publisher = config.publisher.as_ref().unwrap_or(float).account;
    let signers = check_keys(&ledger, house, findings).await;
    match signers.iter().find(|signer| signer.account == publisher) {
        Some(signer) => check_topics(&ledger, (signer, float.account), topics, findings).await,
        None => findings.skip(Check::Keys, "matching the topics to the publisher needs its key"),
    }
    if let Some(stored) = &stored {
        let fix = "Correct `database` in the config or, if it is lost or out of date, run `tab rebuild`.";
        let is_current = store::check_is_current((config, stored), (&ledger.mirror, topics));
        findings.need(Check::Store, in_time(MIRROR, is_current).await, fix);
    }
    check_balances(config, &ledger, house, (float.account, publisher), findings).await;
}

/// Checks the mirror and, by it, the clock.
async fn reach(config: &Config, proxy: Option<Proxy>, findings: &mut Findings) -> Option<Ledger> {
    let ask = async {
        let web = Watched::new(proxy)?;
        let (_, mirror) = token_and_mirror(web.clone(), config.network, config.mirror_url.as_deref(), &config.limits)?;
        let (asked, tip) = (System.now(), mirror.tip().await.map_err(|error| SetupError(error.0))?);
        Ok((web, Sighting { tip, asked, answered: System.now() }))
    };
    let Some((web, newest)) = findings.need(Check::Nodes, in_time(MIRROR, ask).await, REACH_IT) else {
        findings.skip(Check::Nodes, "the consensus nodes need the mirror node");
        findings.skip(Check::Clock, "it needs the mirror node");
        return None;
    };
    match newest.lag() {
        None => findings.ok(Check::Nodes, "the mirror node answers"),
        Some(lag) => {
            let fix = "Wait for it, or name another in mirror_url.";
            findings.fault(Check::Nodes, format!("the mirror node is {} s behind", lag.as_secs()), fix);
        }
    }
    clock::check(newest, true, findings);
    findings.need(Check::Nodes, in_time(MIRROR, config.ledger(web)).await, "Correct [nodes] or mirror_url.")
}

/// It asks for a receipt, as `/health` does. That is free, and nothing is signed.
async fn check_nodes(ledger: &Ledger, float: AccountId, findings: &mut Findings) {
    let nodes = ledger.client(nobody_at(float));
    let ask = async { nodes.has_succeeded(nodes.new_id()).await.ok_or_else(|| SetupError(String::new())) };
    match in_time("it", ask).await {
        Ok(_) => findings.ok(Check::Nodes, "a consensus node answers"),
        Err(_) => {
            let fix = "Let TCP port 50211 out of this machine, which an HTTP proxy does not do, and check any [nodes].";
            findings.fault(Check::Nodes, "no consensus node answers", fix);
        }
    }
}

async fn check_facilitator(config: &Config, findings: &mut Findings) {
    let Some(Earn { facilitator_url: Some(url), .. }) = &config.earn else { return };
    let fix = "Check earn.facilitator_url.";
    match findings.need(Check::Nodes, config.remote_facilitator(url).await, fix) {
        Some((_, None)) => findings.ok(Check::Nodes, "the facilitator answers"),
        Some((_, Some(cause))) => {
            findings.warn(Check::Nodes, format!("the facilitator is down, so nothing is sold: {cause}"), fix);
        }
        None => {}
    }
}

async fn check_keys(ledger: &Ledger, house: House<'_>, findings: &mut Findings) -> Vec<Signer> {
    let mut signers = Vec::new();
    for (HouseKey { role, account, .. }, key) in house {
        let Some(key) = key else { continue };
        let client = in_time(MIRROR, ledger.checked_client(role, *account, key)).await;
        if let Some(client) = findings.need(Check::Keys, client, "Correct the account, its key_file, or `network`.") {
            findings.ok(Check::Keys, format!("{role}'s key is that of {account}"));
            signers.push(client.operator().clone());
        }
    }
    signers
}

async fn check_topics(
    ledger: &Ledger,
    (publisher, float): (&Signer, AccountId),
    topics: Topics<TopicId>,
    findings: &mut Findings,
) {
    let problems = in_time(MIRROR, async { ledger.topic_problems(publisher, float, topics).await.doing("the topics") });
    let Some(problems) = findings.need(Check::Keys, problems.await, REACH_IT) else { return };
    if problems.is_empty() {
        findings.ok(Check::Keys, format!("only {} can post to the topics", publisher.account));
    }
    for problem in problems {
        findings.fault(Check::Keys, problem, "Correct [topics]. bootstrap.json has those that `tab bootstrap` made.");
    }
}

async fn check_balances(
    config: &Config,
    ledger: &Ledger,
    house: House<'_>,
    (float, publisher): (AccountId, AccountId),
    findings: &mut Findings,
) {
    let low = config.alerts.low();
    let fix = "Check float.account. `tab bootstrap` associates it, and only USDC's issuer can end a freeze.";
    if let Some(balance) = findings.need(Check::Floats, in_time(MIRROR, ledger.usdc_of(float)).await, fix) {
        floats::check_usdc(float, ledger.network, balance, low, findings);
    }
    for &(HouseKey { role, account, .. }, _) in house {
        let found = in_time(MIRROR, async { ledger.mirror.account(account).await.doing(role) }).await;
        match findings.need(Check::Floats, found, REACH_IT) {
            Some(Some(found)) => {
                floats::check_hbar((role, account), account == publisher, found.tinybars, low, findings)
            }
            Some(None) => findings.skip(Check::Floats, format!("{role} {account} does not exist")),
            None => {}
        }
    }
}
