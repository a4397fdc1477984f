use serde_json::{Value, json};
use tab_core::chain::Chain;
use tab_core::host::Clock;
use tab_core::{AccountId, Network};
use tab_hedera::proto::{self, Message};
use tab_hedera::{HederaScheme, Requirements, inspect};
use tab_localnet::{NETWORK, Pace, USDC};
use tab_x402::{Challenge, ChallengeLimits, Offer, Scheme, wire};

use crate::{SECOND, scene, usdc};

fn asking(micro: i64, pay_to: AccountId, fee_payer: AccountId) -> Requirements {
    Requirements { network: NETWORK, amount: usdc(micro), pay_to, fee_payer, max_timeout_seconds: 60 }
}

fn offer(entry: impl serde::Serialize) -> Offer {
    let challenge = json!({"x402Version": 2, "accepts": [entry]}).to_string();
    Challenge::from_json(challenge.as_bytes(), ChallengeLimits::default()).unwrap().choose_by(|_| Ok(())).unwrap().0
}

#[test]
fn offers_that_could_cost_more_than_their_price_are_declined() {
    let (_, teller, [payer]) = scene([0]);
    let (ours, theirs) = (AccountId::new(70), AccountId::new(80));
    let scheme = HederaScheme::of(NETWORK, &teller.client(&payer), vec![ours]).unwrap();
    let with = |extra: Value| {
        let mut entry = json!(asking(5, theirs, theirs));
        entry["extra"] = extra;
        scheme.check(&offer(entry)).map_err(|why| why.to_string())
    };
    assert_eq!(with(json!({"feePayer": theirs, "assetTransferMethod": "cryptoTransfer"})), Ok(()));
    assert!(with(json!({"feePayer": theirs, "assetTransferMethod": "allowance"})).unwrap_err().contains("allowance"));
    assert!(with(json!({"feePayer": ours})).unwrap_err().contains("own accounts"));
    assert!(with(json!({"feePayer": " 0.0.070"})).is_err());
    assert!(
        scheme.check(&offer(Requirements { network: Network::HederaMainnet, ..asking(5, theirs, theirs) })).is_err()
    );
}

#[test]
fn only_the_offer_that_was_prepared_is_signed() {
    let (stage, teller, [payer]) = scene([0]);
    let (scheme, [a, b]) = (teller.scheme(&payer).unwrap(), [70, 80].map(AccountId::new));
    let asked = asking(5, a, b);
    let ticket = scheme.prepare(&offer(asked), stage.now(), [1; 32]).unwrap();
    for other in [asking(6, a, b), asking(5, b, b), asking(5, a, a), Requirements { max_timeout_seconds: 90, ..asked }]
    {
        assert!(stage.run(scheme.sign(offer(other), &ticket)).is_err(), "{other:?}");
    }
    let payment = stage.run(scheme.sign(offer(asked), &ticket)).unwrap();
    let signed = inspect(&wire::decode_base64(payment.value.as_bytes()).unwrap(), &asked).unwrap();
    assert_eq!((ticket.id, ticket.deadline, ""), (signed.id.into(), signed.deadline, signed.memo.as_str()));
}

/// The numbers of the nodes that a payment is signed for.
fn addressees(payment: &tab_x402::Payment) -> Vec<i64> {
    let json: Value = serde_json::from_slice(&wire::decode_base64(payment.value.as_bytes()).unwrap()).unwrap();
    let list = wire::decode_base64(json["payload"]["transaction"].as_str().unwrap().as_bytes()).unwrap();
    let node = |outer: proto::Transaction| {
        let body = proto::SignedTransaction::decode(outer.signed).unwrap().body;
        proto::TransactionBody::decode(body).unwrap().node.unwrap().num.unwrap()
    };
    proto::TransactionList::decode(&list[..]).unwrap().transactions.into_iter().map(node).collect()
}

