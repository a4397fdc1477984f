use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;
use tab_core::host::Clock;
use tab_core::{AccountId, TokenId, TransactionId};
use tab_hedera::proto::{self, Data, Message, Transaction, TransactionBody, Transfer};
use tab_hedera::{Facilitator, HBAR, KeyKind, PrivateKey, Requirements, SettleError, Signer, SubmitError};
use tab_localnet::{MirrorFault, NETWORK, NODES, NodeFault, Pace, Stage, Teller, USDC};

use crate::{SECOND, scene, usdc};

const PRICE: i64 = 40;

/// A buyer with 100 millionths, and a facilitator whose fee payer has as much to lose.
struct Sale {
    stage: Stage,
    teller: Teller,
    buyer: Signer,
    fee_payer: Signer,
    facilitator: Facilitator,
    asked: Requirements,
}

impl Sale {
    fn new() -> Self {
        let (stage, teller, [buyer, seller, fee_payer]) = scene([100, 0, 100]);
        let (amount, pay_to) = (usdc(PRICE), seller.account);
        let asked =
            Requirements { network: NETWORK, amount, pay_to, fee_payer: fee_payer.account, max_timeout_seconds: 60 };
        Self { facilitator: teller.facilitator(&fee_payer), stage, teller, buyer, fee_payer, asked }
    }

    fn id(&self) -> TransactionId {
        TransactionId { payer: self.asked.fee_payer, valid_start: self.stage.now() - 5 * SECOND }
    }

    fn body(&self) -> TransactionBody {
        let transfer = Transfer::of_token(USDC, self.buyer.account, self.asked.pay_to, self.asked.amount);
        TransactionBody::new(self.id(), 60 * SECOND, HBAR, Data::Transfer(transfer))
    }

    fn signed(&self, mut body: TransactionBody) -> Vec<Transaction> {
        NODES.map(|node| body.sign_for(node, &[&self.buyer.key])).into()
    }

    fn payment(&self, transactions: Vec<Transaction>) -> Vec<u8> {
        let transaction = STANDARD.encode(proto::TransactionList { transactions }.encode_to_vec());
        json!({"x402Version": 2, "accepted": self.asked, "payload": {"transaction": transaction}}).to_string().into()
    }

    fn good(&self) -> Vec<u8> {
        self.payment(self.signed(self.body()))
    }

    fn verdict(&self, payment: &[u8]) -> &'static str {
        self.stage.run(self.facilitator.check(payment, &self.asked)).map_or_else(|invalid| invalid.code, |_| "valid")
    }

    async fn settle(&self, facilitator: &Facilitator, payment: &[u8]) -> Result<(), SettleError> {
        facilitator.submit(facilitator.check(payment, &self.asked).await.unwrap()).await
    }

    fn sold(&self) -> i64 {
        self.stage.run(self.teller.balance(self.asked.pay_to)).unwrap().micro()
    }
}

#[test]
fn a_hollow_account_buys_with_the_key_of_its_address() {
    let mut sale = Sale::new();
    let hollow = sale.stage.run(sale.teller.evm_child_of(&sale.buyer, usdc(PRICE))).unwrap();
    sale.buyer = Signer { key: PrivateKey::generate(KeyKind::Ecdsa, [1; 32]), ..hollow.clone() };
    assert_eq!(sale.verdict(&sale.good()), "invalid_signature");
    sale.buyer = hollow;
    assert_eq!(sale.stage.run(sale.settle(&sale.facilitator, &sale.good())), Ok(()));
    assert_eq!(sale.sold(), PRICE);
}

#[test]
fn a_payment_that_is_signed_for_every_node_of_mainnet_settles() {
    let sale = Sale::new();
    let payment = sale.payment((3..40).map(|n| sale.body().sign_for(AccountId::new(n), &[&sale.buyer.key])).collect());
    assert!(STANDARD.encode(&payment).len() > 8192);
    assert_eq!(sale.stage.run(sale.settle(&sale.facilitator, &payment)), Ok(()));
}

type Flaw<'a> = &'a dyn Fn(&mut TransactionBody);

fn transfer(body: &mut TransactionBody) -> &mut Transfer {
    let Some(Data::Transfer(transfer)) = &mut body.data else { panic!("it is a transfer") };
    transfer
}

fn moving(body: &mut TransactionBody, entries: &[(AccountId, i64)]) {
    let entry = |&(account, amount): &(AccountId, i64)| proto::AccountAmount {
        account: Some(account.into()),
        amount,
        is_approval: false,
    };
    transfer(body).tokens[0].amounts = entries.iter().map(entry).collect();
}

