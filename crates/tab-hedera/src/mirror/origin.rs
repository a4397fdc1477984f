//! When an account was created, and who funded it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use tab_core::{AccountId, Timestamp};

use super::{Mirror, MirrorError, Pager, Transaction};

/// Staking rewards come out of this account, in whichever transaction next touches the staker.
const REWARD_POOL: AccountId = AccountId::new(800);

/// Where an account came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin {
    /// When it was created.
    pub born: Timestamp,
    /// Who funded its creation, if the ledger shows that.
    pub funder: Option<AccountId>,
    /// The funder shows only in a child transaction, as when a contract sent the money.
    pub funded_in_child: bool,
}

impl Mirror {
    /// An account's origin, or `None` if the mirror knows neither the account nor its age.
    pub async fn origin(&self, account: AccountId) -> Result<Option<Origin>, MirrorError> {
        let Some(born) = self.account(account).await?.and_then(|account| account.created) else { return Ok(None) };
        // A list by account is unreliable for a new account. A list by time is exact.
        let rows = Pager::<Transaction>::new(self, "transactions", &format!("timestamp={born}")).next_page().await?;
        let creation = rows.into_iter().flatten().find(|row| row.consensus == born && row.succeeded());
        let funding = match creation {
            // An account that a payment created is that payment's child. The money moved in the parent or,
            // if it went through the EVM, in another child.
            Some(child) if child.nonce > 0 => {
                let family = self.transactions(child.id).await?.into_iter();
                let family = family.filter(|row| row.scheduled == child.scheduled && row.succeeded());
                family.filter_map(|row| Some((row.nonce, sender(&row, account)?))).min()
            }
            Some(creation) => Some((0, sender(&creation, account).unwrap_or(creation.id.payer))),
            None => None,
        };
        let funded_in_child = funding.is_some_and(|(nonce, _)| nonce > 0);
        Ok(Some(Origin { born, funder: funding.map(|(_, funder)| funder), funded_in_child }))
    }
}

/// Who gave the most of what `account` received.
fn sender(transaction: &Transaction, account: AccountId) -> Option<AccountId> {
    let tokens = transaction.token_transfers.iter();
    let received = tokens.filter(|transfer| transfer.account == Some(account) && transfer.amount > 0);
    if let Some(token) = received.filter_map(|transfer| transfer.token).next() {
        let movements = transaction.movements(token).into_iter();
        return movements.filter(|(_, net)| net.is_negative()).min_by_key(|(_, net)| *net).map(|(sender, _)| sender);
    }

    let mut given = BTreeMap::<AccountId, i128>::new();
    let moved = transaction.transfers.iter().map(|transfer| (transfer.account, -i128::from(transfer.amount)));
    let rewards = transaction.staking_reward_transfers.iter().map(|reward| (reward.account, i128::from(reward.amount)));
    for (who, amount) in moved.chain(rewards) {
        *given.entry(who?).or_default() += amount;
    }
    let received = -given.remove(&account).filter(|given| *given < 0)?;
    // The fee payer's debit includes fees, so its gift is whatever the others' leave unexplained.
    given.retain(|who, given| *given > 0 && *who != transaction.id.payer && *who != REWARD_POOL);
    given.insert(transaction.id.payer, received - given.values().sum::<i128>());
    given.into_iter().min_by_key(|(_, given)| Reverse(*given)).map(|(sender, _)| sender)
}
