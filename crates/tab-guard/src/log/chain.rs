//! How an entry becomes records, whatever holds them.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Entry, Hash, Head, Kind, Record, Terms};
use crate::amount::{clamped, units};
use crate::tally::Tally;
use crate::{By, Error, Result, Verdict, reason};

/// Past this many agents, the terms of the one longest unchanged are written again when it next pays.
const MOST_AGENTS: usize = 16;

/// What a recorder must know of its log to add to it, apart from the amounts.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Chain {
    pub(super) head: Head,
    /// A fingerprint of each agent's name and of its current terms.
    terms: Vec<(u32, Hash)>,
}

fn fingerprint(agent: &str, terms: &Terms) -> Result<(u32, Hash)> {
    let name = Sha256::digest(agent).iter().take(4).fold(0, |name, byte| name << 8 | u32::from(*byte));
    Ok((name, Hash(Sha256::digest(serde_json::to_vec(&(agent, terms)).map_err(Error::other)?).into())))
}

impl Chain {
    /// The entry's record, sealed, and the policy record to write before it if its terms are new.
    pub(super) fn extend(&self, entry: Entry, tally: &mut impl Tally, now: u64) -> Result<(Option<Record>, Record)> {
        let Entry { mut record, terms } = entry;
        let (mut head, mut policy) = (self.head, None);
        if let Some(terms) = terms {
            if !self.terms.contains(&fingerprint(&record.agent, &terms)?) {
                let (agent, terms) = (record.agent.clone(), Some(Box::new(Terms::clone(&terms))));
                let change = policy.insert(Record { kind: Kind::Policy, agent, policy: terms, ..Record::default() });
                change.at = now;
                change.seal(head.count + 1, head.hash)?;
                head = head.after(change);
            }
            hold_to_budget(&mut record, &terms, tally, now)?;
        }
        record.at = now;
        record.seal(head.count + 1, head.hash)?;
        Ok((policy, record))
    }

    /// Takes in a record that the log now holds.
    pub(super) fn apply(&mut self, record: &Record, tally: &mut impl Tally) -> Result<()> {
        self.head = self.head.after(record);
        if let (Kind::Policy, Some(terms)) = (record.kind, &record.policy) {
            let (name, print) = fingerprint(&record.agent, terms)?;
            self.terms.retain(|(other, _)| *other != name);
            self.terms.insert(0, (name, print));
            self.terms.truncate(MOST_AGENTS);
        }
        if let Some(amount) = record.adds() {
            tally.add(&record.agent, amount, record.at, record.seq)?;
        }
        if let (Kind::Release, Some(amount), Some(of)) = (record.kind, &record.amount, record.of) {
            tally.remove(&record.agent, clamped(amount), Some(of))?;
        }
        Ok(())
    }
}

/// The store was read before the log was locked, and may since have been overtaken, or lost. So the log
/// has the last word: a decision never shows less than the log's own sum, nor passes the cap by it.
fn hold_to_budget(record: &mut Record, terms: &Terms, tally: &mut impl Tally, now: u64) -> Result<()> {
    let (Some((cap, window)), Some(seen)) = (terms.budget(), &record.spent) else { return Ok(()) };
    let spent = clamped(seen).max(tally.spent(&record.agent, now, window)?);
    record.spent = Some(units(spent));
    if record.decision != Some(Verdict::Deny) && !record.fits(spent, cap) {
        (record.decision, record.by) = (Some(Verdict::Deny), Some(By::Tab));
        (record.reason, record.approved) = (Some(reason::BUDGET_EXCEEDED.to_owned()), None);
    }
    Ok(())
}
