//! The stand-in: what it refuses, what it keeps, how slow it can be, and its servers.
#![cfg(test)]

mod evm;
mod journal;
mod node_list;
mod pace;
mod servers;
mod strictness;

use std::time::Duration;

use serde_json::Value;
use tab_core::host::Clock;
use tab_core::{AccountId, TransactionId, Usdc};
use tab_hedera::proto::{self, Data, Message, TransactionBody};
use tab_hedera::{HBAR, Method, Nodes, Signer, Status};
use tab_localnet::{NODES, Stage, Teller, USDC};
use tab_x402::{Request, Transport};

const SECOND: Duration = Duration::from_secs(1);

/// A network that is spoken to in raw transactions. Alice has 100 millionths of USDC, and Bob none.
struct Scene {
    stage: Stage,
    teller: Teller,
    alice: Signer,
    bob: Signer,
}

impl Scene {
    fn new() -> Self {
        let stage = Stage::default();
        Self::at(Teller::on(&stage).unwrap(), stage)
    }

    fn at(teller: Teller, stage: Stage) -> Self {
        let [alice, bob] = [100, 0].map(|micro| stage.run(teller.account(Usdc::from_micro(micro))).unwrap());
        Self { stage, teller, alice, bob }
    }

    /// A body with a new id, whose fee Alice pays.
    fn body(&self, data: Data) -> TransactionBody {
        self.stage.wait(Duration::from_millis(1));
        let id = TransactionId { payer: self.alice.account, valid_start: self.stage.now() - SECOND };
        TransactionBody::new(id, 60 * SECOND, HBAR, data)
    }

    fn to_bob(&self, micro: i64) -> TransactionBody {
        self.body(moving(&self.alice, &self.bob, micro))
    }

    fn offer_raw(&self, node: AccountId, method: Method, transaction: &proto::Transaction) -> Status {
        let reply = self.stage.run(self.teller.net().call(node, method, transaction.encode_to_vec().into()));
        Status(proto::Precheck::decode(reply.unwrap()).unwrap().status)
    }

    /// A node's own verdict.
    fn offer(&self, node: AccountId, body: &TransactionBody, signers: &[&Signer]) -> Status {
        let keys: Vec<_> = signers.iter().map(|signer| &signer.key).collect();
        self.offer_raw(node, Method::of(body.data.as_ref().unwrap()), &body.clone().sign_for(node, &keys))
    }

    fn receipt(&self, node: AccountId, body: &TransactionBody) -> Status {
        let receipt = Some(proto::ReceiptQuery { header: None, id: body.id.clone() });
        let query = proto::Query { receipt, topic: None };
        let reply = self.stage.run(self.teller.net().call(node, Method::Receipt, query.encode_to_vec().into()));
        let reply = proto::Response::decode(reply.unwrap()).unwrap().receipt.unwrap();
        Status(reply.receipt.map_or(reply.header.unwrap().status, |receipt| receipt.status))
    }

    /// The node's refusal, or else the outcome at consensus.
    fn outcome(&self, body: &TransactionBody, signers: &[&Signer]) -> Status {
        let verdict = self.offer(NODES[0], body, signers);
        self.stage.wait(Duration::from_millis(1));
        if verdict == Status::OK { self.receipt(NODES[0], body) } else { verdict }
    }

    fn mirror(&self, path: &str) -> (u16, Value) {
        let url = format!("http://mirror.invalid/api/v1/{path}").parse().unwrap();
        let reply = self.stage.run(self.teller.net().send(Request::get(url))).unwrap();
        (reply.status.as_u16(), serde_json::from_slice(&reply.body).unwrap())
    }

    /// The results that the mirror lists under a body's id.
    fn results(&self, body: &TransactionBody) -> Vec<String> {
        let rows = self.teller.mirror().transactions(body.id.as_ref().unwrap().read().unwrap());
        self.stage.run(rows).unwrap().into_iter().map(|row| row.result).collect()
    }

    fn balance(&self, owner: &Signer) -> i64 {
        self.stage.run(self.teller.balance(owner.account)).unwrap().micro()
    }
}

fn moving(from: &Signer, to: &Signer, micro: i64) -> Data {
    Data::Transfer(proto::Transfer::of_token(USDC, from.account, to.account, Usdc::from_micro(micro)))
}
