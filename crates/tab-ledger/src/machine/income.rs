//! The commands of a sale and of a deposit.

use std::time::Duration;

use tab_core::chain::Ticket;

use super::{Command, DAY, Draft, Error, Needs, Owner, PaymentKey, PaymentRow, PaymentState, Purpose};
use crate::{Body, CLOCK_LEAD, Credit, Movement, RequestHash};

/// Takes the right to settle and deliver a buyer's payment, which one request has at a time. It says if it did.
///
/// The payment is new, or its goods are still owed for this very request.
pub struct Claim {
    pub ticket: Ticket,
    /// Names the request with its payment.
    pub request: RequestHash,
    /// Who had the right when it was last seen, and is no longer at work.
    pub last_owner: Option<Owner>,
    pub lasts: Duration,
}

impl Command for Claim {
    type Answer = bool;

    fn needs(&self) -> Needs {
        PaymentKey::In(self.ticket.id).into()
    }

    fn run(&self, draft: &mut Draft) -> Result<bool, Error> {
        let (tab, now, id) = (draft.book().tab(), draft.now, self.ticket.id);
        draft.check_clock(now)?;
        let mut sale = match draft.payment(PaymentKey::In(id)) {
            Some(sale) if sale.owes(tab, self.request) && sale.owner() == self.last_owner.as_ref() => sale.clone(),
            // One that expired long ago is not new: its row may have been pruned.
            None if now < self.ticket.deadline + DAY => {
                let (req, owed) = (draft.state.secrets.request_hash(self.request, id), Some(self.request));
                let purpose = Purpose::Income { req, delivered: false, owner: None, owed, received: None };
                // Only this time was checked, and the reconciler leaves a sale alone until its start.
                PaymentRow::new(tab, Ticket { start: now, ..self.ticket }, purpose, PaymentState::Open)
            }
            Some(_) | None => return Ok(false),
        };
        if let Purpose::Income { owner, .. } = &mut sale.purpose {
            *owner = Some(Owner { instance: draft.house.instance.clone(), until: now + self.lasts });
        }
        draft.set_payment(sale);
        Ok(true)
    }
}

/// Gives up a claim, and leaves the sale to whoever sees it on the ledger.
#[derive(Clone, Copy)]
pub struct Release {
    pub key: PaymentKey,
    pub paid: bool,
    /// Whether the buyer gets the agent's last word, so that nothing more is owed.
    pub answered: bool,
    pub delivered: bool,
}

impl Command for Release {
    type Answer = PaymentRow;

    fn needs(&self) -> Needs {
        self.key.into()
    }

    fn run(&self, draft: &mut Draft) -> Result<PaymentRow, Error> {
        let mut sale = draft.own_payment(self.key)?;
        if let Purpose::Income { delivered, owner, owed, .. } = &mut sale.purpose {
            owner.take_if(|owner| owner.instance == draft.house.instance);
            owed.take_if(|_| self.paid && self.answered);
            *delivered |= self.paid && self.delivered;
        }
        sale.succeeded |= self.paid;
        draft.set_payment(sale.clone());
        Ok(sale)
    }
}

/// Credits a deposit, unless some tab has claimed its transaction or it is older than this one.
pub struct Deposit(pub Movement);

impl Command for Deposit {
    type Answer = ();

    fn needs(&self) -> Needs {
        PaymentKey::In(self.0.id).into()
    }

    fn run(&self, draft: &mut Draft) -> Result<(), Error> {
        let Movement { id, at, .. } = self.0;
        let is_new = draft.payment(PaymentKey::In(id)).is_none() && draft.state.opened <= at + CLOCK_LEAD;
        if let Some((cp, amt)) = self.0.income().filter(|_| is_new) {
            let req = draft.state.secrets.request_hash(RequestHash::default(), at);
            draft.emit(Body::Credit(Credit { cp, amt, short: None, att: false, req, tx: id }))?;
        }
        Ok(())
    }
}
