//! What is stored of a tab beside its messages. It is part of the database's format.

use std::collections::BTreeMap;

use serde::de::Error as _;
use serde::{Deserialize, Serialize};
use tab_core::words::{Publish, Rule};
use tab_core::{TabId, Timestamp, Usdc};
use tab_scoring::Graph;

use super::{Effect, Error, Hosts, PaymentKey, Refusals, Route, Rows, Secrets, Watch};
use crate::frame::Link;
use crate::{Body, Book, Seal, StoredMessage, Topic};

/// A tab. What is stored of it does not grow with its history.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct State {
    /// The version of the format that it was last changed in.
    #[serde(default = "first_version")]
    pub(super) v: u32,
    /// What its messages add up to.
    pub book: Book,
    pub(super) opened: Timestamp,
    /// The holds whose outcome is unknown. Unlike the book's, they do not lapse until the ledger says so.
    reserved: Usdc,
    pub(super) refusals: Refusals,
    pub(super) review: Review,
    pub secrets: Secrets,
    pub routes: Vec<Route>,
    /// When to try again to pay out a surplus that the house could not pay.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    payout_retry: Option<Timestamp>,
    /// The seal after its last message, if its book is sealed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) seal: Option<Seal>,
    /// The `i` of the `register` that sealed its book.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sealed_from: Option<u64>,
    /// The `i` of the last `register` that sealed its book or named a float there.
    #[serde(default)]
    pub(super) announced: u64,
    /// What the operator calls it. No message has this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(default, skip_serializing_if = "Hosts::is_empty")]
    pub hosts: Hosts,
    /// The number of its last purchase.
    #[serde(default)]
    pub(super) purchases: u64,
    /// How many of its keys are not revoked. They are rows of their own.
    #[serde(default)]
    pub(super) keys: u32,
    /// For its allowance.
    #[serde(default)]
    pub watch: Watch,
    /// Its facts, which are stored only as messages.
    #[serde(skip)]
    pub graph: Graph,
}

const fn first_version() -> u32 {
    1
}

/// What tells when a tab's score can next change, so that an idle tab costs nothing.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Review {
    pub(super) due: Option<Timestamp>,
    pub(super) last_credit_window: Option<u64>,
    pub(super) last_flow_window: Option<u64>,
}

impl State {
    pub(super) const VERSION: u32 = 3;
    /// That of a tab that has had an `upto` hold. An earlier release would look for its nonce in the wrong contract.
    const UPTO_VERSION: u32 = 4;

    /// A tab that does not exist yet.
    pub fn new(tab: impl Into<TabId>) -> Self {
        let (opened, reserved, refusals, review, secrets, routes, payout_retry, seal, name, graph) = Default::default();
        let (v, book, (sealed_from, announced, hosts, purchases, keys, watch)) =
            (Self::VERSION, Book::new(tab), Default::default());
        Self {
            v,
            book,
            opened,
            reserved,
            refusals,
            review,
            secrets,
            routes,
            payout_retry,
            seal,
            sealed_from,
            announced,
            name,
            hosts,
            purchases,
            keys,
            watch,
            graph,
        }
    }

    /// One of a later version is refused, since writing it back would drop what this version does not know.
    pub fn read(json: &str) -> serde_json::Result<Self> {
        let state = serde_json::from_str::<Self>(json);
        let stated = || serde_json::from_str::<serde_json::Value>(json).ok()?.get("v")?.as_u64();
        match state.as_ref().map_or_else(|_| stated(), |state| Some(state.v.into())) {
            Some(v) if v > Self::UPTO_VERSION.into() => Err(serde_json::Error::custom(format!(
                "a tab is stored in version {v}, which is too late; upgrade Tab"
            ))),
            _ => state,
        }
    }

    /// Makes the part of a change that is the tab's own.
    pub fn apply(&mut self, effect: &Effect) -> Result<(), Error> {
        self.v = self.v.max(Self::VERSION);
        match effect {
            Effect::Publish(stored) => self.fold(stored)?,
            Effect::Reserve(amount) => self.reserved = self.reserved.saturating_add(*amount),
            Effect::Refusals(refusals) => self.refusals = refusals.clone(),
            Effect::ReviewAt(due) => self.review.due = *due,
            Effect::RetryPayoutAt(due) => self.payout_retry = Some(*due),
            Effect::Secrets(secrets) => self.secrets = secrets.clone(),
            Effect::Routes(routes) => self.routes = routes.clone(),
            Effect::Name(name) => self.name = name.clone(),
            Effect::Hosts(hosts) => self.hosts = hosts.clone(),
            Effect::Log(purchase) => self.purchases = purchase.n,
            Effect::Purchases(last) => self.purchases = self.purchases.max(*last),
            Effect::Keys(count) => self.keys = *count,
            Effect::Watch(watch) => self.watch = *watch,
            Effect::Progress(..)
            | Effect::Payment(_)
            | Effect::Attempt(..)
            | Effect::Key(_)
            | Effect::Approval(_)
            | Effect::Low(_)
            | Effect::Examine(..)
            | Effect::Gate(_)
            | Effect::Withhold(..) => {}
        }
        Ok(())
    }

