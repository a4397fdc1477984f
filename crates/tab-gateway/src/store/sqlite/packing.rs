//! Holds and debits on disk, in about a third of their text's bytes. They are most of a database.
//!
//! The first byte is the format's version. After it a byte below 128 is itself, one from 128 to 191 is followed by
//! 1 to 64 bytes that stand for their lower-case hex, and any other is a place in [`PHRASES`].

use rusqlite::Connection;
use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::types::ValueRef;

const VERSION: u8 = 1;
const FIRST_HEX: u8 = 128;
const FIRST_PHRASE: u8 = 192;
const LONGEST_HEX: usize = (FIRST_PHRASE - FIRST_HEX) as usize;

/// Part of the format, so one is only ever added at the end. The first that fits is taken.
const PHRASES: [&str; 28] = [
    r#"{"v":1,"t":"hold","hold":""#,
    r#"{"v":2,"t":"hold","hold":""#,
    r#"{"v":1,"t":"debit","cp":"0"#,
    r#"{"v":2,"t":"debit","cp":"0"#,
    r#"","cp":"0"#,
    r#"","amt":"0."#,
    r#"","amt":"-0."#,
    r#"","amt":""#,
    r#"","exp":""#,
    r#"","hold":""#,
    r#"","req":""#,
    r#"","pay":"0"#,
    r#"","tx":"0"#,
    r#"","net":"eip155:8453"#,
    r#"","vouched":"host"#,
    r#"","vouched":""#,
    r#"","tab":"0.0."#,
    r#"","tab":""#,
    r#"","w":"#,
    r#","tok":"0.0.456858"#,
    r#","tok":"0.0.429274"#,
    r#","tok":"0x833589fcd6edb6e08f4c7c32d4f71b54bda02913"#,
    r#","tok":"0x036cbd53842c5426634e7929541ec2318f3dcf7e"#,
    r#"","ts":""#,
    r#"","i":"#,
    r#"{"v":"#,
    r#"":""#,
    r#"",""#,
];

/// `None` unless the text is ASCII, as holds and debits are.
pub(super) fn pack(json: &str) -> Option<Vec<u8>> {
    let (mut rest, mut packed) = (json.is_ascii().then_some(json.as_bytes())?, Vec::with_capacity(json.len()));
    packed.push(VERSION);
    while let Some(&first) = rest.first() {
        let is_hex = |byte: &&u8| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
        let pairs = rest.iter().take(2 * LONGEST_HEX).take_while(is_hex).count() / 2;
        let phrase = || (FIRST_PHRASE..).zip(PHRASES).find(|(_, phrase)| rest.starts_with(phrase.as_bytes()));
        let taken = if pairs > 1 {
            packed.push(FIRST_HEX + u8::try_from(pairs - 1).ok()?);
            packed.extend(const_hex::decode(rest.get(..2 * pairs)?).ok()?);
            2 * pairs
        } else if let Some((code, phrase)) = b"{\",".contains(&first).then(phrase).flatten() {
            packed.push(code);
            phrase.len()
        } else {
            packed.push(first);
            1
        };
        rest = rest.get(taken..)?;
    }
    Some(packed)
}

fn unpack(packed: &[u8]) -> Option<String> {
    let (mut rest, mut json) = (packed.strip_prefix(&[VERSION])?, String::with_capacity(3 * packed.len()));
    while let Some(&code) = rest.split_off_first() {
        match code {
            ..FIRST_HEX => json.push(code.into()),
            FIRST_HEX..FIRST_PHRASE => json += &const_hex::encode(rest.split_off(..=usize::from(code - FIRST_HEX))?),
            FIRST_PHRASE.. => json += PHRASES.get(usize::from(code - FIRST_PHRASE))?,
        }
    }
    Some(json)
}

/// Gives a connection the function `unpacked(json)`, which is a message's text however it is stored.
pub(super) fn define_unpacked(db: &Connection) -> rusqlite::Result<()> {
    let unpacked = |call: &mut Context| match call.get_raw(0) {
        ValueRef::Blob(packed) => {
            unpack(packed).ok_or_else(|| rusqlite::Error::UserFunctionError("a stored message is unreadable".into()))
        }
        _ => call.get(0),
    };
    db.create_scalar_function("unpacked", 1, FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC, unpacked)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const DEBIT: &str = r#"{"v":2,"t":"debit","cp":"0x2222222222222222222222222222222222222222","amt":"-0.001000","hold":"d21b64a10ca7f738225cc957a130b529","req":"b00230843c29eb24e309885d0e21bfa9","tx":"0xce9ef3952c94aacec6b7c57dbabd1af9d9b9c1c36bf31ba2b31acea0d26fd153","tab":"research","w":5994579,"tok":"0x833589fcd6edb6e08f4c7c32d4f71b54bda02913","ts":"1798373902.984531928","i":5}"#;
    /// What version 1 stored of it, which every later Tab must read.
    const STORED: &str = "01c378932222222222222222222222222222222222222222c682001000c98fd21b64a10ca7f738225cc957a130b529ca8fb00230843c29eb24e309885d0e21bfa9cc789fce9ef3952c94aacec6b7c57dbabd1af9d9b9c1c36bf31ba2b31acea0d26fd153d17265736561726368d28259945739d5d78417983739022e839845319238d8357d";

    #[test]
    fn what_was_stored_reads_back_and_is_under_two_fifths_of_its_text() {
        assert_eq!(unpack(&hex::decode(STORED).unwrap()).unwrap(), DEBIT);
        assert!(pack(DEBIT).unwrap().len() * 5 < DEBIT.len() * 2);
    }

    #[test]
    fn no_phrase_changes_its_place() {
        let every: Vec<_> = [VERSION].into_iter().chain((FIRST_PHRASE..).take(28)).collect();
        assert_eq!(
            tab_core::canonical::hash(&unpack(&every)).unwrap(),
            "c9a884121252c659c50cfb409c258149cf4f778eb572afbe6ffee8d81f588088"
        );
    }

    #[test]
    fn a_later_version_a_cut_run_and_an_unknown_phrase_are_refused() {
        for spoiled in [&[2, b'{'][..], &[VERSION, FIRST_HEX + 1, 0], &[VERSION, u8::MAX], &[]] {
            assert_eq!(unpack(spoiled), None, "{spoiled:?}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_text_reads_back_or_is_not_packed(
            pieces in prop::collection::vec(
                prop_oneof!["[0-9a-fA-F]{0,9}", "[0-9a-f]{120,140}", "[ -~]{0,4}", "é?", prop::sample::select(&PHRASES[..]).prop_map(String::from)],
                0..8,
            )
        ) {
            let text = pieces.concat();
            prop_assert_eq!(pack(&text).map(|packed| unpack(&packed).unwrap()), text.is_ascii().then_some(text));
        }
    }
}
