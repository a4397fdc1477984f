use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Context, Waker};

use tab_guard::*;

use crate::*;

#[derive(Default)]
struct Sink {
    anchors: Mutex<Vec<Anchor>>,
    down: AtomicBool,
}

impl AnchorSink for Sink {
    fn anchor(&self, head: Hash, count: u64) -> BoxFuture<'_, Result<String>> {
        Box::pin(async move {
            if self.down.load(Ordering::SeqCst) {
                return Err(Error::other("down"));
            }
            self.anchors.lock().unwrap().push(Anchor { head, count });
            Ok(format!("0x{count}"))
        })
    }
}

#[test]
fn it_anchors_by_count_or_by_time_and_retries_without_blocking_payments() {
    let (log, sink) = (Arc::new(MemoryRecorder::new()), Arc::new(Sink::default()));
    let guard = guard(BudgetPolicy::new(micro(1000))).with_recorder(log.clone());
    let mut running = pin!(AutoAnchor::new(log.clone(), sink.clone()).clock(TestClock::new()).run());
    // Each round is a second, unless the sink is failing.
    for (payments, down, rounds, anchors) in [
        (49, false, 10, 0),
        (1, false, 1, 1),
        (1, false, 299, 1),
        (0, false, 1, 2),
        (0, false, 1000, 2),
        (60, true, 20, 2),
        (0, false, 1, 3),
    ] {
        sink.down.store(down, Ordering::SeqCst);
        (0..payments).for_each(|_| assert_eq!(answer(&guard, &payment(SELLER, 1)), "allow"));
        (0..rounds).for_each(|_| assert!(running.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending()));
        assert_eq!(sink.anchors.lock().unwrap().len(), anchors, "{payments} payments, then {rounds} rounds");
    }

    let report = verify(rewrite_log(log.records()).unwrap().as_bytes(), &sink.anchors.lock().unwrap()).unwrap();
    assert_eq!((report.fault, report.anchors, report.anchored), (None, 3, 114));
    assert_eq!(report.last_anchor.unwrap().tx_hash.unwrap(), "0x114");
}
