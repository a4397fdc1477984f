//! The ceilings topic by itself: each ceiling's number and hash, from this or any other Tab gateway.

use serde::Deserialize;
use serde_json::Value;
use tab_core::words::Tier;
use tab_core::{Bp, TopicId, Usdc, canonical};
use tab_hedera::Mirror;
use tab_ledger::Topic;
use tab_scoring::Inputs;

use crate::feed::{Feed, STRIDE};
use crate::findings::Findings;
use crate::{CeilingLine, Check, Error, Progress, Report, Subject};

/// Other gateways publish only the start of a hash.
const SHORTEST_HASH: usize = 8;

/// The least that a ceiling must say to be recomputed.
#[derive(Deserialize)]
struct Published {
    ceil: Usdc,
    computed: Option<Usdc>,
    inputs: Terms,
    hash: String,
}

/// The inputs that the formula uses.
#[derive(Deserialize)]
struct Terms {
    rev: Usdc,
    mult: Bp,
    ramp: Bp,
    cap: Usdc,
    floor: Usdc,
    #[serde(default)]
    def: bool,
}

/// Recomputes each ceiling on a topic from its own inputs. It does not ask whether the inputs are true.
pub async fn verify_ceilings(
    mirror: &Mirror,
    topic: TopicId,
    mut progress: impl FnMut(Progress),
) -> Result<Report, Error> {
    let cut = mirror.clock().await?;
    let mut findings = Findings::new(cut, &[Check::TopicChain, Check::CeilingRecomputed]);
    let mut feed = Feed::open(mirror, Topic::Ceilings, topic, cut).await?;
    if !feed.has_submit_key {
        findings
            .report
            .notes
            .push(format!("topic {topic} has no single submit key, so these may be anyone's ceilings"));
    }
    while let Some(reached) = feed.next_time().await? {
        let Some(row) = feed.take(&mut findings) else { break };
        let subject = Subject::message(Topic::Ceilings, row.sequence);
        match serde_json::from_slice::<Value>(&row.message) {
            Ok(message) if message.get("t").is_some_and(|kind| kind == "ceiling") => {
                // Another gateway's message need not be one of ours, but it must not be of a later version.
                drop(feed.decode(&row)?);
                findings.report.counts.ceilings += 1;
                if let Err(error) = recompute(&message, row.sequence, &mut findings) {
                    findings.violation(Check::CeilingRecomputed, subject, format_args!("it is malformed: {error}"));
                }
            }
            Ok(_) => {}
            Err(_) => findings.unchecked(Check::CeilingRecomputed, subject, "it is not JSON"),
        }
        if findings.report.counts.messages % STRIDE == 1 {
            progress(findings.progress(reached));
        }
    }
    if findings.report.counts.ceilings == 0 {
        let subject = Subject { topic: Some(Topic::Ceilings), ..Subject::default() };
        findings.pending(Check::CeilingRecomputed, subject, "no ceiling has been published on it");
    }
    Ok(findings.into_report())
}

fn recompute(message: &Value, sequence: u64, findings: &mut Findings) -> serde_json::Result<()> {
    let Published { ceil, computed, inputs, hash } = Published::deserialize(message)?;
    let Terms { rev, mult, ramp, cap, floor, def } = inputs;
    let (rev_att, rev_unatt, tier) = (rev, Usdc::ZERO, Tier::Unrated);
    let (recomputed, _) = Inputs { rev, rev_att, rev_unatt, tier, mult, ramp, cap, floor, def }.ceiling();
    // The hash is of the inputs as they were published, whichever keys they have.
    let whole = canonical::hash(&message.get("inputs"))?;
    let hash_matches = hash.len() >= SHORTEST_HASH && whole.starts_with(&hash.to_ascii_lowercase());

    let tab = message.get("tab").and_then(|tab| tab.as_str()?.parse().ok());
    let subject = Subject { tab, ..Subject::message(Topic::Ceilings, sequence) };
    check_figures(ceil, computed, recomputed, hash_matches, subject, findings);
    findings.report.ceilings.push(CeilingLine { sequence, tab, published: ceil, recomputed, hash_matches });
    Ok(())
}

/// Checks a ceiling's `ceil`, `computed` and hash against what its inputs give, and says whether they pass.
pub(crate) fn check_figures(
    ceil: Usdc,
    computed: Option<Usdc>,
    figure: Usdc,
    hash_matches: bool,
    subject: Subject,
    findings: &mut Findings,
) -> bool {
    let stated = computed.unwrap_or(ceil);
    let fault = if stated != figure {
        format!("it says {stated}, and its inputs give {figure}")
    } else if ceil > figure {
        format!("ceil is {ceil}, above the {figure} that its inputs give")
    } else if !hash_matches {
        "its hash is not that of its inputs".to_owned()
    } else {
        return true;
    };
    findings.violation(Check::CeilingRecomputed, subject, fault);
    false
}
