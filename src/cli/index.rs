//! `countersign index`. It needs no database, and works beside a server.

use super::{WrongCall, known, say};
use crate::config::Config;
use crate::domain::Clock;
use crate::domain::text::visible;
use crate::tools::knowledge::{self, Effort, Report};
use anyhow::{Context, Result, ensure};
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Map, json};
use std::sync::Arc;
use std::time::Duration;

#[derive(Args)]
pub(super) struct Arguments {
    /// A tool of the kind `knowledge` [default: all]
    tool: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(super) async fn run(config: Config, Arguments { tool, json }: Arguments) -> Result<()> {
    let (config, mut reports) = (Arc::new(config), Map::new());
    let names = Vec::from_iter(config.knowledge().map(|(name, _)| name));
    ensure!(!names.is_empty(), WrongCall("There is nothing to index. Add a tool of the kind `knowledge`.".into()));
    let chosen = tool.map(|tool| known("knowledge tool", tool, names.into_iter())).transpose()?;
    let (libraries, mut is_whole) = (knowledge::libraries(&config, &Clock::default()), true);
    for (name, settings) in config.knowledge().filter(|(name, _)| chosen.as_ref().is_none_or(|chosen| chosen == *name))
    {
        let bar = ProgressBar::no_length()
            .with_prefix(name.clone())
            .with_style(ProgressStyle::with_template("{spinner} {prefix} {bar:30} {pos}/{len} {eta} {wide_msg}")?);
        bar.enable_steady_tick(Duration::from_millis(100));
        let show = |done: usize, all: usize, file: &str| {
            bar.set_length(all as u64);
            bar.set_position(done as u64);
            bar.set_message(visible(file));
        };
        let report = libraries[&config.index_of(settings)].update(Effort::Thorough, &show).await;
        bar.finish_and_clear();
        let report = report.with_context(|| format!("Could not index {name}"))?;
        is_whole &= report.problems.is_empty();
        match json {
            true => drop(reports.insert(name.clone(), json!(report))),
            false => print(name, &report)?,
        }
    }
    if json {
        say!("{:#}", json!(reports))?;
    }
    ensure!(is_whole, "Not every file could be indexed whole. The rest can be searched.");
    Ok(())
}

fn print(name: &str, Report { files, passages, read, removed, problems }: &Report) -> std::io::Result<()> {
    say!("{name}: {passages} passages from {files} files. Read just now: {read}. Removed: {removed}.")?;
    problems.iter().try_for_each(|(file, problem)| say!("  {}", visible(&format!("{file}: {problem}."))))
}
