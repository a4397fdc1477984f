//! `status`.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use pollster::block_on;
use serde::Serialize;
use serde_json::json;
use tab_core::Usdc;
use tab_guard::{Hash, Payee, Recorder, format_usd, reason};

use super::child::output_of;
use crate::config::Config;
use crate::home::{Home, in_user_home};
use crate::link::Link;
use crate::output;
use crate::place::Place;
use crate::settings::Settings;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Status<'a> {
    agent: &'a str,
    cap: Usdc,
    spent: Usdc,
    remaining: Usdc,
    window_ms: u64,
    allow: &'a [Payee],
    paused: bool,
    pause_reason: Option<String>,
    head: Hash,
    records: u64,
    anchored: u64,
    anchors: Option<Place>,
    hook: Hook,
    proxy: Option<Proxy>,
    store: Option<String>,
    webhook: Option<Webhook>,
}

#[derive(Serialize)]
struct Webhook {
    /// The rest of its URL may be a secret.
    origin: String,
    waiting: usize,
}

#[derive(Serialize)]
struct Hook {
    registered: bool,
    runs: bool,
    problem: Option<String>,
}

#[derive(Serialize)]
struct Proxy {
    url: String,
    running: bool,
}

pub(super) fn dollars(amount: Usdc) -> String {
    format_usd(&amount.micro().unsigned_abs().into())
}

pub(super) fn window_in_words(window_ms: u64) -> String {
    match window_ms {
        86_400_000 => "24h".to_owned(),
        _ => humantime::format_duration(std::time::Duration::from_millis(window_ms)).to_string(),
    }
}

pub(super) fn budget_in_words(config: &Config) -> String {
    format!("at most {} in any {}", dollars(config.cap_usd), window_in_words(config.window_ms))
}

pub(super) fn run(home: &Home, json: bool) -> Result<()> {
    let (config, log) = (home.config()?, home.recorder()?);
    let head = block_on(log.head())?;
    let stored = block_on(home.store(&config)?.spent(&config.agent, config.window()))?;
    let spent = stored.max(log.spent(&config.agent, config.window())?);
    let (settings, pause_reason) = (Settings::load(&settings_path(Some(&config))?), home.pause_reason()?);
    let proxy = config.proxy.port.filter(|_| settings.as_ref().is_ok_and(Settings::starts_proxy)).map(Link::on_port);
    let waiting = home.outbox().waiting()?.len();
    let status = Status {
        agent: &config.agent,
        cap: config.cap_usd,
        spent,
        remaining: config.cap_usd.saturating_sub(spent).max(Usdc::ZERO),
        window_ms: config.window_ms,
        allow: &config.allow,
        paused: pause_reason.is_some(),
        pause_reason,
        head: head.hash,
        records: head.count,
        anchored: head.anchored,
        anchors: config.anchor.as_ref().map(|anchor| anchor.place),
        hook: try_hook(home, settings),
        proxy: proxy.map(|link| Proxy { url: link.url(), running: link.upstream(home).is_some() }),
        store: config.shared_store()?.map(|store| store.to_string()),
        webhook: config.webhook.as_ref().map(|to| Webhook { origin: to.url.origin().ascii_serialization(), waiting }),
    };
    if json { output::json(&status) } else { Ok(print(home, &status)?) }
}

/// Runs the registered command as Claude Code would, on a call that it must ask about and does not record.
fn try_hook(home: &Home, settings: Result<Settings>) -> Hook {
    let command = settings.as_ref().ok().and_then(Settings::hook_command);
    let call = json!({ "tool_name": "Write", "tool_input": { "file_path": home.config_path() } }).to_string();
    let asks = |command: &str| {
        let answer = output_of(Command::new("sh").args(["-c", command]).env_remove("TAB_HOME"), &call);
        answer.is_some_and(|answer| answer.contains(reason::ASK_REQUIRED))
    };
    let problem = match (&settings, &command) {
        (Err(error), _) => Some(format!("{error:#}")),
        (_, None) => Some(format!("it is not registered; run `{} init`", home.program)),
        (Ok(settings), _) if settings.hooks_are_disabled() => Some("the settings have disableAllHooks".to_owned()),
        (_, Some(command)) if asks(command) => None,
        (_, Some(command)) => Some(format!("`{command}` does not answer for this guard; run `{} init`", home.program)),
    };
    Hook { registered: command.is_some(), runs: problem.is_none(), problem }
}

fn print(home: &Home, status: &Status<'_>) -> std::io::Result<()> {
    let program = &home.program;
    if let Some(why) = &status.pause_reason {
        say!("PAUSED     {why}; run `{program} resume`")?;
    }
    say!("cap        {} USDC in any {}", status.cap, window_in_words(status.window_ms))?;
    say!("spent      {}", status.spent)?;
    say!("remaining  {}", status.remaining)?;
    if let Some(store) = &status.store {
        say!("store      {store}, as {:?}", status.agent)?;
    }
    if status.allow.is_empty() {
        say!("allow      nobody, so every payment is refused; run `{program} allow ADDRESS`")?;
    }
    for (index, payee) in status.allow.iter().enumerate() {
        say!("{:11}{payee}", if index == 0 { "allow" } else { "" })?;
    }
    say!("head       {} (record {})", status.head, status.records)?;
    if let Some(place) = status.anchors {
        say!("anchors    up to record {}, at {place}", status.anchored)?;
    }
    if let Some(Proxy { url, running }) = &status.proxy {
        say!("proxy      {url}, {}", if *running { "running" } else { "not running; a session starts it" })?;
    }
    match &status.webhook {
        Some(Webhook { origin, waiting: 0 }) => say!("webhook    {origin}"),
        Some(Webhook { origin, waiting }) => {
            say!("webhook    {origin}, with {waiting} waiting; `{program} webhook test` tries the receiver")
        }
        None => Ok(()),
    }?;
    match &status.hook.problem {
        None => say!("hook       registered, and runs"),
        Some(problem) => say!("hook       NOT RUNNING: {problem}"),
    }
}

pub(super) fn settings_path(config: Option<&Config>) -> Result<PathBuf> {
    config.and_then(|config| config.settings.clone()).map_or_else(|| in_user_home(".claude/settings.json"), Ok)
}
