//! One transaction's way to consensus: offered to nodes until one takes it, then watched until it has a receipt.

use std::pin::pin;
use std::time::Duration;

use bytes::Bytes;
use tab_core::host::within;
use tab_core::{AccountId, TransactionId};

use super::{Client, Receipt, Shared, SubmitError, encoded};
use crate::proto::{self, Message};
use crate::{Method, NodeError, Status, lock};

/// How often every node is tried. The pauses between rounds double, and come to about 3 s.
const ROUNDS: u32 = 6;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
/// Transactions reach consensus roughly in order, so only this many of the oldest ask often for their receipts.
pub(super) const POLLERS: usize = 64;
/// The others ask at this interval, in case they have overtaken those.
const QUEUED_POLL: Duration = Duration::from_millis(750);

impl Client {
    /// Whether a transaction succeeded under this id, by a node's receipt. `None` means that no node could say.
    ///
    /// A node keeps a receipt for three minutes, and after that says `false` of everything.
    pub async fn has_succeeded(&self, id: TransactionId) -> Option<bool> {
        self.0.nodes.refresh().await;
        let delivery = Delivery { shared: &self.0, id, may_be_out: true, repeat: true, trouble: String::new() };
        let receipt = within(&*self.0.clock, self.0.patience, delivery.ask_around(None)).await??;
        match receipt.map(|receipt| delivery.conclude(&receipt)) {
            Some(Err(SubmitError::Unknown(_))) => None,
            outcome => Some(matches!(outcome, Some(Ok(_)))),
        }
    }

    /// Sends what `sign` makes for one of `nodes`, and waits for the outcome of `id`.
    pub(crate) async fn deliver(
        &self,
        id: TransactionId,
        method: Method,
        nodes: &[AccountId],
        sign: impl FnMut(AccountId) -> Option<proto::Transaction> + Send,
    ) -> Result<Receipt, SubmitError> {
        let shared = &*self.0;
        let trouble = "there is no node to send it to".to_owned();
        let mut delivery = Delivery { shared, id, may_be_out: false, repeat: false, trouble };
        let outcome = within(&*shared.clock, shared.patience, delivery.run(method, nodes, sign)).await;
        outcome
            .unwrap_or_else(|| Err(SubmitError::Unknown(format!("{id} had no receipt within {:?}", shared.patience))))
    }
}

struct Delivery<'a> {
    shared: &'a Shared,
    id: TransactionId,
    /// A node may have a transaction with this id. From then on no refusal proves anything.
    may_be_out: bool,
    repeat: bool,
    trouble: String,
}

