//! What is wrong with a config's text, in the words of somebody who typed or pasted it.

use super::SetupError;

/// A value in quotes that is this long may be a key.
const SHORTEST_SECRET: usize = 32;

/// The line is named and not quoted, since somebody may have pasted a key into it.
pub(super) fn explained(text: &str, error: &toml::de::Error) -> SetupError {
    let (before, after) = error.span().and_then(|span| text.split_at_checked(span.start)).unwrap_or(("", text));
    let above = before.rsplit_once('\n').map_or("", |(above, _)| above);
    let line = [before.rsplit('\n').next(), after.lines().next()].map(Option::unwrap_or_default).concat();
    let (number, message) = (before.matches('\n').count() + 1, without_secrets(error.message()));
    let hint = hint(&message, above, line.trim_start_matches('\u{feff}')).map(|hint| format!("; {hint}"));
    SetupError(format!("line {number}: {message}{}", hint.unwrap_or_default()))
}

fn without_secrets(message: &str) -> String {
    let shown = |(place, part): (usize, _)| {
        let may_be_secret = |value: &str| value.contains("://") || value.len() >= SHORTEST_SECRET;
        if place % 2 == 1 && may_be_secret(part) { "…" } else { part }
    };
    let parts: Vec<_> = message.replace("\\\"", "'").split('"').enumerate().map(shown).map(str::to_owned).collect();
    parts.join("\"")
}

fn hint(message: &str, above: &str, line: &str) -> Option<String> {
    let code = line.split('#').next().unwrap_or_default();
    let is_invisible =
        |letter: &char| !letter.is_ascii() && letter.is_whitespace() || "\u{200b}\u{feff}".contains(*letter);
    let wants_no_quotes = ["u32", "u64", "usize", "i64", "a boolean"].iter().any(|kind| message.ends_with(kind));
    let table = above.lines().map(str::trim).filter_map(|line| line.strip_prefix('[')?.split_once(']')).next_back();
    Some(if code.trim_start().starts_with("```") {
        "take out the ``` lines that came with it".to_owned()
    } else if let Some(letter) = code.chars().find(is_invisible) {
        format!("it has U+{:04X}, which is no plain space: type the line again", u32::from(letter))
    } else if code.contains(['“', '”', '‘', '’']) {
        "it has curly quotes: use straight ones".to_owned()
    } else if message.starts_with("invalid type: string") && wants_no_quotes {
        "write a whole number, true or false without quotes".to_owned()
    } else if message.starts_with("unknown field") && !code.trim_start().starts_with('[') {
        format!("it is under [{}], and a key of no table goes above the first", table?.0)
    } else {
        return None;
    })
}
