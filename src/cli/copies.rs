//! `countersign backup`, `restore` and `move`.

use super::{WrongCall, say};
use crate::audit::{self, Checkpoint};
use crate::config::{Config, Database};
use crate::domain::{Clock, EventKind, Pausable, Pause};
use crate::gate::Gate;
use crate::store::{Duty, Store, Tx};
use anyhow::{Context, Result, ensure};
use std::io::Read;
use std::path::{Path, PathBuf};

pub(super) async fn back_up(Gate { store, .. }: &Gate, file: Option<PathBuf>) -> Result<()> {
    let name = store.clock().now().strftime("countersign-%Y%m%d-%H%M%S.db").to_string();
    let file = match file {
        Some(folder) if folder.is_dir() || folder.as_os_str().as_encoded_bytes().ends_with(b"/") => folder.join(name),
        file => file.unwrap_or(name.into()),
    };
    ensure!(
        !file.exists(),
        WrongCall(format!("{} exists, and a backup replaces nothing. Name a new file.", file.display()))
    );
    store.back_up(&file).await.with_context(|| format!("Cannot write the backup {}", file.display()))?;
    Ok(say!("{}", file.display())?)
}

/// What the backup has as pending or queued may have been carried out since, so nothing runs until a person says so.
pub(super) async fn restore(config: Config, file: &Path) -> Result<()> {
    let (source, at) = (open_source(file, &config, Duty::Inspect).await?, Clock::default().now());
    let pause = |agent: &String| Pause { kind: Pausable::Agent, name: agent.clone(), by: "restore".into(), at };
    let pauses = Vec::from_iter(config.entry_agents().map(pause));
    let copied = fill(&config, &source, Some(&pauses), "from a backup, with every agent paused").await;
    source.close().await;
    say!("Restored {} rows. The audit log is intact.", copied?)?;
    say!("Every agent is paused, because what the backup has as pending may have been carried out since.")?;
    say!("Calls that it has as approved but unsent will be listed as unknown, for a person to check.")?;
    say!("Look through `countersign approvals --state pending`, reject what has been done, and then run:")?;
    Ok(pauses.iter().try_for_each(|pause| say!("  countersign resume agent {}", pause.name))?)
}

/// Holding the file's lock, and marking it afterwards, is why nothing has to be paused.
pub(super) async fn move_from(config: Config, file: &Path) -> Result<()> {
    let source = open_source(file, &config, Duty::Serve).await?;
    let moved = async {
        let settings = source.read().await?.settings().await?;
        let is_original = !settings.is_moved && !settings.is_backup;
        ensure!(
            is_original,
            "{} is a backup or has been moved before, so it may be out of date. Use `countersign restore`.",
            file.display()
        );
        let rows = fill(&config, &source, None, "from another database").await?;
        source.write(async |tx: &mut Tx| tx.mark_moved().await).await.map(|()| rows)
    };
    let moved = moved.await;
    source.close().await;
    say!("Moved {} rows. The audit log is intact.", moved?)?;
    Ok(say!("No server will start on {} any more. Keep it as a backup, or delete it.", file.display())?)
}

async fn open_source(file: &Path, config: &Config, duty: Duty) -> Result<Store> {
    let wrong = |cause: &str| WrongCall(format!("Cannot use {}: {cause}.", file.display()));
    // It also finds a folder, or a file that is someone else's.
    std::fs::File::open(file).and_then(|mut file| file.read(&mut [0])).map_err(|error| wrong(&error.to_string()))?;
    let path = file.canonicalize()?;
    let is_own = matches!(&config.database, Database::Sqlite(own) if *own == path);
    ensure!(!is_own, wrong("`database.url` names this very file. Point it at the new database first"));
    let database = Database::Sqlite(path);
    let look = async {
        let store = Store::open_at(&database, config, Duty::Inspect, Clock::default()).await?;
        let is_latest = async { store.read().await?.has_latest_schema().await }.await;
        store.close().await;
        is_latest
    };
    let is_latest =
        look.await.map_err(|error| wrong(&format!("it is damaged, or no SQLite file ({})", error.root_cause())))?;
    let is_latest = is_latest.ok_or_else(|| wrong("it is not a Countersign database"))?;
    // One from an older release is brought up to date first.
    Store::open_at(
        &database,
        config,
        if is_latest || duty == Duty::Serve { duty } else { Duty::Visit },
        Clock::default(),
    )
    .await
}

/// Returns the number of rows.
async fn fill(config: &Config, source: &Store, pauses: Option<&[Pause]>, detail: &'static str) -> Result<u64> {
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
