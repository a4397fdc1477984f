//! The hash that chains a topic's messages.

use sha2::{Digest, Sha384};
use tab_core::{AccountId, Timestamp, TopicId};

/// A topic's running hash. Before its first message it is all zeros.
pub type RunningHash = [u8; 48];

// Nodes write the fields through Java's object serialization, whose framing is hashed with them.
const STREAM_START: &[u8] =
    b"\xac\xed\x00\x05\x75\x72\x00\x02\x5b\x42\xac\xf3\x17\xf8\x06\x08\x54\xe0\x02\x00\x00\x78\x70\x00\x00\x00\x30";
const NUMBERS_START: &[u8] = b"\x77\x4c";
const SECOND_ARRAY_START: &[u8] = b"\x75\x71\x00\x7e\x00\x00\x00\x00\x00\x30";
const VERSION: u64 = 3;

/// The running hash, version 3, after one more message.
pub fn running_hash(
    previous: &RunningHash,
    payer: AccountId,
    topic: TopicId,
    consensus: Timestamp,
    sequence: u64,
    message: &[u8],
) -> RunningHash {
    let mut hash = Sha384::new().chain_update(STREAM_START).chain_update(previous).chain_update(NUMBERS_START);
    for number in [VERSION, payer.shard, payer.realm, payer.num, topic.shard, topic.realm, topic.num, consensus.secs()]
    {
        hash.update(number.to_be_bytes());
    }
    hash.update(consensus.subsec_nanos().to_be_bytes());
    hash.update(sequence.to_be_bytes());
    hash.chain_update(SECOND_ARRAY_START).chain_update(Sha384::digest(message)).finalize().into()
}
