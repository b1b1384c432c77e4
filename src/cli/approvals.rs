//! `countersign approvals`. It reads the database directly, so it works beside a server or without one.

use super::{known, say};
use crate::approval::{self, Ballot};
use crate::domain::text::{utc, visible};
use crate::domain::{ApprovalId, ApprovalState, Call, Decision};
use crate::gate::Gate;
use crate::store::{ApprovalFilter, Visibility};
use crate::web::views::{ApprovalPage, ApprovalView};
use anyhow::{Context, Result, anyhow};
use clap::{Args, Subcommand};

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub(super) struct Arguments {
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    listing: Listing,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// List approvals, newest first (the default)
    List(Listing),
    /// Show one approval with its timeline
    Show { id: ApprovalId },
    /// Approve a call
    Approve(Vote),
    /// Reject a call
    Reject(Vote),
}

#[derive(Args)]
struct Listing {
    /// Only these: pending, approved, rejected, timed_out or cancelled
    #[arg(long)]
    state: Option<ApprovalState>,
    /// Start after this approval
    #[arg(long, value_name = "ID")]
    after: Option<ApprovalId>,
    /// How many to list
    #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
}

#[derive(Args)]
struct Vote {
    id: ApprovalId,
    /// The reviewer who decides
    #[arg(long = "as", value_name = "PERSON")]
    person: String,
    /// The model is told the reason for a rejection
    #[arg(long)]
    reason: Option<String>,
}

pub(super) async fn run(gate: &Gate, Arguments { json, listing, action }: Arguments) -> Result<()> {
    match action.unwrap_or(Action::List(listing)) {
        Action::List(listing) => list(gate, listing, json).await,
        Action::Show { id } => show(gate, id, json).await,
        Action::Approve(vote) => decide(gate, vote, Decision::Approve, json).await,
        Action::Reject(vote) => decide(gate, vote, Decision::Reject, json).await,
    }
}

async fn list(gate: &Gate, Listing { state, after, limit }: Listing, as_json: bool) -> Result<()> {
    let (calls, next) = gate
        .store
        .read()
        .await?
        .approvals(&ApprovalFilter { visibility: Visibility::All, state, after, limit })
        .await?;
    if as_json {
        return Ok(say!("{}", serde_json::to_string_pretty(&ApprovalPage::of(&calls, next))?)?);
    }
    for (call, approval) in calls.iter().filter_map(|call| Some((call, call.approval.as_ref()?))) {
        let (state, outcome) = (<&str>::from(approval.state), <&str>::from(call.state));
        let (asked, tool) = (utc(call.created_at), &call.frozen.tool);
        say!("{}  {state:9}  {outcome:9}  {asked}  {tool}  {}", approval.id, call.frozen.summary())?;
    }
    match next {
        Some(next) => eprintln!("There are more. Add --after {next}"),
        None if calls.is_empty() => eprintln!("There are no such approvals."),
        None => {}
    }
    Ok(())
}

async fn show(gate: &Gate, id: ApprovalId, as_json: bool) -> Result<()> {
    let mut db = gate.store.read().await?;
    let call = db.approval(id).await?.with_context(|| format!("There is no approval {id}."))?;
    if as_json {
        return print_json(&call);
    }
    let card = approval::card(&call, call.approval.as_ref().context("the call has no approval")?, &gate.config);
    say!("{}\n{}", card.title, card.status)?;
    for section in &card.sections {
        say!("\n{}\n  {}", section.heading, section.text().replace('\n', "\n  "))?;
    }
    say!("\nTimeline")?;
    for event in db.events_of(&call.id.to_string()).await? {
        let by = event.actor.map(|actor| format!(" by {actor}")).unwrap_or_default();
        say!("{}", visible(format!("  {}  {}{by}  {}", utc(event.at), event.kind, event.detail).trim_end()))?;
    }
    if let Some(result) = &call.result {
        say!("\nResult\n  {}", visible(result).replace('\n', "\n  "))?;
    }
    Ok(())
}

async fn decide(gate: &Gate, vote: Vote, decision: Decision, as_json: bool) -> Result<()> {
    let by = known("person", vote.person, gate.config.people.keys())?;
    let ballot = Ballot { by, via: "terminal", decision, reason: vote.reason, digest: None, answer_to: None };
    let call = gate.vote(vote.id, ballot).await?.map_err(|refused| anyhow!(refused.message))?;
    match call.approval.as_ref().filter(|_| !as_json) {
        Some(approval) => Ok(say!("{}", approval::status_of(&call, approval, &gate.config.wording))?),
        None => print_json(&call),
    }
}

fn print_json(call: &Call) -> Result<()> {
    Ok(say!("{}", serde_json::to_string_pretty(&ApprovalView::of(call))?)?)
}