    /// A flow counts for the score once its window has closed, and a fact at once. Neither matters with no revenue.
    fn fold(&mut self, StoredMessage { message, json, seq, .. }: &StoredMessage) -> Result<(), Error> {
        self.book.apply(message).map_err(|error| Error::Book(message.i, error))?;
        self.seal = match (self.seal, seq) {
            (Some(last), None) => Some(last.then_own(message)?),
            (last, _) => Seal::after(last, message, json)?,
        };
        if message.i == 1 {
            self.opened = message.ts;
        }
        let due = match &message.body {
            Body::Register(register) if self.seal.is_some() && !register.floats.is_empty() => {
                (self.sealed_from, self.announced) = (self.sealed_from.or(Some(message.i)), message.i);
                return Ok(());
            }
            Body::Hold(hold) if hold.upto => {
                self.v = Self::UPTO_VERSION;
                return Ok(());
            }
            Body::Fact(fact) => {
                self.graph.learn(*fact);
                message.ts
            }
            body if body.flow().is_some() => {
                self.review.last_flow_window = Some(message.w);
                if matches!(body, Body::Credit(_)) {
                    self.review.last_credit_window = Some(message.w);
                }
                self.book.terms().start_of(message.w + 1)
            }
            _ => return Ok(()),
        };
        if self.has_revenue(message.ts) {
            self.review.due = self.review.due.into_iter().chain([due]).min();
        }
        Ok(())
    }

    /// What a frame needs for the next message, if that is to go in one.
    pub fn link(&self, StoredMessage { message, seq, .. }: &StoredMessage, rows: &Rows) -> Option<Link> {
        let is_framed = self.book.terms().publish == Publish::After && message.body.topic() == Topic::Receipts;
        let Seal(before) = self.seal.filter(|_| is_framed && seq.is_none())?;
        let Body::Debit(debit) = message.body else { return Some(Link { before, ..Link::default() }) };
        let payment = rows.payments.get(&PaymentKey::Out(debit.tx));
        let hold = |is_whole| payment.filter(|row| (row.ticket.amount == -debit.amt) == is_whole)?.hold_i;
        Some(Link { before, hold: hold(true), part_of: hold(false) })
    }

    /// The last window in which money moved for it.
    pub fn last_flow_window(&self) -> Option<u64> {
        self.review.last_flow_window
    }

    /// The refusals that were only counted, and are in no message yet.
    pub fn unpublished_refusals(&self) -> &BTreeMap<Rule, u64> {
        &self.refusals.counted
    }

    /// What is set aside. The book's figure is the higher only after our clock went back.
    pub fn held(&self, now: Timestamp) -> Usdc {
        self.reserved.max(self.book.held(now))
    }

    pub fn available(&self, now: Timestamp) -> Usdc {
        self.book.available(self.held(now))
    }

    pub fn exposure(&self) -> Usdc {
        self.book.outstanding().saturating_add(self.reserved)
    }

    /// Whether it earned anything in the windows that are scored now, or since.
    pub fn has_revenue(&self, now: Timestamp) -> bool {
        self.review.last_credit_window.is_some_and(|window| window >= self.book.terms().scored_windows(now).start)
    }

    /// When a settlement or a new score is due. From then on no hold is taken until it is published.
    pub(super) fn next_close(&self) -> Option<Timestamp> {
        self.book.next_settlement().into_iter().chain(self.review.due).min()
    }

    /// When to see whether a stranded surplus can be paid out.
    pub(super) fn next_payout(&self) -> Option<Timestamp> {
        self.book.next_payout().map(|due| due.max(self.payout_retry.unwrap_or_default()))
    }

    /// When it next needs attention.
    pub fn wake_at(&self) -> Option<Timestamp> {
        let Refusals { window, counted, .. } = &self.refusals;
        let counts_due = (!counted.is_empty()).then(|| self.book.terms().start_of(window + 1));
        [self.next_close(), self.next_payout(), counts_due].into_iter().flatten().min()
    }
}
