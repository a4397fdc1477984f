//! The `database` of `gateway.toml`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use secrecy::ExposeSecret;
use serde::Deserialize;
use tab_postgres::Server;
use tempfile::NamedTempFile;

use super::secrets::sync_folder_of;
use super::{Doing, Secret, SetupError};
use crate::store::survey::{Place, Survey};
use crate::store::{PostgresStore, SqliteStore, Store};

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub enum Database {
    /// A SQLite file, for one machine.
    Sqlite(PathBuf),
    /// A PostgreSQL database, for any number.
    Postgres(Box<Server>),
}

impl Default for Database {
    fn default() -> Self {
        Self::Sqlite("gateway.db".into())
    }
}

impl TryFrom<String> for Database {
    type Error = SetupError;

    /// A mistyped URL is never taken for a path: that would start an empty database, and put a password in its name.
    fn try_from(text: String) -> Result<Self, SetupError> {
        let text = text.trim();
        let is_url = text.get(2..).is_some_and(|past_a_drive_letter| past_a_drive_letter.contains([':', '=']));
        match text {
            "" => Err(SetupError("database is a SQLite file's path, or a postgres:// URL".to_owned())),
            _ if is_url => Ok(Self::Postgres(Box::new(text.parse().doing("database")?))),
            path => Ok(Self::Sqlite(path.into())),
        }
    }
}

impl Database {
    pub(super) fn files_mut(&mut self) -> Vec<&mut PathBuf> {
        match self {
            Self::Sqlite(path) => vec![path],
            Self::Postgres(server) => server.files_mut().collect(),
        }
    }

    /// A password in `password_file` or in the environment is used in place of the URL's.
    fn with_password(&self, password_file: Option<&Path>) -> Result<Self, SetupError> {
        let mut database = self.clone();
        if let Self::Postgres(server) = &mut database {
            match Secret::DATABASE_PASSWORD.read(password_file) {
                Ok(password) => server.set_password(password.expose_secret()),
                Err(unreadable) if password_file.is_some() => return Err(unreadable),
                Err(_unset) => {}
            }
        }
        Ok(database)
    }

    pub(super) async fn open(&self, password_file: Option<&Path>) -> Result<Arc<dyn Store>, SetupError> {
        match self.with_password(password_file)? {
            Self::Sqlite(path) => Ok(Arc::new(SqliteStore::open(&path).doing("database")?)),
            Self::Postgres(server) => Ok(Arc::new(PostgresStore::open(&server).await.doing("database")?)),
        }
    }

    /// What [`open`](Self::open) would find. It changes nothing.
    pub(super) async fn survey(
        &self,
        password_file: Option<&Path>,
        places: &[Place],
    ) -> Result<Option<Survey>, SetupError> {
        match self.with_password(password_file)? {
            Self::Sqlite(path) => {
                SqliteStore::survey(&path, places).doing(format_args!("cannot use {}", path.display()))
            }
            Self::Postgres(server) => {
                PostgresStore::survey(&server, places).await.doing("cannot use the PostgreSQL database")
            }
        }
    }

    /// The copy has its name only once it is whole and on the disk. It holds secrets, so only its owner can read it.
    pub(super) fn back_up(&self, password_file: Option<&Path>, file: &Path) -> Result<(), SetupError> {
        if file.exists() {
            return Err(SetupError(format!("{} exists already; name a new file", file.display())));
        }
        let writing = format!("cannot write {}", file.display());
        let folder = std::path::absolute(file).doing(&writing)?.with_file_name("");
        let copy = NamedTempFile::new_in(&folder).doing(&writing)?;
        match self.with_password(password_file)? {
            Self::Sqlite(path) => SqliteStore::back_up(&path, copy.path()).doing("cannot copy the database")?,
            Self::Postgres(server) => {
                PostgresStore::back_up(&server, copy.reopen().doing(&writing)?).doing("cannot copy the database")?;
            }
        }
        copy.as_file().sync_all().doing(&writing)?;
        copy.persist_noclobber(file).doing(&writing)?;
        sync_folder_of(file).doing(&writing)
    }
}
