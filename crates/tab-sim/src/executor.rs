//! One thread, one clock and one source of chance.
//!
//! The next task to run is drawn from those that are ready. When none is, the clock moves to the next timer.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::ops::RangeInclusive;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use anyhow::{Context as _, ensure};
use fastrand::Rng;
use tab_core::Timestamp;
use tab_core::host::{BoxFuture, Clock, Entropy};
use tokio::sync::oneshot;

use crate::faults::Weather;
use crate::lock;

const GENESIS: Timestamp = Timestamp::from_secs(1_800_000_000);
const MAIN: u64 = 0;
/// More steps than this at one moment are a loop that never waits.
const MOST_STEPS_AT_ONCE: u64 = 5_000_000;

/// The virtual world. Clones are the same world.
#[derive(Clone)]
pub struct World(Arc<Shared>);

struct Shared {
    schedule: Mutex<Schedule>,
    ready: Arc<Mutex<Vec<u64>>>,
    dice: Mutex<Rng>,
    weather: Mutex<Weather>,
}

#[derive(Default)]
struct Schedule {
    now: Timestamp,
    last_id: u64,
    tasks: BTreeMap<u64, Task>,
    timers: BTreeMap<(Timestamp, u64), Waker>,
}

struct Task {
    life: Arc<Mutex<Life>>,
    work: BoxFuture<'static, ()>,
    waker: Waker,
}

#[derive(Clone, Copy, Default)]
struct Life {
    dead: bool,
    stalled_until: Timestamp,
}

struct Alarm(u64, Arc<Mutex<Vec<u64>>>);

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        lock(&self.1).push(self.0);
    }
}

impl World {
    /// A world in which nothing has happened, and no fault occurs.
    pub fn new(seed: u64) -> Self {
        let (schedule, dice) = (Schedule { now: GENESIS, ..Schedule::default() }, Rng::with_seed(seed));
        let (ready, weather) = Default::default();
        Self(Arc::new(Shared { schedule: schedule.into(), ready, dice: dice.into(), weather }))
    }

    /// Runs every task until `main` ends, and then drops the rest.
    pub fn run<T>(&self, main: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
        let result = self.drive(main);
        let left = std::mem::take(&mut lock(&self.0.schedule).tasks);
        drop(left);
        result
    }

    fn drive<T>(&self, main: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
        let (mut main, waker, mut steps) = (pin!(main), self.alarm(MAIN), 0);
        waker.wake_by_ref();
        loop {
            steps += 1;
            ensure!(steps < MOST_STEPS_AT_ONCE, "some task runs on and on, and never waits");
            match self.draw_ready() {
                Some(MAIN) => {
                    if let Poll::Ready(result) = main.as_mut().poll(&mut Context::from_waker(&waker)) {
                        return result;
                    }
                }
                Some(id) => self.step(id),
                None => {
                    self.advance().context("every task waits for another")?;
                    steps = 0;
                }
            }
        }
    }

    fn draw_ready(&self) -> Option<u64> {
        let mut ready = lock(&self.0.ready);
        let drawn = self.roll(|dice| dice.choice(0..ready.len()))?;
        Some(ready.swap_remove(drawn))
    }

    fn advance(&self) -> Option<()> {
        let mut schedule = lock(&self.0.schedule);
        let now = schedule.timers.first_key_value()?.0.0;
        schedule.now = now;
        while let Some(timer) = schedule.timers.first_entry().filter(|timer| timer.key().0 <= now) {
            timer.remove().wake();
        }
        Some(())
    }

    fn step(&self, id: u64) {
        let Some(mut task) = lock(&self.0.schedule).tasks.remove(&id) else { return };
        let Life { dead, stalled_until } = *lock(&task.life);
        if dead {
            return;
        }
        if self.now() < stalled_until {
            lock(&self.0.schedule).timers.insert((stalled_until, id), task.waker.clone());
        } else if task.work.as_mut().poll(&mut Context::from_waker(&task.waker)).is_ready() || lock(&task.life).dead {
            return;
        }
        lock(&self.0.schedule).tasks.insert(id, task);
    }

