//! An EVM chain with USDC on it, and its node. A block can be replaced until it is final.

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::StatusCode;
use serde_json::{Value, json};
use tab_core::host::{BoxFuture, Clock};
use tab_core::{EvmAddress, Network, PaymentId, Timestamp};
use tab_evm::{Authorization, Deployment, EvmChain, Rpc};
use tab_x402::{Request, Response, Transport};

use super::{Reply, silence, status};
use crate::{Fault, World, lock};

const BLOCK_SECONDS: u64 = 2;
const USED: &str = "0x98de503528ee59b575ef0c0a2576a82497bfc029a5685b209e9ec333479b10a5";
const TRANSFER: &str = "0xddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef";
const BALANCE_OF: &str = "0x70a08231";
const ALLOWANCE: &str = "0xdd62ed3e";
const NONCE_BITMAP: &str = "0x4fe02b44";
const SETTLE: &str = "0xff11e7b4";
/// x402's contract for `upto`.
const SPENDER: &str = "0x4020A4f3b7b90ccA423B9fabCc0CE57C6C240002";
/// What the one account that pays has at first.
const FLOAT: u64 = 4_000_000_000;
const FOREVER: Timestamp = Timestamp::from_nanos(u64::MAX);

/// How a payment is settled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Way {
    Exact,
    /// By a call to x402's contract, which draws it through Permit2.
    Permit,
    /// The same, from inside another contract.
    Batched,
}

/// A payment in a block, with the value that it moves there.
#[derive(Clone)]
struct Mined {
    payment: Authorization,
    way: Way,
    block: u64,
    /// While that block's branch is the chain.
    stands: Range<Timestamp>,
}

/// The chain. Block `n` is made `2n` seconds after the epoch.
pub(crate) struct Base {
    world: World,
    /// How many blocks come after one before it is final.
    depth: u64,
    mined: Mutex<Vec<Mined>>,
    /// Whether the account has approved Permit2.
    pub(super) is_approved: Mutex<bool>,
}

fn time_of(block: u64) -> Timestamp {
    Timestamp::from_secs(block * BLOCK_SECONDS)
}

fn number(quantity: &Value) -> Option<u64> {
    u64::from_str_radix(quantity.as_str()?.strip_prefix("0x")?, 16).ok()
}

fn word(address: EvmAddress) -> String {
    format!("0x{:0>64}", hex::encode(address.0))
}

impl Base {
    pub(crate) const NETWORK: Network = Deployment::BASE_SEPOLIA.network;

    pub(crate) fn new(world: &World, depth: u64) -> Arc<Self> {
        Arc::new(Self { world: world.clone(), depth, mined: Mutex::default(), is_approved: true.into() })
    }

    /// The gateway's own reader, on some way to the node.
    pub(crate) fn reader(node: Arc<dyn Transport>, clock: Arc<dyn Clock>) -> anyhow::Result<Arc<EvmChain>> {
        Ok(EvmChain::on(Deployment::BASE_SEPOLIA, Rpc::parse(node, clock, "http://base.test")?).into())
    }

    pub(crate) fn transaction_of(payment: Authorization) -> PaymentId {
        PaymentId::Nonce(payment.nonce.map(|byte| !byte))
    }

    fn newest(&self) -> u64 {
        self.world.now().secs() / BLOCK_SECONDS
    }