#[test]
fn a_body_that_differs_in_one_respect_is_refused_for_it() {
    let sale = Sale::new();
    let (buyer, seller, fee_payer) = (sale.buyer.account, sale.asked.pay_to, sale.asked.fee_payer);
    let starting = |valid_start| Some(TransactionId { valid_start, ..sale.id() }.into());
    let flaws: &[(&str, Flaw)] = &[
        ("valid", &|_| {}),
        ("amount_mismatch", &|body| moving(body, &[(buyer, 1 - PRICE), (seller, PRICE - 1)])),
        ("amount_mismatch", &|body| moving(body, &[(buyer, -1 - PRICE), (seller, PRICE + 1)])),
        ("amount_mismatch", &|body| moving(body, &[(buyer, i64::MIN), (seller, PRICE)])),
        ("payee_mismatch", &|body| moving(body, &[(buyer, -PRICE), (fee_payer, PRICE)])),
        ("payee_mismatch", &|body| moving(body, &[(seller, -PRICE), (seller, PRICE)])),
        ("fee_payer_debited", &|body| moving(body, &[(fee_payer, -PRICE), (seller, PRICE)])),
        ("fee_payer_debited", &|body| moving(body, &[(buyer, -1), (fee_payer, 1 - PRICE), (seller, PRICE)])),
        ("not_a_plain_transfer", &|body| moving(body, &[(buyer, -1 - PRICE), (NODES[0], 1), (seller, PRICE)])),
        ("not_a_plain_transfer", &|body| transfer(body).hbar = Transfer::of_hbar(fee_payer, buyer, 1).hbar),
        ("not_a_plain_transfer", &|body| {
            transfer(body).tokens.extend(Transfer::of_token(USDC, fee_payer, buyer, usdc(1)).tokens);
        }),
        ("not_a_plain_transfer", &|body| transfer(body).tokens[0].nfts.push(proto::Unread {})),
        ("not_a_plain_transfer", &|body| transfer(body).tokens[0].amounts[0].is_approval = true),
        ("not_a_plain_transfer", &|body| {
            let alias = proto::AccountId { alias: Some(vec![1; 20].into()), ..Default::default() };
            transfer(body).tokens[0].amounts[1].account = Some(alias);
        }),
        ("not_a_plain_transfer", &|body| body.data = Some(Data::CreateAccount(Default::default()))),
        ("not_a_plain_transfer", &|body| body.high_volume = true),
        ("invalid_asset", &|body| transfer(body).tokens[0].token = Some(TokenId::new(777).into())),
        ("fee_payer_mismatch", &|body| body.id = Some(TransactionId { payer: buyer, ..sale.id() }.into())),
        ("fee_too_high", &|body| body.max_fee = 2 * HBAR + 1),
        ("invalid_payload", &|body| body.valid_duration = Some((181 * SECOND).into())),
        ("invalid_payload", &|body| body.memo = "m".repeat(101)),
        ("payment_expired", &|body| body.id = starting(sale.stage.now() - 60 * SECOND)),
        ("payment_expired", &|body| body.id = starting(sale.stage.now() - 51 * SECOND)),
        ("payment_not_yet_valid", &|body| body.id = starting(sale.stage.now() + SECOND)),
    ];
    for (row, (verdict, spoil)) in flaws.iter().enumerate() {
        let mut body = sale.body();
        spoil(&mut body);
        assert_eq!(sale.verdict(&sale.payment(sale.signed(body.clone()))), *verdict, "row {row}");

        let mut last_spoilt = sale.signed(sale.body());
        last_spoilt[2] = body.sign_for(NODES[2], &[&sale.buyer.key]);
        assert_eq!(sale.verdict(&sale.payment(last_spoilt)) == "valid", row == 0, "row {row}, in the last body alone");
    }
}

