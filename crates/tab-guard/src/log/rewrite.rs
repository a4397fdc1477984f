//! Forging a log, to show what only an anchor catches.

use super::{GENESIS, Record};
use crate::Result;

/// Gives records fresh `seq`, `prev` and `hash` fields, as a forger would after editing them, and returns the log.
///
/// The chain of the result is sound. Only a comparison with an anchor shows that it is not the original.
pub fn rewrite_log(records: impl IntoIterator<Item = Record>) -> Result<String> {
    let (mut log, mut prev) = (String::new(), GENESIS);
    for (seq, mut record) in (1..).zip(records) {
        record.seal(seq, prev)?;
        log.push_str(&record.to_json()?);
        log.push('\n');
        prev = record.hash;
    }
    Ok(log)
}
