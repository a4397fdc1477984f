//! A machine with a clock of its own, whose gateway is started again whenever it dies.

use std::future::pending;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use tab_core::chain::Chain;
use tab_core::host::{BoxFuture, Clock};
use tab_core::words::Publish;
use tab_core::{Timestamp, TopicId};
use tab_evm::{Deployment, EvmKey, EvmScheme, UptoScheme};
use tab_gateway::seller::{Charge, RemoteFacilitator, Settler};
use tab_gateway::store::SqliteStore;
use tab_gateway::{Gateway, Hedera, Parts, Settings};
use tab_hedera::{Client, Facilitator, HederaScheme, Mirror, MirrorOptions, Signer};
use tab_ledger::Topics;
use tab_localnet::{Localnet, NETWORK, USDC};
use tab_x402::{Scheme, Transport};
use tokio::sync::Notify;

use crate::diary::Diary;
use crate::executor::Process;
use crate::link::Link;
use crate::outside::{Base, Witness};
use crate::{World, lock};

pub(crate) const MIRROR_HOST: &str = "mirror.test";
/// A dozing machine wakes this often, which is within its lease.
const DOZE_SECONDS: u64 = 3;

/// What every gateway of one house is started with.
pub(crate) struct House {
    pub(crate) net: Arc<Localnet>,
    pub(crate) base: Option<Arc<Base>>,
    pub(crate) base_key: EvmKey,
    pub(crate) store: Mutex<Arc<SqliteStore>>,
    /// Its `publish` is the one that the house began with.
    pub(crate) settings: Settings,
    /// How a gateway that starts now publishes.
    pub(crate) publish: Mutex<Publish>,
    pub(crate) topics: Topics<TopicId>,
    /// The life that sellers ask a payment to have.
    pub(crate) payment_life: Duration,
    pub(crate) float: Signer,
    pub(crate) publisher: Signer,
    pub(crate) fee_payer: Signer,
    pub(crate) charge: Charge,
    pub(crate) diary: Arc<Mutex<Diary>>,
    /// Somebody else's facilitator, which holds the fee payer's key instead.
    pub(crate) facilitator: Option<Arc<dyn Transport>>,
    pub(crate) sellers: Arc<dyn Transport>,
    pub(crate) agents: Arc<dyn Transport>,
}

impl House {
    fn settings(&self) -> Settings {
        Settings { publish: *lock(&self.publish), ..self.settings.clone() }
    }
}

/// Where one gateway runs.
pub struct Machine {
    world: World,
    house: Arc<House>,
    state: Mutex<State>,
    switched: Notify,
}

#[derive(Default)]
struct State {
    skew_millis: i64,
    dozes: bool,
    off: bool,
    process: Option<Process>,
    gateway: Option<Arc<Gateway>>,
}

impl Machine {
    pub(crate) fn boot(world: &World, house: &Arc<House>) -> Arc<Self> {
        let (state, switched) = Default::default();
        let machine = Arc::new(Self { world: world.clone(), house: Arc::clone(house), state, switched });
        drop(world.spawn(Arc::clone(&machine).supervise()));
        machine
    }

    async fn supervise(self: Arc<Self>) {
        loop {
            while lock(&self.state).off {
                self.switched.notified().await;
            }
            let process = Process::new(&self.world);
            lock(&self.state).process = Some(process.clone());
            let ended = process.call(Arc::clone(&self).serve(process.clone())).await;
            tracing::debug!(?ended, "a gateway stopped");
            self.crash();
            self.world.wait(100..=5000).await;
        }
    }

    async fn serve(self: Arc<Self>, process: Process) -> Result<()> {
        let gateway = Gateway::start(self.parts(&process).await?, self.house.settings()).await?;
        tracing::debug!("a gateway started");
        lock(&self.state).gateway = Some(gateway);
        pending().await
    }

