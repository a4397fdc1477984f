//! Searching a discovery service, and judging each listing as a quote would. No seller is asked.

use futures_util::future::join_all;
use serde::Deserialize;
use serde_json::{Value, json};
use tab_client::Found;
use tab_core::words::Rule;
use tab_core::{Handle, TabId, Usdc};
use tab_ledger::machine::{Errand, Judge};
use tab_x402::{Challenge, Request, Transport};

use super::sellers::purchase;
use super::{Spender, order};
use crate::relay::holds_token;
use crate::{Code, Fault, Reading};

const MOST_RESULTS: usize = 20;
/// In characters, as is the next.
const LONGEST_SEARCH: usize = 200;
const LONGEST_TEXT: usize = 300;
const LONGEST_URL: usize = 1000;

#[derive(Deserialize)]
struct Results {
    #[serde(alias = "items")]
    resources: Vec<Value>,
}

impl Spender {
    /// With `max`, only what is listed at that price or less.
    pub async fn find(
        &self,
        tab: TabId,
        key: Option<Handle>,
        words: &str,
        max: Option<Usdc>,
    ) -> Result<Vec<Found>, Fault> {
        let words = words.trim();
        if !(1..=LONGEST_SEARCH).contains(&words.chars().count()) {
            return Err(Code::BadRequest.because(format!("search for 1 to {LONGEST_SEARCH} characters")));
        }
        if holds_token(words.as_bytes()) {
            return Err(
                Code::BadRequest.because("the words have a tab's token in them, which must not leave the gateway")
            );
        }
        self.books.look(tab, |_, _| Ok(())).await?;
        let _admitted = self.throttle.admit(tab, &self.limits, self.host.now())?;
        let listings = self.search(tab, words).await?;
        let found = join_all(
            listings.iter().take(MOST_RESULTS).map(|listing| self.judge(tab, key, listing)).collect::<Vec<_>>(),
        )
        .await;
        let is_cheap = |found: &Found| max.is_none_or(|max| found.price.is_some_and(|price| price <= max));
        Ok(found.into_iter().flatten().filter(is_cheap).collect())
    }

    async fn search(&self, tab: TabId, words: &str) -> Result<Vec<Value>, Fault> {
        let off = || Code::NotFound.because("this gateway searches nothing, since its discovery_url is empty");
        let mut url = self.discovery.clone().ok_or_else(off)?;
        url.set_path(&format!("{}/discovery/search", url.path().trim_end_matches('/')));
        url.query_pairs_mut().append_pair("query", words).append_pair("limit", &MOST_RESULTS.to_string());
        if let [only] = self.books.house.floats.keys().collect::<Vec<_>>().as_slice() {
            url.query_pairs_mut().append_pair("network", only.id());
        }
        let failed =
            |why: String| Code::DiscoveryUnavailable.because(format!("the discovery service (discovery_url) {why}"));
        let service = Reading(&self.sellers.outlet, tab, self.limits.seller_timeout);
        let reply =
            service.send(Request::get(url)).await.map_err(|error| failed(format!("could not be asked: {error}")))?;
        if !reply.status.is_success() {
            return Err(failed(format!("answered {}", reply.status)));
        }
        let results = serde_json::from_slice(&reply.body).map_err(|_| failed("gave no list of resources".to_owned()));
        results.map(|Results { resources }| resources)
    }

    /// A listing with no URL that could be bought from is left out.
    async fn judge(&self, tab: TabId, key: Option<Handle>, listing: &Value) -> Option<Found> {
        let text = |key| listing.get(key)?.as_str().map(str::trim).filter(|text| !text.is_empty());
        let url = order::url(text("resource")?).ok().filter(|url| url.as_str().len() <= LONGEST_URL)?;
        let says = ["serviceName", "description"].into_iter().filter_map(text).collect::<Vec<_>>().join(": ");
        let (origin, (price, payee, would_refuse, allow_host, problem)) =
            (self.sellers.origin(&url), Default::default());
        let seller_says = says.chars().take(LONGEST_TEXT).collect();
        let mut found =
            Found { url: url.into(), price, payee, payable: false, would_refuse, allow_host, problem, seller_says };
        match self
            .judge_offers(tab, listing, Errand { key, origin: origin.clone(), ..Errand::default() }, &mut found)
            .await
        {
            Ok(()) => found.payable = found.would_refuse.is_none(),
            Err(fault) => found.problem = Some(fault.error.chars().take(LONGEST_TEXT).collect()),
        }
        let is_unlisted = found.would_refuse.as_ref().is_some_and(|refused| refused.rule == Rule::SellerNotAllowlisted);
        found.allow_host = origin.pattern().filter(|_| is_unlisted).map(|host| host.to_string());
        Some(found)
    }

    async fn judge_offers(&self, tab: TabId, listing: &Value, errand: Errand, found: &mut Found) -> Result<(), Fault> {
        if listing.get("accepts").and_then(Value::as_array).is_none_or(Vec::is_empty) {
            return Err(
                Code::ChallengeUnevaluable.because("the listing has no offers; a quote would ask the seller its price")
            );
        }
        let version = listing.get("x402Version").unwrap_or(&json!(2)).clone();
        let challenge = json!({"x402Version": version, "accepts": listing.get("accepts")}).to_string();
        let challenge = Challenge::from_json(challenge.as_bytes(), self.sellers.challenge_limits())?;
        let purchase = purchase(&self.sellers.choose(tab, challenge, &errand.origin).await?.0, None);
        (found.price, found.payee) = (purchase.price, Some(purchase.seller));
        let judge =
            Judge { purchase, ancestry: None, errand, fingerprint: Default::default(), started: self.host.now() };
        found.would_refuse = self.assess(tab, judge).await?.map(|(refused, _)| refused);
        Ok(())
    }
}
