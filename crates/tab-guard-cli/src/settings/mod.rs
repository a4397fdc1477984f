//! The guard's entries in Claude Code's `settings.json`. Nothing else in that file changes.

mod json;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use json::Json;
use serde::Serialize;
use serde_json::ser::PrettyFormatter;

use crate::home::API_URL;
use crate::hook::TIMEOUT;
use crate::output::{read_if_present, replace};

const BEFORE: &str = "PreToolUse";
const TOOL_EVENTS: [&str; 3] = [BEFORE, "PostToolUse", "PostToolUseFailure"];
const SESSION_START: &str = "SessionStart";

/// A settings file, edited in memory until it is saved.
pub struct Settings {
    path: PathBuf,
    text: String,
    json: Json,
    as_read: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Hook<'a> {
    r#type: &'a str,
    command: &'a str,
    timeout: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    on_failure: Option<&'a str>,
}

#[derive(Serialize)]
struct Group<'a> {
    matcher: &'a str,
    hooks: [Hook<'a>; 1],
}

/// Whether a hook entry runs the guard's `hook` or `proxy`, and nothing more.
fn is_ours(hook: &Json) -> bool {
    let words = hook.get("command").and_then(Json::value::<String>).and_then(|command| shlex::split(&command));
    let words: Vec<&str> = words.iter().flatten().map(|word| word.rsplit('/').next().unwrap_or(word)).collect();
    let words = words.strip_prefix(&["npx"]).unwrap_or(&words);
    let arguments = words.strip_prefix(&["keeperhub-tab"]).or(words.strip_prefix(&["tab", "guard"]));
    matches!(
        arguments,
        Some(["hook"] | ["hook", "--home", _] | ["proxy", "--detach"] | ["proxy", "--detach", "--home", _])
    )
}

fn hooks_of(group: &Json) -> &[Json] {
    group.get("hooks").map_or(&[], Json::items)
}

fn matches_all(group: &Json) -> bool {
    group.get("matcher").is_none_or(|matcher| matches!(matcher.value::<String>().as_deref(), Some("*" | "")))
}

/// Takes our hooks out of `groups`, with any group that they alone made up.
fn strip(groups: &mut Vec<Json>) {
    groups.retain_mut(|group| {
        let Some(hooks) = group.get_mut("hooks").and_then(Json::items_mut) else { return true };
        hooks.extract_if(.., |hook| is_ours(hook)).count() == 0 || !hooks.is_empty()
    });
}

impl Settings {
    /// Reads the file. A missing or blank one is empty.
    pub fn load(path: &Path) -> Result<Self> {
        let text = read_if_present(path)?.unwrap_or_default();
        let body = Some(text.trim_start_matches('\u{feff}')).filter(|body| !body.trim().is_empty());
        let untouched = || format!("{} is not valid JSON, and was left as it is; correct it first", path.display());
        let json = Json::parse(body.unwrap_or("{}")).with_context(untouched)?;
        ensure!(matches!(json, Json::Object(_)), "{} is not a JSON object, and was left as it is", path.display());
        Ok(Self { path: path.to_owned(), text, as_read: serde_json::to_string(&json)?, json })
    }

    /// Registers `command` for the three tool events, once each. `block_on_failure` needs Claude Code 2.1.295.
    pub fn register_hook(&mut self, command: &str, block_on_failure: bool) -> Result<()> {
        TOOL_EVENTS.iter().try_for_each(|event| self.register(event, command, block_on_failure))
    }

    /// Removes the hook's entries.
    pub fn remove_hook(&mut self) {
        TOOL_EVENTS.iter().for_each(|event| self.unregister(event));
    }

