//! The few of Hedera's protobuf messages that Tab uses, with the fields that it uses.

#![expect(missing_docs, reason = "the fields are Hedera's, and its .proto files describe them")]

mod convert;

use bytes::Bytes;
pub use prost::Message;

/// An account, by number or by alias.
#[derive(Clone, PartialEq, Message)]
pub struct AccountId {
    #[prost(int64, tag = "1")]
    pub shard: i64,
    #[prost(int64, tag = "2")]
    pub realm: i64,
    #[prost(int64, optional, tag = "3")]
    pub num: Option<i64>,
    #[prost(bytes = "bytes", optional, tag = "4")]
    pub alias: Option<Bytes>,
}

/// A `TokenID`, a `TopicID` or a numbered `ContractID`, which have one layout.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct EntityId {
    #[prost(int64, tag = "1")]
    pub shard: i64,
    #[prost(int64, tag = "2")]
    pub realm: i64,
    #[prost(int64, tag = "3")]
    pub num: i64,
}

/// A moment.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct Timestamp {
    #[prost(int64, tag = "1")]
    pub seconds: i64,
    #[prost(int32, tag = "2")]
    pub nanos: i32,
}

/// A length of time.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct Duration {
    #[prost(int64, tag = "1")]
    pub seconds: i64,
}

/// A transaction's id.
#[derive(Clone, PartialEq, Message)]
pub struct TransactionId {
    #[prost(message, optional, tag = "1")]
    pub valid_start: Option<Timestamp>,
    #[prost(message, optional, tag = "2")]
    pub account: Option<AccountId>,
    #[prost(bool, tag = "3")]
    pub scheduled: bool,
    #[prost(int32, tag = "4")]
    pub nonce: i32,
}

/// A public key. Key lists and contract keys leave both fields empty.
#[derive(Clone, PartialEq, Message)]
pub struct Key {
    #[prost(bytes = "bytes", optional, tag = "2")]
    pub ed25519: Option<Bytes>,
    #[prost(bytes = "bytes", optional, tag = "7")]
    pub ecdsa_secp256k1: Option<Bytes>,
}

/// A signature, and the first bytes of the key that made it.
#[derive(Clone, PartialEq, Message)]
pub struct SignaturePair {
    #[prost(bytes = "bytes", tag = "1")]
    pub prefix: Bytes,
    #[prost(bytes = "bytes", optional, tag = "3")]
    pub ed25519: Option<Bytes>,
    #[prost(bytes = "bytes", optional, tag = "6")]
    pub ecdsa_secp256k1: Option<Bytes>,
}

/// A transaction's signatures.
#[derive(Clone, PartialEq, Message)]
pub struct SignatureMap {
    #[prost(message, repeated, tag = "1")]
    pub pairs: Vec<SignaturePair>,
}

/// An encoded [`TransactionBody`] and its signatures.
#[derive(Clone, PartialEq, Message)]
pub struct SignedTransaction {
    #[prost(bytes = "bytes", tag = "1")]
    pub body: Bytes,
    #[prost(message, optional, tag = "2")]
    pub signatures: Option<SignatureMap>,
}

/// What a node takes. Only `signed`, an encoded [`SignedTransaction`], is current.
#[derive(Clone, PartialEq, Message)]
pub struct Transaction {
    #[prost(message, optional, tag = "3")]
    pub old_signatures: Option<SignatureMap>,
    #[prost(bytes = "bytes", tag = "4")]
    pub old_body: Bytes,
    #[prost(bytes = "bytes", tag = "5")]
    pub signed: Bytes,
}

/// One transaction, signed for each of several nodes.
#[derive(Clone, PartialEq, Message)]
pub struct TransactionList {
    #[prost(message, repeated, tag = "1")]
    pub transactions: Vec<Transaction>,
}

/// What is signed.
#[derive(Clone, PartialEq, Message)]
pub struct TransactionBody {
    #[prost(message, optional, tag = "1")]
    pub id: Option<TransactionId>,
    #[prost(message, optional, tag = "2")]
    pub node: Option<AccountId>,
    #[prost(uint64, tag = "3")]
    pub max_fee: u64,
    #[prost(message, optional, tag = "4")]
    pub valid_duration: Option<Duration>,
    #[prost(string, tag = "6")]
    pub memo: String,
    #[prost(oneof = "Data", tags = "7, 11, 14, 15, 24, 27, 40, 58")]
    pub data: Option<Data>,
    #[prost(bool, tag = "1002")]
    pub high_volume: bool,
}

