//! The gateway's benchmarks: all of them, or those named. `docs/how-it-works/performance.md` has the method.
#![cfg(test)]

mod base;
mod calls;
mod consensus;
mod history;
mod load;
mod market;
mod pay;
mod report;
#[expect(dead_code, unused_imports, reason = "the tests' rig can do more than this needs")]
#[path = "../../tests/gateway/rig/mod.rs"]
mod rig;
mod seller;
mod team;

fn main() {
    // The target folder is on a real disk, which the system's temporary folder may not be.
    tempfile::env::override_temp_dir(env!("CARGO_TARGET_TMPDIR").as_ref()).unwrap();
    let named: Vec<_> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    let all = ["base", "postgres", "bytes", "calls", "rules", "consensus", "footprint", "pay", "streams", "report"]
        .map(String::from);
    for row in if named.is_empty() { all.into() } else { named } {
        match row.as_str() {
            "base" => base::calls(),
            "postgres" => base::postgres(),
            "bytes" => base::bytes(),
            "calls" => calls::run(),
            "rules" => history::rules(),
            "consensus" => consensus::run(),
            "footprint" => history::footprint(),
            "pay" => pay::latency(),
            "streams" => pay::streams(),
            "report" => pay::report(),
            other => panic!("there is no benchmark {other:?}"),
        }
    }
}

/// The network, the seller and the callers share one thread, and end with `work`.
fn alone<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(work)
}
