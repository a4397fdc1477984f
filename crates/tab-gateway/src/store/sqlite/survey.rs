//! Looking at a database file, and leaving it and its folder as they were.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::Path;

use rusqlite::{Connection, OpenFlags};
use url::Url;

use super::backup::check_no_stale_log;
use super::schema::{self, BACKUP_ID};
use crate::store::survey::{Place, SETTINGS, Survey, has_all};
use crate::store::{RESTORED, StoreError, StoreResult};

pub(super) fn survey(path: &Path, places: &[Place]) -> StoreResult<Option<Survey>> {
    // SQLite keeps its log beside the file itself, and not beside a link to it.
    let file = path.canonicalize().or_else(|_| std::path::absolute(path)).map_err(|error| unwritable(path, &error))?;
    let [log, index] = ["wal", "shm"].map(|end| format!("{}-{end}", file.display()));
    // These are closed before SQLite opens them, since any close drops this process's locks.
    for part in [&file, Path::new(&log), Path::new(&index)].into_iter().filter(|part| part.exists()) {
        OpenOptions::new().read(true).append(true).open(part).map_err(|error| unwritable(part, &error))?;
    }
    // A file with no name shows that the folder takes new ones and has room, and leaves nothing in it.
    let folder = file.with_file_name("");
    let scratch = tempfile::tempfile_in(&folder).and_then(|mut scratch| scratch.write_all(&[0; 4096]));
    scratch.map_err(|error| unwritable(&folder, &error.kind().into()))?;
    if !file.exists() {
        return Ok(None);
    }
    check_no_stale_log(&file)?;
    // Without a log nobody has it open, and even a reader would leave one behind unless it is told so.
    let url = Url::from_file_path(&file).map_err(|()| StoreError("its path cannot be read".to_owned()))?;
    let url = format!("{url}?immutable={}", u8::from(!Path::new(&log).exists()));
    read(&Connection::open_with_flags(url, OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI)?, places)
}

fn unwritable(path: &Path, error: &io::Error) -> StoreError {
    StoreError(format!("cannot write to {}: {error}", path.display()))
}

fn read(db: &Connection, places: &[Place]) -> StoreResult<Option<Survey>> {
    let (version, pending) = schema::pending(db)?;
    if version == 0 {
        return Ok(None);
    }
    let settings: Result<_, _> = db.prepare(SETTINGS)?.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?.collect();
    let has_places = db.query_row(&has_all(places), [], |row| row.get(0))?;
    let mut survey = Survey { is_older: !pending.is_empty(), has_places, settings: settings? };
    if schema::application(db)? == BACKUP_ID {
        survey.settings.insert(RESTORED.to_owned(), "true".to_owned());
    }
    Ok(Some(survey))
}
