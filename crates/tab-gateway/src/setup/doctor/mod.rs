//! `tab doctor`: all that would stop a gateway from starting or from paying, found without changing anything.
//!
//! A start ends at its first error. This makes the same checks, through the same functions, and goes on.

mod base;
mod clock;
mod findings;
mod floats;
mod hedera;
mod keys;
mod port;
mod store;

use std::path::Path;
use std::time::Duration;

pub use findings::{Check, Finding, Findings, Level};

use super::capacity::fitted;
use super::{Config, SetupError};

/// How long one check may wait. It outlasts a gateway's own wait for PostgreSQL, whose error says more.
const PATIENCE: Duration = Duration::from_secs(9);

/// Checks the gateway that a config file describes, whether or not it is running.
pub async fn examine(path: &Path) -> Findings {
    let mut findings = Findings::default();
    if let Some(config) = read_config(path, &mut findings) {
        let keys = keys::check(&config, &mut findings);
        port::check(&config, keys.on_base, &mut findings).await;
        let stored = store::check(&config, keys.on_base, &mut findings).await;
        match config.outbound_proxy() {
            Ok(proxy) => {
                hedera::check(&config, proxy.clone(), (&keys.on_hedera, stored), &mut findings).await;
                base::check(&config, proxy, keys.on_base, &mut findings).await;
            }
            Err(_) => findings.skip_from(Check::Nodes, "it needs the proxy"),
        }
    }
    findings.in_order()
}

fn read_config(path: &Path, findings: &mut Findings) -> Option<Config> {
    let load = || Config::load(path).and_then(|config| fitted(&config.limits).map(|_| config));
    match findings.heeding(Check::Config, load) {
        Ok(config) => {
            let Config { network, publish, .. } = &config;
            findings.ok(Check::Config, format!("{}: {}, publish = \"{publish}\"", path.display(), network.title()));
            Some(config)
        }
        Err(error) => {
            let fix = match path.try_exists() {
                Ok(false) => {
                    "Run `tab init` (or `tab bootstrap`, for Hedera), go to the gateway's folder, or pass --config."
                }
                _ => "Correct the file. docs/reference/settings.md lists every key.",
            };
            findings.fault(Check::Config, error, fix);
            findings.skip_from(Check::Keys, "it needs the config");
            None
        }
    }
}

/// `who` is what `work` waits for.
async fn in_time<T>(who: &str, work: impl Future<Output = Result<T, SetupError>>) -> Result<T, SetupError> {
    let late = |_| SetupError(format!("{who} gave no answer in {PATIENCE:?}"));
    tokio::time::timeout(PATIENCE, work).await.map_err(late)?
}
