use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use futures_util::future::join_all;
use tab_core::host::{BoxFuture, Clock};
use tab_core::{AccountId, TransactionId};
use tab_hedera::proto::{Message, Precheck};
use tab_hedera::{Client, ClientOptions, Method, NodeError, Nodes, Receipt, Signer, Status, SubmitError};
use tab_localnet::{Localnet, NODES, NodeCall, NodeFault, Pace, Stage, Teller, USDC};

use crate::{SECOND, scene, usdc};

/// A payer of 100 millionths, who sends them one at a time.
struct Sender {
    stage: Stage,
    teller: Teller,
    client: Client,
    payee: Signer,
}

impl Sender {
    fn new() -> Self {
        let (stage, teller, [payer, payee]) = scene([100, 0]);
        Self { client: teller.client(&payer), stage, teller, payee }
    }

    fn send_as(&self, id: TransactionId) -> Result<Receipt, SubmitError> {
        self.stage.run(self.client.transfer_token(id, USDC, self.client.operator(), self.payee.account, usdc(1), ""))
    }

    fn send(&self) -> Result<Receipt, SubmitError> {
        self.send_as(self.client.new_id())
    }

    /// What has arrived, once nothing is under way.
    fn received(&self) -> i64 {
        self.stage.wait(200 * SECOND);
        self.stage.run(self.teller.balance(self.payee.account)).unwrap().micro()
    }

    /// Gives `fault` to the first `times` requests that `which` picks.
    fn spoil(&self, mut times: usize, fault: NodeFault, which: fn(&NodeCall) -> bool) {
        self.teller.net().on_node_call(move |call| {
            let spoilt = times > 0 && which(call);
            times -= usize::from(spoilt);
            spoilt.then_some(fault)
        });
    }

    fn count(&self, which: fn(&NodeCall) -> bool, fault: Option<NodeFault>) -> Arc<Mutex<usize>> {
        let count = Arc::new(Mutex::new(0));
        let counter = Arc::clone(&count);
        self.teller.net().on_node_call(move |call| {
            *counter.lock().unwrap() += usize::from(which(call));
            fault.filter(|_| which(call))
        });
        count
    }
}

fn submission(call: &NodeCall) -> bool {
    call.method != Method::Receipt
}

fn question(call: &NodeCall) -> bool {
    call.method == Method::Receipt
}

/// One node that answers its first submissions with these statuses. `true` means that it takes the transaction too.
struct Scripted {
    net: Arc<Localnet>,
    script: Mutex<Vec<(Status, bool)>>,
    sent: Mutex<Vec<Bytes>>,
}

impl Nodes for Scripted {
    fn accounts(&self) -> Vec<AccountId> {
        vec![NODES[0]]
    }

    fn call(&self, node: AccountId, method: Method, request: Bytes) -> BoxFuture<'_, Result<Bytes, NodeError>> {
        if method == Method::Receipt {
            return self.net.call(node, method, request);
        }
        self.sent.lock().unwrap().push(request.clone());
        let Some((status, takes)) = self.script.lock().unwrap().pop() else {
            return self.net.call(node, method, request);
        };
        Box::pin(async move {
            if takes {
                self.net.call(node, method, request).await?;
            }
            Ok(Precheck { status: status.0 }.encode_to_vec().into())
        })
    }
}

#[test]
fn each_status_of_a_node_is_resent_looked_up_or_final() {
    let refused = |status| Err(Some(status));
    for (status, takes, outcome, sends, moved) in [
        (Status::BUSY, false, Ok(()), 2, 1),
        (Status::PLATFORM_NOT_ACTIVE, false, Ok(()), 2, 1),
        (Status::PLATFORM_TRANSACTION_NOT_CREATED, false, Ok(()), 2, 1),
        (Status(375), false, Ok(()), 2, 1),
        (Status(396), false, Ok(()), 2, 1),
        (Status::RECEIPT_NOT_FOUND, true, Ok(()), 1, 1),
        (Status::DUPLICATE_TRANSACTION, true, Ok(()), 1, 1),
        (Status::UNKNOWN, true, Ok(()), 1, 1),
        (Status::UNKNOWN, false, Ok(()), 2, 1),
        (Status::TRANSACTION_EXPIRED, true, Ok(()), 1, 1),
        (Status::TRANSACTION_EXPIRED, false, Err(None), 1, 0),
        (Status::INSUFFICIENT_PAYER_BALANCE, false, refused(Status::INSUFFICIENT_PAYER_BALANCE), 1, 0),
        (Status(9999), false, refused(Status(9999)), 1, 0),
    ] {
        let mut sender = Sender::new();
        let (net, stage) = (Arc::clone(sender.teller.net()), Arc::new(sender.stage.clone()));
        let node = Arc::new(Scripted { net, script: vec![(status, takes)].into(), sent: Mutex::default() });
        sender.client = Client::new(node.clone(), stage.clone(), stage, sender.client.operator().clone());

        assert_eq!(sender.send().map(drop).map_err(|error| error.status()), outcome, "{status}");
        let sent = node.sent.lock().unwrap();
        assert_eq!((sent.len(), sender.received()), (sends, moved), "{status}");
        assert!(sent.iter().all(|bytes| *bytes == sent[0]), "{status}");
    }
}

