//! `client`: the guard's side of one payment by the official x402 client for Python.
//!
//! Each line of standard input is a [`Request`], and gets one line of JSON back. The wheel carries both sides, so the
//! two are always of one version.

use std::io::{self, BufRead, Read};
use std::sync::OnceLock;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tab_guard::{Approver, Decision, Guard, Ruling, reason};

use crate::client::{Signed, is_payable, payable};
use crate::home::Home;
use crate::output;

const LONGEST_LINE: u64 = 1 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Request {
    /// Gets whether each offer can be ruled on.
    Payable { version: u64, offers: Vec<Box<RawValue>> },
    /// Gets `{}` or a refusal. If it `can_ask`, it may first get `{"ask": …}`, which [`Self::Approved`] answers.
    Rule { version: u64, offer: Box<RawValue>, can_ask: bool },
    /// A person's answer.
    Approved(bool),
    /// Gets `{}` if the payment pays the allowed offer, and otherwise a refusal.
    Check { offer: Box<RawValue>, payment: Box<RawValue> },
    /// Gives back the allowed amount, since nothing was signed.
    Release {},
    /// Records a refusal, with this cause, and gets it.
    Withhold(String),
}

/// An offer that is allowed and counted, and whose payment has yet to be seen.
struct Allowed {
    guard: Guard,
    ruling: Ruling,
    version: u64,
    offer: Box<RawValue>,
}

struct Conversation<'a> {
    home: &'a Home,
    allowed: Option<Allowed>,
}

pub(super) fn run(home: &Home) -> Result<()> {
    let mut conversation = Conversation { home, allowed: None };
    let failure = |error| refusal(reason::GUARD_ERROR, &format!("Tab refused this payment: {error:#}."));
    loop {
        match next_request() {
            Ok(None) => return Ok(()),
            Ok(Some(request)) => {
                output::json(&pollster::block_on(conversation.answer(request)).unwrap_or_else(failure))?
            }
            Err(error) => return output::json(&failure(error)),
        }
    }
}

fn next_request() -> Result<Option<Request>> {
    let mut line = String::new();
    if io::stdin().lock().take(LONGEST_LINE).read_line(&mut line)? == 0 {
        return Ok(None);
    }
    ensure!(line.ends_with('\n'), "it is cut short, or over the limit of {LONGEST_LINE} bytes");
    serde_json::from_str(&line).context("it cannot be read")
}

impl Conversation<'_> {
    async fn answer(&mut self, request: Request) -> Result<Value> {
        match request {
            Request::Payable { version, offers } => {
                let each: Vec<bool> = offers.iter().map(|offer| is_payable(&challenge(version, offer))).collect();
                Ok(json!({ "payable": each }))
            }
            Request::Rule { .. } if self.allowed.is_some() => self.withhold("one was allowed already".to_owned()).await,
            Request::Rule { version, offer, can_ask } => {
                let (guard, ruling) = self.rule(&challenge(version, &offer), can_ask).await?;
                if ruling.decision != Decision::Allow {
                    return Ok(refusal_of(&ruling));
                }
                self.allowed = Some(Allowed { guard, ruling, version, offer });
                Ok(json!({}))
            }
            Request::Check { offer, payment } => {
                let Some(Allowed { version, offer: allowed, .. }) = self.allowed.take() else {
                    return self.withhold("the client made it without asking".to_owned()).await;
                };
                match (Signed { version, allowed: allowed.get(), offer: offer.get(), payment: payment.get() }).fault() {
                    Some(why) => self.withhold(why).await,
                    None => Ok(json!({})),
                }
            }
            Request::Release {} => {
                if let Some(Allowed { guard, ruling, .. }) = self.allowed.take() {
                    guard.release(ruling).await?;
                }
                Ok(json!({}))
            }
            Request::Withhold(why) => self.withhold(why).await,
            Request::Approved(_) => bail!("nobody was asked about it"),
        }
    }

    fn guard(&self) -> Result<Guard> {
        self.home.guard(&self.home.config()?)
    }

    /// A yes holds only under the terms that asked for it, so a pause or a revocation that came meanwhile is not missed.
    async fn rule(&self, challenge: &str, can_ask: bool) -> Result<(Guard, Ruling)> {
        loop {
            let (guard, was_overtaken) = (self.guard()?, OnceLock::new());
            let has_changed = || !self.guard().is_ok_and(|now| now.terms() == guard.terms());
            let person = |ask: &Ruling| is_approved(ask) && !*was_overtaken.get_or_init(has_changed);
            let approver = can_ask.then_some(&person as &dyn Approver);
            let ruling = guard.rule_on_challenge(challenge.as_bytes(), payable, approver).await;
            if was_overtaken.get() != Some(&true) {
                return Ok((guard, ruling));
            }
        }
    }

    async fn withhold(&self, why: String) -> Result<Value> {
        Ok(refusal_of(&self.guard()?.withhold(why).await))
    }
}

fn is_approved(ask: &Ruling) -> bool {
    let question = json!({ "ask": { "intent": ask.intent, "message": ask.message } });
    output::json(&question).is_ok() && matches!(next_request(), Ok(Some(Request::Approved(true))))
}

fn challenge(version: u64, offer: &RawValue) -> String {
    format!(r#"{{"x402Version":{version},"accepts":[{offer}]}}"#)
}

fn refusal(reason: &str, message: &str) -> Value {
    json!({ "reason": reason, "message": message })
}

fn refusal_of(ruling: &Ruling) -> Value {
    refusal(ruling.decision.reason().unwrap_or(reason::ASK_REQUIRED), &ruling.message)
}
