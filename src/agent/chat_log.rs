//! A conversation as its user sees it, for chats that read from the record instead of being sent messages.

use crate::approval::{self, Audience};
use crate::domain::{ApprovalId, CallState, Card, ConversationKey, Input, RunStatus};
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
    /// The request that the line is about, while the user can withdraw it.
    pub pending: Option<ApprovalId>,
    /// What the user is asked to confirm.
    pub card: Option<Card>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Speaker {
    User,
    /// Writes Markdown.
    Agent,
    Service,
}

pub async fn chat_log(gate: &Gate, conversation: &ConversationKey) -> Result<ChatLog> {
    let mut db = gate.store.read().await?;
    let mut log = ChatLog::default();
    let (config, now) = (&gate.config, gate.store.clock().now());
    let line = |at: Option<Timestamp>, speaker, text: Option<String>| {
        Some(Line { at: at?, speaker, text: text?, pending: None, card: None })
    };
    for run in db.recent_runs(conversation, RUNS_SHOWN, false).await? {
        log.is_busy |= !run.status.is_at_rest();
        log.lines.extend(line(Some(run.created_at), Speaker::User, run.input.text().map(Into::into)));
        let has_calls = run.steps.iter().any(|step| !step.tool_uses.is_empty());
        for mut call in if has_calls { db.calls_of_run(run.id).await? } else { Vec::new() } {
            log.lines.extend(line(call.ended_at, Speaker::Service, approval::notice_for_user(&call, config)));
            let pending = call.pending_approval().map(|approval| approval.id);
            let is_asked = approval::awaits_requester(&call, config, now);
            let card = is_asked.then(|| approval::card(&call, Audience::Requester, config, now)).flatten();
            call.state = CallState::Waiting;
            let asked = line(Some(call.created_at), Speaker::Service, approval::notice_for_user(&call, config));
            log.lines.extend(asked.map(|line| Line { pending, card, ..line }));
        }
        let is_from_model = matches!(run.input, Input::Text(_)) && run.status == RunStatus::Completed;
        log.lines.extend(line(run.ended_at, if is_from_model { Speaker::Agent } else { Speaker::Service }, run.output));
    }
    log.lines.sort_by_key(|line| line.at);
    Ok(log)
}
