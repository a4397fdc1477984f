//! `tab spend`: buys from a seller.

use std::fs::{self, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail};
use tab_client::Usdc;
use tab_client::v2::{Refused, SpendOutcome, SpendReply, SpendRequest};

use crate::output;
use crate::remote::{OwnTab, Remote, new_key};

const AFTER_HELP: &str = "The tab's token is read from TAB_TOKEN. A refusal exits 0, and a fault exits 1.

Examples:
  tab spend https://seller.example/feed/25 --max 0.05
  tab spend https://seller.example/render -d @scene.json -o scene.png --key scene-17";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    #[command(flatten)]
    purchase: Purchase,
    /// For 24 hours, a repeat with this key gets the first result and pays nothing more [default: a new key]
    #[arg(long, visible_alias = "key", value_name = "KEY")]
    idempotency_key: Option<String>,
    /// If a person is asked to approve it, wait this long for their answer, up to 10m
    #[arg(long, value_name = "TIME", value_parser = crate::typed::wait)]
    wait: Option<u64>,
    /// Save the seller's body to this file
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    remote: Remote,
}

/// The request that `spend` and `quote` make of a seller.
#[derive(clap::Args)]
pub struct Purchase {
    /// The seller's URL
    url: String,
    /// The most to pay, in USDC
    #[arg(long, value_name = "AMOUNT", value_parser = Usdc::parse_typed, allow_negative_numbers = true)]
    max: Option<Usdc>,
    /// The HTTP method [default: GET, or POST with --data]
    #[arg(long, short = 'X')]
    method: Option<String>,
    /// A header for the seller; repeat it for more
    #[arg(long, short = 'H', value_name = "NAME: VALUE")]
    header: Vec<String>,
    /// The body: text, @FILE, or @- for standard input. It is sent as JSON unless a Content-Type header is given
    #[arg(long, short, value_name = "BODY", allow_hyphen_values = true)]
    data: Option<String>,
    /// What it is for, in up to 200 characters, for the purchase log
    #[arg(long, allow_hyphen_values = true)]
    note: Option<String>,
    #[command(flatten)]
    own: OwnTab,
}

impl Purchase {
    pub fn request(&self) -> Result<SpendRequest> {
        let mut request = SpendRequest::new(self.own.account()?, self.url.trim());
        (request.max, request.method, request.note) = (self.max, self.method.clone(), self.note.clone());
        for header in &self.header {
            // The value may be a secret, so no error repeats it.
            let (name, value) = header.split_once(':').context("write each header like -H 'Accept: text/csv'")?;
            if request.headers.insert(name.trim().to_ascii_lowercase(), value.trim().to_owned()).is_some() {
                bail!("the header {name} is given twice; join its values with a comma");
            }
        }
        let Some(data) = &self.data else { return Ok(request) };
        request.headers.entry("content-type".to_owned()).or_insert_with(|| "application/json".to_owned());
        let mut body = Vec::new();
        match data.strip_prefix('@') {
            Some("-") => drop(io::copy(&mut io::stdin(), &mut body).context("cannot read standard input")?),
            Some(path) => body = fs::read(path).with_context(|| format!("cannot read {path}"))?,
            None => body.extend(data.as_bytes()),
        }
        Ok(request.body(body))
    }
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let key = args.idempotency_key.map_or_else(new_key, Ok)?;
    let request = SpendRequest { wait: args.wait, ..args.purchase.request()?.idempotency_key(&key) };
    let client = args.remote.gateway.client()?;
    args.output.as_deref().map(check_writable).transpose()?;

    let key = shlex::try_quote(&key)?;
    let repeat = format!("repeat the command with --idempotency-key {key}, which cannot pay twice");
    let reply = tokio::select! {
        reply = client.spend(&request) => reply,
        Ok(()) = tokio::signal::ctrl_c() => bail!("interrupted, and the spend goes on; for its result, {repeat}"),
    };
    let reply = reply.map_err(|error| match error.may_have_paid() {
        true => anyhow!("{:#}\nIt may have paid. To find out, {repeat}", args.remote.fault(error)),
        false => args.remote.fault(error),
    })?;
    // The file comes first, since a closed pipe ends the command.
    if let Some((path, body)) = args.output.as_ref().zip(reply.bytes()) {
        fs::write(path, body).with_context(|| format!("cannot write {}; for the body, {repeat}", path.display()))?;
    }
    args.remote.show(Ok(reply), |reply| show(reply, args.output.as_deref(), &key))
}

/// Finds a bad path before any money is spent, and leaves things as they are in case none is.
fn check_writable(path: &Path) -> Result<()> {
    let checked = match OpenOptions::new().write(true).create_new(true).open(path) {
        Ok(_) => fs::remove_file(path),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            OpenOptions::new().append(true).open(path).map(drop)
        }
        Err(error) => Err(error),
    };
    checked.with_context(|| format!("cannot write {}", path.display()))
}

fn show(reply: &SpendReply, saved: Option<&Path>, key: &str) -> Result<()> {
    let answer =
        reply.status.map_or("The seller never answered".to_owned(), |code| format!("The seller answered {code}"));
    match reply.outcome() {
        SpendOutcome::Refused(refused) => return show_refusal("Refused", refused),
        SpendOutcome::Free => output::line(format_args!("No payment was asked. {answer}.")),
        SpendOutcome::Paid(paid) => output::line(format_args!(
            "Paid {}{} USDC to {} {} {}. {answer}.",
            if paid.held { "up to " } else { "" },
            paid.amount.exact(),
            paid.seller,
            // On Base the id is a nonce, which no explorer knows as a transaction.
            if paid.transaction_id.hedera().is_some() { "in transaction" } else { "by authorization" },
            paid.transaction_id
        )),
    }?;
    if let Some(reason) = &reply.seller_reason {
        output::line(output::sellers_reason(reason))?;
    }
    for (name, value) in reply.headers.iter().filter(|(name, _)| !is_routine(name)) {
        output::line(format!("< {name}: {value}").replace('\n', "\\n"))?;
    }
    if reply.truncated {
        output::line("Its body was cut short.")?;
    }
    let size = reply.bytes().unwrap_or_default().len();
    match (saved, reply.text()) {
        _ if size == 0 => Ok(()),
        (Some(path), _) => output::line(format_args!("Saved {size} bytes to {}.", path.display())),
        (None, Some(text)) => output::line(format_args!("\n{}", text.replace("\r\n", "\n").trim_end())),
        (None, None) => output::line(format_args!(
            "Its body is {size} bytes that are not text. To save it, add --idempotency-key {key} --output FILE."
        )),
    }
}

/// Whether a header is one that servers send as a matter of course. Any other may be what was bought.
fn is_routine(header: &str) -> bool {
    let names = "accept-ranges age alt-svc cache-control cf-cache-status cf-ray content-length content-security-policy \
        content-type date etag expires last-modified nel payment-response pragma referrer-policy report-to server \
        strict-transport-security vary via x-content-type-options x-frame-options x-payment-response x-powered-by";
    header.starts_with("access-control-") || names.split(' ').any(|name| name == header)
}

pub fn show_refusal(verdict: &str, Refused { rule, reason, guidance, approval, .. }: &Refused) -> Result<()> {
    let asked = output::optional(approval.as_ref().map(|asked| format!("\nApproval {} is {}.", asked.id, asked.state)));
    output::line(format_args!("{verdict}: {rule}\n{reason}\n{guidance}{asked}"))
}
