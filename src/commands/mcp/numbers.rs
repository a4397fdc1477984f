//! Numbers that an MCP client, which reads each into a double, would round.

/// A double holds this integer and every smaller one.
const LARGEST_SAFE: u64 = (1 << 53) - 1;
/// No double needs more digits than this to be written.
const MOST_DIGITS: usize = 17;

/// The same JSON, with each such number as a string.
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
