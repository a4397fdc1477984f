//! One seed's run: a house, some tabs, and half a minute of work among faults.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind, set_hook, take_hook};
use std::sync::{Arc, Once};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use futures_util::future::{join, join_all};
use tab_core::host::{Clock, within};
use tab_core::words::{Publish, Sellers};
use tab_core::{AccountId, Address, EvmAddress, TabId, Usdc};
use tab_gateway::Limits;
use tab_gateway::admin::TermsChange;
use tab_gateway::seller::Charge;
use tab_gateway::store::{PAUSED, Store};
use tab_hedera::Signer;
use tab_localnet::FAUCET;

use crate::{Audit, Backup, Conduct, Failure, Fault, Meter, Order, Rig, Setup, Told, World, lock};

const SECOND: Duration = Duration::from_secs(1);
/// No request takes this long once faults have stopped.
const REQUESTS_END_WITHIN: Duration = Duration::from_secs(600);

/// What a seed gave.
#[derive(Debug, Default)]
pub struct Outcome {
    /// What was published, and what is wrong with it.
    pub audit: Audit,
    /// How often each fault struck.
    pub struck: BTreeMap<Fault, u64>,
}

/// Runs the storm that a new world's seed gives, lets it come to rest, and audits it.
pub fn run(world: &World) -> Outcome {
    // A gateway survives the panic of a job, so only the hook sees every one.
    static HOOK: Once = Once::new();
    thread_local!(static PANICKED: Cell<bool> = const { Cell::new(false) });
    HOOK.call_once(|| {
        let usual = take_hook();
        set_hook(Box::new(move |panic| {
            PANICKED.set(true);
            usual(panic);
        }));
    });
    let ran = catch_unwind(AssertUnwindSafe(|| world.run(storm(world)))).ok();
    let panicked = PANICKED.take();
    let audit = ran.filter(|_| !panicked).unwrap_or_else(|| Err(anyhow!("it panicked"))).unwrap_or_else(|error| {
        let failures = vec![Failure { check: "comes_to_rest", detail: format!("{error:#}") }];
        Audit { failures, ..Audit::default() }
    });
    Outcome { audit, struck: world.struck() }
}

fn cents(cents: i64) -> Usdc {
    Usdc::from_micro(cents * 10_000)
}

async fn storm(world: &World) -> Result<Audit> {
    let storm = Storm::gather(world).await?;
    let (rig, seconds) = (&storm.rig, world.roll(|dice| dice.u64(10..=40)));
    // Each run has only some of the faults, since one that is always there hides what the others do.
    let (odds, force) = (world.pick([1, 2, 3, 6]), world.pick([1, 1, 2, 4]));
    for (fault, usual) in Fault::ALL.iter().filter(|_| world.one_in(odds)) {
        world.set_rate(*fault, usual * force);
    }
    let work = join_all((0..world.roll(|dice| dice.u32(6..=40))).map(|_| async {
        world.wait(0..=seconds * 1000).await;
        storm.act().await.inspect_err(|error| tracing::debug!(%error, "an action failed"))
    }));
    let limit = Duration::from_secs(seconds) + REQUESTS_END_WITHIN;
    let (raged, worked) = join(storm.rage(seconds), within(world, limit, work)).await;
    raged.and(worked.context("a request never ends"))?;
    rig.store().set_setting(PAUSED, "false").await?;
    rig.rest().await?;
    if rig.is_sealed() {
        rig.recover().await?;
    }

    let keyed = |number: &usize| {
        let diary = lock(&rig.diary);
        diary.orders.get(*number).is_some_and(|story| {
            let is_locked_out = story.key.and_then(|key| diary.keys.get(key)).is_some_and(|key| key.may_be_gone);
            !is_locked_out && story.order.keyed && !story.signed.is_empty() && !story.is_forgotten && !story.is_by_sdk
        })
    };
    let orders = lock(&rig.diary).orders.len();
    let repeats = join_all((0..orders).filter(keyed).map(|number| rig.spend(number)));
    let repeats = within(world, REQUESTS_END_WITHIN, repeats).await.context("a repeat never ends")?;
    rig.return_unserved().await?;
    storm.fund_payouts().await?;
    if !rig.is_private() && world.one_in(8) {
        rig.lose_store().await?;
        rig.rest().await?;
        rig.recover().await?;
    }
    let mut audit = rig.audit().await?;
    for told in repeats {
        let is_final = matches!(told, Told::Paid(..) | Told::Free | Told::Fault(tab_gateway::Code::NotPaid));
        audit.require(is_final, "key_gives_result", || format!("at rest, the key of a signed payment gives {told:?}"));
    }
    Ok(audit)
}

