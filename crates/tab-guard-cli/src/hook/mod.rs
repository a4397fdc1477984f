//! `hook`: what Claude Code runs before and after each tool call.
//!
//! Claude Code lets a call through on any failure but exit 2, so every failure here ends in exit 2.

mod after;
mod bump;

use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use pollster::block_on;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use tab_guard::{Decision, Mode, OnUnknown, PaymentIntent, ToolCall, Verdict, reason};

use crate::home::Home;
use crate::link::Link;
use crate::{Program, output};

const BLOCK: u8 = 2;
const MOST_INPUT: usize = 64 << 20;
/// The timeout that the hook is registered with.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(10);
/// The hook gives up first, since a timeout would let the call through.
const DEADLINE: Duration = Duration::from_secs(8);

#[derive(Deserialize)]
struct Event<'a> {
    hook_event_name: Option<String>,
    cwd: Option<PathBuf>,
    #[serde(borrow)]
    tool_response: Option<&'a RawValue>,
}

pub(crate) fn run(program: &Program<'_>, home: Option<PathBuf>) -> u8 {
    std::panic::set_hook(Box::new(|panic| give_up(&format!("the hook crashed: {panic}"))));
    answer(&|| program.home(home.clone())).unwrap_or_else(|error| failed(&format!("{error:#}")))
}

fn answer(home: &dyn Fn() -> Result<Home>) -> Result<u8> {
    let input = io::read_to_string(io::stdin().take(MOST_INPUT as u64 + 1)).context("cannot read the hook's input")?;
    ensure!(input.len() <= MOST_INPUT, "the hook's input is over the limit of {MOST_INPUT} bytes");
    let call = ToolCall::from_json(&input)?;
    let event: Event<'_> = serde_json::from_str(&input).context("the hook's input is no event")?;
    let is_payment = PaymentIntent::extract(&call).is_some();
    if is_payment {
        fail_closed()?;
    }
    match event.hook_event_name.as_deref().unwrap_or("PreToolUse") {
        "PreToolUse" if is_payment => rule(&home()?, &call),
        "PreToolUse" => Ok(bump::check(&call, event.cwd.as_deref(), home).map_or(0, |what| slow_down(&call, &what))),
        "PostToolUse" | "PostToolUseFailure" if is_payment => {
            let settled = home().and_then(|home| after::settle(&home, &call, event.tool_response));
            Ok(settled.inspect_err(|error| warn!("{error:#}")).map_or(BLOCK, |()| 0))
        }
        "PostToolUse" | "PostToolUseFailure" => Ok(0),
        other => bail!("the hook does not take {other:?} events"),
    }
}

/// Turns the two ways of dying without an exit code, a hang and a file-size limit, into a deny.
fn fail_closed() -> Result<()> {
    signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Arc::default())?;
    std::thread::Builder::new().spawn(|| {
        std::thread::sleep(DEADLINE);
        give_up("the guard had no answer in 8 s. If the log is long and was touched, `status` checks it once");
    })?;
    Ok(())
}

fn rule(home: &Home, call: &ToolCall) -> Result<u8> {
    let config = home.config()?;
    let guard = home.guard(&config)?;
    let proxied = call.is_keeperhub() && Link::in_path().is_some_and(|link| link.upstream(home).is_some());
    if proxied && call.is_unpriced() && !guard.terms().paused {
        // There is nothing to judge until the proxy sees the price.
        return Ok(0);
    }
    let mode = Mode::default().uncounted(proxied).ask_if_unpriced(config.unpriced == OnUnknown::Ask);
    let ruling = block_on(guard.rule(call, mode));
    // An explicit allow skips the user's own prompt, which only the inner hook has the right to do.
    if ruling.decision == Decision::Allow && !ruling.inner_allowed {
        return Ok(0);
    }
    Ok(reply(ruling.decision.verdict(), ruling.decision.reason().unwrap_or("ALLOWED"), &ruling.message))
}

fn slow_down(call: &ToolCall, what: &str) -> u8 {
    let message = format!("This call {what}, which could loosen Tab's limits on payments.");
    if call.is_unattended() {
        return reply(Verdict::Deny, reason::ASK_REQUIRED, &format!("{message} Ask your user to do it themselves."));
    }
    reply(Verdict::Ask, reason::ASK_REQUIRED, &message)
}

fn reply(verdict: Verdict, code: &str, message: &str) -> u8 {
    let why = format!("{code}: {message}");
    let answer =
        json!({ "hookEventName": "PreToolUse", "permissionDecision": verdict, "permissionDecisionReason": why });
    if output::json(&json!({ "hookSpecificOutput": answer })).is_ok() && verdict != Verdict::Deny {
        return 0;
    }
    warn!("{why}");
    BLOCK
}

fn failed(why: &str) -> u8 {
    reply(
        Verdict::Deny,
        reason::GUARD_ERROR,
        &format!("Tab refused this call: {why}. Ask your user to put that right."),
    )
}

fn give_up(why: &str) {
    std::process::exit(failed(why).into());
}