#[test]
fn every_body_needs_the_payers_signature_over_bytes_that_mean_one_thing() {
    let sale = Sale::new();
    let good = sale.body().sign_for(NODES[0], &[&sale.buyer.key]);
    let proto::SignedTransaction { body: bytes, signatures } = Message::decode(good.signed.clone()).unwrap();
    let extended = |tail: &[u8]| {
        let body = [&bytes, tail].concat();
        Transaction::new(body.clone().into(), vec![sale.buyer.key.sign(&body)])
    };
    let elsewhere = TransactionBody { node: Some(NODES[1].into()), ..sale.body() }.encode_to_vec();
    for (verdict, second) in [
        ("invalid_signature", sale.body().sign_for(NODES[1], &[])),
        ("invalid_signature", sale.body().sign_for(NODES[1], &[&sale.fee_payer.key])),
        ("invalid_signature", Transaction::new(elsewhere.into(), signatures.unwrap().pairs)),
        ("invalid_payload", Transaction { old_body: bytes.clone(), ..good.clone() }),
        ("not_a_plain_transfer", extended(&bytes)),
        ("not_a_plain_transfer", extended(b"\xca\x04\x00")),
    ] {
        assert_eq!(sale.verdict(&sale.payment(vec![good.clone(), second])), verdict);
    }
    let to_a_stranger = sale.body().sign_for(AccountId::new(29), &[&sale.buyer.key]);
    assert_eq!(sale.verdict(&sale.payment(vec![to_a_stranger])), "unknown_nodes");
    for junk in [sale.payment(vec![]), sale.payment(vec![good; 65]), b"{}".into(), vec![b' '; 70_000]] {
        assert_eq!(sale.verdict(&junk), "invalid_payload");
    }
}

#[test]
fn the_offer_the_balance_and_the_mirror_count_too() {
    let mut sale = Sale::new();
    let cheap = sale.good();
    sale.asked.amount = usdc(101);
    assert_eq!(sale.verdict(&cheap), "requirements_mismatch");
    assert_eq!(sale.verdict(&sale.good()), "insufficient_funds");
    sale.teller.net().on_mirror_call(|_| Some(MirrorFault::Down));
    assert_eq!(sale.verdict(&sale.good()), "ledger_unavailable");
    sale.asked.fee_payer = sale.buyer.account;
    assert_eq!(sale.verdict(&sale.good()), "fee_payer_mismatch");
}

#[test]
fn a_payment_settles_once_however_it_is_presented() {
    let sale = Sale::new();
    sale.teller.net().set_pace(Pace { consensus: 3 * SECOND, ..Pace::default() });
    let (payment, ours) = (sale.good(), &sale.facilitator);
    let [first, second] = [(); 2].map(|()| sale.stage.run(ours.check(&payment, &sale.asked)).unwrap());
    let outcomes = sale.stage.run(async { tokio::join!(ours.submit(first), ours.submit(second)) });
    assert_eq!(outcomes, (Ok(()), Err(SettleError::Repeated)));
    assert_eq!(sale.verdict(&payment), "duplicate_payment");

    let restarted = sale.teller.facilitator(&sale.fee_payer);
    assert_eq!(sale.stage.run(sale.settle(&restarted, &payment)), Err(SettleError::Repeated));
    assert_eq!(sale.sold(), PRICE);
}

#[test]
fn a_payment_that_no_node_took_can_be_presented_again() {
    let sale = Sale::new();
    let payment = sale.good();
    sale.teller.net().on_node_call(|_| Some(NodeFault::Down));
    let outcome = sale.stage.run(sale.settle(&sale.facilitator, &payment));
    assert!(matches!(outcome, Err(SettleError::Submit(SubmitError::NotExecuted { .. }))), "{outcome:?}");

    sale.teller.net().on_node_call(|call| (call.node != NODES[2]).then_some(NodeFault::Down));
    assert_eq!((sale.stage.run(sale.settle(&sale.facilitator, &payment)), sale.sold()), (Ok(()), PRICE));
}

#[test]
fn a_damaged_body_is_refused_or_still_moves_exactly_the_price() {
    let config = ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() };
    let (sale, accepted) = (Sale::new(), std::cell::Cell::new(0));
    let sound = proto::SignedTransaction::decode(sale.signed(sale.body()).remove(0).signed).unwrap();
    proptest!(config, |(at in 0..sound.body.len(), cut in 0..2_usize, new in prop::collection::vec(any::<u8>(), 0..3))| {
        let body = [&sound.body[..at], &new, &sound.body[at + cut..]].concat();
        let damaged = Transaction::new(body.clone().into(), sound.signatures.clone().unwrap().pairs);
        if let Ok(payment) = tab_hedera::inspect(&sale.payment(vec![damaged]), &sale.asked) {
            accepted.set(accepted.get() + 1);
            let mut body = TransactionBody::decode(&body[..]).unwrap();
            prop_assert_eq!(body.id.take().unwrap().read().map(|id| id.payer), Some(sale.asked.fee_payer));
            prop_assert!(payment.payer != sale.asked.fee_payer && body.max_fee <= 2 * HBAR);
            let price = Transfer::of_token(USDC, payment.payer, sale.asked.pay_to, sale.asked.amount);
            transfer(&mut body).tokens[0].amounts.sort_by_key(|leg| leg.account.as_ref().map(|account| account.num));
            prop_assert_eq!(&*transfer(&mut body), &price);
        }
    });
    assert!(accepted.get() > 0);
}
