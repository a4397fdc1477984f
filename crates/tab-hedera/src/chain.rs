//! Hedera's USDC transfers, through a mirror node.

use async_trait::async_trait;
use futures_util::StreamExt;
use futures_util::stream::{BoxStream, try_unfold};
use tab_core::chain::{Chain, ChainError, Mark, Page, Ticket, Tip, Transfer};
use tab_core::{AccountId, Address, Network, PaymentId, Timestamp, TokenId, Usdc};

use crate::mirror::{History, Transaction};
use crate::{Client, Mirror, MirrorError};

/// One Hedera network.
#[derive(Clone)]
pub struct HederaChain {
    /// Which.
    pub network: Network,
    /// Its USDC.
    pub usdc: TokenId,
    /// Its mirror node.
    pub mirror: Mirror,
    /// Its consensus nodes, to ask for receipts.
    pub nodes: Option<Client>,
}

impl From<MirrorError> for ChainError {
    fn from(error: MirrorError) -> Self {
        Self(error.to_string())
    }
}

fn account(address: Address) -> Result<AccountId, ChainError> {
    address.hedera().ok_or_else(|| ChainError(format!("{address} is not a Hedera account")))
}

impl Transaction {
    /// What it did with a token.
    pub fn transfer(self, token: TokenId) -> Transfer {
        let gains = self.movements(token).into_iter().map(|(account, gain)| (account.into(), gain)).collect();
        let (is_signed, is_plain) =
            (self.nonce == 0 && !self.scheduled, self.nonce == 0 && self.name == "CRYPTOTRANSFER");
        Transfer {
            id: self.id.into(),
            at: self.consensus,
            height: 0,
            hash: None,
            gains,
            is_signed,
            is_plain,
            is_drawn: false,
            memo: self.memo,
        }
    }
}

#[async_trait]
impl Chain for HederaChain {
    fn network(&self) -> Network {
        self.network
    }

    async fn tip(&self) -> Result<Tip, ChainError> {
        Ok(self.mirror.tip().await?)
    }

    /// Every kind of transaction is read, since an airdrop or a contract call can empty a float too.
    fn transfers(&self, of: Address, after: Mark, until: Tip) -> BoxStream<'static, Result<Page, ChainError>> {
        let which = History { after: Some(after.at), until: Some(until.time), successful: true, ..History::default() };
        let (pages, usdc) = (account(of).map(|account| self.mirror.history(account, which)), self.usdc);
        try_unfold(pages, move |pages| async move {
            let mut pages = pages?;
            let Some(rows) = pages.next_page().await? else { return Ok(None) };
            let reached = rows.last().map(|row| row.consensus);
            let moved = rows.into_iter().filter(|row| !row.token_transfers.is_empty());
            Ok(Some(((moved.map(|row| row.transfer(usdc)).collect(), reached), Ok(pages))))
        })
        .boxed()
    }

    async fn find(&self, _: Address, ticket: &Ticket) -> Result<(Option<Transfer>, Timestamp), ChainError> {
        let id = ticket.id.hedera().filter(|_| ticket.network == self.network);
        let id = id.ok_or_else(|| ChainError(format!("payment {} is not on {}", ticket.id, self.network)))?;
        let lookup = self.mirror.lookup(id).await?;
        Ok((lookup.success.map(|row| row.transfer(self.usdc)), lookup.clock))
    }

    async fn has_succeeded(&self, id: PaymentId) -> Option<bool> {
        self.nodes.as_ref()?.has_succeeded(id.hedera()?).await
    }

    async fn balance(&self, of: Address) -> Result<Usdc, ChainError> {
        Ok(self.mirror.token(account(of)?, self.usdc).await?.map(|held| held.balance).unwrap_or_default())
    }
}
