use std::collections::BTreeMap;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD, URL_SAFE, URL_SAFE_NO_PAD};
use serde_json::{Value, json};
use tab_core::host::Clock;
use tab_core::{AccountId, Timestamp};
use tab_hedera::Signer;
use tab_x402::{Challenge, ChallengeLimits, Response, Scheme, wire};

use crate::{SECOND, scene};

fn offer(base: &Value, changes: &Value) -> Value {
    if let Some(raw) = changes.get("raw") {
        return raw.clone();
    }
    let fields: BTreeMap<_, _> = [base, changes].into_iter().flat_map(|part| part.as_object().unwrap()).collect();
    fields.into_iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| (key, value.clone())).collect()
}

/// The challenge in the body, and in the header in each kind of base64.
fn carriers(challenge: &str) -> impl Iterator<Item = Response> {
    let in_header = [STANDARD, STANDARD_NO_PAD, URL_SAFE, URL_SAFE_NO_PAD].map(|base64| Response {
        headers: [(wire::PAYMENT_REQUIRED, base64.encode(challenge).parse().unwrap())].into_iter().collect(),
        ..Response::default()
    });
    in_header.into_iter().chain([Response { body: challenge.to_owned().into(), ..Response::default() }])
}

#[test]
fn every_case_has_its_answer_however_it_is_carried() {
    let (stage, teller, []) = scene([]);
    let payer = Signer { account: AccountId::new(5000), ..teller.faucet().clone() };
    let schemes: [Arc<dyn Scheme>; 1] = [Arc::new(teller.scheme(&payer).unwrap())];
    let file: Value = serde_json::from_str(include_str!("challenges.json")).unwrap();
    let now: Timestamp = stage.now();

    for case in file["cases"].as_array().unwrap() {
        let (name, accepts) = (&case["name"], case["accepts"].as_array().unwrap());
        let accepts: Vec<_> = accepts.iter().map(|changes| offer(&file["base"], changes)).collect();
        for response in carriers(&json!({"x402Version": 2, "accepts": accepts}).to_string()) {
            let chosen = Challenge::read(&response, ChallengeLimits::default()).and_then(|read| read.choose(&schemes));
            let Ok((offer, scheme)) = chosen else {
                assert_eq!(case["expect"], "unevaluable", "{name}");
                continue;
            };
            assert_eq!(case["expect"], offer.index(), "{name}");
            let offered = &accepts[offer.index()];
            assert_eq!(offer.price().to_string(), offered["amount"].to_string().trim_matches('"'), "{name}");

            let Ok(ticket) = scheme.prepare(&offer, now, [7; 32]) else {
                assert_eq!(offer.price().to_usdc(), None, "{name}");
                continue;
            };
            assert!((14 * SECOND..=120 * SECOND).contains(&ticket.deadline.since(now)), "{name}");
            let payment = stage.run(scheme.sign(offer, &ticket)).unwrap();
            let sent: Value = serde_json::from_slice(&wire::decode_base64(payment.value.as_bytes()).unwrap()).unwrap();
            assert_eq!(&sent["accepted"], offered, "{name}");
        }
    }
}
