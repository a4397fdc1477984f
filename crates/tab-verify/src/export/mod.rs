//! Verifying sealed books from an export: its messages, with the floats' transfers close behind.

mod lines;
mod scope;

use std::collections::{BTreeMap, HashMap};
use std::io::BufRead;
use std::time::Duration;

pub use lines::Export;
pub use scope::Scope;
use tab_core::chain::{Chain, Tip, Transfer};
use tab_core::host::Clock;
use tab_core::{Address, TabId, Timestamp};
use tab_ledger::export::{Head, Line};
use tab_ledger::{Body, CLOCK_LEAD, Message, Movement, Piece};

use self::lines::Entry;
use self::scope::Span;
use crate::feed::STRIDE;
use crate::findings::{Findings, Place};
use crate::origins::Origins;
use crate::payments::{ChainCut, History, Payments};
use crate::print::{counted, dated};
use crate::tabs::{Sealing, Tabs};
use crate::{Check, Error, Progress, Report, Subject};

/// How long a node may take to reach the block that the export was cut at.
const NODE_POLLS: u32 = 30;

/// Runs every check that needs no topic.
pub async fn verify_export(
    mut export: Export<impl BufRead>,
    (chain, clock): (&dyn Chain, &dyn Clock),
    scope: &Scope,
    mut progress: impl FnMut(Progress),
) -> Result<Report, Error> {
    let head = export.head.clone();
    if chain.network() != head.network {
        return Err(Error::WrongChain { served: chain.network(), wanted: head.network });
    }
    let (tip, mut findings) =
        (tip_past(&head, chain, clock).await?, Findings::new(head.cut.at, &Check::of_an_export()));
    let spans = scope.spans(&head, &mut findings)?;
    findings.report.floats.extend(spans.keys());
    let payments =
        Payments::new(Some(ChainCut { network: head.network, tip, final_time: head.final_at, before_topics: true }));
    let history =
        |(float, span): (&Address, &Span)| (*span, History::new(chain.transfers(*float, span.read_after.into(), tip)));
    let (floats, (tabs, origins, last_i, unnamed)) = (spans.iter().map(history).collect(), Default::default());
    let mut replay = Replay { head, spans, findings, tabs, origins, last_i, payments, floats, unnamed };
    replay.read(&mut export, &mut progress).await?;
    replay.tabs.finish(&mut replay.findings);
    replay.read_transfers(None).await?;
    Ok(replay.finish(scope.accept_lost))
}

async fn tip_past(Head { cut, .. }: &Head, chain: &dyn Chain, clock: &dyn Clock) -> Result<Tip, Error> {
    for _ in 0..NODE_POLLS {
        match chain.tip().await? {
            tip if tip.time >= cut.at && Some(tip.height) >= cut.block => return Ok(tip),
            _ => clock.sleep(Duration::from_secs(1)).await,
        }
    }
    Err(Error::Export(format!("was cut at {}, which the EVM node has not reached", dated(cut.at))))
}

struct Replay {
    head: Head,
    spans: BTreeMap<Address, Span>,
    findings: Findings,
    tabs: Tabs,
    origins: Origins,
    /// The `i` of each tab's last line.
    last_i: HashMap<TabId, u64>,
    payments: Payments,
    floats: Vec<(Span, History)>,
    /// The transfers that no hold had named when they were read.
    unnamed: Vec<(Transfer, Span)>,
}

