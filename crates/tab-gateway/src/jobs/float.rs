//! Reading the float's transfers: deposits come in this way, and payments are confirmed a page at a time.

use std::sync::Arc;

use futures_util::future::join_all;
use tab_core::{AccountId, Address, Timestamp, TokenId, Usdc};
use tab_hedera::mirror::{History, Transaction};
use tab_x402::Resolution;

use super::For;
use crate::alerts::Event;
use crate::books::Needs;
use crate::ledger_clock::MOST_AHEAD;
use crate::store::{Payment, PaymentKey};
use crate::{Code, Fault, Gateway};

const CURSOR: &str = "float read to";
/// Marks the operator's own transfers out of the float.
const HOUSE_MEMO: &[u8] = b"house";

/// Who paid the float in a transaction, and how much reached it.
pub(crate) fn received(transaction: &Transaction, token: TokenId, float: AccountId) -> Option<(Address, Usdc)> {
    let movements = transaction.movements(token);
    let amount = movements.get(&float).copied().filter(|amount| amount.is_positive())?;
    let (payer, _) = movements.into_iter().filter(|(_, net)| net.is_negative()).min_by_key(|(_, net)| *net)?;
    Some((payer.into(), amount))
}

impl Gateway {
    /// On a new database, skips the transfers from before `first_message`.
    pub(crate) async fn begin_reading_float(&self, first_message: Timestamp) -> Result<(), Fault> {
        Ok(self.parts.store.setting_or(CURSOR, &(first_message - MOST_AHEAD).to_string()).await.map(drop)?)
    }

    /// Every deposit up to this time has its credit.
    pub(crate) async fn deposits_read_to(&self) -> Result<Timestamp, Fault> {
        let cursor = self.parts.store.setting(CURSOR).await?.and_then(|time| time.parse().ok());
        cursor.ok_or_else(|| Code::Internal.because("the database does not say how far the float has been read"))
    }

    /// Reads up to `until`, which the mirror has reached.
    pub(crate) async fn read_float(self: &Arc<Self>, until: Timestamp, whose: For) -> Result<(), Fault> {
        let (store, after) = (&self.parts.store, self.deposits_read_to().await?);
        if until <= after {
            return Ok(());
        }
        let which = History {
            after: Some(after),
            until: Some(until),
            successful: true,
            transfers_only: true,
            newest_first: false,
        };
        let mut pages = self.parts.mirror.history(self.float(), which);
        while let Some(page) = pages.next_page().await? {
            let keys = page.iter().map(|transfer| PaymentKey::Out(transfer.id.into())).collect();
            let ours = store.payments(keys).await?;
            let transfers = page.iter().filter(|transfer| transfer.nonce == 0);
            let noted =
                transfers.map(|transfer| self.note(transfer, ours.get(&PaymentKey::Out(transfer.id.into())), whose));
            join_all(noted).await.into_iter().collect::<Result<(), Fault>>()?;
            if let Some(last) = page.last() {
                store.set_setting(CURSOR, &last.consensus.to_string()).await?;
            }
        }
        Ok(store.set_setting(CURSOR, &until.to_string()).await?)
    }

    async fn note(self: &Arc<Self>, transfer: &Transaction, ours: Option<&Payment>, whose: For) -> Result<(), Fault> {
        let (token, id, at) = (self.settings.token, transfer.id, transfer.consensus);
        let amount = -transfer.net(token, self.float());
        if amount.is_positive() {
            match ours {
                Some(payment) if payment.check_at().is_some() => {
                    self.book_resolution(payment, Resolution::Paid { amount, at }, whose).await?;
                }
                None if transfer.memo.trim_ascii() != HOUSE_MEMO => {
                    self.raise(Event::unexplained_outflow(id, amount)).await?;
                }
                _ => {}
            }
            return Ok(());
        }
        let tab = std::str::from_utf8(&transfer.memo).ok().and_then(|memo| memo.parse().ok());
        let Some((tab, (payer, amount))) = tab.zip(received(transfer, token, self.float())) else { return Ok(()) };
        let needs = Needs::payment(PaymentKey::In(id.into())).on_behalf(whose);
        match self.change(tab, needs, move |draft| draft.deposit(id.into(), payer, amount, at)).await {
            Err(fault) if fault.code == Code::TabNotFound => {
                tracing::warn!(tx = %id, %amount, %tab, "a transfer to the float names no tab, and stays with the house");
                Ok(())
            }
            credited => credited,
        }
    }
}
