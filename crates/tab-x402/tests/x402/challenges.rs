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
