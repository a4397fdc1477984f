//! The two controls over all tabs at once: the pause, and the limit on exposure.
//!
//! The store enforces both, inside the append that lets money out. A draft assumes that neither is in the way, so a
//! spend pays for no extra read; if the store says otherwise, the draft is made again with what it said.

use std::sync::atomic::Ordering::Relaxed;

use tab_core::Usdc;
use tab_ledger::Body;

use crate::store::{Gate, PAUSED};
use crate::{Code, Fault, Gateway};

/// What the store has said of the house, and what a draft needs of it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct House {
    pub(crate) paused: bool,
    /// The exposure of all other tabs.
    pub(crate) elsewhere: Usdc,
    pub(crate) gate: Option<Gate>,
}

fn paused() -> Fault {
    Code::GatewayPaused.because("the operator has paused the gateway, so nothing was paid; try again once it resumes")
}

impl House {
    /// Fails if a new message would let out money that the house cannot allow. `exposure` is the tab's, before it.
    pub(crate) fn admit(&mut self, body: &Body, exposure: Usdc, limit: Option<Usdc>) -> Result<(), Fault> {
        let most_elsewhere = match body {
            Body::Hold(hold) => self.room(exposure.saturating_add(hold.amt), limit)?,
            Body::Settlement(settlement) if settlement.tx.is_some() => self.room(exposure, None)?,
            _ => return Ok(()),
        };
        let gate = self.gate.get_or_insert_default();
        gate.most_elsewhere = gate.most_elsewhere.into_iter().chain(most_elsewhere).min();
        Ok(())
    }

    /// What the limit leaves for the other tabs, if this one has `exposure`.
    fn room(&self, exposure: Usdc, limit: Option<Usdc>) -> Result<Option<Usdc>, Fault> {
        match limit.map(|limit| limit.saturating_sub(exposure)) {
            _ if self.paused => Err(paused()),
            Some(room) if room < self.elsewhere => Err(Code::ExposureLimit.because(
                "all tabs together have reached the house's limit, so nothing was paid; try again once debts are repaid",
            )),
            room => Ok(room),
        }
    }
}

impl Gateway {
    /// Stops or restarts spends and settlements, on every instance. Payments that are already held go on.
    pub async fn set_paused(&self, paused: bool) -> Result<(), Fault> {
        self.parts.store.set_setting(PAUSED, &paused.to_string()).await?;
        self.note_pause(paused);
        Ok(())
    }

    /// Asks the store.
    pub(crate) async fn is_paused(&self) -> Result<bool, Fault> {
        let paused = self.parts.store.setting(PAUSED).await?.is_some_and(|value| value == "true");
        self.note_pause(paused);
        Ok(paused)
    }

    fn note_pause(&self, paused: bool) {
        match (self.was_paused.swap(paused, Relaxed), paused) {
            (false, true) => tracing::warn!("paused: no spend and no settlement until `tab resume`"),
            (true, false) => tracing::info!("resumed"),
            _ => {}
        }
    }

    /// Spares work that the store would refuse. It reads nothing unless the gateway was paused when last seen.
    pub(crate) async fn check_not_paused(&self) -> Result<(), Fault> {
        if self.was_paused.load(Relaxed) && self.is_paused().await? { Err(paused()) } else { Ok(()) }
    }

    /// Fails as a hold of `price` would fail now.
    pub(crate) async fn check_room(&self, price: Usdc) -> Result<(), Fault> {
        let limit = self.limits().exposure;
        let elsewhere = if limit.is_some() { self.parts.store.totals().await?.exposure } else { Usdc::ZERO };
        House { paused: self.is_paused().await?, elsewhere, gate: None }.room(price, limit).map(drop)
    }
}
