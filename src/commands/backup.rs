//! `tab backup`: a consistent copy of a gateway's database.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use tab_gateway::setup::{Config, Database};

use crate::output;

/// The gateway can go on running. The copy has no key in it, but it has sellers' replies. PostgreSQL needs pg_dump.
#[derive(clap::Args)]
pub struct Args {
    /// The file to write, which must not exist
    file: PathBuf,
    /// The gateway's config file
    #[arg(long, value_name = "FILE", default_value = "gateway.toml")]
    config: PathBuf,
}

pub async fn run(Args { file, config }: Args) -> Result<ExitCode> {
    let config = Config::load(&config)?;
    config.back_up(&file)?;
    let file = output::quoted(&file)?;
    output::line(format_args!("Saved {file}. To restore it, stop every gateway, and then:"))?;
    output::line(match &config.database {
        Database::Sqlite(path) => restoring(&file, path)?,
        Database::Postgres(_) => {
            format!("psql --single-transaction -v ON_ERROR_STOP=1 -f {file} URL_OF_AN_EMPTY_DATABASE")
        }
    })?;
    Ok(ExitCode::SUCCESS)
}

/// It keeps the files that it replaces, which may be the only record of later payments. A shell can ignore `set -e`.
fn restoring(copy: &str, database: &Path) -> Result<String> {
    let (db, aside) = (output::quoted(database)?, output::quoted(&database.with_file_name("damaged-XXXXXX"))?);
    let prepare = format!("ls -- {copy} >/dev/null && d=$(mktemp -d -- {aside}) || exit");
    let keep = format!(r#"for f in {db} {db}-wal {db}-shm; do [ ! -e "$f" ] || mv -- "$f" "$d" || exit; done"#);
    Ok(format!("({prepare}; {keep}; cp -- {copy} {db})"))
}
