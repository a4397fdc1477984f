//! A ledger that a test writes directly, and a mirror node over it with no socket.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::StatusCode;
use serde_json::{Value, json};
use tab_core::host::{BoxFuture, Clock};
use tab_core::{AccountId, Timestamp, TokenId, TopicId, TransactionId, Usdc};
use tab_hedera::{Mirror, MirrorOptions, running_hash};
use tab_ledger::{Topic, Topics};
use tab_verify::{Error, Report};
use tab_x402::{Request, Response, Transport, TransportError};

pub const USDC: TokenId = TokenId::new(429_274);
pub const TOPICS: Topics<TopicId> =
    Topics { receipts: TopicId::new(7001), ceilings: TopicId::new(7002), settlements: TopicId::new(7003) };
const SUBMIT_KEY: &str = "d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a";

#[derive(Clone)]
pub struct Post {
    pub topic: Topic,
    pub at: Timestamp,
    pub bytes: Vec<u8>,
}

#[derive(Clone)]
pub struct Transaction {
    pub id: TransactionId,
    pub at: Timestamp,
    pub legs: Vec<(AccountId, Usdc)>,
    pub memo: String,
    pub result: &'static str,
    pub nonce: u32,
}

impl Transaction {
    fn row(&self) -> Value {
        let leg =
            |(account, amount): &(_, Usdc)| json!({"token_id": USDC, "account": account, "amount": amount.micro()});
        json!({
            "transaction_id": self.id.mirror_form(), "consensus_timestamp": self.at, "result": self.result,
            "name": "CRYPTOTRANSFER", "nonce": self.nonce, "memo_base64": STANDARD.encode(&self.memo),
            "token_transfers": self.legs.iter().map(leg).collect::<Vec<_>>(),
        })
    }
}

#[derive(Clone, Default)]
pub struct Ledger {
    pub posts: Vec<Post>,
    pub transactions: Vec<Transaction>,
    /// When each account was created, and by whom.
    pub accounts: BTreeMap<AccountId, (Timestamp, AccountId)>,
}

impl Ledger {
    /// A mirror whose newest block ends at `cut`. Its lists go on past that, as a live one's do.
    pub fn mirror_at(&self, cut: Timestamp) -> StandIn {
        let (mut posts, mut transactions) = (self.posts.iter().collect::<Vec<_>>(), self.transactions.clone());
        posts.sort_by_key(|post| post.at);
        transactions.sort_by_key(|transaction| transaction.at);

        let mut lists = BTreeMap::<String, Vec<(Timestamp, String)>>::new();
        for topic in Topic::ALL {
            let (id, payer, mut hash) = (*TOPICS.get(topic), AccountId::new(1001), [0; 48]);
            let rows = posts.iter().filter(|post| post.topic == topic).zip(1_u64..).map(|(post, sequence)| {
                hash = running_hash(&hash, payer, id, post.at, sequence, &post.bytes);
                let row = json!({
                    "topic_id": id, "sequence_number": sequence, "consensus_timestamp": post.at,
                    "payer_account_id": payer, "message": STANDARD.encode(&post.bytes),
                    "running_hash": STANDARD.encode(hash),
                });
                (post.at, row.to_string())
            });
            lists.insert(id.to_string(), rows.collect());
        }
        for transaction in &transactions {
            let row = (transaction.at, transaction.row().to_string());
            for (account, _) in &transaction.legs {
                lists.entry(account.to_string()).or_default().push(row.clone());
            }
        }
        StandIn { cut, lists, transactions, accounts: self.accounts.clone(), open_topic: None, down_for: None }
    }
}

pub struct StandIn {
    cut: Timestamp,
    /// The rows of each topic and account, by its id.
    lists: BTreeMap<String, Vec<(Timestamp, String)>>,
    transactions: Vec<Transaction>,
    accounts: BTreeMap<AccountId, (Timestamp, AccountId)>,
    /// A topic with no submit key.
    pub open_topic: Option<TopicId>,
    /// Requests whose path has this in it get no answer.
    pub down_for: Option<&'static str>,
}

impl StandIn {
    pub fn rows(&mut self, topic: Topic) -> &mut Vec<(Timestamp, String)> {
        self.lists.get_mut(&TOPICS.get(topic).to_string()).unwrap()
    }

    pub fn client(self) -> Mirror {
        let options = MirrorOptions { requests_per_second: 0, retries: 0 };
        Mirror::new("http://mirror.invalid", Arc::new(self), Arc::new(Stopped), options).unwrap()
    }

