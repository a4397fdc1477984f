//! Anchoring through KeeperHub's direct execution, which needs no local key.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use serde_json::json;
use sha2::{Digest, Sha256};
use tab_core::host::{BoxFuture, Clock};
use tab_evm::AnchorContract;
use tab_x402::system::System;
use url::Url;

use super::{Api, Reply};
use crate::{AnchorSink, AnchorSource, ContractAnchors, Error, Hash, Result};

const MOST_POLLS: u32 = 60;
const LONGEST_PAUSE: u64 = 10;

/// Has KeeperHub call the anchor contract. The anchors' sender is the organisation's KeeperHub wallet.
pub struct KeeperHubSink {
    api: Api,
    key: SecretString,
    anchors: ContractAnchors,
    failures: AtomicU32,
}

impl KeeperHubSink {
    /// Writes to `anchors` through the API at `base`, with a `kh_…` key. It needs a Tokio runtime.
    pub fn new(anchors: ContractAnchors, base: Url, api_key: &str) -> Result<Self> {
        Ok(Self { api: Api::new(base)?, key: api_key.trim().into(), anchors, failures: AtomicU32::new(0) })
    }

    async fn execute(&self, head: Hash, count: u64) -> Result<String> {
        let arguments = json!([format!("0x{}", self.anchors.log), format!("0x{head}"), count.to_string()]);
        let call = json!({
            "contractAddress": self.anchors.contract().checksummed(),
            "chainId": self.anchors.chain_id(),
            "functionName": "anchor",
            "functionArgs": arguments.to_string(),
            "abi": AnchorContract::ANCHOR_ABI,
        });
        // A retry after a lost answer must find the same execution, and one after a failure must not.
        let (call, failures) = (call.to_string(), self.failures.load(Ordering::Relaxed));
        let key = format!("tab-{}-{failures}", const_hex::encode(Sha256::digest(&call)));
        let bearer = format!("Bearer {}", self.key.expose_secret());
        let headers = [("authorization", bearer.as_str()), ("idempotency-key", key.as_str())];
        let mut reply = self.api.send("/api/execute/contract-call", &headers, &call).await?;

        let id = reply.id("executionId").map(str::to_owned);
        for _ in 0..MOST_POLLS {
            match (reply.text("status"), reply.text("transactionHash")) {
                (Some("completed" | "success"), Some(hash)) if reply.response.status.is_success() => {
                    return Ok(hash.to_owned());
                }
                (Some("failed"), _) => {
                    self.failures.fetch_add(1, Ordering::Relaxed);
                    break;
                }
                _ => {}
            }
            let (Some(id), Some(pause)) = (&id, pause_after(&reply)) else { break };
            System.sleep(pause).await;
            reply = self.api.send(&format!("/api/execute/{id}/status"), &[("authorization", &bearer)], "").await?;
        }
        Err(Error::other(format!("the anchor is not confirmed: {}", reply.summary())))
    }
}

/// How long to wait before asking again, or `None` if the answer is final.
fn pause_after(reply: &Reply) -> Option<Duration> {
    let hint = reply.response.headers.get("x-poll-interval-hint");
    let seconds = hint.and_then(|hint| hint.to_str().ok()?.parse().ok()).unwrap_or(1_u64);
    (seconds > 0 && reply.response.status.is_success()).then(|| Duration::from_secs(seconds.min(LONGEST_PAUSE)))
}

impl AnchorSink for KeeperHubSink {
    fn anchor(&self, head: Hash, count: u64) -> BoxFuture<'_, Result<String>> {
        Box::pin(self.execute(head, count))
    }

    fn place(&self) -> Option<String> {
        Some(self.anchors.place())
    }
}
