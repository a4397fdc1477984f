//! The questions that Tab asks a mirror.

use std::time::UNIX_EPOCH;

use http::header::DATE;
use serde::Deserialize;
use tab_core::chain::Tip;
use tab_core::{AccountId, Timestamp, TokenId, TopicId, TransactionId};

use super::pager::Page;
use super::{Account, AccountKey, Mirror, MirrorError, Pager, TokenRelationship, Topic, TopicMessage, Transaction};
use crate::{KeyError, PastedKey, Signer};

/// Nodes serve TLS here, with certificates that no authority signed.
const TLS_PORT: u16 = 50212;

/// Which of an account's transactions to list. The default is all of them, oldest first.
#[derive(Clone, Copy, Debug, Default)]
pub struct History {
    /// Only those later than this. Without it, a public mirror first sends an empty page for every 60 days of its life.
    pub after: Option<Timestamp>,
    /// Only those up to and including this.
    pub until: Option<Timestamp>,
    /// Start from the newest.
    pub newest_first: bool,
    /// Only those that succeeded.
    pub successful: bool,
    /// Only plain transfers. Tokens also move in airdrops and contract calls, which this leaves out.
    pub transfers_only: bool,
}

/// What the ledger knows of one transaction id.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lookup {
    /// The mirror's clock, read before the transaction was: nothing up to this time is missing.
    pub clock: Timestamp,
    /// The transaction that succeeded under the id. Its fee payer can put any body under it, so check what it moved.
    pub success: Option<Transaction>,
    /// If none succeeded, the status of the first that failed.
    pub failure: Option<String>,
}

impl Lookup {
    /// Whether nothing succeeded and nothing can, given that the transaction cannot execute after `expiry`.
    pub fn never(&self, expiry: Timestamp) -> bool {
        self.success.is_none() && self.clock > expiry
    }
}

/// Why an account and a key do not make a [`Signer`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SignerError {
    /// The mirror could not say.
    #[error(transparent)]
    Mirror(#[from] MirrorError),
    /// There is no such account.
    #[error("account {0} does not exist on this network: check the id and the network")]
    NoAccount(AccountId),
    /// The account has no single key.
    #[error("account {0} is not controlled by one Ed25519 or ECDSA key: use an account that is")]
    NoSingleKey(AccountId),
    /// The key is unreadable, or another account's.
    #[error("the key given for {0} cannot be used: {1}")]
    Key(AccountId, KeyError),
}

impl Mirror {
    /// How far the mirror has read: the end of its newest block.
    pub async fn clock(&self) -> Result<Timestamp, MirrorError> {
        Ok(self.tip().await?.time)
    }

    /// The same, with the time of day at the mirror's server, to the second, if its reply is dated.
    pub async fn tip(&self) -> Result<Tip, MirrorError> {
        #[derive(Deserialize)]
        struct Block {
            timestamp: Span,
        }
        #[derive(Deserialize)]
        struct Span {
            to: Timestamp,
        }
        let url = self.url("blocks", "limit=1&order=desc");
        let (page, headers): (Page<Block>, _) = self.get_with_headers(&url).await?.ok_or_else(|| self.absent(&url))?;
        let newest = page.rows.first().ok_or_else(|| self.error(&url, "has no blocks"))?;
        let date = headers.get(DATE).and_then(|date| httpdate::parse_http_date(date.to_str().ok()?).ok());
        let date = date.and_then(|date| date.duration_since(UNIX_EPOCH).ok());
        Ok(Tip { time: newest.timestamp.to, date: date.map(|date| Timestamp::EPOCH + date), ..Tip::default() })
    }

    /// Each consensus node's account and plain-text `host:port`.
    pub async fn nodes(&self) -> Result<Vec<(AccountId, String)>, MirrorError> {
        #[derive(Deserialize)]
        struct Node {
            node_account_id: Option<AccountId>,
            #[serde(default)]
            service_endpoints: Vec<Endpoint>,
        }
        #[derive(Deserialize)]
        struct Endpoint {
            domain_name: Option<String>,
            ip_address_v4: Option<String>,
            port: u16,
        }
        let address = |endpoint: Endpoint| {
            let host =
                [endpoint.domain_name, endpoint.ip_address_v4].into_iter().flatten().find(|host| !host.is_empty())?;
            (endpoint.port != TLS_PORT).then(|| format!("{host}:{}", endpoint.port))
        };
        let nodes = Pager::<Node>::new(self, "network/nodes", "limit=25").all().await?.into_iter();
        let usable = |node: Node| Some((node.node_account_id?, node.service_endpoints.into_iter().find_map(address)?));
        Ok(nodes.filter_map(usable).collect())
    }

    /// An account, if the mirror has seen it.
    pub async fn account(&self, account: AccountId) -> Result<Option<Account>, MirrorError> {
        self.get(&self.url(&format!("accounts/{account}"), "transactions=false")).await
    }