struct Storm {
    rig: Arc<Rig>,
    /// The last may be opened only in the storm, or never.
    tabs: Vec<Signer>,
    /// The same goes for these. Private books have no other tabs.
    handles: Vec<TabId>,
    /// One that the tabs list, one that they do not, and one that the first tab funded.
    sellers: [Address; 3],
    /// On Base, one that the tabs list and one that they do not. Without Base they are the first two again.
    sellers_on_base: [Address; 2],
    buyers: [Signer; 2],
    price: Usdc,
    consensus: Duration,
}

impl Storm {
    async fn gather(world: &World) -> Result<Self> {
        let publish = world.pick([Publish::Ahead, Publish::Ahead, Publish::After, Publish::After, Publish::Never]);
        let is_private = !publish.is_public();
        let depth = world.pick([4, 20, 150]);
        let setup = Setup {
            publish,
            linger: SECOND * world.pick([0, 2, 10, 30]),
            has_publisher: world.one_in(2),
            gateways: world.pick([1, 2]),
            window: world.pick([3, 5, 10]),
            span: world.pick([2, 4, 288]),
            float: cents(world.pick([15, 10_000, 10_000])),
            payment_life: world.pick([20, 20, 30, if publish.is_sealed() { 300 } else { 20 }]),
            charge: world.pick([Charge::First, Charge::First, Charge::OnSuccess]),
            remote_facilitator: world.one_in(3),
            first_skew: world.pick([0, 0, 0, 0, -7_200_000, 7_200_000]),
            base_depth: (is_private || world.one_in(2)).then_some(depth),
            limits: Limits {
                refusals_per_window: world.pick([1, 20]),
                replica_lag: world.pick([SECOND * 10, SECOND * 10, Limits::LONGEST_REPLICA_LAG]),
                exposure: world.one_in(5).then(|| cents(15)),
                ..Setup::default().limits
            },
        };
        tracing::debug!(?setup);
        let rig = Rig::new(world, setup).await?;
        let teller = &rig.teller;
        let (patron, mut tabs) = (teller.account(Usdc::ZERO).await?, vec![teller.account(Usdc::ZERO).await?]);
        for _ in 0..world.pick([0, 1, 1, 2]) {
            let funder = world.pick([tabs.first(), None, None]).unwrap_or(&patron);
            tabs.push(teller.child_of(funder).await?);
        }
        let crony = teller.child_of(tabs.first().context("no tab")?).await?;
        let sellers = [teller.account(Usdc::ZERO).await?.account, FAUCET, crony.account].map(Address::from);
        let on_base = rig.house.base.as_ref().map(|_| [1, 2].map(|byte| EvmAddress([byte; 20]).into()));
        let sellers_on_base = on_base.unwrap_or([sellers[0], sellers[1]]);
        let buyers = [teller.account(cents(1000)).await?, teller.account(cents(world.pick([30, 1000]))).await?];
        // A buyer that pays nobody else counts for nothing.
        teller.transfer(&buyers[0], FAUCET, cents(1), "").await?;

        let (price, consensus) = (cents(world.pick([2, 20, 150])), world.millis(0..=world.pick([50, 1000, 3000])));
        let count = if is_private { world.pick([1, 2, 3]) } else { world.pick([0, 0, 1]) };
        let handles =
            ["research", "ops", "r2-d2"].iter().take(count).map(|handle| handle.parse()).collect::<Result<_, _>>()?;
        let storm = Self { rig, tabs, handles, sellers, sellers_on_base, buyers, price, consensus };
        let (accounts, open) =
            (storm.tabs.iter().filter(|_| !is_private).map(|tab| tab.account.into()), world.pick([1, 2, 3]));
        for tab in accounts.take(open).chain(storm.handles.iter().copied().take(open)) {
            storm.open(tab).await?;
        }
        storm.rig.set_pace(consensus, world.millis(0..=world.pick([2000, 2000, 2000, 60_000])));
        Ok(storm)
    }

