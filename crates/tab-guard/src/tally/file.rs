//! A tally on disk, whose cost does not grow with its length.
//!
//! The file is one header page, then rows of a fixed size in order of time. The header holds the number
//! of rows and a running sum for each window in use. It is written last and in one piece, so a process
//! that dies midway leaves the earlier tally. Header and rows carry checksums.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tab_core::Usdc;

use super::{Tally, has_expired, narrow};
use crate::{Error, Result};

const MAGIC: &str = "tab-tally";
const VERSION: u32 = 1;
const PAGE: usize = 4096;
const ROW: usize = 40;
/// As many running sums as the header has room for. A further one is worked out again from the rows.
const MOST_SUMS: usize = 16;

/// `N` is what the owner keeps in the header.
pub(crate) struct FileTally<N> {
    file: File,
    path: PathBuf,
    header: Header<N>,
    /// Rows that the header counts and the file does not yet hold.
    unwritten: Vec<u8>,
}

#[derive(Default, Serialize, Deserialize)]
struct Header<N> {
    rows: u64,
    newest: u64,
    sums: Vec<Sum>,
    note: N,
}

/// An agent's rows from `first` on, which were those in the window at time `at`.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Sum {
    agent: u64,
    window: u64,
    at: u64,
    first: u64,
    total: i128,
}

#[derive(Clone, Copy)]
struct Row {
    at: u64,
    agent: u64,
    amount: i64,
    seq: u64,
}

fn checksum(bytes: &[u8]) -> u64 {
    Sha256::digest(bytes).iter().take(8).fold(0, |sum, byte| sum << 8 | u64::from(*byte))
}

impl Row {
    fn encode(self) -> Vec<u8> {
        let mut bytes = [self.at, self.agent, self.amount.cast_unsigned(), self.seq].map(u64::to_le_bytes).concat();
        bytes.extend(checksum(&bytes).to_le_bytes());
        bytes
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let ([at, agent, amount, seq, check], []) = bytes.as_chunks::<8>() else { return None };
        let [at, agent, amount, seq, check] = [at, agent, amount, seq, check].map(|word| u64::from_le_bytes(*word));
        (check == checksum(bytes.get(..ROW - 8)?)).then_some(Self { at, agent, amount: amount.cast_signed(), seq })
    }
}

fn offset(row: u64) -> u64 {
    row.saturating_mul(ROW as u64).saturating_add(PAGE as u64)
}

impl<N: Default + Serialize + DeserializeOwned> FileTally<N> {
    /// An empty tally over `file`, until [`Self::load`] reads what it holds. The caller holds the lock.
    pub(crate) fn over(file: File, path: &Path) -> Self {
        Self { file, path: path.to_owned(), header: Header::default(), unwritten: Vec::new() }
    }

    pub(crate) fn is_blank(&self) -> Result<bool> {
        Ok(self.length()? == 0)
    }

    pub(crate) fn load(&mut self) -> Result<()> {
        let (length, mut page) = (self.length()?, [0; PAGE]);
        if length < PAGE as u64 {
            return Err(self.damaged());
        }
        self.file.read_exact_at(&mut page, 0).map_err(Error::at(&self.path))?;
        let text = str::from_utf8(page.trim_ascii_end()).map_err(|_| self.damaged())?;
        let (body, _) = text
            .rsplit_once(' ')
            .filter(|(body, check)| check.parse() == Ok(checksum(body.as_bytes())))
            .ok_or_else(|| self.damaged())?;
        let Some(json) = body.strip_prefix(&format!("{MAGIC} {VERSION} ")) else {
            return Err(Error::other(format!("{} was written by a newer Tab; upgrade this one", self.path.display())));
        };
        let header = serde_json::from_str::<Header<N>>(json).ok().filter(|header| offset(header.rows) <= length);
        self.header = header.ok_or_else(|| self.damaged())?;
        Ok(())
    }

    /// Empties it. Until it is saved the file has no header, so a half-built one is never trusted.
    pub(crate) fn clear(&mut self) -> Result<()> {
        (self.header, self.unwritten) = (Header::default(), Vec::new());
        self.file.set_len(0).map_err(Error::at(&self.path))
    }

    pub(crate) fn note(&mut self) -> &mut N {
        &mut self.header.note
    }

    pub(crate) fn save(&mut self) -> Result<()> {
        self.write_rows()?;
        let body = format!("{MAGIC} {VERSION} {}", serde_json::to_string(&self.header).map_err(Error::other)?);
        let mut page = format!("{body} {}", checksum(body.as_bytes())).into_bytes();
        page.resize(PAGE, b' ');
        self.file.write_all_at(&page, 0).map_err(Error::at(&self.path))
    }

    /// Saves it so that it outlives a power cut: the rows reach the disk before the header that counts them.
    pub(crate) fn save_durably(&mut self) -> Result<()> {
        self.write_rows()?;
        self.sync()?;
        self.save()?;
        self.sync()
    }

    /// Adds every row of another tally.
    pub(crate) fn copy<M: Default + Serialize + DeserializeOwned>(&mut self, from: &mut FileTally<M>) -> Result<()> {
        let mut next = 0;
        while next < from.header.rows {
            for row in from.read(next..from.header.rows.min(next + 1024))? {
                self.push(row)?;
                next += 1;
            }
        }
        Ok(())
    }

