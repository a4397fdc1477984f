//! Asking a node how long a topic is, which a mirror that is behind cannot say.

use tab_core::{AccountId, TopicId};

use super::{Client, MAX_FEE, encoded};
use crate::proto::{self, Data, Message};
use crate::{HBAR, Method, NodeError, Status, lock};

/// The list price is $0.0001, so this covers it while hbar is worth half a cent. The node keeps it all.
const PAYMENT: i64 = (HBAR / 50).cast_signed();

impl Client {
    /// How many messages have reached consensus on a topic, by the first node that says. The operator pays 0.02 hbar.
    pub async fn topic_length(&self, topic: TopicId) -> Result<u64, NodeError> {
        let (nodes, mut trouble) = (self.current_nodes().await, "there is no node to ask".to_owned());
        let order = lock(&self.0.roster).order(&nodes, self.now());
        for node in order {
            match self.topic_length_at(node, topic).await {
                Ok(length) => return Ok(length),
                Err(why) => trouble = format!("node {node} {why}"),
            }
        }
        Err(NodeError::NoReply(trouble))
    }

    async fn topic_length_at(&self, node: AccountId, topic: TopicId) -> Result<u64, String> {
        let payer = &self.0.operator;
        let transfer = Data::Transfer(proto::Transfer::of_hbar(payer.account, node, PAYMENT));
        let mut body = proto::TransactionBody::new(self.new_id(), Self::VALID_FOR, MAX_FEE, transfer);
        let header = proto::PaidHeader { payment: Some(body.sign_for(node, &[&payer.key])) };
        let asked = proto::TopicQuery { header: Some(header), topic: Some(topic.into()) };
        let query = encoded(&proto::Query { topic: Some(asked), ..Default::default() });

        let reply = self.0.nodes.call(node, Method::TopicInfo, query).await;
        let reply = proto::Response::decode(reply.map_err(|error| format!("gave no answer: {error}"))?);
        let answer = reply.ok().and_then(|reply| reply.topic).ok_or("gave an unreadable answer")?;
        let status = Status(answer.header.unwrap_or_default().status);
        answer.info.filter(|_| status == Status::OK).map(|info| info.sequence).ok_or(format!("answered {status}"))
    }
}
