//! `countersign pause`, `resume` and `resolve`.

use super::{WrongCall, admin, known, one_of, say};
use crate::approval::Ballot;
use crate::domain::text::utc;
use crate::domain::{CallId, Pausable, Resolution};
use crate::gate::{Finding, Gate};
use crate::store::{FAILURES_SHOWN_FOR, Visibility};
use crate::views::{CallDetails, Listed};
use anyhow::Result;
use clap::Args;

const MOST_LISTED: u32 = 200;

#[derive(Args)]
pub(super) struct Switch {
    /// tool or agent. Without it, lists what is paused
    #[arg(requires = "name", value_parser = one_of::<Pausable>)]
    kind: Option<Pausable>,
    name: Option<String>,
    /// The admin who does it [default: the only one]
    #[arg(long = "as", value_name = "PERSON")]
    person: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(super) async fn switch(gate: &Gate, Switch { kind, name, person, json }: Switch, is_paused: bool) -> Result<()> {
    if let Some((kind, name)) = kind.zip(name) {
        let name = known(kind.into(), name, gate.config.pausable(kind, &gate.pauses().await?).into_iter())?;
        gate.set_paused(kind, name, is_paused, admin(&gate.config, person)?).await?;
    }
    let pauses = gate.pauses().await?.0;
    if json {
        return Ok(say!("{}", serde_json::to_string_pretty(&Listed { items: pauses })?)?);
    }
    if pauses.is_empty() {
        say!("Nothing is paused.")?;
    }
    for pause in pauses {
        say!("The {} {} is paused, by {} since {}.", <&str>::from(pause.kind), pause.name, pause.by, utc(pause.at))?;
    }
    Ok(())
}

#[derive(Args)]
pub(super) struct Resolve {
    /// The call. Without it, lists those that are unknown, and approved ones that have failed
    #[arg(requires_all = ["resolution", "person"])]
    call: Option<CallId>,
    /// happened, did_not_happen or run_again
    #[arg(value_parser = one_of::<Resolution>)]
    resolution: Option<Resolution>,
    /// The reviewer or admin who has checked
    #[arg(long = "as", value_name = "PERSON")]
    person: Option<String>,
    /// For the audit log
    #[arg(long)]
    note: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(super) async fn resolve(gate: &Gate, Resolve { call, resolution, person, note, json }: Resolve) -> Result<()> {
    let (Some(id), Some(resolution), Some(person)) = (call, resolution, person) else {
        return list_unresolved(gate, json).await;
    };
    let (by, note) =
        (known("person", person, gate.config.people.keys())?, Ballot::checked_reason(note).map_err(WrongCall)?);
    let call = gate.resolve(id, Finding { by, via: "terminal", resolution, attempts: None, note }).await??;
    Ok(match resolution {
        _ if json => say!("{}", serde_json::to_string_pretty(&CallDetails::of(&call))?),
        Resolution::RunAgain => say!("The server will send {} once more.", call.frozen.tool),
        _ => say!("{} is now recorded as {}.", call.frozen.tool, <&str>::from(call.state)),
    }?)
}

async fn list_unresolved(gate: &Gate, as_json: bool) -> Result<()> {
    let (mut db, since) = (gate.store.read().await?, gate.store.clock().now() - FAILURES_SHOWN_FOR);
    let mut calls = db.unknown_calls(&Visibility::ALL, MOST_LISTED).await?;
    calls.extend(db.failed_calls(&Visibility::ALL, since, MOST_LISTED).await?);
    if as_json {
        let items = Vec::from_iter(calls.iter().map(CallDetails::of));
        return Ok(say!("{}", serde_json::to_string_pretty(&Listed { items })?)?);
    }
    if calls.is_empty() {
        eprintln!("No call has an unknown outcome, and no approved one has failed this week.");
    }
    for call in calls {
        let state = <&str>::from(call.state);
        say!("{}  {}  {}  {}  ({state})", call.id, utc(call.created_at), call.frozen.tool, call.frozen.summary())?;
    }
    Ok(())
}
