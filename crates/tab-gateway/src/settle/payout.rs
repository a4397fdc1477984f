//! Paying a settlement's surplus to the tab's own account.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join;
use tab_core::{AccountId, Usdc};
use tab_hedera::SubmitError;

use crate::alerts::Event;
use crate::books::Needs;
use crate::store::Payment;
use crate::{Fault, Gateway};

const RESEND_AFTER: Duration = Duration::from_secs(2);

/// Whether the house can pay a tab, as far as the mirror shows.
#[derive(Clone, Copy, Debug)]
pub(super) struct Means {
    float: Usdc,
    can_receive: bool,
}

impl Means {
    pub(super) fn obstacle(self, payout: Usdc) -> Option<&'static str> {
        if !self.can_receive {
            Some("the tab's account is not associated with USDC, or is frozen, deleted or must sign to receive")
        } else if self.float < payout {
            Some("the float is short")
        } else {
            None
        }
    }
}

impl Gateway {
    pub(super) async fn means(&self, tab: AccountId) -> Result<Means, Fault> {
        let (mirror, token) = (&self.parts.mirror, self.settings.token);
        let (ours, can_receive) = try_join(mirror.token(self.float(), token), mirror.can_receive(tab, token)).await?;
        Ok(Means { float: ours.map(|ours| ours.balance).unwrap_or_default(), can_receive })
    }

    /// Sends a payout once its settlement is published. Its id is stored, so however often this runs it pays once.
    ///
    /// It stores the node's receipt and books nothing: the ledger confirms the payout, or the reconciler returns it to the tab.
    pub(crate) async fn pay_out(self: &Arc<Self>, payout: Payment) {
        let Payment { tab, ticket, receipt: Some(settlement), .. } = payout else { return };
        let Some(id) = ticket.id.hedera().filter(|_| !self.attended.is_locked(&payout.key())) else { return };
        let _attended = self.attended.lock(payout.key()).await;
        let left = || ticket.deadline.since(self.now());
        if self.published(tab, settlement, left()).await.is_some() {
            let (nodes, token) = (&self.parts.nodes, self.settings.token);
            while !left().is_zero() {
                match nodes.transfer_token(id, token, nodes.operator(), tab, ticket.amount, "").await {
                    Ok(_) => {
                        let key = payout.key();
                        let note =
                            || self.change(tab, Needs::payment(key), move |draft| draft.note_look(key, true, None));
                        self.poll(left(), || async { note().await.ok() }).await;
                        break;
                    }
                    Err(SubmitError::Unknown(_) | SubmitError::NotExecuted { .. }) => self.sleep(RESEND_AFTER).await,
                    Err(error) => {
                        // If this is lost, the repair raises it.
                        drop(self.raise(Event::payout_failed(tab, ticket.amount, ticket.id, error)).await);
                        break;
                    }
                }
            }
        }
        // There is nothing more to do for it until the ledger can rule it out. A clock that is behind must not
        // lengthen the wait, since nothing returns the payout to its tab meanwhile.
        self.sleep(ticket.expiry().since(self.now().max(self.ledger_clock.reached()))).await;
    }
}
