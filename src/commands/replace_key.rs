//! `tab replace-key`: gives the float on Hedera a new key.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use tab_gateway::setup::Config;

use crate::output;

/// Stop every gateway first: the old key stops working at once. The account, its money and the books stay as they are.
#[derive(clap::Args)]
pub struct Args {
    /// The gateway's config file
    #[arg(long, value_name = "FILE", default_value = "gateway.toml")]
    config: PathBuf,
    /// Go ahead although a gateway is running, as when the key was stolen. Its payments on Hedera fail until it restarts
    #[arg(long)]
    now: bool,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let config = Config::load(&args.config)?;
    config.on_hedera()?;
    ensure!(
        args.now || !config.is_in_use().await?,
        "a gateway is running, and the old key would stop working under it; stop it, or pass --now"
    );
    let new = config.replace_float_key(&args.config.with_file_name("float.key")).await?;
    let (account, file) = (new.account, new.file.display());
    output::line(format_args!("The float {account} has a new key, in {file}. Keep a copy of it."))?;
    match new.old {
        Some(old) => output::line(format_args!(
            "Give it to each gateway, and start them again. Once one has paid, delete the old key, {}.",
            old.display()
        )),
        None => output::line(
            "Put it in each gateway's TAB_FLOAT_KEY, or name the file as float.key_file, and start them again.",
        ),
    }?;
    Ok(ExitCode::SUCCESS)
}