#[test]
fn a_passing_fault_moves_the_money_once() {
    use NodeFault::{Busy, Down, Forgotten, Late, LostReply, LostRequest};
    for fault in [Down, Busy, LostRequest, LostReply, Forgotten, Late(10 * SECOND)] {
        for which in [submission, question, |_: &NodeCall| true] {
            for (times, consensus) in [(1, 0), (4, 0), (1, 3), (4, 3)] {
                let sender = Sender::new();
                sender.teller.net().set_pace(Pace { consensus: consensus * SECOND, ..Pace::default() });
                sender.spoil(times, fault, which);
                let outcome = sender.send().map(|receipt| receipt.repeat);
                assert_eq!((outcome, sender.received()), (Ok(false), 1), "{fault:?} {times} times, {consensus} s");
            }
        }
    }
}

#[test]
fn a_lasting_fault_is_called_harmless_only_if_nothing_was_sent() {
    use NodeFault::{Busy, Down, Forgotten, Late, LostReply, LostRequest};
    for (fault, harmless, moved) in [
        (Down, true, 0),
        (Busy, true, 0),
        (LostRequest, false, 0),
        (Forgotten, false, 0),
        (LostReply, false, 1),
        (Late(60 * SECOND), false, 1),
    ] {
        let sender = Sender::new();
        sender.spoil(usize::MAX, fault, |_| true);
        let started = sender.stage.now();
        match sender.send() {
            Err(SubmitError::NotExecuted { .. }) if harmless => {}
            Err(SubmitError::Unknown(_)) if !harmless => {}
            other => panic!("{fault:?}: {other:?}"),
        }
        assert!(sender.stage.now().since(started) <= ClientOptions::default().patience);
        assert_eq!(sender.received(), moved, "{fault:?}");
    }
}

#[test]
fn a_node_that_is_down_rests_and_is_then_tried_again() {
    let sender = Sender::new();
    let tries = sender.count(|call| call.node == NODES[0], Some(NodeFault::Down));
    (0..30).for_each(|_| _ = sender.send().unwrap());
    assert_eq!((*tries.lock().unwrap(), sender.received()), (1, 30));

    let tries = sender.count(|call| call.node == NODES[0] && submission(call), None);
    (0..30).for_each(|_| _ = sender.send().unwrap());
    assert_eq!(*tries.lock().unwrap(), 10);
}

#[test]
fn a_node_that_is_starting_is_passed_over() {
    for status in [Status::WAITING_FOR_LEDGER_ID, Status::CREATING_SYSTEM_ENTITIES] {
        let sender = Sender::new();
        let tries = sender.count(|call| call.node == NODES[0], Some(NodeFault::Refuses(status)));
        (0..30).for_each(|_| _ = sender.send().unwrap());
        assert_eq!((*tries.lock().unwrap(), sender.received()), (1, 30), "{status}");
    }
}

#[test]
fn after_a_node_that_is_down_the_next_try_is_far_from_it() {
    let mut sender = Sender::new();
    sender.teller.net().set_nodes((3..33).map(AccountId::new));
    sender.client = sender.teller.client(sender.client.operator());
    let tries = sender.count(|call| (3..9).contains(&call.node.num), Some(NodeFault::Down));
    sender.send().unwrap();
    assert_eq!(*tries.lock().unwrap(), 1);
}

#[test]
fn a_client_follows_the_node_list() {
    let sender = Sender::new();
    sender.teller.net().set_nodes([AccountId::new(9)]);
    sender.send().unwrap();
    assert_eq!(sender.received(), 1);
}