    /// Reads a pasted private key as the kind that the account has, and checks that it is the account's.
    pub async fn signer(&self, account: AccountId, pasted: &str) -> Result<Signer, SignerError> {
        let pasted: PastedKey = pasted.parse().map_err(|error| SignerError::Key(account, error))?;
        let found =
            self.account(account).await?.filter(|found| !found.deleted).ok_or(SignerError::NoAccount(account))?;
        let key = match (found.key, found.evm_address) {
            (AccountKey::Single(public), _) => pasted.matching(&public),
            (AccountKey::Empty, Some(address)) => pasted.at_address(address),
            _ => return Err(SignerError::NoSingleKey(account)),
        };
        Ok(Signer { account, key: key.map_err(|error| SignerError::Key(account, error))? })
    }

    /// An account's relationship with a token, or `None` if they are not associated.
    pub async fn token(&self, account: AccountId, token: TokenId) -> Result<Option<TokenRelationship>, MirrorError> {
        let url = self.url(&format!("accounts/{account}/tokens"), &format!("token.id={token}"));
        let page: Option<Page<TokenRelationship>> = self.get(&url).await?;
        Ok(page.and_then(|page| page.rows.into_iter().find(|row| row.token == token)))
    }

    /// Whether a transfer of a token to an account would go through without that account's signature.
    pub async fn can_receive(&self, account: AccountId, token: TokenId) -> Result<bool, MirrorError> {
        let willing = self.account(account).await?.filter(|found| !found.deleted && !found.receiver_must_sign);
        let Some(Account { automatic_associations, .. }) = willing else { return Ok(false) };
        Ok(match (self.token(account, token).await?, usize::try_from(automatic_associations)) {
            (Some(relationship), _) => !relationship.frozen,
            (None, Err(_any_number)) => true,
            (None, Ok(0)) => false,
            (None, Ok(slots)) => {
                let held = Pager::<TokenRelationship>::new(self, &format!("accounts/{account}/tokens"), "limit=100");
                held.all().await?.iter().filter(|held| held.automatic).count() < slots
            }
        })
    }

    /// A topic, if the mirror has seen it.
    pub async fn topic(&self, topic: TopicId) -> Result<Option<Topic>, MirrorError> {
        self.get(&self.url(&format!("topics/{topic}"), "")).await
    }

    /// A topic's messages in order, after sequence number `after` and up to and including the time `until`.
    pub fn messages(&self, topic: TopicId, after: u64, until: Option<Timestamp>) -> Pager<TopicMessage> {
        let until = until.map(|until| format!("&timestamp=lte:{until}")).unwrap_or_default();
        let query = format!("limit=100&order=asc&sequencenumber=gte:{}{until}", after.saturating_add(1));
        Pager::new(self, &format!("topics/{topic}/messages"), &query)
    }

    /// The last message of a topic, if it has any.
    pub async fn newest_message(&self, topic: TopicId) -> Result<Option<TopicMessage>, MirrorError> {
        let mut newest_first = Pager::new(self, &format!("topics/{topic}/messages"), "limit=1&order=desc");
        Ok(newest_first.next_page().await?.and_then(|page| page.into_iter().next()))
    }

    /// Everything under one id: duplicates, children and failures too.
    pub async fn transactions(&self, id: TransactionId) -> Result<Vec<Transaction>, MirrorError> {
        let page: Option<Page<Transaction>> =
            self.get(&self.url(&format!("transactions/{}", id.mirror_form()), "")).await?;
        Ok(page.into_iter().flat_map(|page| page.rows).filter(|row| row.id == id).collect())
    }

    /// What became of the transaction that a user submitted under `id`.
    pub async fn lookup(&self, id: TransactionId) -> Result<Lookup, MirrorError> {
        // In the other order, the transaction could arrive between the two reads and be taken for one that never will.
        let clock = self.clock().await?;
        let submitted = self.transactions(id).await?.into_iter().filter(|row| row.nonce == 0 && !row.scheduled);
        let (successes, failures): (Vec<_>, Vec<_>) = submitted.partition(Transaction::succeeded);
        let success = successes.into_iter().next();
        let failure = failures.into_iter().next().filter(|_| success.is_none()).map(|row| row.result);
        Ok(Lookup { clock, success, failure })
    }

    /// The transactions that an account paid for, or in which it gained or lost something.
    pub fn history(&self, account: AccountId, which: History) -> Pager<Transaction> {
        let order = if which.newest_first { "desc" } else { "asc" };
        let terms = [
            Some(format!("account.id={account}&limit=100&order={order}")),
            which.after.map(|after| format!("timestamp=gt:{after}")),
            which.until.map(|until| format!("timestamp=lte:{until}")),
            which.successful.then(|| "result=success".to_owned()),
            which.transfers_only.then(|| "transactiontype=CRYPTOTRANSFER".to_owned()),
        ];
        Pager::new(self, "transactions", &terms.into_iter().flatten().collect::<Vec<_>>().join("&"))
    }
}
