//! What consensus makes of a transaction. Each kind checks everything before it changes anything.

use bytes::Bytes;
use tab_core::{AccountId, Timestamp, TopicId};
use tab_hedera::proto::{self, Data};
use tab_hedera::{MAX_MESSAGE_BYTES, Method, PublicKey, Status, running_hash};

use super::state::{Effects, Holding};
use super::{Account, Parsed, Posted, Record, State, Topic, require};
use crate::USDC;

const USDC_DECIMALS: u32 = 6;

impl State {
    /// The fee is charged whether or not the transaction succeeds.
    pub(super) fn handle(&mut self, transaction: Parsed, consensus: Timestamp, throttled: bool, usdc_fee: i64) {
        let payer = self.accounts.get(&transaction.id.payer);
        let fee = transaction.fee().min(payer.map_or(0, |payer| payer.tinybars));
        let payer_key = payer.and_then(|payer| payer.key);
        let outcome = Handling { state: self, transaction: &transaction, consensus, fee, payer_key }.run(throttled);
        let (status, effects) = match outcome {
            Ok(effects) => (Status::SUCCESS, effects.less_usdc_fee(usdc_fee)),
            Err(status) => (status, Effects::default()),
        };
        let Parsed { id, node, valid_for, max_fee, memo, data, hash, .. } = transaction;
        let (method, valid_seconds) = (Method::of(&data), valid_for.as_secs());
        self.post(Record { id, consensus, node, method, status, memo, max_fee, valid_seconds, hash, fee, effects });
    }
}

struct Handling<'a> {
    state: &'a mut State,
    transaction: &'a Parsed,
    consensus: Timestamp,
    fee: i64,
    /// The node has already checked its signature.
    payer_key: Option<PublicKey>,
}

