//! What can be learned of a database without changing it. Each store has a `survey`, which is `None` for a new one.

use std::collections::BTreeMap;

/// Every format takes these.
pub(super) const SETTINGS: &str = "SELECT name, value FROM settings";
pub(super) const ANY_MESSAGE: &str = "SELECT EXISTS (SELECT 1 FROM messages)";

/// A database that this Tab could open and write to.
pub(crate) struct Survey {
    /// Whether opening it would migrate it.
    pub(crate) is_older: bool,
    pub(crate) has_messages: bool,
    pub(crate) settings: BTreeMap<String, String>,
}
