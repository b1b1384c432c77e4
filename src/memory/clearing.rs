//! Emptying a history: so that the agent starts afresh, or so that nothing of it is left.

use crate::config::Config;
use crate::domain::{Content, MemoryChange, MemoryKey, Origin};
use crate::store::Tx;
use anyhow::Result;
use indexmap::IndexSet;

/// The histories of these agents, and those of their sub-agents.
pub fn keys_of<'o>(config: &Config, origins: impl IntoIterator<Item = &'o Origin>) -> IndexSet<MemoryKey> {
    let of_team = |origin: &'o Origin| {
        config.team_of(&origin.agent).into_iter().map(|(agent, _)| origin.memory_of(agent)).chain([origin.memory()])
    };
    origins.into_iter().flat_map(of_team).collect()
}

pub async fn forget(tx: &mut Tx, config: &Config, origin: &Origin) -> Result<()> {
    for key in keys_of(config, [origin]) {
        clear(tx, &key).await?;
    }
    Ok(())
}

async fn clear(tx: &mut Tx, key: &MemoryKey) -> Result<()> {
    let now = tx.now();
    match key.address() {
        Some(address) => tx.send(&address, Content::Memory(MemoryChange::Clear)).await,
        None => tx.clear_history(&key.history(), now).await,
    }
}

/// For a history some of whose runs have been erased on request. Other users' runs in it may quote them.
pub async fn erase(tx: &mut Tx, key: &MemoryKey) -> Result<()> {
    if let Some(address) = key.address() {
        tx.erase_unstored(&address).await?;
    }
    if key.may_be_shared() {
        tx.erase_recollections_of(&key.history()).await?;
    }
    clear(tx, key).await?;
    expire(tx, key, false).await
}

/// A history goes with its last run. Until then it loses only its summary, which has what the old runs said.
pub async fn expire(tx: &mut Tx, key: &MemoryKey, has_lost_runs: bool) -> Result<()> {
    let history = key.history();
    match tx.is_in_use(&history).await? {
        true if has_lost_runs => tx.erase_summary(&history).await,
        true => Ok(()),
        // One that none of these runs was in may be another program's.
        false if key.store.is_some() && has_lost_runs => clear(tx, key).await,
        false => tx.erase_history(&history).await,
    }
}
