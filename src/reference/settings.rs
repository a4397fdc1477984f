//! `settings.md`. The keys and their defaults are those of a config that was really loaded, and the words are the
//! doc comments of its types.

use std::fmt::Debug;

use tab_gateway::setup::{Config, Database, Secret};

/// Every table, with only the keys that it must have.
const SAMPLE: &str = r#"
    version = 1
    network = "testnet"
    topics = { receipts = "0.0.1", ceilings = "0.0.2", settlements = "0.0.3" }
    float.account = "0.0.4"
    publisher.account = "0.0.5"
    earn.fee_payer = "0.0.6"
    evm = {}
    proxy = {}
    alerts = {}
    limits = {}
"#;

/// The sample, with one more key.
fn load(table: &str, line: &str) -> Config {
    let mut sample: toml::Table = SAMPLE.parse().unwrap();
    let keys = if table.is_empty() { &mut sample } else { sample[table].as_table_mut().unwrap() };
    keys.extend(line.parse::<toml::Table>().unwrap());
    Config::parse(&sample.to_string()).unwrap()
}

/// The first paragraph of the comment on the item or field that starts with `start`, at or after `within`.
fn comment(file: &str, within: &str, start: &str) -> String {
    let source = std::fs::read_to_string(super::root().join("crates/tab-gateway/src").join(file)).unwrap();
    let lines: Vec<_> = source.lines().map(str::trim).collect();
    let is_it = |line: &str| {
        let name = line.trim_start_matches("pub(super) ").trim_start_matches("pub ");
        name.strip_prefix(start).is_some_and(|rest| rest.starts_with([':', ' ']))
    };
    let from = lines.iter().position(|line| line.contains(within)).unwrap();
    let at = from + lines[from..].iter().position(|line| is_it(line)).unwrap();
    let above = lines[..at].iter().rev().skip_while(|line| line.starts_with("#["));
    let mut comment: Vec<_> = above.map_while(|line| line.strip_prefix("///")).collect();
    comment.reverse();
    assert!(!comment.is_empty(), "{start} in {file} needs a doc comment");
    comment.into_iter().take_while(|line| !line.is_empty()).collect::<String>().trim().to_owned()
}

/// A struct's fields, each with the first line of its value.
fn fields(value: &dyn Debug) -> Vec<(String, String)> {
    let field = |line: &str| {
        let (name, value) = line.strip_prefix("    ").filter(|line| !line.starts_with(' '))?.split_once(": ")?;
        Some((name.to_owned(), value.trim_end_matches(',').to_owned()))
    };
    format!("{value:#?}").lines().filter_map(field).collect()
}

/// A default as TOML, if the key has one.
fn default(config: &Config, key: &str, value: &str) -> Option<String> {
    Some(match (key, &config.database) {
        ("publish", _) => format!("\"{}\"", config.publish),
        ("database", Database::Sqlite(file)) => format!("{file:?}"),
        ("discovery_url", _) => format!("\"{}\"", config.discovery_url.as_ref()?),
        ("low_float", _) => value.trim_end_matches(".000000").to_owned(),
        _ if ["None", "[]", "{}"].contains(&value) => return None,
        _ if key.ends_with("_bytes") => {
            let bytes: u64 = value.parse().unwrap();
            let units = [(30, "GiB"), (20, "MiB"), (10, "KiB"), (0, "B")];
            let (bits, unit) = units.into_iter().find(|(bits, _)| bytes.trailing_zeros() >= *bits)?;
            format!("\"{}{unit}\"", bytes >> bits)
        }
        _ if value.parse::<toml::Value>().is_ok() => value.to_owned(),
        _ => format!("{value:?}"),
    })
}

fn entries(config: &Config, (table, file, within): (&str, &str, &str), keys: Vec<(String, String)>) -> String {
    let sample: toml::Table = SAMPLE.parse().unwrap();
    let entry = |(key, value): (String, String)| {
        let is_given = if table.is_empty() { sample.contains_key(&key) } else { sample[table].get(&key).is_some() };
        let default = if is_given { None } else { default(config, &key, &value) };
        // A default that is shown is one that can be typed, and that changes nothing.
        if let Some(default) = &default {
            let typed = load(table, &format!("{key} = {default}"));
            assert_eq!(format!("{typed:?}"), format!("{config:?}"), "{key} = {default}");
        }
        let path = format!("{table}.{key}");
        let secret = Secret::ALL.into_iter().find(|secret| secret.setting == path.trim_start_matches('.'));
        let note = default.or(secret.map(|secret| secret.variable.to_owned())).map(|note| format!(" (`{note}`)"));
        format!("- `{key}`{}: {}\n", note.unwrap_or_default(), comment(file, within, &key))
    };
    keys.into_iter().map(entry).collect()
}

pub fn page() -> String {
    let (config, top) = (load("", ""), ("", "setup/config.rs", "struct Config"));
    let tables: [(_, &dyn Debug); 7] = [
        (("evm", "setup/evm.rs", "struct Evm"), config.evm.as_ref().unwrap()),
        (("float", "setup/config.rs", "struct Account"), config.float.as_ref().unwrap()),
        (("publisher", "setup/config.rs", "struct Account"), config.publisher.as_ref().unwrap()),
        (("earn", "setup/config.rs", "struct Earn"), config.earn.as_ref().unwrap()),
        (("alerts", "setup/alerts.rs", "struct Alerts"), &config.alerts),
        (("proxy", "setup/proxy.rs", "struct OutboundProxy"), config.proxy.as_ref().unwrap()),
        (("limits", "limits.rs", "struct Limits"), &config.limits),
    ];
    let mut keys = fields(&config);
    keys.retain(|(key, _)| tables.iter().all(|((table, ..), _)| table != key));
    let mut page = format!(
        "# Settings\n\n## gateway.toml\n\n{}\n\n{}\n\nA key's default, or a secret's variable, is in brackets.\n\n{}",
        comment(top.1, top.2, top.2),
        comment("setup/secrets.rs", "struct Secret", "struct Secret"),
        entries(&config, top, keys),
    );
    for (place @ (table, ..), value) in tables {
        let (about, entries) = (comment(top.1, top.2, table), entries(&config, place, fields(value)));
        page += &format!("\n### `[{table}]`\n\n{about}\n\n{entries}");
    }
    page + "\n## Variables\n\n" + &super::commands::variables()
}
