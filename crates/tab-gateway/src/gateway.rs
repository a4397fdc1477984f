//! The gateway's parts, and how it starts.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use serde_json::json;
use tab_core::host::{BoxFuture, Clock, Entropy};
use tab_core::{AccountId, Network, Timestamp, TokenId, TopicId};
use tab_hedera::{Client, Mirror};
use tab_ledger::Topics;
use tab_x402::{Rail, Transport};
use tokio::sync::{Semaphore, oneshot};

use crate::ancestry::Ancestry;
use crate::books::{Draft, Lanes, Needs};
use crate::earn::{Settler, Upstream};
use crate::jobs::Leases;
use crate::keeper::Keeper;
use crate::ledger_clock::LedgerClock;
use crate::meters::Meters;
use crate::publisher::Publisher;
use crate::reading::Reading;
use crate::room::Room;
use crate::store::{KeyHash, PaymentKey, Store};
use crate::sync::KeyedLocks;
use crate::throttle::Throttle;
use crate::vitals::Vitals;
use crate::{Code, Fault, Limits, Low, Webhook};

/// How many buyers' payments are checked against the mirror at once.
const PAYMENT_CHECKS: usize = 8;
/// How long something that has happened is kept in memory for a store that is away.
const INSIST_FOR: Duration = Duration::from_secs(15 * 60);

/// Runs work that outlives its caller.
pub trait Spawner: Send + Sync {
    /// Starts `work`.
    fn spawn(&self, work: BoxFuture<'static, ()>);
}

/// Everything outside the gateway's logic.
pub struct Parts {
    /// The time.
    pub clock: Arc<dyn Clock>,
    /// Randomness.
    pub entropy: Arc<dyn Entropy>,
    /// Tasks.
    pub spawner: Arc<dyn Spawner>,
    /// The database.
    pub store: Arc<dyn Store>,
    /// The consensus nodes. Its operator is the float, whose key is the topics' submit key.
    pub nodes: Client,
    /// The mirror node.
    pub mirror: Mirror,
    /// The ways to pay a seller.
    pub rails: Vec<Arc<dyn Rail>>,
    /// Reaches sellers, through the address guard.
    pub sellers: Arc<dyn Transport>,
    /// Reaches the agents behind earn routes.
    pub agents: Arc<dyn Upstream>,
    /// Settles buyers' payments. Without one there is no earn leg.
    pub settler: Option<Settler>,
    /// Takes alerts. Without one they are only logged.
    pub webhook: Option<Webhook>,
}

/// What the operator decided.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The Hedera network.
    pub network: Network,
    /// Its USDC.
    pub token: TokenId,
    /// Where the books are published.
    pub topics: Topics<TopicId>,
    /// A window's length in seconds.
    pub window: u64,
    /// How many closed windows are scored.
    pub span: u64,
    /// The house's own accounts.
    pub house: BTreeSet<AccountId>,
    /// Other funders that prove no link.
    pub hubs: BTreeSet<AccountId>,
    /// The mirror to send readers to.
    pub public_mirror_url: String,
    /// Whether to tell readers that the network is a stand-in. Nothing else depends on it.
    pub stand_in: bool,
    /// The limits.
    pub limits: Limits,
    /// The balances that raise an alert.
    pub low: Low,
}

/// One instance of the gateway. Any number can share a store: memory here is only a cache.
pub struct Gateway {
    pub(crate) parts: Parts,
    pub(crate) settings: Settings,
    pub(crate) lanes: Lanes,
    pub(crate) publisher: Publisher,
    pub(crate) ancestry: Ancestry,
    pub(crate) ledger_clock: LedgerClock,
    pub(crate) leases: Leases,
    pub(crate) spends: Throttle,
    pub(crate) sales: Throttle,
    pub(crate) keys: KeyedLocks<(AccountId, KeyHash)>,
    pub(crate) closing: KeyedLocks<AccountId>,
    /// The sales and payouts that this instance is working on.
    pub(crate) attended: KeyedLocks<PaymentKey>,
    /// Whether the gateway was paused when this instance last looked.
    pub(crate) was_paused: AtomicBool,
    /// Whether the mirror was last seen behind the ledger, as a public one always is.
    pub(crate) mirror_lags: AtomicBool,
    /// Anybody can present a payment, and checking it takes turns at the mirror that the jobs need too.
    pub(crate) payment_checks: Semaphore,
    pub(crate) requests: Arc<Room>,
    pub(crate) replies: Arc<Room>,
    pub(crate) keeper: Keeper,
    pub(crate) vitals: Vitals,
    pub(crate) meters: Meters,
    /// Each piece of detached work holds a clone.
    working: Arc<()>,
}

