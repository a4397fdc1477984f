//! The few JSON-RPC calls that Tab makes.

use std::sync::Arc;
use std::time::Duration;

use alloy_primitives::{Address, B256, Bytes, U64, U128};
use alloy_sol_types::{SolCall, SolEvent};
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Method, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tab_core::Timestamp;
use tab_core::host::Clock;
use tab_core::text::excerpt;
use tab_x402::{Request, Transport};
use url::Url;

use crate::pacing::Width;
use crate::pacing::{Backoff, asked_wait, is_rate_limit};

/// A shorter part of a URL is a word such as `v2`.
const SHORTEST_KEY: usize = 8;

/// Why a key cannot be used, or a chain cannot be read or written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct EvmError(pub String);

/// Why one call failed.
pub(crate) enum Failure {
    /// The node wants fewer requests, and none for this long.
    RateLimited(EvmError, Duration),
    Other(EvmError),
}

impl From<Failure> for EvmError {
    fn from((Failure::RateLimited(error, _) | Failure::Other(error)): Failure) -> Self {
        error
    }
}

/// A node. A call that meets its rate limit is repeated. Its URL often holds an API key, so messages name only its host.
#[derive(Clone)]
pub struct Rpc {
    transport: Arc<dyn Transport>,
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) width: Width,
    url: Url,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Block {
    pub(crate) number: U64,
    timestamp: U64,
    pub(crate) base_fee_per_gas: Option<U128>,
}

impl Block {
    pub(crate) fn time(self) -> Timestamp {
        Timestamp::from_secs(self.timestamp.to())
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Log {
    address: Address,
    topics: Vec<B256>,
    data: Bytes,
    pub(crate) block_number: U64,
    /// Newer nodes give it.
    pub(crate) block_timestamp: Option<U64>,
    pub(crate) transaction_hash: B256,
}

impl Log {
    /// The event, if that is what this is and `contract` emitted it.
    pub(crate) fn event<E: SolEvent>(&self, contract: Address) -> Option<E> {
        (self.address == contract).then(|| E::decode_raw_log(&self.topics, &self.data).ok())?
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Receipt {
    pub(crate) transaction_hash: B256,
    pub(crate) status: U64,
    pub(crate) contract_address: Option<Address>,
}

impl Rpc {
    /// The variable that can hold a node's URL.
    pub const VARIABLE: &str = "TAB_EVM_RPC_URL";

    /// The node at a URL that a person gave. An error does not quote it.
    pub fn parse(transport: Arc<dyn Transport>, clock: Arc<dyn Clock>, typed: &str) -> Result<Self, EvmError> {
        let url = Url::parse(typed.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let unusable = || EvmError("the node's URL must be a whole one, starting with https:// or http://".to_owned());
        Ok(Self::new(transport, clock, url.ok_or_else(unusable)?))
    }

    /// The node at `url`.
    pub fn new(transport: Arc<dyn Transport>, clock: Arc<dyn Clock>, url: Url) -> Self {
        Self { transport, clock, width: Width::default(), url }
    }

    /// The EIP-155 id of its chain.
    pub async fn chain_id(&self) -> Result<u64, EvmError> {
        Ok(self.ask::<U64>("eth_chainId", json!([])).await?.to())
    }

    /// Fails unless it serves that chain. Another chain would answer that nothing was ever paid or anchored.
    pub async fn must_serve(&self, chain_id: u64) -> Result<(), EvmError> {
        match self.chain_id().await? {
            served if served == chain_id => Ok(()),
            served => Err(self.error("eth_chainId", format_args!("it serves chain {served}, not {chain_id}"))),
        }
    }

    pub(crate) async fn ask<T: DeserializeOwned>(&self, method: &str, params: Value) -> Result<T, EvmError> {
        Ok(self.insist(method, params).await?)
    }

    async fn insist<T: DeserializeOwned>(&self, method: &str, params: Value) -> Result<T, Failure> {
        let mut backoff = Backoff::default();
        loop {
            let pause = match self.ask_once(method, &params).await {
                Err(Failure::RateLimited(error, asked)) => {
                    backoff.pause(asked).ok_or(Failure::RateLimited(error, asked))?
                }
                outcome => return outcome,
            };
            self.clock.sleep(pause).await;
        }
    }

    async fn ask_once<T: DeserializeOwned>(&self, method: &str, params: &Value) -> Result<T, Failure> {
        #[derive(Deserialize)]
        struct Reply {
            #[serde(default)]
            result: Value,
            error: Option<Refusal>,
        }
        #[derive(Deserialize)]
        struct Refusal {
            #[serde(default)]
            code: Value,
            message: String,
        }

        let body = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }).to_string();
        let mut request = Request { method: Method::POST, body: body.into(), ..Request::get(self.url.clone()) };
        request.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        let response = self.transport.send(request).await.map_err(|error| Failure::Other(self.error(method, error)))?;
        let (why, says_rate_limit) = match serde_json::from_slice(&response.body) {
            Ok(Reply { error: Some(Refusal { code, message }), .. }) => {
                (self.quote(&message), is_rate_limit(code.as_i64(), &message))
            }
            Ok(Reply { result, .. }) if response.status.is_success() => match serde_json::from_value(result) {
                Ok(result) => return Ok(result),
                Err(error) => (self.quote(&error.to_string()), false),
            },
            _ => (format!("it answered {} and no JSON-RPC result", response.status), false),
        };
        let error = self.error(method, why);
        if says_rate_limit || response.status == StatusCode::TOO_MANY_REQUESTS {
            return Err(Failure::RateLimited(error, asked_wait(&response.headers, self.clock.now())));
        }
        Err(Failure::Other(error))
    }

    /// `tag` is a number or a name such as `"latest"`.
    pub(crate) async fn block(&self, tag: impl serde::Serialize) -> Result<Block, EvmError> {
        self.ask("eth_getBlockByNumber", json!([tag, false])).await
    }

    pub(crate) async fn receipt(&self, transaction: B256) -> Result<Option<Receipt>, EvmError> {
        self.ask("eth_getTransactionReceipt", json!([transaction])).await
    }

    pub(crate) async fn view<C: SolCall>(&self, to: Address, call: C, block: U64) -> Result<C::Return, EvmError> {
        let params = json!([{ "to": to, "data": Bytes::from(call.abi_encode()) }, block]);
        let returned: Bytes = self.ask("eth_call", params).await?;
        let absent = |_| self.error("eth_call", format_args!("there is no contract at {to} with {}", C::SIGNATURE));
        C::abi_decode_returns(&returned).map_err(absent)
    }

    pub(crate) async fn logs(
        &self,
        of: Address,
        topics: impl serde::Serialize,
        blocks: [u64; 2],
    ) -> Result<Vec<Log>, Failure> {
        let [from, to] = blocks.map(U64::from);
        self.insist("eth_getLogs", json!([{ "address": of, "topics": topics, "fromBlock": from, "toBlock": to }])).await
    }

    /// A node that refuses a key often says which.
    fn quote(&self, said: &str) -> String {
        let parts = [
            self.url.username(),
            self.url.password().unwrap_or_default(),
            self.url.path(),
            self.url.query().unwrap_or_default(),
        ];
        let secrets =
            parts.into_iter().flat_map(|part| part.split(['/', '&', '='])).filter(|part| part.len() >= SHORTEST_KEY);
        excerpt(&secrets.fold(said.to_owned(), |said, secret| said.replace(secret, "…")))
    }

    fn error(&self, method: &str, why: impl std::fmt::Display) -> EvmError {
        EvmError(format!("{method} at {} failed: {why}", self.url.host_str().unwrap_or_default()))
    }
}
