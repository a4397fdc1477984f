//! Between the messages and Tab's own values. Reading gives `None` for a value out of range.

use std::time::Duration;

use bytes::Bytes;
use tab_core::{AccountId, Timestamp, TokenId, TopicId, TransactionId, Usdc};

use crate::proto::{self, Message};

impl From<AccountId> for proto::AccountId {
    fn from(AccountId { shard, realm, num }: AccountId) -> Self {
        Self { shard: shard.cast_signed(), realm: realm.cast_signed(), num: Some(num.cast_signed()), alias: None }
    }
}

impl proto::AccountId {
    /// The account, if it is given by number.
    pub fn read(&self) -> Option<AccountId> {
        let num = self.num.filter(|_| self.alias.is_none())?;
        let [shard, realm, num] = proto::EntityId { shard: self.shard, realm: self.realm, num }.parts()?;
        Some(AccountId { shard, realm, num })
    }
}

impl From<TokenId> for proto::EntityId {
    fn from(id: TokenId) -> Self {
        Self::from_parts([id.shard, id.realm, id.num])
    }
}

impl From<TopicId> for proto::EntityId {
    fn from(id: TopicId) -> Self {
        Self::from_parts([id.shard, id.realm, id.num])
    }
}

impl proto::EntityId {
    fn from_parts(parts: [u64; 3]) -> Self {
        let [shard, realm, num] = parts.map(u64::cast_signed);
        Self { shard, realm, num }
    }

    fn parts(self) -> Option<[u64; 3]> {
        Some([self.shard.try_into().ok()?, self.realm.try_into().ok()?, self.num.try_into().ok()?])
    }

    /// The id as a token's.
    pub fn token(self) -> Option<TokenId> {
        self.parts().map(|[shard, realm, num]| TokenId { shard, realm, num })
    }

    /// The id as a topic's.
    pub fn topic(self) -> Option<TopicId> {
        self.parts().map(|[shard, realm, num]| TopicId { shard, realm, num })
    }
}

impl From<Duration> for proto::Duration {
    fn from(duration: Duration) -> Self {
        Self { seconds: duration.as_secs().cast_signed() }
    }
}

impl From<TransactionId> for proto::TransactionId {
    fn from(TransactionId { payer, valid_start }: TransactionId) -> Self {
        let (seconds, nanos) = (valid_start.secs().cast_signed(), valid_start.subsec_nanos().cast_signed());
        Self { valid_start: Some(proto::Timestamp { seconds, nanos }), account: Some(payer.into()), ..Self::default() }
    }
}

impl proto::TransactionId {
    /// The id, if it is one that a user may submit: neither scheduled nor a child's.
    pub fn read(&self) -> Option<TransactionId> {
        let start = self.valid_start.filter(|_| !self.scheduled && self.nonce == 0)?;
        let valid_start = Timestamp::from_parts(start.seconds.try_into().ok()?, start.nanos.try_into().ok()?)?;
        Some(TransactionId { payer: self.account.as_ref()?.read()?, valid_start })
    }
}

fn movement(from: AccountId, to: AccountId, amount: i64) -> Vec<proto::AccountAmount> {
    let mut entries = [(from, amount.saturating_neg()), (to, amount)];
    // The official SDKs list accounts in order, and some compare what they decode with what they would write.
    entries.sort();
    let entry = |(account, amount): (AccountId, i64)| proto::AccountAmount {
        account: Some(account.into()),
        amount,
        is_approval: false,
    };
    entries.map(entry).into()
}

impl proto::Transfer {
    /// Moves a token from one account to another.
    pub fn of_token(token: TokenId, from: AccountId, to: AccountId, amount: Usdc) -> Self {
        let amounts = movement(from, to, amount.micro());
        let list = proto::TokenTransferList { token: Some(token.into()), amounts, ..Default::default() };
        Self { hbar: None, tokens: vec![list] }
    }

    /// Moves hbar from one account to another.
    pub fn of_hbar(from: AccountId, to: AccountId, tinybars: i64) -> Self {
        Self { hbar: Some(proto::TransferList { amounts: movement(from, to, tinybars) }), tokens: Vec::new() }
    }
}

impl proto::TransactionBody {
    /// A body with no memo, addressed to no node yet.
    pub fn new(id: TransactionId, valid_for: Duration, max_fee: u64, data: proto::Data) -> Self {
        Self {
            id: Some(id.into()),
            max_fee,
            valid_duration: Some(valid_for.into()),
            data: Some(data),
            ..Self::default()
        }
    }
}

impl proto::Transaction {
    /// Wraps an encoded body and its signatures.
    pub fn new(body: Bytes, pairs: Vec<proto::SignaturePair>) -> Self {
        let signed = proto::SignedTransaction { body, signatures: Some(proto::SignatureMap { pairs }) };
        Self { signed: signed.encode_to_vec().into(), ..Self::default() }
    }
}
