//! A network for tests, on a clock that moves only when everything is waiting.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use sha2::{Digest, Sha256};
use tab_core::Timestamp;
use tab_core::host::{BoxFuture, Clock, Entropy};

const START: Timestamp = Timestamp::from_secs(1_800_000_000);

/// A virtual clock and repeatable randomness, for one future at a time. Minutes pass in no time.
#[derive(Clone, Debug, Default)]
pub struct Stage(Arc<Counters>);

#[derive(Debug, Default)]
struct Counters {
    elapsed: AtomicU64,
    /// The earliest end of a sleep that the last poll met.
    next_wake: AtomicU64,
    /// One part of the work has woken another, so the clock must not move yet.
    woken: AtomicBool,
    seeds: AtomicU64,
}

impl Wake for Counters {
    fn wake(self: Arc<Self>) {
        self.woken.store(true, Relaxed);
    }
}

impl Stage {
    /// Runs `work` to its end. Sleeps wake nobody, so work that joins futures must poll them all each time.
    ///
    /// # Panics
    ///
    /// If it waits for anything but this clock.
    pub fn run<T>(&self, work: impl Future<Output = T>) -> T {
        let (mut work, waker) = (pin!(work), Waker::from(Arc::clone(&self.0)));
        loop {
            self.0.next_wake.store(u64::MAX, Relaxed);
            if let Poll::Ready(done) = work.as_mut().poll(&mut Context::from_waker(&waker)) {
                return done;
            }
            if self.0.woken.swap(false, Relaxed) {
                continue;
            }
            let wake = self.0.next_wake.load(Relaxed);
            assert!(wake < u64::MAX, "the work waits for something other than the stage's clock");
            self.0.elapsed.store(wake, Relaxed);
        }
    }

    /// Lets time pass.
    pub fn wait(&self, duration: Duration) {
        self.run(self.sleep(duration));
    }
}

impl Clock for Stage {
    fn now(&self) -> Timestamp {
        START + Duration::from_nanos(self.0.elapsed.load(Relaxed))
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        let (counters, end) = (Arc::clone(&self.0), (self.now() + duration).as_nanos() - START.as_nanos());
        Box::pin(poll_fn(move |_| {
            if counters.elapsed.load(Relaxed) >= end {
                return Poll::Ready(());
            }
            counters.next_wake.fetch_min(end, Relaxed);
            Poll::Pending
        }))
    }
}

impl Entropy for Stage {
    fn seed(&self) -> [u8; 32] {
        Sha256::digest(self.0.seeds.fetch_add(1, Relaxed).to_be_bytes()).into()
    }
}
