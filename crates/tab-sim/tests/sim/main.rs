//! The gateway on a virtual clock: seeded storms, and scenarios that would take minutes in real time.
#![cfg(test)]

mod after;
mod clocks;
mod health;
mod metered;
mod sealed;
mod seeds;
mod settling;
mod spending;

use std::sync::Arc;
use std::time::Duration;

use tab_core::host::Clock;
use tab_core::{AccountId, Usdc};
use tab_gateway::admin::TermsChange;
use tab_gateway::{Code, Limits};
use tab_hedera::Signer;
use tab_localnet::FAUCET;
use tab_sim::{Conduct, Entry, Fault, Order, Rig, Setup, Told, World};

fn usdc(text: &str) -> Usdc {
    text.parse().unwrap()
}

/// A rig with one open tab, which may buy from the faucet.
struct Scene {
    rig: Arc<Rig>,
    tab: AccountId,
}

/// Plays a scenario, which must leave books that pass the audit.
fn play(setup: Setup, terms: TermsChange, scenario: impl AsyncFnOnce(&Scene)) {
    let world = World::new(1);
    let failures = world.run(async {
        let rig = Rig::new(&world, setup).await?;
        let scene = Scene { tab: rig.teller.account(Usdc::ZERO).await?.account, rig };
        scene.rig.open(scene.tab, TermsChange { allow: vec![FAUCET.into()], ..terms }).await?;
        scenario(&scene).await;
        scene.rig.rest().await?;
        scene.rig.return_unserved().await?;
        Ok(scene.rig.audit().await?.failures)
    });
    assert_eq!(failures.unwrap(), []);
}

impl Scene {
    /// An order for 0.05, with a key.
    fn order(&self, conduct: Conduct) -> usize {
        self.rig.place(Order { tab: self.tab.into(), seller: FAUCET.into(), items: 25, conduct, keyed: true })
    }

    async fn spend(&self, conduct: Conduct) -> Told {
        self.rig.spend(self.order(conduct)).await
    }

    async fn pass(&self, seconds: u64) {
        self.rig.world.sleep(Duration::from_secs(seconds)).await;
    }

    /// Waits until this many seconds into the next window of the default length.
    async fn next_window(&self, seconds: u64) {
        let window = Setup::default().window;
        self.pass(window - self.rig.world.now().secs() % window + seconds).await;
    }

    async fn state(&self) -> tab_client::v2::Tab {
        self.rig.state(self.tab).await.unwrap()
    }

    /// Some fields of each message of one type, with a space between them.
    async fn published(&self, kind: &str, fields: &[&str]) -> Vec<String> {
        let field = |entry: &Entry, key: &str| entry.json[key].to_string().replace('"', "");
        let line = |entry| fields.iter().map(|key| field(entry, key)).collect::<Vec<_>>().join(" ");
        self.rig.record().await.unwrap().all(kind).map(line).collect()
    }

    /// A buyer that also pays somebody else, so that its purchases count.
    async fn buyer(&self) -> Signer {
        let buyer = self.rig.teller.account(usdc("100")).await.unwrap();
        self.rig.teller.transfer(&buyer, FAUCET, usdc("1"), "").await.unwrap();
        buyer
    }

    async fn earn(&self, buyer: &Signer, price: &str) {
        assert!(self.rig.offer(self.tab, usdc(price)).await.unwrap());
        assert!(self.rig.buy(self.tab, self.rig.payment(buyer, usdc(price), "").unwrap()).await.unwrap());
    }
}
