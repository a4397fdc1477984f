//! The three ways in which money moves: a transfer, an airdrop, and a call of USDC's contract.

use tab_core::AccountId;
use tab_hedera::{Status, proto};

use super::handle::Handling;
use super::precheck::Named;
use super::state::Effects;
use super::{Account, require};
use crate::USDC;

const USDC_DECIMALS: u32 = 6;
/// ERC-20's `transfer(address,uint256)`.
pub(crate) const TRANSFER_SELECTOR: [u8; 4] = [0xa9, 0x05, 0x9c, 0xbb];

impl Handling<'_> {
    pub(super) fn transfer(&self, transfer: &proto::Transfer) -> Result<Effects, Status> {
        let mut effects = Effects::default();
        for entry in transfer.hbar.iter().flat_map(|list| &list.amounts) {
            let (id, _) = self.party(named_in(entry)?, entry.amount, &mut effects)?;
            require(self.spendable(id).saturating_add(entry.amount) >= 0, Status::INSUFFICIENT_ACCOUNT_BALANCE)?;
            add(&mut effects.hbar, id, entry.amount)?;
        }
        self.move_tokens(&transfer.tokens, effects)
    }

    /// One that its receiver would have to claim is not modelled.
    pub(super) fn airdrop(&self, airdrop: &proto::Airdrop) -> Result<Effects, Status> {
        self.move_tokens(&airdrop.tokens, Effects::default()).map_err(|status| match status {
            Status::TOKEN_NOT_ASSOCIATED_TO_ACCOUNT => Status::NOT_SUPPORTED,
            other => other,
        })
    }

    /// The fee payer is the caller. Whatever goes wrong inside a contract is a revert.
    pub(super) fn call_contract(&self, call: &proto::CallContract) -> Result<Effects, Status> {
        let (to, amount) = erc20_transfer(&call.input).ok_or(Status::NOT_SUPPORTED)?;
        let mut effects = Effects::default();
        for (named, amount) in [(Named::Number(self.transaction.id.payer), -amount), (to, amount)] {
            self.move_usdc(named, amount, &mut effects).map_err(|_| Status::CONTRACT_REVERT_EXECUTED)?;
        }
        Ok(effects)
    }

    fn move_tokens(&self, lists: &[proto::TokenTransferList], mut effects: Effects) -> Result<Effects, Status> {
        for list in lists {
            require(list.token == Some(USDC.into()), Status::INVALID_TOKEN_ID)?;
            let decimals = list.expected_decimals.map_or(USDC_DECIMALS, |decimals| decimals.value);
            require(decimals == USDC_DECIMALS, Status::UNEXPECTED_TOKEN_DECIMALS)?;
            for entry in &list.amounts {
                self.move_usdc(named_in(entry)?, entry.amount, &mut effects)?;
            }
        }
        Ok(effects)
    }

    fn move_usdc(&self, named: Named, amount: i64, effects: &mut Effects) -> Result<(), Status> {
        let (id, account) = self.party(named, amount, effects)?;
        let balance = match account {
            Some(Account { usdc: Some(holding), .. }) => holding.balance,
            _ if amount > 0 && account.is_none_or(|account| account.automatic_associations != 0) => 0,
            _ => return Err(Status::TOKEN_NOT_ASSOCIATED_TO_ACCOUNT),
        };
        require(balance.saturating_add(amount) >= 0, Status::INSUFFICIENT_TOKEN_BALANCE)?;
        add(&mut effects.usdc, id, amount)
    }

    /// The account that is named, once it is known to agree. It is `None` if this payment to an address will create it.
    fn party(&self, named: Named, amount: i64, effects: &mut Effects) -> Result<(AccountId, Option<&Account>), Status> {
        let id = match named {
            Named::Number(id) => id,
            Named::Address(address) => match self.state.by_address.get(&address) {
                Some(id) => *id,
                None => {
                    require(amount > 0, Status::INVALID_ACCOUNT_ID)?;
                    require(*effects.hollow.get_or_insert(address) == address, Status::NOT_SUPPORTED)?;
                    return Ok((AccountId::new(self.state.next_entity()), None));
                }
            },
        };
        let account = self.state.accounts.get(&id).ok_or(Status::INVALID_ACCOUNT_ID)?;
        if amount < 0 || account.receiver_signature_required {
            self.signed_by(self.transaction.key_of(account))?;
        }
        Ok((id, Some(account)))
    }
}

fn named_in(entry: &proto::AccountAmount) -> Result<Named, Status> {
    require(!entry.is_approval, Status::SPENDER_DOES_NOT_HAVE_ALLOWANCE)?;
    Named::read(entry.account.as_ref().ok_or(Status::INVALID_ACCOUNT_ID)?)
}

/// A number and an address can name one account, which a node cannot tell.
fn add(movements: &mut Vec<(AccountId, i64)>, id: AccountId, amount: i64) -> Result<(), Status> {
    require(movements.iter().all(|(other, _)| *other != id), Status::ACCOUNT_REPEATED_IN_ACCOUNT_AMOUNTS)?;
    movements.push((id, amount));
    Ok(())
}

fn erc20_transfer(input: &[u8]) -> Option<(Named, i64)> {
    let (to, amount) = input.strip_prefix(&TRANSFER_SELECTOR)?.strip_prefix(&[0; 12])?.split_first_chunk()?;
    let amount = u64::from_be_bytes(amount.strip_prefix(&[0; 24])?.try_into().ok()?);
    Some((Named::at(*to), amount.try_into().ok()?))
}
