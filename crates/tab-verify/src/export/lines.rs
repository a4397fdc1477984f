//! Reading an export, a line at a time.

use std::io::{BufRead, Read};

use serde::Deserialize;
use tab_ledger::export::{EXPORT_VERSION, Head, Line};
use tab_ledger::{Message, MessageError};

use crate::Error;

/// Far more than a message, or a head with the most floats.
const LONGEST_LINE: u64 = 16 * 1024;

/// A file from `tab export books`, whose first line has been read.
pub struct Export<R> {
    /// What it says that it covers.
    pub head: Head,
    lines: Lines<R>,
}

/// What a line after the first says.
pub(super) enum Entry {
    Message(Box<Message>),
    Other(Line),
    Malformed(MessageError),
}

struct Lines<R> {
    from: R,
    number: u64,
    line: String,
}

impl<R: BufRead> Lines<R> {
    /// The next line that is not blank, with its number.
    fn next(&mut self) -> Result<Option<(u64, &str)>, Error> {
        loop {
            self.number += 1;
            self.line.clear();
            let unreadable =
                |why: &dyn std::fmt::Display| Error::Export(format!("cannot be read at line {}: {why}", self.number));
            match (&mut self.from).take(LONGEST_LINE).read_line(&mut self.line).map_err(|error| unreadable(&error))? {
                0 => return Ok(None),
                _ if self.line.contains("}\r{") => {
                    return Err(unreadable(&"its lines end in CR alone; end them in LF"));
                }
                read if read as u64 == LONGEST_LINE => return Err(unreadable(&"it is far too long")),
                _ if self.line.trim_start_matches('\u{feff}').trim().is_empty() => {}
                _ => return Ok(Some((self.number, self.line.trim_start_matches('\u{feff}').trim()))),
            }
        }
    }
}

impl<R: BufRead> Export<R> {
    /// Reads the first line. It fails unless that is an export's, in a version that this program knows.
    pub fn open(from: R) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Versioned {
            t: String,
            v: u64,
        }

        let mut lines = Lines { from, number: 0, line: String::new() };
        let (_, first) = lines.next()?.ok_or_else(|| Error::Export("is empty".to_owned()))?;
        let head = match (serde_json::from_str(first), serde_json::from_str(first)) {
            (Ok(Versioned { t, v }), _) if t == "books" && v != EXPORT_VERSION => {
                return Err(Error::Export(format!("is of version {v}, which this program cannot read: upgrade it")));
            }
            (_, Ok(Line::Books(head))) => head,
            (_, other) => {
                let why = why_no_head(first, other.err());
                return Err(Error::Export(format!(
                    "does not start with the first line that `tab export books` writes: {why}"
                )));
            }
        };
        Ok(Self { head, lines })
    }

    /// The next line's number, its text and what it says.
    pub(super) fn next(&mut self) -> Result<Option<(u64, &str, Entry)>, Error> {
        let Some((number, text)) = self.lines.next()? else { return Ok(None) };
        let entry = match Message::decode(text.as_bytes()) {
            Ok(message) => Entry::Message(message.into()),
            // Every message of an export is of version 2 or 3, so one of those that cannot be read was spoiled.
            Err(MessageError::Version(version @ 4..)) => {
                return Err(Error::Export(format!(
                    "has a message of version {version} at line {number}: upgrade this program"
                )));
            }
            // Left as a spoiled message, it would pass for an export that was cut short.
            Err(_)
                if text.contains(r#""t":"end""#)
                    && let Some(error) = serde_json::from_str::<Line>(text).err().filter(|error| !error.is_eof()) =>
            {
                return Err(Error::Export(format!(
                    "has a spoiled last line, at line {number}: {}",
                    without_place(&error)
                )));
            }
            Err(error) => serde_json::from_str(text).map_or_else(
                |_| Entry::Malformed(serde_json::from_str::<Message>(text).err().map_or(error, Into::into)),
                Entry::Other,
            ),
        };
        Ok(Some((number, text, entry)))
    }
}

/// Text that is not JSON is not quoted, since the wrong file may hold a key.
fn why_no_head(line: &str, error: Option<serde_json::Error>) -> String {
    match error {
        _ if line.starts_with('[') => "it is a JSON array, and an export has one object on each line".to_owned(),
        _ if !line.starts_with('{') => "it starts with text that is not JSON, such as a comment, ``` or CSV".to_owned(),
        Some(error) if error.is_eof() => "its first object is cut short, or spread over several lines".to_owned(),
        Some(error) if line.contains(r#""books""#) => format!("that line was changed: {}", without_place(&error)),
        _ => "that line is missing, or this is another kind of export".to_owned(),
    }
}

/// The parser sees one line, and would call each line 1.
fn without_place(error: &serde_json::Error) -> String {
    error.to_string().split(" at line 1 column ").next().unwrap_or_default().to_owned()
}
