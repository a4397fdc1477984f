//! The house's accounts on Hedera, and where their keys are.

use std::path::Path;

use secrecy::{ExposeSecret, SecretString};
use tab_core::AccountId;
use tab_hedera::PastedKey;

use super::{Account, Config, Doing, Secret, SetupError};

#[derive(Clone, Copy)]
pub(super) struct HouseKey<'a> {
    /// What the account is for, as a message names it.
    pub(super) role: &'static str,
    pub(super) account: AccountId,
    pub(super) secret: Secret,
    file: Option<&'a Path>,
}

impl HouseKey<'_> {
    /// Its text, if that is some private key. Only the mirror can say whether it is the account's.
    pub(super) fn read(self) -> Result<SecretString, SetupError> {
        let key = self.secret.read_some(self.file)?;
        key.expose_secret().parse::<PastedKey>().doing(format_args!("{}'s key cannot be used", self.role))?;
        Ok(key)
    }
}

impl Config {
    /// Each key that the gateway signs with there.
    pub(super) fn hedera_keys(&self) -> impl Iterator<Item = HouseKey<'_>> {
        fn of<'a>(own: Option<&'a Account>, role: &'static str, secret: Secret) -> Option<HouseKey<'a>> {
            own.map(|own| HouseKey { role, account: own.account, secret, file: own.key_file.as_deref() })
        }

        let fee_payer = self.earn.as_ref().filter(|earn| earn.facilitator_url.is_none()).and_then(|earn| {
            let (secret, file) = (Secret::FEE_PAYER_KEY, earn.key_file.as_deref());
            Some(HouseKey { role: "the fee payer", account: earn.fee_payer?, secret, file })
        });
        let float = of(self.float.as_ref(), "the float", Secret::FLOAT_KEY);
        [float, of(self.publisher.as_ref(), "the publisher", Secret::PUBLISHER_KEY), fee_payer].into_iter().flatten()
    }
}
