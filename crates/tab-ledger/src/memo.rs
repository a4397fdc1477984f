//! Which transfers are deposits. The gateway and its verifiers must agree on this for good.

use tab_core::AccountId;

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
