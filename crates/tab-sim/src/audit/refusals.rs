//! Who a tab may buy from, as its messages say.

use std::collections::{BTreeMap, BTreeSet};

use super::Entry;

#[derive(Default)]
pub(super) struct Sellers<'a> {
    listed: BTreeSet<&'a str>,
    any: bool,
    /// The funder of each account, unless that is a hub.
    funders: BTreeMap<&'a str, &'a str>,
}

impl<'a> Sellers<'a> {
    pub(super) fn note(&mut self, entry: &'a Entry) {
        let names = |key| {
            entry.json.get(key).and_then(|list| list.as_array()).into_iter().flatten().filter_map(|name| name.as_str())
        };
        self.listed.extend(names("allowlist"));
        names("drop").for_each(|seller| _ = self.listed.remove(seller));
        if !entry.text("sellers").is_empty() {
            self.any = entry.text("sellers") == "any";
        }
        if entry.is("fact") && entry.flag("hub") != Some(true) && !entry.text("by").is_empty() {
            self.funders.insert(entry.text("acct"), entry.text("by"));
        }
    }

    pub(super) fn allow(&self, seller: &str) -> bool {
        (self.any && !seller.starts_with("0x")) || self.listed.contains(seller)
    }

    pub(super) fn are_linked(&self, tab: &'a str, seller: &'a str) -> bool {
        let line = |account| std::iter::successors(Some(account), |account| self.funders.get(account).copied());
        line(tab).any(|ours| line(seller).any(|theirs| ours == theirs))
    }
}
