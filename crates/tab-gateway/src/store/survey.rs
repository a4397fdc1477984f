//! What can be learned of a database without changing it. Each store has a `survey`, which is `None` for a new one.

use std::collections::BTreeMap;

use tab_core::TabId;

use super::sql::{int, tab_key};

/// A tab, and a message's place in its book.
pub(crate) type Place = (TabId, u64);

/// Every format takes this, and [`has_all`].
pub(super) const SETTINGS: &str = "SELECT name, value FROM settings";

pub(super) fn has_all(places: &[Place]) -> String {
    let has = |&(tab, i): &Place| {
        format!(" AND EXISTS (SELECT 1 FROM messages WHERE tab = {} AND i = {})", tab_key(tab), int(i))
    };
    format!("SELECT true{}", places.iter().map(has).collect::<String>())
}

/// A database that this Tab could open and write to.
pub(crate) struct Survey {
    /// Whether opening it would migrate it.
    pub(crate) is_older: bool,
    /// Whether it has a message at each place that was asked about.
    pub(crate) has_places: bool,
    pub(crate) settings: BTreeMap<String, String>,
}
