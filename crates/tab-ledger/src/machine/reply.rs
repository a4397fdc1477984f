//! The commands that keep what a seller answered.

use tab_core::{PaymentId, Usdc};

use super::{Attempt, Command, Draft, Effect, Error, KeyHash, Needs, PaymentKey, PaymentRow, Progress, SellerReply};

/// Gives a free reply to a key that is not taken. It says if it did.
pub struct Remember(pub KeyHash, pub Attempt);

impl Command for Remember {
    type Answer = bool;

    fn needs(&self) -> Needs {
        Needs { attempt: Some(self.0.clone()), ..Needs::default() }
    }

    fn run(&self, draft: &mut Draft) -> Result<bool, Error> {
        let is_free = !draft.rows.attempts.contains_key(&self.0);
        if is_free {
            draft.push(Effect::Attempt(self.0.clone(), Some(self.1.clone().into())));
        }
        Ok(is_free)
    }
}

/// Gives a key back what it had before a payment that was never signed, unless it has moved on.
pub struct Forget {
    pub key: KeyHash,
    pub payment: PaymentId,
    pub before: Option<Attempt>,
}

impl Command for Forget {
    type Answer = ();

    fn needs(&self) -> Needs {
        Needs { attempt: Some(self.key.clone()), ..Needs::default() }
    }

    fn run(&self, draft: &mut Draft) -> Result<(), Error> {
        if draft.rows.attempts.get(&self.key).is_some_and(|attempt| attempt.payment == Some(self.payment)) {
            draft.push(Effect::Attempt(self.key.clone(), self.before.clone().map(Box::new)));
        }
        Ok(())
    }
}

/// Keeps a seller's reply to a payment and, if the seller says that it was paid, debits an `exact` one. The ledger is asked later.
///
/// It gives the payment as it then stands, and what its caller can spend. Repeating it books nothing twice.
#[derive(Clone)]
pub struct Commit {
    pub payment: PaymentKey,
    pub key: Option<KeyHash>,
    pub attempt: Attempt,
    /// The hash of the transaction, as the seller gave it. The chain's own takes its place.
    pub hash: Option<[u8; 32]>,
}

impl Command for Commit {
    type Answer = (PaymentRow, Usdc);

    fn needs(&self) -> Needs {
        Needs { attempt: self.key.clone().filter(|_| self.attempt.call.is_some()), ..self.payment.into() }
    }

    fn run(&self, draft: &mut Draft) -> Result<Self::Answer, Error> {
        let (Attempt { started, answered, reply, .. }, before) = (&self.attempt, draft.own_payment(self.payment)?);
        // While nothing can be stamped the reply is still kept, and the ledger brings the debit later.
        if reply.as_ref().is_some_and(SellerReply::says_paid) && draft.check_clock(draft.now).is_ok() {
            draft.debit(self.payment, None)?;
        }
        // An equal call may have taken its place meanwhile.
        let is_ours = |key: &KeyHash| {
            let is_same = |now: &Attempt| now.payment == self.attempt.payment;
            self.attempt.call.is_none() || draft.rows.attempts.get(key).is_none_or(is_same)
        };
        if let Some(key) = self.key.clone().filter(is_ours) {
            draft.push(Effect::Attempt(key, Some(self.attempt.clone().into())));
        }
        let progress = Progress {
            status: reply.as_ref().map(|reply| reply.status),
            millis: answered.and_then(|at| at.since(*started).as_millis().try_into().ok()),
            delivered: Some(reply.as_ref().is_some_and(SellerReply::is_delivery)),
            hash: self.hash.filter(|_| before.check_at().is_some()),
            ..Progress::default()
        };
        draft.progress(&before, progress);
        Ok((draft.own_payment(self.payment)?, draft.available(before.by.map(|by| by.name))?))
    }
}
