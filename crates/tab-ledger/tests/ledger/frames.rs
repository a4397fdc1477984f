use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tab_core::words::{Discrepancy, Publish, Rule};
use tab_core::{EvmAddress, Network, TabId, TransactionId};
use tab_ledger::frame::Link;

use super::*;

const START: Timestamp = Timestamp::from_secs(1_800_000_000);

/// A sealed book, with what a gateway would store of it.
struct Written {
    tab: TabId,
    now: Timestamp,
    seal: Option<Seal>,
    messages: Vec<Message>,
    links: Vec<(Message, Link)>,
    open: Vec<(u64, Hold)>,
}

impl Written {
    fn open(tab: &str) -> Self {
        let (messages, links, open) = Default::default();
        let mut book = Self { tab: tab.parse().unwrap(), now: START, seal: None, messages, links, open };
        let floats = [(Network::HederaTestnet, SELLER)].into();
        book.write(
            Body::Register(Register { publish: Some(Publish::After), floats, ..Register::default() }.into()),
            None,
        );
        book
    }

    fn write(&mut self, body: Body, hold: Option<u64>) {
        self.write_linked(body, Link { hold, ..Link::default() });
    }

    fn write_linked(&mut self, body: Body, link: Link) {
        let i = self.messages.len() as u64 + 1;
        let mut message = Message::new(self.tab, TokenId::new(429_274), i, self.now, self.now.secs() / 300, body);
        let (before, seal) = (self.seal, Seal::after(self.seal, &message, &message.encode().unwrap()).unwrap());
        if let Body::Hold(hold) = &mut message.body {
            *hold = hold.sealed(seal.unwrap());
            self.open.push((i, *hold));
        }
        let is_receipt = message.body.topic() == Topic::Receipts;
        self.links.extend(before.filter(|_| is_receipt).map(|Seal(before)| (message.clone(), Link { before, ..link })));
        self.messages.push(message);
        self.seal = seal;
    }

    fn hold_on_base(&self, payee: u8, micro: i64) -> Hold {
        let (exp, req) = (Timestamp::from_secs(self.now.secs() + 310), RequestHash([payee; 16]));
        let (cp, net) = (EvmAddress([payee; 20]).into(), Some(Network::Base));
        Hold {
            hold: HoldId::default(),
            cp,
            amt: Usdc::from_micro(micro),
            exp,
            req,
            pay: TX,
            net,
            vouched: None,
            upto: false,
        }
    }

    fn debit(&mut self, which: usize, is_linked: bool) {
        let (i, Hold { hold, cp, amt, req, pay, upto, .. }) = self.open.remove(which);
        let (taken, i) = (if upto { Usdc::from_micro(amt.micro() / 3 + 1) } else { amt }, is_linked.then_some(i));
        let link = Link { hold: i.filter(|_| taken == amt), part_of: i.filter(|_| taken != amt), ..Link::default() };
        assert_eq!(Link::from_bytes(&link.to_bytes().unwrap()).unwrap(), link);
        self.write_linked(Body::Debit(Debit { cp, amt: -taken, hold, req, tx: pay }), link);
    }

    fn step(&mut self, (kind, number, nanos): (u8, u8, u64)) {
        self.now = self.now + Duration::from_nanos(nanos);
        self.open.retain(|(_, hold)| self.now <= hold.exp);
        let (hold, amt) = (self.hold_on_base(number % 5, 1 << (number % 62)), Usdc::from_micro(number.into()));
        let tx =
            TransactionId { payer: AccountId::new(number.into()), valid_start: START + Duration::from_nanos(nanos) }
                .into();
        let vouched = [None, Some(Vouched::Host), Some(Vouched::Approval)][usize::from(number) % 3];
        let body = match kind {
            0 => Body::Hold(Hold { vouched, upto: nanos % 2 == 0, ..hold }),
            1 => Body::Hold(Hold { cp: SELLER, pay: tx, net: None, exp: self.now + Duration::from_secs(70), ..hold }),
            2..=4 if !self.open.is_empty() => return self.debit(usize::from(number) % self.open.len(), kind != 4),
            5 => Body::Credit(Credit {
                cp: SELLER,
                amt,
                short: vouched.map(|_| amt),
                att: number < 99,
                req: hold.req,
                tx,
            }),
            6 => Body::Repair(Repair { cp: hold.cp, amt, tx: TX, why: Discrepancy::MissingDebit, hold: None }),
            7 => refusal(&"é\"".repeat(number.into()).chars().take(300).collect::<String>()),
            _ => Body::Register(Register { frozen: Some(false), ..Register::default() }.into()),
        };
        self.write(body, None);
    }
}

