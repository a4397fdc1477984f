//! The keys, tokens and other secrets, as far as no network is needed.

use secrecy::SecretString;
use tab_core::EvmAddress;

use super::{Check, Findings};
use crate::setup::house::HouseKey;
use crate::setup::{Config, Secret};

/// What could be read.
pub(super) struct Keys<'a> {
    /// The float there.
    pub(super) on_base: Option<EvmAddress>,
    pub(super) on_hedera: Vec<(HouseKey<'a>, Option<SecretString>)>,
}

pub(super) fn check<'a>(config: &'a Config, findings: &mut Findings) -> Keys<'a> {
    let token = findings.heeding(Check::Keys, || config.admin_token());
    if findings.need(Check::Keys, token, fix("a long random token", Secret::ADMIN_TOKEN)).is_some() {
        findings.ok(Check::Keys, "the admin token can be read");
    }

    let key =
        config.evm.as_ref().and_then(|evm| findings.need(Check::Keys, evm.key(), fix("the key", Secret::EVM_KEY)));
    let on_base = key.map(|key| key.address());
    on_base.inspect(|float| findings.ok(Check::Keys, format!("the EVM key is that of {}", float.checksummed())));

    let read =
        config.hedera_keys().map(|own| (own, findings.need(Check::Keys, own.read(), fix("the key", own.secret))));
    let on_hedera = read.collect();

    findings.need(Check::Keys, config.outbound_proxy(), "Correct [proxy] in the config, or the file that it names.");
    let webhook = findings.heeding(Check::Keys, || config.alerts.webhook(None));
    findings.need(Check::Keys, webhook, "Correct [alerts] in the config, or the file that it names.");
    Keys { on_base, on_hedera }
}

fn fix(what: &str, Secret { setting, .. }: Secret) -> String {
    format!(
        "Keep {what} alone in a file of mode 0600 that this user owns. {setting} is its path from the config's folder."
    )
}
