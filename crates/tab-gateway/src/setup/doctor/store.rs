//! The database: whether this gateway could open it, write to it and go on with its books.

use std::collections::BTreeMap;

use tab_core::chain::beside;
use tab_core::{EvmAddress, TopicId};
use tab_hedera::Mirror;
use tab_ledger::{Posted, Topic, Topics};

use super::{Check, Findings, Level, in_time};
use crate::identity::Identity;
use crate::journal::topic_cursor;
use crate::setup::{Config, Database, SetupError};
use crate::store::survey::{Place, Survey};
use crate::store::{PAUSED, RESTORED};
use crate::watcher::floats_prefix;

/// A database's own, by name.
pub(super) type Settings = BTreeMap<String, String>;

async fn survey(config: &Config, places: &[Place]) -> Result<Option<Survey>, SetupError> {
    in_time("the database", config.database.survey(config.database_password_file.as_deref(), places)).await
}

/// Gives its settings, unless it cannot be opened or is another gateway's.
pub(super) async fn check(config: &Config, on_base: Option<EvmAddress>, findings: &mut Findings) -> Option<Settings> {
    let (name, fix) = match &config.database {
        Database::Sqlite(file) => (
            file.display().to_string(),
            "Check `database` in the config, and that this user can write the file and its folder.",
        ),
        Database::Postgres(_) => (
            "the PostgreSQL database".to_owned(),
            "Check that the server is up, and the URL in `database`, the password and the user's rights.",
        ),
    };
    let Some(survey) = findings.need(Check::Store, survey(config, &[]).await, fix)? else {
        let fix = "If this gateway has run before, correct `database` in the config.";
        findings.add(Level::Info, Check::Store, format!("{name} is new, and `tab serve` will set it up"), fix);
        return Some(Settings::new());
    };
    let before = findings.0.len();
    let is_ours = check_identity(config, &survey.settings, findings);
    check_books(config, &survey, findings);
    if let Some(float) = on_base {
        check_float(&floats_prefix(beside(config.network)), float, &survey, findings);
    }
    if findings.0.len() == before {
        findings.ok(Check::Store, format!("{name} is this gateway's, and can be written"));
    }
    is_ours.then_some(survey.settings)
}

/// A database that is behind the topics lacks the newest message of one of them, and has not read that far.
pub(super) async fn check_is_current(
    (config, settings): (&Config, &Settings),
    (mirror, topics): (&Mirror, Topics<TopicId>),
) -> Result<(), SetupError> {
    let mut places = Vec::new();
    for topic in Topic::ALL {
        let read_to = settings.get(&topic_cursor(topic)).and_then(|seq| seq.parse().ok()).unwrap_or_default();
        // A topic that cannot be read has a finding of its own.
        let newest =
            mirror.newest_message(*topics.get(topic)).await.ok().flatten().filter(|row| row.sequence > read_to);
        let piece = newest.and_then(|row| Posted::decode(&row.message).ok()?.pieces(&row.message).pop());
        places.extend(piece.map(|piece| piece.place()).map(|(tab, i, ..)| (tab, i)));
    }
    match places.is_empty() || survey(config, &places).await?.is_some_and(|survey| survey.has_places) {
        true => Ok(()),
        false => Err(SetupError("the topics hold messages that the database lacks".to_owned())),
    }
}

fn check_identity(config: &Config, settings: &Settings, findings: &mut Findings) -> bool {
    let Config { publish, network, window, span, .. } = *config;
    let hedera = config.on_hedera().ok().map(|(float, topics)| (float.account, topics));
    let identity = Identity { publish, network, window: window.as_secs(), span, hedera };
    // The rest follow from the first: another gateway's database differs in its float and in each topic.
    let difference =
        identity.values().into_iter().find_map(|(name, ours)| identity.check(name, &ours, settings.get(name)?).err());
    let Some(fault) = difference else { return true };
    findings.fault(Check::Store, fault.error, "Put the setting back, or name the right `database`.");
    false
}

fn check_books(config: &Config, Survey { settings, is_older, .. }: &Survey, findings: &mut Findings) {
    let is_set = |name: &str| settings.get(name).is_some_and(|value| value == "true");
    if is_set(PAUSED) {
        let fix = "Run `tab resume` while it serves. If it paused itself, its log and `tab lost` say why.";
        findings.fault(Check::Store, "the gateway is paused, so no tab can spend", fix);
    }
    if is_set(RESTORED) {
        let fix = match config.publish.is_public() {
            true => "Run `tab rebuild` to add what the topics have.",
            false => "The gateway will start paused: see `tab lost`.",
        };
        findings.warn(Check::Store, "the database is a backup, and lacks what has happened since it was made", fix);
    }
    if *is_older {
        let fix = "Run `tab backup FILE` first, to be able to go back.";
        findings.warn(Check::Store, "an earlier Tab wrote the database, and the next start upgrades it for good", fix);
    }
}

/// A gateway takes a new key on Base, so only the operator knows whether this is a mistake.
fn check_float(prefix: &str, float: EvmAddress, survey: &Survey, findings: &mut Findings) {
    let known: Vec<_> = survey.settings.keys().filter_map(|name| name.strip_prefix(prefix)).collect();
    if !known.is_empty() && !known.contains(&&*float.to_string()) {
        let found = format!("the database has paid from {}, and never from this key's address", known.join(" and "));
        findings.warn(Check::Store, found, "Unless you are replacing the key, correct evm.key_file or `database`.");
    }
}
