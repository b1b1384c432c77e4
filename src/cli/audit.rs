//! `countersign audit`.

use super::{WrongCall, admin, one_of, say};
use crate::audit::{self, Checkpoint, Format};
use crate::domain::Period;
use crate::domain::text::visible;
use crate::gate::Gate;
use anyhow::{Result, ensure};
use clap::Subcommand;
use jiff::Timestamp;
use std::io::{BufWriter, stdout};
use std::path::{Path, PathBuf};

#[derive(Subcommand)]
pub(super) enum Action {
    /// Check that no event was altered, removed or reordered
    Verify {
        /// Also check that the log still has all that it had at this checkpoint
        #[arg(long, value_name = "FILE")]
        checkpoint: Option<PathBuf>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Verify the log, and print a checkpoint to keep somewhere else
    Checkpoint,
    /// Print the events, oldest first
    Export {
        /// jsonl or csv
        #[arg(long, default_value = "jsonl", value_parser = one_of::<Format>)]
        format: Format,
        /// The first day (UTC) or moment, such as 2027-01-01
        #[arg(long, value_parser = Period::start_of)]
        since: Option<Timestamp>,
        /// The last day or moment
        #[arg(long, value_parser = Period::end_of)]
        until: Option<Timestamp>,
    },
    /// Erase the values that the log holds about one user
    Erase {
        /// Their $user.id, such as telegram:1234567
        user: String,
        /// The admin who does it [default: the only one]
        #[arg(long = "as", value_name = "PERSON")]
        person: Option<String>,
    },
}

pub(super) async fn run(gate: &Gate, action: Action) -> Result<()> {
    match action {
        Action::Verify { checkpoint, json } => verify(gate, checkpoint.as_deref(), json).await,
        Action::Checkpoint => {
            let report = audit::verify(&gate.store, &Checkpoint::default()).await?;
            ensure!(report.faults.is_empty(), "The log is damaged, so it gets no checkpoint. Run `audit verify`.");
            Ok(say!("{}", serde_json::to_string_pretty(&report.checkpoint)?)?)
        }
        Action::Export { format, since, until } => {
            let period = Period::between(since, until);
            ensure!(period.start < period.end, WrongCall("--until is before --since. Swap them.".into()));
            audit::export(&gate.store, period, format, BufWriter::new(stdout())).await
        }
        Action::Erase { user, person } => {
            let count = audit::erase(&gate.store, user.clone(), admin(&gate.config, person)?).await?;
            ensure!(count > 0, "The audit log holds no values about `{user}`.");
            Ok(say!("Erased the values of {count} events.")?)
        }
    }
}

async fn verify(gate: &Gate, checkpoint: Option<&Path>, as_json: bool) -> Result<()> {
    let saved = checkpoint.map(read_checkpoint).transpose()?.unwrap_or_default();
    let report = audit::verify(&gate.store, &saved).await?;
    if as_json {
        say!("{}", serde_json::to_string_pretty(&report)?)?;
    } else if report.faults.is_empty() {
        let since = if checkpoint.is_some() { ", and it has all that the checkpoint saw" } else { "" };
        say!(
            "The audit log is intact{since}. Events: {}, of which {} had values erased.",
            report.events,
            report.erased
        )?;
    } else {
        say!("{}", visible(&report.faults.join("\n")))?;
    }
    ensure!(report.faults.is_empty(), "The audit log has been tampered with.");
    Ok(())
}

fn read_checkpoint(file: &Path) -> Result<Checkpoint, WrongCall> {
    let read = || anyhow::Ok(serde_json::from_str(std::fs::read_to_string(file)?.trim_start_matches('\u{feff}'))?);
    read().map_err(|error| {
        let advice = "It should be the output of `countersign audit checkpoint`, saved as UTF-8.";
        WrongCall(format!("Cannot read the checkpoint {}: {error}. {advice}", file.display()))
    })
}
