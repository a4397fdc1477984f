//! Who funded whom.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tab_core::{AccountId, Timestamp};

use crate::model::{LAST_SYSTEM_ACCOUNT, LINK_HOPS, ROOT_HOPS};

/// What the ledger shows of an account's creation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fact {
    /// The account.
    pub acct: AccountId,
    /// When it was created, if that could be observed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub born: Option<Timestamp>,
    /// Who funded its creation, if that could be observed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<AccountId>,
    /// Whether `by` is a hub: a funder that proves no link.
    #[serde(default)]
    pub hub: bool,
}

impl Fact {
    /// The funder, unless it is unknown or a hub.
    pub fn link(&self) -> Option<AccountId> {
        self.by.filter(|by| !self.hub && !is_system_account(*by))
    }
}

/// Whether an account is one of the network's own, which are hubs whatever a fact says.
pub fn is_system_account(account: AccountId) -> bool {
    account.num <= LAST_SYSTEM_ACCOUNT
}

/// The facts that one tab is judged on.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    facts: BTreeMap<AccountId, Fact>,
}

impl Graph {
    /// Adds a fact. What is known is never erased by a later silence.
    pub fn learn(&mut self, fact: Fact) {
        let known = self.facts.entry(fact.acct).or_insert(fact);
        known.born = fact.born.or(known.born);
        if fact.by.is_some() {
            (known.by, known.hub) = (fact.by, fact.hub);
        }
    }

    /// What is known of an account.
    pub fn fact(&self, account: AccountId) -> Option<&Fact> {
        self.facts.get(&account)
    }

    /// The account, then its funder, and so on, stopping before a hub. It is bounded even if the facts form a loop.
    fn line(&self, account: AccountId, length: usize) -> impl Iterator<Item = AccountId> {
        std::iter::successors(Some(account), |account| self.fact(*account)?.link()).take(length)
    }

    /// The facts on the way from an account to its ancestors within 3 hops.
    pub fn lineage(&self, account: AccountId) -> impl Iterator<Item = Fact> {
        self.line(account, LINK_HOPS).filter_map(|account| self.fact(account).copied())
    }

    /// Whether an account has been looked up as far as any link is followed.
    pub fn knows(&self, account: AccountId) -> bool {
        self.line(account, LINK_HOPS).all(|account| self.facts.contains_key(&account))
    }

    fn ancestors(&self, account: AccountId) -> impl Iterator<Item = AccountId> {
        self.line(account, LINK_HOPS + 1).skip(1)
    }

    /// The last account before a hub, if the walk gets there.
    pub fn root(&self, account: AccountId) -> Option<AccountId> {
        let last = self.fact(self.line(account, ROOT_HOPS).last()?)?;
        (last.by.is_some() && last.link().is_none()).then_some(last.acct)
    }

    /// Whether `account` is `ancestor`, or its descendant within 3 hops.
    pub fn descends(&self, account: AccountId, ancestor: AccountId) -> bool {
        self.line(account, LINK_HOPS + 1).any(|found| found == ancestor)
    }

    /// Whether `other` is an ancestor of `tab` within 3 hops, or has its funder.
    pub fn shares_funder(&self, tab: AccountId, other: AccountId) -> bool {
        let funder = |account| self.ancestors(account).next();
        self.ancestors(tab).any(|found| found == other) || (funder(tab).is_some() && funder(tab) == funder(other))
    }

    /// Whether two accounts have an ancestor in common within 3 hops of each.
    pub fn shares_ancestor(&self, a: AccountId, b: AccountId) -> bool {
        self.ancestors(a).any(|ours| self.ancestors(b).any(|theirs| ours == theirs))
    }

    /// Whether `other` is presumed to be under the same control as `tab`.
    pub fn in_cluster(&self, tab: AccountId, other: AccountId) -> bool {
        self.descends(other, tab) || self.shares_funder(tab, other)
    }
}

impl FromIterator<Fact> for Graph {
    fn from_iter<I: IntoIterator<Item = Fact>>(facts: I) -> Self {
        let mut graph = Self::default();
        facts.into_iter().for_each(|fact| graph.learn(fact));
        graph
    }
}
