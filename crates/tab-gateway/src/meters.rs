//! What this instance has done since it started.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Registry, Unit};
use tab_client::v2::SpendReply;
use tab_core::words::Rule;
use tab_core::{Address, TabId, Usdc};

use crate::{Code, Fault};

const SECONDS: [f64; 15] = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 7.5, 10.0, 15.0, 30.0, 60.0];

type CountedBy<T> = Family<[(&'static str, T); 1], Counter>;

/// How a spend that has an answer ended.
pub(crate) enum Ended {
    /// This much, to this seller, under this hold.
    Paid(Usdc, Address, String),
    /// The seller answered a payment, and did not say that it took it.
    Held,
    Refused(Rule),
    Free,
}

impl Ended {
    pub(crate) fn of(reply: &SpendReply) -> Self {
        let paid = reply.paid.as_ref().map(|paid| Self::Paid(paid.amount, paid.seller, paid.hold_id.clone()));
        paid.or(reply.refused.as_ref().map(|refused| Self::Refused(refused.rule))).unwrap_or(Self::Free)
    }
}

pub(crate) struct Meters {
    spends: CountedBy<&'static str>,
    refusals: CountedBy<&'static str>,
    faults: CountedBy<String>,
    latency: Histogram,
}

fn name_of(code: Code) -> String {
    serde_json::json!(code).as_str().unwrap_or_default().to_owned()
}

impl Default for Meters {
    fn default() -> Self {
        let (spends, refusals, faults): (CountedBy<_>, CountedBy<_>, CountedBy<_>) = Default::default();
        // A series that starts at 0 shows its first increase.
        for outcome in ["paid", "held", "free", "refused", "fault"] {
            drop(spends.get_or_create(&[("outcome", outcome)]));
        }
        for rule in Rule::ALL {
            drop(refusals.get_or_create(&[("rule", rule.as_str())]));
        }
        for (code, _) in Code::ALL {
            drop(faults.get_or_create(&[("code", name_of(*code))]));
        }
        Self { spends, refusals, faults, latency: Histogram::new(SECONDS) }
    }
}

impl Meters {
    /// Counts and logs the answer to a spend. Its URL is left out: that may hold a secret.
    pub(crate) fn note_spend(&self, tab: TabId, answer: Result<Ended, &Fault>, took: Duration) {
        let ms = took.as_millis() as u64;
        let outcome = match answer {
            Ok(Ended::Paid(amount, seller, hold)) => {
                self.latency.observe(took.as_secs_f64());
                tracing::debug!(%tab, %amount, %seller, hold, ms, "paid");
                "paid"
            }
            Ok(Ended::Refused(rule)) => {
                self.refusals.get_or_create(&[("rule", rule.as_str())]).inc();
                tracing::debug!(%tab, %rule, ms, "refused");
                "refused"
            }
            Ok(Ended::Held) => "held",
            Ok(Ended::Free) => "free",
            Err(fault) => {
                let code = name_of(fault.code);
                match fault.hold_id.filter(|_| fault.code == Code::OutcomeUnknown) {
                    Some(hold) => tracing::warn!(%tab, code, %hold, ms, "a payment's outcome is not yet known"),
                    None => tracing::debug!(%tab, code, ms, "failed"),
                }
                self.faults.get_or_create(&[("code", code)]).inc();
                "fault"
            }
        };
        self.spends.get_or_create(&[("outcome", outcome)]).inc();
    }

    pub(crate) fn register(&self, registry: &mut Registry) {
        registry.register("spends", "Spends answered, by outcome", self.spends.clone());
        registry.register("refusals", "Spends refused, by rule", self.refusals.clone());
        registry.register("faults", "Spends that ended in an error, by code", self.faults.clone());
        registry.register_with_unit("spend_duration", "How long paid spends took", Unit::Seconds, self.latency.clone());
    }
}
