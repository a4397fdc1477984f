use std::fs;
use std::path::Path;
use std::sync::Arc;

use tab_core::Usdc;
use tab_hedera::{KeyKind, PrivateKey, Status};
use tab_localnet::{Localnet, NODES, NodeFault, Pace, Stage, Teller};

use crate::{SECOND, Scene};

fn open_as(path: &Path, stage: &Stage, seed: u8) -> Result<Teller, String> {
    let (stage, key) = (Arc::new(stage.clone()), PrivateKey::generate(KeyKind::Ed25519, [seed; 32]));
    let net = Localnet::open(path, stage.clone(), key.public_key()).map_err(|error| error.to_string())?;
    Ok(Teller::new(net, stage.clone(), stage, key).unwrap())
}

fn begin(path: &Path) -> Scene {
    let stage = Stage::default();
    Scene::at(open_as(path, &stage, 1).unwrap(), stage)
}

/// Stops the network, lets `meanwhile` change its file, and starts it again.
fn restart(Scene { stage, teller, alice, bob }: Scene, path: &Path, meanwhile: impl FnOnce(&mut Vec<u8>)) -> Scene {
    drop(teller);
    let mut bytes = fs::read(path).unwrap();
    meanwhile(&mut bytes);
    fs::write(path, bytes).unwrap();
    Scene { teller: open_as(path, &stage, 1).unwrap(), stage, alice, bob }
}

#[test]
fn a_restart_shows_the_same_ledger_and_finishes_what_was_under_way() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let scene = begin(file.path());
    let client = scene.teller.client(&scene.alice);
    let topic = scene.stage.run(client.create_topic(client.new_id(), scene.alice.key.public_key(), "")).unwrap();
    scene.stage.run(client.submit_message(client.new_id(), topic, b"kept")).unwrap();
    drop(client);
    let mut fault = Some(NodeFault::Throttled);
    scene.teller.net().on_node_call(move |_| fault.take());
    assert_eq!(scene.outcome(&scene.to_bob(1), &[&scene.alice]), Status::THROTTLED_AT_CONSENSUS);
    scene.teller.net().set_pace(Pace { consensus: 3 * SECOND, ..Pace::default() });
    let under_way = scene.to_bob(7);
    scene.offer(NODES[0], &under_way, &[&scene.alice]);

    let paths = ["transactions?limit=100".to_owned(), format!("topics/{topic}/messages")];
    let before = paths.each_ref().map(|path| scene.mirror(path));
    let scene = restart(scene, file.path(), |_| {});
    assert_eq!(paths.map(|path| scene.mirror(&path)), before);
    assert_eq!(scene.offer(NODES[0], &under_way, &[&scene.alice]), Status::DUPLICATE_TRANSACTION);
    scene.stage.wait(3 * SECOND);
    assert_eq!(scene.balance(&scene.bob), 7);
}

#[test]
fn a_custom_fee_leaves_the_payee_short_and_a_restart_agrees() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let scene = begin(file.path());
    scene.teller.net().set_usdc_fee(Usdc::from_micro(3));
    assert_eq!(scene.outcome(&scene.to_bob(10), &[&scene.alice]), Status::SUCCESS);
    assert_eq!([scene.balance(&scene.alice), scene.balance(&scene.bob)], [90, 7]);
    let scene = restart(scene, file.path(), |_| {});
    assert_eq!([scene.balance(&scene.alice), scene.balance(&scene.bob)], [90, 7]);
}

#[test]
fn an_entry_that_states_no_fee_is_charged_the_flat_price() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let scene = begin(file.path());
    let (client, account) = (scene.teller.client(&scene.alice), scene.alice.account);
    let tinybars = |scene: &Scene| scene.stage.run(scene.teller.mirror().account(account)).unwrap().unwrap().tinybars;
    let topic = scene.stage.run(client.create_topic(client.new_id(), scene.alice.key.public_key(), "")).unwrap();
    let (before, whole) = (tinybars(&scene), fs::read(file.path()).unwrap().len());
    scene.stage.run(client.submit_message(client.new_id(), topic, b"m")).unwrap();
    drop(client);
    let scene = restart(scene, file.path(), |_| {});
    assert_eq!(before - tinybars(&scene), 170_000);

    // The fee is the entry's last four bytes, and the entry's length is its first two.
    let scene = restart(scene, file.path(), |bytes| {
        let entry = bytes.split_off(whole);
        prost::encode_length_delimiter(entry.len() - 6, bytes).unwrap();
        bytes.extend(&entry[2..entry.len() - 4]);
    });
    assert_eq!(before - tinybars(&scene), 800_000);
}

#[test]
fn a_write_that_was_cut_short_is_dropped_and_the_next_is_kept() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut scene = begin(file.path());
    for (sent, kept_bytes) in (1..).zip([1, 2, 3, 100]) {
        let whole = fs::read(file.path()).unwrap().len();
        scene.outcome(&scene.to_bob(50), &[&scene.alice]);
        scene = restart(scene, file.path(), |bytes| bytes.truncate(whole + kept_bytes));
        assert_eq!(scene.outcome(&scene.to_bob(1), &[&scene.alice]), Status::SUCCESS);
        scene = restart(scene, file.path(), |_| {});
        assert_eq!(scene.balance(&scene.bob), sent);
    }
}

#[test]
fn a_file_that_cannot_be_continued_is_named_and_left_alone() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let (path, stage) = (file.path(), Stage::default());
    let refusal = |seed| open_as(path, &stage, seed).err().unwrap();
    let scene = begin(path);
    assert!(refusal(1).contains("another process"));
    drop(scene);
    assert!(refusal(2).contains("another faucet key"));

    let good = fs::read(path).unwrap();
    let (header, entries) = good.split_at(1 + usize::from(good[0]));
    for (bytes, cause) in [
        (b"notes".to_vec(), "not a ledger"),
        ([&header[..2], &[9], &good[3..]].concat(), "version 9"),
        ([header, &[0xff; 2], &entries[2..]].concat(), "damaged"),
    ] {
        fs::write(path, &bytes).unwrap();
        assert!(refusal(1).contains(cause), "{}", refusal(1));
        assert_eq!(fs::read(path).unwrap(), bytes);
    }
}
