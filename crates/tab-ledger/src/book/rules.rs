//! What must be true before a hold: the six rules of a spend, and the rest.

use std::time::Duration;

use serde_json::Value;
use tab_core::chain::{LONGEST_SEALED_LIFE, Ticket, with_ancestry};
use tab_core::words::{ApprovalState, Rule, Sellers};
use tab_core::{Address, PaymentId, Timestamp, Usdc};
use tab_scoring::Graph;

use super::Book;
use crate::{ApprovalId, Evidence, Hold, Vouched};

/// A payment's longest life, in a book that is not sealed.
const LONGEST_LIFE: Duration = Duration::from_secs(120);

/// A payment that a tab asks to make.
#[derive(Clone, Copy, Debug)]
pub struct Purchase {
    pub seller: Address,
    /// How much, or `None` if that is more than an amount can hold.
    pub price: Option<Usdc>,
    pub max: Option<Usdc>,
    pub vouched: Option<Vouched>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub rule: Rule,
    pub reason: String,
    pub guidance: &'static str,
    pub evidence: Evidence,
    pub approval: Option<Asked>,
}

/// The approval that a refusal is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Asked {
    pub id: ApprovalId,
    pub state: ApprovalState,
    pub until: Timestamp,
}

impl Refusal {
    pub(crate) fn new<const N: usize>(
        rule: Rule,
        reason: String,
        guidance: &'static str,
        facts: [(&str, Value); N],
    ) -> Self {
        Self {
            rule,
            reason,
            guidance,
            evidence: facts.into_iter().map(|(key, value)| (key.to_owned(), value)).collect(),
            approval: None,
        }
    }
}

/// Why a hold cannot come next in a book.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    #[error("{} should have refused it. {}", .0.rule, .0.reason)]
    Refused(Refusal),
    /// Too little is known of the seller.
    #[error("seller {0} is not on the allowlist, and its ancestry was not published")]
    Unvouched(Address),
    /// A settlement is due, from this time.
    #[error("a settlement has been due since {0}, and must come first")]
    SettlementDue(Timestamp),
    /// It would lapse at the first time, and is taken at the second, and may last this long.
    #[error("it lapses at {0}, which is not within {seconds} s after its ts, {1}", seconds = .2.as_secs())]
    Life(Timestamp, Timestamp, Duration),
    /// The house has no float on its network.
    #[error("payment {0} is not of a network on which the house has a float")]
    Network(PaymentId),
}

impl Book {
    /// The price, if a hold for this purchase can come next. `held` is what is set aside already.
    pub fn admit(&self, graph: &Graph, purchase: Purchase, held: Usdc, now: Timestamp) -> Result<Usdc, Obstacle> {
        let (price, seller) = (self.judge(graph, purchase, held, now).map_err(Obstacle::Refused)?, purchase.seller);
        if !self.can_vouch_for(graph, seller) {
            return Err(Obstacle::Unvouched(seller));
        }
        self.next_settlement().filter(|due| *due <= now).map_or(Ok(price), |due| Err(Obstacle::SettlementDue(due)))
    }

    /// Checks the life and the network of a hold's payment.
    pub fn check_payment(&self, hold: &Hold, now: Timestamp) -> Result<(), Obstacle> {
        let publish = self.terms().publish;
        let longest = if publish.is_sealed() { LONGEST_SEALED_LIFE } else { LONGEST_LIFE } + Ticket::HOLD_MARGIN;
        match (hold.pay, hold.net) {
            _ if !(now..=now + longest).contains(&hold.exp) => Err(Obstacle::Life(hold.exp, now, longest)),
            (PaymentId::Hedera(_), None) if publish.is_public() && !hold.upto => Ok(()),
            (PaymentId::Nonce(_), Some(net)) if !net.is_hedera() && self.terms().floats.contains_key(&net) => Ok(()),
            _ => Err(Obstacle::Network(hold.pay)),
        }
    }

