//! Building the gateway's parts, running their jobs, and stopping them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tab_core::chain::Chain;
use tab_core::host::{Clock, Entropy};
use tab_hedera::{Client, HederaChain, Mirror};
use tab_ledger::Topic;
use tab_ledger::machine::House;
use tab_x402::{Scheme, Transport};
use tokio::sync::Semaphore;

use crate::admin::Admin;
use crate::jobs::{Jobs, On};
use crate::seller::{Seller, Settler, Till, Upstream};
use crate::spender::{Keeper, Keys, Outcomes, Sellers, Spender};
use crate::store::Store;
use crate::{
    Actor, Alerts, Books, Chains, Closer, Code, Fault, Follower, Home, Host, Journal, Leases, LedgerClock, Monitor,
    Outlet, Pause, Reader, Reconciler, Room, Settings, Spawner, Tracer, Vitals, Webhook,
};

/// How many buyers' payments are checked against the mirror at once.
const PAYMENT_CHECKS: usize = 8;
const SECOND: Duration = Duration::from_secs(1);

/// Everything outside the gateway's logic.
pub struct Parts {
    pub clock: Arc<dyn Clock>,
    pub entropy: Arc<dyn Entropy>,
    pub spawner: Arc<dyn Spawner>,
    pub store: Arc<dyn Store>,
    /// The consensus nodes. Its operator is the float, whose key is the topics' submit key.
    pub nodes: Client,
    pub mirror: Mirror,
    /// The other networks that it pays on. Each has a scheme.
    pub chains: Vec<Arc<dyn Chain>>,
    pub schemes: Vec<Arc<dyn Scheme>>,
    /// Reaches sellers, through the address guard.
    pub sellers: Arc<dyn Transport>,
    pub agents: Arc<dyn Upstream>,
    /// Settles buyers' payments. Without one there is no earn leg.
    pub settler: Option<Settler>,
    /// Takes alerts. Without one they are only logged.
    pub webhook: Option<Webhook>,
}

/// One instance of the gateway. Any number can share a store: memory here is only a cache.
pub struct Gateway {
    pub settings: Settings,
    pub spender: Arc<Spender>,
    pub seller: Arc<Seller>,
    pub admin: Arc<Admin>,
    pub reader: Reader,
    pub monitor: Arc<Monitor>,
    pub(crate) books: Arc<Books>,
    pub(crate) reconciler: Arc<Reconciler>,
    pub(crate) follower: Arc<Follower>,
    pub(crate) jobs: Jobs,
}

/// `Type { a, b; c: x }` is `Type { a: a.clone(), b: b.clone(), c: x }`, since parts share what they use.
macro_rules! part {
    ($type:ident { $($shared:ident),* $(; $($own:ident $(: $value:expr)?),*)? }) => {
        $type { $($shared: $shared.clone(),)* $($($own $(: $value)?),*)? }
    };
}