/// What a transaction does.
#[derive(Clone, PartialEq, prost::Oneof)]
pub enum Data {
    #[prost(message, tag = "7")]
    CallContract(CallContract),
    #[prost(message, tag = "11")]
    CreateAccount(CreateAccount),
    #[prost(message, tag = "14")]
    Transfer(Transfer),
    #[prost(message, tag = "15")]
    UpdateAccount(UpdateAccount),
    #[prost(message, tag = "24")]
    CreateTopic(CreateTopic),
    #[prost(message, tag = "27")]
    SubmitMessage(SubmitMessage),
    #[prost(message, tag = "40")]
    Associate(Associate),
    #[prost(message, tag = "58")]
    Airdrop(Airdrop),
}

/// A `ContractCallTransactionBody`.
#[derive(Clone, PartialEq, Message)]
pub struct CallContract {
    #[prost(message, optional, tag = "1")]
    pub contract: Option<EntityId>,
    #[prost(int64, tag = "2")]
    pub gas: i64,
    #[prost(int64, tag = "3")]
    pub tinybars: i64,
    #[prost(bytes = "bytes", tag = "4")]
    pub input: Bytes,
}

/// A `TokenAirdropTransactionBody`.
#[derive(Clone, PartialEq, Message)]
pub struct Airdrop {
    #[prost(message, repeated, tag = "1")]
    pub tokens: Vec<TokenTransferList>,
}

/// A `CryptoCreateTransactionBody`.
#[derive(Clone, PartialEq, Message)]
pub struct CreateAccount {
    #[prost(message, optional, tag = "1")]
    pub key: Option<Key>,
    #[prost(uint64, tag = "2")]
    pub initial_balance: u64,
    #[prost(bool, tag = "8")]
    pub receiver_signature_required: bool,
    #[prost(message, optional, tag = "9")]
    pub auto_renew_period: Option<Duration>,
    #[prost(string, tag = "13")]
    pub memo: String,
    #[prost(int32, tag = "14")]
    pub automatic_associations: i32,
    #[prost(bytes = "bytes", tag = "18")]
    pub alias: Bytes,
}

/// A `CryptoUpdateTransactionBody`.
#[derive(Clone, PartialEq, Message)]
pub struct UpdateAccount {
    #[prost(message, optional, tag = "2")]
    pub account: Option<AccountId>,
    #[prost(message, optional, tag = "3")]
    pub key: Option<Key>,
}

/// A `CryptoTransferTransactionBody`.
#[derive(Clone, PartialEq, Message)]
pub struct Transfer {
    #[prost(message, optional, tag = "1")]
    pub hbar: Option<TransferList>,
    #[prost(message, repeated, tag = "2")]
    pub tokens: Vec<TokenTransferList>,
}

/// Movements of hbar.
#[derive(Clone, PartialEq, Message)]
pub struct TransferList {
    #[prost(message, repeated, tag = "1")]
    pub amounts: Vec<AccountAmount>,
}

/// Movements of one token.
#[derive(Clone, PartialEq, Message)]
pub struct TokenTransferList {
    #[prost(message, optional, tag = "1")]
    pub token: Option<EntityId>,
    #[prost(message, repeated, tag = "2")]
    pub amounts: Vec<AccountAmount>,
    #[prost(message, repeated, tag = "3")]
    pub nfts: Vec<Unread>,
    #[prost(message, optional, tag = "4")]
    pub expected_decimals: Option<Decimals>,
}

/// A credit or, if negative, a debit.
#[derive(Clone, PartialEq, Message)]
pub struct AccountAmount {
    #[prost(message, optional, tag = "1")]
    pub account: Option<AccountId>,
    #[prost(sint64, tag = "2")]
    pub amount: i64,
    #[prost(bool, tag = "3")]
    pub is_approval: bool,
}

/// A `UInt32Value`.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct Decimals {
    #[prost(uint32, tag = "1")]
    pub value: u32,
}

/// A message of which only the presence matters.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct Unread {}

/// A `ConsensusCreateTopicTransactionBody`.
#[derive(Clone, PartialEq, Message)]
pub struct CreateTopic {
    #[prost(string, tag = "1")]
    pub memo: String,
    #[prost(message, optional, tag = "2")]
    pub admin_key: Option<Key>,
    #[prost(message, optional, tag = "3")]
    pub submit_key: Option<Key>,
    #[prost(message, optional, tag = "6")]
    pub auto_renew_period: Option<Duration>,
    #[prost(message, optional, tag = "7")]
    pub auto_renew_account: Option<AccountId>,
    #[prost(message, repeated, tag = "10")]
    pub custom_fees: Vec<Unread>,
}