    /// Puts a payment in the next block, if it is valid then, and says whether the chain shows it there.
    pub(crate) async fn settle(&self, payment: Authorization, way: Way) -> bool {
        let (world, block) = (&self.world, self.newest() + 1);
        let is_valid = |block| match way {
            Way::Exact => (payment.valid_after + 1..payment.valid_before).contains(&time_of(block).secs()),
            _ => {
                (payment.valid_after..=payment.valid_before).contains(&time_of(block).secs())
                    && *lock(&self.is_approved)
            }
        };
        let (made, before_final) = (time_of(block), self.depth * BLOCK_SECONDS * 1000 - 1);
        if is_valid(block) && lock(&self.mined).iter().all(|mined| mined.payment.nonce != payment.nonce) {
            let switch = made + world.millis(1..=before_final);
            let branches = match world.strikes(Fault::Reorganisation).then(|| world.pick([0, 1, 2])) {
                None => vec![(block, made..FOREVER)],
                // The branch that wins lacks it, has it where the first did not, or has it a block later.
                Some(0) => vec![(block, made..switch)],
                Some(1) => vec![(block, switch..FOREVER)],
                Some(_) => vec![(block, made..switch), (block + 1, switch..FOREVER)],
            };
            let valid = branches.into_iter().filter(|(block, _)| is_valid(*block));
            // Whoever chooses the amount can have chosen another on the branch that loses.
            let value = |stands: &Range<_>| match way != Way::Exact && stands.end != FOREVER {
                true => world.pick([payment.value, payment.value.div_ceil(2)]),
                false => payment.value,
            };
            let mined = |(block, stands)| Mined {
                payment: Authorization { value: value(&stands), ..payment },
                way,
                block,
                stands,
            };
            lock(&self.mined).extend(valid.map(mined));
        }
        world.sleep(made.since(world.now())).await;
        self.standing(0..block + 1).iter().any(|mined| mined.payment.nonce == payment.nonce)
    }

    fn standing(&self, blocks: Range<u64>) -> Vec<Mined> {
        let stands = |mined: &&Mined| blocks.contains(&mined.block) && mined.stands.contains(&self.world.now());
        let mut standing: Vec<_> = lock(&self.mined).iter().filter(stands).cloned().collect();
        standing.sort_by_key(|mined| mined.block);
        standing
    }

    /// Every payment that the chain now has, with its block's time and the time from which it has had it.
    pub(crate) fn payments(&self) -> Vec<(Authorization, Way, Timestamp, Timestamp)> {
        let all = self.standing(0..self.newest() + 1);
        all.into_iter().map(|mined| (mined.payment, mined.way, time_of(mined.block), mined.stands.start)).collect()
    }

    /// Every payment that any branch has had.
    pub(crate) fn ever(&self) -> Vec<(Authorization, Way)> {
        lock(&self.mined).iter().map(|mined| (mined.payment, mined.way)).collect()
    }

    /// A node that has the blocks up to `head` has no answer about a later one.
    fn answer(&self, head: u64, call: &Value) -> Option<Value> {
        let known = |path| number(call.pointer(path)?).filter(|block| *block <= head);
        Some(match call.get("method")?.as_str()? {
            "eth_getBlockByNumber" => {
                let block = match call.pointer("/params/0")?.as_str()? {
                    "latest" => head,
                    "finalized" => head - self.depth,
                    _ => known("/params/0")?,
                };
                let (hash, time) = (format!("0x{block:064x}"), format!("{:#x}", time_of(block).secs()));
                json!({ "number": format!("{block:#x}"), "hash": hash, "timestamp": time })
            }
            "eth_call" => {
                let latest = || (call.pointer("/params/1")? == "latest").then_some(head);
                let block = known("/params/1").or_else(|| known("/params/1/blockHash")).or_else(latest)?;
                let (data, mined) = (call.pointer("/params/0/data")?.as_str()?, self.standing(0..block + 1));
                let nonces = |is_exact| {
                    let kept = mined.iter().filter(move |mined| (mined.way == Way::Exact) == is_exact);
                    kept.map(|mined| mined.payment.nonce)
                };
                let number = |value: u64| format!("{value:064x}");
                let value = match data.get(..10)? {
                    BALANCE_OF => number(FLOAT - mined.iter().map(|mined| mined.payment.value).sum::<u64>()),
                    ALLOWANCE => number(if *lock(&self.is_approved) { u64::MAX } else { 0 }),
                    NONCE_BITMAP => {
                        let mut bits = [0_u8; 32];
                        for [.., bit] in nonces(false).filter(|[word @ .., _]| data.ends_with(&hex::encode(word))) {
                            *bits.get_mut(31 - usize::from(bit / 8))? |= 1 << (bit % 8);
                        }
                        hex::encode(bits)
                    }
                    _ => number(nonces(true).any(|nonce| data.ends_with(&hex::encode(nonce))).into()),
                };
                format!("0x{value}").into()
            }
            "eth_getTransactionByHash" => {
                let (hash, mined) = (call.pointer("/params/0")?, self.standing(0..head + 1));
                mined
                    .iter()
                    .find(|mined| json!(Self::transaction_of(mined.payment)) == *hash)
                    .map_or(Value::Null, Mined::transaction)
            }
            "eth_getLogs" => {
                let mined = self.standing(known("/params/0/fromBlock")?..known("/params/0/toBlock")? + 1);
                let wanted = call.pointer("/params/0/topics")?.as_array()?;
                let is_wanted = |log: &Value| {
                    let topics = wanted.iter().zip(log.get("topics").and_then(Value::as_array).into_iter().flatten());
                    topics.into_iter().all(|(any, topic)| {
                        any.as_array().map_or(any.is_null() || any == topic, |any| any.contains(topic))
                    })
                };
                mined.iter().flat_map(Mined::logs).filter(is_wanted).collect()
            }
            _ => return None,
        })
    }
}

