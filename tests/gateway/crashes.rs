//! `kill -9` at each step of spending, earning and settling. The steps run side by side, each in its own world.

use std::sync::{Arc, Mutex};

use futures_util::future::join_all;
use serde_json::json;
use tab_hedera::proto::Data;
use tab_localnet::NodeFault::{self, LostReply, LostRequest};
use tab_x402::Transport;

use crate::rig::{Server, World, carries_payment, eventually, recording, reply, send, usdc};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    /// The seller has the request without payment.
    Asked,
    /// The seller has the payment, and never settles it.
    Signed,
    /// The seller has the payment, and settles it once the gateway is dead.
    Settling,
    /// The seller has settled, and not answered.
    Settled,
    /// The agent has a buyer's request.
    Forwarded,
    /// A node has a message of this type, and drops it or takes it.
    Message(&'static str, NodeFault),
    /// A node has a buyer's payment.
    Income(NodeFault),
    /// A node has a payout.
    Payout(NodeFault),
}

type Kill = Box<dyn Fn() + Send>;

/// Kills the gateway the first time that a step is reached.
#[derive(Clone)]
struct Trap {
    at: Step,
    kill: Arc<Mutex<Option<Kill>>>,
}

impl Trap {
    fn set(at: Step, world: &World, server: &Server) -> Self {
        let trap = Self { at, kill: Arc::new(Mutex::new(Some(Box::new(server.killer())))) };
        let (hook, float, fee_payer) = (trap.clone(), world.float.account, world.config().earn.unwrap().fee_payer);
        world.net.on_node_call(move |call| {
            let is_transfer = matches!(call.data, Some(Data::Transfer(_)));
            let message = call.message().map(|json| serde_json::from_slice::<serde_json::Value>(json).unwrap());
            let fault = match at {
                Step::Message(kind, fault) if message.is_some_and(|message| message["t"] == kind) => fault,
                Step::Income(fault) if is_transfer && Some(call.id.payer) == fee_payer => fault,
                Step::Payout(fault) if is_transfer && call.id.payer == float => fault,
                _ => return None,
            };
            hook.reach(at).then_some(fault)
        });
        trap
    }

    fn reach(&self, step: Step) -> bool {
        self.kill.lock().unwrap().take_if(|_| step == self.at).map(|kill| kill()).is_some()
    }

    async fn sprung(&self) {
        eventually(&format!("{:?}", self.at), async || self.kill.lock().unwrap().is_none().then_some(())).await;
    }
}

async fn spend_killed_at(step: Step, is_paid: bool) {
    let world = World::new("limits.outcome_wait = '1s'").await;
    let server = world.serve().await;
    let trap = Trap::set(step, &world, &server);
    let watch = trap.clone();
    let shop = world.seller(move |seller, request| {
        let trap = watch.clone();
        async move {
            if !carries_payment(&request) {
                trap.reach(Step::Asked);
                return seller.send(request).await;
            }
            if trap.reach(Step::Signed) {
                return reply(500, "");
            }
            trap.reach(Step::Settling);
            let answer = seller.send(request).await;
            trap.reach(Step::Settled);
            answer
        }
    });
    let shop = shop.await;
    let agent = server.open(&world, json!({"allow": [shop.account]})).await;
    let request = json!({"url": shop.feed(25), "idempotencyKey": "k"});
    assert_eq!(server.try_spend(&agent, request.clone()).await, None, "{step:?}");
    trap.sprung().await;

    let server = world.serve().await;
    let repeat = async || server.try_spend(&agent, request.clone()).await.map(|(_, reply)| reply);
    let last =
        eventually("an outcome", async || repeat().await.filter(|reply| reply["code"] != "OUTCOME_UNKNOWN")).await;
    let (paid, available) = if is_paid { ("0.05", "0.200000") } else { ("0", "0.250000") };
    assert!(if is_paid { last["paid"].is_object() } else { last["code"] == "NOT_PAID" }, "{step:?}: {last}");
    server.until(&agent, "available", available).await;
    world.assert_verifies().await;
    assert_eq!(world.balance(shop.account).await, usdc(paid), "{step:?}");
    assert_eq!(server.read(&agent, "").await["outstanding"], json!(usdc(paid)), "{step:?}");
}

#[tokio::test]
async fn a_spend_is_never_paid_twice_and_never_loses_its_debit() {
    let steps = [
        (Step::Asked, true),
        (Step::Message("hold", LostRequest), false),
        (Step::Message("hold", LostReply), false),
        (Step::Signed, false),
        (Step::Settling, true),
        (Step::Settled, true),
        (Step::Message("debit", LostRequest), true),
        (Step::Message("debit", LostReply), true),
    ];
    join_all(steps.map(|(step, is_paid)| spend_killed_at(step, is_paid))).await;
}

async fn sale_killed_at(step: Step, (repeat, deliveries): (u16, usize)) {
    let world = World::new("window = '2s'").await;
    let (server, buyer) = (world.serve().await, world.account("5").await);
    let agent = server.open(&world, json!({})).await;
    let trap = Trap::set(step, &world, &server);
    let watch = trap.clone();
    let (url, heard) = recording(move |_| {
        watch.reach(Step::Forwarded);
        reply(200, "the report")
    })
    .await;
    server.route(&agent, "1", &url).await;
    let paying = world.paying(&buyer, server.report(&agent)).await;
    drop(send(paying.clone()).await);
    trap.sprung().await;

    let server = world.serve().await;
    let again = tab_x402::Request { headers: paying.headers, ..server.report(&agent) };
    assert_eq!(send(again).await.unwrap().status, repeat, "{step:?}");
    eventually("the payout", async || world.payments_to(agent.tab).await.pop()).await;
    world.assert_verifies().await;

    assert_eq!(world.balance(agent.owner.account).await, usdc("1"), "{step:?}");
    assert_eq!(world.balance(buyer.account).await, usdc("4"), "{step:?}");
    assert_eq!(server.rows(&agent, "/entries?kind=credit").await.len(), 1, "{step:?}");
    assert_eq!(server.read(&agent, "").await["balance"], "0.000000", "{step:?}");
    assert_eq!(heard.lock().unwrap().len(), deliveries, "{step:?}");
}

#[tokio::test]
async fn a_sale_loses_neither_its_goods_nor_its_credit_and_is_never_paid_out_twice() {
    // With each step, the status of the same payment presented again, and how often the agent is asked in all.
    let steps = [
        (Step::Income(LostRequest), (200, 1)),
        (Step::Income(LostReply), (200, 1)),
        (Step::Forwarded, (200, 2)),
        (Step::Message("credit", LostRequest), (402, 1)),
        (Step::Message("credit", LostReply), (402, 1)),
        (Step::Message("settlement", LostRequest), (402, 1)),
        (Step::Message("settlement", LostReply), (402, 1)),
        (Step::Payout(LostRequest), (402, 1)),
        (Step::Payout(LostReply), (402, 1)),
    ];
    join_all(steps.map(|(step, after)| sale_killed_at(step, after))).await;
}
