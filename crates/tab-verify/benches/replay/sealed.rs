//! The same for sealed books that pay on Base, from frames and from an export. The chain answers from memory too.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use futures_util::stream::{self, BoxStream, StreamExt};
use tab_core::chain::{Chain, ChainError, Mark, Page, Ticket, Tip, Transfer};
use tab_core::host::{BoxFuture, Clock};
use tab_core::words::{Cause, Publish};
use tab_core::{Address, Asset, EvmAddress, Network, PaymentId, TabId, Timestamp, Usdc};
use tab_ledger::export::{EXPORT_VERSION, Float, Head, Line};
use tab_ledger::frame::{self, Link};
use tab_ledger::*;
use tab_verify::{Export, Progress, Report, Scope, Verdict};

use crate::gateway::{FLOAT, debit_of, usdc};
use crate::ledger::{Ledger, Post, TOPICS, finish};
use crate::{ALLOCATOR, RUNS};

const BASE: Network = Network::BaseSepolia;
const PURSE: Address = Address::Evm(EvmAddress([0xaa; 20]));
const SHOP: Address = Address::Evm(EvmAddress([0xbb; 20]));
const START: Timestamp = Timestamp::from_secs(1_800_000_000);
/// A spend comes this often, and they are published this many at a time.
const PACE: Duration = Duration::from_millis(20);
const ROUND: usize = 500;

struct History {
    tok: Asset,
    now: Timestamp,
    books: BTreeMap<TabId, (Book, Option<Seal>)>,
    lingering: Vec<(Message, Link)>,
    ledger: Ledger,
    lines: String,
    paid: Vec<(PaymentId, Timestamp)>,
}

impl History {
    fn of(publish: Publish, tabs: usize, spends: usize) -> Self {
        let home = if publish.is_public() { Network::HederaTestnet } else { BASE };
        let (books, lingering, ledger, lines, paid) = Default::default();
        let mut history = Self { tok: home.usdc().parse().unwrap(), now: START, books, lingering, ledger, lines, paid };
        let ids: Vec<TabId> = (0..tabs).map(|n| format!("agent-{n}").parse().unwrap()).collect();
        let terms = Register {
            floats: [(home, FLOAT.into()), (BASE, PURSE)].into(),
            allowlist: vec![SHOP],
            allowance: Some(usdc("100000")),
            every: Some(Every::Month),
            rules: Some(Rules::LATEST),
            publish: Some(publish),
            ..Register::default()
        };
        for tab in &ids {
            history.write(*tab, Body::Register(terms.clone().into()));
            let book = &history.books[tab].0;
            let inputs = book.inputs(&book.score(&Default::default(), &Default::default(), |_| false, START));
            history.write(*tab, Body::Ceiling(book.next_ceiling(inputs, true, Cause::Registration).unwrap()));
        }
        for (n, tab) in ids.into_iter().cycle().take(spends).enumerate() {
            history.spend(tab, n);
            if n % ROUND == ROUND - 1 {
                let frames = frame::pack(std::mem::take(&mut history.lingering), DEFAULT_WINDOW_SECONDS).unwrap();
                frames.into_iter().for_each(|frame| history.post(Topic::Receipts, frame.bytes));
            }
        }
        history
    }

    fn spend(&mut self, tab: TabId, n: usize) {
        self.now = self.now + PACE;
        if let Some(due) = self.books[&tab].0.settlement(self.now).unwrap() {
            self.write(tab, Body::Settlement(due));
        }
        let (exp, req, pay) =
            (self.now + Duration::from_secs(310), RequestHash((n as u128).to_le_bytes()), PaymentId::Nonce([0; 32]));
        let hold = Hold {
            hold: HoldId::default(),
            cp: SHOP,
            amt: usdc("0.001"),
            exp,
            req,
            pay,
            net: Some(BASE),
            vouched: None,
            upto: false,
        };
        let Body::Hold(hold) = self.write(tab, Body::Hold(hold)) else { return };
        self.paid.push((hold.pay, self.now));
        self.write(tab, Body::Debit(debit_of(hold)));
    }

    fn write(&mut self, tab: TabId, body: Body) -> Body {
        let (book, seal) = self.books.entry(tab).or_insert_with(|| (Book::new(tab), None));
        let mut message = Message::new(tab, self.tok, book.last_i() + 1, self.now, book.terms().window(self.now), body);
        let before = std::mem::replace(seal, Seal::after(*seal, &message, &message.encode().unwrap()).unwrap());
        if let Body::Hold(hold) = &mut message.body {
            *hold = hold.sealed(seal.unwrap());
        }
        book.apply(&message).unwrap();
        let (json, body) = (message.encode().unwrap(), message.body.clone());
        self.lines.extend([&json, "\n"]);
        match before.filter(|_| body.topic() == Topic::Receipts) {
            Some(Seal(before)) => {
                self.lingering.push((message.clone(), Link { before, hold: Some(message.i - 1), part_of: None }))
            }
            None => self.post(body.topic(), json.into()),
        }
        body
    }

