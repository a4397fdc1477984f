//! Reading the float's transfers: deposits come in this way, and sales and payments are confirmed a page at a time.

use std::sync::Arc;

use futures_util::future::join_all;
use tab_core::{AccountId, Address, Timestamp, TokenId, Usdc};
use tab_hedera::mirror::{History, Transaction};
use tab_ledger::tab_in_memo;
use tab_x402::Resolution;

use super::For;
use crate::alerts::Event;
use crate::books::Needs;
use crate::ledger_clock::MOST_AHEAD;
use crate::store::{Payment, PaymentKey, PaymentState};
use crate::{Code, Fault, Gateway};

const CURSOR: &str = "float read to";
const LAST_SEEN: &str = "float's last transfer";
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
        for name in [LAST_SEEN, CURSOR] {
            self.parts.store.setting_or(name, &(first_message - MOST_AHEAD).to_string()).await?;
        }
        Ok(())
    }

    async fn stored_time(&self, name: &str) -> Result<Timestamp, Fault> {
        let time = self.parts.store.setting(name).await?.and_then(|time| time.parse().ok());
        time.ok_or_else(|| Code::Internal.because("the database does not say how far the float has been read"))
    }

    /// The mirror has been asked for every transfer up to this time.
    pub(crate) async fn deposits_read_to(&self) -> Result<Timestamp, Fault> {
        self.stored_time(CURSOR).await
    }

    /// Every deposit up to this time has its credit.
    ///
    /// A public mirror gives its newest block from one database and transfers from replicas, which can be behind it.
    /// So an empty answer proves nothing until the longest lag has passed, or a later transaction has shown.
    pub(crate) async fn deposits_sure_to(&self) -> Result<Timestamp, Fault> {
        let read_to = self.deposits_read_to().await?;
        Ok(self.stored_time(LAST_SEEN).await?.clamp(read_to - self.limits().replica_lag, read_to))
    }

    /// Reads up to `until`, which the mirror has reached.
    pub(crate) async fn read_float(self: &Arc<Self>, until: Timestamp, whose: For) -> Result<(), Fault> {
        let (store, read_to) = (&self.parts.store, self.deposits_read_to().await?);
        if until <= read_to {
            return Ok(());
        }
        // Every kind is read, since an airdrop or a contract call can empty a float too.
        let after = Some(self.deposits_sure_to().await?);
        let which = History { after, until: Some(until), successful: true, ..History::default() };
        let mut pages = self.parts.mirror.history(self.float(), which);
        while let Some(page) = pages.next_page().await? {
            let transfers = page.iter().filter(|row| row.net(self.settings.token, self.float()) != Usdc::ZERO);
            let ours = store.payments(transfers.clone().map(|transfer| self.key_of(transfer)).collect()).await?;
            let noted = transfers.map(|transfer| async {
                let (key, is_plain) = (self.key_of(transfer), transfer.nonce == 0 && transfer.name == "CRYPTOTRANSFER");
                match key {
                    PaymentKey::Out(_) => self.note_outflow(transfer, ours.get(&key).filter(|_| is_plain), whose).await,
                    PaymentKey::In(_) if is_plain => self.note_inflow(transfer, ours.get(&key), whose).await,
                    PaymentKey::In(_) => Ok(()),
                }
            });
            join_all(noted).await.into_iter().collect::<Result<(), Fault>>()?;
            if let Some(last) = page.last().map(|last| last.consensus) {
                store.set_setting(LAST_SEEN, &last.to_string()).await?;
                store.set_setting(CURSOR, &last.max(read_to).to_string()).await?;
            }
        }
        Ok(store.set_setting(CURSOR, &until.to_string()).await?)
    }

    fn key_of(&self, transfer: &Transaction) -> PaymentKey {
        let leaves = transfer.net(self.settings.token, self.float()).is_negative();
        if leaves { PaymentKey::Out(transfer.id.into()) } else { PaymentKey::In(transfer.id.into()) }
    }

    async fn note_outflow(
        self: &Arc<Self>,
        transfer: &Transaction,
        ours: Option<&Payment>,
        whose: For,
    ) -> Result<(), Fault> {
        let (amount, at) = (-transfer.net(self.settings.token, self.float()), transfer.consensus);
        let explained = match ours {
            Some(payment) if payment.state == PaymentState::Confirmed => true,
            // A payment has one repair at most, so one that was reversed in error is left to the operator.
            Some(payment) => {
                let booked = self.book_resolution(payment, Resolution::Paid { amount, at }, whose).await?;
                booked.state != PaymentState::Reversed
            }
            None => transfer.memo.trim_ascii() == HOUSE_MEMO,
        };
        if explained { Ok(()) } else { self.raise(Event::unexplained_outflow(transfer.id, amount)).await }
    }

    async fn note_inflow(
        self: &Arc<Self>,
        transfer: &Transaction,
        ours: Option<&Payment>,
        whose: For,
    ) -> Result<(), Fault> {
        let Some((payer, amount)) = received(transfer, self.settings.token, self.float()) else { return Ok(()) };
        let (id, at) = (transfer.id.into(), transfer.consensus);
        let needs = Needs::payment(PaymentKey::In(id)).on_behalf(whose);
        let credited = match (ours, tab_in_memo(&transfer.memo)) {
            (Some(sale), _) if sale.state == PaymentState::Confirmed => return Ok(()),
            (Some(sale), _) => self.change(sale.tab, needs, move |draft| draft.note_sale(id, (payer, amount))).await,
            (None, Some(tab)) => self.change(tab, needs, move |draft| draft.deposit(id, payer, amount, at)).await,
            (None, None) => Err(Fault::no_tab("in its memo")),
        };
        match credited {
            Err(fault) if fault.code == Code::TabNotFound => {
                let memo = String::from_utf8_lossy(&transfer.memo);
                tracing::info!(tx = %id, %amount, ?memo, "a transfer to the float names no tab, and stays with the house");
                Ok(())
            }
            credited => credited,
        }
    }
}