/// A `ConsensusSubmitMessageTransactionBody`.
#[derive(Clone, PartialEq, Message)]
pub struct SubmitMessage {
    #[prost(message, optional, tag = "1")]
    pub topic: Option<EntityId>,
    #[prost(bytes = "bytes", tag = "2")]
    pub message: Bytes,
    #[prost(message, optional, tag = "3")]
    pub chunk: Option<ChunkInfo>,
}

/// A message's place among the chunks of a longer one.
#[derive(Clone, PartialEq, Message)]
pub struct ChunkInfo {
    #[prost(message, optional, tag = "1")]
    pub initial_id: Option<TransactionId>,
    #[prost(int32, tag = "2")]
    pub total: i32,
    #[prost(int32, tag = "3")]
    pub number: i32,
}

/// A `TokenAssociateTransactionBody`.
#[derive(Clone, PartialEq, Message)]
pub struct Associate {
    #[prost(message, optional, tag = "1")]
    pub account: Option<AccountId>,
    #[prost(message, repeated, tag = "2")]
    pub tokens: Vec<EntityId>,
}

/// A `TransactionResponse` or a `ResponseHeader`: a node's own verdict, before consensus.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct Precheck {
    #[prost(int32, tag = "1")]
    pub status: i32,
}

/// A question to a node.
#[derive(Clone, PartialEq, Message)]
pub struct Query {
    #[prost(message, optional, tag = "14")]
    pub receipt: Option<ReceiptQuery>,
    #[prost(message, optional, tag = "50")]
    pub topic: Option<TopicQuery>,
}

/// A `ConsensusGetTopicInfoQuery`.
#[derive(Clone, PartialEq, Message)]
pub struct TopicQuery {
    #[prost(message, optional, tag = "1")]
    pub header: Option<PaidHeader>,
    #[prost(message, optional, tag = "2")]
    pub topic: Option<EntityId>,
}

/// A `QueryHeader`, with the transfer that pays the node for its answer.
#[derive(Clone, PartialEq, Message)]
pub struct PaidHeader {
    #[prost(message, optional, tag = "1")]
    pub payment: Option<Transaction>,
}

/// A `TransactionGetReceiptQuery`, which is free.
#[derive(Clone, PartialEq, Message)]
pub struct ReceiptQuery {
    #[prost(message, optional, tag = "1")]
    pub header: Option<Unread>,
    #[prost(message, optional, tag = "2")]
    pub id: Option<TransactionId>,
}

/// The answer to a [`Query`].
#[derive(Clone, PartialEq, Message)]
pub struct Response {
    #[prost(message, optional, tag = "14")]
    pub receipt: Option<ReceiptResponse>,
    #[prost(message, optional, tag = "150")]
    pub topic: Option<TopicResponse>,
}

/// A `ConsensusGetTopicInfoResponse`.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct TopicResponse {
    #[prost(message, optional, tag = "1")]
    pub header: Option<Precheck>,
    #[prost(message, optional, tag = "2")]
    pub topic: Option<EntityId>,
    #[prost(message, optional, tag = "5")]
    pub info: Option<TopicInfo>,
}

/// A `ConsensusTopicInfo`.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct TopicInfo {
    #[prost(uint64, tag = "3")]
    pub sequence: u64,
}

/// A `TransactionGetReceiptResponse`.
#[derive(Clone, PartialEq, Message)]
pub struct ReceiptResponse {
    #[prost(message, optional, tag = "1")]
    pub header: Option<Precheck>,
    #[prost(message, optional, tag = "2")]
    pub receipt: Option<Receipt>,
}

/// What consensus made of a transaction.
#[derive(Clone, PartialEq, Message)]
pub struct Receipt {
    #[prost(int32, tag = "1")]
    pub status: i32,
    #[prost(message, optional, tag = "2")]
    pub account: Option<AccountId>,
    #[prost(message, optional, tag = "6")]
    pub topic: Option<EntityId>,
    #[prost(uint64, tag = "7")]
    pub sequence: u64,
    #[prost(bytes = "bytes", tag = "8")]
    pub running_hash: Bytes,
    #[prost(uint64, tag = "9")]
    pub running_hash_version: u64,
}
