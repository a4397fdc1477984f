//! A transfer as the house sees it. The gateway and its verifiers must agree on this for good.

use tab_core::chain::{HOUSE_MEMO, Transfer};
use tab_core::{AccountId, Address, PaymentId, Timestamp, Usdc};

use crate::Seal;

/// Money that moved into or out of the house's floats, which count as one purse.
#[derive(Clone, Debug)]
pub struct Movement {
    /// The id that a payment names it by.
    pub id: PaymentId,
    pub at: Timestamp,
    /// Its block, where blocks can be replaced.
    pub height: u64,
    /// The hash of its transaction, where its id is something else.
    pub hash: Option<[u8; 32]>,
    /// What the house gained, or lost if negative. It is not zero.
    pub net: Usdc,
    /// What each account on the other side paid or received, above zero.
    pub parties: Vec<(Address, Usdc)>,
    /// Whether it can be the payment that has its id.
    pub is_signed: bool,
    /// Whether another account drew it, as with an `upto` payment.
    pub is_drawn: bool,
    /// Whether the operator marked it as the house's own.
    pub is_house: bool,
    /// The seal in its memo.
    pub seal: Option<Seal>,
    /// The tab that it is a deposit for, unless it is a sale's payment.
    pub depositor: Option<AccountId>,
}

impl Movement {
    /// `None` means that the house neither gained nor lost.
    pub fn of(transfer: &Transfer, is_float: impl Fn(&Address) -> bool) -> Option<Self> {
        let Transfer { id, at, height, hash, gains, is_signed, is_plain, is_drawn, memo, .. } = transfer;
        let (ours, others): (Vec<_>, Vec<_>) = gains.iter().partition(|(account, _)| is_float(account));
        let net = ours.into_iter().fold(Usdc::ZERO, |net, (_, gain)| net.saturating_add(*gain));
        let facing = others.into_iter().map(|(party, gain)| (*party, if net.is_positive() { -*gain } else { *gain }));
        (net != Usdc::ZERO).then(|| Self {
            id: *id,
            at: *at,
            height: *height,
            hash: *hash,
            net,
            parties: facing.filter(|(_, amount)| amount.is_positive()).collect(),
            is_signed: *is_signed,
            is_drawn: *is_drawn,
            is_house: std::str::from_utf8(memo).is_ok_and(|memo| memo.trim() == HOUSE_MEMO),
            seal: Seal::in_memo(memo),
            depositor: tab_in_memo(memo).filter(|_| *is_plain && net.is_positive()),
        })
    }

    /// Whether it has the form of a payment from sealed books.
    pub fn is_sealed(&self) -> bool {
        self.is_drawn || (self.is_signed && (self.id.hedera().is_none() || self.seal.is_some()))
    }

    /// Its payee and amount, if it has the form of an `upto` payment and the chain does not show which.
    pub fn untied(&self) -> Option<(Address, Usdc)> {
        self.main_party().filter(|_| self.is_drawn && !self.is_signed)
    }

    /// Who paid or received the most, and how much.
    pub fn main_party(&self) -> Option<(Address, Usdc)> {
        self.parties.iter().copied().rev().max_by_key(|(_, amount)| *amount)
    }

    /// Who paid the house, and how much reached it.
    pub fn income(&self) -> Option<(Address, Usdc)> {
        self.main_party().filter(|_| self.net.is_positive()).map(|(payer, _)| (payer, self.net))
    }
}

/// The tab that a transfer's memo names.
///
/// Wallets and explorers show an account with five letters of checksum, as in `0.0.5001-abcde`, and people copy that.
pub fn tab_in_memo(memo: &[u8]) -> Option<AccountId> {
    let memo = std::str::from_utf8(memo).ok()?.trim();
    let is_checksum = |letters: &str| letters.len() == 5 && letters.bytes().all(|byte| byte.is_ascii_alphabetic());
    memo.split_once('-').filter(|(_, letters)| is_checksum(letters)).map_or(memo, |(id, _)| id).parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_memo_names_a_tab_only_if_it_says_nothing_else() {
        for memo in ["0.0.5001", " 0.0.5001\r\n", "0.0.5001-vfmkw", "0.0.5001-VFMKW "] {
            assert_eq!(tab_in_memo(memo.as_bytes()), Some(AccountId::new(5001)), "{memo:?}");
        }
        for memo in ["", "house", "5001", "for 0.0.5001", "0.0.5001-", "0.0.5001-12345", "0.0.5001-refund"] {
            assert_eq!(tab_in_memo(memo.as_bytes()), None, "{memo:?}");
        }
    }
}
