//! The operator's commands: opening a tab, changing it, and restoring it.

use std::ops::RangeInclusive;

use tab_core::words::Cause;
use tab_core::{AccountId, TabId, Usdc};
use tab_scoring::model::STARTER_FLOOR;
use tab_scoring::{Fact, Graph};

use super::{
    Command, Draft, Effect, Error, Needs, PaymentKey, RoutesChange, Secrets, State, TermsChange, invalid, review,
};
use crate::{Body, Register, Rules, StoredMessage};

/// A change that the operator makes.
pub enum Amend {
    Open(Opening),
    Terms(TermsChange),
    /// Freezes or unfreezes it. A frozen tab takes no new hold; payments already held go on, and it still earns.
    Frozen(bool),
    Token(String),
    Routes(RoutesChange),
    /// Copies what the topics lack from another database. A tab that has a token keeps its own, so no old one revives.
    Adopt(Box<State>),
    /// Publishes again those facts about its funders that a lost database took.
    Retrace(Vec<Fact>),
}

pub struct Opening {
    pub terms: TermsChange,
    pub facts: Vec<Fact>,
    /// Whether it is the first tab of its [`root`](Self::root). Only that one gets a floor that was not granted.
    pub is_first: bool,
    pub token: String,
}

impl Opening {
    /// The funding root that it claims. A tab with an allowance needs no floor, so it leaves its root's to another.
    pub fn root(&self, tab: TabId) -> Option<AccountId> {
        Graph::from_iter(self.facts.iter().copied()).root(tab.account()?).filter(|_| self.terms.allowance.is_none())
    }
}

/// The tab as a change left it, and the `i` of that change's messages.
pub struct Amended(pub Box<State>, pub RangeInclusive<u64>);

impl Command for Amend {
    type Answer = Amended;

    fn needs(&self) -> Needs {
        Needs { span: matches!(self, Self::Terms(_)), opens: matches!(self, Self::Open(_)), ..Needs::default() }
    }

    fn run(&self, draft: &mut Draft) -> Result<Amended, Error> {
        let (house, tab, next_i) = (draft.house, draft.book().tab(), draft.last_i + 1);
        match self {
            Self::Open(_) if next_i > 1 => return Err(Error::TabExists(tab)),
            Self::Open(opening @ Opening { terms, facts, is_first, token }) => {
                let ((first, more), Register { floats, win, span, publish, .. }) =
                    (terms.registers(house.home, tab)?, house.terms());
                let ceil = first.ceil.or(Some(if *is_first { STARTER_FLOOR } else { Usdc::ZERO }));
                let (root, granted, rules) = (opening.root(tab), Some(first.ceil.is_some()), Some(Rules::LATEST));
                let hosts = relist(draft, terms)?;
                let first = Register { root, ceil, granted, rules, hosts, floats, win, span, publish, ..first };
                register(draft, (first, more), facts)?;
                set_private(draft, terms)?;
                draft.push(Effect::Secrets(Secrets { token: Secrets::hashed(token), ..draft.state.secrets.clone() }));
            }
            Self::Terms(terms) => {
                terms.check(tab.is_handle(), draft.book().terms(), house.allowlist)?;
                let ((first, more), hosts) = (terms.registers(house.home, tab)?, relist(draft, terms)?);
                register(draft, (Register { hosts, ..first }, more), &[])?;
                set_private(draft, terms)?;
            }
            Self::Frozen(frozen) => {
                let frozen = Some(*frozen).filter(|frozen| *frozen != draft.book().terms().frozen);
                register(draft, (Register { frozen, ..Register::default() }, Vec::new()), &[])?;
            }
            Self::Token(token) => {
                draft.push(Effect::Secrets(Secrets { token: Secrets::hashed(token), ..draft.state.secrets.clone() }));
            }
            Self::Routes(_) if tab.is_handle() => {
                return Err(invalid("a handle has no account to pay out to, so its tab does not earn"));
            }
            Self::Routes(change) => {
                let routes = change.applied_to(draft.state.routes.clone(), house.routes)?;
                if routes != draft.state.routes {
                    draft.push(Effect::Routes(routes));
                }
            }
            Self::Retrace(facts) => {
                let is_lost = |fact: &Fact| draft.state.graph.fact(fact.acct).is_none();
                draft.learn(&facts.iter().copied().filter(is_lost).collect::<Vec<_>>())?;
            }
            Self::Adopt(_) if draft.state.secrets.token.is_some() => {}
            Self::Adopt(old) => {
                draft.push(Effect::Secrets(old.secrets.clone()));
                draft.push(Effect::Routes(old.routes.clone()));
                draft.push(Effect::Name(old.name.clone()));
                draft.push(Effect::Hosts(old.hosts.clone()));
                draft.push(Effect::Keys(old.keys));
                draft.push(Effect::Watch(old.watch));
                draft.push(Effect::Purchases(old.purchases));
            }
        }
        draft.catch_up()?;
        Ok(Amended(draft.state.clone().into_owned().into(), next_i..=draft.last_i))
    }
}

