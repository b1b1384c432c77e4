//! A conversation as its user sees it, for chats that read from the record instead of being sent messages.

use crate::approval;
use crate::domain::{CallState, ConversationKey, Input, RunStatus};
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
    let mut say = |at: Option<Timestamp>, speaker, text: Option<String>| {
        log.lines.extend(at.zip(text).map(|(at, text)| Line { at, speaker, text }));
    };
    for run in db.recent_runs(conversation, RUNS_SHOWN, false).await? {
        log.is_busy |= !run.status.is_at_rest();
        say(Some(run.created_at), Speaker::User, run.input.text().map(Into::into));
        let has_calls = run.steps.iter().any(|step| !step.tool_uses.is_empty());
        for mut call in if has_calls { db.calls_of_run(run.id).await? } else { Vec::new() } {
            say(call.ended_at, Speaker::Service, approval::notice_for_user(&call, &gate.config.wording));
            call.state = CallState::Waiting;
            say(Some(call.created_at), Speaker::Service, approval::notice_for_user(&call, &gate.config.wording));
        }
        let is_from_model = matches!(run.input, Input::Text(_)) && run.status == RunStatus::Completed;
        say(run.ended_at, if is_from_model { Speaker::Agent } else { Speaker::Service }, run.output);
    }
    log.lines.sort_by_key(|line| line.at);
    Ok(log)
}
