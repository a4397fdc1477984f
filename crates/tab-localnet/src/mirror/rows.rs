//! The ledger's contents in the mirror's JSON.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use tab_core::{AccountId, Timestamp, TopicId};
use tab_hedera::{KeyKind, Method, PublicKey};

use crate::USDC;
use crate::ledger::{Account, Posted, Record, Topic};

pub(super) fn kind(method: Method) -> &'static str {
    match method {
        Method::CreateAccount => "CRYPTOCREATEACCOUNT",
        Method::UpdateAccount => "CRYPTOUPDATEACCOUNT",
        Method::Transfer => "CRYPTOTRANSFER",
        Method::CreateTopic => "CONSENSUSCREATETOPIC",
        Method::SubmitMessage => "CONSENSUSSUBMITMESSAGE",
        Method::Associate => "TOKENASSOCIATE",
        Method::Airdrop => "TOKENAIRDROP",
        Method::CallContract => "CONTRACTCALL",
        Method::Receipt | Method::TopicInfo => "UNKNOWN",
    }
}

fn key(key: Option<PublicKey>) -> Value {
    key.map_or(Value::Null, |key| {
        let kind = match key.kind() {
            KeyKind::Ed25519 => "ED25519",
            KeyKind::Ecdsa => "ECDSA_SECP256K1",
        };
        json!({"_type": kind, "key": hex::encode(key.as_bytes())})
    })
}

pub(super) fn transaction(record: &Record) -> Value {
    let mut hbar = BTreeMap::<AccountId, i64>::new();
    record.hbar().for_each(|(account, amount)| *hbar.entry(account).or_default() += amount);
    let hbar = hbar.into_iter().filter(|(_, amount)| *amount != 0);
    let hbar = hbar.map(|(account, amount)| json!({"account": account, "amount": amount, "is_approval": false}));
    let usdc = record.effects.usdc.iter();
    let usdc = usdc
        .map(|(account, amount)| json!({"token_id": USDC, "account": account, "amount": amount, "is_approval": false}));
    json!({
        "bytes": null,
        "charged_tx_fee": record.fee,
        "consensus_timestamp": record.consensus,
        "entity_id": record.effects.entity.map(AccountId::new),
        "max_fee": record.max_fee.to_string(),
        "memo_base64": STANDARD.encode(&record.memo),
        "name": kind(record.method),
        "nft_transfers": [],
        "node": (record.nonce == 0).then_some(record.node),
        "nonce": record.nonce,
        "parent_consensus_timestamp": record.parent,
        "result": record.status.to_string(),
        "scheduled": false,
        "staking_reward_transfers": [],
        "token_transfers": usdc.collect::<Value>(),
        "transaction_hash": STANDARD.encode(record.hash),
        "transaction_id": record.id.mirror_form(),
        "transfers": hbar.collect::<Value>(),
        "valid_duration_seconds": record.valid_seconds.to_string(),
        "valid_start_timestamp": record.id.valid_start,
    })
}

pub(super) fn message(topic: TopicId, sequence: usize, posted: &Posted) -> Value {
    let chunk = posted.chunk.map(|(first, number, total)| {
        let first =
            json!({"account_id": first.payer, "nonce": 0, "scheduled": false, "transaction_valid_start": first.valid_start});
        json!({"initial_transaction_id": first, "number": number, "total": total})
    });
    json!({
        "chunk_info": chunk,
        "consensus_timestamp": posted.consensus,
        "message": STANDARD.encode(&posted.message),
        "payer_account_id": posted.payer,
        "running_hash": STANDARD.encode(posted.running_hash),
        "running_hash_version": 3,
        "sequence_number": sequence,
        "topic_id": topic,
    })
}

/// What an account held at one time. It has no USDC balance before it is associated.
pub(super) struct Balances {
    pub(super) at: Timestamp,
    pub(super) tinybars: i64,
    pub(super) usdc: Option<i64>,
}

pub(super) fn account(id: AccountId, account: &Account, held: &Balances, transactions: Vec<Value>) -> Value {
    let tokens: Value = held.usdc.iter().map(|balance| json!({"token_id": USDC, "balance": balance})).collect();
    json!({
        "account": id,
        "alias": null,
        "auto_renew_period": account.auto_renew_seconds,
        "balance": {"timestamp": held.at, "balance": held.tinybars, "tokens": tokens},
        "created_timestamp": account.created,
        "decline_reward": false,
        "deleted": false,
        "ethereum_nonce": 0,
        "evm_address": account.address.map_or_else(|| format!("0x{:040x}", id.num), |address| address.to_string()),
        "expiry_timestamp": null,
        "key": key(account.key.filter(|_| account.keyed.is_none_or(|keyed| keyed <= held.at))),
        "max_automatic_token_associations": account.automatic_associations,
        "memo": account.memo,
        "receiver_sig_required": account.receiver_signature_required,
        "staked_account_id": null,
        "staked_node_id": null,
        "stake_period_start": null,
        "transactions": transactions,
        "links": {"next": null},
    })
}

pub(super) fn association(account: &Account, held: &Balances) -> Option<Value> {
    let (holding, balance) = account.usdc.as_ref().zip(held.usdc)?;
    Some(json!({
        "automatic_association": holding.automatic,
        "balance": balance,
        "created_timestamp": holding.since,
        "decimals": 6,
        "freeze_status": "UNFROZEN",
        "kyc_status": "NOT_APPLICABLE",
        "token_id": USDC,
    }))
}

pub(super) fn topic(id: TopicId, topic: &Topic) -> Value {
    json!({
        "admin_key": key(topic.admin_key),
        "auto_renew_account": topic.auto_renew_account,
        "auto_renew_period": topic.auto_renew_seconds,
        "created_timestamp": topic.created,
        "custom_fees": {"created_timestamp": topic.created, "fixed_fees": []},
        "deleted": false,
        "fee_exempt_key_list": [],
        "fee_schedule_key": null,
        "memo": topic.memo,
        "submit_key": key(topic.submit_key),
        "timestamp": {"from": topic.created, "to": null},
        "topic_id": id,
    })
}

pub(super) fn node(index: usize, account: AccountId, address: SocketAddr, since: Timestamp) -> Value {
    let endpoint = json!({"domain_name": "", "ip_address_v4": address.ip(), "port": address.port()});
    json!({
        "admin_key": null,
        "associated_registered_nodes": [],
        "decline_reward": true,
        "description": "A local stand-in",
        "file_id": "0.0.102",
        "grpc_proxy_endpoint": endpoint,
        "max_stake": null,
        "memo": account,
        "min_stake": null,
        "node_account_id": account,
        "node_id": index,
        "node_cert_hash": null,
        "public_key": null,
        "reward_rate_start": null,
        "service_endpoints": [endpoint],
        "stake": null,
        "stake_not_rewarded": null,
        "stake_rewarded": null,
        "staking_period": {"from": since, "to": null},
        "timestamp": {"from": since, "to": null},
    })
}
