//! Building the gateway's parts, running their jobs, and stopping them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join;
use serde_json::json;
use tab_core::chain::{Chain, Traits};
use tab_core::words::Publish;
use tab_hedera::HederaChain;
use tab_ledger::machine::House;
use tokio::sync::Semaphore;

use crate::admin::Admin;
use crate::identity::Identity;
use crate::jobs::{Jobs, On};
use crate::monitor::SELDOM;
use crate::operators::Operators;
use crate::report::{Reporter, Statements};
use crate::seller::{Seller, Till};
use crate::spender::{Keeper, Outcomes, Repeats, Sellers, Spender};
use crate::team::Team;
use crate::watcher::{FINAL_BLOCKS, NEW_BLOCKS};
use crate::{
    Actor, Alerts, Books, Brake, Chains, Closer, Code, Exporter, Fault, Fees, Follower, Hedera, Home, Host, Journal,
    Leases, LedgerClock, Lost, Monitor, Outlet, Packer, Parts, Pause, Purse, Reader, Reconciler, Room, Settings,
    Tracer, Vitals, Watcher,
};

/// How many buyers' payments are checked against the mirror at once.
const PAYMENT_CHECKS: usize = 8;
const SECOND: Duration = Duration::from_secs(1);

/// One instance of the gateway. Any number can share a store: memory here is only a cache.
pub struct Gateway {
    pub settings: Settings,
    pub spender: Arc<Spender>,
    pub seller: Arc<Seller>,
    pub admin: Arc<Admin>,
    pub team: Team,
    pub operators: Operators,
    pub reader: Reader,
    pub reporter: Reporter,
    pub monitor: Arc<Monitor>,
    pub lost: Arc<Lost>,
    /// Only books that are never published need one.
    pub exporter: Option<Exporter>,
    pub(crate) books: Arc<Books>,
    pub(crate) reconciler: Arc<Reconciler>,
    pub(crate) follower: Option<Arc<Follower>>,
    pub(crate) watchers: Vec<Arc<Watcher>>,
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
        let Parts { clock, entropy, spawner, store, hedera, chains, schemes, sellers, agents, settler, webhook } =
            parts;
        let Settings { publish, network, token, window, span, .. } = settings;
        let host = Host { clock, entropy, spawner, working: Default::default() };
        let (limits, float, vitals) =
            (Arc::new(settings.limits.clone()), hedera.as_ref().map(Hedera::float), Arc::<Vitals>::default());
        let payers = schemes.iter().map(|scheme| (scheme.network(), scheme.payer()));
        let floats: BTreeMap<_, _> = payers.chain(float.map(|float| (network, float.into()))).collect();
        let own_chain = hedera.clone().map(|Hedera { nodes, mirror, usdc, .. }| {
            Arc::new(HederaChain { network, usdc, mirror, nodes: Some(nodes) }) as Arc<dyn Chain>
        });
        let chains = chains
            .into_iter()
            .chain(own_chain)
            .filter_map(|chain| Some((chain.network(), (chain.clone(), *floats.get(&chain.network())?))));
        let chains = Arc::new(part!(Chains { host, store, limits; home: network, floats: chains.collect() }));
        let home = hedera.clone().map(|Hedera { nodes, mirror, usdc, .. }| {
            let tracer = Arc::new(Tracer::new(host.clone(), mirror.clone(), &settings));
            Arc::new(part!(Home { host, store; nodes, mirror, tracer, token: usdc }))
        });
        let (tracer, (left, read, reading)) = (home.as_ref().map(|home| home.tracer.clone()), Default::default());
        let watched = chains.floats.keys().filter(|network| !Traits::of(**network).is_final_at_once);
        // There a payment that fails keeps its headroom for minutes. Books published ahead answer as they always have.
        let purse = watched.clone().next().filter(|_| publish.is_sealed()).map(|&network| {
            Arc::new(part!(Purse { host, chains; network, patience: limits.lookup_timeout, left, read, reading }))
        });

