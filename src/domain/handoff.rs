//! A conversation that staff have been asked to take over from the agent.

use super::{ConversationKey, HandoffId, Origin};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Handoff {
    pub id: HandoffId,
    /// The tool whose settings it follows. It is empty if an admin has taken the conversation over unasked.
    pub tool: String,
    pub origin: Origin,
    /// Where it began, if its user has linked their account since.
    pub earlier: Option<ConversationKey>,
    /// What the model, or the service, says that it is about.
    pub summary: String,
    pub state: HandoffState,
    /// Whoever answered last.
    pub owner: Option<String>,
    /// Set while the user is waiting for a word from staff.
    pub due_at: Option<Timestamp>,
    pub created_at: Timestamp,
    pub ended_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum HandoffState {
    Open,
    HandedBack,
    /// Nobody answered by the deadline.
    Missed,
    /// The user reset the conversation, or their account was unlinked.
    Cancelled,
}

/// What staff are shown. Like a [`super::Card`], it is plain text.
#[derive(Clone, Debug, Serialize)]
pub struct HandoffCard {
    pub id: HandoffId,
    pub title: String,
    pub requester: String,
    pub summary: String,
    pub status: String,
    pub url: String,
    pub is_open: bool,
}

impl Handoff {
    pub fn is_open(&self) -> bool {
        self.state == HandoffState::Open
    }
}

impl HandoffCard {
    /// For a channel without threads, where it can only lead to the dashboard.
    pub fn as_text(&self) -> String {
        format!("{}\n{}\n{}", self.title, self.status, self.url)
    }
}