    fn length(&self) -> Result<u64> {
        Ok(self.file.metadata().map_err(Error::at(&self.path))?.len())
    }

    fn sync(&self) -> Result<()> {
        self.file.sync_data().map_err(Error::at(&self.path))
    }

    fn damaged(&self) -> Error {
        Error::DamagedLedger { path: self.path.clone() }
    }

    fn push(&mut self, row: Row) -> Result<()> {
        self.header.newest = self.header.newest.max(row.at);
        self.header.rows += 1;
        self.adjust(row.agent, self.header.rows - 1, row.amount);
        self.unwritten.extend(Row { at: self.header.newest, ..row }.encode());
        if self.unwritten.len() > 1 << 16 { self.write_rows() } else { Ok(()) }
    }

    fn adjust(&mut self, agent: u64, row: u64, by: i64) {
        for sum in self.header.sums.iter_mut().filter(|sum| sum.agent == agent && sum.first <= row) {
            sum.total += i128::from(by);
        }
    }

    fn write_rows(&mut self) -> Result<()> {
        let start = offset(self.header.rows) - self.unwritten.len() as u64;
        self.file.write_all_at(&self.unwritten, start).map_err(Error::at(&self.path))?;
        self.unwritten.clear();
        Ok(())
    }

    fn read(&mut self, rows: Range<u64>) -> Result<Vec<Row>> {
        self.write_rows()?;
        let mut bytes = vec![0; rows.clone().count() * ROW];
        self.file.read_exact_at(&mut bytes, offset(rows.start)).map_err(Error::at(&self.path))?;
        bytes.chunks(ROW).map(Row::decode).collect::<Option<_>>().ok_or_else(|| self.damaged())
    }

    /// Visits rows from the newest back, and returns the first for which `stop` holds.
    fn walk_back(&mut self, mut stop: impl FnMut(&Row) -> bool) -> Result<Option<(u64, Row)>> {
        let (mut end, mut batch) = (self.header.rows, 4);
        while end > 0 {
            for row in self.read(end.saturating_sub(batch)..end)?.into_iter().rev() {
                end -= 1;
                if stop(&row) {
                    return Ok(Some((end, row)));
                }
            }
            batch = (batch * 4).min(1024);
        }
        Ok(None)
    }

    fn sum_afresh(&mut self, agent: u64, now: u64, window: u64) -> Result<Sum> {
        let mut total = 0;
        let expired = self.walk_back(|row| {
            let expired = has_expired(row.at, now, window);
            total += if !expired && row.agent == agent { i128::from(row.amount) } else { 0 };
            expired
        })?;
        Ok(Sum { agent, window, at: now, first: expired.map_or(0, |(index, _)| index + 1), total })
    }

    fn advance(&mut self, mut sum: Sum, now: u64) -> Result<Sum> {
        let mut batch = 4;
        while sum.first < self.header.rows {
            for row in self.read(sum.first..self.header.rows.min(sum.first + batch))? {
                if !has_expired(row.at, now, sum.window) {
                    return Ok(Sum { at: now, ..sum });
                }
                sum.total -= if row.agent == sum.agent { i128::from(row.amount) } else { 0 };
                sum.first += 1;
            }
            batch = (batch * 4).min(1024);
        }
        Ok(Sum { at: now, total: 0, ..sum })
    }
}

impl<N: Default + Serialize + DeserializeOwned> Tally for FileTally<N> {
    fn spent(&mut self, agent: &str, now: u64, window: u64) -> Result<Usdc> {
        let agent = checksum(agent.as_bytes());
        let kept = self.header.sums.extract_if(.., |sum| (sum.agent, sum.window) == (agent, window)).next();
        // After the clock goes back, rows that had expired count again.
        let sum = match kept.filter(|sum| sum.at <= now) {
            Some(sum) => self.advance(sum, now)?,
            None => self.sum_afresh(agent, now, window)?,
        };
        self.header.sums.insert(0, sum);
        self.header.sums.truncate(MOST_SUMS);
        if sum.total < 0 { Err(self.damaged()) } else { Ok(narrow(sum.total)) }
    }

    fn add(&mut self, agent: &str, amount: Usdc, now: u64, seq: u64) -> Result<()> {
        self.push(Row { at: now, agent: checksum(agent.as_bytes()), amount: amount.micro(), seq })
    }

    fn remove(&mut self, agent: &str, amount: Usdc, seq: Option<u64>) -> Result<bool> {
        let agent = checksum(agent.as_bytes());
        let same = |row: &Row| (row.agent, row.amount) == (agent, amount.micro()) && seq.is_none_or(|s| s == row.seq);
        let found = self.walk_back(|row| same(row) || seq.is_some_and(|seq| row.seq < seq))?;
        let Some((index, row)) = found.filter(|(_, row)| same(row)) else { return Ok(false) };

        // A saved sum must never disagree with a row, so the sums leave the disk while the row changes.
        let sums = std::mem::take(&mut self.header.sums);
        if !sums.is_empty() {
            self.save()?;
        }
        self.file.write_all_at(&Row { amount: 0, ..row }.encode(), offset(index)).map_err(Error::at(&self.path))?;
        if !sums.is_empty() {
            self.sync()?;
        }
        self.header.sums = sums;
        self.adjust(agent, index, -row.amount);
        Ok(true)
    }
}