impl Gateway {
    /// Checks that the store and the topics belong together, then starts the background jobs.
    pub async fn start(parts: Parts, settings: Settings) -> Result<Arc<Self>, Fault> {
        let gateway = Self::new(parts, settings).await?;
        // Our own clock may be ahead, and a start taken from it would skip every deposit until then.
        gateway.begin_reading_float(gateway.ledger_clock.reached()).await?;
        if gateway.catch_up_with_topics().await? > 0 {
            let sentence = "the topics hold messages that the database lacks, so it is lost or out of date; \
                restore it with `tab rebuild`, adding `--from gateway.db` if you are moving from that file";
            return Err(Code::StoreUnavailable.because(sentence));
        }
        gateway.start_jobs().await?;
        Ok(gateway)
    }

    pub(crate) async fn new(parts: Parts, settings: Settings) -> Result<Arc<Self>, Fault> {
        let gateway = Self::standby(parts, settings).await?;
        gateway.check_identity(true).await?;
        gateway.start_ledger_clock().await?;
        Ok(gateway)
    }

    /// A gateway that has not heard from the mirror. It answers reads, runs no jobs, and stamps and signs nothing.
    pub async fn standby(parts: Parts, settings: Settings) -> Result<Arc<Self>, Fault> {
        let (limits, largest) = (&settings.limits, settings.limits.request_bytes);
        let gateway = Arc::new(Self {
            requests: Room::new(limits.all_request_bytes.max(largest), limits.tab_request_bytes.max(largest)),
            replies: Room::new(limits.all_reply_bytes, limits.tab_reply_bytes),
            keeper: Keeper::new(Arc::clone(&parts.store), limits),
            vitals: Vitals::default(),
            leases: Leases::new(parts.entropy.seed(), parts.clock.now()),
            parts,
            settings,
            lanes: Lanes::default(),
            publisher: Publisher::default(),
            ancestry: Ancestry::default(),
            ledger_clock: LedgerClock::default(),
            spends: Throttle::default(),
            sales: Throttle::default(),
            keys: KeyedLocks::default(),
            closing: KeyedLocks::default(),
            attended: KeyedLocks::default(),
            was_paused: AtomicBool::new(false),
            mirror_lags: AtomicBool::new(false),
            payment_checks: Semaphore::new(PAYMENT_CHECKS),
            meters: Meters::default(),
            working: Arc::default(),
        });
        // Its config is unchecked, so a new database must not be bound to it.
        gateway.check_identity(false).await?;
        Ok(gateway)
    }

    /// Books that were kept under one set of these cannot be continued under another.
    async fn check_identity(&self, binds: bool) -> Result<(), Fault> {
        let Settings { network, topics, window, span, .. } = &self.settings;
        let identity = [
            ("network", json!(network)),
            ("float", json!(self.float())),
            ("window", json!(window)),
            ("span", json!(span)),
        ];
        let topics = tab_ledger::Topic::ALL.map(|topic| (topic.as_str(), json!(topics.get(topic))));
        for (name, ours) in identity.into_iter().chain(topics) {
            let ours = ours.to_string();
            let store = &self.parts.store;
            let stored = if binds { Some(store.setting_or(name, &ours).await?) } else { store.setting(name).await? };
            if let Some(stored) = stored.filter(|stored| *stored != ours) {
                let sentence =
                    format!("the database was made for {name} {stored}, and the config says {ours}; it cannot change");
                return Err(Code::StoreUnavailable.because(sentence));
            }
        }
        Ok(())
    }

