//! A conversation as its user sees it, for chats that read from the record instead of being sent messages.

use crate::approval::{self, Audience};
use crate::config::Config;
use crate::domain::{ApprovalState, Call, CallState, Card, ConversationKey, File, Input, Offer, RunStatus};
use crate::gate::Gate;
use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

const RUNS_SHOWN: u32 = 50;

#[derive(Debug, Default)]
pub struct ChatLog {
    /// Oldest first.
    pub lines: Vec<Line>,
    /// The agent is working on an answer.
    pub is_busy: bool,
}

#[derive(Debug, Serialize)]
pub struct Line {
    pub at: Timestamp,
    pub speaker: Speaker,
    pub text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offer: Option<Offer>,
    /// What the user is asked to confirm.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub card: Option<Card>,
    /// For a notice about a call that has a review.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub review: Option<ApprovalState>,
    /// A later line says how it ended.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_overtaken: bool,
    /// The ids of those that the user attached.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Speaker {
    User,
    /// Writes Markdown.
    Agent,
    Staff,
    Service,
}

pub async fn chat_log(gate: &Gate, conversation: &ConversationKey) -> Result<ChatLog> {
    let mut db = gate.store.read().await?;
    let mut log = ChatLog::default();
    let (config, now) = (&gate.config, gate.store.clock().now());
    for run in db.recent_runs(conversation, RUNS_SHOWN).await? {
        log.is_busy |= !run.status.is_at_rest() && run.input != Input::FollowUp;
        if let Input::Text(text) = &run.input {
            let images = run.files.iter().filter_map(File::image).map(|image| image.id.clone()).collect();
            log.lines.push(Line { images, ..Line::new(run.created_at, Speaker::User, text.clone()) });
        }
        let has_calls = run.steps.iter().any(|step| !step.tool_uses.is_empty());
        for call in if has_calls { db.calls_of_run(run.id).await? } else { Vec::new() } {
            log.lines.extend(lines_of(call, config, now));
        }
        let speaker = match run.input {
            // A sub-agent answers its caller.
            Input::Task(_) => continue,
            Input::Staff => Speaker::Staff,
            Input::Text(_) | Input::RaiseAgain(_) if run.status == RunStatus::Completed && !run.steps.is_empty() => {
                Speaker::Agent
            }
            _ => Speaker::Service,
        };
        log.lines.extend(run.ended_at.zip(run.output).map(|(at, text)| Line::new(at, speaker, text)));
    }
    log.lines.sort_by_key(|line| line.at);
    Ok(log)
}

impl Line {
    fn new(at: Timestamp, speaker: Speaker, text: String) -> Self {
        Self { at, speaker, text, offer: None, card: None, review: None, is_overtaken: false, images: Vec::new() }
    }
}

/// That it was asked for, reviewers' questions, and how it ended. Its button goes under whichever end is its latest.
fn lines_of(mut call: Call, config: &Config, now: Timestamp) -> Vec<Line> {
    let review = call.approval.as_ref().map(|approval| approval.state);
    let notice = |call: &Call, at| {
        Some(Line { review, ..Line::new(at, Speaker::Service, approval::notice_for_user(call, config)?) })
    };
    let mut offer = approval::offer_for_user(&call, config);
    let ended = call.ended_at.and_then(|at| notice(&call, at)).map(|line| Line { offer: offer.take(), ..line });
    let is_asked = approval::awaits_requester(&call, config, now);
    let card = is_asked
        .then(|| approval::card(&call, Audience::Requester, config.wording_for(&call.origin.requester), config, now))
        .flatten();
    let questions =
        approval::questions_for_user(&call, config).into_iter().map(|(at, text)| Line::new(at, Speaker::Staff, text));
    call.state = CallState::Waiting;
    let asked =
        notice(&call, call.created_at).map(|line| Line { offer, card, is_overtaken: call.ended_at.is_some(), ..line });
    asked.into_iter().chain(questions).chain(ended).collect()
}
