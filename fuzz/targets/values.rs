//! Amounts, times and ids.
#![no_main]

use std::fmt::{Debug, Display};
use std::str::FromStr;

use tab_core::uaid::Uaid;
use tab_core::{AccountId, Address, EvmAddress, Network, PaymentId, Timestamp, TransactionId, Units, Usdc};
use tab_guard::Payee;

/// What is read can be written and read again, and an error does not grow with its input.
fn read<T: FromStr<Err: Display> + Display + PartialEq + Debug>(text: &str) -> Option<T> {
    let value = text.parse::<T>().inspect_err(|error| assert!(error.to_string().len() < 2000)).ok()?;
    assert_eq!(value.to_string().parse().ok().as_ref(), Some(&value));
    Some(value)
}

/// A decimal, scaled to a whole number by moving its point.
fn scaled(text: &str, places: usize) -> Option<i128> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    format!("{whole}{fraction:0<places$}").parse().ok().filter(|_| fraction.len() <= places)
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let typed = Usdc::parse_typed(text).ok();
    assert!(!typed.is_some_and(Usdc::is_negative));
    if let Some(amount) = read::<Usdc>(text) {
        assert_eq!(scaled(text, 6), Some(amount.micro().into()));
        assert_eq!(amount.exact().parse(), Ok(amount));
        assert!(text.starts_with('-') || typed == Some(amount));
    }
    if let Some(units) = read::<Units>(text) {
        assert_eq!(units.to_usdc().map(Usdc::micro), text.parse().ok());
    }
    if let Some(time) = read::<Timestamp>(text) {
        assert_eq!(scaled(text, 9), Some(time.as_nanos().into()));
    }
    if let Some(id) = read::<TransactionId>(text) {
        assert_eq!(id.mirror_form().parse(), Ok(id));
        assert_eq!(read::<PaymentId>(text), Some(id.into()));
    }
    if let Some(address) = read::<EvmAddress>(text) {
        assert_eq!(EvmAddress::parse_typed(&address.checksummed()), Ok(address));
    }
    assert_eq!(read::<Address>(text).and_then(Address::hedera), read::<AccountId>(text));
    if let Some(address) = read::<Address>(text) {
        assert_eq!(read::<Payee>(text), Some(address.into()));
    }
    read::<Payee>(text);
    read::<PaymentId>(text);
    read::<Network>(text);
    read::<Uaid>(text);
});