impl Handling<'_> {
    fn run(mut self, throttled: bool) -> Result<Effects, Status> {
        let transaction = self.transaction;
        require(self.state.first_under(transaction.id).is_none(), Status::DUPLICATE_TRANSACTION)?;
        transaction.check_time(self.consensus)?;
        require(self.fee == transaction.fee(), Status::INSUFFICIENT_PAYER_BALANCE)?;
        require(!throttled, Status::THROTTLED_AT_CONSENSUS)?;
        match &transaction.data {
            Data::CreateAccount(create) => self.create_account(create),
            Data::Transfer(transfer) => self.transfer(transfer),
            Data::CreateTopic(create) => self.create_topic(create),
            Data::SubmitMessage(submit) => self.submit_message(submit),
            Data::Associate(associate) => self.associate(associate),
        }
    }

    fn signed_by(&self, key: Option<PublicKey>) -> Result<(), Status> {
        let signed = key.is_some_and(|key| Some(key) == self.payer_key || self.transaction.is_signed_by(&key));
        require(signed, Status::INVALID_SIGNATURE)
    }

    fn account(&self, id: Option<&proto::AccountId>) -> Result<(AccountId, &Account), Status> {
        let id = id.and_then(proto::AccountId::read).ok_or(Status::INVALID_ACCOUNT_ID)?;
        Ok((id, self.state.accounts.get(&id).ok_or(Status::INVALID_ACCOUNT_ID)?))
    }

    fn spendable(&self, id: AccountId) -> i64 {
        let tinybars = self.state.accounts.get(&id).map_or(0, |account| account.tinybars);
        tinybars - if id == self.transaction.id.payer { self.fee } else { 0 }
    }

    fn create_account(&mut self, create: &proto::CreateAccount) -> Result<Effects, Status> {
        let (key, payer) = (create.key.as_ref().and_then(proto::Key::read), self.transaction.id.payer);
        if create.receiver_signature_required {
            self.signed_by(key)?;
        }
        let gift = create.initial_balance.cast_signed();
        require(gift <= self.spendable(payer), Status::INSUFFICIENT_PAYER_BALANCE)?;

        let id = AccountId::new(self.state.new_entity());
        let account = Account {
            key,
            created: self.consensus,
            automatic_associations: create.automatic_associations,
            receiver_signature_required: create.receiver_signature_required,
            auto_renew_seconds: create.auto_renew_period.unwrap_or_default().seconds,
            memo: create.memo.clone(),
            ..Account::default()
        };
        self.state.accounts.insert(id, account);
        Ok(Effects { entity: Some(id.num), hbar: vec![(payer, -gift), (id, gift)], ..Effects::default() })
    }

    /// The account that an entry of a transfer names, once it is known to agree.
    fn party(&self, entry: &proto::AccountAmount) -> Result<(AccountId, &Account), Status> {
        let (id, account) = self.account(entry.account.as_ref())?;
        require(!entry.is_approval, Status::SPENDER_DOES_NOT_HAVE_ALLOWANCE)?;
        if entry.amount < 0 || account.receiver_signature_required {
            self.signed_by(account.key)?;
        }
        Ok((id, account))
    }

    fn transfer(&self, transfer: &proto::Transfer) -> Result<Effects, Status> {
        let mut effects = Effects::default();
        for entry in transfer.hbar.iter().flat_map(|list| &list.amounts) {
            let (id, _) = self.party(entry)?;
            require(self.spendable(id).saturating_add(entry.amount) >= 0, Status::INSUFFICIENT_ACCOUNT_BALANCE)?;
            effects.hbar.push((id, entry.amount));
        }
        for list in &transfer.tokens {
            require(list.token == Some(USDC.into()), Status::INVALID_TOKEN_ID)?;
            let decimals = list.expected_decimals.map_or(USDC_DECIMALS, |decimals| decimals.value);
            require(decimals == USDC_DECIMALS, Status::UNEXPECTED_TOKEN_DECIMALS)?;
            for entry in &list.amounts {
                let (id, account) = self.party(entry)?;
                let balance = match &account.usdc {
                    Some(holding) => holding.balance,
                    None if entry.amount > 0 && account.automatic_associations != 0 => 0,
                    None => return Err(Status::TOKEN_NOT_ASSOCIATED_TO_ACCOUNT),
                };
                require(balance.saturating_add(entry.amount) >= 0, Status::INSUFFICIENT_TOKEN_BALANCE)?;
                effects.usdc.push((id, entry.amount));
            }
        }
        Ok(effects)
    }

    fn create_topic(&mut self, create: &proto::CreateTopic) -> Result<Effects, Status> {
        let admin_key = create.admin_key.as_ref().and_then(proto::Key::read);
        if admin_key.is_some() {
            self.signed_by(admin_key)?;
        }
        let renewer = create.auto_renew_account.as_ref().map(|renewer| {
            let (id, account) = self.account(Some(renewer)).map_err(|_| Status::INVALID_AUTORENEW_ACCOUNT)?;
            self.signed_by(account.key).map(|()| id)
        });
        let topic = Topic {
            created: self.consensus,
            memo: create.memo.clone(),
            admin_key,
            submit_key: create.submit_key.as_ref().and_then(proto::Key::read),
            auto_renew_account: renewer.transpose()?,
            auto_renew_seconds: create.auto_renew_period.unwrap_or_default().seconds,
            messages: Vec::new(),
        };
        let id = TopicId::new(self.state.new_entity());
        self.state.topics.insert(id, topic);
        Ok(Effects { entity: Some(id.num), ..Effects::default() })
    }

    fn submit_message(&mut self, submit: &proto::SubmitMessage) -> Result<Effects, Status> {
        let (payer, consensus) = (self.transaction.id.payer, self.consensus);
        let id = submit.topic.and_then(proto::EntityId::topic).ok_or(Status::INVALID_TOPIC_ID)?;
        if let Some(key) = self.state.topics.get(&id).and_then(|topic| topic.submit_key) {
            self.signed_by(Some(key))?;
        }
        require(submit.message.len() <= MAX_MESSAGE_BYTES, Status::MESSAGE_SIZE_TOO_LARGE)?;
        let chunk = submit.chunk.as_ref().map(|chunk| {
            require((1..=chunk.total).contains(&chunk.number), Status::INVALID_CHUNK_NUMBER)?;
            let first = chunk.initial_id.as_ref().and_then(proto::TransactionId::read);
            let first =
                first.filter(|first| first.payer == payer && (chunk.number > 1 || *first == self.transaction.id));
            Ok((first.ok_or(Status::INVALID_CHUNK_TRANSACTION_ID)?, chunk.number, chunk.total))
        });
        let chunk = chunk.transpose()?;

        let messages = &mut self.state.topics.get_mut(&id).ok_or(Status::INVALID_TOPIC_ID)?.messages;
        let (previous, sequence) = (messages.last().map_or([0; 48], |last| last.running_hash), messages.len() + 1);
        let running_hash = running_hash(&previous, payer, id, consensus, sequence as u64, &submit.message);
        // A copy, so that the connection's whole buffer is not kept alive.
        let message = Bytes::copy_from_slice(&submit.message);
        messages.push(Posted { consensus, payer, message, running_hash, chunk });
        Ok(Effects { entity: Some(id.num), sequence, ..Effects::default() })
    }

    fn associate(&mut self, associate: &proto::Associate) -> Result<Effects, Status> {
        let (id, account) = self.account(associate.account.as_ref())?;
        self.signed_by(account.key)?;
        require(associate.tokens == [USDC.into()], Status::INVALID_TOKEN_ID)?;
        require(account.usdc.is_none(), Status::TOKEN_ALREADY_ASSOCIATED_TO_ACCOUNT)?;
        let holding = Holding { balance: 0, since: self.consensus, automatic: false };
        self.state.accounts.entry(id).and_modify(|account| account.usdc = Some(holding));
        Ok(Effects { entity: Some(id.num), ..Effects::default() })
    }
}