    fn alarm(&self, id: u64) -> Waker {
        Arc::new(Alarm(id, Arc::clone(&self.0.ready))).into()
    }

    fn new_id(&self) -> u64 {
        let mut schedule = lock(&self.0.schedule);
        schedule.last_id += 1;
        schedule.last_id
    }

    /// Starts work that no crash ends. It goes on even if its result is not awaited.
    pub fn spawn<T, F>(&self, work: F) -> impl Future<Output = Option<T>> + use<T, F>
    where
        T: Send + 'static,
        F: Future<Output = T> + Send + 'static,
    {
        Process::new(self).call(work)
    }

    pub(crate) fn sleep_until(&self, time: Timestamp) -> BoxFuture<'static, ()> {
        let (world, id) = (self.clone(), self.new_id());
        Box::pin(poll_fn(move |cx| {
            let mut schedule = lock(&world.0.schedule);
            if time <= schedule.now {
                return Poll::Ready(());
            }
            schedule.timers.insert((time, id), cx.waker().clone());
            Poll::Pending
        }))
    }

    /// Draws from the seed.
    pub fn roll<T>(&self, draw: impl FnOnce(&mut Rng) -> T) -> T {
        draw(&mut lock(&self.0.dice))
    }

    pub(crate) fn one_in(&self, odds: u32) -> bool {
        self.roll(|dice| dice.u32(..odds)) == 0
    }

    pub(crate) fn pick<T: Clone, const N: usize>(&self, choices: [T; N]) -> T {
        const { assert!(N > 0) };
        #[expect(clippy::indexing_slicing, reason = "the index is drawn below N")]
        choices[self.roll(|dice| dice.usize(..N))].clone()
    }

    /// A time within so many milliseconds, to the microsecond.
    pub(crate) fn millis(&self, range: RangeInclusive<u64>) -> Duration {
        Duration::from_micros(self.roll(|dice| dice.u64(range.start() * 1000..=range.end() * 1000)))
    }

    pub(crate) fn wait(&self, millis: RangeInclusive<u64>) -> BoxFuture<'static, ()> {
        self.sleep(self.millis(millis))
    }

    pub(crate) fn weather(&self) -> &Mutex<Weather> {
        &self.0.weather
    }
}

impl Clock for World {
    fn now(&self) -> Timestamp {
        lock(&self.0.schedule).now
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        self.sleep_until(self.now() + duration)
    }
}

impl Entropy for World {
    fn seed(&self) -> [u8; 32] {
        let mut seed = [0; 32];
        self.roll(|dice| dice.fill(&mut seed));
        seed
    }
}

/// Tasks that stall and die together.
#[derive(Clone)]
pub(crate) struct Process {
    pub(crate) world: World,
    life: Arc<Mutex<Life>>,
}

impl Process {
    pub(crate) fn new(world: &World) -> Self {
        Self { world: world.clone(), life: Arc::default() }
    }

    /// Starts `work`. Its result is `None` if the process dies first.
    pub(crate) fn call<T, F>(&self, work: F) -> impl Future<Output = Option<T>> + use<T, F>
    where
        T: Send + 'static,
        F: Future<Output = T> + Send + 'static,
    {
        let (done, result) = oneshot::channel();
        tab_gateway::Spawner::spawn(self, Box::pin(async move { drop(done.send(work.await)) }));
        async { result.await.ok() }
    }

    /// Drops each task at the await that it has reached.
    pub(crate) fn kill(&self) {
        lock(&self.life).dead = true;
        let schedule = lock(&self.world.0.schedule);
        let own = schedule.tasks.values().filter(|task| Arc::ptr_eq(&task.life, &self.life));
        own.for_each(|task| task.waker.wake_by_ref());
    }

    pub(crate) fn stall(&self, duration: Duration) {
        lock(&self.life).stalled_until = self.world.now() + duration;
    }
}

impl tab_gateway::Spawner for Process {
    fn spawn(&self, work: BoxFuture<'static, ()>) {
        let id = self.world.new_id();
        let task = Task { life: Arc::clone(&self.life), work, waker: self.world.alarm(id) };
        task.waker.wake_by_ref();
        lock(&self.world.0.schedule).tasks.insert(id, task);
    }
}