#[test]
fn a_payment_is_signed_for_five_nodes_that_are_spread_over_the_list() {
    let (stage, teller, [payer]) = scene([0]);
    teller.net().set_nodes((3..33).map(AccountId::new));
    let (scheme, asked) = (teller.scheme(&payer).unwrap(), asking(5, AccountId::new(70), AccountId::new(80)));
    for seed in 0..20 {
        let ticket = scheme.prepare(&offer(asked), stage.now(), [seed; 32]).unwrap();
        let mut nodes = addressees(&stage.run(scheme.sign(offer(asked), &ticket)).unwrap());
        nodes.sort();
        assert!(nodes.len() == 5 && nodes.is_sorted_by(|a, b| b - a >= 6), "{nodes:?}");
    }
}

#[test]
fn a_payment_is_signed_for_the_nodes_that_are_listed_now() {
    let (stage, teller, [payer]) = scene([0]);
    let (scheme, asked) = (teller.scheme(&payer).unwrap(), asking(5, AccountId::new(70), AccountId::new(80)));
    let ticket = scheme.prepare(&offer(asked), stage.now(), [1; 32]).unwrap();
    teller.net().set_nodes([AccountId::new(9)]);
    assert_eq!(addressees(&stage.run(scheme.sign(offer(asked), &ticket)).unwrap()), [9]);
}

#[test]
fn the_shortest_payment_can_be_settled_after_eight_seconds() {
    let (stage, teller, [payer, seller]) = scene([100, 0]);
    let asked = Requirements { max_timeout_seconds: 1, ..asking(5, seller.account, seller.account) };
    let (scheme, facilitator) = (teller.scheme(&payer).unwrap(), teller.facilitator(&seller));
    let ticket = scheme.prepare(&offer(asked), stage.now(), [1; 32]).unwrap();
    let payment = wire::decode_base64(stage.run(scheme.sign(offer(asked), &ticket)).unwrap().value.as_bytes()).unwrap();
    stage.wait(8 * SECOND);
    assert_eq!(
        stage.run(async { facilitator.submit(facilitator.check(&payment, &asked).await.unwrap()).await }),
        Ok(())
    );
}

#[test]
fn a_payment_is_resolved_by_what_the_ledger_shows() {
    let (stage, teller, [payer, seller]) = scene([100, 100]);
    teller.net().set_pace(Pace { mirror_lag: 20 * SECOND, ..Pace::default() });
    let (scheme, asked) = (teller.scheme(&payer).unwrap(), asking(5, seller.account, seller.account));
    let [paid, unused, hijacked] = [1, 2, 3].map(|n| scheme.prepare(&offer(asked), stage.now(), [n; 32]).unwrap());
    stage.run(async {
        let (facilitator, payment) = (teller.facilitator(&seller), scheme.sign(offer(asked), &paid).await.unwrap());
        let payment = wire::decode_base64(payment.value.as_bytes()).unwrap();
        facilitator.submit(facilitator.check(&payment, &asked).await.unwrap()).await.unwrap();
        // A fee payer can put any transaction of its own under the id.
        let id = hijacked.id.hedera().unwrap();
        teller.client(&seller).transfer_token(id, USDC, &seller, payer.account, usdc(1), "").await.unwrap();
    });
    let chain = tab_hedera::HederaChain { network: NETWORK, usdc: USDC, mirror: teller.mirror().clone(), nodes: None };
    // What the payer gained under each id, and whether the look came after its expiry.
    let found = || {
        [paid, unused, hijacked].map(|ticket| {
            let (transfer, as_of) = stage.run(chain.find(payer.account.into(), &ticket)).unwrap();
            (transfer.map(|transfer| transfer.gains[&payer.account.into()].micro()), as_of > ticket.expiry())
        })
    };

    assert_eq!(found(), [(None, false); 3]);
    stage.wait(80 * SECOND);
    assert_eq!(found(), [(Some(-5), false), (None, false), (Some(1), false)]);
    stage.wait(11 * SECOND);
    assert_eq!(found(), [(Some(-5), true), (None, true), (Some(1), true)]);
}
