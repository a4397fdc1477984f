//! One agent's guard, and the rulings that it has given.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use napi_derive::napi;
use serde_json::{Value, json};
use tab_guard::{Approver, Decision, Error, Result, Ruling, ToolCall, Verdict, reason};
use tab_guard_cli::client::payable;

use crate::job::Job;
use crate::json::{answer, read, thrown, write};
use crate::offer::Purchase;
use crate::person::Person;
use crate::source::Source;

/// A ruling, and the guard that gave it, whose store has its amount.
type Given = (Arc<tab_guard::Guard>, Ruling);

/// Keeps a ruling, so that it can be released or counted later, once.
#[napi]
#[derive(Clone, Default)]
pub struct Kept(Arc<Mutex<Option<Given>>>);

#[napi]
impl Kept {
    /// An empty place for a ruling.
    #[napi(constructor)]
    pub fn new() -> Self {
        Self::default()
    }
}

impl Kept {
    fn place(&self) -> MutexGuard<'_, Option<Given>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn take(&self, verdict: Verdict) -> Result<Given> {
        let mut place = self.place();
        if let Some(found) = place.as_ref().map(|(_, ruling)| ruling.decision.verdict()).filter(|it| *it != verdict) {
            return Err(Error::other(format!("the decision is {:?}, not {:?}", found.as_str(), verdict.as_str())));
        }
        place.take().ok_or_else(|| Error::other("the decision has been released or counted already"))
    }
}

fn approver(person: &Person, is_there: bool) -> Option<&dyn Approver> {
    is_there.then_some(person)
}

fn refusal(reason: &str, message: &str) -> Value {
    json!({ "reason": reason, "message": message })
}

fn refusal_of(ruling: &Ruling) -> Value {
    refusal(ruling.decision.reason().unwrap_or(reason::ASK_REQUIRED), &ruling.message)
}

/// One agent's guard.
#[napi]
pub struct Guard(Source);

impl Guard {
    /// A job that rules on a purchase. If no guard can be set up, that is a refusal too.
    fn purchase<F>(&self, rule: impl FnOnce(Arc<tab_guard::Guard>, Arc<Person>) -> F + Clone + Send + 'static) -> Job
    where
        F: Future<Output = Result<Value>> + Send,
    {
        let source = self.0.clone();
        self.0.job(async move {
            loop {
                let guard = match source.guard() {
                    Ok((guard, _)) => guard,
                    Err(why) => return Ok(refusal(reason::GUARD_ERROR, &format!("Tab refused this payment: {why}."))),
                };
                let person = Arc::new(Person::new(source.clone(), Arc::clone(guard.terms())));
                let ruling = rule.clone()(guard, Arc::clone(&person));
                let outcome = ruling.await;
                if !person.was_overtaken() {
                    return outcome;
                }
            }
        })
    }
}

#[napi]
impl Guard {
    /// The guard that `setup` describes.
    #[napi(constructor, catch_unwind)]
    pub fn new(setup: String) -> napi::Result<Self> {
        read(&setup).and_then(Source::of_parts).map(Self).map_err(thrown)
    }

    /// The guard of the commands' home that `setup` names.
    #[napi(factory, catch_unwind)]
    pub fn home(setup: String) -> napi::Result<Self> {
        read(&setup).and_then(Source::of_home).map(Self).map_err(thrown)
    }

    /// Its policy, as the log holds it.
    #[napi]
    pub fn terms(&self) -> napi::Result<String> {
        self.0.guard().and_then(|(guard, _)| write(&**guard.terms())).map_err(thrown)
    }

    /// Fails if it could not rule now.
    #[napi]
    pub fn check(&self) -> Job {
        let source = self.0.clone();
        self.0.job(async move { source.guard().map(|_| Value::Null) })
    }

    /// Rules on a tool call.
    #[napi]
    pub fn hook(&self, call: String, kept: &Kept) -> Job {
        let (source, kept) = (self.0.clone(), kept.clone());
        self.0.job(async move {
            let call = ToolCall::from_json(&call)?;
            let (guard, mode) = source.guard_for(&call)?;
            let ruling = guard.rule(&call, mode).await;
            let answer = answer(&ruling);
            *kept.place() = Some((guard, ruling));
            Ok(answer)
        })
    }

    /// Rules on a 402. The job gives the challenge with only the approved offer in it, or the refusal.
    #[napi]
    pub fn authorize(&self, purchase: String, body: &[u8], kept: &Kept) -> Job {
        let (kept, body) = (kept.clone(), body.to_vec());
        self.purchase(move |guard, person| async move {
            let purchase: Purchase = read(&purchase)?;
            let (response, approver) = (purchase.response(body)?, approver(&person, purchase.has_approver));
            Ok(match guard.authorize(&response, &purchase.url, purchase.narrower(&response), approver).await {
                Ok((_, challenge, ruling)) => {
                    *kept.place() = Some((guard, ruling));
                    json!({ "challenge": challenge })
                }
                Err(refused) => refusal(&refused.reason, &refused.message),
            })
        })
    }

    /// Rules on the one offer of a challenge, which an x402 client is about to sign. The job gives `{}`, or the refusal.
    #[napi]
    pub fn authorize_chosen(&self, challenge: String, has_approver: bool, kept: &Kept) -> Job {
        let kept = kept.clone();
        self.purchase(move |guard, person| async move {
            let ruling = guard.rule_on_challenge(challenge.as_bytes(), payable, approver(&person, has_approver)).await;
            if ruling.decision != Decision::Allow {
                return Ok(refusal_of(&ruling));
            }
            *kept.place() = Some((guard, ruling));
            Ok(json!({}))
        })
    }

    /// Records that a client's payment was kept from its seller. The job gives the refusal.
    #[napi]
    pub fn withhold(&self, why: String) -> Job {
        self.purchase(move |guard, _| async move { Ok(refusal_of(&guard.withhold(why).await)) })
    }

    /// Gives back the headroom of an allow.
    #[napi]
    pub fn release(&self, kept: &Kept) -> Job {
        let allow = kept.take(Verdict::Allow);
        self.0.job(async move {
            let (guard, ruling) = allow?;
            guard.release(ruling).await.map(|()| Value::Null)
        })
    }

    /// Counts an ask whose payment went ahead.
    #[napi]
    pub fn count(&self, kept: &Kept) -> Job {
        let ask = kept.take(Verdict::Ask);
        self.0.job(async move {
            let (guard, Ruling { record: Some(record), .. }) = ask? else { return Ok(Value::Null) };
            guard.count(&record).await.map(|_| Value::Null)
        })
    }
}
