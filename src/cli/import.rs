//! `countersign import n8n`: the config goes to standard output, and the report to standard error.

use super::{WrongCall, say};
use crate::import::{self, Imported};
use anyhow::Result;
use std::io::Read;
use std::path::{Path, PathBuf};

const LARGEST_EXPORT: u64 = 50 << 20;

#[derive(clap::Subcommand)]
pub(super) enum Source {
    /// Print a config for the agents in exported n8n workflows, and report on each node
    N8n {
        /// The workflows and any sub-workflows, or - for standard input
        #[arg(required = true)]
        files: Vec<PathBuf>,
    },
}

pub(super) fn run(Source::N8n { files }: Source) -> Result<()> {
    let files = files.iter().map(|file| Ok((file.display().to_string(), read(file)?))).collect::<Result<Vec<_>, _>>();
    let Imported { config, report } = files.and_then(|files| import::n8n(&files)).map_err(WrongCall)?;
    eprintln!("{report}");
    Ok(say!("{}", config.trim_end())?)
}

fn read(file: &Path) -> Result<Vec<u8>, String> {
    let (mut bytes, unreadable) = (Vec::new(), |error| format!("Cannot read {}: {error}.", file.display()));
    let source: Box<dyn Read> =
        if file == "-" { Box::new(std::io::stdin()) } else { Box::new(std::fs::File::open(file).map_err(unreadable)?) };
    match source.take(LARGEST_EXPORT + 1).read_to_end(&mut bytes).map_err(unreadable)? as u64 {
        ..=LARGEST_EXPORT => Ok(bytes),
        _ => Err(format!(
            "{}: an export can have at most {} MB. Export fewer workflows at a time.",
            file.display(),
            LARGEST_EXPORT >> 20
        )),
    }
}