    fn terms(&self, tab: TabId) -> TermsChange {
        let world = &self.rig.world;
        let sometimes = |choices| world.one_in(3).then(|| cents(world.pick(choices)));
        let on_credit = TermsChange {
            window_cap: sometimes([6, 12]),
            floor: sometimes([6, 50]),
            keep: sometimes([world.pick([0, 3]), 30]),
            grace: Some(world.pick([1, 2, 3, 12, 288])),
            sellers: world.pick([None, Some(Sellers::Any), Some(Sellers::Listed)]),
            allow: BTreeSet::from([self.sellers[0], self.sellers_on_base[0]]).into_iter().collect(),
            no_allowance: world.one_in(6),
            ask_up_to: world.one_in(2).then(|| cents(world.pick([0, 6, 6, 20]))),
            ask_strangers: world.pick([None, Some(true), Some(false)]),
            ..TermsChange::default()
        };
        if !tab.is_handle() && !world.one_in(4) {
            return on_credit;
        }
        let (allowance, every_seconds) =
            (Some(cents(world.pick([5, 12, 60]))), world.pick([Some(10), Some(13), Some(3600), None]));
        let (every_month, keep) = (every_seconds.is_none(), on_credit.keep.filter(|_| !tab.is_handle()));
        TermsChange {
            allowance,
            every_seconds,
            every_month,
            keep,
            no_allowance: false,
            floor: None,
            grace: None,
            ..on_credit
        }
    }

    async fn open(&self, tab: TabId) -> Result<()> {
        self.rig.open(tab, TermsChange { no_allowance: false, ..self.terms(tab) }).await?;
        for _ in 0..self.rig.world.pick([0, 1, 2]) {
            self.rig.add_key(tab).await?;
        }
        let Some(account) = tab.account() else { return Ok(()) };
        self.rig.offer(account, self.price).await.map(drop)
    }

    /// Restores the last backup, if the fault strikes, and sometimes makes another.
    async fn back_up_or_restore(&self, last: &mut Option<Backup>) {
        let (rig, world) = (&self.rig, &self.rig.world);
        if let Some(backup) = last.take_if(|_| rig.is_private() && world.strikes(Fault::Restore)) {
            rig.restore(backup);
        } else if last.is_none() || world.one_in(12) {
            *last = rig.back_up(world.one_in(2)).await.ok();
        }
    }

    /// Gives the faults that last a while their chances, then ends them all.
    async fn rage(&self, seconds: u64) -> Result<()> {
        let (rig, world) = (&self.rig, &self.rig.world);
        let (mut outages, mut backup) = (BTreeMap::new(), None);
        let began = rig.house.settings.publish;
        let moves_at = (began == Publish::Ahead && world.one_in(3)).then(|| world.roll(|dice| dice.u64(..seconds)));
        for second in 0..seconds {
            world.sleep(SECOND).await;
            let Some(machine) = world.roll(|dice| dice.choice(&rig.machines)) else { break };
            if world.strikes(Fault::Crash) {
                machine.crash();
            }
            if moves_at == Some(second) {
                rig.restart_with(Publish::After);
            }
            if rig.is_sealed() {
                self.back_up_or_restore(&mut backup).await;
            }
            if world.strikes(Fault::ClockJump) {
                machine.jump();
            }
            if world.one_in(6) {
                machine.set_skew(0);
            }
            if world.strikes(Fault::MirrorLag) {
                rig.set_pace(self.consensus, world.millis(0..=40_000));
            }
            if world.strikes(Fault::ReplicasStall) {
                world.stall_replicas(rig.house.settings.limits.replica_lag / world.pick([1, 1, 2]), world.one_in(2));
            }
            for (outage, fault) in [
                (Fault::MirrorOutage, Fault::MirrorError),
                (Fault::NodeOutage, Fault::NodeDown),
                (Fault::EvmNodeOutage, Fault::EvmNodeError),
                (Fault::StoreOutage, Fault::StoreFails),
            ] {
                match outages.remove(&fault) {
                    Some((until, usual)) if until <= second => _ = world.set_rate(fault, usual),
                    Some(going) => _ = outages.insert(fault, going),
                    None if world.strikes(outage) => {
                        outages
                            .insert(fault, (second + world.roll(|dice| dice.u64(2..=30)), world.set_rate(fault, 1000)));
                    }
                    None => {}
                }
            }
        }
        if began == Publish::After && world.one_in(3) {
            rig.lose_tail(backup.filter(|_| world.one_in(2))).await?;
        }
        // In some runs the storm ends in a long downtime, after which every hold has lapsed unseen.
        if world.one_in(8) {
            rig.machines.iter().for_each(|machine| machine.set_off(true));
            world.wait(30_000..=400_000).await;
        }
        rig.calm();
        Ok(())
    }

