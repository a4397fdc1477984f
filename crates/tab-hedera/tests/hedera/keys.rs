use tab_core::AccountId;
use tab_hedera::mirror::SignerError;
use tab_hedera::{HBAR, KeyError, KeyKind, NewAccount, PastedKey, PrivateKey, PublicKey, Signer};

use crate::scene;

/// The first test vector of RFC 8032.
const ED_SECRET: &str = "9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60";
const ED_PUBLIC: &str = "d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a";
const ED_SIGNATURE_OF_NOTHING: &str = "e5564300c360ac729086e2cc806e828a84877f1eb8e5d974d873e06522490155\
    5fb8821590a33bacc61e39701cf9b46bd25bf5f0595bbe24655141438e7a100b";
/// The key 1, whose public half is the curve's generator.
const EC_SECRET: &str = "0000000000000000000000000000000000000000000000000000000000000001";
const EC_PUBLIC: &str = "0279be667ef9dcbbac55a06295ce870b07029bfcdb2dce28d959f2815b16f81798";

fn as_pasted(hex: &str) -> [String; 7] {
    let (first, second) = hex.split_at(40);
    [
        hex.to_owned(),
        format!("0x{hex}"),
        format!("0X{}", hex.to_uppercase()),
        format!("  {hex}\r\n"),
        format!("{first}\n  {second}"),
        format!("\u{feff}{hex}\r\n"),
        format!("\"0x{hex}\""),
    ]
}

#[test]
fn a_private_key_is_read_in_every_form() {
    let forms = [
        (ED_PUBLIC, ED_SECRET.to_owned()),
        (ED_PUBLIC, format!("302e020100300506032b657004220420{ED_SECRET}")),
        (EC_PUBLIC, EC_SECRET.to_owned()),
        (EC_PUBLIC, format!("3030020100300706052b8104000a04220420{EC_SECRET}")),
        (EC_PUBLIC, format!("302e0201010420{EC_SECRET}a00706052b8104000a")),
        (EC_PUBLIC, format!("30540201010420{EC_SECRET}a00706052b8104000aa124032200{EC_PUBLIC}")),
        (EC_PUBLIC, format!("303e020100301006072a8648ce3d020106052b8104000a042730250201010420{EC_SECRET}")),
    ];
    for (public, form) in forms {
        let public: PublicKey = public.parse().unwrap();
        for text in as_pasted(&form) {
            let key = text.parse::<PastedKey>().and_then(|pasted| pasted.matching(&public));
            assert_eq!(key.map(|key| key.public_key()), Ok(public), "{text:?}");
        }
    }
}

#[test]
fn a_public_key_is_read_in_every_form_and_written_as_der() {
    let ed = format!("302a300506032b6570032100{ED_PUBLIC}");
    let ec = format!("302d300706052b8104000a032200{EC_PUBLIC}");
    let standard = format!("3036301006072a8648ce3d020106052b8104000a032200{EC_PUBLIC}");
    for (form, der) in [(ED_PUBLIC, &ed), (&ed, &ed), (EC_PUBLIC, &ec), (&ec, &ec), (&standard, &ec)] {
        for text in as_pasted(form) {
            assert_eq!(&text.parse::<PublicKey>().unwrap().to_string(), der, "{text:?}");
        }
    }
}

#[test]
fn what_is_no_key_is_named_and_never_echoed() {
    let public = format!("302a300506032b6570032100{ED_PUBLIC}");
    let zero = format!("3030020100300706052b8104000a04220420{}", "0".repeat(64));
    for text in ["", "0x", &ED_SECRET[1..], &format!("{ED_SECRET}00"), "twelve words of a phrase", &public, &zero, "é"]
    {
        assert_eq!(text.parse::<PastedKey>().unwrap_err(), KeyError::NotPrivate, "{text:?}");
    }
    assert_eq!(ED_SECRET.parse::<PrivateKey>().unwrap_err(), KeyError::Ambiguous);
    let private = format!("302e020100300506032b657004220420{ED_SECRET}");
    assert_eq!(private.parse::<PublicKey>().unwrap_err(), KeyError::NotPublic);
    assert!(!format!("{:?}", ED_SECRET.parse::<PastedKey>()).contains(&ED_SECRET[..16]));
}

#[test]
fn ed25519_gives_the_rfcs_signature() {
    let key = ED_SECRET.parse::<PastedKey>().unwrap().matching(&ED_PUBLIC.parse().unwrap()).unwrap();
    assert_eq!(hex::encode(key.sign(b"").ed25519.unwrap()), ED_SIGNATURE_OF_NOTHING);
}

#[test]
fn a_signature_is_good_for_its_own_key_and_body_alone() {
    for kind in [KeyKind::Ed25519, KeyKind::Ecdsa] {
        let [key, other] = [0, 1].map(|seed| PrivateKey::generate(kind, [seed; 32]));
        let (public, mut pairs) = (key.public_key(), [other.sign(b"body"), key.sign(b"body")]);
        assert_eq!(public.signature_in(&pairs, b"body"), Some(&pairs[1]));
        assert_eq!(public.signature_in(&pairs, b"bodY"), None);
        pairs[0].prefix = pairs[1].prefix.clone();
        assert_eq!(public.signature_in(&pairs[..1], b"body"), None);
        assert_eq!(key.to_der_hex().parse::<PrivateKey>().unwrap().public_key(), public);
    }
}

#[test]
fn the_mirror_says_which_kind_a_raw_key_is() {
    let (stage, teller, []) = scene([]);
    let (faucet, mirror) = (teller.client(teller.faucet()), teller.mirror());
    stage.run(async {
        for (secret, public) in [(ED_SECRET, ED_PUBLIC), (EC_SECRET, EC_PUBLIC)] {
            let new = NewAccount { key: public.parse().unwrap(), tinybars: HBAR, automatic_associations: 0 };
            let account = faucet.create_account(faucet.new_id(), new).await.unwrap();
            let owner: Signer = mirror.signer(account, secret).await.unwrap();
            let client = teller.client(&owner);
            client.create_topic(client.new_id(), new.key, "").await.unwrap();

            let wrong = mirror.signer(account, &"7".repeat(64)).await.unwrap_err();
            assert_eq!(wrong, SignerError::Key(account, KeyError::NotTheAccounts));
        }
        let (absent, keyless) = (AccountId::new(777), AccountId::new(98));
        assert_eq!(mirror.signer(absent, ED_SECRET).await.unwrap_err(), SignerError::NoAccount(absent));
        assert_eq!(mirror.signer(keyless, ED_SECRET).await.unwrap_err(), SignerError::NoSingleKey(keyless));
    });
}
