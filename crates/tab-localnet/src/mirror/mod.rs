//! The mirror node's REST API, as a function of the ledger and of how far the mirror has read.

mod query;
mod rows;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::ops::{Range, RangeInclusive};
use std::str::FromStr;

use http::header::ACCESS_CONTROL_ALLOW_ORIGIN;
use http::{HeaderValue, Method, StatusCode};
use serde_json::{Value, json};
use tab_core::{AccountId, Timestamp, TokenId, TopicId, TransactionId};
use tab_hedera::Status;
use tab_x402::{Request, Response};
use url::Url;

use self::query::Query;
use self::rows::Balances;
use crate::ledger::{Account, Record, State, Topic};
use crate::{MirrorFault, USDC, reply};

const BLOCK_SECONDS: u64 = 2;
const TRANSACTIONS_WITH_AN_ACCOUNT: usize = 25;

enum Refusal {
    Malformed(String),
    NotFound,
    Down,
}

impl Refusal {
    fn parameter(name: &str) -> Self {
        Self::Malformed(format!("Invalid parameter: {name}"))
    }
}

type Answer = Result<Value, Refusal>;

/// The ledger as the mirror shows it.
pub(crate) struct View<'a> {
    pub(crate) state: &'a State,
    pub(crate) until: Timestamp,
    pub(crate) nodes: &'a [AccountId],
    pub(crate) addresses: &'a BTreeMap<AccountId, SocketAddr>,
    pub(crate) fault: Option<MirrorFault>,
}

