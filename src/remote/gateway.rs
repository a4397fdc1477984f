//! Where the gateway is, and which token a command sends it.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use secrecy::ExposeSecret;
use tab_client::v2::Client;
use tab_gateway::setup::Config;

use crate::output;

/// Where `tab dev` and `tab serve` listen unless they are told otherwise.
const DEFAULT_URL: &str = "http://127.0.0.1:8402";
const CONFIG: &str = "gateway.toml";

/// A variable that is set to nothing is not set.
pub fn given(text: Option<&str>) -> Option<&str> {
    text.map(str::trim).filter(|text| !text.is_empty())
}

/// Tokens have no flag, since other users of a machine can read a command's arguments.
fn secret(variable: &str) -> Result<Option<String>> {
    let text = std::env::var(variable).unwrap_or_default();
    let token = given(Some(text.trim_start_matches('\u{feff}'))).map(tab_gateway::setup::without_comments);
    let is_plain = token.iter().flat_map(|token| token.chars()).all(|c| c.is_ascii_graphic());
    ensure!(is_plain, "{variable} has a space or a character that no token has");
    Ok(token)
}

/// The config in this folder, if there is one.
pub fn folder_config() -> Result<Option<Config>> {
    Ok(Path::new(CONFIG).exists().then(|| Config::load(Path::new(CONFIG))).transpose()?)
}

/// Where a config's gateway is, if that is this machine. A file that lies in a folder must not send tokens elsewhere.
fn local_url(Config { listen, .. }: &Config) -> Option<String> {
    let address =
        if listen.ip().is_unspecified() { SocketAddr::new(Ipv4Addr::LOCALHOST.into(), listen.port()) } else { *listen };
    (address.ip().is_loopback() && address.port() != 0).then(|| format!("http://{address}"))
}

#[derive(clap::Args)]
pub struct Gateway {
    /// The gateway [default: that of gateway.toml in this folder, or http://127.0.0.1:8402]
    #[arg(long, env = "TAB_GATEWAY_URL", value_name = "URL", hide_env_values = true, global = true)]
    gateway: Option<String>,
}

impl Gateway {
    pub fn url(&self) -> String {
        let named = given(self.gateway.as_deref()).map(|url| url.trim_end_matches('/').to_owned());
        named.or_else(|| local_url(&folder_config().ok()??)).unwrap_or(DEFAULT_URL.to_owned())
    }

    /// A client with the tab's token, `TAB_TOKEN`.
    pub fn client(&self) -> Result<Client> {
        self.with_token(&secret("TAB_TOKEN")?.unwrap_or_default())
    }

    /// A client for reads, which sees all that the tokens at hand can. An agent may be kept from the admin's files.
    pub fn reader(&self) -> Result<Client> {
        let token = self.operators_token().unwrap_or_else(|fault| {
            output::note(format_args!("warning: going on without the admin token: {fault:#}"));
            None
        });
        token.map_or_else(|| self.client(), |token| self.with_token(&token))
    }

    /// A client for the operator's routes.
    pub fn operator(&self) -> Result<Client> {
        let advice = "set TAB_ADMIN_TOKEN to the admin token or an operator's, or run this in the gateway's folder";
        self.with_token(&self.operators_token()?.context(advice)?)
    }

    /// The token in this folder goes only to this folder's gateway.
    fn operators_token(&self) -> Result<Option<String>> {
        if let Some(token) = secret("TAB_ADMIN_TOKEN")? {
            return Ok(Some(token));
        }
        let config = folder_config()?
            .filter(|config| config.admin_token_file.is_some() && local_url(config) == Some(self.url()));
        config.map(|config| Ok(config.admin_token()?.expose_secret().to_owned())).transpose()
    }

    fn with_token(&self, token: &str) -> Result<Client> {
        Ok(Client::new(&self.url()).context("--gateway or TAB_GATEWAY_URL")?.with_token(token))
    }
}
