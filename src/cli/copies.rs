//! `countersign backup`, `restore` and `move`.

use super::{WrongCall, say};
use crate::audit::{self, Checkpoint};
use crate::config::{Config, Database};
use crate::domain::{Clock, EventKind, Pausable, Pause};
use crate::gate::Gate;
use crate::store::{Duty, Store, Tx};
use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};

pub(super) async fn back_up(Gate { store, config, .. }: &Gate, file: Option<PathBuf>) -> Result<()> {
    let name = store.clock().now().strftime("countersign-%Y%m%d-%H%M%S.db").to_string();
    let file = match file {
        Some(folder) if folder.is_dir() || folder.as_os_str().as_encoded_bytes().ends_with(b"/") => folder.join(name),
        file => file.unwrap_or(name.into()),
    };
    ensure!(
        !file.exists(),
        WrongCall(format!("{} exists, and a backup replaces nothing. Name a new file.", file.display()))
    );
    store.back_up(&file, config).await.with_context(|| format!("Cannot write the backup {}", file.display()))?;
    Ok(say!("{}", file.display())?)
}

/// What the backup has as pending or queued may have been carried out since, so nothing runs until a person says so.
pub(super) async fn restore(config: Config, file: &Path) -> Result<()> {
    let (source, at) = (open_source(file, &config, Duty::Visit).await?, Clock::default().now());
    let pause = |agent: &String| Pause { kind: Pausable::Agent, name: agent.clone(), by: "restore".into(), at };
    let pauses = Vec::from_iter(config.entry_agents().map(pause));
    let copied = fill(&config, &source, &pauses, "from a backup, with every agent paused").await;
    source.close().await;
    say!("Restored {} rows. The audit log is intact.", copied?)?;
    say!("Every agent is paused, because what the backup has as pending may have been carried out since.")?;
    say!("Look through `countersign approvals --state pending`, reject what has been done, and then run:")?;
    Ok(pauses.iter().try_for_each(|pause| say!("  countersign resume agent {}", pause.name))?)
}

/// Holding the file's lock, and marking it afterwards, is why nothing has to be paused.
pub(super) async fn move_from(config: Config, file: &Path) -> Result<()> {
    let source = open_source(file, &config, Duty::Serve).await?;
    let moved = async {
        let is_moved = source.read().await?.settings().await?.is_moved;
        ensure!(
            !is_moved,
            "{} has been moved before, so it may be out of date. Use `countersign restore`.",
            file.display()
        );
        let rows = fill(&config, &source, &[], "from another database").await?;
        source.write(async |tx: &mut Tx| tx.mark_moved().await).await.map(|()| rows)
    };
    let moved = moved.await;
    source.close().await;
    say!("Moved {} rows. The audit log is intact.", moved?)?;
    Ok(say!("No server will start on {} any more. Keep it as a backup, or delete it.", file.display())?)
}

async fn open_source(file: &Path, config: &Config, duty: Duty) -> Result<Store> {
    let path = file.canonicalize().map_err(|error| WrongCall(format!("Cannot read {}: {error}.", file.display())))?;
    let is_own = matches!(&config.database, Database::Sqlite(own) if *own == path);
    ensure!(!is_own, WrongCall("`database.url` names this very file. Point it at the new database first.".into()));
    // Bringing the schema up to date would make any SQLite file one of ours.
    let database = Database::Sqlite(path);
    let look = async {
        let store = Store::open_at(&database, config, Duty::Inspect, Clock::default()).await?;
        let heads = async { store.read().await?.chain_heads().await }.await;
        store.close().await;
        heads
    };
    look.await.with_context(|| WrongCall(format!("{} is not a Countersign database", file.display())))?;
    Store::open_at(&database, config, duty, Clock::default()).await
}

/// Returns the number of rows.
async fn fill(config: &Config, source: &Store, pauses: &[Pause], detail: &'static str) -> Result<u64> {
    let target = Store::open(config, Duty::Serve, Clock::default()).await?;
    let filled = async {
        let before = audit::verify(source, &Checkpoint::default()).await?;
        ensure!(
            before.faults.is_empty(),
            "Its audit log is damaged, so nothing was copied.\n{}",
            before.faults.join("\n")
        );
        let rows = target.fill_from(source, pauses).await?;
        let after = audit::verify(&target, &before.checkpoint).await?;
        ensure!(after.faults.is_empty(), "The copy differs. Do not use it.\n{}", after.faults.join("\n"));
        target.write(async move |tx: &mut Tx| Ok(_ = tx.audit("service", EventKind::Restored, None, detail))).await?;
        Ok(rows)
    };
    let filled = filled.await;
    target.close().await;
    filled
}