impl Mined {
    /// A batch has the very data of a plain call, and proves nothing by that.
    fn transaction(&self) -> Value {
        let Authorization { from, to, value, valid_after, valid_before, nonce } = self.payment;
        let (token, number) =
            (format!("0x{:0>64}", Base::NETWORK.usdc().replace("0x", "")), |n: u64| format!("{n:064x}"));
        let permit = [token, number(value), hex::encode(nonce), number(valid_before)].concat();
        let rest =
            [number(value), word(from), word(to), word(to), number(valid_after), number(10 * 32), number(0)].concat();
        let called = if self.way == Way::Permit { json!(SPENDER) } else { json!(to) };
        json!({ "from": to, "to": called, "input": format!("{SETTLE}{}", (permit + &rest).replace("0x", "")) })
    }

    fn logs(&self) -> Vec<Value> {
        let Authorization { from, to, value, nonce, .. } = self.payment;
        let log = |topics: Value, data: String| {
            json!({
                "address": Base::NETWORK.usdc(), "topics": topics, "data": data,
                "blockNumber": format!("{:#x}", self.block), "transactionHash": Base::transaction_of(self.payment),
            })
        };
        let used =
            (self.way == Way::Exact).then(|| log(json!([USED, word(from), PaymentId::Nonce(nonce)]), "0x".to_owned()));
        used.into_iter().chain([log(json!([TRANSFER, word(from), word(to)]), format!("0x{value:064x}"))]).collect()
    }
}

/// The node. Each request may reach another behind one address, as it does at a provider.
impl Transport for Base {
    fn send(&self, request: Request) -> BoxFuture<'_, Reply> {
        let world = &self.world;
        Box::pin(async move {
            if world.strikes(Fault::EvmNodeError) {
                return world.pick([status(StatusCode::TOO_MANY_REQUESTS), status(StatusCode::BAD_GATEWAY), silence()]);
            }
            let lag = world.strikes(Fault::EvmNodeBehind).then(|| world.millis(0..=world.pick([8000, 900_000])));
            let head = self.newest() - lag.unwrap_or(Duration::ZERO).as_secs() / BLOCK_SECONDS;
            let result = serde_json::from_slice(&request.body).ok().and_then(|call| self.answer(head, &call));
            let missing = || json!({ "error": { "code": -32000, "message": "header not found" } });
            let body = result.map_or_else(missing, |result| json!({ "result": result }));
            Ok(Response { status: StatusCode::OK, body: body.to_string().into(), ..Response::default() })
        })
    }
}
