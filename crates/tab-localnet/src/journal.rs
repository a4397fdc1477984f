//! The ledger on disk: every transaction that a node took, from which the state follows.
//!
//! The file is a [`Header`] and then [`Entry`]s, each a length-delimited protobuf message. It is written before a node
//! answers, and never synced: it outlives a killed process, and is not meant to outlive a power cut.

use std::fs::{File, TryLockError};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use bytes::{Buf, Bytes};
use prost::Message;
use tab_core::Timestamp;
use tab_hedera::{MAX_TRANSACTION_BYTES, PublicKey};

use crate::ledger::{Ledger, Parsed, Taken, prices};

const VERSION: u32 = 1;
const LONGEST_ENTRY: usize = MAX_TRANSACTION_BYTES + 64;

/// Why a ledger cannot be opened.
#[derive(Debug, thiserror::Error)]
#[error("cannot open the local ledger {path}: {why}")]
pub struct JournalError {
    path: PathBuf,
    why: String,
}

#[derive(Message)]
struct Header {
    #[prost(uint32, tag = "1")]
    version: u32,
    #[prost(uint64, tag = "2")]
    genesis: u64,
    #[prost(bytes = "vec", tag = "3")]
    faucet_key: Vec<u8>,
}

#[derive(Message)]
struct Entry {
    #[prost(uint64, tag = "1")]
    due: u64,
    #[prost(bool, tag = "2")]
    throttled: bool,
    #[prost(bytes = "bytes", tag = "3")]
    transaction: Bytes,
    #[prost(int64, tag = "4")]
    usdc_fee: i64,
    /// Prices change, and a replay must leave the same balances.
    #[prost(int64, optional, tag = "5")]
    fee: Option<i64>,
}

pub(crate) struct Journal {
    file: File,
    length: u64,
}

impl Journal {
    /// Opens or creates the file, keeps other processes out of it, and replays it.
    pub(crate) fn open(path: &Path, now: Timestamp, faucet: PublicKey) -> Result<(Self, Ledger), JournalError> {
        Self::replay(path, now, faucet).map_err(|why| JournalError { path: path.to_owned(), why: why.to_string() })
    }

    fn replay(path: &Path, now: Timestamp, faucet: PublicKey) -> Result<(Self, Ledger), Box<dyn std::error::Error>> {
        let mut file = File::options().read(true).append(true).create(true).open(path)?;
        file.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => "another process is using it; stop that one, or use another folder".to_owned(),
            TryLockError::Error(error) => error.to_string(),
        })?;
        let mut contents = Vec::new();
        if file.read_to_end(&mut contents)? == 0 {
            let header = Header { version: VERSION, genesis: now.as_nanos(), faucet_key: faucet.as_bytes().to_vec() };
            contents = header.encode_length_delimited_to_vec();
            file.write_all(&contents)?;
        }
        let (size, mut rest) = (contents.len(), Bytes::from(contents));
        let header = Header::decode(frame(&mut rest).ok_or("it is not a ledger")?)?;
        if header.version != VERSION {
            return Err(format!("its format is version {}, and this Tab reads {VERSION}", header.version).into());
        }
        if header.faucet_key != faucet.as_bytes() {
            return Err("it was made with another faucet key".into());
        }

        let mut ledger = Ledger::new(Timestamp::from_nanos(header.genesis), faucet);
        while let Some(entry) = frame(&mut rest) {
            let Entry { due, throttled, transaction, usdc_fee, fee } = Entry::decode(entry)?;
            let mut transaction =
                Parsed::decode(transaction).map_err(|status| format!("an entry is damaged: {status}"))?;
            transaction.fee = fee.unwrap_or_else(|| prices::flat(&transaction.data));
            ledger.take(Taken { transaction, due: Timestamp::from_nanos(due), throttled, usdc_fee });
        }
        // What is left is a write that was cut short, which no node answered for.
        let length = (size - rest.len()) as u64;
        if prost::decode_length_delimiter(rest.clone()).unwrap_or(rest.len()) > LONGEST_ENTRY {
            return Err(format!("it is damaged at byte {length}").into());
        }
        file.set_len(length)?;
        Ok((Self { file, length }, ledger))
    }

    pub(crate) fn append(&mut self, taken: &Taken, transaction: Bytes) -> std::io::Result<()> {
        let (Taken { due, throttled, usdc_fee, .. }, fee) = (taken, Some(taken.transaction.fee));
        let entry = Entry { due: due.as_nanos(), throttled: *throttled, transaction, usdc_fee: *usdc_fee, fee };
        let entry = entry.encode_length_delimited_to_vec();
        self.file.write_all(&entry).inspect_err(|_| drop(self.file.set_len(self.length)))?;
        self.length += entry.len() as u64;
        Ok(())
    }
}

/// Takes the next message, if it is whole.
fn frame(rest: &mut Bytes) -> Option<Bytes> {
    let mut after = rest.clone();
    let length = prost::decode_length_delimiter(&mut after).ok().filter(|length| *length <= after.remaining())?;
    let message = after.split_to(length);
    *rest = after;
    Some(message)
}
