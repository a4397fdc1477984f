use serde_json::{Value, json};
use tab_core::Timestamp;
use tab_evm::{Deployment, EvmScheme};
use tab_x402::{Challenge, ChallengeLimits, Offer, Scheme, Unevaluable};

const OTHER: &str = "0x1111111111111111111111111111111111111111";

fn scheme() -> EvmScheme {
    EvmScheme::new(Deployment::BASE, "01".repeat(32).parse().unwrap())
}

/// The offer that is chosen among these, each a price and an `extra`.
fn choose(offers: &[(u32, &Value)]) -> Result<Offer, Unevaluable> {
    let network = Deployment::BASE.network;
    let offer = |(amount, extra): &(u32, &Value)| json!({"scheme": "exact", "network": network, "asset": network.usdc(), "payTo": OTHER, "amount": amount, "extra": extra});
    let challenge = json!({"x402Version": 2, "accepts": offers.iter().map(offer).collect::<Value>()}).to_string();
    Ok(Challenge::from_json(challenge.as_bytes(), ChallengeLimits::default())?
        .choose_by(|offer| scheme().check(offer))?
        .0)
}

#[test]
fn an_offer_under_another_domain_is_passed_over_or_declined_for_that() {
    let plain = json!({"name": "USD Coin", "version": "2"});
    for (extra, reason) in [
        (json!({"name": "GatewayWalletBatched", "version": "1", "verifyingContract": OTHER}), "GatewayWalletBatched"),
        (json!({"name": "USDC", "version": "2"}), "USD Coin"),
        (json!({"version": "1"}), "version"),
        (json!({"name": "USD Coin", "version": "2", "verifyingContract": OTHER}), "verifyingContract"),
        (json!({"verifyingContract": [OTHER]}), "verifyingContract"),
        (json!({"chainId": 84532}), "chainId"),
        (json!({"salt": "0x01"}), "salt"),
    ] {
        assert_eq!(choose(&[(1000, &extra), (2000, &plain)]).unwrap().index(), 1, "{extra}");
        let refusal = choose(&[(1000, &extra)]).unwrap_err().to_string();
        assert!(refusal.contains("EIP-712") && refusal.contains(reason), "{refusal}");
    }
}

#[test]
fn an_offer_that_states_our_domain_or_none_is_payable() {
    let usdc = Deployment::BASE.network.usdc();
    for extra in [
        json!(null),
        json!({"name": null, "version": 2, "chainId": "8453"}),
        json!({"name": "USD Coin", "version": "2", "chainId": 8453, "verifyingContract": usdc}),
        json!({"chainId": "0x2105", "verifyingContract": usdc.to_lowercase()}),
        json!({"chainId": "eip155:8453"}),
    ] {
        assert_eq!(choose(&[(1, &extra)]).map(drop), Ok(()), "{extra}");
    }
}

#[test]
fn an_authorization_is_backdated_ten_minutes_or_as_far_as_a_remote_signer_allows() {
    let (offer, now) = (choose(&[(1, &Value::Null)]).unwrap(), Timestamp::from_secs(10_000));
    let span = |ticket: tab_core::chain::Ticket| (ticket.start.secs(), ticket.deadline.secs());
    assert_eq!(span(scheme().prepare(&offer, now, [1; 32]).unwrap()), (9400, 10_060));
    assert_eq!(span(Deployment::BASE.prepare(&offer, now, [1; 32]).unwrap()), (9460, 10_060));
}