impl Replay {
    async fn read(
        &mut self,
        export: &mut Export<impl BufRead>,
        progress: &mut impl FnMut(Progress),
    ) -> Result<(), Error> {
        let mut has_ended = false;
        while let Some((line, text, entry)) = export.next()? {
            match entry {
                _ if has_ended => return Err(Error::Export(format!("goes on after its end, at line {line}"))),
                Entry::Message(message) => {
                    let ts = message.ts;
                    self.message(*message, text, line);
                    if line % STRIDE == 0 {
                        // An export is in order of time, so by now these have their holds.
                        self.read_transfers(Some(ts - CLOCK_LEAD)).await?;
                        progress(self.findings.progress(ts));
                    }
                }
                Entry::Other(Line::Lost(stray)) => _ = self.payments.strays.lost.insert(stray.tx, stray),
                Entry::Other(Line::End { tabs, messages, lost }) => {
                    has_ended = true;
                    let counts = self.findings.report.counts;
                    let read = (counts.tabs, counts.messages, self.payments.strays.lost.len() as u64);
                    if (tabs, messages, lost) != read {
                        let detail = format!(
                            "it counts {:?} tabs, messages and lost transfers, and has {read:?}",
                            (tabs, messages, lost)
                        );
                        self.findings.violation(Check::TabSequence, Subject::line(line), detail);
                    }
                }
                Entry::Other(Line::Books(_)) => return Err(Error::Export(format!("starts again at line {line}"))),
                Entry::Malformed(error) => self.findings.violation(Check::TabSequence, Subject::line(line), error),
            }
        }
        has_ended
            .then_some(())
            .ok_or_else(|| Error::Export("has no last line, so it was cut short; make it again".to_owned()))
    }

    fn message(&mut self, message: Message, json: &str, line: u64) {
        let place = Place { topic: None, sequence: line, consensus: message.ts, tab: message.tab };
        let (network, findings) = (self.head.network, &mut self.findings);
        findings.report.counts.messages += 1;
        if !message.tab.is_handle() || !network.usdc().eq_ignore_ascii_case(&message.tok.to_string()) {
            let detail = format_args!("these books are for handles, and in USDC on {}", network.title());
            findings.violation(Check::TabSequence, place, detail);
        }
        if let Body::Register(register) = &message.body
            && let Some((on, float)) =
                register.floats.iter().find(|(on, float)| **on != network || !self.spans.contains_key(float))
        {
            let detail =
                format_args!("it pays from {float} on {}, which is not a float that is being checked", on.title());
            findings.violation(Check::TransferHasReceipt, place, detail);
        }
        let expected = self.last_i.insert(message.tab, message.i).unwrap_or_default().saturating_add(1);
        if message.i != expected {
            let detail =
                format_args!("its i is {}, where {expected} belongs, so a message was dropped or moved", message.i);
            findings.violation(Check::TabSequence, place, detail);
        }
        if self.tabs.is_new(&message) {
            self.payments.message(&message, place, Some(Sealing::default()), findings);
        }
        self.tabs.push(Piece::Json(message, json.to_owned()), place, true, findings);
        while let Some(next) = self.tabs.pop(place.tab, &mut self.origins, findings) {
            if next.message.i == 1 && next.sealing.is_none() {
                let detail = "the tab does not start with a register that seals it";
                findings.violation(Check::PaymentCarriesSeal, next.place, detail);
            }
        }
    }

    async fn read_transfers(&mut self, until: Option<Timestamp>) -> Result<(), Error> {
        for (span, history) in &mut self.floats {
            while let Some(transfer) = history.next_time(until).await?.and_then(|_| history.take()) {
                match Movement::of(&transfer, |account| self.spans.contains_key(account)) {
                    Some(named) if named.is_signed && self.payments.names(named.id) => {
                        self.payments.transfer(named, false, &mut self.findings);
                    }
                    _ => self.unnamed.push((transfer, *span)),
                }
            }
        }
        Ok(())
    }

    fn finish(mut self, accept_lost: bool) -> Report {
        for (transfer, Span { since, .. }) in &self.unnamed {
            let Some(movement) = Movement::of(transfer, |account| self.spans.contains_key(account)) else { continue };
            let is_named = movement.is_signed && self.payments.names(movement.id);
            if is_named || since.precedes(transfer) && !self.head.cut.precedes(transfer) {
                self.payments.transfer(movement, false, &mut self.findings);
            } else if since.precedes(transfer) {
                self.findings.report.counts.after_cut += 1;
            } else if movement.untied().is_some() {
                self.payments.transfer(movement, true, &mut self.findings);
            }
        }
        self.payments.finish(&self.tabs, &mut self.findings);
        let report = &mut self.findings.report;
        if report.counts.after_cut > 0 {
            report.notes.push(format!("not checked: {} after the cut", counted(report.counts.after_cut, "transfer")));
        }
        if !accept_lost {
            self.findings.doubt_lost();
        }
        self.findings.into_report()
    }
}
