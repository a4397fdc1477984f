//! A buyer's payment. The input is tried as the whole header, as its list of transactions, and as one body.
#![no_main]

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;
use tab_core::{AccountId, Network, Usdc};
use tab_hedera::proto::{self, Message};
use tab_hedera::{HBAR, Requirements, inspect};

const ASKED: Requirements = Requirements {
    network: Network::HederaTestnet,
    amount: Usdc::from_micro(50),
    pay_to: AccountId::new(20),
    fee_payer: AccountId::new(30),
    max_timeout_seconds: 60,
};

/// Each body of a list that is accepted must move the price from its payer to the payee, and nothing else.
fn check(list: &[u8]) {
    let header = json!({"x402Version": 2, "accepted": ASKED, "payload": {"transaction": STANDARD.encode(list)}});
    let Ok(payment) = inspect(header.to_string().as_bytes(), &ASKED) else { return };
    assert!(payment.id.payer == ASKED.fee_payer && ![ASKED.fee_payer, ASKED.pay_to].contains(&payment.payer));
    assert!(payment.deadline.since(payment.id.valid_start).as_secs() <= 180);
    for transaction in proto::TransactionList::decode(list).unwrap().transactions {
        let body = proto::SignedTransaction::decode(transaction.signed).unwrap().body;
        let body = proto::TransactionBody::decode(body).unwrap();
        assert!(body.id.unwrap().read() == Some(payment.id) && body.max_fee <= 2 * HBAR);
        let Some(proto::Data::Transfer(transfer)) = body.data else { panic!("it is no transfer") };
        let [token] = &transfer.tokens[..] else { panic!("it moves several tokens") };
        assert!(transfer.hbar.is_none_or(|hbar| hbar.amounts.is_empty()) && token.nfts.is_empty());
        assert_eq!(token.token.unwrap().token(), ASKED.network.usdc_token());
        let mut legs: Vec<_> =
            token.amounts.iter().map(|leg| (leg.amount, leg.account.as_ref().unwrap().read())).collect();
        legs.sort();
        assert_eq!(legs, [(-50, Some(payment.payer)), (50, Some(ASKED.pay_to))]);
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Err(invalid) = inspect(bytes, &ASKED) {
        assert!(invalid.to_string().len() < 2000);
    }
    check(bytes);
    let signed = proto::Transaction::new(bytes.to_vec().into(), vec![proto::SignaturePair::default()]);
    check(&proto::TransactionList { transactions: vec![signed] }.encode_to_vec());
});
