//! Puts one tab's messages back in order of `i`, however consensus delivered them.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hasher};

/// Two different messages claim one `i`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("two different messages have i {0}")]
pub struct Fork(pub u64);

/// Reorders one tab's messages. `T` is a message, with whatever the reader keeps beside it.
///
/// It keeps the messages that wait behind a gap, and 8 bytes for each that has passed. Those bytes
/// only tell a repeat from a fork: either way, the first message with an `i` is the one that counts.
#[derive(Clone, Debug)]
pub struct Merge<T> {
    passed: Vec<u64>,
    waiting: BTreeMap<u64, (u64, T)>,
}

impl<T> Default for Merge<T> {
    fn default() -> Self {
        Self { passed: Vec::new(), waiting: BTreeMap::new() }
    }
}

impl<T> Merge<T> {
    /// Takes a message in consensus order. An exact repeat is ignored.
    pub fn push(&mut self, i: u64, bytes: &[u8], item: T) -> Result<(), Fork> {
        let mut hasher = DefaultHasher::new();
        hasher.write(bytes);
        let digest = hasher.finish();
        // No message has i 0, so one that claims it is another first message.
        let index = i.checked_sub(1).ok_or(Fork(i))?;
        let passed = usize::try_from(index).ok().and_then(|index| self.passed.get(index));
        let first = passed.copied().unwrap_or_else(|| self.waiting.entry(i).or_insert((digest, item)).0);
        if first == digest { Ok(()) } else { Err(Fork(i)) }
    }

    /// The next message in order, if it has come.
    pub fn pop(&mut self) -> Option<T> {
        let (digest, item) = self.waiting.remove(&self.next_i())?;
        self.passed.push(digest);
        Some(item)
    }

    pub fn next_i(&self) -> u64 {
        self.passed.len() as u64 + 1
    }

    /// The messages that wait behind a gap, in order of `i`.
    pub fn waiting(&self) -> impl Iterator<Item = &T> {
        self.waiting.values().map(|(_, item)| item)
    }
}
