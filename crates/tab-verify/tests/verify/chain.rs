//! Payments on an EVM chain, against a node that a test writes directly.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tab_core::host::{BoxFuture, Clock};
use tab_core::words::Discrepancy;
use tab_core::{Address, EvmAddress, Network, PaymentId, Timestamp, Usdc};
use tab_evm::{EvmChain, Rpc};
use tab_ledger::{Body, Hold, Register};
use tab_verify::Check::*;
use tab_x402::{Request, Response, Transport, TransportError};

use crate::*;

const NET: Network = Network::BaseSepolia;
const PURSE: Address = Address::Evm(EvmAddress([0xaa; 20]));
const SHOP: Address = Address::Evm(EvmAddress([0xbb; 20]));
const THIEF: Address = Address::Evm(EvmAddress([0xcc; 20]));
const TRANSFER: &str = "0xddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef";
const AUTHORIZATION_USED: &str = "0x98de503528ee59b575ef0c0a2576a82497bfc029a5685b209e9ec333479b10a5";
/// The time of block 0. There is a block each second, and each has at most one transaction.
const GENESIS: u64 = 1_799_000_000;

/// It searches 700 blocks at most, and its logs carry no time.
#[derive(Clone, Default)]
struct Node {
    logs: Vec<(u64, Value)>,
    /// The sender and the data of every transaction.
    call: Value,
    now: Timestamp,
    /// How many seconds its newest block is behind `now`, and its final block behind that.
    lags: [u64; 2],
}

fn word(address: Address) -> String {
    format!("0x{:0>64}", address.to_string().trim_start_matches("0x"))
}

impl Node {
    fn pay(&mut self, at: Timestamp, nonce: Option<PaymentId>, to: Address, amount: Usdc) {
        let block = at.secs() - GENESIS;
        let used = nonce.map(|nonce| (json!([AUTHORIZATION_USED, word(PURSE), nonce]), "0x".to_owned()));
        let moved = (json!([TRANSFER, word(PURSE), word(to)]), format!("{:#066x}", amount.micro()));
        self.logs.extend(used.into_iter().chain([moved]).map(|(topics, data)| {
            let (number, hash) = (format!("{block:#x}"), format!("{block:#066x}"));
            (block, json!({"address": NET.usdc(), "topics": topics, "data": data, "blockNumber": number, "transactionHash": hash}))
        }));
        self.logs.sort_by_key(|(block, _)| *block);
    }

    fn settle(&mut self, at: Timestamp, hold: Hold) {
        self.pay(at, Some(hold.pay), hold.cp, hold.amt);
    }

    fn answer(&self, method: &str, asked: &Value) -> Option<Value> {
        let newest = self.now.secs() - GENESIS - self.lags[0];
        let number = |tag: &Value| match tag.as_str().unwrap() {
            "latest" => newest,
            "finalized" => newest - self.lags[1],
            hex => u64::from_str_radix(&hex[2..], 16).unwrap(),
        };
        Some(match method {
            "eth_chainId" => json!("0x14a34"),
            "eth_getTransactionByHash" => self.call.clone(),
            "eth_getBlockByNumber" => {
                json!({"number": format!("{:#x}", number(asked)), "timestamp": format!("{:#x}", GENESIS + number(asked))})
            }
            _ => {
                let range = Some(number(&asked["fromBlock"])..number(&asked["toBlock"]) + 1)
                    .filter(|range| range.end - range.start <= 700)?;
                let found = self
                    .logs
                    .iter()
                    .filter(|(block, log)| range.contains(block) && log["topics"][1] == asked["topics"][1]);
                found.map(|(_, log)| log.clone()).collect()
            }
        })
    }

    /// Verifies `after` seconds on, with a mirror that is `mirror_lag` seconds behind.
    fn report_lagging(&self, g: &Gateway, after: u64, mirror_lag: u64) -> Report {
        let node = Arc::new(Self { now: g.consensus.max(g.now) + seconds(after), ..self.clone() });
        let mirror = g.ledger.mirror_at(node.now - seconds(mirror_lag)).client();
        finish(async {
            let usdc =
                EvmChain::find(Rpc::parse(node.clone(), node.clone(), "http://node.invalid").unwrap()).await.unwrap();
            tab_verify::verify_with_chain(&mirror, Some((Arc::new(usdc), &*node)), TOPICS, false, |_| {}).await.unwrap()
        })
    }