impl Gateway {
    fn build(parts: Parts, settings: Settings) -> Self {
        let Parts { clock, entropy, spawner, store, nodes, mirror, chains, schemes, sellers, agents, settler, webhook } =
            parts;
        let Settings { network, token, topics, window, span, .. } = settings;
        let host = Host { clock, entropy, spawner, working: Default::default() };
        let (limits, float, vitals) =
            (Arc::new(settings.limits.clone()), nodes.operator().account, Arc::<Vitals>::default());
        let floats: BTreeMap<_, _> =
            schemes.iter().map(|scheme| (scheme.network(), scheme.payer())).chain([(network, float.into())]).collect();
        let hedera: Arc<dyn Chain> =
            Arc::new(part!(HederaChain { mirror; network, usdc: token, nodes: Some(nodes.clone()) }));
        let chains = chains
            .into_iter()
            .chain([hedera])
            .filter_map(|chain| Some((chain.network(), (chain.clone(), *floats.get(&chain.network())?))));
        let chains = Arc::new(part!(Chains { host, store, limits; home: network, floats: chains.collect() }));
        let tracer = Arc::new(Tracer::new(host.clone(), mirror.clone(), &settings));
        let home = Arc::new(part!(Home { host, store, nodes, mirror, tracer; token }));

        let (clock, leases) =
            (Arc::new(LedgerClock::new(host.clone())), Arc::new(Leases::new(host.clone(), store.clone())));
        let pause = Arc::new(part!(Pause { store; was_on: false.into() }));
        let alerts = Arc::new(part!(Alerts { host, store; webhook, books: format!("{network} {}", topics.receipts) }));
        let (started, (in_flight, reached, shown, lanes, closing, locks)) = (host.now(), Default::default());
        let journal =
            Arc::new(part!(Journal { host, store, nodes, clock, vitals; topics, started, in_flight, reached }));
        let follower = Arc::new(part!(Follower { host, store, mirror, journal, leases, pause, alerts; shown }));
        let crate::Limits { exposure, refusals_per_window, allowlist, routes, lookup_timeout, request_bytes, .. } =
            *limits;
        let instance = leases.instance.clone();
        let house = House {
            home: network,
            token,
            floats,
            window,
            span,
            exposure,
            refusals_per_window,
            allowlist,
            routes,
            instance,
        };
        let books = Arc::new(part!(Books { host, store, clock, journal, alerts, vitals; house, lanes }));

        let reconciler = Arc::new(part!(Reconciler { host, books, chains, leases, alerts }));
        let closer = Arc::new(
            part!(Closer { host, books, journal, chains, home, leases, pause, alerts; lookup_timeout, closing }),
        );
        let requests =
            Room::new(limits.all_request_bytes.max(request_bytes), limits.tab_request_bytes.max(request_bytes));
        let replies = Room::new(limits.all_reply_bytes, limits.tab_reply_bytes);
        let outlet = |transport| Outlet {
            transport,
            clock: host.clock.clone(),
            room: replies.clone(),
            most: limits.reply_bytes,
        };
        let sellers = part!(Sellers { books, limits; schemes, outlet: outlet(sellers) });
        let keys = part!(Keys { host, books, leases, replies; locks, keeper: Keeper::new(store.clone(), &limits) });
        let (outcomes, (meters, throttle)) =
            (part!(Outcomes { host, limits, books, journal, reconciler }), Default::default());
        let spender = part!(Spender { host, limits, books, journal, tracer, closer, pause; requests, meters, throttle, sellers, keys, outcomes });
        let till = part!(Till { host, limits, books, chains, leases, reconciler; settler, float, checks: Semaphore::new(PAYMENT_CHECKS) });
        let seller = part!(Seller { host, limits, books, agents; till, outlet: outlet(agents.clone()), throttle: Default::default() });
        Self {
            spender: spender.into(),
            seller: seller.into(),
            admin: part!(Admin { host, limits, books, journal, home, pause; own: settings.house.clone() }).into(),
            reader: part!(Reader { host, books }),
            monitor: part!(Monitor { host, settings, store, chains, home, clock, pause, vitals, alerts }).into(),
            jobs: Jobs { host, leases, vitals, alerts },
            settings,
            books,
            reconciler,
            follower,
        }
    }

    /// A gateway that has not heard from the mirror. It answers reads, runs no jobs, and stamps and signs nothing.
    pub async fn standby(parts: Parts, settings: Settings) -> Result<Arc<Self>, Fault> {
        let gateway = Self::build(parts, settings);
        // Its config is unchecked, so a new database must not be bound to it.
        gateway.check_identity(false).await.map(|()| gateway.into())
    }

    /// One that can book, and runs no jobs.
    pub(crate) async fn open(parts: Parts, settings: Settings) -> Result<Arc<Self>, Fault> {
        let gateway = Self::standby(parts, settings).await?;
        gateway.check_identity(true).await?;
        gateway.books.clock.start(gateway.reconciler.chains.tip().await?.time);
        Ok(gateway)
    }

    /// Checks that the store and the topics belong together, then starts the background jobs.
    pub async fn start(parts: Parts, settings: Settings) -> Result<Arc<Self>, Fault> {
        let gateway = Self::open(parts, settings).await?;
        // Our own clock may be ahead, and a start taken from it would skip every deposit until then.
        gateway.reconciler.chains.begin_reading(gateway.books.clock.now().ledger).await?;
        if gateway.follower.catch_up().await? > 0 {
            let sentence = "the topics hold messages that the database lacks, so it is lost or out of date; \
                restore it with `tab rebuild`, adding `--from gateway.db` if you are moving from that file";
            return Err(Code::StoreUnavailable.because(sentence));
        }
        gateway.jobs.leases.renew(gateway.books.clock.now()).await?;
        gateway.monitor.pause.is_on().await?;
        gateway.start_jobs();
        Ok(gateway)
    }

