use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use tab_core::Network;
use tab_x402::{Challenge, ChallengeLimits, Offer, Response, Unevaluable, wire};

fn choose(response: &Response) -> Result<Offer, Unevaluable> {
    Ok(Challenge::read(response, ChallengeLimits::default())?.choose_by(|_| Ok(()))?.0)
}

fn in_body(json: impl ToString) -> Response {
    Response { body: json.to_string().into(), ..Response::default() }
}

const OFFER: &str =
    r#"{"scheme":"exact","network":"hedera:testnet","asset":"0.0.429274","payTo":"0.0.9","amount":"5"}"#;

#[test]
fn our_payment_equals_the_official_clients() {
    let traffic: Value = serde_json::from_str(include_str!("x402-traffic.json")).unwrap();
    for (case, header) in [("v2_paid", "payment-signature"), ("v1_seller_v1_client", "X-PAYMENT")] {
        let http = &traffic[case]["http"];
        let mut response = in_body(&http[0]["response"]["body"]);
        if let Some(raw) = http[0]["response"]["headers"]["payment-required"]["raw"].as_str() {
            response.headers.insert(wire::PAYMENT_REQUIRED, raw.parse().unwrap());
        }
        let offer = choose(&response).unwrap();
        assert_eq!((offer.network(), offer.price()), (Network::BaseSepolia, &50_000.into()));

        let theirs = &http[1]["request"]["headers"][header]["decoded"];
        let payment = offer.answer(&theirs["payload"]).unwrap();
        let ours: Value = serde_json::from_slice(&wire::decode_base64(payment.value.as_bytes()).unwrap()).unwrap();
        assert_eq!((payment.name.as_str(), &ours), (header.to_lowercase().as_str(), theirs));
    }
}

#[test]
fn a_repeated_key_is_not_guessed_at() {
    let twice = OFFER.replace('}', r#","amount":"900"}"#);
    let error = choose(&in_body(format!(r#"{{"x402Version":2,"accepts":[{twice}]}}"#))).unwrap_err();
    assert!(error.to_string().contains("duplicate field"), "{error}");
}

#[test]
fn limits_are_named() {
    let offers = |n| in_body(format!(r#"{{"x402Version":2,"accepts":[{}]}}"#, vec![OFFER; n].join(",")));
    assert_eq!(choose(&offers(100)).unwrap().index(), 0);
    assert!(choose(&offers(101)).unwrap_err().to_string().contains("limit of 100"));
    let large = in_body(json!({"x402Version": 2, "accepts": [], "error": "x".repeat(65_536)}));
    assert!(choose(&large).unwrap_err().to_string().contains("limit of 65536 bytes"));
}

#[test]
fn a_payment_identifier_is_filled_in_and_belongs_to_one_payment() {
    let echoed = |extensions: &str, signature: &str| {
        let challenge = in_body(format!(r#"{{"x402Version":2,"accepts":[{OFFER}],"extensions":{extensions}}}"#));
        let payment = choose(&challenge).unwrap().answer(&json!({"signature": signature})).unwrap();
        String::from_utf8(wire::decode_base64(payment.value.as_bytes()).unwrap()).unwrap()
    };
    let other = r#""other":{"n":123456789012345678901234567890}"#;
    let offered = format!(r#"{{"payment-identifier":{{"info":{{"required":true}},"schema":{{"a":1}}}},{other}}}"#);
    let [first, again, second] = ["a", "a", "b"].map(|signature| {
        let payment = echoed(&offered, signature);
        assert!(payment.contains(other), "{payment}");
        serde_json::from_str::<Value>(&payment).unwrap()["extensions"]["payment-identifier"].take()
    });
    let id = first["info"]["id"].as_str().unwrap();
    assert!((16..=128).contains(&id.len()) && id.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)));
    assert_eq!(first, json!({"info": {"required": true, "id": id}, "schema": {"a": 1}}));
    assert!(first == again && first != second);
    for untouched in [r#"{"z":1,"a":2}"#, r#"{"payment-identifier":7}"#, r#"{"payment-identifier":{"info":[]}}"#, "[]"]
    {
        assert!(echoed(untouched, "a").contains(untouched), "{untouched}");
    }
}

#[test]
fn a_challenge_that_asks_only_for_a_sign_in_says_so() {
    let extensions = r#""extensions":{"sign-in-with-x":{"info":{}}}"#;
    for accepts in [r#""accepts":[],"#, r#""accepts":null,"#, ""] {
        let error = choose(&in_body(format!(r#"{{"x402Version":2,{accepts}{extensions}}}"#))).unwrap_err();
        assert!(error.to_string().contains("sign-in-with-x"), "{error}");
    }
    assert!(choose(&in_body(format!(r#"{{"x402Version":2,"accepts":[{OFFER}],{extensions}}}"#))).is_ok());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_first_of_the_cheapest_readable_offers_is_chosen(
        offers in prop::collection::vec((prop_oneof![0..4_u128, any::<u128>()], 0..3, 0..200_u64), 1..8),
    ) {
        let written = offers.iter().map(|(price, form, life)| {
            let price = match form {
                0 => price.to_string(),
                1 => format!("\"0{price}\""),
                _ => format!("\"{price}.0\""),
            };
            OFFER.replace("\"5\"", &format!("{price},\"maxTimeoutSeconds\":{life}"))
        });
        let challenge = format!(r#"{{"x402Version":2,"accepts":[{}]}}"#, written.collect::<Vec<_>>().join(","));
        let chosen = choose(&in_body(challenge)).map(|offer| (offer.index(), offer.price().to_string(), offer.life()));

        let readable = offers.iter().enumerate().filter(|(_, (price, form, _))| *price > 0 && *form < 2);
        let expected = readable.min_by_key(|(_, (price, ..))| *price).map(|(index, (price, _, life))| {
            (index, price.to_string(), std::time::Duration::from_secs(*life.clamp(&20, &120)))
        });
        prop_assert_eq!(chosen.ok(), expected);
    }

    #[test]
    fn a_damaged_offer_is_declined_or_read_as_it_stands(at in 0..OFFER.len(), cut in 0..2_usize, new in "[0-9 .\"e-]?") {
        let damaged = format!("{}{new}{}", &OFFER[..at], &OFFER[at + cut..]);
        if let Ok(offer) = choose(&in_body(format!(r#"{{"x402Version":2,"accepts":[{damaged}]}}"#))) {
            let plain: Value = serde_json::from_str(&damaged).unwrap();
            prop_assert_eq!((&plain["scheme"], &plain["asset"]), (&json!("exact"), &json!(offer.network().usdc())));
            prop_assert_eq!(plain["payTo"].as_str().unwrap().parse(), Ok(offer.payee()));
            prop_assert_eq!(plain["amount"].as_str().unwrap().trim_start_matches('0'), offer.price().to_string());
        }
    }
}
