//! One payment out of the float: whether its hold, its receipts and its transfer agree.

use tab_core::chain::Tip;
use tab_core::words::Discrepancy;
use tab_core::{Address, Network, Timestamp, Usdc};
use tab_ledger::{HoldId, Movement, Repair};

use super::{ChainCut, other_than};
use crate::findings::Place;
use crate::tabs::Sealing;
use crate::{Check, PATIENCE};

/// What a hold, debit, payout or repair says. `amt` is what it does, or would do, to the tab's balance.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub place: Place,
    pub cp: Address,
    pub amt: Usdc,
    pub hold: Option<HoldId>,
}

/// The hold or settlement that announces a payment.
#[derive(Clone, Copy)]
pub(super) struct Notice {
    pub entry: Entry,
    /// The transfer cannot happen before this.
    pub earliest: Timestamp,
    /// Nor after this.
    pub lapses: Timestamp,
    /// Its network, if that is not Hedera.
    pub net: Option<Network>,
    pub sealing: Option<Sealing>,
    /// Whether its payee chooses the amount.
    pub upto: bool,
}

impl Notice {
    /// Why its transfer may exist and not have been read.
    pub fn unread(&self, chain: Option<ChainCut>, as_of: Timestamp) -> Option<String> {
        match (self.net?, chain) {
            (net, None) => Some(format!("it is paid on {}, which was not read: pass --evm-rpc", net.name())),
            (_, Some(ChainCut { tip: Tip { time: end, .. }, .. })) if end < self.lapses && end + PATIENCE < as_of => {
                Some(format!("the EVM node is behind: its newest block is from {end}"))
            }
            _ => None,
        }
    }
}

/// What the topics and the ledger have of one payment.
#[derive(Default)]
pub(super) struct Trail {
    pub notice: Option<Notice>,
    pub debit: Option<Entry>,
    pub repair: Option<(Entry, Discrepancy)>,
    pub transfer: Option<Movement>,
}

/// Why a payment's parts do not agree.
pub(super) struct Fault {
    pub check: Check,
    pub place: Place,
    pub remedy: Remedy,
    pub detail: String,
}

/// What could still put a fault right.
pub(super) enum Remedy {
    Nothing,
    /// A message of the same tab that consensus has yet to deliver.
    Earlier,
    /// A debit or a repair, by this time.
    Later(Timestamp),
}

impl Fault {
    fn new(check: Check, entry: Entry, remedy: Remedy, detail: String) -> Result<(), Self> {
        Err(Self { check, place: entry.place, remedy, detail })
    }

    fn mismatch(entry: Entry, remedy: Remedy, detail: String) -> Result<(), Self> {
        Self::new(Check::ReceiptMatchesTransfer, entry, remedy, detail)
    }
}

impl Trail {
    pub fn receipts(&self) -> impl Iterator<Item = Entry> {
        self.debit.into_iter().chain(self.repair.map(|(repair, _)| repair))
    }

    /// What its receipts add up to.
    pub fn booked(&self) -> Usdc {
        self.receipts().fold(Usdc::ZERO, |sum, receipt| sum.saturating_add(receipt.amt))
    }

    fn moved(&self) -> Usdc {
        self.transfer.as_ref().map_or(Usdc::ZERO, |transfer| transfer.net)
    }

    pub fn is_finished(&self) -> bool {
        let whole = self.transfer.is_some() && self.receipts().next().is_some();
        whole && self.notice.is_some_and(|notice| self.check(notice).is_ok())
    }