    /// Books that were kept under one set of these cannot be continued under another.
    async fn check_identity(&self, binds: bool) -> Result<(), Fault> {
        let Settings { network, topics, window, span, .. } = &self.settings;
        let identity = [
            ("network", json!(network)),
            ("float", json!(self.monitor.home.float())),
            ("window", json!(window)),
            ("span", json!(span)),
        ];
        let topics = Topic::ALL.map(|topic| (topic.as_str(), json!(topics.get(topic))));
        for (name, ours) in identity.into_iter().chain(topics) {
            let ours = ours.to_string();
            let store = &self.books.store;
            let stored = if binds { Some(store.setting_or(name, &ours).await?) } else { store.setting(name).await? };
            if let Some(stored) = stored.filter(|stored| *stored != ours) {
                let sentence =
                    format!("the database was made for {name} {stored}, and the config says {ours}; it cannot change");
                return Err(Code::StoreUnavailable.because(sentence));
            }
        }
        Ok(())
    }

    fn start_jobs(self: &Arc<Self>) {
        let Self { jobs, reconciler, spender, monitor, books, .. } = &**self;
        let (each, led) = ((On::Each, SECOND), |pause| (On::Leader, pause));
        jobs.repeat("heartbeat", each, self, async |all| all.jobs.leases.renew(all.books.clock.now()).await);
        jobs.repeat("watch the pause", each, &monitor.pause, async |pause| pause.is_on().await.map(drop));
        jobs.repeat("read the float", each, self, async |all| {
            let tip = all.monitor.watch_clocks().await?;
            if all.jobs.leases.leads() { all.reconciler.read_float(tip, Actor::Job).await } else { Ok(()) }
        });
        // Each chain has a job of its own, so that a node that hangs holds up no other.
        for &network in reconciler.chains.floats.keys() {
            let (name, pause) =
                if network == self.settings.network { ("reconcile", SECOND / 2) } else { (network.name(), SECOND) };
            jobs.repeat(name, led(pause), reconciler, move |part| async move {
                part.reconcile_due(network, Actor::Job).await
            });
        }
        jobs.repeat("follow the topics", led(SECOND / 20), &self.follower, Follower::follow_topics);
        jobs.repeat("sweep the outbox", led(SECOND), &books.journal, Journal::sweep);
        jobs.repeat("settle", led(SECOND / 4), &spender.closer, Closer::close_due);
        jobs.repeat("pay out", led(SECOND / 2), &spender.closer, Closer::send_payouts);
        let balances = Duration::from_secs(self.settings.window).min(SECOND * 15);
        jobs.repeat("watch the balances", led(balances), monitor, Monitor::watch_balances);
        jobs.repeat("deliver alerts", led(SECOND / 2), &jobs.alerts, Alerts::deliver_due);
        jobs.repeat("purge", led(SECOND * 60), self, async |all| {
            // A payment that went before its transfer was read would look like a stranger's. The ledger's time
            // also stops a clock that has jumped past every key's day.
            Ok(all.spender.keys.keeper.purge(all.jobs.host.now().min(all.reconciler.chains.sure_to().await?)).await?)
        });
    }

    /// Waits for the spends and sales in flight, even those whose callers have left, and then for their receipts.
    pub(crate) async fn drain(&self) {
        let (host, limits) = (&self.jobs.host, &self.settings.limits);
        host.poll(limits.shutdown_timeout, || async { host.is_idle().then_some(()) }).await;
        host.poll(limits.receipt_wait, || async { self.books.journal.is_idle().then_some(()) }).await;
    }

    /// Gives up this instance's leases, so that another takes over at once.
    pub async fn resign(&self) -> Result<(), Fault> {
        self.jobs.leases.resign().await
    }

    /// The same, and it closes the store.
    pub async fn stop(&self) {
        drop(self.resign().await);
        self.books.store.close().await;
    }
}
