//! The mirror's lists, a row at a time, and each topic's chain.

use tab_core::{Timestamp, TopicId};
use tab_hedera::mirror::{Pager, TopicMessage, earliest};
use tab_hedera::{Mirror, MirrorError, RunningHash};
use tab_ledger::{MessageError, Posted, Topic, Topics};

use crate::findings::Findings;
use crate::{Check, Error, Subject};

/// Progress is reported after this many rows.
pub(crate) const STRIDE: u64 = 100;

/// One topic, up to the cut.
pub(crate) struct Feed {
    pub topic: Topic,
    pub has_submit_key: bool,
    id: TopicId,
    rows: Pager<TopicMessage>,
    last: (u64, RunningHash),
}

impl Feed {
    pub async fn open(mirror: &Mirror, topic: Topic, id: TopicId, cut: Timestamp) -> Result<Self, Error> {
        let has_submit_key = mirror.topic(id).await?.ok_or(Error::NoTopic(topic, id))?.submit_key.is_some();
        let mut rows = mirror.messages(id, 0, Some(cut));
        // Ids given in the wrong order are the reader's mistake, and must not accuse the gateway.
        let first = rows.peek().await?.and_then(|row| Posted::decode(&row.message).ok());
        match first.map(|posted| posted.topic()) {
            Some(found) if found != topic => Err(Error::WrongTopic { id, given: topic, found }),
            _ => Ok(Self { topic, has_submit_key, id, rows, last: (0, [0; 48]) }),
        }
    }

    pub async fn open_all(mirror: &Mirror, topics: Topics<TopicId>, cut: Timestamp) -> Result<Vec<Self>, Error> {
        let Topics { receipts, ceilings, settlements } = topics;
        let pairs = [(receipts, ceilings), (receipts, settlements), (ceilings, settlements)];
        if let Some((id, _)) = pairs.into_iter().find(|(a, b)| a == b) {
            return Err(Error::SameTopic(id));
        }
        let mut feeds = Vec::new();
        for topic in Topic::ALL {
            feeds.push(Self::open(mirror, topic, *topics.get(topic), cut).await?);
        }
        Ok(feeds)
    }

    /// The feed whose next message is the earliest, with that message's time.
    pub async fn earliest(feeds: &mut [Self]) -> Result<Option<(Timestamp, &mut Self)>, MirrorError> {
        earliest(feeds, |feed| &mut feed.rows).await
    }

    /// When the next message reached consensus.
    pub async fn next_time(&mut self) -> Result<Option<Timestamp>, MirrorError> {
        Ok(self.rows.peek().await?.map(|row| row.consensus))
    }

    /// The message whose time [`next_time`](Self::next_time) gave, checked against the one before it.
    pub fn take(&mut self, findings: &mut Findings) -> Option<TopicMessage> {
        let row = self.rows.take()?;
        let (last, hash) = std::mem::replace(&mut self.last, (row.sequence, row.running_hash));
        let subject = Subject::message(self.topic, row.sequence);
        if row.sequence.checked_sub(1) != Some(last) {
            let detail = format_args!("#{} should be here, so a message was dropped or moved", last.saturating_add(1));
            findings.violation(Check::TopicChain, subject, detail);
        } else if row.topic != self.id || !row.follows(&hash) {
            findings.violation(Check::TopicChain, subject, "its running hash does not follow from its bytes");
        }
        findings.report.counts.messages += 1;
        Some(row)
    }

    /// Reads a message. One in a later format ends the run, since all that follows may depend on it.
    pub fn decode(&self, row: &TopicMessage) -> Result<Result<Posted, MessageError>, Error> {
        match Posted::decode(&row.message) {
            Err(MessageError::Version(version @ 2..)) => {
                Err(Error::Newer { topic: self.topic, sequence: row.sequence, version })
            }
            read => Ok(read),
        }
    }

    /// Takes the next message and reads it, unless it is at fault.
    pub fn read(&mut self, findings: &mut Findings) -> Result<Option<(TopicMessage, Posted)>, Error> {
        let Some(row) = self.take(findings) else { return Ok(None) };
        let subject = Subject::message(self.topic, row.sequence);
        let posted = self.decode(&row)?.inspect_err(|error| findings.violation(Check::TopicChain, subject, error));
        if let Ok(Posted::Frame(receipts)) = &posted {
            findings.report.counts.frames += 1;
            findings.report.counts.messages += receipts.len() as u64 - 1;
        }
        Ok(posted.ok().map(|posted| (row, posted)))
    }
}