    /// Applies the rules in order, and returns the price if none fires.
    pub fn judge(&self, graph: &Graph, purchase: Purchase, held: Usdc, now: Timestamp) -> Result<Usdc, Refusal> {
        self.check_not_frozen()?;
        let price = self.check_per_call_cap(purchase)?;
        self.check_cluster(graph, purchase.seller)?;
        self.check_seller(purchase)?;
        // A spent allowance is the longer wait, so it comes before the window cap.
        self.check_allowance(price, held, now)?;
        self.check_window_cap(price, now)?;
        self.check_ceiling(price, held)?;
        Ok(price)
    }

    /// The refusals that a person could waive for a purchase. If the terms keep one of them from that, there are none.
    pub(crate) fn waivable(&self, purchase: Purchase) -> Vec<Refusal> {
        let approved = Purchase { vouched: Some(Vouched::Approval), ..purchase };
        if !self.terms().asks() || self.check_per_call_cap(approved).is_err() {
            return Vec::new();
        }
        match self.check_seller(purchase).err() {
            Some(_) if !self.terms().ask_strangers => Vec::new(),
            stranger => self.check_per_call_cap(purchase).err().into_iter().chain(stranger).collect(),
        }
    }

    /// Whether the terms let anything be vouched for in this way.
    pub fn takes(&self, vouched: Vouched) -> bool {
        match vouched {
            Vouched::Host => self.terms().hosts,
            Vouched::Approval => self.terms().asks(),
        }
    }

    /// The allowlist, unless something waives it. An approved price may also have come from a listed host.
    fn check_seller(&self, Purchase { seller, vouched, .. }: Purchase) -> Result<(), Refusal> {
        match vouched {
            Some(_) if self.terms().hosts => Ok(()),
            Some(Vouched::Approval) if self.terms().ask_strangers => Ok(()),
            _ => self.check_allowlist(seller),
        }
    }

    /// Whether enough is known of a seller to pay it: the operator listed it, or its ancestry was looked up.
    ///
    /// Where there is no ancestry to look up, the allowlist rule alone decides.
    pub fn can_vouch_for(&self, graph: &Graph, seller: Address) -> bool {
        self.terms().allowlist.contains(&seller) || with_ancestry(seller).is_none_or(|seller| graph.knows(seller))
    }

    /// The first rule, which needs no offer.
    pub fn check_not_frozen(&self) -> Result<(), Refusal> {
        if !self.terms().frozen {
            return Ok(());
        }
        let reason = format!("The operator has frozen tab {}.", self.tab());
        Err(Refusal::new(Rule::TabFrozen, reason, "Stop spending, and tell your operator.", [("frozen", true.into())]))
    }

    fn check_per_call_cap(&self, purchase: Purchase) -> Result<Usdc, Refusal> {
        let approved = self.terms().ask_up_to.filter(|_| purchase.vouched == Some(Vouched::Approval));
        let own = self.per_call_cap().max(approved.unwrap_or_default());
        // The lower of the two is named, unless it is only the request's max that keeps a person from being asked.
        let is_askable = |max| purchase.price.is_some_and(|price| max < price && Some(price) <= self.terms().ask_up_to);
        let max = purchase.max.filter(|max| *max < own || is_askable(*max));
        let (cap, name, guidance) = match max {
            Some(max) => (max, "the request's max", "Buy less in one call or, if it is worth the price, raise max."),
            None => {
                (own, "the per-call cap", "Split the work into cheaper calls, or ask your operator for a higher cap.")
            }
        };
        let requested = match purchase.price {
            Some(price) if price <= cap => return Ok(price),
            Some(price) => price.exact(),
            None => format!("over {}", Usdc::from_micro(i64::MAX).short()),
        };
        let reason = format!("The price, {requested}, is above {name}, {}.", cap.exact());
        let evidence = [("requested", requested.into()), ("cap", cap.exact().into())];
        let mut refusal = Refusal::new(Rule::PerCallCap, reason, guidance, evidence);
        refusal.evidence.extend(max.map(|_| ("max".to_owned(), true.into())));
        Err(refusal)
    }

    fn check_cluster(&self, graph: &Graph, seller: Address) -> Result<(), Refusal> {
        if !self.tab().account().zip(with_ancestry(seller)).is_some_and(|(tab, seller)| graph.in_cluster(tab, seller)) {
            return Ok(());
        }
        let reason = format!("Seller {seller} and this tab are linked by their funding, so they may have one owner.");
        let evidence = [("seller", seller.to_string().into())];
        Err(Refusal::new(Rule::ControlCluster, reason, "Buy from another seller.", evidence))
    }