    fn report(&self, g: &Gateway, after: u64) -> Report {
        self.report_lagging(g, after, 0)
    }
}

impl Transport for Node {
    fn send(&self, request: Request) -> BoxFuture<'_, Result<Response, TransportError>> {
        let call: Value = serde_json::from_slice(&request.body).unwrap();
        let reply = match self.answer(call["method"].as_str().unwrap(), &call["params"][0]) {
            Some(result) => json!({"result": result}),
            None => json!({"error": {"message": "too many blocks"}}),
        };
        Box::pin(std::future::ready(Ok(Response { body: reply.to_string().into(), ..Response::default() })))
    }
}

impl Clock for Node {
    fn now(&self) -> Timestamp {
        self.now
    }

    fn sleep(&self, _: Duration) -> BoxFuture<'static, ()> {
        Box::pin(std::future::ready(()))
    }
}

fn floats(network: Network, float: Address) -> Register {
    Register { floats: [(network, float)].into(), allowlist: vec![SHOP], ..Register::default() }
}

/// A gateway that named its float on the chain a minute ago.
fn start() -> (Gateway, Node) {
    let mut g = Gateway::with(granted("1"));
    g.register(floats(NET, PURSE));
    g.wait(60);
    (g, Node::default())
}

fn hold(g: &mut Gateway) -> Hold {
    hold_with(g, false)
}

fn hold_with(g: &mut Gateway, upto: bool) -> Hold {
    let draft = Hold { upto, ..g.draft(SELLER, "0.05") };
    let hold = Hold { cp: SHOP, pay: PaymentId::Nonce([draft.hold.0[15]; 32]), net: Some(NET), ..draft };
    g.publish(Body::Hold(hold));
    hold
}

#[test]
fn payments_that_share_a_transaction_are_told_apart_in_any_range_of_blocks() {
    let (mut g, mut node) = start();
    for pause in [1, 624, 1, 1, 9000, 30_000] {
        g.wait(pause);
        g.settle();
        for hold in [hold(&mut g), hold(&mut g)] {
            node.settle(g.now, hold);
            g.debit(hold);
        }
    }
    let report = node.report(&g, 0);
    assert_valid(&report);
    assert_eq!((report.counts.transfers, report.counts.pending), (12, 0));
    assert!(report.floats.contains(&PURSE));
}

#[test]
fn a_transfer_must_be_the_one_that_was_held() {
    let cases = [
        (11, SHOP, "0.05", HoldBeforePayment, "before this reached consensus"),
        (9, THIEF, "0.05", ReceiptMatchesTransfer, "the money went to"),
        (9, SHOP, "0.06", ReceiptMatchesTransfer, "the float paid 0.06"),
    ];
    for (early, to, amount, check, detail) in cases {
        let (mut g, mut node) = start();
        let hold = hold(&mut g);
        node.pay(g.now - seconds(early), Some(hold.pay), to, usdc(amount));
        g.debit(hold);
        caught(&node.report(&g, 0), check, detail);
    }
}

#[test]
fn what_the_gateway_owes_falls_due_once_the_chain_is_final() {
    for (transferred, check) in [(false, ReceiptMatchesTransfer), (true, TransferHasReceipt)] {
        let (mut g, mut node) = start();
        let (hold, now) = (hold(&mut g), g.now);
        if transferred {
            node.settle(now, hold)
        } else {
            g.debit(hold)
        }
        node.lags = [0, 1200];
        assert_pending(&node.report(&g, 1800), check);
        caught(&node.report(&g, 1900), check, "with no");

        g.wait(1300);
        match transferred {
            true => g.repair(hold, "-0.05", Discrepancy::MissingDebit),
            false => g.repair(hold, "0.05", Discrepancy::MissingTransfer),
        }
        assert_valid(&node.report(&g, 1900));
    }
}

