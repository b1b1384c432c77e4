//! The rules of `crate::approval`, applied inside transactions. Every call and every vote passes through here.

mod access;
mod alerts;
mod attempts;
mod consequences;
mod customers;
mod delegations;
mod deliveries;
mod endings;
mod erasing;
mod facts;
mod forgetting;
mod handoffs;
mod pauses;
mod pinning;
mod presses;
mod proposal;
mod questions;
mod raising;
mod resolutions;
mod runs;
mod sequels;
mod submit;
mod tending;
mod votes;
mod withdrawals;
mod workbench;

pub use access::{SESSION_LIFETIME, SIGN_IN_LIFETIME};
pub use attempts::Attempted;
pub use endings::{RunEnd, Spent};
pub use forgetting::Findings;
pub use handoffs::StaffMessage;
pub use presses::{Press, Presser};
pub use proposal::Proposal;
pub use questions::keep_photos;
pub use resolutions::Finding;
pub use runs::claim_of;

use crate::approval::{self, Refusal};
use crate::config::Config;
use crate::domain::{ApprovalId, Call};
use crate::memory::Memory;
use crate::store::{Store, Tx};
use crate::tools::Tools;
use anyhow::Result;
use jiff::Timestamp;
use std::sync::Arc;

#[derive(Clone)]
pub struct Gate {
    pub config: Arc<Config>,
    pub store: Store,
    pub tools: Arc<Tools>,
    pub memory: Arc<Memory>,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "A server with another config has started or reloaded since, so this process decides nothing. \
     Use the config that it has, or restart or reload the server with this one."
)]
pub struct Superseded;

/// Why a person's vote, withdrawal or finding changed nothing.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Refused {
    pub refusal: Refusal,
    pub message: String,
}

impl Refused {
    pub fn new(refusal: Refusal, call: &Call, by: &str, config: &Config, now: Timestamp) -> Self {
        Self { message: refusal.message(call, by, approval::wording_of_voter(call, by, config), config, now), refusal }
    }

    /// For a refusal that says nothing about a call.
    fn plainly(refusal: Refusal, config: &Config) -> Self {
        Self { message: config.wording.phrase(&format!("refused_{}", <&str>::from(&refusal)), &[]), refusal }
    }
}

impl Gate {
    pub fn new(config: Arc<Config>, store: Store) -> Self {
        Self {
            memory: Arc::new(Memory::new(config.clone(), store.clone())),
            tools: Arc::new(Tools::new(config.clone(), store.clone())),
            config,
            store,
        }
    }

    /// For what a person does with an approval other than voting. Returns its call as `act` left it.
    async fn act_on(
        &self,
        id: ApprovalId,
        by: String,
        act: impl AsyncFnOnce(&mut Tx, &Config, &mut Call, &str) -> Result<Result<(), Refusal>> + Clone + Send + 'static,
    ) -> Result<Result<Call, Refused>> {
        let config = self.config.clone();
        let act = async move |tx: &mut Tx| {
            tx.lock_approval(id).await?;
            require_current_config(tx).await?;
            let Some(mut call) = tx.approval(id).await? else {
                return Ok(Err(Refused::plainly(Refusal::NotFound, &config)));
            };
            let acted = act(tx, &config, &mut call, &by).await?;
            Ok(acted.map_err(|refusal| Refused::new(refusal, &call, &by, &config, tx.now())).map(|()| call))
        };
        self.store.write_first(act).await
    }

    /// Fails with [`Superseded`] if this process may not decide.
    pub async fn check_config(&self) -> Result<()> {
        self.store.write(require_current_config).await
    }
}

async fn require_current_config(tx: &mut Tx) -> Result<()> {
    if tx.has_current_config().await? { Ok(()) } else { Err(Superseded.into()) }
}