    pub fn try_verify(self, topics: Topics<TopicId>) -> Result<Report, Error> {
        finish(tab_verify::verify(&self.client(), topics, |_| {}))
    }

    pub fn verify(self) -> Report {
        self.try_verify(TOPICS).unwrap()
    }

    fn answer(&self, path: &str, query: &str) -> Option<String> {
        let term = |start: &str| query.split('&').find_map(|term| term.strip_prefix(start));
        let reply = match path.split('/').skip(3).collect::<Vec<_>>()[..] {
            ["blocks"] => json!({"blocks": [{"timestamp": {"to": self.cut}}]}),
            ["topics", id] => {
                let key = json!({"_type": "ED25519", "key": SUBMIT_KEY});
                let key = (self.open_topic != id.parse().ok()).then_some(key);
                self.lists.get(id).map(|_| json!({"submit_key": key, "memo": "", "deleted": false}))?
            }
            ["topics", id, "messages"] => return Some(self.page("messages", id, query)),
            ["accounts", id] => {
                let (born, _) = self.accounts.get(&id.parse().ok()?)?;
                json!({
                    "account": id, "key": null, "created_timestamp": born, "balance": null, "deleted": false,
                    "max_automatic_token_associations": 0,
                })
            }
            ["transactions", id] => {
                let rows = self.transactions.iter().filter(|transaction| transaction.id.mirror_form() == id);
                json!({"transactions": rows.map(Transaction::row).collect::<Vec<_>>()})
            }
            ["transactions"] if term("account.id=").is_some() => {
                return Some(self.page("transactions", term("account.id=")?, query));
            }
            ["transactions"] => {
                let at: Timestamp = term("timestamp=")?.parse().ok()?;
                let (_, payer) = *self.accounts.values().find(|(born, _)| *born == at)?;
                let id = TransactionId { payer, valid_start: at };
                let creation = Transaction { id, at, legs: vec![], memo: String::new(), result: "SUCCESS", nonce: 0 };
                json!({"transactions": [creation.row()]})
            }
            _ => return None,
        };
        Some(reply.to_string())
    }

    fn page(&self, name: &str, id: &str, query: &str) -> String {
        let time = |start: &str| query.rsplit('&').find_map(|term| term.strip_prefix(start)?.parse::<Timestamp>().ok());
        let (after, until) = (time("timestamp=gt:").unwrap_or_default(), time("timestamp=lte:"));
        let rows = self.lists.get(id).map_or(&[][..], |rows| &rows[rows.partition_point(|(at, _)| *at <= after)..]);
        let rows: Vec<_> = rows.iter().take(100).filter(|(at, _)| until.is_none_or(|until| *at <= until)).collect();
        let kept: Vec<_> = query.split('&').filter(|term| !term.starts_with("timestamp=gt:")).collect();
        let next = rows.get(99).map(|(at, _)| format!("/next?{}&timestamp=gt:{at}", kept.join("&")));
        let rows: Vec<_> = rows.iter().map(|(_, row)| row.as_str()).collect();
        format!(r#"{{"{name}":[{}],"links":{}}}"#, rows.join(","), json!({"next": next}))
    }
}

impl Transport for StandIn {
    fn send(&self, request: Request) -> BoxFuture<'_, Result<Response, TransportError>> {
        let (path, query) = (request.url.path(), request.url.query().unwrap_or_default());
        let reply = match self.answer(path, query) {
            _ if self.down_for.is_some_and(|part| path.contains(part)) => Err(TransportError::NoReply("down".into())),
            Some(body) => Ok(Response { body: body.into(), ..Response::default() }),
            None => Ok(Response { status: StatusCode::NOT_FOUND, ..Response::default() }),
        };
        Box::pin(std::future::ready(reply))
    }
}

struct Stopped;

impl Clock for Stopped {
    fn now(&self) -> Timestamp {
        Timestamp::EPOCH
    }

    fn sleep(&self, _: Duration) -> BoxFuture<'static, ()> {
        Box::pin(std::future::ready(()))
    }
}

/// Runs a future with no runtime, which shows that the verifier needs none.
pub fn finish<T>(work: impl Future<Output = T> + Send) -> T {
    match pin!(work).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(done) => done,
        Poll::Pending => panic!("the stand-in never waits"),
    }
}
