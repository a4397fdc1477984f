//! `anchor`, and setting it up.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tab_core::host::Entropy;
use tab_guard::{
    AnchorSink, AnchorSource, AutoAnchor, ContractAnchors, Hash, KeeperHubSink, Record, Recorder, TopicAnchors,
};
use tab_x402::system::System;
use url::Url;

use super::keys::{self, EVM_KEY};
use super::policy::edit;
use crate::args::{AnchorSetup, Sink};
use crate::config::{AnchorConfig, Config};
use crate::home::Home;
use crate::link::keeperhub_api;
use crate::place::{Place, Venue};

pub(super) async fn run(home: &Home, setup: Option<AnchorSetup>, watch: bool) -> Result<()> {
    let config = home.config()?;
    if let Some(setup) = setup {
        ensure!(!watch, "--watch goes with `anchor` alone, once it is set up");
        return set_up(home, &config, setup).await;
    }
    let program = &home.program;
    let unset = || format!("anchoring is not set up; run `{program} anchor deploy` or `{program} anchor use`");
    let (anchor, log) = (config.anchor.with_context(unset)?, Arc::new(home.recorder()?));
    let auto = AutoAnchor::new(log.clone(), sink(&anchor).await?);
    if watch {
        say!("Anchoring at {}", anchor.place)?;
        let auto = auto.every_decisions(anchor.every_decisions).every(Duration::from_millis(anchor.every_ms));
        let tell = |outcome: Result<&Record, &tab_guard::Error>| match outcome {
            Ok(note) => drop(announce(note)),
            Err(error) => warn!("The anchor failed, and will be tried again: {error}"),
        };
        match auto.observe(tell).run().await {}
    }
    let mut newest = None;
    log.read_back(|record| newest.replace(record).is_some())?;
    let head = log.head().await?;
    if head.anchored + 1 == head.count && newest.and_then(|note| note.sink) == Some(anchor.place.to_string()) {
        return Ok(say!("Nothing is new since the anchor of record {}.", head.anchored)?);
    }
    let note = auto.anchor_now().await?.context("the log is empty")?;
    announce(&note)?;
    await_reading(&anchor, &note).await?;
    Ok(say!("Its place is {}", anchor.place)?)
}

/// An anchor protects the log only once a verifier can see it. A mirror node lags, and a sender may be misnamed.
async fn await_reading(anchor: &AnchorConfig, note: &Record) -> Result<()> {
    let source = source(anchor.place, anchor.url.clone())?;
    for _ in 0..30 {
        if source.anchors().await?.iter().any(|found| Some(found.head) == note.head) {
            return Ok(());
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    bail!("after 30 s that anchor cannot be read at {}; check its sender, and the config's anchor.url", anchor.place)
}

fn announce(note: &Record) -> std::io::Result<()> {
    say!("Anchored record {} in {}", note.count.unwrap_or(0), note.tx_hash.as_deref().unwrap_or_default())
}

pub(super) fn source(place: Place, url: Url) -> Result<Box<dyn AnchorSource>> {
    Ok(match place.venue {
        Venue::Contract { chain_id, contract, sender } => {
            Box::new(ContractAnchors::new(url, chain_id, contract, sender, place.log)?)
        }
        Venue::Topic { network, topic, sender } => Box::new(TopicAnchors::new(url, network, topic, sender, place.log)?),
    })
}

async fn sink(anchor: &AnchorConfig) -> Result<Arc<dyn AnchorSink>> {
    let (url, log) = (anchor.url.clone(), anchor.place.log);
    Ok(match anchor.place.venue {
        Venue::Contract { chain_id, contract, sender } => {
            let anchors = ContractAnchors::new(url, chain_id, contract, sender, log)?;
            match &anchor.keeperhub {
                Some(api) => Arc::new(KeeperHubSink::new(anchors, api.clone(), &keys::need("KEEPERHUB_API_KEY")?)?),
                None => Arc::new(anchors.sink(&keys::need(EVM_KEY)?)?),
            }
        }
        Venue::Topic { network, topic, sender } => {
            let account = keys::hedera_on(network, url.clone()).await?;
            Arc::new(TopicAnchors::new(url, network, topic, sender, log)?.sink(&account)?)
        }
    })
}

async fn set_up(home: &Home, config: &Config, setup: AnchorSetup) -> Result<()> {
    // The log keeps its name, so going back to an earlier sink finds its anchors again.
    let log = config.anchor.as_ref().map_or_else(|| Hash(System.seed()), |anchor| anchor.place.log);
    let (place, url, keeperhub) = match setup {
        AnchorSetup::Deploy { rpc } => {
            let deployed = ContractAnchors::deploy(rpc.clone(), &keys::need(EVM_KEY)?, log).await?;
            say!("Deployed the anchor contract at {}", deployed.contract().checksummed())?;
            (deployed.place(), rpc, None)
        }
        AnchorSetup::Use(Sink::Contract { address, rpc, keeperhub }) => {
            let sender = keeperhub.map_or_else(keys::evm_address, Ok)?;
            let api = keeperhub.map(|_| keeperhub_api(home, config)).transpose()?;
            (ContractAnchors::find(rpc.clone(), address, sender, log).await?.place(), rpc, api)
        }
        AnchorSetup::Use(Sink::Topic { id }) => {
            let (network, mirror) = keys::hedera_network()?;
            let account = keys::hedera_on(network, mirror.clone()).await?;
            let topic = match id {
                Some(topic) => topic,
                None => account.create_topic().await?,
            };
            (TopicAnchors::new(mirror.clone(), network, topic, account.id(), log)?.place(), mirror, None)
        }
    };
    say!("This log's anchors go to {place}")?;
    edit(home, |config| {
        let place = place.parse()?;
        let schedule = config.anchor.take().unwrap_or_else(|| AnchorConfig::new(place, url.clone()));
        config.anchor = Some(AnchorConfig { place, url, keeperhub, ..schedule });
        Ok(())
    })?;
    Ok(say!("Keep a copy of that line elsewhere. Then run `{} anchor`, with --watch to keep at it.", home.program)?)
}
