//! `webhook`.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use http::StatusCode;
use tab_core::host::Entropy;
use tab_guard::{Event, Webhook};
use tab_x402::system::System;
use url::Url;

use super::block_on;
use super::policy::edit;
use crate::args::WebhookAction;
use crate::config::WebhookConfig;
use crate::home::{Home, variable};
use crate::outbox::Outbox;

const SECRET: &str = "TAB_WEBHOOK_SECRET";
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 60 * 60);

pub(super) fn run(home: &Home, action: WebhookAction) -> Result<()> {
    match action {
        WebhookAction::Set { url } => set(home, url),
        WebhookAction::Test => block_on(test(home)),
        WebhookAction::Send => block_on(send(home)),
        WebhookAction::Off => off(home),
    }
}

fn set(home: &Home, url: Url) -> Result<()> {
    let mut made = None;
    edit(home, |config| {
        let known = variable(SECRET).or(config.webhook.take().map(|webhook| webhook.secret));
        let secret = known.unwrap_or_else(|| made.insert(hex::encode(System.seed())).clone());
        config.webhook = Some(WebhookConfig { url, secret });
        Ok(())
    })?;
    say!("The webhook hears of each denial, and of a budget at 80%. Try it with `{} webhook test`.", home.program)?;
    Ok(made.map_or(Ok(()), |secret| say!("Its receiver checks signatures with this secret: {secret}"))?)
}

fn off(home: &Home) -> Result<()> {
    edit(home, |config| {
        config.webhook = None;
        Ok(())
    })?;
    let waiting = home.outbox().waiting()?;
    waiting.iter().try_for_each(|file| discard(file))?;
    Ok(say!("The webhook is off. Events that were waiting, and are dropped: {}.", waiting.len())?)
}

fn configured(home: &Home) -> Result<Webhook> {
    let unset = || format!("there is no webhook; run `{} webhook set URL`", home.program);
    home.config()?.webhook.with_context(unset)?.open()
}

async fn test(home: &Home) -> Result<()> {
    let status = configured(home)?.post(&serde_json::to_string(&Event::test())?).await?;
    ensure!(status.is_success(), "the receiver answered {status}; only a 2xx counts as delivered");
    Ok(say!("The receiver answered {status}.")?)
}

async fn send(home: &Home) -> Result<()> {
    let (outbox, mut pause) = (home.outbox(), Duration::from_secs(1));
    while !outbox.waiting()?.is_empty() {
        let Some(_sending) = outbox.try_lock()? else { return Ok(say!("Another process is sending the events.")?) };
        // The config is read for each round, so a corrected URL gets what is waiting.
        while !send_round(&outbox, &configured(home)?).await? {
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }
    Ok(say!("No event is waiting.")?)
}

/// Tries the events in order, and says whether all of them went.
async fn send_round(outbox: &Outbox, webhook: &Webhook) -> Result<bool> {
    let mut all_went = true;
    for file in outbox.waiting()? {
        if fs::metadata(&file)?.modified()?.elapsed().is_ok_and(|age| age > LONGEST_WAIT) {
            warn!("{} could not be delivered in 24 hours, and is dropped.", file.display());
            discard(&file)?;
            continue;
        }
        match webhook.post(&fs::read_to_string(&file)?).await {
            Ok(status) if status.is_success() => discard(&file)?,
            Ok(status) => {
                warn!("The receiver answered {status}. It will be tried again.");
                all_went = false;
                // A receiver that rejects one event may still take the next. One that is busy or broken will not.
                if !status.is_client_error() || status == StatusCode::TOO_MANY_REQUESTS {
                    break;
                }
            }
            Err(error) => {
                warn!("The receiver cannot be reached, and will be tried again: {error}");
                return Ok(false);
            }
        }
    }
    Ok(all_went)
}

/// `webhook off` and a sender may both go for one file.
fn discard(file: &Path) -> Result<()> {
    match fs::remove_file(file) {
        Err(error) if file.exists() => Err(error).with_context(|| format!("cannot remove {}", file.display())),
        _ => Ok(()),
    }
}
