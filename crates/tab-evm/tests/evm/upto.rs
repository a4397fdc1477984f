use std::future::ready;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use tab_core::host::{BoxFuture, Clock};
use tab_evm::{Deployment, EvmChain, EvmScheme, Rpc, UptoScheme};
use tab_localnet::Stage;
use tab_x402::{Challenge, ChallengeLimits, Request, Response, Scheme, Transport, TransportError};

const OTHER: &str = "0x1111111111111111111111111111111111111111";

/// A node that gives this allowance, or is down, and counts its requests.
struct Node(Mutex<(Option<u64>, u32)>);

impl Transport for Node {
    fn send(&self, _: Request) -> BoxFuture<'_, Result<Response, TransportError>> {
        let (allowance, requests) = &mut *self.0.lock().unwrap();
        *requests += 1;
        let body = allowance.map(|units| json!({"result": format!("{units:#066x}")}).to_string().into());
        Box::pin(ready(Ok(Response { body: body.unwrap_or_default(), ..Response::default() })))
    }
}

struct Payer(Stage, Arc<Node>, [Arc<dyn Scheme>; 2]);

impl Payer {
    fn new(allowance: Option<u64>) -> Self {
        let (stage, node) = (Stage::default(), Arc::new(Node((allowance, 0).into())));
        let rpc = Rpc::parse(node.clone(), Arc::new(stage.clone()), "http://node.invalid").unwrap();
        let exact = EvmScheme::new(Deployment::BASE, "01".repeat(32).parse().unwrap());
        let upto = UptoScheme::new(exact.clone(), EvmChain::on(Deployment::BASE, rpc));
        Self(stage, node, [Arc::new(exact), Arc::new(upto)])
    }

    /// The place of the offer that is chosen, or why none is.
    fn choose(&self, offers: &[Value]) -> Result<usize, String> {
        let challenge = challenge(offers);
        self.0.run(challenge.refresh(&self.2));
        challenge.choose(&self.2).map(|(offer, _)| offer.index()).map_err(|why| why.to_string())
    }

    fn after(&self, seconds: u64, allowance: Option<u64>) -> &Self {
        self.1.0.lock().unwrap().0 = allowance;
        self.0.run(self.0.sleep(Duration::from_secs(seconds)));
        self
    }

    fn requests(&self) -> u32 {
        self.1.0.lock().unwrap().1
    }
}

fn challenge(offers: &[Value]) -> Challenge {
    let json = json!({"x402Version": 2, "accepts": offers}).to_string();
    Challenge::from_json(json.as_bytes(), ChallengeLimits::default()).unwrap()
}

fn offer(scheme: &str, amount: u32, extra: &Value) -> Value {
    let network = Deployment::BASE.network;
    json!({"scheme": scheme, "network": network, "asset": network.usdc(), "payTo": OTHER, "amount": amount, "extra": extra})
}

fn upto(most: u32) -> Value {
    offer("upto", most, &json!({"facilitatorAddress": OTHER}))
}

fn exact(price: u32) -> Value {
    offer("exact", price, &Value::Null)
}

#[test]
fn the_offer_with_the_lowest_most_wins_and_upto_wins_a_tie() {
    let payer = Payer::new(Some(u64::MAX));
    assert_eq!(payer.choose(&[upto(1001), exact(1000)]), Ok(1));
    assert_eq!(payer.choose(&[exact(1000), upto(1000)]), Ok(1));
    assert_eq!(Payer::new(Some(0)).choose(&[upto(1), exact(1000)]), Ok(1));
}

#[test]
fn the_approval_is_asked_for_only_by_an_upto_offer_and_not_by_each() {
    let (payer, offers) = (Payer::new(None), [upto(1000)]);
    assert_eq!((payer.choose(&[exact(1)]), payer.requests()), (Ok(0), 0));
    assert!(payer.choose(&offers).unwrap_err().contains("no node has said"));
    assert!(payer.after(2, Some(999)).choose(&offers).unwrap_err().contains("can run `tab approve-permit2`"));

    let payer = Payer::new(Some(0));
    assert!(payer.choose(&offers).is_err() && payer.after(1, Some(u64::MAX)).choose(&offers).is_err());
    assert_eq!((payer.after(1, Some(u64::MAX)).choose(&offers), payer.requests()), (Ok(0), 2));
    assert_eq!((payer.after(59, Some(0)).choose(&offers), payer.requests()), (Ok(0), 2));
    assert_eq!(
        (payer.after(1, None).choose(&offers), payer.requests()),
        (Ok(0), 3),
        "a node that is down stops nothing"
    );
    assert!(payer.after(60, Some(0)).choose(&offers).is_err());
}

#[test]
fn an_upto_offer_needs_a_facilitator_permit2_and_a_scheme_of_its_own() {
    let payer = Payer::new(Some(u64::MAX));
    for (extra, reason) in [
        (json!(null), "facilitatorAddress"),
        (json!({"facilitatorAddress": "0x11"}), "facilitatorAddress"),
        (json!({"facilitatorAddress": OTHER, "assetTransferMethod": "eip3009"}), "needs \"permit2\""),
    ] {
        let refusal = payer.choose(&[offer("upto", 1, &extra)]).unwrap_err();
        assert!(refusal.contains(reason), "{refusal}");
    }
    let (by_exact, by_guard) =
        (challenge(&[upto(1)]).choose(&payer.2[..1]), challenge(&[upto(1)]).choose_by(|_| Ok(())));
    for refusal in [by_exact.err(), by_guard.err()] {
        assert!(refusal.unwrap().to_string().contains("its scheme is \"upto\""));
    }
}
