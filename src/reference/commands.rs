//! `commands.md`, from clap.

use std::collections::{BTreeMap, BTreeSet};

use clap::{Arg, Command, CommandFactory};

use super::listed;

/// Flags that come together in several commands: a name for them, a command that has them, and its other flags.
const GROUPS: [(&str, &str, &[&str]); 6] = [
    ("GATEWAY", "health", &[]),
    ("PAGE", "operators log", &[]),
    ("REQUEST", "quote", &[]),
    ("FILTERS", "purchases", &["--tab", "--all"]),
    ("TERMS", "tabs set", &[]),
    ("LIMITS", "keys set", &[]),
];

/// Each command below this one, by the words that are typed for it.
fn below(words: &str, command: &Command) -> Vec<(String, Command)> {
    let shown = command.get_subcommands().filter(|sub| !sub.is_hide_set());
    let with_its_own = |sub: &Command| {
        let words = format!("{words} {}", sub.get_name()).trim_start().to_owned();
        std::iter::once((words.clone(), sub.clone())).chain(below(&words, sub))
    };
    shown.flat_map(with_its_own).collect()
}

/// An argument as it is typed.
fn typed(arg: &Arg) -> String {
    let value =
        arg.get_value_names().map_or(arg.get_id().as_str().to_uppercase(), |names| names.join(" ")).replace(' ', "");
    match arg.get_long() {
        None if arg.is_required_set() => value,
        None => format!("[{value}]"),
        Some(long) if arg.get_action().takes_values() => format!("--{long}={value}"),
        Some(long) => format!("--{long}"),
    }
}

fn arguments(command: &Command) -> Vec<String> {
    let (positional, flags): (Vec<_>, Vec<_>) =
        command.get_arguments().filter(|arg| !arg.is_hide_set()).partition(|arg| arg.is_positional());
    positional.into_iter().chain(flags).map(typed).collect()
}

fn groups(commands: &[(String, Command)]) -> Vec<(&'static str, Vec<String>)> {
    let mut groups: Vec<(_, Vec<String>)> = Vec::new();
    for (name, words, except) in GROUPS {
        let (_, command) = commands.iter().find(|(typed, _)| typed == words).unwrap();
        let is_own = |flag: &String| except.iter().all(|other| flag.split('=').next() != Some(other));
        let flags = grouped(arguments(command), &groups).into_iter();
        groups.push((name, flags.filter(|flag| flag.starts_with("--") && is_own(flag)).collect()));
    }
    groups
}

/// The same arguments, with a group's name in place of its flags.
fn grouped(mut arguments: Vec<String>, groups: &[(&str, Vec<String>)]) -> Vec<String> {
    for (name, flags) in groups {
        if flags.iter().all(|flag| arguments.contains(flag)) {
            arguments.retain(|argument| !flags.contains(argument));
            arguments.push(format!("+{name}"));
        }
    }
    arguments
}

fn entries(commands: &[(String, Command)], groups: &[(&str, Vec<String>)]) -> String {
    let entry = |(words, command): &(String, Command)| {
        let line = [vec![words.clone()], grouped(arguments(command), groups)].concat().join(" ");
        let about = command.get_about().unwrap_or_else(|| panic!("`{words}` has no help")).to_string();
        let indent = "  ".repeat(words.matches(' ').count());
        format!("{indent}- `{line}`: {}\n", about.split(". ").next().unwrap())
    };
    commands.iter().map(entry).collect()
}

pub fn page() -> String {
    let (tab, guard) = (crate::commands::Cli::command(), tab_guard_cli::command());
    let commands = below("", &tab);
    let groups = groups(&commands);
    let shared: String = groups.iter().map(|(name, flags)| format!("- `+{name}`: `{}`\n", flags.join(" "))).collect();
    format!(
        "# Commands\n\n`--help` explains each flag. Subcommands take their parent's `+GATEWAY`.\n\n{}\n\n\
         ## tab\n\n{}\n### Shared flags\n\n{shared}\n## keeperhub-tab\n\nAlso `tab guard`. Each takes {}.\n\n{}",
        tab.get_after_long_help().unwrap(),
        entries(&commands, &groups),
        listed(arguments(&guard)),
        entries(&below("", &guard), &[]),
    )
}

/// The variables that stand for flags, and then the others that only the guard's help names.
pub fn variables() -> String {
    let mut flags = BTreeMap::new();
    for (_, command) in below("", &crate::commands::Cli::command()) {
        let named = |arg: &Arg| Some((arg.get_env()?.to_str()?.to_owned(), arg.get_long()?.to_owned()));
        flags.extend(command.get_arguments().filter_map(named));
    }
    let flags = crate::output::list(flags.iter().map(|(variable, long)| format!("`{variable}` (`--{long}`)")));

    let guard = tab_guard_cli::command();
    let commands = below("", &guard).into_iter().map(|(_, command)| command).chain([guard]);
    let help: String = commands.map(|mut command| command.render_long_help().to_string()).collect();
    let words = help.split(|letter: char| !letter.is_ascii_uppercase() && letter != '_');
    let guards: BTreeSet<_> = words.filter(|word| word.starts_with("TAB_") || word.starts_with("KEEPERHUB_")).collect();
    format!(
        "For [commands](commands.md): `TAB_TOKEN`, `TAB_ADMIN_TOKEN`, {flags}.\n\nFor the guard: {}.\n",
        listed(guards)
    )
}
