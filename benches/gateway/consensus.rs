//! A spend's latency when consensus takes as long as on Hedera.

use std::time::Duration;

use futures_util::future::join_all;
use tab_localnet::Pace;

use crate::report::{at_most, ms, percentile};
use crate::seller::InstantSeller;
use crate::{alone, load};

const CONSENSUS: Duration = Duration::from_secs(3);
/// One round for the hold, and one for the debit.
const WAIT: Duration = CONSENSUS.saturating_mul(2);
const CALLERS: u32 = 1000;
const SPENDS_EACH: usize = 3;

/// The latencies in ms, from a gateway that has just started, when the callers set out over `spread`.
async fn latencies(spread: Duration) -> Vec<f64> {
    let world = load::world().await;
    let (server, url) = (world.serve().await, InstantSeller::listen(&world).await);
    let agent = load::open(&world, &server, 1).await.remove(0);
    world.net.set_pace(Pace { consensus: CONSENSUS, ..Pace::default() });
    let caller = async |n| {
        tokio::time::sleep(spread * n / CALLERS).await;
        let mut times = Vec::new();
        for _ in 0..SPENDS_EACH {
            times.push(ms(load::buy(&server, &agent, url.as_str()).await));
        }
        times
    };
    join_all((0..CALLERS).map(caller)).await.concat()
}

pub fn run() {
    println!("\nA spend with {CONSENSUS:?} consensus and {CALLERS} in flight on one tab, which must wait {WAIT:?}");
    for (arrival, spread) in [("arriving evenly", WAIT), ("all arriving at once", Duration::ZERO)] {
        let times = alone(latencies(spread));
        let [p50, p99] = [50, 99].map(|percent| percentile(times.clone(), percent));
        println!("{arrival:<48}p50 {p50:.0} ms, p99 {p99:.0} ms");
        at_most(&format!("p99 / the wait, {arrival}"), p99 / ms(WAIT), 1.1);
    }
}
