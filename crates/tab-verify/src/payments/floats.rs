//! The transfers of the house's Hedera accounts. Several floats count as one purse.

use std::collections::BTreeMap;
use std::time::Duration;

use tab_core::{AccountId, Timestamp, TokenId, TransactionId, Usdc};
use tab_hedera::mirror::{History, Transaction};
use tab_hedera::{Mirror, MirrorError};
use tab_ledger::tab_in_memo;

use super::Transfer;
use crate::feed::Rows;
use crate::{Error, MOST_FLOATS};

pub(crate) struct Floats {
    mirror: Mirror,
    cut: Timestamp,
    histories: BTreeMap<AccountId, Rows<Transaction>>,
    /// The time of each history's next row, in the same order.
    next: Vec<Option<Timestamp>>,
    /// From when every float's history is read.
    since: Timestamp,
}

impl Floats {
    pub fn new(mirror: Mirror, cut: Timestamp) -> Self {
        Self { mirror, cut, histories: BTreeMap::new(), next: Vec::new(), since: Timestamp::EPOCH }
    }

    /// Reads an account's transactions from a time on, unless they are being read.
    pub fn watch(&mut self, float: AccountId, since: Timestamp) -> Result<(), Error> {
        if self.histories.contains_key(&float) {
            return Ok(());
        }
        if self.histories.len() == MOST_FLOATS {
            return Err(Error::TooManyFloats);
        }
        // Every kind is read, since an airdrop or a contract call can empty a float too.
        let after = Some(since - Duration::from_nanos(1));
        let which = History { after, until: Some(self.cut), successful: true, ..History::default() };
        self.histories.insert(float, Rows::new(self.mirror.history(float, which)));
        self.since = since;
        Ok(())
    }

    /// When the next transaction reached consensus.
    pub async fn next_time(&mut self) -> Result<Option<Timestamp>, MirrorError> {
        self.next.clear();
        for history in self.histories.values_mut() {
            self.next.push(history.peek().await?.map(|row| row.consensus));
        }
        Ok(self.next.iter().flatten().min().copied())
    }

    /// Takes the transaction whose time [`next_time`](Self::next_time) gave, from each history that has it.
    pub fn take(&mut self, time: Timestamp, token: TokenId) -> Option<Transfer> {
        let due = self.histories.values_mut().zip(&self.next).filter(|(_, next)| **next == Some(time));
        let row = due.fold(None, |_, (history, _)| history.take())?;
        self.transfer(&row, token)
    }

    /// Money that came in under an id before the histories start.
    pub async fn earlier_inflow(&self, id: TransactionId, token: TokenId) -> Result<Option<Transfer>, MirrorError> {
        if id.valid_start >= self.since {
            return Ok(None);
        }
        let rows = self.mirror.transactions(id).await?;
        let earlier = rows.iter().filter(|row| row.consensus < self.since);
        Ok(earlier.filter_map(|row| self.transfer(row, token)).find(|transfer| transfer.net.is_positive()))
    }

    fn transfer(&self, row: &Transaction, token: TokenId) -> Option<Transfer> {
        let mut others = row.movements(token);
        let ours = self.histories.keys().filter_map(|float| others.remove(float));
        let net = Some(ours.fold(Usdc::ZERO, Usdc::saturating_add)).filter(|net| *net != Usdc::ZERO)?;
        let facing =
            others.into_iter().map(|(party, gain)| (party.into(), if net.is_positive() { -gain } else { gain }));
        let memo = std::str::from_utf8(&row.memo).unwrap_or_default().trim();
        let submitted = row.nonce == 0 && !row.scheduled;
        let plain = submitted && row.name == "CRYPTOTRANSFER";
        Some(Transfer {
            id: row.id.into(),
            at: row.consensus,
            net,
            parties: facing.filter(|(_, amount)| amount.is_positive()).collect(),
            submitted,
            house: memo == "house",
            memo_tab: plain.then(|| tab_in_memo(&row.memo)).flatten(),
            before_books: false,
        })
    }
}