impl View<'_> {
    pub(crate) fn answer(&self, request: &Request) -> Response {
        let refuse =
            |status, message: &str| reply::json(status, &json!({"_status": {"messages": [{"message": message}]}}));
        let mut response = match self.route(request) {
            Ok(body) => reply::json(StatusCode::OK, &body),
            Err(Refusal::Malformed(why)) => refuse(StatusCode::BAD_REQUEST, &why),
            Err(Refusal::NotFound) => refuse(StatusCode::NOT_FOUND, "Not found"),
            Err(Refusal::Down) => refuse(StatusCode::SERVICE_UNAVAILABLE, "Service unavailable"),
        };
        response.headers.insert(ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue::from_static("*"));
        response
    }

    fn route(&self, Request { method, url, .. }: &Request) -> Answer {
        if self.fault == Some(MirrorFault::Down) {
            return Err(Refusal::Down);
        }
        let path = url.path().strip_prefix("/api/v1/").filter(|_| method == Method::GET).ok_or(Refusal::NotFound)?;
        match path.split('/').collect::<Vec<_>>().as_slice() {
            ["blocks"] => self.blocks(url),
            ["network", "nodes"] => self.nodes(url),
            ["accounts", id] => self.account(url, parse(id, "idOrAliasOrEvmAddress")?),
            ["accounts", id, "tokens"] => self.tokens(url, parse(id, "idOrAliasOrEvmAddress")?),
            ["topics", id] => parse(id, "topicId").and_then(|id| Ok(rows::topic(id, self.topic(id)?))),
            ["topics", id, "messages"] => self.messages(url, parse(id, "topicId")?),
            ["topics", id, "messages", number] => self.message(parse(id, "topicId")?, parse(number, "sequenceNumber")?),
            ["transactions"] => self.transactions(url),
            ["transactions", id] if !id.contains('@') => self.transaction(url, parse(id, "transactionId")?),
            ["transactions", _] => Err(Refusal::parameter("transactionId")),
            _ => Err(Refusal::NotFound),
        }
    }

    /// Only the newest block is kept, and it ends where the mirror has read to, traffic or none.
    fn blocks(&self, url: &Url) -> Answer {
        if Query::new(url, &["limit", "order"])?.either("order", "asc", "desc")? == Some(true) {
            return Err(Refusal::parameter("order"));
        }
        let from = Timestamp::from_secs(self.until.secs() / BLOCK_SECONDS * BLOCK_SECONDS);
        let number = self.until.secs() / BLOCK_SECONDS - self.state.genesis.secs() / BLOCK_SECONDS;
        let count = between(&self.state.records, &(from..=self.until), |record| record.consensus).len();
        let block = json!({"count": count, "number": number, "timestamp": {"from": from, "to": self.until}});
        Ok(json!({"blocks": [block], "links": {"next": null}}))
    }

    fn nodes(&self, url: &Url) -> Answer {
        Query::new(url, &["limit"])?;
        let nodes = self.addresses.iter().enumerate().filter(|(_, (node, _))| self.nodes.contains(node));
        let nodes = nodes.map(|(index, (account, address))| rows::node(index, *account, *address, self.state.genesis));
        Ok(json!({"nodes": nodes.collect::<Value>(), "links": {"next": null}}))
    }

    fn history<'a>(&'a self, indexes: &'a [usize]) -> impl DoubleEndedIterator<Item = &'a Record> {
        indexes.iter().filter_map(|index| self.state.records.get(*index))
    }

    /// An account, with its balances less whatever the mirror has not read yet.
    fn holdings(&self, id: AccountId) -> Result<(&Account, Balances), Refusal> {
        let account = self.state.accounts.get(&id).filter(|account| account.created <= self.until);
        let account = account.ok_or(Refusal::NotFound)?;
        let unread = || self.history(&account.history).rev().take_while(|record| record.consensus > self.until);
        let own = |(account, amount): (AccountId, i64)| (account == id).then_some(amount);
        let tinybars = account.tinybars - unread().flat_map(Record::hbar).filter_map(own).sum::<i64>();
        let usdc = account.usdc.as_ref().filter(|holding| holding.since <= self.until).map(|holding| {
            holding.balance
                - unread().flat_map(|record| record.effects.usdc.iter().copied()).filter_map(own).sum::<i64>()
        });
        Ok((account, Balances { at: self.until, tinybars, usdc }))
    }

    fn account(&self, url: &Url, id: AccountId) -> Answer {
        let listed = Query::new(url, &["transactions"])?.either("transactions", "true", "false")?.unwrap_or(true);
        let (account, held) = self.holdings(id)?;
        let recent = self.history(&account.history).rev().filter(|record| record.consensus <= self.until);
        let recent = recent.take(if listed { TRANSACTIONS_WITH_AN_ACCOUNT } else { 0 }).map(rows::transaction);
        Ok(rows::account(id, account, &held, recent.collect()))
    }

    fn tokens(&self, url: &Url, id: AccountId) -> Answer {
        let wanted = Query::new(url, &["token.id", "limit", "order"])?.get::<TokenId>("token.id")?.unwrap_or(USDC);
        let (account, held) = self.holdings(id)?;
        let tokens: Value = rows::association(account, &held).into_iter().filter(|_| wanted == USDC).collect();
        Ok(json!({"tokens": tokens, "links": {"next": null}}))
    }

    fn topic(&self, id: TopicId) -> Result<&Topic, Refusal> {
        self.state.topics.get(&id).filter(|topic| topic.created <= self.until).ok_or(Refusal::NotFound)
    }

    fn message(&self, id: TopicId, sequence: usize) -> Answer {
        let posted = self.topic(id)?.messages.get(sequence.wrapping_sub(1));
        let posted = posted.filter(|posted| posted.consensus <= self.until).ok_or(Refusal::NotFound)?;
        Ok(rows::message(id, sequence, posted))
    }

    fn messages(&self, url: &Url, id: TopicId) -> Answer {
        let query = Query::new(url, &["limit", "order", "sequencenumber", "timestamp"])?;
        let (messages, numbers) = (&self.topic(id)?.messages, query.sequence_numbers()?);
        let timely = between(messages, &query.times(self.until)?, |posted| posted.consensus);
        let index = |number: &u64| usize::try_from(*number).unwrap_or(usize::MAX);
        let wanted = timely.start.max(index(numbers.start()).saturating_sub(1))..timely.end.min(index(numbers.end()));
        let rows = wanted.filter_map(|index| {
            messages.get(index).map(|posted| (posted.consensus, rows::message(id, index + 1, posted)))
        });
        self.page("messages", &query, true, rows)
    }

    fn transaction(&self, url: &Url, id: TransactionId) -> Answer {
        Query::new(url, &[])?;
        let read = self.state.under(id).filter(|record| record.consensus <= self.until);
        let rows: Vec<_> = read.map(rows::transaction).collect();
        if rows.is_empty() { Err(Refusal::NotFound) } else { Ok(json!({"transactions": rows})) }
    }

    fn transactions(&self, url: &Url) -> Answer {
        let query = Query::new(url, &["account.id", "limit", "order", "result", "timestamp", "transactiontype"])?;
        let (times, succeeded) = (query.times(self.until)?, query.either("result", "success", "fail")?);
        let kind = query.get::<String>("transactiontype")?;
        let all = between(&self.state.records, &times, |record| record.consensus);
        let records: Box<dyn DoubleEndedIterator<Item = &Record>> = match query.get::<AccountId>("account.id")? {
            None => Box::new(self.state.records.get(all).into_iter().flatten()),
            Some(id) => {
                let history = self.state.accounts.get(&id).map_or(&[][..], |account| &account.history);
                let own = history.partition_point(|at| *at < all.start)..history.partition_point(|at| *at < all.end);
                Box::new(self.history(history.get(own).unwrap_or_default()))
            }
        };
        let rows = records
            .filter(|record| succeeded.is_none_or(|wanted| wanted == (record.status == Status::SUCCESS)))
            .filter(|record| kind.as_ref().is_none_or(|kind| kind.eq_ignore_ascii_case(rows::kind(record.method))))
            .map(|record| (record.consensus, rows::transaction(record)));
        self.page("transactions", &query, false, rows)
    }

    /// As on the real mirror, a full page links to the next even if that one is empty.
    fn page(
        &self,
        name: &str,
        query: &Query<'_>,
        ascending_by_default: bool,
        oldest_first: impl DoubleEndedIterator<Item = (Timestamp, Value)>,
    ) -> Answer {
        let (limit, ascending) =
            (query.limit()?, query.either("order", "asc", "desc")?.unwrap_or(ascending_by_default));
        if self.fault == Some(MirrorFault::EmptyPage) {
            return Ok(json!({name: [], "links": {"next": query.link_again()}}));
        }
        let (times, rows): (Vec<_>, Vec<_>) =
            if ascending { oldest_first.take(limit).unzip() } else { oldest_first.rev().take(limit).unzip() };
        let next = times.get(limit - 1).map(|last| query.link_beyond(*last, ascending));
        Ok(Value::from_iter([(name, Value::Array(rows)), ("links", json!({"next": next}))]))
    }
}

fn parse<T: FromStr>(text: &str, name: &str) -> Result<T, Refusal> {
    text.parse().map_err(|_| Refusal::parameter(name))
}

/// The indexes of the rows, which are in order of time, that fall within `times`.
fn between<T>(rows: &[T], times: &RangeInclusive<Timestamp>, time: fn(&T) -> Timestamp) -> Range<usize> {
    rows.partition_point(|row| time(row) < *times.start())..rows.partition_point(|row| time(row) <= *times.end())
}
