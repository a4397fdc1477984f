//! A frame's bytes, in postcard's encoding: the version, a head, and items up to the end.
//!
//! The order of the variants and of their fields is the format.

use serde::{Deserialize, Serialize};
use tab_core::{AccountId, Address, EvmAddress};

#[derive(Serialize, Deserialize)]
pub(super) struct Head<'a> {
    pub tok: &'a str,
    /// A window's length in seconds.
    pub win: u64,
}

/// `dt` is a receipt's `ts` less that of the one before it in the frame, in nanoseconds. `cp` counts the parties from 0.
#[derive(Serialize, Deserialize)]
pub(super) enum Item<'a> {
    /// The receipts that follow are this tab's, from `i` on.
    Run {
        tab: &'a str,
        i: u64,
        before: [u8; 32],
    },
    /// `net` is empty on Hedera.
    Party {
        account: Account,
        net: &'a str,
    },
    /// `exp` is whole seconds after those of `ts`, and nanoseconds. With no `pay`, the nonce is the seal.
    Hold {
        dt: i64,
        cp: usize,
        amt: i64,
        exp: (u64, u32),
        req: [u8; 16],
        vouched: u8,
        pay: Option<Transaction>,
    },
    /// Its hold is this many places before it.
    Debit {
        dt: i64,
        back: u64,
    },
    Credit {
        dt: i64,
        cp: usize,
        amt: i64,
        short: Option<i64>,
        att: bool,
        req: [u8; 16],
        tx: Transaction,
    },
    /// Any other receipt: its `t` and that type's keys.
    Json {
        dt: i64,
        json: &'a str,
    },
    /// From version 2: the hold that comes next has `upto`.
    Upto,
    /// From version 2: a debit of less than its hold. `amt` is above zero.
    Part {
        dt: i64,
        back: u64,
        amt: i64,
    },
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Account {
    Hedera(Entity),
    Evm([u8; 20]),
}

/// Shard, realm and number.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Entity(u64, u64, u64);

/// A Hedera transaction's payer, and its valid start less the receipt's `ts`.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Transaction(pub Entity, pub i64);

impl From<AccountId> for Entity {
    fn from(AccountId { shard, realm, num }: AccountId) -> Self {
        Self(shard, realm, num)
    }
}

impl From<Entity> for AccountId {
    fn from(Entity(shard, realm, num): Entity) -> Self {
        Self { shard, realm, num }
    }
}

impl Account {
    pub(super) fn of(address: Address) -> Option<Self> {
        address.hedera().map(|account| Self::Hedera(account.into())).or(address.evm().map(|evm| Self::Evm(evm.0)))
    }
}

impl From<Account> for Address {
    fn from(account: Account) -> Self {
        match account {
            Account::Hedera(entity) => AccountId::from(entity).into(),
            Account::Evm(bytes) => EvmAddress(bytes).into(),
        }
    }
}

/// What a hold's `vouched` counts.
pub(super) const VOUCHED: [Option<crate::Vouched>; 3] =
    [None, Some(crate::Vouched::Host), Some(crate::Vouched::Approval)];
