//! The rules of `crate::approval`, applied inside transactions. Every call and every vote passes through here.

mod access;
mod attempts;
mod consequences;
mod pauses;
mod proposal;
mod resolutions;
mod runs;
mod submit;
mod tending;
mod votes;
mod withdrawals;

pub use access::{SESSION_LIFETIME, SIGN_IN_LIFETIME};
pub use attempts::Attempted;
pub use proposal::Proposal;
pub use resolutions::Finding;
pub use runs::{RunEnd, claim_of};

use crate::approval::Refusal;
use crate::config::Config;
use crate::domain::Call;
use crate::store::{Store, Tx};
use anyhow::Result;
use jiff::Timestamp;
use std::sync::Arc;

#[derive(Clone)]
pub struct Gate {
    pub config: Arc<Config>,
    pub store: Store,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "The server that started last has another config, so this process decides nothing. \
     Restart the server with this config, or use the one that it has."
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
        Self { message: refusal.message(call, by, config, now), refusal }
    }

    fn not_found(config: &Config) -> Self {
        Self { refusal: Refusal::NotFound, message: config.wording.phrase("refused_not_found", &[]) }
    }
}

impl Gate {
    /// Fails with [`Superseded`] if this process may not decide.
    pub async fn check_config(&self) -> Result<()> {
        self.store.write(require_current_config).await
    }
}

async fn require_current_config(tx: &mut Tx) -> Result<()> {
    if tx.has_current_config().await? { Ok(()) } else { Err(Superseded.into()) }
}
