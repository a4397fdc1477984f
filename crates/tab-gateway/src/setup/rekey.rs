//! Replacing the key of the float on Hedera. The new key is on disk before the network hears of it.

use std::path::{Path, PathBuf};

use tab_core::AccountId;
use tab_core::host::Clock;
use tab_hedera::mirror::AccountKey;
use tab_x402::system::System;

use super::bootstrap::{MIRROR_POLL, MIRROR_WAIT};
use super::secrets::sync_folder_of;
use super::{Config, Doing, Ledger, SetupError, key_in};
use crate::leases::is_in_use;

const IS_SUBMIT_KEY: &str = "the float's key is the topics' submit key, which cannot change, so nothing could be published \
    without it; only a gateway that was set up with a [publisher] of its own can replace it";

pub struct Rekeyed {
    pub account: AccountId,
    /// The file that has the new key.
    pub file: PathBuf,
    /// The file that keeps the old one, unless that came from the environment.
    pub old: Option<PathBuf>,
}

impl Config {
    /// Whether a gateway runs on the database.
    pub async fn is_in_use(&self) -> Result<bool, SetupError> {
        let store = self.open_store().await?;
        let is_leased = is_in_use(&*store, &System).await;
        store.close().await;
        is_leased.doing("the database")
    }

    /// Gives the float a new key. After an interruption, a repeat finishes the job.
    ///
    /// `otherwise` is the file to use if the config names none.
    pub async fn replace_float_key(&self, otherwise: &Path) -> Result<Rekeyed, SetupError> {
        let ((float, topics), ledger) = (self.on_hedera()?, Ledger::of(self).await?);
        let publisher = self.publisher.as_ref().ok_or_else(|| SetupError(IS_SUBMIT_KEY.to_owned()))?;
        let file = float.key_file.as_deref().unwrap_or(otherwise);
        if float.key_file.is_none() && file.exists() {
            return Err(SetupError(format!("{} is in the way; name it as float.key_file, or move it", file.display())));
        }
        let next = file.with_added_extension("next");
        let is_set = async || {
            let (key, account) =
                (key_in(&next)?.public_key(), ledger.mirror.account(float.account).await.doing("the mirror")?);
            Ok::<_, SetupError>(account.is_some_and(|account| account.key == AccountKey::Single(key)))
        };
        if !next.exists() || !is_set().await? {
            let house = ledger.checked_house(float, Some(publisher), topics).await?;
            if house.publisher.operator().key.public_key() == house.nodes.operator().key.public_key() {
                return Err(SetupError(IS_SUBMIT_KEY.to_owned()));
            }
            let doing = format!("replacing the key (keep {}, and run this again)", next.display());
            house.nodes.replace_key(house.nodes.new_id(), &key_in(&next)?).await.doing(&doing)?;
            let shown = async {
                while !is_set().await? {
                    System.sleep(MIRROR_POLL).await;
                }
                Ok::<_, SetupError>(())
            };
            tokio::time::timeout(MIRROR_WAIT, shown).await.doing(&doing)?.doing(&doing)?;
        }
        // If the mirror is wrong about the new key, the old one is still the only way to the money.
        let old = file.exists().then(|| file.with_added_extension(format!("old-{}", System.now())));
        if let Some(old) = &old {
            std::fs::hard_link(file, old).doing(old.display())?;
        }
        std::fs::rename(&next, file).and_then(|()| sync_folder_of(file)).doing(file.display())?;
        Ok(Rekeyed { account: float.account, file: file.to_owned(), old })
    }
}