    fn post(&mut self, topic: Topic, bytes: Vec<u8>) {
        let at = self.now.max(self.ledger.posts.last().map_or(START, |last| last.at)) + Duration::from_nanos(1);
        self.ledger.posts.push(Post { topic, at, bytes });
    }

    fn export(&self) -> String {
        let (floats, cut) = (vec![Float { address: PURSE, since: (START - PACE).into() }], self.now.into());
        let head = Head { v: EXPORT_VERSION, network: BASE, publish: Publish::Never, floats, cut, final_at: self.now };
        let end = Line::End { tabs: self.books.len() as u64, messages: self.lines.lines().count() as u64, lost: 0 };
        let [head, end] = [Line::Books(head), end].map(|line| serde_json::to_string(&line).unwrap());
        format!("{head}\n{}{end}\n", self.lines)
    }
}

struct Node(Arc<[(PaymentId, Timestamp)]>, Timestamp);

#[async_trait]
impl Chain for Node {
    fn network(&self) -> Network {
        BASE
    }

    async fn tip(&self) -> Result<Tip, ChainError> {
        Ok(Tip { time: self.1, ..Tip::default() })
    }

    fn transfers(&self, _: Address, _: Mark, _: Tip) -> BoxStream<'static, Result<Page, ChainError>> {
        let (paid, price) = (self.0.clone(), usdc("0.001"));
        let transfer = move |&(id, at): &_| {
            let gains = [(PURSE, -price), (SHOP, price)].into();
            Transfer {
                id,
                at,
                height: 0,
                hash: None,
                gains,
                is_signed: true,
                is_plain: true,
                is_drawn: false,
                memo: Vec::new(),
            }
        };
        let starts = stream::iter((0..paid.len()).step_by(ROUND));
        starts.map(move |start| Ok((paid[start..start + ROUND].iter().map(transfer).collect(), None))).boxed()
    }

    async fn find(&self, _: Address, _: &Ticket) -> Result<(Option<Transfer>, Timestamp), ChainError> {
        Err(ChainError("a verifier reads in bulk".to_owned()))
    }

    async fn balance(&self, _: Address) -> Result<Usdc, ChainError> {
        Err(ChainError("a verifier needs no balance".to_owned()))
    }
}

impl Clock for Node {
    fn now(&self) -> Timestamp {
        self.1
    }

    fn sleep(&self, _: Duration) -> BoxFuture<'static, ()> {
        Box::pin(std::future::ready(()))
    }
}

/// Messages a second in the fastest run, and the most MiB that the verifier had allocated.
fn measure(publish: Publish, tabs: usize, spends: usize) -> (f64, f64) {
    let history = History::of(publish, tabs, spends);
    let (node, export) = (Arc::new(Node(history.paid.as_slice().into(), history.now)), history.export());
    let mirror = history.ledger.mirror_at(history.now + Duration::from_secs(1)).client();
    let (before, mut most, mut best) = (ALLOCATOR.allocated(), 0, 0.0_f64);
    for _ in 0..RUNS {
        let (start, note) = (Instant::now(), |_: Progress| most = ALLOCATOR.allocated().max(most));
        let report: Report = match publish {
            Publish::Never => finish(tab_verify::verify_export(
                Export::open(export.as_bytes()).unwrap(),
                (&*node, &*node),
                &Scope::default(),
                note,
            )),
            _ => finish(tab_verify::verify_with_chain(&mirror, Some((node.clone(), &*node)), TOPICS, false, note)),
        }
        .unwrap();
        assert!(report.verdict == Verdict::Valid && report.counts.transfers == spends as u64, "{report}");
        best = best.max(report.counts.messages as f64 / start.elapsed().as_secs_f64());
    }
    (best, (most - before) as f64 / f64::from(1 << 20))
}

pub fn run() {
    println!("\nSealed books of 15,000 spends on Base and of ten times as many: the best of {RUNS} runs");
    for (name, publish) in [("frames", Publish::After), ("an export", Publish::Never)] {
        for tabs in [1, 1000] {
            let [(short, small), (long, large)] = [15_000, 150_000].map(|spends| measure(publish, tabs, spends));
            let (case, verdict) =
                (format!("{name}, tabs {tabs}"), if short.min(long) >= 2e5 { "met" } else { "NOT MET" });
            println!(
                "{case:<24}{short:.0} and {long:.0} messages a second, at least 200000: {verdict}; {small:.1} and {large:.1} MiB"
            );
        }
    }
}
