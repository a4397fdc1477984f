//! A node list that changes, over real sockets.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tab_core::host::{BoxFuture, Clock, Entropy};
use tab_core::{AccountId, Timestamp};
use tab_hedera::{Client, KeyKind, ListedNodes, Nodes, PrivateKey, SubmitError};
use tab_localnet::{Localnet, MirrorFault, NODES, Teller, serve};
use tab_x402::system::System;

use crate::SECOND;

const NEW_NODE: AccountId = AccountId::new(9);

/// The real clock, plus what a test adds.
#[derive(Default)]
struct Ahead(Mutex<Duration>);

impl Clock for Ahead {
    fn now(&self) -> Timestamp {
        System.now() + *self.0.lock().unwrap()
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        System.sleep(duration)
    }
}

struct Follower {
    teller: Teller,
    clock: Arc<Ahead>,
    nodes: ListedNodes,
}

impl Follower {
    async fn new() -> Self {
        let (clock, key) = (Arc::new(Ahead::default()), PrivateKey::generate(KeyKind::Ed25519, System.seed()));
        let net = Localnet::new(clock.clone(), key.public_key());
        serve::network(&net).await.unwrap();
        serve::node(&net, NEW_NODE).await.unwrap();
        let teller = Teller::new(net, clock.clone(), Arc::new(System), key).unwrap();
        Self { nodes: ListedNodes::new(teller.mirror().clone(), clock.clone()), teller, clock }
    }

    async fn send(&self) -> Result<(), SubmitError> {
        let faucet = self.teller.faucet();
        let client = Client::new(Arc::new(self.nodes.clone()), self.clock.clone(), Arc::new(System), faucet.clone());
        client.transfer_hbar(client.new_id(), faucet, NODES[0], 1, "").await.map(drop)
    }

    /// The list that it has some seconds later. This mirror answers at once, so one turn of the runtime reads it.
    async fn list_after(&self, seconds: u32) -> Vec<AccountId> {
        *self.clock.0.lock().unwrap() += seconds * SECOND;
        self.nodes.refresh().await;
        tokio::task::yield_now().await;
        self.nodes.accounts()
    }
}

#[tokio::test]
async fn the_list_is_read_when_first_needed_and_again_now_and_then() {
    let follower = Follower::new().await;
    let net = follower.teller.net();
    net.on_mirror_call(|_| Some(MirrorFault::Down));
    assert!(matches!(follower.send().await, Err(SubmitError::NotExecuted { .. })));
    net.on_mirror_call(|_| None);
    assert_eq!(follower.send().await, Ok(()));

    net.set_nodes([NODES[0], NEW_NODE]);
    assert_eq!(follower.list_after(60).await, NODES);
    assert_eq!(follower.list_after(600).await, [NODES[0], NEW_NODE]);
    net.set_nodes([]);
    assert_eq!(follower.list_after(600).await, [NODES[0], NEW_NODE], "an empty list is not believed");
}

#[tokio::test]
async fn nodes_that_stop_answering_bring_the_next_reading_forward() {
    let follower = Follower::new().await;
    follower.send().await.unwrap();
    follower.teller.net().set_nodes([NEW_NODE]);
    follower.send().await.unwrap_err();
    assert_eq!(follower.list_after(30).await, [NEW_NODE]);
    assert_eq!(follower.send().await, Ok(()));
}
