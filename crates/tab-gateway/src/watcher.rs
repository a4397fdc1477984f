//! Following a chain whose blocks can be replaced. Its requests to the node grow with time, not with payments.
//!
//! Each block is read twice: when it is new, for debits and for outflows that no hold explains, and when it is final.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::TryStreamExt;
use tab_core::chain::{Mark, Tip, Transfer};
use tab_core::host::lock;
use tab_core::{Network, Timestamp};
use tab_ledger::Movement;
use tab_ledger::export::Float;
use tab_ledger::machine::{FREED_AFTER, PaymentRow};

use crate::store::movements::{self, Kind, Moved};
use crate::store::{Store, StoreError};
use crate::{Actor, Chains, Code, Fault, Host, Lost, Reconciler};

/// How often new blocks are read: while a payment is live, and otherwise.
pub(crate) const NEW_BLOCKS: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(15)];
/// How often final blocks are read: while a payment waits for one, and otherwise.
pub(crate) const FINAL_BLOCKS: [Duration; 2] = [Duration::from_secs(10), Duration::from_secs(60)];
/// A payment counts as live for this long after its headroom could first come back.
const LINGER: Duration = Duration::from_secs(15);
/// This many of the newest blocks are read again, since they are the ones that are most often replaced.
const OVERLAP: u64 = 3;
/// After a long downtime, progress is stored once in this many blocks.
const STRIDE: u64 = 10_000;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Pass {
    /// The new blocks that came while no gateway ran.
    AtStart,
    New,
    /// The new blocks, for somebody who waits.
    Asked,
    Final,
}

pub(crate) struct Watcher {
    pub(crate) host: Host,
    pub(crate) store: Arc<dyn Store>,
    pub(crate) chains: Arc<Chains>,
    pub(crate) reconciler: Arc<Reconciler>,
    pub(crate) lost: Arc<Lost>,
    pub(crate) network: Network,
    /// The last payment that was looked at for its headroom.
    pub(crate) freed_to: Mutex<Option<PaymentRow>>,
}

impl Watcher {
    fn cursor_name(&self, pass: Pass) -> String {
        format!("{} {} blocks read to", self.network, if pass == Pass::Final { "final" } else { "new" })
    }

    /// Notes where the float's history starts, unless the gateway has run with it before.
    pub(crate) async fn begin(&self, since: Mark) -> Result<(), Fault> {
        let (store, float) = (&self.store, Float { address: self.chains.on(self.network)?.1, since });
        store.setting_or(&format!("{}{}", floats_prefix(self.network), float.address), &json(&float)?).await?;
        for pass in [Pass::New, Pass::Final] {
            store.setting_or(&self.cursor_name(pass), &json(&since)?).await?;
        }
        Ok(())
    }

    /// Every account that the gateway has run with here. One whose key was replaced is still read.
    pub(crate) async fn floats(&self) -> Result<Vec<Float>, Fault> {
        self.store.settings(&floats_prefix(self.network)).await?.iter().map(|float| read(float)).collect()
    }

    async fn cursor(&self, pass: Pass) -> Result<Mark, Fault> {
        let missing = || Code::Internal.because("the database does not say how far the float has been read");
        read(&self.store.setting(&self.cursor_name(pass)).await?.ok_or_else(missing)?)
    }

    /// Every payment up to this time has been confirmed.
    pub(crate) async fn final_to(&self) -> Result<Timestamp, Fault> {
        Ok(self.cursor(Pass::Final).await?.at)
    }

    /// The last final block that has been read.
    pub(crate) async fn final_block(&self) -> Result<u64, Fault> {
        Ok(self.cursor(Pass::Final).await?.block.unwrap_or_default())
    }

    /// Reads what has happened since the database was last written, before anything is signed.
    pub(crate) async fn catch_up(&self, tip: Tip) -> Result<(), Fault> {
        self.read(Pass::AtStart, tip).await
    }

    /// Reads all that has moved the floats up to a block.
    pub(crate) async fn read_all(&self, tip: Tip) -> Result<(), Fault> {
        self.read(Pass::Asked, tip).await?;
        self.read_top_ups(&self.floats().await?, self.cursor(Pass::Final).await?, tip, false).await
    }

