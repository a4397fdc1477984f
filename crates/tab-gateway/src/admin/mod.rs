//! The operator's actions: opening a tab, changing its terms, its token and its routes.

mod terms;

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tab_client::Tab;
use tab_core::words::Cause;
use tab_core::{AccountId, Usdc};
use tab_hedera::{NewAccount, PublicKey};
use tab_ledger::{Body, Register, Rules, Terms};
use tab_scoring::model::{ROOT_HOPS, STARTER_FLOOR};
use tab_scoring::{Fact, Graph};
pub use terms::{Identity, TermsChange};
use utoipa::ToSchema;

use crate::books::{Draft, Needs};
use crate::earn::{Route, SECRET_HEADER, normal_prefix};
use crate::settle::review;
use crate::{Code, Fault, Gateway};

/// How long the mirror may take to show an account that the gateway has just created.
const NEW_ACCOUNT_WAIT: Duration = Duration::from_secs(45);

/// A tab to open. Give `tab` or `createAccount`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct OpenTab {
    /// The account that receives its payouts.
    pub tab: Option<AccountId>,
    /// The owner's public key, for the house to create that account.
    pub create_account: Option<String>,
    /// Its terms.
    pub terms: TermsChange,
}

/// A tab with its new bearer token, which is shown this once.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Issued {
    /// The token.
    pub token: String,
    /// The tab.
    #[serde(flatten)]
    pub state: Tab,
}

/// A tab's earn routes.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Routes {
    /// The routes.
    pub routes: Vec<Route>,
    /// The header that the gateway adds to each paid request.
    pub secret_header: String,
    /// Its value. The agent should refuse requests without it.
    pub secret: String,
}

/// A change to a tab's earn routes. With neither part, it only reads them.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RoutesChange {
    /// A route to add, or to put in the place of the one with its prefix.
    pub set: Option<Route>,
    /// The prefix of a route to remove.
    pub remove: Option<String>,
}

pub(crate) fn root_claim(root: AccountId) -> String {
    format!("root {root}")
}

/// Publishes terms. A new floor or allowance is followed at once by its ceiling.
fn register(draft: &mut Draft, (first, more): (Register, Vec<Register>), facts: &[Fact]) -> Result<(), Fault> {
    let sets_ceiling = first.ceil.is_some() || first.allowance.is_some() || first.every.is_some();
    if first != Register::default() {
        draft.emit(Body::Register(first.into()))?;
    }
    if sets_ceiling {
        review(draft, Some(Cause::Registration), false)?;
    }
    draft.learn(facts)?;
    more.into_iter().try_for_each(|register| draft.emit(Body::Register(register.into())).map(drop))
}

impl Gateway {
    /// Opens a tab. Unless the operator grants one, only the first tab of a funding root gets a floor.
    pub async fn open_tab(self: &Arc<Self>, asked: OpenTab) -> Result<Issued, Fault> {
        self.detached(|gateway| async move { gateway.open(asked).await }).await
    }

    async fn open(self: &Arc<Self>, OpenTab { tab, create_account, terms }: OpenTab) -> Result<Issued, Fault> {
        terms.check(&Terms { win: self.settings.window, ..Terms::default() }, self.limits())?;
        let (tab, patience) = match (tab, create_account) {
            (Some(tab), None) => (tab, self.limits().outcome_wait),
            (None, Some(key)) => (self.create_account(&key, &terms).await?, NEW_ACCOUNT_WAIT),
            _ => {
                return Err(
                    Code::BadRequest.because("give the tab's account, or a public key to create one for, and not both")
                );
            }
        };
        let exists =
            move || Code::TabExists.because(format!("tab {tab} is already open; change it with `tab tabs set`"));
        if self.parts.store.version(tab).await? > 0 {
            return Err(exists());
        }
        if self.settings.house.contains(&tab) || tab != AccountId::new(tab.num) {
            return Err(Code::BadRequest
                .because(format!("{tab} cannot be a tab: it is the house's own, or is not in shard and realm 0")));
        }
        let (mut first, more) = terms.registers(self.settings.network, tab)?;
        let facts = self.trace_new_tab(tab, patience).await?;
        // A tab with an allowance needs no floor, so it leaves its root's to another.
        let root = Graph::from_iter(facts.iter().copied()).root(tab).filter(|_| terms.allowance.is_none());
        // The claim comes first. If the rest fails, the root stays with this tab, which can try again.
        let claimant = match root {
            Some(root) => Some(self.parts.store.setting_or(&root_claim(root), &tab.to_string()).await?),
            None => None,
        };
        let starter = if claimant == Some(tab.to_string()) { STARTER_FLOOR } else { Usdc::ZERO };
        first = Register {
            root,
            ceil: first.ceil.or(Some(starter)),
            granted: Some(first.ceil.is_some()),
            rules: Some(Rules::LATEST),
            ..self.with_house_terms(first)
        };

        let token = self.new_token();
        let issued = token.clone();
        let state = self
            .amend(tab, Needs { opens: true, ..Needs::default() }, move |draft| {
                if draft.exists() {
                    return Err(exists());
                }
                register(draft, (first.clone(), more.clone()), &facts)?;
                draft.snapshot_mut().secrets.set_token(&token);
                Ok(())
            })
            .await?;
        Ok(Issued { token: issued, state })
    }