    pub fn check(&self, notice: Notice) -> Result<(), Fault> {
        let named = notice.entry;
        let differs =
            |entry: &Entry| (entry.place.tab, entry.cp, entry.hold) != (named.place.tab, named.cp, named.hold);
        if let Some(entry) = self.receipts().find(differs) {
            let detail = format!("its tab, payee or hold is not that of {}, whose payment it names", named.place);
            return Fault::mismatch(entry, Remedy::Nothing, detail);
        }
        if let Some(transfer) = &self.transfer {
            let (check, made) = match notice.sealing {
                None => (Check::HoldBeforePayment, "before this reached consensus"),
                Some(_) => {
                    (Check::PaymentCarriesSeal, "over 30 s before this was stamped, or before its book was sealed")
                }
            };
            if !(notice.earliest..=notice.lapses).contains(&transfer.at) {
                let when = if transfer.at < notice.earliest { made } else { "after this had lapsed" };
                return Fault::new(check, named, Remedy::Nothing, format!("the money left at {}, {when}", transfer.at));
            }
            if notice.sealing.is_some_and(|sealing| transfer.id.hedera().is_some() && transfer.seal != sealing.seal) {
                return Fault::new(check, named, Remedy::Nothing, "its transfer's memo is not its seal".to_owned());
            }
            if let Some(payee) = other_than(transfer, named.cp) {
                let detail = format!("it names {} as the payee, and the money went to {payee}", named.cp);
                return Fault::mismatch(self.debit.unwrap_or(named), Remedy::Nothing, detail);
            }
        }
        match self.repair {
            Some((repair, why)) => self.check_repair(repair, why).and_then(|()| self.check_within(named, repair)),
            None => self.check_unrepaired(notice),
        }
    }

    /// A repair passes no rule, so it must not book more than was held. Only a token's fee can come on top.
    fn check_within(&self, named: Entry, repair: Entry) -> Result<(), Fault> {
        let received = self.transfer.as_ref().and_then(Movement::main_party).map_or(Usdc::ZERO, |(_, amount)| amount);
        if received <= -named.amt {
            return Ok(());
        }
        let detail = format!("the payee got {received}, and {} allows {}", named.place, -named.amt);
        Fault::new(Check::DebitWithinHold, repair, Remedy::Nothing, detail)
    }

    fn check_repair(&self, repair: Entry, why: Discrepancy) -> Result<(), Fault> {
        let (booked, moved) = (self.debit.map(|debit| debit.amt), self.transfer.as_ref().map(|transfer| transfer.net));
        let left = booked.unwrap_or_default().saturating_add(repair.amt);
        if Repair::due(booked, moved) == Some((why, repair.amt)) {
            Ok(())
        } else if booked.is_none() && why != Discrepancy::MissingDebit {
            Fault::mismatch(repair, Remedy::Earlier, format!("{why} needs a debit to put right"))
        } else if left == self.moved() {
            Fault::mismatch(repair, Remedy::Nothing, format!("{why} is not what was wrong"))
        } else {
            // No transfer is read until a `register` names the float, and that can be in the tab's gap.
            let remedy =
                if moved.is_none() && why != Discrepancy::MissingTransfer { Remedy::Earlier } else { Remedy::Nothing };
            let detail = format!("it leaves {} booked as paid, and the float paid {}", -left, -self.moved());
            Fault::mismatch(repair, remedy, detail)
        }
    }

    fn check_unrepaired(&self, notice: Notice) -> Result<(), Fault> {
        let (later, paid) = (Remedy::Later(notice.lapses + PATIENCE), -self.moved());
        match (self.debit, &self.transfer) {
            (None, None) => Ok(()),
            (None, Some(_)) => {
                let detail = format!("the float paid {paid}, with no debit");
                Fault::new(Check::TransferHasReceipt, notice.entry, later, detail)
            }
            (Some(debit), None) => Fault::mismatch(
                debit,
                later,
                format!("it books {} as paid, with no transfer and no repair", -debit.amt),
            ),
            (Some(debit), Some(transfer)) if debit.amt == transfer.net => Ok(()),
            (Some(debit), Some(transfer)) => {
                // Only a token's fee, which goes to a third account, can surprise a gateway that books what it signs.
                let may_be_fee = debit.amt == notice.entry.amt && transfer.parties.len() > 1;
                let detail = format!("it books {} as paid, and the float paid {paid}", -debit.amt);
                // An `upto` payment can have had another amount in a block that was replaced.
                Fault::mismatch(debit, if may_be_fee || notice.upto { later } else { Remedy::Nothing }, detail)
            }
        }
    }
}
