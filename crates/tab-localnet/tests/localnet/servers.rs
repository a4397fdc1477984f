use std::sync::Arc;

use http::Method;
use serde_json::{Value, json};
use tab_core::Usdc;
use tab_core::host::{Clock, Entropy};
use tab_hedera::{Client, GrpcNodes, KeyKind, Mirror, MirrorOptions, Nodes, PrivateKey, SubmitError};
use tab_localnet::{FacilitatorApi, Localnet, NODES, NodeFault, Seller, Teller, serve};
use tab_x402::system::{HttpOptions, HttpTransport, System};
use tab_x402::{Challenge, ChallengeLimits, Request, Scheme, Transport, exchange, wire};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::JoinSet;

fn real_time() -> (Teller, Arc<HttpTransport>) {
    let (system, key) = (Arc::new(System), PrivateKey::generate(KeyKind::Ecdsa, System.seed()));
    let teller = Teller::new(Localnet::new(system.clone(), key.public_key()), system.clone(), system, key).unwrap();
    (teller, Arc::new(HttpTransport::new(HttpOptions::default()).unwrap()))
}

#[tokio::test]
async fn a_client_finds_the_nodes_through_the_mirror_and_gets_past_those_that_fail() {
    let (teller, http) = real_time();
    let listening = serve::network(teller.net()).await.unwrap();
    let mirror = Mirror::new(&listening.mirror_url, http, Arc::new(System), MirrorOptions::default()).unwrap();
    let mut nodes = mirror.nodes().await.unwrap();
    assert_eq!(nodes, Vec::from_iter(listening.nodes));

    // A port that is ours and does not listen refuses every connection.
    let closed = TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    nodes[0].1 = closed.local_addr().unwrap().to_string();
    teller.net().on_node_call(|call| (call.node == NODES[1]).then_some(NodeFault::LostReply));
    let client = |nodes: &[_]| {
        let nodes = Arc::new(GrpcNodes::new(nodes.to_vec()).unwrap());
        Client::new(nodes, Arc::new(System), Arc::new(System), teller.faucet().clone())
    };
    let (all, cut_off) = (client(&nodes), client(&nodes[..1]));
    let topic = all.create_topic(all.new_id(), teller.faucet().key.public_key(), "").await.unwrap();
    for sequence in 1..=6 {
        assert_eq!(all.submit_message(all.new_id(), topic, b"m").await.unwrap().sequence, sequence);
    }
    let unsent = cut_off.submit_message(cut_off.new_id(), topic, b"m").await;
    assert!(matches!(unsent, Err(SubmitError::NotExecuted { .. })), "{unsent:?}");
    assert_eq!(mirror.messages(topic, 0, None).all().await.unwrap().len(), 6);
}

#[tokio::test]
async fn a_burst_is_shared_among_connections_since_a_node_takes_ten_calls_on_each() {
    let (teller, _) = real_time();
    let (node, gate) =
        (serve::node(teller.net(), NODES[0]).await.unwrap(), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let nodes = Arc::new(GrpcNodes::new([(NODES[0], gate.local_addr().unwrap().to_string())]).unwrap());
    // Nothing gets through until four connections are waiting.
    tokio::spawn(async move {
        let mut waiting = Vec::new();
        while waiting.len() < 4 {
            waiting.push((gate.accept().await.unwrap().0, TcpStream::connect(&node).await.unwrap()));
        }
        for (mut client, mut node) in waiting {
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut node).await });
        }
    });
    let calls = (0..100).map(|_| nodes.clone());
    let calls = calls.map(|nodes| async move { nodes.call(NODES[0], tab_hedera::Method::Receipt, "".into()).await });
    let failures: Vec<_> = JoinSet::from_iter(calls).join_all().await.into_iter().filter_map(Result::err).collect();
    assert_eq!(failures.first(), None, "{} calls failed", failures.len());
}

#[tokio::test]
async fn the_seller_sells_and_the_facilitator_settles_over_http() {
    let (teller, http) = real_time();
    let (buyer, owner) = (teller.account(Usdc::from_micro(60_000)).await.unwrap(), teller.account(Usdc::ZERO).await);
    let (pay_to, facilitator) = (owner.unwrap().account, Arc::new(teller.facilitator(teller.faucet())));
    let seller = serve::loopback(Arc::new(Seller::new(facilitator.clone(), pay_to))).await.unwrap();
    let api = serve::loopback(Arc::new(FacilitatorApi(facilitator))).await.unwrap();
    let feed = |items: u32| format!("{seller}/feed/{items}").parse().unwrap();
    let json_of = |bytes: &[u8]| serde_json::from_slice::<Value>(bytes).unwrap();

    let sold = teller.buy(&buyer, &*http, feed(25)).await.unwrap();
    assert!(json_of(&sold.body)["count"] == 25 && exchange::settlement(&sold).unwrap().success);
    assert_eq!(json_of(&teller.buy(&buyer, &*http, feed(6)).await.unwrap().body)["error"], "insufficient_funds");
    assert_eq!(teller.buy(&buyer, &*http, feed(0)).await.unwrap().status, 404);

    let (scheme, asked) = (teller.scheme(&buyer).unwrap(), http.send(Request::get(feed(1))).await.unwrap());
    let (offer, ()) = Challenge::read(&asked, ChallengeLimits::default()).unwrap().choose_by(|_| Ok(())).unwrap();
    let ticket = scheme.prepare(&offer, System.now(), System.seed()).unwrap();
    let payment = json_of(&wire::decode_base64(scheme.sign(offer, &ticket).await.unwrap().value.as_bytes()).unwrap());
    let body = json!({"x402Version": 2, "paymentRequirements": payment["accepted"], "paymentPayload": payment});
    let call = async |method, route: &str| {
        let request = Request::get(format!("{api}/{route}").parse().unwrap());
        json_of(&http.send(Request { method, body: body.to_string().into(), ..request }).await.unwrap().body)
    };
    assert_eq!(call(Method::GET, "supported").await["kinds"][0]["extra"], payment["accepted"]["extra"]);
    assert_eq!(call(Method::POST, "verify").await, json!({"isValid": true, "payer": buyer.account}));
    assert_eq!(call(Method::POST, "settle").await["transaction"], ticket.id.to_string());
    assert_eq!(call(Method::POST, "settle").await["errorReason"], "duplicate_payment");
    assert_eq!(teller.balance(pay_to).await.unwrap(), Usdc::from_micro(52_000));
}
