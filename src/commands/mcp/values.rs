//! A tool's arguments and results. An MCP client reads each number into a double, and would round a long one.

use anyhow::{Context, Result};
use rmcp::model::{CallToolResult, ContentBlock};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

const LONGEST_REMARK: usize = 1000;
/// A double holds this integer and every smaller one.
const LARGEST_SAFE: u64 = (1 << 53) - 1;
/// No double needs more digits than this to be written.
const MOST_DIGITS: usize = 17;

/// A sentence in which a seller has a say, cut to a size that cannot flood a model.
pub fn remark(text: &str) -> String {
    text.chars().take(LONGEST_REMARK).collect()
}

pub fn parse<T: DeserializeOwned>(arguments: Value) -> Result<T> {
    serde_path_to_error::deserialize(arguments).context("bad arguments")
}

/// A seller's long numbers keep every digit: as they stand in the text, and as strings in the structured result.
pub fn structured(value: &impl Serialize) -> Result<CallToolResult> {
    let text = serde_json::to_string(value)?;
    let exact = serde_json::from_str(&quote_long(&text))?;
    let mut result = CallToolResult::success(vec![ContentBlock::text(text)]);
    result.structured_content = Some(exact);
    Ok(result)
}

/// The same JSON, with each long number as a string.
pub fn quote_long(json: &str) -> String {
    let (mut quoted, mut number) = (String::with_capacity(json.len()), String::new());
    let (mut in_string, mut escaped) = (false, false);
    for c in json.chars() {
        let goes_on = !number.is_empty() && matches!(c, '.' | 'e' | 'E' | '+');
        if !in_string && (c.is_ascii_digit() || c == '-' || goes_on) {
            number.push(c);
            continue;
        }
        quoted += &written(std::mem::take(&mut number));
        quoted.push(c);
        in_string ^= c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
    }
    quoted + &written(number)
}

fn written(number: String) -> String {
    let unsigned = number.trim_start_matches('-');
    let is_long = match unsigned.contains(['.', 'e', 'E']) {
        true => {
            let digits = unsigned.split(['e', 'E']).next().unwrap_or_default().replace('.', "");
            digits.trim_matches('0').len() > MOST_DIGITS
        }
        false => !unsigned.is_empty() && !unsigned.parse().is_ok_and(|whole: u64| whole <= LARGEST_SAFE),
    };
    if is_long { format!("\"{number}\"") } else { number }
}
