//! Keys and tokens, which come from the environment or from files that only their owner can read.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Deserializer};

use super::{Doing, SetupError};
use crate::store::private_file;

/// A secret comes from the file that its key names, which must have mode 0600, or else from its variable. Lines beside
/// it that start with `#` are skipped. None is logged.
#[derive(Clone, Copy, Debug)]
pub struct Secret {
    pub variable: &'static str,
    /// The setting that can name a file instead.
    pub setting: &'static str,
}

impl Secret {
    pub const FLOAT_KEY: Self = Self { variable: "TAB_FLOAT_KEY", setting: "float.key_file" };
    pub const PUBLISHER_KEY: Self = Self { variable: "TAB_PUBLISHER_KEY", setting: "publisher.key_file" };
    /// The private key of the earn leg's fee payer.
    pub const FEE_PAYER_KEY: Self = Self { variable: "TAB_FEE_PAYER_KEY", setting: "earn.key_file" };
    /// The private key of the float on Base.
    pub const EVM_KEY: Self = Self { variable: "TAB_EVM_KEY", setting: "evm.key_file" };
    pub const ADMIN_TOKEN: Self = Self { variable: "TAB_ADMIN_TOKEN", setting: "admin_token_file" };
    pub const DATABASE_PASSWORD: Self = Self { variable: "TAB_DATABASE_PASSWORD", setting: "database_password_file" };
    pub const WEBHOOK_SECRET: Self = Self { variable: "TAB_WEBHOOK_SECRET", setting: "alerts.secret_file" };
    /// The outbound proxy's URL, which may hold a password.
    pub const PROXY_URL: Self = Self { variable: "TAB_PROXY_URL", setting: "proxy.url_file" };
    pub const ALL: [Self; 8] = [
        Self::FLOAT_KEY,
        Self::PUBLISHER_KEY,
        Self::FEE_PAYER_KEY,
        Self::EVM_KEY,
        Self::ADMIN_TOKEN,
        Self::DATABASE_PASSWORD,
        Self::WEBHOOK_SECRET,
        Self::PROXY_URL,
    ];

    /// Reads it from `file` if there is one, and otherwise from the environment.
    pub fn read(self, file: Option<&Path>) -> Result<SecretString, SetupError> {
        Ok(without_comments(self.read_whole(file)?.expose_secret()).into())
    }

    /// The same, for a key or a token. A password may be empty.
    pub(super) fn read_some(self, file: Option<&Path>) -> Result<SecretString, SetupError> {
        let secret = Some(self.read(file)?).filter(|secret| !secret.expose_secret().is_empty());
        secret.ok_or_else(|| SetupError(format!("{}: it is empty", self.setting)))
    }

    /// The same, with any comment as a part of the secret.
    pub(super) fn read_whole(self, file: Option<&Path>) -> Result<SecretString, SetupError> {
        let Self { variable, setting } = self;
        match (file, std::env::var(variable)) {
            (Some(file), _) => read_private(file).doing(setting),
            (None, Ok(text)) if !trimmed(&text).is_empty() => Ok(trimmed(&text).into()),
            (None, _) => Err(SetupError(format!("set {variable}, or name a file of mode 0600 as {setting}"))),
        }
    }
}

/// A secret's text less the lines that start with `#`. A single line is the secret, whatever it starts with.
pub fn without_comments(text: &str) -> String {
    let is_comment = |line: &&str| line.trim_start().starts_with('#');
    if text.trim().lines().count() < 2 || !text.lines().any(|line| is_comment(&line)) {
        return text.to_owned();
    }
    text.lines().filter(|line| !is_comment(line)).collect::<Vec<_>>().join("\n").trim().to_owned()
}

/// Reads a setting that may hold a secret, such as a URL with a key in it.
pub(super) fn inline<'de, D: Deserializer<'de>>(from: D) -> Result<Option<SecretString>, D::Error> {
    String::deserialize(from).map(|text| Some(text.into()))
}

/// The path is not quoted in a failure to open it: a key pasted in its place would end up in a log.
fn read_private(path: &Path) -> Result<SecretString, SetupError> {
    let tilde = if path.iter().any(|part| part == "~") { " (~ is not expanded)" } else { "" };
    let file = File::open(path).doing(format_args!("cannot open the file that it names{tilde}"))?;
    #[cfg(unix)]
    {
        let mode = std::os::unix::fs::MetadataExt::mode(&file.metadata().doing(path.display())?);
        if mode & 0o077 != 0 {
            return Err(SetupError(format!(
                "others can read {0} (mode {1:o}); run `chmod 600 {0}`",
                path.display(),
                mode & 0o777
            )));
        }
    }
    let text = std::io::read_to_string(file).doing(path.display())?;
    Ok(trimmed(&text).into())
}

fn trimmed(text: &str) -> &str {
    text.trim_start_matches('\u{feff}').trim()
}

/// Replaces a private file whole and durably, so that a crash leaves the old text or the new.
pub fn replace_file(path: &Path, text: &str) -> Result<(), SetupError> {
    let write = || {
        let next = path.with_added_extension("new");
        let mut file = private_file().write(true).create(true).truncate(true).open(&next)?;
        file.write_all(text.as_bytes())?;
        file.sync_all()?;
        fs::rename(&next, path)?;
        sync_folder_of(path)
    };
    write().doing(format_args!("cannot write {}", path.display()))
}

/// Puts a file's name on the disk.
pub(super) fn sync_folder_of(path: &Path) -> std::io::Result<()> {
    if cfg!(unix) { File::open(std::path::absolute(path)?.with_file_name("."))?.sync_all() } else { Ok(()) }
}

/// Reads a secret file, first filling it from `make` if it does not exist.
pub fn read_or_create(path: &Path, make: impl FnOnce() -> String) -> Result<SecretString, SetupError> {
    if !path.try_exists().doing(path.display())? {
        replace_file(path, &format!("{}\n", make()))?;
    }
    Ok(without_comments(read_private(path).doing(path.display())?.expose_secret()).into())
}
