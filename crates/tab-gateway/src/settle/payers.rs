//! Looking at a tab's payers: who funded them, and whether they pay anybody else.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use tab_core::AccountId;
use tab_hedera::mirror::{History, Transaction};
use tab_ledger::tab_in_memo;
use tab_scoring::Fact;
use tab_scoring::model::{LINK_HOPS, SOLE_LOOKBACK};

use crate::books::Draft;
use crate::store::{Examined, PaymentKey};
use crate::{Fault, Gateway};

const AT_ONCE: usize = 8;
/// How many payers that were seen to pay nobody else are looked at again in one close.
const MOST_REVISITS: usize = 100;

pub(super) struct Question {
    payer: AccountId,
    last: Option<Examined>,
}

pub(super) struct Finding {
    pub(super) payer: AccountId,
    pub(super) facts: Vec<Fact>,
    pub(super) examined: Examined,
}

impl Examined {
    pub(super) fn is_sole(&self) -> bool {
        self.last_elsewhere.is_none_or(|last| last + SOLE_LOOKBACK <= self.through)
    }
}

/// The payers that were never looked at, then those with no recent payment elsewhere, longest unseen first.
pub(super) fn questions(draft: &Draft) -> Vec<Question> {
    let span = draft.span();
    let payers = span
        .flows
        .keys()
        .filter_map(|payer| Some(Question { payer: payer.hedera()?, last: span.examined.get(payer).copied() }));
    let open = |question: &Question| question.last.is_none_or(|last| Examined { through: draft.now, ..last }.is_sole());
    let mut questions: Vec<_> = payers.filter(open).collect();
    questions.sort_by_key(|question| question.last.map(|last| last.through));
    questions.truncate(questions.partition_point(|question| question.last.is_none()) + MOST_REVISITS);
    questions
}

pub(super) fn all_examined(draft: &Draft) -> bool {
    draft.span().flows.keys().all(|payer| draft.span().examined.contains_key(payer))
}

impl Gateway {
    /// Answers as many questions as the mirror allows within `patience`.
    pub(super) async fn examine(&self, tab: AccountId, questions: &[Question], patience: Duration) -> Vec<Finding> {
        let mut findings = Vec::new();
        let asking: Vec<_> = questions.iter().map(|question| self.answer(tab, question)).collect();
        let mut answers = stream::iter(asking).buffer_unordered(AT_ONCE);
        let collect = async {
            while let Some(answer) = answers.next().await {
                findings.extend(answer.ok());
            }
        };
        self.within(patience, collect).await;
        if findings.len() < questions.len() {
            tracing::warn!(%tab, unseen = questions.len() - findings.len(), "the mirror did not show every payer");
        }
        findings
    }

    async fn answer(&self, tab: AccountId, &Question { payer, last }: &Question) -> Result<Finding, Fault> {
        let facts = self.trace(payer, LINK_HOPS).await?;
        let through = self.parts.mirror.clock().await?;
        let after = (through - SOLE_LOOKBACK).max(last.map(|last| last.through).unwrap_or_default());
        let mut examined = Examined { through, last_elsewhere: last.and_then(|last| last.last_elsewhere) };
        if after < through {
            let which = History {
                after: Some(after),
                until: Some(through),
                newest_first: true,
                successful: true,
                transfers_only: true,
            };
            let mut pages = self.parts.mirror.history(payer, which);
            while let Some(page) = pages.next_page().await? {
                if let Some(payment) = self.first_elsewhere(tab, payer, page).await? {
                    examined.last_elsewhere = Some(payment.consensus);
                    break;
                }
            }
        }
        Ok(Finding { payer, facts, examined })
    }

    /// Every tab is paid through the float, so only our own rows say which of them a payment went to.
    async fn first_elsewhere(
        &self,
        tab: AccountId,
        payer: AccountId,
        mut page: Vec<Transaction>,
    ) -> Result<Option<Transaction>, Fault> {
        page.retain(|transfer| transfer.token_transfers.iter().any(|leg| leg.account == Some(payer) && leg.amount < 0));
        let key = |transfer: &Transaction| PaymentKey::In(transfer.id.into());
        let claimed = self.parts.store.payments(page.iter().map(key).collect()).await?;
        let to_this_tab = |transfer: &Transaction| match claimed.get(&key(transfer)) {
            Some(payment) => payment.tab == tab,
            None => {
                let to_float = transfer.net(self.settings.token, self.float()).is_positive();
                to_float && tab_in_memo(&transfer.memo) == Some(tab)
            }
        };
        Ok(page.into_iter().find(|transfer| !to_this_tab(transfer)))
    }
}
