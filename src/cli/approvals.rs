//! `countersign approvals`. It reads the database directly, so it works beside a server or without one.

use super::{WrongCall, known, one_of, say};
use crate::approval::{self, Audience, Ballot};
use crate::domain::text::{is_longer, utc, visible};
use crate::domain::{ApprovalId, ApprovalState, Call, Card, Decision};
use crate::gate::Gate;
use crate::store::ApprovalFilter;
use crate::tools;
use crate::views::{ApprovalPage, ApprovalView, Viewer};
use anyhow::{Context, Result};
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
    Approve {
        #[command(flatten)]
        vote: Vote,
        /// Change an argument first, as in --set amount=20
        #[arg(long, value_name = "NAME=VALUE", value_parser = name_and_value)]
        set: Vec<(String, String)>,
    },
    /// Reject a call
    Reject(Vote),
    /// Send the requester a question
    Ask {
        id: ApprovalId,
        question: String,
        /// The reviewer who asks
        #[arg(long = "as", value_name = "PERSON")]
        person: String,
    },
    /// Raise a request that timed out again, as a new approval
    RaiseAgain {
        id: ApprovalId,
        /// One of its reviewers
        #[arg(long = "as", value_name = "PERSON")]
        person: String,
    },
}

#[derive(Args)]
struct Listing {
    /// Only these: pending, approved, rejected, timed_out or cancelled
    #[arg(long, value_parser = one_of::<ApprovalState>)]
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
    /// The version that you have seen, from `approvals show`. It is needed once the call has been edited
    #[arg(long)]
    digest: Option<String>,
}

fn name_and_value(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.trim().into(), value.into())).ok_or("write it like amount=20")
}

pub(super) async fn run(gate: &Gate, Arguments { json, listing, action }: Arguments) -> Result<()> {
    match action.unwrap_or(Action::List(listing)) {
        Action::List(listing) => list(gate, listing, json).await,
        Action::Show { id } => show(gate, id, json).await,
        Action::Approve { vote, set } => decide(gate, vote, Decision::Approve, set, json).await,
        Action::Reject(vote) => decide(gate, vote, Decision::Reject, Vec::new(), json).await,
        Action::Ask { id, question, person } => {
            let question = Ballot::checked_reason(Some(question)).map_err(WrongCall)?.unwrap_or_default();
            gate.ask(id, known("person", person, gate.config.people.keys())?, "terminal", question).await??;
            Ok(say!("The question is on its way. `approvals show {id}` will have the answer.")?)
        }
        Action::RaiseAgain { id, person } => {
            gate.raise_again(id, known("person", person, gate.config.people.keys())?, "terminal").await??;
            Ok(say!("If its lookups and rules still let it, the request will become a new approval.")?)
        }
    }
}

async fn list(gate: &Gate, Listing { state, after, limit }: Listing, as_json: bool) -> Result<()> {
    let (calls, next) = gate
        .store
        .read()
        .await?
        .approvals(&ApprovalFilter { state, after, limit, ..ApprovalFilter::default() })
        .await?;
    if as_json {
        return Ok(say!("{}", serde_json::to_string_pretty(&ApprovalPage::of(&calls, next, Viewer::of(gate)))?)?);
    }
    for (call, approval) in calls.iter().filter_map(|call| Some((call, call.approval.as_ref()?))) {
        let (state, outcome) = (<&str>::from(approval.state), <&str>::from(call.state));
        let (asked, tool) = (utc(call.created_at), &call.frozen.tool);
        say!("{}  {state:9}  {outcome:9}  {asked}  {tool}  {}", approval.id, call.frozen.summary())?;
        if approval.is_pending() {
            say!(
                "  {}",
                approval::status_of(
                    call,
                    Audience::Reviewer,
                    &gate.config.wording,
                    &gate.config,
                    gate.store.clock().now()
                )
            )?;
        }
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
        return print_json(gate, &call);
    }
    let card = approval::card(&call, Audience::Reviewer, &gate.config.wording, &gate.config, gate.store.clock().now());
    print_card(&card.context("the call has no approval")?)?;
    say!("\nCall\n  {}\n\nDigest\n  {}\n\nTimeline", call.id, call.digest)?;
    for event in db.events_of(&call.id.to_string()).await? {
        let by = event.actor.as_ref().map(|actor| format!(" by {actor}")).unwrap_or_default();
        say!("{}", visible(format!("  {}  {}{by}  {}", utc(event.at), event.kind, event.summary()).trim_end()))?;
    }
    if let Some(result) = call.result.as_ref().filter(|result| is_longer(result, 300)) {
        say!("\nThe whole result\n  {}", visible(result).replace('\n', "\n  "))?;
    }
    Ok(())
}

pub(super) fn print_card(card: &Card) -> Result<()> {
    say!("{}\n{}", card.title, card.status)?;
    for section in &card.sections {
        say!("\n{}\n  {}", section.heading, section.text().replace('\n', "\n  "))?;
    }
    Ok(())
}

async fn decide(gate: &Gate, vote: Vote, decision: Decision, set: Vec<(String, String)>, as_json: bool) -> Result<()> {
    let config = &gate.config;
    let ballot = Ballot::new(known("person", vote.person, config.people.keys())?, "terminal", decision);
    let call = gate.store.read().await?.approval(vote.id).await?;
    let tool = match call {
        Some(call) => gate.tool_of(&call.origin.agent, &call.frozen.tool).await.ok(),
        None => None,
    };
    let typed = |(name, text): (String, String)| {
        Ok((name.clone(), tools::typed_argument(tool.as_deref(), &name, text).map_err(WrongCall)?))
    };
    let parameters = (!set.is_empty()).then(|| set.into_iter().map(typed).collect::<Result<_>>()).transpose()?;
    let reason = Ballot::checked_reason(vote.reason).map_err(WrongCall)?;
    let call = gate.vote(vote.id, Ballot { reason, digest: vote.digest, parameters, ..ballot }).await??;
    match as_json {
        true => print_json(gate, &call),
        false => Ok(say!(
            "{}",
            approval::status_of(&call, Audience::Reviewer, &config.wording, config, gate.store.clock().now())
        )?),
    }
}

fn print_json(gate: &Gate, call: &Call) -> Result<()> {
    Ok(say!("{}", serde_json::to_string_pretty(&ApprovalView::of(call, Viewer::of(gate)))?)?)
}
