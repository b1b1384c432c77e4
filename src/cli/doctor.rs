//! `countersign doctor`: tries each channel's credentials against its service, and says how to fix what fails.

use super::say;
use crate::agent::Inbox;
use crate::channels::{Channels, Service, trial};
use crate::config::Config;
use crate::gate::Gate;
use anyhow::{Result, ensure};
use futures_util::future::join_all;
use serde::Serialize;
use tokio_util::sync::CancellationToken;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Also send a test card to each place that cards go to
    #[arg(long)]
    send: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Finding<'a> {
    channel: &'a str,
    kind: &'static str,
    /// Set for a test card.
    to: Option<String>,
    works: bool,
    detail: String,
}

pub(super) async fn run(gate: &Gate, Arguments { send, json }: Arguments) -> Result<()> {
    let channels = Channels::new(gate, &Inbox::new(gate.clone()), &CancellationToken::new())?;
    let each = channels.services.iter().map(|(name, service)| examine(&gate.config, name, &**service, send));
    let findings = Vec::from_iter(join_all(each).await.into_iter().flatten());
    if json {
        say!("{:#}", serde_json::json!({ "items": findings }))?;
    } else if findings.is_empty() {
        say!("No channel in this config has a service to try.")?;
    }
    for Finding { channel, kind, to, works, detail } in findings.iter().filter(|_| !json) {
        let place = to.as_ref().map(|to| format!(" to {to}")).unwrap_or_default();
        say!("{}  {channel} ({kind}){place}: {detail}", if *works { "ok    " } else { "FAILED" })?;
    }
    let failed = findings.iter().filter(|finding| !finding.works).count();
    ensure!(failed == 0, "{failed} of {} checks failed.", findings.len());
    Ok(())
}

async fn examine<'a>(config: &Config, channel: &'a str, service: &dyn Service, sends: bool) -> Vec<Finding<'a>> {
    let kind = (&config.channels[channel]).into();
    let finding = |to, outcome: Result<String, String>| Finding {
        channel,
        kind,
        to,
        works: outcome.is_ok(),
        detail: outcome.unwrap_or_else(|cause| cause),
    };
    let mut findings = vec![finding(None, service.check().await.map_err(|error| config.scrubber.scrub(error.cause)))];
    for place in if sends && findings[0].works { trial::places_on(config, channel, None) } else { Vec::new() } {
        let sent = trial::send_card(config, service, &place, "countersign doctor").await;
        findings.push(finding(Some(place.to), sent.map(|()| "The service took a test card.".into())));
    }
    findings
}