        let (clock, leases) =
            (Arc::new(LedgerClock::new(host.clone())), Arc::new(Leases::new(host.clone(), store.clone())));
        let pause = Arc::new(part!(Pause { store; was_on: false.into() }));
        let name =
            hedera.as_ref().map_or_else(|| json!(floats).to_string(), |hedera| hedera.topics.receipts.to_string());
        let alerts = Arc::new(
            part!(Alerts { host, store; webhook, books: format!("{network} {name}"), console: settings.public_url.clone() }),
        );
        let (started, (in_flight, reached, shown, lanes, closing, locks)) = (host.now(), Default::default());
        let (cleared, is_hurried, seen) = Default::default();
        let journal = Arc::new(
            part!(Journal { host, store, hedera, clock, vitals; publish, started, in_flight, reached, cleared, is_hurried }),
        );
        let brake = Arc::new(part!(Brake { store, clock; publish, fee_limit: limits.fees_per_day, seen }));
        let follower = hedera.clone().map(|Hedera { mirror, topics, .. }| {
            Arc::new(part!(Follower { host, store, journal, leases, pause, alerts; mirror, topics, shown }))
        });
        let crate::Limits { exposure, refusals_per_window, allowlist, routes, lookup_timeout, request_bytes, .. } =
            *limits;
        let instance = leases.instance.clone();
        let house = House {
            home: network,
            publish,
            token,
            floats: floats.clone(),
            window,
            span,
            exposure,
            refusals_per_window,
            allowlist,
            routes,
            instance,
        };
        let books = Arc::new(part!(Books { host, store, clock, journal, alerts, vitals; house, lanes }));