    pub(crate) async fn watch_new_blocks(self: Arc<Self>) -> Result<(), Fault> {
        self.rest(NEW_BLOCKS, self.host.now() - FREED_AFTER - LINGER).await;
        let tip = self.chains.on(self.network)?.0.tip().await?;
        let read = self.read(Pass::New, tip).await;
        let mut freed_to = lock(&self.freed_to).clone();
        let freed = self.reconciler.free_unused(self.network, tip, &mut freed_to).await;
        *lock(&self.freed_to) = freed_to;
        read.and(freed)
    }

    /// Confirms the payments that final blocks show, and then asks about each that they should have shown.
    pub(crate) async fn watch_final_blocks(self: Arc<Self>) -> Result<(), Fault> {
        self.rest(FINAL_BLOCKS, Timestamp::EPOCH).await;
        let block = self.chains.on(self.network)?.0.final_block().await?;
        self.read(Pass::Final, block).await?;
        self.reconciler.reconcile_until(self.network, block.time, block.time, Actor::Job).await
    }

    /// Makes the job's short pause up to the long one, unless some payment in doubt expires after `time`.
    async fn rest(&self, [short, long]: [Duration; 2], time: Timestamp) {
        let is_wanted = || async { self.store.has_payment_after(time).await.ok()?.then_some(()) };
        self.host.poll(long - short, is_wanted).await;
    }

    async fn read(&self, pass: Pass, end: Tip) -> Result<(), Fault> {
        let (mut after, floats) = (self.cursor(pass).await?, self.floats().await?);
        if pass != Pass::Final {
            after.block = after.block.map(|block| block.min(end.height).saturating_sub(OVERLAP));
        }
        while after.block.map_or(after.at <= end.time, |block| block < end.height) {
            let height = after.block.map_or(end.height, |block| end.height.min(block + STRIDE));
            for float in &floats {
                self.read_float(pass, (*float, &floats), after, Tip { height, ..end }).await?;
            }
            if pass == Pass::Final {
                self.read_top_ups(&floats, after, Tip { height, ..end }, true).await?;
            }
            after = Mark { at: if height == end.height { end.time } else { after.at }, block: Some(height) };
            self.store.set_setting(&self.cursor_name(pass), &json(&after)?).await?;
        }
        Ok(())
    }

    async fn read_float(
        &self,
        pass: Pass,
        (Float { address, since }, all): (Float, &[Float]),
        after: Mark,
        until: Tip,
    ) -> Result<(), Fault> {
        let ((chain, current), actor) = (
            self.chains.on(self.network)?,
            if matches!(pass, Pass::AtStart | Pass::Asked) { Actor::Caller } else { Actor::Job },
        );
        let mut pages = chain.transfers(address, after, until);
        while let Some((transfers, _)) = pages.try_next().await? {
            let strays = self
                .reconciler
                .book_page(self.network, moves(&transfers, since, all), pass == Pass::Final, actor)
                .await?;
            // Whoever has a key that was replaced must not be able to stop the gateway.
            self.lost.note(strays, |stray| address == current && (stray.is_sealed() || pass == Pass::AtStart)).await?;
        }
        Ok(())
    }

    /// Nothing waits for these but a statement, so they are not read as each block comes.
    async fn read_top_ups(&self, floats: &[Float], after: Mark, until: Tip, is_final: bool) -> Result<(), Fault> {
        for Float { address, since } in floats {
            let mut pages = self.chains.on(self.network)?.0.inflows(*address, after, until);
            while let Some((transfers, _)) = pages.try_next().await? {
                let top_up = |movement| Moved::of(&movement, Kind::TopUp);
                let top_ups = moves(&transfers, *since, floats).into_iter().map(top_up).collect();
                movements::record(&*self.store, self.network, top_ups, is_final).await?;
            }
        }
        Ok(())
    }
}

/// The name of a float's setting is this, and then its address.
pub(crate) fn floats_prefix(network: Network) -> String {
    format!("{network} float ")
}

/// What those of a float's transfers that are in its history did to all the floats together.
fn moves(transfers: &[Transfer], since: Mark, floats: &[Float]) -> Vec<Movement> {
    let is_float = |account: &_| floats.iter().any(|float| float.address == *account);
    transfers
        .iter()
        .filter(|transfer| since.precedes(transfer))
        .filter_map(|transfer| Movement::of(transfer, is_float))
        .collect()
}

fn json(value: &impl serde::Serialize) -> Result<String, Fault> {
    Ok(serde_json::to_string(value).map_err(StoreError::from)?)
}

fn read<T: serde::de::DeserializeOwned>(json: &str) -> Result<T, Fault> {
    Ok(serde_json::from_str(json).map_err(StoreError::from)?)
}
