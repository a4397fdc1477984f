use tab_core::host::Clock;
use tab_core::{AccountId, TokenId, TopicId, TransactionId, Usdc};
use tab_hedera::proto::{self, Data, Transaction, TransactionBody, Transfer};
use tab_hedera::{HBAR, Method, NewAccount, Signer, Status};
use tab_localnet::{NODES, USDC};

use crate::{SECOND, Scene, moving};

type Flaw<'a> = &'a dyn Fn(&mut TransactionBody);

fn transfer(body: &mut TransactionBody) -> &mut Transfer {
    let Some(Data::Transfer(transfer)) = &mut body.data else { panic!("it is a transfer") };
    transfer
}

#[test]
fn a_transfer_with_one_flaw_gets_hederas_status_and_moves_nothing() {
    let scene = Scene::new();
    let Scene { alice, bob, .. } = &scene;
    let unassociated = scene.stage.run(scene.teller.child_of(bob)).unwrap();
    let nobody = Signer { account: AccountId::new(777), ..bob.clone() };
    let id = |payer: &Signer, valid_start| Some(TransactionId { payer: payer.account, valid_start }.into());
    let now = || scene.stage.now();
    let flaws: &[(Status, Flaw)] = &[
        (Status::INVALID_SIGNATURE, &|body| body.id = id(bob, now())),
        (Status::INVALID_SIGNATURE, &|body| body.data = Some(moving(scene.teller.faucet(), bob, 1))),
        (Status::PAYER_ACCOUNT_NOT_FOUND, &|body| body.id = id(&nobody, now())),
        (Status::INVALID_TRANSACTION_START, &|body| body.id = id(alice, now() + SECOND)),
        (Status::TRANSACTION_EXPIRED, &|body| body.id = id(alice, now() - 51 * SECOND)),
        (Status::INVALID_TRANSACTION_DURATION, &|body| body.valid_duration = Some((14 * SECOND).into())),
        (Status::INVALID_TRANSACTION_DURATION, &|body| body.valid_duration = Some((181 * SECOND).into())),
        (Status::TRANSACTION_ID_FIELD_NOT_ALLOWED, &|body| body.id.as_mut().unwrap().nonce = 1),
        (Status::INSUFFICIENT_TX_FEE, &|body| body.max_fee = 1),
        (Status::MEMO_TOO_LONG, &|body| body.memo = "m".repeat(101)),
        (Status::TRANSACTION_OVERSIZE, &|body| body.memo = "m".repeat(6144)),
        (Status::INSUFFICIENT_TOKEN_BALANCE, &|body| body.data = Some(moving(alice, bob, 101))),
        (Status::TOKEN_NOT_ASSOCIATED_TO_ACCOUNT, &|body| body.data = Some(moving(alice, &unassociated, 1))),
        (Status::INVALID_ACCOUNT_ID, &|body| body.data = Some(moving(alice, &nobody, 1))),
        (Status::ACCOUNT_REPEATED_IN_ACCOUNT_AMOUNTS, &|body| body.data = Some(moving(alice, alice, 1))),
        (Status::TRANSFERS_NOT_ZERO_SUM_FOR_TOKEN, &|body| transfer(body).tokens[0].amounts[1].amount += 1),
        (Status::INVALID_TOKEN_ID, &|body| transfer(body).tokens[0].token = Some(TokenId::new(777).into())),
        (Status::SPENDER_DOES_NOT_HAVE_ALLOWANCE, &|body| transfer(body).tokens[0].amounts[0].is_approval = true),
        (Status::NOT_SUPPORTED, &|body| transfer(body).tokens[0].nfts.push(proto::Unread {})),
        (Status::INSUFFICIENT_ACCOUNT_BALANCE, &|body| {
            transfer(body).hbar = Transfer::of_hbar(alice.account, bob.account, i64::MAX).hbar;
        }),
    ];
    for (row, (status, spoil)) in flaws.iter().enumerate() {
        let mut body = scene.to_bob(1);
        spoil(&mut body);
        assert_eq!(scene.outcome(&body, &[alice]), *status, "row {row}");
    }
    assert_eq!(scene.outcome(&scene.to_bob(100), &[alice]), Status::SUCCESS);
    assert_eq!([scene.balance(alice), scene.balance(bob)], [0, 100]);
}

#[test]
fn a_node_takes_only_the_bytes_that_were_signed_for_it() {
    let scene = Scene::new();
    let good = scene.to_bob(1).sign_for(NODES[0], &[&scene.alice.key]);
    let other = scene.to_bob(2).sign_for(NODES[0], &[]);
    let [signed, unsigned] = [&good, &other]
        .map(|outer| <proto::SignedTransaction as proto::Message>::decode(outer.signed.clone()).unwrap());
    let (forged, both_forms) = (
        Transaction::new(unsigned.body, signed.signatures.unwrap().pairs),
        Transaction { old_body: signed.body, ..good.clone() },
    );
    for (node, method, transaction, status) in [
        (NODES[0], Method::Transfer, &forged, Status::INVALID_SIGNATURE),
        (NODES[0], Method::Transfer, &other, Status::INVALID_SIGNATURE),
        (NODES[0], Method::Transfer, &both_forms, Status::INVALID_TRANSACTION),
        (NODES[1], Method::Transfer, &good, Status::INVALID_NODE_ACCOUNT),
        (NODES[0], Method::SubmitMessage, &good, Status::INVALID_TRANSACTION_BODY),
        (NODES[0], Method::Transfer, &good, Status::OK),
        (NODES[0], Method::Transfer, &good, Status::DUPLICATE_TRANSACTION),
    ] {
        assert_eq!(scene.offer_raw(node, method, transaction), status);
    }
}

