//! The whole verification: topics and transfers, as one stream in consensus order.

use tab_core::{Address, Network, Timestamp, TokenId, TopicId};
use tab_evm::{Chain, History};
use tab_hedera::Mirror;
use tab_ledger::{Body, Message, Register, Topic, Topics};

use crate::feed::{Feed, STRIDE};
use crate::findings::{Findings, Place};
use crate::origins::Origins;
use crate::payments::{ChainFloats, Floats, Payments};
use crate::tabs::Tabs;
use crate::{Check, Error, Progress, Report, Subject};

/// Runs every check on all that a gateway has published, up to the mirror's present. It reads no EVM chain.
pub async fn verify(mirror: &Mirror, topics: Topics<TopicId>, progress: impl FnMut(Progress)) -> Result<Report, Error> {
    verify_with_chain(mirror, None, topics, progress).await
}

/// The same, holding the payments on an EVM chain against its history, if that is given.
pub async fn verify_with_chain(
    mirror: &Mirror,
    chain: Option<History>,
    topics: Topics<TopicId>,
    mut progress: impl FnMut(Progress),
) -> Result<Report, Error> {
    let Topics { receipts, ceilings, settlements } = topics;
    let pairs = [(receipts, ceilings), (receipts, settlements), (ceilings, settlements)];
    if let Some((id, _)) = pairs.into_iter().find(|(a, b)| a == b) {
        return Err(Error::SameTopic(id));
    }

    let (chain, cut) = match chain {
        Some(history) => ChainFloats::open(history, mirror).await.map(|(chain, cut)| (Some(chain), cut))?,
        None => (None, mirror.clock().await?),
    };
    let mut replay = Replay::new(mirror, chain, cut);
    let mut feeds = Vec::new();
    for topic in Topic::ALL {
        let feed = Feed::open(mirror, topic, *topics.get(topic), cut).await?;
        if !feed.has_submit_key {
            let subject = Subject { topic: Some(topic), ..Subject::default() };
            let detail = "it has no single submit key, so its messages may be anyone's";
            replay.findings.violation(Check::TopicChain, subject, detail);
        }
        feeds.push(feed);
    }

    for step in 0_u64.. {
        let Some(reached) = replay.step(&mut feeds).await? else { break };
        if step % STRIDE == 0 {
            progress(replay.findings.progress(reached));
        }
    }
    replay.finish(&mut progress).await
}

struct Replay<'a> {
    mirror: &'a Mirror,
    findings: Findings,
    tabs: Tabs,
    origins: Origins,
    payments: Payments,
    floats: Floats,
    chain: Option<ChainFloats>,
    /// The first message's consensus time, and its token.
    first: Option<(Timestamp, TokenId)>,
}

impl<'a> Replay<'a> {
    fn new(mirror: &'a Mirror, chain: Option<ChainFloats>, cut: Timestamp) -> Self {
        Self {
            mirror,
            findings: Findings::new(cut, Check::ALL),
            tabs: Tabs::default(),
            origins: Origins::default(),
            payments: Payments::new(chain.as_ref().map(|chain| chain.cut)),
            chain,
            floats: Floats::new(mirror.clone(), cut),
            first: None,
        }
    }

    /// Takes the earliest message or transaction, if any is left, and gives its time.
    async fn step(&mut self, feeds: &mut [Feed]) -> Result<Option<Timestamp>, Error> {
        let mut earliest = self.floats.next_time().await?;
        let mut source = None;
        for feed in feeds {
            if let Some(time) = feed.next_time().await?.filter(|time| earliest.is_none_or(|other| *time < other)) {
                (earliest, source) = (Some(time), Some(feed));
            }
        }
        if let Some(chain) = &mut self.chain
            && let Some(transfer) = chain.take(earliest).await?
        {
            let time = transfer.at;
            self.payments.transfer(transfer, None, &mut self.findings);
            return Ok(Some(time));
        }
        match (source, earliest.zip(self.first)) {
            (Some(feed), _) => self.message(feed)?,
            (None, Some((time, (_, token)))) => {
                if let Some(transfer) = self.floats.take(time, token) {
                    let depositor = transfer.memo_tab.filter(|tab| self.tabs.was_open(*tab, time));
                    self.payments.transfer(transfer, depositor, &mut self.findings);
                }
            }
            (None, None) => {}
        }
        Ok(earliest)
    }