        let lost = Arc::new(part!(Lost { host, store, pause, alerts; publish }));
        let reconciler = Arc::new(part!(Reconciler { host, books, chains, leases, lost }));
        let watcher =
            |&network| part!(Watcher { host, store, chains, reconciler, lost; network, freed_to: None.into() });
        let watchers: Vec<Arc<_>> = watched.map(watcher).map(Arc::new).collect();
        let exporter =
            watchers.first().filter(|_| !publish.is_public()).map(|watcher| part!(Exporter { host, store, watcher }));
        let statements = Arc::new(
            part!(Statements { host, store, chains, reconciler, watchers; window, patience: limits.outcome_wait, first_seen: None.into() }),
        );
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
        let sellers =
            part!(Sellers { books, limits; schemes, outlet: outlet(sellers), trusted: settings.allow_hosts.clone() });
        let repeats = part!(Repeats { host, books, leases, replies; locks, keeps_replies: settings.keep_replies, keeper: Keeper::new(store.clone(), &limits) });
        let (outcomes, (meters, throttle)) =
            (part!(Outcomes { host, limits, books, journal, reconciler }), Default::default());
        let spender = part!(Spender { host, limits, books, journal, brake, tracer, purse, closer, pause; requests, meters, throttle, sellers, repeats, outcomes, discovery: settings.discovery.clone() });
        let till = part!(Till { host, limits, books, chains, leases, reconciler; settler: settler.zip(float), checks: Semaphore::new(PAYMENT_CHECKS) });
        let seller = part!(Seller { host, limits, books, agents; till, outlet: outlet(agents.clone()), throttle: Default::default() });
        Self {
            spender: spender.into(),
            seller: seller.into(),
            admin: part!(Admin { host, limits, books, journal, home, lost, pause; own: settings.house.clone() }).into(),
            team: part!(Team { host, books }),
            operators: part!(Operators { host, store }),
            reader: part!(Reader { host, books }),
            reporter: part!(Reporter { host, store; statements, window }),
            monitor: part!(Monitor {
                host,
                settings,
                store,
                chains,
                hedera,
                floats,
                purse,
                clock,
                pause,
                brake,
                vitals,
                alerts
            })
            .into(),
            jobs: Jobs { host, leases, vitals, alerts },
            settings,
            books,
            reconciler,
            follower,
            watchers,
            lost,
            exporter,
        }
    }

    /// A gateway that has not heard from its ledger. It answers reads, runs no jobs, and stamps and signs nothing.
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

    /// Checks that the store and the ledger belong together, then starts the background jobs.
    pub async fn start(parts: Parts, settings: Settings) -> Result<Arc<Self>, Fault> {
        let gateway = Self::open(parts, settings).await?;
        gateway.lost.check_restored().await?;
        match &gateway.follower {
            Some(follower) => gateway.catch_up_with_topics(follower).await?,
            None => gateway.catch_up_with_chain().await?,
        }
        gateway.jobs.leases.renew(gateway.books.clock.now()).await?;
        gateway.monitor.pause.is_on().await?;
        Arc::clone(&gateway.monitor.brake).watch().await?;
        gateway.start_jobs();
        Ok(gateway)
    }

    async fn catch_up_with_topics(&self, follower: &Follower) -> Result<(), Fault> {
        // This comes first, since a rebuild must find that nothing of the floats has been read.
        if follower.catch_up().await? > 0 {
            let sentence = "the topics hold messages that the database lacks, so it is lost or out of date; \
                restore it with `tab rebuild`, adding `--from gateway.db` if you are moving from that file";
            return Err(Code::StoreUnavailable.because(sentence));
        }
        // Our own clock may be ahead, and a start taken from it would skip every deposit until then.
        let now = self.books.clock.now().ledger;
        self.reconciler.chains.begin_reading(now).await?;
        for watcher in &self.watchers {
            watcher.begin(now.into()).await?;
        }
        Ok(())
    }

    /// With no topics, only the float's transfers can show that the database has lost its tail.
    async fn catch_up_with_chain(&self) -> Result<(), Fault> {
        let tip = self.monitor.watch_clocks().await?;
        for watcher in &self.watchers {
            watcher.begin(tip.into()).await?;
            watcher.catch_up(tip).await?;
        }
        // A new gateway may never be at rest again. If this fails, a job tries on.
        drop(Arc::clone(&self.reporter.statements).anchor().await);
        Ok(())
    }

    async fn check_identity(&self, binds: bool) -> Result<(), Fault> {
        let (Settings { publish, network, window, span, .. }, store) = (&self.settings, &self.books.store);
        let hedera = self.monitor.hedera.as_ref().map(|hedera| (hedera.float(), hedera.topics));
        let identity = Identity { publish: *publish, network: *network, window: *window, span: *span, hedera };
        for (name, ours) in identity.values() {
            let stored = if binds { Some(store.setting_or(name, &ours).await?) } else { store.setting(name).await? };
            stored.map_or(Ok(()), |stored| identity.check(name, &ours, &stored))?;
        }
        if binds && *publish == Publish::After {
            self.books.store.set_setting("publish", &json!(publish).to_string()).await?;
        }
        Ok(())
    }

    fn start_jobs(self: &Arc<Self>) {
        let Self { jobs, spender, monitor, .. } = &**self;
        let (each, led) = (|pause| (On::Each, pause), |pause| (On::Leader, pause));
        let window = Duration::from_secs(self.settings.window);
        jobs.repeat("heartbeat", each(SECOND), self, async |all| all.jobs.leases.renew(all.books.clock.now()).await);
        jobs.repeat("watch the pause", each(SECOND), &monitor.pause, async |pause| pause.is_on().await.map(drop));
        if let Some(follower) = &self.follower {
            self.start_hedera_jobs(follower);
            jobs.repeat("watch the balances", led(window.min(SECOND * 15)), monitor, Monitor::watch_balances);
        } else {
            jobs.repeat("watch the clocks", each(SECOND * 2), monitor, Monitor::watch_clocks_seldom);
            jobs.repeat("watch the balances", each(SELDOM), monitor, Monitor::watch_balances);
        }
        // Each chain has jobs of its own, so that a node that hangs holds up no other.
        for watcher in &self.watchers {
            let ([new, _], [last, _]) = (NEW_BLOCKS, FINAL_BLOCKS);
            jobs.repeat(watcher.network.name(), led(new), watcher, Watcher::watch_new_blocks);
            jobs.repeat("read final blocks", led(last), watcher, Watcher::watch_final_blocks);
        }
        jobs.repeat("settle", led(SECOND / 4), &spender.closer, Closer::close_due);
        jobs.repeat("deliver alerts", led(SECOND / 2), &jobs.alerts, Alerts::deliver_due);
        jobs.repeat("anchor the statements", led(SECOND * 10), &self.reporter.statements, Statements::anchor);
        jobs.repeat("purge", led(SECOND * 60), self, Self::purge);
    }

    fn start_hedera_jobs(self: &Arc<Self>, follower: &Arc<Follower>) {
        let (jobs, led) = (&self.jobs, |pause| (On::Leader, pause));
        jobs.repeat("read the float", (On::Each, SECOND), self, async |all| {
            let tip = all.monitor.watch_clocks().await?;
            if all.jobs.leases.leads() { all.reconciler.read_float(tip, Actor::Job).await } else { Ok(()) }
        });
        jobs.repeat("reconcile", led(SECOND / 2), &self.reconciler, async |part| part.reconcile_due(Actor::Job).await);
        jobs.repeat("follow the topics", led(SECOND / 20), follower, Follower::follow_topics);
        jobs.repeat("sweep the outbox", led(SECOND), &self.books.journal, Journal::sweep);
        jobs.repeat("pay out", led(SECOND / 2), &self.spender.closer, Closer::send_payouts);
        if self.monitor.brake.is_in_use() {
            jobs.repeat("watch the brake", (On::Each, SECOND), &self.monitor.brake, Brake::watch);
        }

        let (Books { store, clock, journal, alerts, .. }, Some(hedera)) = (&*self.books, &self.monitor.hedera) else {
            return;
        };
        if self.settings.publish.is_sealed() {
            let Settings { window, linger, .. } = self.settings;
            let packer = Arc::new(part!(Packer { journal, hedera; window, linger }));
            jobs.repeat("send frames", led(SECOND / 5), &packer, Packer::send_due);
            jobs.repeat("publish what was lost", led(SECOND), &packer, Packer::send_lost);
        }
        if let Some(limit) = self.settings.limits.fees_per_day {
            let fees = Arc::new(part!(Fees { store, clock, alerts, hedera; limit }));
            jobs.repeat("count the fees", led(SECOND * 2), &fees, Fees::count);
        }
    }

    /// A payment that went before its transfer was read would look like a stranger's. The ledgers' time also stops a
    /// clock that has jumped past every key's day.
    async fn purge(self: Arc<Self>) -> Result<(), Fault> {
        let mut now = self.jobs.host.now();
        if self.follower.is_some() {
            now = now.min(self.reconciler.chains.sure_to().await?);
        }
        for watcher in &self.watchers {
            now = now.min(watcher.final_to().await?);
        }
        Ok(self.spender.repeats.keeper.purge(now).await?)
    }

    /// Waits for the spends and sales in flight, even those whose callers have left, and then for their receipts.
    pub(crate) async fn drain(&self) {
        let (host, limits) = (&self.jobs.host, &self.settings.limits);
        host.poll(limits.shutdown_timeout, || async { host.is_idle().then_some(()) }).await;
        let (journal, linger) =
            (&self.books.journal, self.settings.publish == Publish::After && self.jobs.leases.leads());
        // Whichever instance takes over the jobs would send what lingers, but there may be none.
        let frames = async { linger && journal.flush_all(limits.receipt_wait).await };
        join(frames, host.poll(limits.receipt_wait, || async { journal.is_idle().then_some(()) })).await;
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