    async fn parts(self: &Arc<Self>, process: &Process) -> Result<Parts> {
        let House { net, store, float, fee_payer, facilitator, sellers, agents, diary, .. } = &*self.house;
        let (clock, entropy, net) =
            (Arc::clone(self), Arc::new(self.world.clone()), Link::new(self, process, net.clone()));
        let options = MirrorOptions { requests_per_second: 0, ..MirrorOptions::default() };
        let mirror = Mirror::new(&format!("http://{MIRROR_HOST}"), net.clone(), clock.clone(), options)?;
        let client = |operator: &Signer| Client::new(net.clone(), clock.clone(), entropy.clone(), operator.clone());
        let settler = match facilitator {
            None => Settler::Own(Facilitator::new(NETWORK, client(fee_payer), mirror.clone()).into()),
            Some(site) => {
                let (url, site) = ("http://facilitator.test".parse()?, Link::new(self, process, site.clone()));
                Settler::Remote(RemoteFacilitator::connect(url, site, NETWORK).await?)
            }
        };
        let (nodes, publish) = (client(float), *lock(&self.house.publish));
        let publisher =
            if self.house.publisher.account == float.account { nodes.clone() } else { client(&self.house.publisher) };
        let (mut schemes, mut chains) = (Vec::<Arc<dyn Scheme>>::new(), Vec::<Arc<dyn Chain>>::new());
        if publish.is_public() {
            schemes.push(Arc::new(HederaScheme::of(NETWORK, &nodes, vec![fee_payer.account])?));
        }
        if let Some(base) = &self.house.base {
            let scheme = EvmScheme::new(Deployment::BASE_SEPOLIA, self.house.base_key.clone());
            let scheme = if publish.is_sealed() { scheme.for_sealed_books() } else { scheme };
            let chain = Base::reader(Link::new(self, process, base.clone()), clock.clone())?;
            schemes.push(Arc::new(scheme.clone()));
            schemes.push(Arc::new(UptoScheme::new(scheme, (*chain).clone())));
            chains.push(chain);
        }
        Ok(Parts {
            hedera: publish.is_public().then_some(Hedera {
                nodes,
                publisher,
                mirror,
                usdc: USDC,
                topics: self.house.topics,
            }),
            chains,
            clock,
            entropy,
            spawner: Arc::new(process.clone()),
            store: Link::new(self, process, lock(store).clone()),
            schemes,
            sellers: Arc::new(Witness(Link::new(self, process, sellers.clone()), diary.clone())),
            agents: Link::new(self, process, agents.clone()),
            settler: Some(settler),
            webhook: None,
        })
    }

    /// Fills the house's store from the topics, as `tab rebuild` does.
    pub(crate) async fn rebuild(self: &Arc<Self>) -> Result<()> {
        let process = Process::new(&self.world);
        let rebuilt = tab_gateway::rebuild::rebuild(self.parts(&process).await?, self.house.settings()).await;
        process.kill();
        Ok(rebuilt.map(drop)?)
    }

    /// Makes a request of its gateway. There is no reply if that is down, or dies first.
    pub async fn call<T, F>(&self, request: impl FnOnce(Arc<Gateway>) -> F) -> Option<T>
    where
        T: Send + 'static,
        F: Future<Output = T> + Send + 'static,
    {
        let (process, gateway) = {
            let state = lock(&self.state);
            state.process.clone().zip(state.gateway.clone())?
        };
        process.call(request(gateway)).await
    }

    /// Whether its gateway has started.
    pub fn is_up(&self) -> bool {
        lock(&self.state).gateway.is_some()
    }

    /// Kills its gateway.
    pub fn crash(&self) {
        let mut state = lock(&self.state);
        state.gateway = None;
        state.process.take().inspect(Process::kill);
    }

    /// Kills its gateway and starts no other, or lets it start again.
    pub fn set_off(&self, off: bool) {
        lock(&self.state).off = off;
        self.switched.notify_one();
        if off {
            self.crash();
        }
    }

    /// Sets its clock this far ahead of the ledger's, or behind if negative.
    pub fn set_skew(&self, millis: i64) {
        tracing::debug!(millis, "a clock is set");
        lock(&self.state).skew_millis = millis;
    }

    pub(crate) fn jump(&self) {
        let most = self.world.pick([4_000, 4_000, 40_000, 40_000, 400_000, 400_000_000]);
        self.set_skew(self.world.roll(|dice| dice.i64(-most..=most)));
    }

    /// While it dozes its timers fire late and together, which makes a long wait cheap to simulate.
    pub fn set_dozing(&self, dozes: bool) {
        lock(&self.state).dozes = dozes;
    }
}

impl Clock for Machine {
    fn now(&self) -> Timestamp {
        let skew = lock(&self.state).skew_millis * 1_000_000;
        Timestamp::from_nanos(self.world.now().as_nanos().saturating_add_signed(skew))
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        let due = self.world.now() + duration;
        let dozes = lock(&self.state).dozes && !duration.is_zero();
        self.world.sleep_until(if dozes {
            Timestamp::from_secs((due.secs() + 1).next_multiple_of(DOZE_SECONDS))
        } else {
            due
        })
    }
}