    /// What the operator decided.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The house's account on Hedera.
    pub fn float(&self) -> AccountId {
        self.parts.nodes.operator().account
    }

    pub(crate) fn limits(&self) -> &Limits {
        &self.settings.limits
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.parts.clock.now()
    }

    pub(crate) async fn sleep(&self, duration: Duration) {
        self.parts.clock.sleep(duration).await;
    }

    pub(crate) async fn within<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Option<T> {
        tab_core::host::within(&*self.parts.clock, limit, work).await
    }

    /// Asks until there is an answer or `limit` has passed, pausing a little longer each time.
    pub(crate) async fn poll<T, F>(&self, limit: Duration, mut ask: impl FnMut() -> F) -> Option<T>
    where
        F: Future<Output = Option<T>>,
    {
        let asking = async {
            let mut pause = Duration::from_millis(20);
            loop {
                if let Some(answer) = ask().await {
                    return answer;
                }
                self.sleep(pause).await;
                pause = (pause * 2).min(Duration::from_secs(1));
            }
        };
        self.within(limit, asking).await
    }

    pub(crate) fn spawn<F>(self: &Arc<Self>, work: impl FnOnce(Arc<Self>) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        self.parts.spawner.spawn(Box::pin(work(Arc::clone(self))));
    }

    /// Waits for the spends and sales in flight, even those whose callers have left, and then for their receipts.
    pub(crate) async fn drain(&self) {
        let finished = || async { (Arc::strong_count(&self.working) == 1).then_some(()) };
        self.poll(self.limits().shutdown_timeout, finished).await;
        self.poll(self.limits().receipt_wait, || async { self.publisher.is_idle().then_some(()) }).await;
    }

    /// Hands the jobs to another instance, and closes the store.
    pub async fn stop(&self) {
        drop(self.resign().await);
        self.parts.store.close().await;
    }

    /// Reads replies for a tab.
    pub(crate) fn reading<'a>(
        &'a self,
        transport: &'a dyn Transport,
        tab: AccountId,
        patience: Duration,
    ) -> Reading<'a> {
        let (clock, room, most) = (&*self.parts.clock, &self.replies, self.limits().reply_bytes);
        Reading { transport, clock, room, tab, most, patience }
    }

    /// Stores something that has happened. If the store fails, it tries again in the background, and keeps `lock` until then.
    pub(crate) async fn insist<T: Send + 'static>(
        self: &Arc<Self>,
        (tab, needs): (AccountId, Needs),
        lock: impl Send + 'static,
        change: impl Fn(&mut Draft) -> Result<T, Fault> + Clone + Send + Sync + 'static,
    ) -> Option<T> {
        let is_away =
            |result: &Result<T, Fault>| result.as_ref().is_err_and(|fault| fault.code == Code::StoreUnavailable);
        let first = self.change(tab, needs.clone(), change.clone()).await;
        if is_away(&first) {
            let working = Arc::clone(&self.working);
            self.spawn(|gateway| async move {
                let again =
                    || async { (!is_away(&gateway.change(tab, needs.clone(), change.clone()).await)).then_some(()) };
                gateway.poll(INSIST_FOR, again).await;
                drop((lock, working));
            });
        }
        first.ok()
    }

    /// Runs work that moves money to its end, even if the caller hangs up.
    pub(crate) async fn detached<T, F>(self: &Arc<Self>, work: impl FnOnce(Arc<Self>) -> F) -> Result<T, Fault>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, Fault>> + Send + 'static,
    {
        let (done, result) = oneshot::channel();
        self.spawn(|gateway| {
            let (working, work) = (Arc::clone(&gateway.working), work(gateway));
            async move {
                drop(done.send(work.await));
                drop(working);
            }
        });
        let stopped = |_| Code::OutcomeUnknown.because("the gateway stopped before it finished; repeat the request");
        result.await.map_err(stopped)?
    }
}