    /// The owners make their accounts ready, and the operator leaves the float just what the tabs are owed.
    async fn fund_payouts(&self) -> Result<()> {
        let (teller, float, surpluses) = (&self.rig.teller, self.rig.float(), self.rig.surpluses().await?);
        if surpluses.is_empty() {
            return Ok(());
        }
        for owner in &self.tabs {
            // Most are associated already.
            drop(teller.associate(owner).await);
        }
        let owed = surpluses.iter().fold(Usdc::ZERO, |sum, (_, surplus)| sum.saturating_add(*surplus));
        let spare = teller.balance(float.account).await?.saturating_sub(owed);
        if spare.is_positive() {
            teller.transfer(float, FAUCET, spare, "house").await?;
        } else if spare.is_negative() {
            teller.give(float.account, -spare, "").await?;
        }
        self.rig.rest().await
    }

    /// One thing that an agent, a buyer or the operator does.
    async fn act(&self) -> Result<()> {
        let (rig, world) = (&self.rig, &self.rig.world);
        let (owner, float) = (self.some_tab()?, rig.float());
        let handle = world.roll(|dice| dice.choice(&self.handles)).filter(|_| rig.is_private() || world.one_in(3));
        let tab = handle.copied().unwrap_or(owner.account.into());
        match world.roll(|dice| dice.u32(..100)) {
            0..34 => self.order(tab).await,
            34..39 => self.plead(tab).await,
            39..41 => rig.decide_approvals().await?,
            41 => rig.add_key(tab).await?,
            42 => rig.revoke_key().await?,
            43..45 => {
                rig.call(async |gateway| gateway.admin.set_paused(true).await).await;
                world.wait(0..=8000).await;
                rig.call(async |gateway| gateway.admin.set_paused(false).await).await;
            }
            45..48 => _ = join_all((0..5).map(|_| self.order(tab))).await,
            48..50 => self.press(tab).await,
            50..70 if rig.is_private() => self.order(tab).await,
            70..82 | 94.. if rig.is_private() => _ = rig.book_lost().await?,
            50..72 => self.buy(owner.account).await?,
            72..82 => rig.deposit(owner.account, cents(world.pick([1, 5, 30]))).await?,
            82..86 => self.open(tab).await?,
            86..91 => {
                let terms = self.terms(tab);
                rig.call(async move |gateway| gateway.admin.set_terms(tab, terms).await).await.transpose()?;
            }
            91..94 => {
                let frozen = world.one_in(2);
                rig.call(async move |gateway| gateway.admin.set_frozen(tab, frozen).await).await.transpose()?;
            }
            94..96 => rig.teller.associate(owner).await?,
            _ => rig.teller.transfer(float, FAUCET, rig.teller.balance(float.account).await?, "house").await?,
        }
        Ok(())
    }

    fn some_tab(&self) -> Result<&Signer> {
        let world = &self.rig.world;
        world.pick([self.tabs.first(), world.roll(|dice| dice.choice(&self.tabs))]).context("no tab")
    }

