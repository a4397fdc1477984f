//! Paid calls a second and their CPU, through the gateway and by the official client alone.

use std::process::Command;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::json;
use tab_localnet::NODES;

use crate::load::{self, IN_FLIGHT};
use crate::report::{at_least, at_most, median};
use crate::seller::InstantSeller;
use crate::{alone, rig};

const ROUNDS: usize = 3;
const RUN: Duration = Duration::from_secs(5);
const WARM_UP_CALLS: usize = 1000;

#[derive(Clone, Copy)]
enum Buyer {
    /// The official client, signing each payment for this many nodes.
    Official(usize),
    /// The gateway, on this many tabs.
    Gateway(usize),
    /// The gateway on one tab, with idempotency keys, a seller that settles, and each transfer reconciled.
    Settled,
}

const CASES: [(&str, Buyer); 5] = [
    ("@x402/fetch, signing for 3 nodes as the gateway does", Buyer::Official(3)),
    ("the gateway, one tab", Buyer::Gateway(1)),
    ("the gateway, 1,000 tabs", Buyer::Gateway(1000)),
    ("@x402/fetch, signing for 1 node", Buyer::Official(1)),
    ("the gateway, with keys and a seller that settles", Buyer::Settled),
];

#[derive(Deserialize)]
struct Run {
    calls: f64,
    seconds: f64,
    cpu: f64,
}

async fn official(nodes: usize) -> Run {
    let url = InstantSeller::listen(&load::world().await).await;
    let mut node = Command::new("node");
    node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/interop/hedera/bench/buyer.mjs"));
    node.args([url, IN_FLIGHT.to_string(), RUN.as_secs().to_string()]);
    node.args(NODES.iter().take(nodes).map(ToString::to_string));
    let (code, output, errors) = rig::run(node).await;
    assert_eq!(code, 0, "the baseline needs `npm ci` in interop/hedera: {errors}");
    serde_json::from_str(&output).unwrap()
}

async fn gateway(tabs: usize, settles: bool) -> Run {
    let world = load::world().await;
    let (server, instant) = (world.serve().await, InstantSeller::listen(&world).await);
    let (agents, url) = (load::open(&world, &server, tabs).await, if settles { world.shop.feed(1) } else { instant });
    let buy = async |n: usize| {
        let request = if settles { json!({"url": url, "idempotencyKey": n.to_string()}) } else { json!({"url": url}) };
        load::buy(&server, &agents[n % tabs], request).await
    };
    let warm = load::keep_busy(|made| made < WARM_UP_CALLS, &buy).await;
    load::caught_up(&world, settles).await;

    let (started, cpu) = (Instant::now(), load::cpu());
    let calls = load::keep_busy(|_| started.elapsed() < RUN, async |n| buy(warm + n).await).await as f64;
    let seconds = started.elapsed().as_secs_f64();
    load::caught_up(&world, settles).await;
    Run { calls, seconds, cpu: (load::cpu() - cpu).as_secs_f64() }
}

pub fn run() {
    println!("\nPaid calls, {IN_FLIGHT} in flight: medians of {ROUNDS} interleaved runs of {RUN:?}");
    let mut cases = CASES.map(|(name, buyer)| (name, buyer, Vec::new()));
    for _ in 0..ROUNDS {
        for (_, buyer, runs) in &mut cases {
            runs.push(match *buyer {
                Buyer::Official(nodes) => alone(official(nodes)),
                Buyer::Gateway(tabs) => alone(gateway(tabs, false)),
                Buyer::Settled => alone(gateway(1, true)),
            });
        }
    }
    let [official, one, thousand, ..] = cases.map(|(name, _, runs)| {
        let rate = median(runs.iter().map(|run| run.calls / run.seconds));
        let cpu = median(runs.iter().map(|run| run.cpu / run.calls * 1e3));
        println!("{name:<54}{rate:>6.0} a second, {cpu:.3} ms of CPU each");
        (rate, cpu)
    });
    for (tabs, (rate, cpu)) in [("one tab", one), ("1,000 tabs", thousand)] {
        at_least(&format!("calls a second / the client's, {tabs}"), rate / official.0, 4.0);
        at_most(&format!("CPU of a call / the client's, {tabs}"), cpu / official.1, 0.25);
    }
}
