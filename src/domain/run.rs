//! A run: the agent's work on one message.

use super::{Address, Call, CallId, ConversationKey, Object, Recalled, RunId, Step, ToolUse};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};

#[derive(Clone, Debug)]
pub struct Run {
    pub id: RunId,
    pub origin: Origin,
    pub input: Input,
    /// `$context`: values from a trusted client.
    pub context: Object,
    pub status: RunStatus,
    /// Grows with each claim. A write that names an older number is refused.
    pub fence: i64,
    /// How often the run was taken from a dead worker since it last made progress.
    pub takeovers: i64,
    pub recalled: Option<Recalled>,
    pub steps: Vec<Step>,
    pub output: Option<String>,
    /// Why the run failed, for admins.
    pub error: Option<String>,
    pub created_at: Timestamp,
    pub ended_at: Option<Timestamp>,
}

impl Run {
    pub fn new(origin: Origin, input: Input, context: Object, now: Timestamp) -> Self {
        Self {
            id: RunId::generate(),
            origin,
            input,
            context,
            status: RunStatus::Queued,
            fence: 1,
            takeovers: 0,
            recalled: None,
            steps: Vec::new(),
            output: None,
            error: None,
            created_at: now,
            ended_at: None,
        }
    }

    /// Every tool use that the model can see: those in its window, and its own.
    pub fn tool_uses_in_view(&self) -> impl Iterator<Item = &ToolUse> {
        let earlier =
            self.recalled.iter().flat_map(|recalled| &recalled.exchanges).flat_map(|exchange| &exchange.steps);
        earlier.chain(&self.steps).flat_map(|step| &step.tool_uses)
    }
}

/// A run with its calls, oldest first.
#[derive(Clone, Debug)]
pub struct RunRecord {
    pub run: Run,
    pub calls: Vec<Call>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, EnumString, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RunStatus {
    Queued,
    Running,
    Waiting,
    Completed,
    Failed,
    Cancelled,
}

impl RunStatus {
    /// Nothing more will happen unless a person acts.
    pub fn is_at_rest(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }
}

/// Commands are runs too, so that they keep their place in the conversation and are answered once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Input {
    Text(String),
    Reset,
    /// Withdraws what the user has pending.
    Cancel,
    /// A person wants a call sent again after the attempt of this number.
    SendAgain {
        call: CallId,
        attempts: i64,
    },
    /// Makes a call that timed out once more.
    RaiseAgain(CallId),
    /// Sends the follow-ups of a call that has succeeded.
    FollowUp,
    /// A word from staff, which is the run's output.
    Staff,
    /// A word from the service, which is the run's output.
    Notice,
    /// A message that became part of the one before it.
    Gathered,
    Canned(Canned),
}

impl Input {
    /// Reads what a person typed in a chat.
    pub fn typed(text: &str) -> Self {
        let trimmed = text.trim();
        // A Telegram link can put a parameter after `/start`.
        match trimmed.split(' ').next() {
            Some(first) if first.eq_ignore_ascii_case("/start") => Self::Canned(Canned::Welcome),
            _ if trimmed.eq_ignore_ascii_case("/reset") => Self::Reset,
            _ if trimmed.eq_ignore_ascii_case("/cancel") => Self::Cancel,
            _ => Self::Text(text.to_owned()),
        }
    }

    /// What the model is to answer.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::RaiseAgain(_) => Some("[The request that timed out has been raised again.]"),
            _ => None,
        }
    }
}

/// A message that is answered with the phrase of the same name, without the model.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Canned {
    Welcome,
    TextOnly,
    SlowDown,
    NotAllowed,
    Linked,
    LinkInvalid,
    LinkSpent,
    Unlinked,
    NotLinked,
}

/// Where a message came from. The server fills in all of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Origin {
    pub agent: String,
    /// `channel:NAME`, `client:NAME` or `terminal`.
    pub source: String,
    pub conversation: ConversationKey,
    pub requester: Requester,
    /// Where answers are pushed. Without it they are read from the run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reply_to: Option<Address>,
    /// Messages that follow each other quickly are one turn.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub gathers: bool,
}

impl Origin {
    pub fn new(agent: &str, source: String, chat: &str, requester: Requester) -> Self {
        let conversation = ConversationKey::new(agent, &source, chat);
        Self { agent: agent.to_owned(), source, conversation, requester, reply_to: None, gathers: false }
    }

    /// For a chat whose account is linked. A history holds what tools returned for one customer, so each has their own.
    pub fn linked_to(self, customer: &str) -> Self {
        let requester = Requester { customer: Some(customer.into()), verified: true, ..self.requester };
        Self { conversation: self.conversation.of_customer(customer), requester, ..self }
    }
}

/// `$user`: the one who asked.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Requester {
    /// Unique across channels.
    pub id: String,
    pub channel: String,
    /// A client vouched for them, they are a linked customer, or they are one of the config's people.
    pub verified: bool,
    /// Their id as the channel or client knows it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub external_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub person: Option<String>,
    /// Their id at the shop, on whichever channel they write.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub customer: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub language: Option<String>,
}

impl Requester {
    pub const FIELDS: [&str; 8] =
        ["id", "channel", "verified", "external_id", "person", "customer", "name", "language"];

    /// One of the config's people, under the id that they have in every chat that knows them by name.
    pub fn person(name: String, channel: &str) -> Self {
        Self {
            id: format!("person:{name}"),
            channel: channel.into(),
            verified: true,
            person: Some(name),
            ..Self::default()
        }
    }

    /// What their limits and cooldown are kept under. A person or a customer has one on every channel.
    pub fn account(&self) -> String {
        match (&self.person, &self.customer) {
            (Some(name), _) => format!("person:{name}"),
            (None, Some(id)) => format!("customer:{id}"),
            (None, None) => self.id.clone(),
        }
    }

    /// Whether they are in a chat that can ask them to confirm. A client cannot decide, for them or anyone.
    pub fn can_confirm(&self) -> bool {
        self.channel != "api"
    }

    /// Whether they can get a new id at will, by clearing a cookie or opening a session.
    pub fn is_disposable(&self) -> bool {
        !self.verified && self.external_id.is_none()
    }

    pub fn anonymous(id: String, channel: &str) -> Self {
        Self { id, channel: channel.into(), ..Self::default() }
    }
}
