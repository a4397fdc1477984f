//! `fetch`: the governed signer, from a shell.

use std::io::{IsTerminal, Write};
use std::sync::Arc;

use anyhow::{Context, Result};
use http::header::CONTENT_TYPE;
use http::{HeaderName, HeaderValue, Method};
use tab_guard::{FetchError, Fetched, GovernedSigner, KeeperHubSigner, LocalPayer, Payer, Request, format_usd};

use super::keys::{self, EVM_KEY, HEDERA_KEY};
use crate::args::Fetch;
use crate::config::Config;
use crate::home::{Home, in_user_home, variable};
use crate::link::keeperhub_api;

const REFUSED: u8 = 2;

pub(super) async fn run(home: &Home, args: Fetch) -> Result<u8> {
    let (config, request) = (home.config()?, request(args)?);
    let mut payers = payers(home, &config).await?.into_iter();
    let none = || format!("there is no way to pay; set {EVM_KEY}, or see `{} fetch --help`", home.program);
    let signer = GovernedSigner::new(home.guard(&config)?, payers.next().with_context(none)?)?;
    match payers.fold(signer, GovernedSigner::with_payer).fetch(request).await {
        Ok(fetched) => show(&fetched),
        Err(FetchError::Refused(refusal)) => {
            warn!("{refusal}");
            Ok(REFUSED)
        }
        Err(error) => Err(error.into()),
    }
}

fn request(args: Fetch) -> Result<Request> {
    let mut request = Request::get(args.url);
    for header in &args.headers {
        let (name, value) = header.split_once(':').context("a header is written `Name: value`")?;
        let malformed = || format!("the header {name:?} is malformed");
        let name: HeaderName = name.trim().parse().with_context(malformed)?;
        request.headers.append(name, value.trim().parse().with_context(malformed)?);
    }
    if let Some(data) = args.data {
        request.method = Method::POST;
        request.headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
        request.body = match data.strip_prefix('@') {
            Some(path) => std::fs::read(path).with_context(|| format!("cannot read {path}"))?.into(),
            None => data.into(),
        };
    }
    request.method = args.method.unwrap_or(request.method);
    Ok(request)
}

async fn payers(home: &Home, config: &Config) -> Result<Vec<Arc<dyn Payer>>> {
    let mut payers: Vec<Arc<dyn Payer>> = Vec::new();
    if let Some(key) = variable(EVM_KEY) {
        payers.push(Arc::new(LocalPayer::evm(&key).context(EVM_KEY)?));
    }
    if variable(HEDERA_KEY).is_some() {
        let (network, mirror) = keys::hedera_network()?;
        payers.push(Arc::new(keys::hedera_on(network, mirror).await?.payer()?));
    }
    let wallet = in_user_home(".keeperhub/wallet.json")?;
    if wallet.exists() {
        payers.push(Arc::new(KeeperHubSigner::from_file(&wallet, keeperhub_api(home, config)?)?));
    }
    Ok(payers)
}

fn show(Fetched { response, payment, .. }: &Fetched) -> Result<u8> {
    let whole = response.status.is_success() && response.cut.is_none();
    if let Some((amount, payee)) = payment.as_ref().and_then(|paid| paid.amount.as_ref().zip(paid.pay_to.as_ref())) {
        let after = if whole { "" } else { " It stays counted, since the seller can still take it." };
        warn!("Signed a payment of {} to {payee}.{after}", format_usd(amount));
    }
    if !whole {
        let cut = if response.cut.is_some() { ", and its body is incomplete" } else { "" };
        warn!("The server answered {}{cut}.", response.status);
    }
    let mut stdout = std::io::stdout();
    if stdout.is_terminal() {
        say!("{}", String::from_utf8_lossy(&response.body).trim_end())?;
    } else {
        stdout.write_all(&response.body).and_then(|()| stdout.flush())?;
    }
    Ok(u8::from(!whole))
}