fn refusal(text: &str) -> Body {
    Body::Refused(Refused {
        cp: None,
        amt: None,
        rule: Rule::WindowCap,
        ev: [("x".into(), text.into())].into(),
        count: None,
    })
}

/// What a reader makes of some posts, tab by tab.
fn read(posts: &[Vec<u8>]) -> Vec<Message> {
    let (mut reels, mut messages) = (std::collections::BTreeMap::<TabId, Reel<()>>::new(), Vec::new());
    for piece in posts.iter().flat_map(|bytes| Posted::decode(bytes).unwrap().pieces(bytes)) {
        let reel = reels.entry(piece.tab()).or_default();
        reel.push(piece, ()).unwrap();
        while let Some((read, ())) = reel.pop() {
            messages.extend(read.ok().filter(|read| !read.breaks_seal).map(|read| read.message));
        }
    }
    messages.sort_by_key(|message| (message.tab, message.i));
    messages
}

fn posts(books: &[Written]) -> Vec<Vec<u8>> {
    let frames = frame::pack(books.iter().flat_map(|book| book.links.clone()).collect(), 300).unwrap();
    let others = books.iter().flat_map(|book| &book.messages).filter(|message| message.body.topic() != Topic::Receipts);
    frames.into_iter().map(|frame| frame.bytes).chain(others.map(|message| message.encode().unwrap().into())).collect()
}

#[test]
fn in_full_frames_a_spend_on_base_takes_at_most_48_bytes() {
    for (in_flight, apart) in [(1, 600_000_000), (64, 100_000)] {
        let mut book = Written::open("a-handle-that-is-rather-long");
        for _ in 0..2000 {
            book.now = book.now + Duration::from_nanos(apart + 7);
            book.write(Body::Hold(Hold { vouched: Some(Vouched::Host), ..book.hold_on_base(1, 50_000) }), None);
            book.now = book.now + Duration::from_nanos(apart + 3);
            (book.open.len() >= in_flight).then(|| book.debit(0, true));
        }
        let frames = frame::pack(book.links, 300).unwrap();
        assert!(frames.len() * MAX_MESSAGE_BYTES <= 48 * 2000, "{} frames with {in_flight} in flight", frames.len());
    }
}

#[test]
fn the_longest_message_fits_in_a_frame() {
    for tab in ["0.0.1", "a", "a234567890123456789012345678901234567890"] {
        let mut book = Written::open(tab);
        book.write(refusal(""), None);
        book.write(refusal(&"x".repeat(MAX_MESSAGE_BYTES - book.messages[1].encode().unwrap().len())), None);
        assert_eq!(book.messages[2].encode().unwrap().len(), MAX_MESSAGE_BYTES);
        assert_eq!(read(&posts(std::slice::from_ref(&book))), book.messages);
    }
}