/// A call to `to`, with the data that would settle a hold's permit at x402's contract.
fn settling(hold: Hold, to: &str) -> Value {
    let (token, zero) = (word(NET.usdc().parse().unwrap()), "0".repeat(64));
    let words = [token, zero.clone(), hold.pay.to_string(), zero.repeat(6), format!("{:064x}", 320), zero].concat();
    json!({"from": SHOP, "to": to, "input": format!("0xff11e7b4{}", words.replace("0x", ""))})
}

const SPENDER: &str = "0x4020A4f3b7b90ccA423B9fabCc0CE57C6C240002";

#[test]
fn an_upto_payment_is_booked_for_what_its_transfer_shows() {
    for debited in ["0.01", "0.004", "0.05"] {
        let (mut g, mut node) = start();
        let hold = hold_with(&mut g, true);
        node.call = settling(hold, SPENDER);
        node.pay(g.now, None, SHOP, usdc("0.01"));
        g.debit(Hold { amt: usdc(debited), ..hold });
        if debited == "0.01" {
            assert_valid(&node.report(&g, 1000));
            continue;
        }
        assert_pending(&node.report(&g, 60), ReceiptMatchesTransfer);
        caught(&node.report(&g, 1000), ReceiptMatchesTransfer, "the float paid 0.01");
        g.repair(hold, if debited == "0.05" { "0.04" } else { "-0.006" }, Discrepancy::AmountMismatch);
        assert_valid(&node.report(&g, 1000));
    }
}

#[test]
fn a_transfer_that_is_tied_to_no_nonce_needs_an_upto_hold_that_is_booked_at_its_most() {
    let play = |upto, paid: &[(u64, Address, &str)], booked: Option<&str>, after| {
        let (mut g, mut node) = start();
        let hold = hold_with(&mut g, upto);
        node.call = settling(hold, &SHOP.to_string());
        paid.iter().for_each(|(later, to, amount)| node.pay(g.now + seconds(*later), None, *to, usdc(amount)));
        g.wait(100);
        booked.into_iter().for_each(|amount| g.repair(hold, amount, Discrepancy::MissingDebit));
        node.report(&g, after)
    };
    let (one, most) = ((0, SHOP, "0.03"), Some("-0.05"));
    let report = play(true, &[one], most, 1000);
    assert_valid(&report);
    assert!(report.notes.iter().any(|note| note.contains("booked at the most")), "{report}");

    assert_pending(&play(true, &[one], None, 0), TransferHasReceipt);
    caught(&play(true, &[one], None, 1000), TransferHasReceipt, "no hold is booked at its most");
    caught(&play(true, &[], most, 1000), ReceiptMatchesTransfer, "the float paid 0.00");
    for (upto, paid, booked) in [
        (true, &[one][..], Some("-0.03")),
        (false, &[one], most),
        (true, &[one, one], most),
        (true, &[(0, SHOP, "0.01"), (1, SHOP, "0.01")], most),
        (true, &[(0, SHOP, "0.06")], most),
        (true, &[(0, THIEF, "0.03")], most),
        (true, &[(80, SHOP, "0.03")], most),
    ] {
        caught_among_others(&play(upto, paid, booked, 1000), TransferHasReceipt, "no hold or settlement names");
    }
}

#[test]
fn a_batch_is_pending_until_its_smaller_hold_is_booked_too() {
    let (mut g, mut node) = start();
    let large = hold_with(&mut g, true);
    let small =
        Hold { upto: true, cp: SHOP, pay: PaymentId::Nonce([200; 32]), net: Some(NET), ..g.draft(SELLER, "0.01") };
    g.publish(Body::Hold(small));
    node.call = settling(large, &SHOP.to_string());
    node.pay(g.now, None, SHOP, usdc("0.01"));
    node.pay(g.now + seconds(2), None, SHOP, usdc("0.05"));
    g.wait(100);
    g.repair(large, "-0.05", Discrepancy::MissingDebit);
    assert_pending(&node.report(&g, 0), TransferHasReceipt);
    g.repair(small, "-0.01", Discrepancy::MissingDebit);
    assert_valid(&node.report(&g, 1000));
}