#[test]
fn a_repeated_id_executes_once_and_says_so() {
    let sender = Sender::new();
    let id = sender.client.new_id();
    assert!(!sender.send_as(id).unwrap().repeat);
    assert!(sender.send_as(id).unwrap().repeat);
    sender.stage.wait(150 * SECOND);
    assert!(sender.send_as(id).unwrap().repeat, "the id has expired, and its receipt has not");
    sender.stage.wait(60 * SECOND);
    assert_eq!(sender.send_as(id), Err(SubmitError::Expired));
    assert!(sender.stage.run(sender.teller.mirror().lookup(id)).unwrap().success.is_some());
    assert_eq!(sender.received(), 1);
}

#[test]
fn a_throttled_transaction_needs_a_new_id() {
    let sender = Sender::new();
    sender.spoil(1, NodeFault::Throttled, submission);
    let id = sender.client.new_id();
    assert_eq!([sender.send_as(id), sender.send_as(id)], [const { Err(SubmitError::NeedsNewId) }; 2]);
    sender.send().unwrap();
    assert_eq!(sender.received(), 1);
}

#[test]
fn a_failure_at_consensus_is_final() {
    let mut sender = Sender::new();
    let stranger = sender.stage.run(sender.teller.child_of(sender.teller.faucet())).unwrap();
    let sends = sender.count(submission, None);
    let too_much = sender.teller.transfer(sender.client.operator(), sender.payee.account, usdc(101), "");
    assert_eq!(sender.stage.run(too_much), Err(SubmitError::Failed(Status::INSUFFICIENT_TOKEN_BALANCE)));
    sender.payee = stranger;
    assert_eq!(sender.send(), Err(SubmitError::Failed(Status::TOKEN_NOT_ASSOCIATED_TO_ACCOUNT)));
    assert_eq!(*sends.lock().unwrap(), 2);
}

#[test]
fn slow_consensus_is_noticed_soon_with_few_questions() {
    let sender = Sender::new();
    sender.teller.net().set_pace(Pace { consensus: 3 * SECOND, ..Pace::default() });
    (0..60).for_each(|_| _ = sender.send().unwrap());
    let (questions, started) = (sender.count(question, None), sender.stage.now());
    sender.send().unwrap();
    assert!(sender.stage.now().since(started) < SECOND * 31 / 10);
    assert!(*questions.lock().unwrap() <= 12, "{questions:?}");
}

#[test]
fn a_crowd_asks_little_and_is_not_held_up_by_stragglers() {
    for (stragglers, slack) in [(0, SECOND / 10), (100, SECOND)] {
        let sender = Sender::new();
        sender.teller.net().set_pace(Pace { consensus: 3 * SECOND, ..Pace::default() });
        let (questions, mut late) = (Arc::new(Mutex::new(0)), 0..stragglers);
        let asked = Arc::clone(&questions);
        sender.teller.net().on_node_call(move |call| {
            *asked.lock().unwrap() += usize::from(question(call));
            submission(call).then(|| late.next()).flatten().map(|_| NodeFault::Late(2 * SECOND))
        });
        let (client, started) = (&sender.client, sender.stage.now());
        let send = async |_| {
            client.transfer_hbar(client.new_id(), client.operator(), sender.payee.account, 1, "").await.unwrap();
            sender.stage.now().since(started)
        };
        // A short `join_all` polls all its futures each time, as the stage needs.
        let times = sender.stage.run(join_all((0..20).map(|_| join_all((0..25).map(send))))).concat();
        assert!(times[stragglers..].iter().all(|time| *time <= 3 * SECOND + slack), "{times:?}");
        assert!(*questions.lock().unwrap() < 500 * 20, "{questions:?}");
    }
}

#[test]
fn ids_are_backdated_and_never_repeat_across_lanes() {
    let (stage, teller, []) = scene([]);
    let ids = [1, 2].into_iter().flat_map(|lane| {
        let (host, options) = (Arc::new(stage.clone()), ClientOptions { lane: Some(lane), ..ClientOptions::default() });
        let client = Client::with_options(teller.net().clone(), host.clone(), host, teller.faucet().clone(), options);
        (0..20_000).map(move |_| client.new_id())
    });
    let ids: BTreeSet<_> = ids.collect();
    assert_eq!(ids.len(), 40_000);
    assert!(ids.iter().all(|id| (4 * SECOND..6 * SECOND).contains(&stage.now().since(id.valid_start))));
}
