//! `init` and `uninstall`.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use pollster::block_on;
use tab_core::Usdc;
use tab_core::host::Entropy;
use tab_guard::{Hash, SpendStore};
use tab_x402::system::System;

use super::child::output_of;
use super::policy::add_payees;
use super::status::{budget_in_words, dollars, settings_path};
use crate::args::{Init, Window};
use crate::config::{Config, millis};
use crate::home::{API_URL, Home, in_user_home, variable};
use crate::link::{Link, keeperhub_api};
use crate::output::replace;
use crate::settings::Settings;

const HOOK_BINARY: &str = "keeperhub-tab";
/// The first Claude Code that knows `onFailure`.
const BLOCKS_ON_FAILURE: [u32; 3] = [2, 1, 295];

pub(super) fn init(home: &Home, args: Init) -> Result<()> {
    let needs_cap = || format!("the first run needs a cap, as in `{} init ADDRESS --cap=5`", home.program);
    let load = || Config::load(&home.config_path())?.or(args.cap.map(Config::new)).with_context(needs_cap);
    load()?;
    let blocks = claude_version().is_some_and(|version| version >= BLOCKS_ON_FAILURE);
    let _one_at_a_time = home.lock()?;
    let (mut config, lost_log) = (load()?, home.config_path().exists() && !home.has_log());
    apply(&mut config, &args)?;
    if let Some(anchor) = config.anchor.as_mut().filter(|_| lost_log) {
        anchor.place.log = Hash(System.seed());
    }

    // Everything is worked out before anything is written, and the settings come last.
    let (path, hook) = (settings_path(Some(&config))?, HookBinary::choose(home));
    let mut settings = Settings::load(&path)?;
    settings.register_hook(&hook.command(home, "hook")?, blocks)?;
    let proxied = config.proxy.enabled.unwrap_or(in_user_home(".keeperhub/wallet.json")?.exists());
    if proxied {
        let url = plan_proxy(home, &mut config, &settings)?.url();
        settings.register_proxy(&hook.command(home, "proxy --detach")?, &url)?;
    } else {
        settings.remove_proxy(config.proxy.upstream.as_ref())?;
    }
    let shared = config.shared_store()?;
    if let Some(shared) = &shared {
        // This starts the budget there, and shows that the server can be used.
        block_on(shared.spent(&config.agent, config.window()))?;
    }
    config.save(&home.config_path())?;
    block_on(home.guard_with_any_log(&config)?.record_policy())?;
    let spent = catch_up(home, &config)?;
    hook.install()?;
    settings.save()?;

    say!("Tab guards payments: {}.", budget_in_words(&config))?;
    match config.allow.len() {
        0 => say!("The allowlist is empty, so every payment is refused. Run `{} allow ADDRESS`.", home.program),
        _ => config.allow.iter().try_for_each(|payee| say!("  may pay {payee}")),
    }?;
    if let Some(shared) = shared {
        say!("The budget is that of {:?} at {shared}, where {} is spent.", config.agent, dollars(spent))?;
    }
    say!("The hook is registered in {}. Restart Claude Code to load it.", path.display())?;
    if let Some(port) = config.proxy.port.filter(|_| proxied) {
        say!("Each session starts the proxy for KeeperHub's wallet, at {}.", Link::on_port(port).url())?;
    }
    if lost_log {
        warn!("The log was missing, so this is a new one. What was spent is known only from the spend ledger.");
    }
    if let Some(folder) = variable("CLAUDE_CONFIG_DIR").filter(|folder| !path.starts_with(folder)) {
        warn!(
            "CLAUDE_CONFIG_DIR is set, so Claude Code may not read that file. Add --settings {folder}/settings.json."
        );
    }
    Ok(())
}

/// Tells a store that is new to this guard, or has lost its data, what the log knows. Gives what it then holds.
fn catch_up(home: &Home, config: &Config) -> Result<Usdc> {
    let (store, agent, window) = (home.store(config)?, &config.agent, config.window());
    let logged = home.recorder()?.spent(agent, window)?;
    let stored = block_on(store.spent(agent, window))?;
    if logged > stored {
        block_on(store.reserve(agent, logged.saturating_sub(stored), window, Usdc::from_micro(i64::MAX)))?;
    }
    Ok(logged.max(stored))
}

fn apply(config: &mut Config, args: &Init) -> Result<()> {
    add_payees(config, &args.addresses);
    config.cap_usd = args.cap.unwrap_or(config.cap_usd);
    if let Some(Window { length, warning }) = &args.window {
        config.window_ms = millis(*length);
        if let Some(warning) = warning {
            warn!("--window {warning}.");
        }
    }
    if let Some(agent) = &args.agent {
        agent.trim().clone_into(&mut config.agent);
    }
    if let Some(store) = args.store.as_deref().map(str::trim) {
        config.store = (!store.eq_ignore_ascii_case("file")).then(|| store.to_owned());
    }
    if args.proxy || args.no_proxy {
        config.proxy.enabled = Some(args.proxy);
    }
    if let Some(settings) = &args.settings {
        config.settings = Some(std::path::absolute(settings)?);
    }
    config.check()
}