    /// Whether only its hosts can admit a seller: its list binds on every network and has no payee, and nobody is asked.
    pub fn has_only_hosts(&self) -> bool {
        let terms = self.terms();
        let binds =
            terms.sellers == Sellers::Listed || (terms.sellers == Sellers::Starter && !self.standing().graduated);
        binds && terms.hosts && terms.allowlist.is_empty() && !terms.ask_strangers
    }

    /// The fourth rule, which needs no price.
    pub fn check_allowlist(&self, seller: Address) -> Result<(), Refusal> {
        let terms = self.terms();
        let guidance = match (terms.sellers, with_ancestry(seller)) {
            _ if terms.allowlist.contains(&seller) => return Ok(()),
            (Sellers::Any, _) => return Ok(()),
            (Sellers::Starter, Some(_)) if self.standing().graduated => return Ok(()),
            (Sellers::Starter, Some(_)) if terms.allowance.is_none() => {
                "Buy from a listed seller until the tab graduates with one clean settlement, or ask your operator to list this one."
            }
            (Sellers::Starter | Sellers::Listed, _) => "Ask your operator to put this seller on the allowlist.",
        };
        let reason = format!("Seller {seller} is not on this tab's allowlist.");
        let evidence = [("seller", seller.to_string().into()), ("sellers", terms.sellers.as_str().into())];
        Err(Refusal::new(Rule::SellerNotAllowlisted, reason, guidance, evidence))
    }

    fn check_allowance(&self, price: Usdc, held: Usdc, now: Timestamp) -> Result<(), Refusal> {
        let (Some(renewal), Err(mut refusal)) = (self.renews_at(now), self.check_ceiling(price, held)) else {
            return Ok(());
        };
        let (price, left) = (price.exact(), self.available(held).exact());
        refusal.reason = format!("The price, {price}, is above what is left of this period's allowance, {left}.");
        refusal.guidance =
            "Wait for evidence.retryInSeconds, when the allowance is renewed, or ask your operator to raise it.";
        refusal.evidence.insert("retryInSeconds".to_owned(), renewal.secs().saturating_sub(now.secs()).into());
        Err(refusal)
    }

    fn check_window_cap(&self, price: Usdc, now: Timestamp) -> Result<(), Refusal> {
        let window = self.terms().window(now);
        let (taken, cap) = (self.taken_in(window), self.window_cap());
        if taken.checked_add(price).is_some_and(|total| total <= cap) {
            return Ok(());
        }
        let wait = self.terms().start_of(window + 1).secs().saturating_sub(now.secs());
        let (requested, taken, cap) = (price.exact(), taken.exact(), cap.exact());
        let reason = format!("This window has taken {taken}, and {requested} more would pass its cap, {cap}.");
        let evidence = [
            ("requested", requested.into()),
            ("spent", taken.into()),
            ("cap", cap.into()),
            ("retryInSeconds", wait.into()),
        ];
        Err(Refusal::new(Rule::WindowCap, reason, "Wait for evidence.retryInSeconds, then try again.", evidence))
    }

    fn check_ceiling(&self, price: Usdc, held: Usdc) -> Result<(), Refusal> {
        let available = self.available(held);
        if price <= available {
            return Ok(());
        }
        let reason = format!("The price, {}, is above what is available, {}.", price.exact(), available.exact());
        let figures = [
            ("requested", price),
            ("available", available),
            ("ceiling", self.ceiling()),
            ("outstanding", self.outstanding()),
            ("holds", held),
        ];
        let guidance = match price <= self.ceiling().saturating_add(self.terms().keep) {
            true => "Earn or deposit to repay the tab, or wait for a settlement, then try again.",
            false => {
                "The price is above the whole ceiling. Earn to raise that, or ask your operator for a higher floor."
            }
        };
        Err(Refusal::new(Rule::CeilingExceeded, reason, guidance, figures.map(|(key, sum)| (key, sum.exact().into()))))
    }
}
