//! Noticing a call that would loosen the guard.
//!
//! This is a speed bump for a well-meaning agent. No reading of a shell command can stop one that hides its aim.

use std::path::{Component, Path, PathBuf};

use anyhow::Result;
use tab_guard::ToolCall;

use crate::home::{Home, in_user_home};

const LOOSENING: [&str; 8] = ["allow", "init", "resume", "uninstall", "deploy", "use", "set", "off"];
const READERS: [&str; 12] = ["cat", "head", "tail", "less", "grep", "jq", "ls", "wc", "stat", "du", "diff", "echo"];
/// Beside the guard's own folder, these decide whether it runs and what it lets through.
const RULE_FILES: [&str; 2] = [".claude/settings.json", ".keeperhub/safety.json"];

/// Says what the call does, if it would loosen the guard.
pub(super) fn check(call: &ToolCall, cwd: Option<&Path>, home: &dyn Fn() -> Result<Home>) -> Option<String> {
    let tool = call.tool_name.to_ascii_lowercase();
    let is = |kinds: &[&str]| kinds.iter().any(|kind| tool.contains(kind));
    let watched = || {
        let own = home().map(|home| home.folder);
        RULE_FILES.map(in_user_home).into_iter().chain([own]).flatten().collect::<Vec<_>>()
    };
    let cwd = cwd.unwrap_or(Path::new(""));
    if is(&["bash", "shell", "command", "exec"]) {
        return in_command(&call.text("command")?, cwd, &watched());
    }
    if !is(&["write", "edit", "move", "delete"]) {
        return None;
    }
    let watched: Vec<PathBuf> = watched().iter().map(|path| real(path)).collect();
    let paths = ["file_path", "notebook_path", "path", "source", "destination"].map(|key| call.text(key));
    let mut paths = paths.iter().flatten().map(|path| real(&absolute(path, cwd)));
    paths
        .find(|path| watched.iter().any(|held| path.starts_with(held)))
        .map(|path| format!("writes {}", path.display()))
}

fn in_command(command: &str, cwd: &Path, watched: &[PathBuf]) -> Option<String> {
    let plain = command.replace("\\\n", " ").replace(['\'', '"', '\\'], "");
    let plain = plain.replace("2>&1", " ").replace("2>/dev/null", " ").replace(">/dev/null", " ");
    plain.split([';', '&', '|', '\n', '(', ')', '`']).find_map(|step| {
        let words: Vec<&str> = step.split([' ', '\t', '<', '>', '=']).filter(|word| !word.is_empty()).collect();
        let arguments = guard_arguments(&words);
        if let Some(verb) = arguments.iter().find(|word| LOOSENING.contains(word)) {
            return Some(format!("runs the guard's `{verb}` command"));
        }
        let reads = !arguments.is_empty() || words.first().is_some_and(|word| READERS.contains(&name(word)));
        if reads && !step.contains('>') {
            return None;
        }
        // A folder's name may hold a space, so the whole step is searched for it too.
        let named = |held: &&PathBuf| {
            held.to_str().is_some_and(|held| held.contains(' ') && step.contains(held))
                || words.iter().any(|word| absolute(word, cwd).starts_with(held))
        };
        let by_name = words.iter().any(|word| word.contains("TAB_HOME") || word.split('/').any(|part| part == ".tab"));
        let held = watched.iter().find(named).or(watched.last().filter(|_| by_name))?;
        Some(format!("may change {}", held.display()))
    })
}

/// The words after `keeperhub-tab` or `tab guard`, however the binary is reached.
fn guard_arguments<'a>(words: &'a [&'a str]) -> &'a [&'a str] {
    let is_guard = |at: usize| match words.get(at..) {
        Some([first, rest @ ..]) => {
            name(first) == "keeperhub-tab" || (name(first) == "tab" && rest.first() == Some(&"guard"))
        }
        _ => false,
    };
    (0..words.len()).find(|at| is_guard(*at)).and_then(|at| words.get(at + 1..)).unwrap_or_default()
}

/// A command without its folder, or the version that `npx` takes.
fn name(word: &str) -> &str {
    let file = word.rsplit('/').next().unwrap_or(word);
    file.split('@').next().unwrap_or(file)
}

fn absolute(path: &str, cwd: &Path) -> PathBuf {
    let in_home = ["~/", "$HOME/", "${HOME}/"].iter().find_map(|prefix| path.strip_prefix(prefix));
    let path = in_home.and_then(|rest| in_user_home(rest).ok()).unwrap_or_else(|| cwd.join(path));
    path.components().fold(PathBuf::new(), |mut plain, part| {
        if part == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(part);
        }
        plain
    })
}

/// Resolves symlinks in as much of the path as exists.
fn real(path: &Path) -> PathBuf {
    let resolve = |part: &Path| Some(part.canonicalize().ok()?.join(path.strip_prefix(part).ok()?));
    path.ancestors().find_map(resolve).unwrap_or_else(|| path.to_owned())
}