impl Delivery<'_> {
    async fn run(
        &mut self,
        method: Method,
        nodes: &[AccountId],
        mut sign: impl FnMut(AccountId) -> Option<proto::Transaction>,
    ) -> Result<Receipt, SubmitError> {
        for round in 0..ROUNDS {
            if let Some(doublings) = round.checked_sub(1) {
                self.shared.clock.sleep(FIRST_PAUSE * (1 << doublings)).await;
            }
            for node in self.order(nodes) {
                let Some(transaction) = sign(node) else { continue };
                let Some(status) = self.offer(node, method, encoded(&transaction)).await else { continue };
                self.trouble = format!("node {node} answered {status}");
                if let Some(outcome) = self.follow(node, status).await {
                    return outcome;
                }
            }
        }
        let why = std::mem::take(&mut self.trouble);
        if !self.may_be_out {
            return Err(SubmitError::unsent(why));
        }
        self.watch(None).await.unwrap_or(Err(SubmitError::Unknown(why)))
    }

    fn order(&self, nodes: &[AccountId]) -> Vec<AccountId> {
        lock(&self.shared.roster).order(nodes, self.shared.clock.now())
    }

    async fn call<T: Message + Default>(
        &self,
        node: AccountId,
        method: Method,
        request: Bytes,
    ) -> Result<T, NodeError> {
        let reply = self.shared.nodes.call(node, method, request).await.and_then(|reply| {
            T::decode(reply).map_err(|error| NodeError::NoReply(format!("its reply is unreadable: {error}")))
        });
        match reply {
            Ok(_) => lock(&self.shared.roster).answered(node),
            Err(_) => lock(&self.shared.roster).failed(node, self.shared.clock.now()),
        }
        reply
    }

    async fn offer(&mut self, node: AccountId, method: Method, transaction: Bytes) -> Option<Status> {
        match self.call::<proto::Precheck>(node, method, transaction).await {
            Ok(precheck) => Some(Status(precheck.status)),
            Err(error) => {
                self.may_be_out |= matches!(error, NodeError::NoReply(_));
                self.trouble = format!("node {node} gave no answer: {error}");
                None
            }
        }
    }

    /// Acts on a node's verdict. `None` means that the transaction should be offered again.
    async fn follow(&mut self, node: AccountId, status: Status) -> Option<Result<Receipt, SubmitError>> {
        match status {
            Status::BUSY | Status::PLATFORM_NOT_ACTIVE | Status::PLATFORM_TRANSACTION_NOT_CREATED => None,
            // Another node answers at this address, so the list is out of date.
            Status::INVALID_NODE_ACCOUNT => None,
            // This node is still starting, and others may not be.
            Status::WAITING_FOR_LEDGER_ID | Status::CREATING_SYSTEM_ENTITIES => {
                lock(&self.shared.roster).failed(node, self.shared.clock.now());
                None
            }
            Status::OK | Status::UNKNOWN | Status::RECEIPT_NOT_FOUND | Status::DUPLICATE_TRANSACTION => {
                self.repeat |= status == Status::DUPLICATE_TRANSACTION && !self.may_be_out;
                self.may_be_out = true;
                self.watch(Some(node)).await
            }
            Status::TRANSACTION_EXPIRED => {
                self.repeat |= !self.may_be_out;
                Some(self.watch(Some(node)).await.unwrap_or(Err(SubmitError::Expired)))
            }
            _ if self.may_be_out => {
                let why = format!("{}, after another try that may have arrived", self.trouble);
                Some(self.watch(Some(node)).await.unwrap_or(Err(SubmitError::Unknown(why))))
            }
            _ => Some(Err(SubmitError::NotExecuted { status: Some(status), why: self.trouble.clone() })),
        }
    }

    /// Polls for the receipt, at `first` while that node answers. `None` means that no node asked knows the id.
    async fn watch(&mut self, first: Option<AccountId>) -> Option<Result<Receipt, SubmitError>> {
        self.ask_around(first).await?.map(|receipt| self.conclude(&receipt))
    }

    /// The verdict of the first node that gives one, starting with `first`. `None` means that none did.
    async fn ask_around(&self, first: Option<AccountId>) -> Option<Option<proto::Receipt>> {
        let receipt = proto::ReceiptQuery { header: Some(proto::Unread {}), id: Some(self.id.into()) };
        let query = encoded(&proto::Query { receipt: Some(receipt), ..Default::default() });
        let mut waited = Duration::ZERO;
        if let Some(node) = first
            && let Some(verdict) = self.watch_at(node, &query, &mut waited).await
        {
            return Some(verdict);
        }
        for node in self.order(&self.shared.nodes.accounts()) {
            if let Some(verdict) = self.watch_at(node, &query, &mut waited).await {
                return Some(verdict);
            }
        }
        None
    }

    /// Polls one node. `None` means that it stopped answering, and `Some(None)` that it does not know the id.
    async fn watch_at(&self, node: AccountId, query: &Bytes, waited: &mut Duration) -> Option<Option<proto::Receipt>> {
        let (clock, mut queue, mut place) = (&*self.shared.clock, pin!(self.shared.pollers.acquire()), None);
        loop {
            let reply = self.call::<proto::Response>(node, Method::Receipt, query.clone()).await.ok()?.receipt?;
            let precheck = Status(reply.header.unwrap_or_default().status);
            let status =
                reply.receipt.as_ref().filter(|_| precheck == Status::OK).map_or(precheck, |r| Status(r.status));
            match status {
                Status::RECEIPT_NOT_FOUND => return Some(None),
                Status::UNKNOWN | Status::OK => {}
                Status::BUSY if *waited < FIRST_PAUSE => {}
                _ if precheck != Status::OK || status == Status::BUSY => return None,
                _ => {
                    if !self.repeat {
                        lock(&self.shared.roster).receipt_took(*waited);
                    }
                    return Some(reply.receipt);
                }
            }
            let delay = lock(&self.shared.roster).poll_delay(*waited);
            clock.sleep(delay).await;
            *waited += delay;
            if place.is_none() {
                let joined = clock.now();
                place = within(clock, QUEUED_POLL, queue.as_mut()).await;
                *waited += clock.now().since(joined).min(QUEUED_POLL);
            }
        }
    }

    fn conclude(&self, receipt: &proto::Receipt) -> Result<Receipt, SubmitError> {
        match Status(receipt.status) {
            Status::SUCCESS => Ok(Receipt {
                sequence: receipt.sequence,
                account: receipt.account.as_ref().and_then(proto::AccountId::read),
                topic: receipt.topic.and_then(proto::EntityId::topic),
                repeat: self.repeat,
            }),
            Status::THROTTLED_AT_CONSENSUS => Err(SubmitError::NeedsNewId),
            // These blame one copy or the node that sent it, and another copy may still succeed.
            status @ (Status::DUPLICATE_TRANSACTION
            | Status::INVALID_NODE_ACCOUNT
            | Status::INVALID_PAYER_SIGNATURE) => {
                Err(SubmitError::Unknown(format!("one copy of {} got {status}", self.id)))
            }
            Status::TRANSACTION_EXPIRED => Err(SubmitError::Expired),
            status => Err(SubmitError::Failed(status)),
        }
    }
}
