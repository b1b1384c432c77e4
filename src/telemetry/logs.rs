//! The log on standard error.

use super::traces::Exporter;
use crate::config::{LogFormat, Telemetry};
use anyhow::Result;
use std::io::{IsTerminal, stderr};
use tracing::Level;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{EnvFilter, Layer, fmt};

/// Libraries stay quiet unless `RUST_LOG` says otherwise: what they log is not scrubbed of secrets.
/// Traces are sent until the exporter is dropped.
pub fn start_logging(settings: &Telemetry, level: Level) -> Result<Option<Exporter>> {
    let lines = fmt::layer().with_target(false).with_writer(stderr);
    let (lines, level) = match settings.log_format {
        LogFormat::Text => (lines.with_ansi(stderr().is_terminal()).boxed(), level),
        // A program reads these, so the milestones of each run are no clutter.
        LogFormat::Json => (lines.json().flatten_event(true).with_span_list(false).boxed(), Level::DEBUG),
    };
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new(format!("countersign={level}")));
    let exporter = settings.otlp_url.as_ref().map(Exporter::new).transpose()?;
    tracing_subscriber::registry().with(lines.with_filter(filter)).with(exporter.as_ref().map(Exporter::layer)).init();
    Ok(exporter)
}
