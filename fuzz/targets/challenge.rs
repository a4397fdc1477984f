//! A seller's 402.
#![no_main]

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::Value;
use tab_x402::{Challenge, ChallengeLimits, Declined, Offer, Response, wire};

fn cheapest(response: &Response, but: Option<usize>) -> Option<Offer> {
    let payable = |offer: &Offer| if Some(offer.index()) == but { Err(Declined::Terms(String::new())) } else { Ok(()) };
    Some(Challenge::read(response, ChallengeLimits::default()).ok()?.choose_by(payable).ok()?.0)
}

libfuzzer_sys::fuzz_target!(|json: &[u8]| {
    let (in_body, mut in_header) =
        (Response { body: json.to_vec().into(), ..Response::default() }, Response::default());
    in_header.headers.insert(wire::PAYMENT_REQUIRED, URL_SAFE_NO_PAD.encode(json).parse().unwrap());
    let offer = cheapest(&in_body, None);
    assert_eq!(offer.as_ref().map(Offer::index), cheapest(&in_header, None).as_ref().map(Offer::index));
    let Some(offer) = offer else { return };
    assert!(!offer.price().is_zero() && (15..=120).contains(&offer.life().as_secs()));
    assert!(cheapest(&in_body, Some(offer.index())).is_none_or(|next| next.price() >= offer.price()));

    // A plain reader of the offer that is echoed must see the terms that were checked.
    let (raw, network, payee, price) =
        (offer.raw().get().to_owned(), offer.network(), offer.payee(), offer.price().clone());
    let payment = offer.answer(&()).unwrap();
    let is_v2 = payment.name == wire::PAYMENT_SIGNATURE;
    let answer = String::from_utf8(wire::decode_base64(payment.value.as_bytes()).unwrap()).unwrap();
    assert!(!is_v2 || answer.contains(&raw));
    let Ok(plain) = serde_json::from_str::<Value>(&raw) else { return };
    assert_eq!(plain["scheme"], "exact");
    assert!(plain["asset"].as_str().unwrap().eq_ignore_ascii_case(network.usdc()));
    assert_eq!(plain["payTo"].as_str().unwrap().parse(), Ok(payee));
    match &plain[if is_v2 { "amount" } else { "maxAmountRequired" }] {
        Value::String(digits) => assert_eq!(digits.trim_start_matches('0'), price.to_string()),
        number => assert_eq!(number.as_u64(), price.to_string().parse().ok()),
    }
});