    /// Replaces the file in one step, in its own indentation and line breaks, if anything changed.
    pub fn save(&self) -> Result<()> {
        if serde_json::to_string(&self.json)? == self.as_read {
            return Ok(());
        }
        let second_line = self.text.trim_start().lines().nth(1).unwrap_or_default();
        let indent = second_line.strip_suffix(second_line.trim_start()).filter(|indent| !indent.is_empty());
        let (mut bytes, format) = (Vec::new(), PrettyFormatter::with_indent(indent.unwrap_or("  ").as_bytes()));
        self.json.serialize(&mut serde_json::Serializer::with_formatter(&mut bytes, format))?;
        let line_break = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
        let text: String = String::from_utf8(bytes)?.lines().flat_map(|line| [line, line_break]).collect();

        let unchanged = read_if_present(&self.path)?.unwrap_or_default() == self.text;
        ensure!(unchanged, "{} changed while it was being edited; run the command again", self.path.display());
        replace(&self.path, text.as_bytes(), 0o600)
    }

    /// The command that runs before every tool call, if it is the guard's.
    pub(crate) fn hook_command(&self) -> Option<String> {
        self.command(BEFORE)
    }

    pub(crate) fn hooks_are_disabled(&self) -> bool {
        self.json.get("disableAllHooks").and_then(Json::value) == Some(true)
    }

    pub(crate) fn starts_proxy(&self) -> bool {
        self.command(SESSION_START).is_some()
    }

    pub(crate) fn api_url(&self) -> Option<String> {
        self.json.get("env")?.get(API_URL)?.value()
    }

    pub(crate) fn register_proxy(&mut self, command: &str, url: &str) -> Result<()> {
        self.register(SESSION_START, command, false)?;
        self.set_api_url(url)
    }

    /// Points the wallet back at `upstream`, or at its default.
    pub(crate) fn remove_proxy(&mut self, upstream: Option<&url::Url>) -> Result<()> {
        if !self.starts_proxy() {
            return Ok(());
        }
        self.unregister(SESSION_START);
        if let Some(upstream) = upstream {
            return self.set_api_url(upstream.as_str().trim_end_matches('/'));
        }
        if let Some(env) = self.json.get_mut("env") {
            env.remove(API_URL);
            if env.is_empty() {
                self.json.remove("env");
            }
        }
        Ok(())
    }

    fn set_api_url(&mut self, url: &str) -> Result<()> {
        let url = Json::of(&url)?;
        let slot = self.json.entry("env", Json::Object(Vec::new())).and_then(|env| env.entry(API_URL, url.clone()));
        *slot.with_context(|| format!("env in {} is not an object; correct it first", self.path.display()))? = url;
        Ok(())
    }

    fn command(&self, event: &str) -> Option<String> {
        let groups = self.json.get("hooks")?.get(event)?.items().iter().filter(|group| matches_all(group));
        groups.flat_map(hooks_of).find(|hook| is_ours(hook))?.get("command")?.value()
    }

    fn register(&mut self, event: &str, command: &str, block_on_failure: bool) -> Result<()> {
        let groups = self.json.entry("hooks", Json::Object(Vec::new()));
        let groups = groups.and_then(|hooks| hooks.entry(event, Json::Array(Vec::new()))).and_then(Json::items_mut);
        let misshapen = || format!("hooks.{event} in {} is not a list; correct it first", self.path.display());
        let groups = groups.with_context(misshapen)?;

        // Once Claude Code is known to take `onFailure`, a run that cannot find it does not take that away.
        let blocked = groups.iter().flat_map(hooks_of).any(|hook| is_ours(hook) && hook.get("onFailure").is_some());
        let on_failure = (block_on_failure || blocked).then_some("block");
        let hook = Hook { r#type: "command", command, timeout: TIMEOUT.as_secs(), on_failure };
        let place = groups.iter().position(|group| hooks_of(group).iter().any(is_ours));
        strip(groups);
        groups.insert(place.unwrap_or(groups.len()), Json::of(&Group { matcher: "*", hooks: [hook] })?);
        Ok(())
    }

    fn unregister(&mut self, event: &str) {
        let Some(hooks) = self.json.get_mut("hooks") else { return };
        let Some(groups) = hooks.get_mut(event).and_then(Json::items_mut).filter(|all| !all.is_empty()) else { return };
        strip(groups);
        if groups.is_empty() {
            hooks.remove(event);
            if hooks.is_empty() {
                self.json.remove("hooks");
            }
        }
    }
}
