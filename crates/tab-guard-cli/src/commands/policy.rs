//! `allow`, `revoke`, `pause` and `resume`.

use anyhow::{Context, Result, ensure};
use tab_guard::Payee;

use crate::config::Config;
use crate::home::Home;

pub(super) fn add_payees(config: &mut Config, payees: &[Payee]) {
    let mut listed: std::collections::BTreeSet<Payee> = config.allow.iter().cloned().collect();
    config.allow.extend(payees.iter().filter(|payee| listed.insert(Payee::clone(payee))).cloned());
}

/// Changes the config, so that two commands at once both take effect.
pub(super) fn edit(home: &Home, change: impl FnOnce(&mut Config) -> Result<()>) -> Result<()> {
    home.config()?;
    let _one_at_a_time = home.lock()?;
    let mut config = home.config()?;
    change(&mut config)?;
    config.save(&home.config_path())
}

pub(super) fn allow(home: &Home, payees: &[Payee]) -> Result<()> {
    edit(home, |config| {
        add_payees(config, payees);
        Ok(())
    })?;
    home.record_policy();
    Ok(payees.iter().try_for_each(|payee| say!("{payee} may be paid."))?)
}

pub(super) fn revoke(home: &Home, payees: &[Payee]) -> Result<()> {
    edit(home, |config| {
        for payee in payees {
            // A typo must not leave its user thinking that a payee is off the list.
            ensure!(config.allow.contains(payee), "{payee} is not on the list, so nothing changed; see `status`");
        }
        config.allow.retain(|listed| !payees.contains(listed));
        Ok(())
    })?;
    home.record_policy();
    Ok(payees.iter().try_for_each(|payee| say!("{payee} may no longer be paid."))?)
}

pub(super) fn pause(home: &Home) -> Result<()> {
    if !home.config_path().exists() {
        home.config()?;
    }
    if home.pause_reason()?.is_none() {
        home.pause("you asked for it")?;
        home.record_policy();
    }
    Ok(say!("Paused: every payment is refused until `{} resume`.", home.program)?)
}

pub(super) fn resume(home: &Home) -> Result<()> {
    home.config()?;
    if home.pause_reason()?.is_none() {
        return Ok(say!("The guard is not paused.")?);
    }
    let path = home.pause_path();
    std::fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
    home.record_policy();
    Ok(say!("Resumed.")?)
}