    /// An order with a key is made several times: at once, soon after, and much later.
    async fn order(&self, tab: TabId) {
        let (world, [listed, stranger, crony]) = (&self.rig.world, self.sellers);
        let on_base = self.rig.is_private() || !world.one_in(3);
        let [listed, stranger] = if on_base { self.sellers_on_base } else { [listed, stranger] };
        let order = Order {
            tab,
            seller: world.pick([listed, listed, listed, listed, listed, stranger, stranger, crony]),
            items: world.pick([1, 10, 25, 25, 25, 25, 26]),
            conduct: world.pick([Conduct::Honest, world.pick(Conduct::ALL)]),
            keyed: !world.one_in(3),
        };
        let number = self.rig.place_in_team(order);
        if order.seller.evm().is_some() && world.one_in(2) {
            let takes = world.pick([0, 1, 40, 40, 100]);
            // Only books that are published ahead cannot lose their tail, whose batches another's hold could account for.
            let is_batched = self.rig.house.settings.publish == Publish::Ahead && world.one_in(4);
            self.rig.meter(number, Meter { takes, says: world.pick([takes, takes, 0, 20, 100]), is_batched });
        }
        if world.one_in(3) {
            return self.rig.call_by_sdk(number).await;
        }
        self.repeatedly(if order.keyed { world.pick([1, 2, 3]) } else { 1 }, || self.rig.spend(number)).await;
    }

    /// Asks for what needs an approval, and repeats that several times while a person decides.
    async fn plead(&self, tab: TabId) {
        let (rig, [listed, stranger]) = (&self.rig, self.sellers_on_base);
        let (seller, items) = rig.world.pick([(listed, 26), (listed, 26), (stranger, 10), (stranger, 26)]);
        let number = rig.place_in_team(Order { tab, seller, items, conduct: Conduct::Honest, keyed: false });
        lock(&rig.diary).orders.get_mut(number).into_iter().for_each(|story| story.is_repeated = true);
        let person = async {
            rig.world.wait(0..=4000).await;
            drop(rig.decide_approvals().await);
            self.repeatedly(4, || rig.spend(number)).await
        };
        join(rig.spend(number), person).await;
    }

    /// Takes a tab to its ceiling with payments in doubt, and asks for more just as their holds lapse.
    async fn press(&self, tab: TabId) {
        let (rig, seller) = (&self.rig, self.rig.world.pick([self.sellers[0], self.sellers_on_base[0]]));
        let spend = || rig.spend(rig.place(Order { tab, seller, items: 25, conduct: Conduct::Denies, keyed: false }));
        rig.set_pace(self.consensus, SECOND * 60);
        let more = async {
            rig.world.wait(30_000..=33_000).await;
            spend().await
        };
        join(join_all((0..5).map(|_| spend())), more).await;
        rig.set_pace(self.consensus, Duration::ZERO);
    }

    /// One payment is presented several times, and not always to one tab. Its memo may make it look like a deposit.
    async fn buy(&self, tab: AccountId) -> Result<()> {
        let (rig, world) = (&self.rig, &self.rig.world);
        let memo = if world.one_in(3) { self.some_tab()?.account.to_string() } else { String::new() };
        let payment =
            rig.payment(world.pick([&self.buyers[0], &self.buyers[0], &self.buyers[1]]), self.price, &memo)?;
        let present = || async { rig.buy(world.pick([tab, tab, self.some_tab()?.account]), payment.clone()).await };
        self.repeatedly(world.pick([1, 1, 2, 4]), present).await.into_iter().try_for_each(|bought| bought.map(drop))
    }

    async fn repeatedly<T, F: Future<Output = T>>(&self, times: u32, request: impl Fn() -> F) -> Vec<T> {
        let (world, request) = (&self.rig.world, &request);
        join_all((0..times).map(|nth| async move {
            world.wait(0..=if nth == 0 { 0 } else { world.pick([0, 20, 3000, 30_000]) }).await;
            request().await
        }))
        .await
    }
}