#[test]
fn the_published_form_is_stable() {
    let mut book = Written::open("ops");
    book.write(Body::Hold(book.hold_on_base(1, 3000)), None);
    book.now = book.now + Duration::from_nanos(1);
    book.debit(0, true);
    let (before, payee, req) = (hex::encode(book.links[0].1.before), "01".repeat(20), "01".repeat(16));
    let items = [
        format!("01 0a{} ac02", hex::encode("0.0.429274")),
        format!("00 036f7073 02 {before}"),
        format!("01 01{payee} 0b{}", hex::encode("eip155:8453")),
        format!("02 8080a0bbd29df1fa31 00 f02e b602 00 {req} 00 00"),
        "03 02 01".to_owned(),
    ];
    assert_eq!(hex::encode(&posts(&[book])[0]), items.concat().replace(' ', ""));
}

#[test]
fn upto_is_published_in_versions_that_an_earlier_reader_refuses() {
    let mut book = Written::open("ops");
    book.write(Body::Hold(Hold { upto: true, ..book.hold_on_base(1, 3000) }), None);
    book.debit(0, true);
    let frame = hex::encode(&posts(std::slice::from_ref(&book))[0]);
    let items = format!("06 02 8080a0bbd29df1fa31 00 f02e b602 00 {} 00 00 07 00 01 d20f", "01".repeat(16));
    assert!(frame.starts_with("02") && frame.ends_with(&items.replace(' ', "")), "{frame}");
    // The debit says so by itself, since it can be in another frame than its hold.
    assert_eq!(frame::pack(book.links[1..].to_vec(), 300).unwrap()[0].bytes[0], 2);
    assert!(frame::read(&hex::decode(frame.replacen("02", "01", 1)).unwrap()).is_err());

    let json = book.messages[1].encode().unwrap();
    assert!(json.starts_with(r#"{"v":3,"#) && json.contains(r#""upto":true"#), "{json}");
    let error = Message::decode(json.replace(r#""v":3"#, r#""v":2"#).as_bytes()).unwrap_err();
    assert!(error.to_string().contains("upto needs version 3"), "{error}");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 64, ..Default::default() })]

    #[test]
    fn frames_give_back_the_very_messages_in_any_order(
        steps in prop::collection::vec((0..2_usize, (0..9_u8, any::<u8>(), 0..20_000_000_000_u64)), 0..120),
        order in Just((0..200).collect::<Vec<usize>>()).prop_shuffle(),
    ) {
        let mut books = ["0.0.2000", "research"].map(Written::open);
        steps.into_iter().for_each(|(book, step)| books[book].step(step));
        let posts = posts(&books);
        prop_assert!(posts.iter().all(|bytes| bytes.len() <= MAX_MESSAGE_BYTES));
        let shuffled: Vec<_> = order.into_iter().map(|n| posts[n % posts.len()].clone()).collect();
        prop_assert_eq!(read(&shuffled), books.map(|book| book.messages).concat());
    }

    #[test]
    fn a_seal_is_of_the_canonical_form_however_its_message_is_spelt(
        key in "[b-zA-Z0-9_ ,:é]{1,3}",
        value in prop_oneof![
            any::<u64>().prop_map(Value::from), (0..99_u8).prop_map(Value::from), any::<i32>().prop_map(Value::from),
            "[ -~]{0,4}".prop_map(Value::from), "[,:{}1]{1,4}".prop_map(Value::from), Just(json!({"b": 1, "a": 2})),
            Just(json!(true)), Just(json!(1.50)), Just(json!({"b": 1, "a": [null]})),
        ],
    ) {
        let message = Written::open("ops").messages.remove(0);
        let keys = json!({"w": 1, "amt": "0.1", &key: value});
        let hash = Sha256::new_with_prefix([9; 32]).chain_update(tab_core::canonical::json(&keys).unwrap()).finalize();
        // Of two members with one key, the last counts.
        let twice = keys.to_string().replacen('{', r#"{"w":2,"#, 1);
        for json in [format!("{keys:#}"), keys.to_string(), twice, format!(r#"{{"w":1,"{key}":{},"amt":"0.1"}}"#, keys[&key])] {
            prop_assert_eq!(Seal([9; 32]).then(&message, &json).unwrap(), Seal(hash.into()), "{}", json);
        }
    }
}
