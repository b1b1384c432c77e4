//! The rules of `crate::approval`, applied inside transactions. Every call and every vote passes through here.

mod access;
mod attempts;
mod consequences;
mod endings;
mod proposal;
mod runs;
mod submit;
mod votes;

pub use access::{SESSION_LIFETIME, SIGN_IN_LIFETIME};
pub use attempts::Attempted;
pub use proposal::Proposal;
pub use runs::RunEnd;
pub use votes::Refused;

use crate::config::Config;
use crate::store::{Store, Tx};
use anyhow::Result;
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

impl Gate {
    /// Fails with [`Superseded`] if this process may not decide.
    pub async fn check_config(&self) -> Result<()> {
        self.store.write(require_current_config).await
    }
}

async fn require_current_config(tx: &mut Tx) -> Result<()> {
    if tx.has_current_config().await? { Ok(()) } else { Err(Superseded.into()) }
}