#[test]
fn each_hold_that_is_booked_at_its_most_needs_a_transfer_of_its_own() {
    for transfers in [1, 2] {
        let (mut g, mut node) = start();
        let holds = [hold_with(&mut g, true), hold_with(&mut g, true)];
        node.call = settling(holds[0], &SHOP.to_string());
        (0..transfers).for_each(|n| node.pay(g.now + seconds(n), None, SHOP, usdc("0.000001")));
        g.wait(100);
        holds.into_iter().for_each(|hold| g.repair(hold, "-0.05", Discrepancy::MissingDebit));
        match transfers {
            1 => _ = caught(&node.report(&g, 1000), ReceiptMatchesTransfer, "the float paid 0.00"),
            _ => assert_valid(&node.report(&g, 1000)),
        }
    }
}

#[test]
fn a_repair_cannot_book_a_payment_that_passed_its_hold() {
    for (upto, is_debited) in [(true, true), (true, false), (false, true), (false, false)] {
        let (mut g, mut node) = start();
        let hold = hold_with(&mut g, upto);
        if upto {
            node.call = settling(hold, SPENDER);
        }
        node.pay(g.now, Some(hold.pay).filter(|_| !upto), SHOP, usdc("50"));
        if is_debited {
            g.debit(hold);
        }
        g.wait(100);
        match is_debited {
            true => g.repair(hold, "-49.95", Discrepancy::AmountMismatch),
            false => g.repair(hold, "-50", Discrepancy::MissingDebit),
        }
        caught(&node.report(&g, 1000), DebitWithinHold, "the payee got 50");
    }
}

#[test]
fn an_outflow_needs_a_hold_or_the_houses_own_mark() {
    let (house, nonce) = ("0xa9059cbb686f757365", Some(PaymentId::Nonce([9; 32])));
    for (nonce, from, input, listed) in [
        (None, PURSE, house, true),
        (None, PURSE, "0xa9059cbb", false),
        (None, THIEF, house, false),
        (nonce, PURSE, house, false),
    ] {
        let (g, mut node) = start();
        node.call = json!({"from": from, "input": input});
        node.pay(g.now, nonce, THIEF, usdc("3"));
        let report = node.report(&g, 0);
        assert_eq!((report.house_outflows.len() == 1, report.violations.is_empty()), (listed, listed), "{report}");
    }
}

#[test]
fn its_past_a_transfer_of_nothing_and_a_move_to_its_successor_accuse_no_float() {
    let (mut g, mut node) = start();
    node.call = json!({"from": PURSE, "input": "0x"});
    node.pay(g.now - seconds(61), None, SHOP, usdc("3"));
    node.pay(g.now, None, SHOP, Usdc::ZERO);
    g.register(floats(NET, THIEF));
    node.pay(g.now + seconds(1), None, THIEF, usdc("3"));
    assert_valid(&node.report(&g, 5));
}

#[test]
fn a_mirror_or_a_node_that_lags_accuses_nobody() {
    let (mut g, mut node) = start();
    let hold = hold(&mut g);
    node.settle(g.now - seconds(5), hold);
    g.debit(hold);
    assert_pending(&node.report_lagging(&g, 1, 2), TransferHasReceipt);
    node.lags = [1030, 0];
    let report = node.report(&g, 1000);
    assert_eq!(report.verdict.exit_code(), 3, "{report}");
    assert!(report.unchecked[0].detail.contains("node is behind"));
}

#[test]
fn a_payment_on_a_chain_that_was_not_read_is_never_called_valid() {
    let (mut g, _) = start();
    assert!(g.report().notes[0].contains("--evm-rpc"));
    let hold = hold(&mut g);
    g.debit(hold);
    let report = g.report_after(1000);
    assert_eq!((report.verdict.exit_code(), report.unchecked.len()), (3, 1), "{report}");
}

#[test]
fn a_hold_needs_a_float_and_test_books_have_none_on_a_main_chain() {
    let mut g = Gateway::with(Register { allowlist: vec![SHOP], ..starter() });
    let mut mixed = g.clone();
    hold(&mut g);
    caught(&g.report(), HoldWithinLimits, "on which the house has a float");
    mixed.register(floats(Network::Base, PURSE));
    caught(&mixed.report(), TransferHasReceipt, "cannot be a float");
}
