//! Checking a whole log.

use std::io::BufRead;

use serde::{Deserialize, Serialize};

use super::reader::{Reader, Stop};
use super::replay::Replay;
use super::{Hash, Head, Kind, Record};
use crate::{Error, Result, Verdict};

/// A commitment that a log's record number `count` has the hash `head`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Anchor {
    /// The record's hash.
    pub head: Hash,
    /// How many records it covers.
    pub count: u64,
}

/// What [`verify`] found. The counts are of the records before any fault.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Report {
    /// The end of the sound part of the chain.
    pub head: Head,
    /// How many decisions were allows.
    pub allowed: u64,
    /// How many were asks.
    pub asked: u64,
    /// How many were denies.
    pub denied: u64,
    /// How many of the given anchors matched.
    pub anchors: u64,
    /// How many records the last of them covers.
    pub anchored: u64,
    /// The log's last note of an anchor. It is only a claim: a rewritten log can drop it or make it up.
    pub last_anchor: Option<Record>,
    /// Whether the last line is part of a record, as a crash leaves it.
    pub torn: bool,
    /// The first thing that is wrong.
    pub fault: Option<Fault>,
}

/// Where a log goes wrong.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Fault {
    /// The line, from 1.
    pub line: u64,
    /// What is wrong there.
    pub why: String,
}

/// Checks a log's chain, replays each decision against the recorded policy, and compares it with `anchors`.
///
/// Take the anchors from an [`AnchorSource`](crate::AnchorSource) before opening the log. Memory does not grow with
/// the log. An error means that it could not be checked; a log that is wrong gives a [`Report::fault`].
pub fn verify(log: impl BufRead, anchors: &[Anchor]) -> Result<Report> {
    let mut anchors = anchors.to_vec();
    anchors.sort_by_key(|anchor| std::cmp::Reverse(anchor.count));
    let (mut reader, mut replay, mut report) = (Reader::new(log), Replay::new(), Report::default());
    let why = loop {
        let record = match reader.next() {
            Ok(Some(record)) => record,
            Ok(None) => break None,
            Err(Stop::Broken(why)) => break Some(why),
            Err(Stop::Io(error)) => return Err(Error::other(format!("cannot read the log: {error}"))),
            Err(Stop::Newer(version)) => {
                return Err(Error::other(format!("line {} is of version {version}; upgrade Tab", reader.line)));
            }
        };
        if let Err(why) = replay.step(&record).and_then(|()| report.compare(&record, &mut anchors)) {
            break Some(why);
        }
        report.head = reader.head;
        report.count(record);
    };
    report.torn = reader.torn;
    report.fault = why.map(|why| Fault { line: reader.line, why }).or_else(|| {
        let (held, anchored) = (report.head.count, anchors.first()?.count);
        let why = format!("the log ends after {held} records, but an anchor covers {anchored}: its tail was cut");
        Some(Fault { line: reader.line + u64::from(!reader.torn), why })
    });
    Ok(report)
}

impl Report {
    fn compare(&mut self, record: &Record, anchors: &mut Vec<Anchor>) -> Result<(), String> {
        while let Some(anchor) = anchors.pop_if(|anchor| anchor.count <= record.seq) {
            if anchor.head != record.hash {
                let (first, last, head) = (self.anchored + 1, record.seq, anchor.head);
                return Err(format!("the anchored hash is {head}: a record from {first} to {last} was rewritten"));
            }
            (self.anchors, self.anchored) = (self.anchors + 1, anchor.count);
        }
        Ok(())
    }

    fn count(&mut self, record: Record) {
        match (record.kind, record.decision) {
            (Kind::Decision, Some(Verdict::Allow)) => self.allowed += 1,
            (Kind::Decision, Some(Verdict::Ask)) => self.asked += 1,
            (Kind::Decision, Some(Verdict::Deny)) => self.denied += 1,
            (Kind::Anchor, _) => self.last_anchor = Some(record),
            _ => {}
        }
    }
}
