//! A guard whose parts are a job's callbacks.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use napi_derive::napi;
use serde::Deserialize;
use serde_json::json;
use tab_guard::{Approver, BoxFuture, Decision, Error, InnerHook, KeeperHubRules, Result, Ruling, ToolCall, Verdict};

use crate::foreign::{Foreign, ForeignPolicy};
use crate::job::{Job, off_thread};
use crate::json::{answer, read, thrown, write};
use crate::offer::Purchase;
use crate::policy::{BudgetOptions, ListOptions};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Setup {
    agent: String,
    counterparty: Option<ListOptions>,
    budget: Option<BudgetOptions>,
    policies: Vec<String>,
    has_inner: bool,
}

/// KeeperHub's rules, whose file is read off JavaScript's thread.
struct OwnRules;

impl InnerHook for OwnRules {
    fn decide<'a>(&'a self, call: &'a ToolCall) -> BoxFuture<'a, Result<Option<Decision>>> {
        let call = call.clone();
        Box::pin(off_thread(async move { KeeperHubRules::from_home().decide(&call).await }))
    }
}

/// Keeps a ruling, so that it can be released or counted later, once.
#[napi]
#[derive(Default)]
pub struct Kept(Rc<Cell<Option<Ruling>>>);

#[napi]
impl Kept {
    /// An empty place for a ruling.
    #[napi(constructor)]
    pub fn new() -> Self {
        Self::default()
    }
}

impl Kept {
    fn take(&self, verdict: Verdict) -> Result<Ruling> {
        match self.0.take() {
            Some(ruling) if ruling.decision.verdict() == verdict => Ok(ruling),
            Some(other) => {
                let found = other.decision.verdict().as_str();
                self.0.set(Some(other));
                Err(Error::other(format!("the decision is {found:?}, not {:?}", verdict.as_str())))
            }
            None => Err(Error::other("the decision has been released or counted already")),
        }
    }
}

/// One agent's guard.
#[napi]
pub struct Guard(Rc<tab_guard::Guard>);

fn build(setup: Setup) -> Result<tab_guard::Guard> {
    let mut guard = tab_guard::Guard::new(setup.agent).with_recorder(Arc::new(Foreign));
    guard = if setup.has_inner { guard.with_inner(Foreign) } else { guard.with_inner(OwnRules) };
    if let Some(list) = setup.counterparty {
        guard = guard.with_counterparty(list.policy()?);
    }
    if let Some(budget) = setup.budget {
        guard = guard.with_budget(budget.policy()?);
    }
    let policies = setup.policies.into_iter().enumerate();
    Ok(policies.fold(guard, |guard, (index, name)| guard.with_policy(Arc::new(ForeignPolicy { index, name }))))
}

#[napi]
impl Guard {
    /// The guard that `setup` describes.
    #[napi(constructor, catch_unwind)]
    pub fn new(setup: String) -> napi::Result<Self> {
        read(&setup).and_then(build).map(|guard| Self(guard.into())).map_err(thrown)
    }

    /// Its policy, as the log holds it.
    #[napi]
    pub fn terms(&self) -> napi::Result<String> {
        write(&**self.0.terms()).map_err(thrown)
    }

    /// Rules on a tool call.
    #[napi]
    pub fn hook(&self, call: String, kept: &Kept) -> Job {
        let (guard, kept) = (Rc::clone(&self.0), Rc::clone(&kept.0));
        Job::new(async move {
            let ruling = guard.hook(&ToolCall::from_json(&call)?).await;
            let answer = answer(&ruling);
            kept.set(Some(ruling));
            Ok(answer)
        })
    }

    /// Rules on a 402. The job gives the challenge with only the approved offer in it, or the refusal.
    #[napi]
    pub fn authorize(&self, purchase: String, body: &[u8], kept: &Kept) -> Job {
        let (guard, kept, body) = (Rc::clone(&self.0), Rc::clone(&kept.0), body.to_vec());
        Job::new(async move {
            let purchase: Purchase = read(&purchase)?;
            let response = purchase.response(body)?;
            let approver = purchase.has_approver.then_some(&Foreign as &dyn Approver);
            Ok(match guard.authorize(&response, &purchase.url, purchase.narrower(&response), approver).await {
                Ok((_, challenge, ruling)) => {
                    kept.set(Some(ruling));
                    json!({ "challenge": challenge })
                }
                Err(refused) => json!({ "reason": refused.reason, "message": refused.message }),
            })
        })
    }

    /// Gives back the headroom of an allow.
    #[napi]
    pub fn release(&self, kept: &Kept) -> Job {
        let (guard, allow) = (Rc::clone(&self.0), kept.take(Verdict::Allow));
        Job::new(async move { guard.release(allow?).await })
    }

    /// Counts an ask whose payment went ahead.
    #[napi]
    pub fn count(&self, kept: &Kept) -> Job {
        let (guard, ask) = (Rc::clone(&self.0), kept.take(Verdict::Ask));
        Job::new(async move {
            let Some(record) = ask?.record else { return Ok(()) };
            guard.count(&record).await.map(drop)
        })
    }
}
