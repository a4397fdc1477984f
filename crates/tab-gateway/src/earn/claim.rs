//! Who is serving a buyer's payment, and whether its goods are still owed.

use std::sync::Arc;
use std::time::Duration;

use tab_core::AccountId;
use tab_hedera::Inspected;
use tab_ledger::RequestHash;
use tab_x402::Ticket;

use super::sale::Sale;
use crate::books::{Draft, Needs};
use crate::store::{Owner, Payment, PaymentKey, PaymentState, Purpose};
use crate::sync::KeyedGuard;
use crate::{Fault, Gateway};

/// A payment that expired longer ago is not taken for a new one, since its row may have been pruned.
const OLDEST: Duration = Duration::from_secs(24 * 60 * 60);
const OWNER_POLL: Duration = Duration::from_millis(100);

/// The right to settle and deliver one payment. Of all requests, tabs and instances, one has it at a time.
pub(super) struct Claim {
    pub(super) tab: AccountId,
    pub(super) key: PaymentKey,
    pub(super) attended: KeyedGuard<PaymentKey>,
}

/// What came of a claim.
#[derive(Clone, Copy, Default)]
pub(super) struct Served {
    /// The payment is known to have settled.
    pub(super) paid: bool,
    /// The buyer gets the agent's last word, so nothing more is owed.
    pub(super) answered: bool,
    /// That was a 2xx.
    pub(super) delivered: bool,
}

impl Payment {
    pub(super) fn owes(&self, tab: AccountId, request: RequestHash) -> bool {
        self.tab == tab && matches!(self.purpose, Purpose::Income { owed, .. } if owed == Some(request))
    }

    pub(super) fn shows_paid(&self, payer: AccountId) -> bool {
        self.succeeded
            || self.received().is_some_and(|(from, amount)| from == payer.into() && amount >= self.ticket.amount)
    }

    fn owner(&self) -> Option<&Owner> {
        match &self.purpose {
            Purpose::Income { owner, .. } => owner.as_ref(),
            Purpose::Spend { .. } | Purpose::Payout => None,
        }
    }
}

pub(super) fn release(draft: &mut Draft, key: PaymentKey, served: Served) -> Result<Payment, Fault> {
    let mut sale = draft.own_payment(key)?;
    if let Purpose::Income { delivered, owner, owed, .. } = &mut sale.purpose {
        owner.take_if(|owner| owner.instance == draft.gateway.leases.instance);
        owed.take_if(|_| served.answered);
        *delivered |= served.delivered;
    }
    sale.succeeded |= served.paid;
    draft.set_payment(sale.clone());
    Ok(sale)
}

impl Gateway {
    /// Stores the payment's id before it is settled, or takes over one whose goods are owed for this very request.
    pub(super) async fn claim(self: &Arc<Self>, sale: &Sale, payment: &Inspected) -> Result<Option<Claim>, Fault> {
        let (tab, id, key) = (sale.tab, payment.id.into(), PaymentKey::In(payment.id.into()));
        let attended = self.attended.lock(key).await;
        let (asked, deadline, request) = (sale.asked, payment.deadline, sale.claim_check());
        let last_owner = loop {
            let row = self.parts.store.payments(vec![key]).await?.remove(&key);
            let owner = row.filter(|row| row.owes(tab, request)).and_then(|row| row.owner().cloned());
            if !self.is_busy_elsewhere(owner.as_ref()).await? {
                break owner;
            }
            self.sleep(OWNER_POLL).await;
        };
        let longest = self.limits().seller_timeout * 3 + self.limits().outcome_wait;
        let claim = move |draft: &mut Draft| {
            draft.gateway.ledger_clock.check(draft.now)?;
            let mut sale = match draft.payment(key) {
                Some(sale) if sale.owes(tab, request) && sale.owner() == last_owner.as_ref() => sale.clone(),
                None if draft.now < deadline + OLDEST => {
                    // Only the draft's time was checked, and the reconciler leaves a sale alone until its start.
                    let (payee, start) = (asked.pay_to.into(), draft.now);
                    let ticket = Ticket { network: asked.network, id, payee, amount: asked.amount, start, deadline };
                    let (req, owed) = (draft.snapshot().secrets.request_hash(request, id), Some(request));
                    let purpose = Purpose::Income { req, delivered: false, owner: None, owed, received: None };
                    Payment::new(tab, ticket, purpose, PaymentState::Open)
                }
                Some(_) | None => return Ok(false),
            };
            if let Purpose::Income { owner, .. } = &mut sale.purpose {
                *owner = Some(Owner { instance: draft.gateway.leases.instance.clone(), until: draft.now + longest });
            }
            draft.set_payment(sale);
            Ok(true)
        };
        Ok(self.change(tab, Needs::payment(key), claim).await?.then_some(Claim { tab, key, attended }))
    }
}