fn claude_version() -> Option<[u32; 3]> {
    let printed = output_of(Command::new("claude").arg("--version"), "")?;
    let mut parts = printed.split_whitespace().next()?.split(['.', '-']).map(|part| part.parse().ok());
    Some([parts.next()??, parts.next()??, parts.next()??])
}

/// Fixes the proxy's port, and keeps any API that the wallet was pointed at as its upstream.
fn plan_proxy(home: &Home, config: &mut Config, settings: &Settings) -> Result<Link> {
    let own = config.proxy.port.map(|port| Link::on_port(port).url());
    if let Some(earlier) = settings.api_url().filter(|url| !settings.starts_proxy() && Some(url) != own.as_ref()) {
        config.proxy.upstream = Some(earlier.parse().with_context(|| format!("{API_URL} in the settings is no URL"))?);
    } else if config.proxy.upstream.is_none() && variable(API_URL).is_some_and(|url| Some(url) != settings.api_url()) {
        config.proxy.upstream = Some(keeperhub_api(home, config)?);
    }
    // Below the range that the system hands out by itself, and different for each guard on a machine.
    let [high, low, ..] = home.fingerprint();
    let first = 20_000 + u16::from_be_bytes([high, low]) % 10_000;
    let free = || (first..first + 100).find(|port| TcpListener::bind(Link::on_port(*port).0).is_ok());
    let port = config.proxy.port.or_else(free).context("there is no free port for the proxy; set proxy.port")?;
    config.proxy.port = Some(port);
    let link = Link::on_port(port);
    config.proxy.upstream.take_if(|upstream| Link::to(upstream.as_str()) == Some(link));
    Ok(link)
}

/// The copy of a binary that the hook runs from, since the original may lie in a cache that doesn't last.
struct HookBinary {
    source: PathBuf,
    copy: PathBuf,
    lead: String,
}

impl HookBinary {
    /// `tab` is the larger of the two binaries and starts more slowly, so it stands in only if the other is not there.
    fn choose(home: &Home) -> Self {
        let (own, lead) = home.invocation();
        let sibling = own.with_file_name(HOOK_BINARY);
        let (source, name, lead) = match lead.as_slice() {
            [] => (own, HOOK_BINARY, String::new()),
            _ if is_this_version(&sibling) => (sibling, HOOK_BINARY, String::new()),
            lead => (own, "tab", format!(" {}", lead.join(" "))),
        };
        Self { source, copy: home.folder.join("bin").join(name), lead }
    }

    fn command(&self, home: &Home, arguments: &str) -> Result<String> {
        let quoted = |path: &Path| {
            let text = path.to_str().with_context(|| format!("{} is not a UTF-8 path", path.display()))?;
            anyhow::Ok(format!("'{}'", text.replace('\'', r"'\''")))
        };
        let command = format!("{}{} {arguments}", quoted(&self.copy)?, self.lead);
        // Claude Code may be started without the TAB_HOME of this shell.
        if home.folder == in_user_home(".tab")? {
            return Ok(command);
        }
        Ok(format!("{command} --home {}", quoted(&home.folder)?))
    }

    fn install(&self) -> Result<()> {
        let source = File::open(&self.source).with_context(|| format!("cannot read {}", self.source.display()))?;
        replace(&self.copy, source, 0o755)?;
        // `replace` keeps the mode of an earlier copy, which may be why this is being run again.
        Ok(fs::set_permissions(&self.copy, std::os::unix::fs::PermissionsExt::from_mode(0o755))?)
    }
}

fn is_this_version(binary: &Path) -> bool {
    let printed = output_of(Command::new(binary).arg("--version"), "");
    printed.is_some_and(|printed| printed.trim() == format!("{HOOK_BINARY} {}", env!("CARGO_PKG_VERSION")))
}

/// It works with a broken config too, which may be the very reason for it.
pub(super) fn uninstall(home: &Home) -> Result<()> {
    let config = Config::load(&home.config_path()).ok().flatten();
    let path = settings_path(config.as_ref())?;
    let mut settings = Settings::load(&path)?;
    let proxy = settings.api_url().filter(|_| settings.starts_proxy()).as_deref().and_then(Link::to);
    settings.remove_hook();
    settings.remove_proxy(config.as_ref().and_then(|config| config.proxy.upstream.as_ref()))?;
    settings.save()?;
    say!("The guard is no longer in {}. Restart Claude Code.", path.display())?;
    if proxy.is_some_and(|proxy| proxy.stop(home)) {
        say!("The proxy is stopped.")?;
    }
    // The binary stays too: a session that is still open would otherwise fail on every tool call.
    Ok(say!("Its config, log and binary are still in {}.", home.folder.display())?)
}
