//! Hollow accounts, and USDC that moves by other means than a transfer.

use tab_core::Usdc;
use tab_hedera::mirror::History;
use tab_hedera::{KeyKind, PrivateKey, Signer, Status};
use tab_localnet::{Pace, USDC};

use crate::{SECOND, Scene};

#[test]
fn a_hollow_account_has_no_key_until_it_pays_a_fee() {
    let scene = Scene::new();
    let owner = scene.stage.run(scene.teller.hollow_account()).unwrap();
    let shown = || scene.mirror(&format!("accounts/{}", owner.account)).1;
    let pay_a_fee = |signer: &Signer| {
        let client = scene.teller.client(signer);
        scene.stage.run(client.associate(client.new_id(), signer, USDC)).map(drop).map_err(|error| error.status())
    };
    let stranger = Signer { key: PrivateKey::generate(KeyKind::Ecdsa, [1; 32]), ..owner.clone() };
    assert_eq!(pay_a_fee(&stranger), Err(Some(Status::INVALID_SIGNATURE)));
    assert_eq!(shown()["evm_address"], owner.key.public_key().evm_address().unwrap().to_string());

    scene.teller.net().set_pace(Pace { mirror_lag: 5 * SECOND, ..Pace::default() });
    assert_eq!(pay_a_fee(&owner), Ok(()));
    assert!(shown()["key"].is_null());
    scene.stage.wait(5 * SECOND);
    assert_eq!(shown()["key"]["key"], hex::encode(owner.key.public_key().as_bytes()));
}

#[test]
fn usdc_leaves_by_airdrop_and_in_a_contract_calls_child() {
    let scene = Scene::new();
    let Scene { stage, teller, alice, bob } = &scene;
    stage.run(teller.airdrop(alice, bob.account, Usdc::from_micro(3), "")).unwrap();
    stage.run(teller.transfer_by_contract(alice, bob.account, Usdc::from_micro(4))).unwrap();
    let too_much = stage.run(teller.transfer_by_contract(alice, bob.account, Usdc::from_micro(94)));
    assert_eq!(too_much.unwrap_err().status(), Some(Status::CONTRACT_REVERT_EXECUTED));

    let history = stage.run(teller.mirror().history(alice.account, History::default()).all()).unwrap();
    let outflows = history.iter().map(|row| (row.name.as_str(), row.nonce, row.net(USDC, alice.account).micro()));
    let outflows: Vec<_> = outflows.filter(|(.., net)| *net < 0).collect();
    assert_eq!(outflows, [("TOKENAIRDROP", 0, -3), ("CRYPTOTRANSFER", 1, -4)]);
    assert_eq!([scene.balance(alice), scene.balance(bob)], [93, 7]);
}