/// Changes the tab's hosts. Returns whether it has any, if its terms must now say so.
fn relist(draft: &mut Draft, terms: &TermsChange) -> Result<Option<bool>, Error> {
    if terms.allow_hosts.is_empty() && terms.drop_hosts.is_empty() {
        return Ok(None);
    }
    let hosts = draft.state.hosts.changed(&terms.allow_hosts, &terms.drop_hosts, draft.house.allowlist)?;
    let has_some = Some(!hosts.is_empty()).filter(|has_some| *has_some != draft.book().terms().hosts);
    draft.push(Effect::Hosts(hosts));
    Ok(has_some)
}

/// Changes the terms that no message has.
fn set_private(draft: &mut Draft, terms: &TermsChange) -> Result<(), Error> {
    if let Some(name) = terms.name.as_deref().map(str::trim) {
        draft.push(Effect::Name(Some(name.to_owned()).filter(|name| !name.is_empty())));
    }
    if terms.alert_at.is_some() || terms.allowance.is_some() {
        let watch = draft.state.watch.at(terms.alert_at)?;
        draft.push(Effect::Watch(if terms.allowance.is_some() { watch.anew() } else { watch }));
    }
    Ok(())
}

/// Publishes terms. A new floor or allowance is followed at once by its ceiling.
fn register(draft: &mut Draft, (first, more): (Register, Vec<Register>), facts: &[Fact]) -> Result<(), Error> {
    let sets_ceiling = first.ceil.is_some() || first.allowance.is_some() || first.every.is_some();
    if first != Register::default() {
        draft.emit(Body::Register(first.into()))?;
    }
    if sets_ceiling {
        review(draft, Some(Cause::Registration), false)?;
    }
    draft.learn(facts)?;
    more.into_iter().try_for_each(|register| draft.emit(Body::Register(register.into())).map(drop))
}

/// Books those of a tab's published messages that it lacks.
pub struct Restore(pub Vec<StoredMessage>);

impl Command for Restore {
    type Answer = ();

    fn needs(&self) -> Needs {
        let payment = |stored: &StoredMessage| match &stored.message.body {
            Body::Debit(debit) => Some(PaymentKey::Out(debit.tx)),
            Body::Repair(repair) => Some(PaymentKey::Out(repair.tx)),
            Body::Credit(credit) => Some(PaymentKey::In(credit.tx)),
            _ => None,
        };
        Needs { payments: self.0.iter().filter_map(payment).collect(), opens: true, ..Needs::default() }
    }

    fn run(&self, draft: &mut Draft) -> Result<(), Error> {
        let known = draft.last_i;
        self.0.iter().filter(|stored| stored.message.i > known).try_for_each(|stored| draft.record(stored.clone()))
    }
}
