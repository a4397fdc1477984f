//! The database: whether this gateway could open it, write to it and go on with its books.

use tab_core::EvmAddress;
use tab_core::chain::beside;

use super::{Check, Findings, Level, in_time};
use crate::identity::Identity;
use crate::setup::{Config, Database};
use crate::store::survey::Survey;
use crate::store::{PAUSED, RESTORED};
use crate::watcher::floats_prefix;

/// Returns whether it is known to hold no books.
pub(super) async fn check(config: &Config, on_base: Option<EvmAddress>, findings: &mut Findings) -> bool {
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
    let survey = in_time("the database", config.database.survey(config.database_password_file.as_deref())).await;
    let survey = match findings.need(Check::Store, survey, fix) {
        None => return false,
        Some(None) => {
            let fix = "If this gateway has run before, correct `database` in the config.";
            findings.add(Level::Info, Check::Store, format!("{name} is new, and `tab serve` will set it up"), fix);
            return true;
        }
        Some(Some(survey)) => survey,
    };
    let before = findings.0.len();
    check_books(config, &survey, findings);
    if let Some(float) = on_base {
        check_float(&floats_prefix(beside(config.network)), float, &survey, findings);
    }
    if findings.0.len() == before {
        findings.ok(Check::Store, format!("{name} is this gateway's, and can be written"));
    }
    !survey.has_messages
}

fn check_books(config: &Config, Survey { settings, is_older, .. }: &Survey, findings: &mut Findings) {
    let Config { publish, network, window, span, .. } = *config;
    let hedera = config.on_hedera().ok().map(|(float, topics)| (float.account, topics));
    let identity = Identity { publish, network, window: window.as_secs(), span, hedera };
    let differences =
        identity.values().into_iter().filter_map(|(name, ours)| identity.check(name, &ours, settings.get(name)?).err());
    // The rest follow from the first: another gateway's database differs in its float and in each topic.
    if let Some(fault) = differences.into_iter().next() {
        findings.fault(Check::Store, fault.error, "Put the setting back, or name the right `database`.");
    }

    let is_set = |name: &str| settings.get(name).is_some_and(|value| value == "true");
    if is_set(PAUSED) {
        let fix = "Run `tab resume` while it serves. If it paused itself, its log and `tab lost` say why.";
        findings.fault(Check::Store, "the gateway is paused, so no tab can spend", fix);
    }
    if is_set(RESTORED) {
        let fix = match publish.is_public() {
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
