//! An agent that earns from strangers, and is trusted with more.

use anyhow::{Result, ensure};
use tab_core::Usdc;
use tab_core::words::Tier;

use super::stage::{Stage, act, say};

const PAYERS: usize = 4;
const WALLET: Usdc = Usdc::from_micro(20_000_000);
const PRICE: Usdc = Usdc::from_micro(250_000);
/// Four clean settlements reach tier B. The rest are for a machine so slow that a round spans two windows.
const MOST_ROUNDS: u32 = 10;

pub async fn play(stage: &Stage<'_>) -> Result<()> {
    let (tab, seller) = (stage.local.about.tab, &stage.local.about.seller_url);
    let mut payers = Vec::new();
    for _ in 0..PAYERS {
        let payer = stage.local.teller.account(WALLET).await?;
        // A payer that buys from nobody else would count for nothing.
        stage.buy(&payer, &format!("{seller}/feed/1")).await?;
        payers.push(payer);
    }
    stage.offer(tab, PRICE).await?;

    act("An honest agent")?;
    say(format_args!("Agent {tab} has no wallet and no history. Its Starter Tab lets it buy small things on credit."))?;
    stage.show_ceiling(tab).await?;
    stage.next_window(tab).await?;
    stage.spend(tab, seller, 25).await?;
    stage.spend(tab, seller, 100).await?;
    stage.settle(tab).await?;

    say(format_args!("It sells forecasts at {} to {PAYERS} payers that have no link to it.", PRICE.short()))?;
    let mut state = stage.client.state(tab).await?;
    for _ in 0..MOST_ROUNDS {
        stage.spend(tab, seller, 10).await?;
        stage.sell(tab, &payers).await?;
        stage.settle(tab).await?;
        let before = std::mem::replace(&mut state, stage.client.state(tab).await?);
        if before.starter && !state.starter {
            say("With its debt repaid it graduates: its allowlist binds no more. Each clean window raises its ramp.")?;
        }
        if state.tier == Tier::B {
            break;
        }
    }
    ensure!(state.ceiling > state.floor, "the ceiling did not grow in {MOST_ROUNDS} windows");

    say("Its payers' accounts are new, so their money does not count in full yet.")?;
    stage.show_payers(tab).await?;
    let (floor, ceiling) = (state.floor.short(), state.ceiling.short());
    say(format_args!(
        "Its ceiling has grown from {floor} to {ceiling}, and the purchase that was refused now passes."
    ))?;
    stage.spend(tab, seller, 100).await
}