    fn message(&mut self, feed: &mut Feed) -> Result<(), Error> {
        let Some(row) = feed.take(&mut self.findings) else { return Ok(()) };
        let message = match feed.decode(&row)? {
            Ok(message) => message,
            Err(error) => {
                self.findings.violation(Check::TopicChain, Subject::message(feed.topic, row.sequence), error);
                return Ok(());
            }
        };
        let place = Place { topic: feed.topic, sequence: row.sequence, consensus: row.consensus, tab: message.tab };
        let (start, token) = *self.first.get_or_insert((row.consensus, message.tok));
        if message.body.topic() != feed.topic {
            let detail = format_args!("a {} belongs on the {} topic", message.body.kind(), message.body.topic());
            self.findings.violation(Check::TopicChain, place, detail);
        }
        if message.tok != token {
            let detail = format_args!("it is in token {}, and the gateway's first message in {token}", message.tok);
            self.findings.violation(Check::TabSequence, place, detail);
        }

        // A payment does not wait for its tab's order, so that a gap can neither hide nor excuse a transfer.
        if self.tabs.is_new(&message) {
            self.count(&message.body);
            self.watch_floats(&message, place, start)?;
            self.payments.message(&message, place, &mut self.findings);
        }
        self.tabs.push(message, &row.message, place, &mut self.origins, &mut self.findings);
        Ok(())
    }

    fn count(&mut self, body: &Body) {
        let counts = &mut self.findings.report.counts;
        *match body {
            Body::Hold(_) => &mut counts.holds,
            Body::Debit(_) => &mut counts.debits,
            Body::Credit(_) => &mut counts.credits,
            Body::Repair(_) => &mut counts.repairs,
            Body::Settlement(_) => &mut counts.settlements,
            Body::Ceiling(_) => &mut counts.ceilings,
            Body::Refused(_) | Body::Weight(_) | Body::Fact(_) | Body::Register(_) => return,
        } += 1;
    }

    fn watch_floats(&mut self, message: &Message, place: Place, start: Timestamp) -> Result<(), Error> {
        let Body::Register(register) = &message.body else { return Ok(()) };
        let on_hedera = |(network, float): (&Network, &Address)| Some((network.usdc_token()?, float.hedera()?));
        let mut floats = register.floats.iter().filter_map(on_hedera).peekable();
        if message.i == 1 && floats.peek().is_none() {
            let detail = "it names no float on Hedera, so there are no transfers to hold its receipts against";
            self.findings.violation(Check::TransferHasReceipt, place, detail);
        }
        for (usdc, float) in floats {
            if usdc != message.tok {
                let detail = format_args!("its token is {}, and its network's USDC is {usdc}", message.tok);
                self.findings.violation(Check::TransferHasReceipt, place, detail);
            }
            // A float that takes over from another has a past that is not the gateway's.
            let since = if self.findings.report.floats.is_empty() { start } else { place.consensus };
            self.floats.watch(float, since)?;
            self.findings.report.floats.insert(float.into());
        }
        self.watch_chain(register, message, place)
    }

    fn watch_chain(&mut self, register: &Register, message: &Message, place: Place) -> Result<(), Error> {
        let home = Network::ALL.iter().find(|network| network.usdc_token() == Some(message.tok));
        let beside = home.map(|home| Chain::beside(*home).network);
        for (network, float) in register.floats.iter().filter(|(network, _)| !network.is_hedera()) {
            match (float.evm().filter(|_| Some(*network) == beside), &mut self.chain) {
                (Some(account), Some(chain)) => {
                    chain.watch(*network, account, message.ts.min(place.consensus))?;
                    self.findings.report.floats.insert(*float);
                }
                (Some(_), None) => {
                    let note =
                        format!("the gateway has a float on {}, which was not read: pass --evm-rpc", network.name());
                    let notes = &mut self.findings.report.notes;
                    notes.extend(Some(note).filter(|note| !notes.contains(note)));
                }
                (None, _) => {
                    let detail = format_args!("{float} on {network} cannot be a float for books in {}", message.tok);
                    self.findings.violation(Check::TransferHasReceipt, place, detail);
                }
            }
        }
        Ok(())
    }

    async fn finish(mut self, progress: &mut impl FnMut(Progress)) -> Result<Report, Error> {
        self.tabs.finish(&mut self.findings);
        // A sale can be paid for while the gateway's first message is still on its way.
        for id in self.payments.credited_unseen() {
            let Some((_, token)) = self.first else { break };
            if let Some(transfer) = self.floats.earlier_inflow(id, token).await? {
                self.payments.transfer(transfer, None, &mut self.findings);
            }
        }
        self.payments.finish(&self.tabs, &mut self.findings);
        self.origins.look_up(self.mirror, &mut self.findings, progress).await?;
        Ok(self.findings.into_report())
    }
}
