//! `countersign chat`. If a server is running, it does the work. If not, one runs for as long as the chat does.

use super::approvals::print_card;
use super::serve::{Served, scripted_note, welcome};
use super::signals::Signals;
use super::{WrongCall, known, say};
use crate::agent::{Accepted, ChatLog, Inbox, Incoming, Speaker, chat_log};
use crate::approval::Ballot;
use crate::config::Config;
use crate::domain::text::visible;
use crate::domain::{Card, Decision, Input, Origin, Requester};
use crate::gate::Gate;
use crate::store::Topic;
use anyhow::Result;
use clap::Args;
use jiff::Timestamp;
use std::path::Path;
use std::time::Duration;
use tokio::sync::mpsc;

/// For answers that the server writes in another process.
const POLL: Duration = Duration::from_millis(250);

#[derive(Args)]
pub(super) struct Arguments {
    /// The agent to talk to, if there are several
    agent: Option<String>,
    /// Chat as this person, who then cannot approve what the chat asks for
    #[arg(long = "as", value_name = "PERSON")]
    person: Option<String>,
}

pub(super) async fn run(file: &Path, arguments: Arguments) -> Result<()> {
    let config = Config::load(file)?;
    let origin = origin(&config, arguments.agent, arguments.person)?;
    let Served { gate, own_server } = Served::join(file, config).await?;
    match &own_server {
        Some(app) => eprintln!("{}", welcome(&app.gate).await?),
        None => scripted_note(&gate.config, &origin.agent).iter().for_each(|note| eprintln!("{note}")),
    }
    eprintln!(
        "You are talking to {}. /cancel withdraws a request, /reset starts over, and Ctrl-D leaves.",
        origin.agent
    );
    let mut signals = Signals::to_stop()?;
    let done = tokio::select! {
        done = converse(&gate, origin) => done,
        () = signals.next() => Ok(()),
    };
    Served { gate, own_server }.leave().await;
    done
}

pub(super) fn origin(config: &Config, agent: Option<String>, person: Option<String>) -> Result<Origin, WrongCall> {
    let agents: Vec<_> = config.agents.keys().map(String::as_str).collect();
    let agent = match (agent, &agents[..]) {
        (Some(agent), _) => known("agent", agent, config.agents.keys())?,
        (None, [only]) => only.to_string(),
        (None, _) => return Err(WrongCall(format!("Name the agent to talk to: {}.", agents.join(", ")))),
    };
    let requester = match person {
        Some(person) => Requester::person(known("person", person, config.people.keys())?, "terminal"),
        None => Requester::anonymous("terminal:local".into(), "terminal"),
    };
    Ok(Origin::new(&agent, "terminal".into(), &requester.id.clone(), requester))
}

/// Sends each line once the one before has been answered, and prints whatever the agent or the service says.
async fn converse(gate: &Gate, origin: Origin) -> Result<()> {
    let (inbox, mut typed) = (Inbox::new(gate.clone()), typed_lines());
    let mut updates = gate.store.live().subscribe(Topic::Conversation(origin.conversation.clone()));
    let mut printed_until = gate.store.clock().now();
    let mut shown = String::new();
    loop {
        updates.clear();
        let log = chat_log(gate, &origin.conversation).await?;
        let question = print_news(&log, &origin, &mut printed_until, &mut shown)?;
        let line = tokio::select! {
            line = typed.recv(), if !log.is_busy => line,
            _ = tokio::time::timeout(POLL, updates.next()) => continue,
        };
        let Some(line) = line.transpose()? else { return Ok(()) };
        if let Some((card, decision)) = question.zip(decision_in(&line)) {
            let ballot = Ballot::new(origin.requester.id.clone(), "terminal", decision);
            if let Err(refused) =
                gate.vote(card.approval, Ballot { digest: Some(card.digest.clone()), ..ballot }).await?
            {
                eprintln!("{refused}");
            }
        } else if !line.trim().is_empty() {
            loop {
                match inbox.accept(Incoming::new(origin.clone(), Input::typed(line.trim()))).await? {
                    Accepted::TooFast { wait, .. } => tokio::time::sleep(wait).await,
                    Accepted::Unfit(unfit) => break eprintln!("{}", unfit.cause()),
                    Accepted::New(_) | Accepted::Repeat { .. } => break,
                }
            }
        }
    }
}

/// The terminal's buttons.
fn decision_in(line: &str) -> Option<Decision> {
    match line.trim().to_lowercase().as_str() {
        "/confirm" => Some(Decision::Approve),
        "/decline" => Some(Decision::Reject),
        _ => None,
    }
}

/// Returns what the user is being asked to confirm. `shown` is the digest of the last such card.
fn print_news<'l>(
    log: &'l ChatLog,
    origin: &Origin,
    printed_until: &mut Timestamp,
    shown: &mut String,
) -> Result<Option<&'l Card>> {
    let since = *printed_until;
    for line in log.lines.iter().filter(|line| line.at > since && line.speaker != Speaker::User) {
        let speaker = if line.speaker == Speaker::Agent { &origin.agent } else { "Countersign" };
        // A model's text must not be able to drive the terminal.
        say!("{speaker}: {}", visible(&line.text))?;
        *printed_until = line.at;
    }
    let question = log.lines.iter().find_map(|line| line.card.as_ref());
    if let Some(card) = question.filter(|card| card.digest != *shown) {
        print_card(card)?;
        say!("\nType /confirm or /decline.")?;
    }
    *shown = question.map(|card| card.digest.clone()).unwrap_or_default();
    Ok(question)
}

/// Read on a plain thread, because a read from the terminal cannot be cancelled and would hold up the exit.
fn typed_lines() -> mpsc::Receiver<std::io::Result<String>> {
    let (sender, lines) = mpsc::channel(1);
    std::thread::spawn(move || std::io::stdin().lines().try_for_each(|line| sender.blocking_send(line)));
    lines
}