#[test]
fn a_topic_takes_only_what_its_submit_key_signed_up_to_1024_bytes() {
    let scene = Scene::new();
    let Scene { alice, bob, .. } = &scene;
    let client = scene.teller.client(bob);
    let topic = scene.stage.run(client.create_topic(client.new_id(), bob.key.public_key(), "")).unwrap();
    for (topic, bytes, signers, status) in [
        (topic, 1, &[alice][..], Status::INVALID_SIGNATURE),
        (topic, 0, &[alice, bob], Status::INVALID_TOPIC_MESSAGE),
        (topic, 1025, &[alice, bob], Status::MESSAGE_SIZE_TOO_LARGE),
        (TopicId::new(777), 1, &[alice, bob], Status::INVALID_TOPIC_ID),
        (topic, 1024, &[alice, bob], Status::SUCCESS),
    ] {
        let message = proto::SubmitMessage { topic: Some(topic.into()), message: vec![7; bytes].into(), chunk: None };
        assert_eq!(scene.outcome(&scene.body(Data::SubmitMessage(message)), signers), status);
    }
    let messages = scene.stage.run(scene.teller.mirror().messages(topic, 0, None).all()).unwrap();
    let posted: Vec<_> = messages.iter().map(|row| (row.sequence, row.payer, row.message.len())).collect();
    assert_eq!(posted, [(1, alice.account, 1024)]);
}

#[test]
fn an_account_holds_usdc_once_it_has_agreed_to() {
    let scene = Scene::new();
    let (alice, client) = (&scene.alice, scene.teller.client(&scene.alice));
    let carol = scene.stage.run(scene.teller.child_of(alice)).unwrap();
    let associate = proto::Associate { account: Some(carol.account.into()), tokens: vec![USDC.into()] };
    for (signers, status) in [
        (&[alice][..], Status::INVALID_SIGNATURE),
        (&[alice, &carol], Status::SUCCESS),
        (&[alice, &carol], Status::TOKEN_ALREADY_ASSOCIATED_TO_ACCOUNT),
    ] {
        assert_eq!(scene.outcome(&scene.body(Data::Associate(associate.clone())), signers), status);
    }

    let open = NewAccount { key: carol.key.public_key(), tinybars: 0, automatic_associations: -1 };
    let open = scene.stage.run(client.create_account(client.new_id(), open)).unwrap();
    scene.stage.run(scene.teller.give(open, Usdc::from_micro(5), "")).unwrap();
    let held = scene.stage.run(scene.teller.mirror().token(open, USDC)).unwrap().unwrap();
    assert_eq!((held.balance.micro(), held.automatic), (5, true));

    let penniless = scene.teller.client(&Signer { account: open, ..carol });
    let refused = scene.stage.run(penniless.create_topic(penniless.new_id(), alice.key.public_key(), ""));
    assert_eq!(refused.unwrap_err().status(), Some(Status::INSUFFICIENT_PAYER_BALANCE));
}

#[test]
fn a_failure_is_recorded_and_costs_its_fee() {
    let scene = Scene::new();
    let tinybars = || scene.stage.run(scene.teller.mirror().account(scene.alice.account)).unwrap().unwrap().tinybars;
    let (before, body) = (tinybars(), scene.to_bob(101));
    scene.outcome(&body, &[&scene.alice]);
    assert_eq!(scene.results(&body), ["INSUFFICIENT_TOKEN_BALANCE"]);
    assert_eq!(before - tinybars(), HBAR / 100);
}

#[test]
fn a_message_is_priced_by_its_size_and_its_signatures() {
    let scene = Scene::new();
    let Scene { alice, bob, .. } = &scene;
    let client = scene.teller.client(alice);
    let topic = scene.stage.run(client.create_topic(client.new_id(), alice.key.public_key(), "")).unwrap();
    let tinybars = || scene.stage.run(scene.teller.mirror().account(alice.account)).unwrap().unwrap().tinybars;
    for (bytes, signers, nanodollars) in
        [(100, &[alice][..], 170_000), (1024, &[alice], 798_320), (1, &[alice, bob], 270_000)]
    {
        let message = proto::SubmitMessage { topic: Some(topic.into()), message: vec![7; bytes].into(), chunk: None };
        let before = tinybars();
        assert_eq!(scene.outcome(&scene.body(Data::SubmitMessage(message)), signers), Status::SUCCESS);
        assert_eq!(before - tinybars(), nanodollars, "{bytes} bytes");
    }
}

#[test]
fn the_mirror_refuses_what_the_real_one_does() {
    let scene = Scene::new();
    for (path, status) in [
        ("transactions?limit=1000", 200),
        ("transactions?limit=0", 400),
        ("transactions?acount.id=0.0.5", 400),
        ("transactions?timestamp=after:5", 400),
        ("transactions/0.0.5@1789101793.000000042", 400),
        ("transactions/0.0.5-1789101793-000000042", 404),
        ("accounts/alice", 400),
        ("accounts/0.0.777", 404),
        ("topics/0.0.777/messages", 404),
    ] {
        assert_eq!(scene.mirror(path).0, status, "{path}");
    }
    (0..100).for_each(|_| _ = scene.outcome(&scene.to_bob(1), &[&scene.alice]));
    assert_eq!(scene.mirror("transactions?limit=1000").1["transactions"].as_array().unwrap().len(), 100);
}
