//! The fields that a payment's body may have.
//!
//! A protobuf decoder skips what it does not know, and decoders disagree about a field that comes twice.
//! The fee payer signs the bytes, not our reading of them, so both are refused.

use prost::encoding::{WireType, decode_key, decode_varint};

#[derive(Clone, Copy)]
enum Field {
    Number,
    /// Some SDKs write a flag even when it is off.
    Off,
    Text,
    One(Shape),
    Many(Shape),
}

type Shape = &'static [(u32, Field)];

const NUMBER: Shape = &[(1, Field::Number)];
const TIME: Shape = &[(1, Field::Number), (2, Field::Number)];
/// An alias is left out: a transfer to one creates an account at the fee payer's cost.
const ENTITY: Shape = &[(1, Field::Number), (2, Field::Number), (3, Field::Number)];
const ID: Shape = &[(1, Field::One(TIME)), (2, Field::One(ENTITY)), (3, Field::Off), (4, Field::Off)];
/// No allowance, and no hook.
const AMOUNT: Shape = &[(1, Field::One(ENTITY)), (2, Field::Number), (3, Field::Off)];
/// No NFTs.
const TOKEN: Shape = &[(1, Field::One(ENTITY)), (2, Field::Many(AMOUNT)), (4, Field::One(NUMBER))];
/// The list of hbar transfers is empty, if it is there.
const TRANSFER: Shape = &[(1, Field::One(&[])), (2, Field::One(TOKEN))];
/// No batch key, and no high-volume pricing.
const BODY: Shape = &[
    (1, Field::One(ID)),
    (2, Field::One(ENTITY)),
    (3, Field::Number),
    (4, Field::One(NUMBER)),
    (5, Field::Off),
    (6, Field::Text),
    (14, Field::One(TRANSFER)),
    (1002, Field::Off),
];

/// Whether an encoded body has only the fields of a plain transfer of one token, each at most once.
pub(super) fn is_plain(body: &[u8]) -> bool {
    fits(body, BODY).is_some()
}

fn fits(mut bytes: &[u8], shape: Shape) -> Option<()> {
    let mut seen = 0_u32;
    while !bytes.is_empty() {
        let (tag, wire_type) = decode_key(&mut bytes).ok()?;
        let (place, (_, field)) = shape.iter().enumerate().find(|(_, (known, _))| *known == tag)?;
        if seen & (1 << place) != 0 && !matches!(field, Field::Many(_)) {
            return None;
        }
        seen |= 1 << place;
        let number = decode_varint(&mut bytes).ok()?;
        match (wire_type, field) {
            (WireType::Varint, Field::Number) => {}
            (WireType::Varint, Field::Off) if number == 0 => {}
            (WireType::LengthDelimited, Field::Text) => bytes = bytes.get(number.try_into().ok()?..)?,
            (WireType::LengthDelimited, Field::One(inner) | Field::Many(inner)) => {
                fits(bytes.split_off(..number.try_into().ok()?)?, inner)?;
            }
            _ => return None,
        }
    }
    Some(())
}