    /// Adds what a reader needs to know of this gateway to a tab's first `register`.
    pub(crate) fn with_house_terms(&self, register: Register) -> Register {
        let floats = self.parts.rails.iter().map(|rail| (rail.network(), rail.payer())).collect();
        Register { floats, win: Some(self.settings.window), span: Some(self.settings.span), ..register }
    }

    async fn create_account(&self, key: &str, terms: &TermsChange) -> Result<AccountId, Fault> {
        let key: PublicKey =
            key.parse().map_err(|error| Code::BadRequest.because(format!("createAccount: {error}")))?;
        // An account costs a fee, so terms that would be refused are refused first.
        terms.registers(self.settings.network, self.float())?;
        let (nodes, account) = (&self.parts.nodes, NewAccount { key, tinybars: 0, automatic_associations: -1 });
        let id = nodes.new_id();
        let created = nodes.create_account(id, account).await;
        let account = created
            .map_err(|error| Code::ConsensusUnavailable.because(format!("creating the account, in {id}: {error}")))?;
        tracing::info!(%account, "created a payout account");
        Ok(account)
    }

    /// An account that the mirror does not know may only be too new for it.
    async fn trace_new_tab(&self, tab: AccountId, patience: Duration) -> Result<Vec<Fact>, Fault> {
        let is_known = || async { self.parts.mirror.account(tab).await.map_or(Some(()), |account| account.map(drop)) };
        self.poll(patience, is_known).await;
        self.trace(tab, ROOT_HOPS).await.map_err(|fault| fault.code.because(format!("cannot open tab {tab}: {fault}")))
    }

    fn new_token(&self) -> String {
        format!("tab_{}", hex::encode(self.parts.entropy.seed()))
    }

    /// Makes a change, gives its messages time to reach consensus, and returns the tab as it left it.
    async fn amend(
        self: &Arc<Self>,
        tab: AccountId,
        needs: Needs,
        change: impl Fn(&mut Draft) -> Result<(), Fault> + Send + 'static,
    ) -> Result<Tab, Fault> {
        let (state, messages): (_, RangeInclusive<u64>) = self
            .change(tab, needs, move |draft| {
                let first = draft.book().last_i() + 1;
                change(draft)?;
                Ok((draft.snapshot().view(draft.now), first..=draft.book().last_i()))
            })
            .await?;
        let wait = self.limits().receipt_wait;
        futures_util::future::join_all(messages.map(|i| self.published(tab, i, wait))).await;
        Ok(state)
    }

    /// Changes the terms that `terms` names.
    pub async fn set_terms(self: &Arc<Self>, tab: AccountId, terms: TermsChange) -> Result<Tab, Fault> {
        if terms == TermsChange::default() {
            return Err(Code::BadRequest.because("name at least one term to change"));
        }
        self.amend(tab, Needs::span(), move |draft| {
            terms.check(draft.book().terms(), draft.gateway.limits())?;
            register(draft, terms.registers(draft.gateway.settings.network, tab)?, &[])
        })
        .await
    }

    /// Freezes or unfreezes a tab. A frozen tab takes no new hold; payments already held go on, and it still earns.
    pub async fn set_frozen(self: &Arc<Self>, tab: AccountId, frozen: bool) -> Result<Tab, Fault> {
        self.amend(tab, Needs::default(), move |draft| {
            let frozen = Some(frozen).filter(|frozen| *frozen != draft.book().terms().frozen);
            register(draft, (Register { frozen, ..Register::default() }, Vec::new()), &[])
        })
        .await
    }

    /// Replaces a tab's bearer token. The old one stops working at once, on every instance.
    pub async fn rotate_token(self: &Arc<Self>, tab: AccountId) -> Result<Issued, Fault> {
        let token = self.new_token();
        let issued = token.clone();
        let rotate = move |draft: &mut Draft| {
            draft.snapshot_mut().secrets.set_token(&token);
            Ok(())
        };
        Ok(Issued { token: issued, state: self.amend(tab, Needs::default(), rotate).await? })
    }

    /// Changes or reads a tab's earn routes.
    pub async fn change_routes(self: &Arc<Self>, tab: AccountId, change: RoutesChange) -> Result<Routes, Fault> {
        let set = change.set.map(Route::checked).transpose()?;
        let remove = change.remove.as_deref().map(normal_prefix).transpose()?;
        self.change(tab, Needs::default(), move |draft| {
            let mut routes = draft.snapshot().routes.clone();
            if let Some(prefix) = &remove {
                let place = routes.iter().position(|route| route.has_prefix(prefix));
                routes.remove(place.ok_or_else(|| Code::NotFound.because(format!("tab {tab} has no route {prefix}")))?);
            }
            if let Some(route) = &set {
                routes.retain(|other| !other.has_prefix(&route.prefix));
                routes.push(route.clone());
            }
            let limit = draft.gateway.limits().routes;
            if set.is_some() && routes.len() > limit {
                return Err(Code::BadRequest.because(format!("a tab has {limit} routes at most")));
            }
            if routes != draft.snapshot().routes {
                draft.snapshot_mut().routes = routes.clone();
            }
            Ok(Routes {
                routes,
                secret_header: SECRET_HEADER.to_string(),
                secret: draft.snapshot().secrets.earn.clone(),
            })
        })
        .await
    }
}
