//! Taking the house's own money out of a float, marked so that no verifier asks for its receipt.

use tab_core::chain::{Chain, HOUSE_MEMO};
use tab_core::{AccountId, Address, EvmAddress, Network, Usdc};

use super::on_base::OnBase;
use super::{Config, Doing, Ledger, SetupError};

impl Config {
    /// Sends from the float on the address's network. Returns that network, and the transaction.
    pub async fn withdraw(&self, amount: Usdc, to: Address) -> Result<(Network, String), SetupError> {
        match (to.hedera(), to.evm()) {
            _ if !amount.is_positive() => Err(SetupError("the amount must be above zero".to_owned())),
            (Some(to), _) => self.withdraw_on_hedera(amount, to).await,
            (_, Some(to)) => self.withdraw_on_base(amount, to).await,
            _ => Err(SetupError(format!("the gateway has no float on the network of {to}"))),
        }
    }

    async fn withdraw_on_base(&self, amount: Usdc, to: EvmAddress) -> Result<(Network, String), SetupError> {
        let OnBase { usdc, chain, sender } = self.on_base()?;
        let balance = chain.balance(sender.address().into()).await.doing("evm.rpc_url")?;
        check(amount, balance, to == sender.address())?;
        let sent = sender.withdraw(usdc, to, amount).await;
        Ok((usdc.network, sent.map_err(|error| SetupError(error.0))?))
    }

    async fn withdraw_on_hedera(&self, amount: Usdc, to: AccountId) -> Result<(Network, String), SetupError> {
        let ((float, topics), ledger) = (self.on_hedera()?, Ledger::of(self).await?);
        let nodes = ledger.checked_house(float, self.publisher.as_ref(), topics).await?.nodes;
        let held = ledger.mirror.token(float.account, ledger.token).await.doing("the mirror node")?;
        check(amount, held.map(|held| held.balance).unwrap_or_default(), to == float.account)?;
        let id = nodes.new_id();
        let sent = nodes.transfer_token(id, ledger.token, nodes.operator(), to, amount, HOUSE_MEMO).await;
        sent.doing(format_args!("transaction {id}")).map(|_| (self.network, id.to_string()))
    }
}

fn check(amount: Usdc, balance: Usdc, is_to_itself: bool) -> Result<(), SetupError> {
    if is_to_itself {
        Err(SetupError("that is the float's own address".to_owned()))
    } else if balance < amount {
        Err(SetupError(format!("the float has only {} USDC, so nothing was sent", balance.exact())))
    } else {
        Ok(())
    }
}
