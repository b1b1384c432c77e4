//! What the outbox asks of a channel.

use super::{CallId, Card, HandoffCard, HandoffId, Offer, Paces, REQUESTER, RunId};
use async_trait::async_trait;
use jiff::Timestamp;
use lettre::message::Mailbox;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

/// All that the outbox can send through, by name.
pub type Senders = HashMap<String, Arc<dyn Channel>>;

#[async_trait]
pub trait Channel: Send + Sync {
    /// Sends `message`, or brings an earlier copy of it up to date.
    ///
    /// `receipt` is the channel's own note of what it has sent so far. It is stored even if the send fails,
    /// and handed back with the next attempt.
    async fn send(&self, to: &Address, message: Outgoing, receipt: &mut Option<String>) -> Result<(), SendError>;

    /// The service's rate limits for a new message, or for the update of a card.
    fn paces(&self, _to: &Address, _is_update: bool) -> Paces {
        Paces::default()
    }

    /// Shows that an answer is on its way, for a few seconds.
    async fn show_typing(&self, _to: &Address) {}

    /// One that a user has sent.
    async fn fetch_file(&self, _id: &str) -> Result<Vec<u8>, SendError> {
        Err(SendError::refused("This channel has no files."))
    }
}

/// One that a user has sent, for reviewers and staff to see.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Photo {
    /// The one that keeps it. Without that it was uploaded, and `id` is the stored image's.
    pub channel: Option<String>,
    pub id: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Address {
    /// A name under `[channels]`.
    pub channel: String,
    /// A chat, a Slack channel or member, or a mailbox.
    pub to: String,
    /// A topic within the chat.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thread: Option<String>,
    /// The message to answer, where several people talk at once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub in_reply_to: Option<String>,
    /// The one member of a shared channel who may see the message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub only_for: Option<String>,
    /// The person whose own address this is, or `requester` for the chat in which they confirm.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub person: Option<String>,
}

impl Address {
    /// For the audit log, where a user's chat must not be named.
    pub fn label(&self) -> String {
        format!("{} to {}", self.channel, self.person.as_ref().unwrap_or(&self.to))
    }

    pub fn each_place_once(addresses: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut distinct = Vec::<Self>::new();
        for address in addresses {
            if !distinct.iter().any(|other| other.is_same_place(&address)) {
                distinct.push(address);
            }
        }
        distinct
    }

    /// Whether one card serves both. A requester gets their own, even in the reviewers' group.
    pub fn is_same_place(&self, other: &Self) -> bool {
        let [is_requesters, is_too] = [self, other].map(|address| address.person.as_deref() == Some(REQUESTER));
        (&self.channel, &self.thread, is_requesters) == (&other.channel, &other.thread, is_too)
            && self.to.eq_ignore_ascii_case(&other.to)
    }
}

/// What waits in the outbox. A card is written when it is sent, so it always shows the approval as it is then.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    Card,
    /// The last update of a requester's card. Its row then goes, because it names their chat.
    ErasedCard(CallId),
    /// Dropped if the approval has ended, or the next reminder is due, before it can be sent.
    Reminder {
        call: CallId,
        until: Timestamp,
        why: Nudge,
    },
    Handoff,
    /// For the thread of a handoff's card at the same address, if that has one.
    InThread(HandoffId, String),
    Offering(String, Offer),
    Plain(String),
    Markdown(String),
    /// The result of a run that has ended.
    Report(RunId),
    Memory(MemoryChange),
    /// A sign-in link for the addressee, which is only made when it is sent.
    SignIn,
}

/// To a history in an external store.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MemoryChange {
    /// LangChain messages, each with an id of its own, and how long the history is then kept.
    Append(Vec<serde_json::Value>, Option<Duration>),
    Clear,
}

/// Why reviewers are written to again.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Nudge {
    Waiting,
    Edited,
    Answered,
}

#[derive(Debug)]
pub enum Outgoing {
    Card(Box<Card>),
    Handoff(Box<HandoffCard>),
    /// With the receipt of the card that began the thread.
    InThread {
        card: String,
        text: String,
    },
    Offering(String, Offer),
    Plain(String),
    Markdown(String),
    /// JSON for a program, under an id that is the same for every attempt.
    Event {
        id: String,
        body: String,
    },
    Memory(MemoryChange),
    Mail(Box<Mail>),
}

/// What an `email` tool sends.
#[derive(Debug)]
pub struct Mail {
    /// The same for every attempt, so that mail programs can tell a repeat.
    pub id: String,
    pub to: Vec<Mailbox>,
    pub cc: Vec<Mailbox>,
    pub bcc: Vec<Mailbox>,
    pub reply_to: Vec<Mailbox>,
    pub subject: String,
    pub text: String,
}

impl Mail {
    pub fn recipients(&self) -> impl Iterator<Item = &Mailbox> {
        self.to.iter().chain(&self.cc).chain(&self.bcc)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct SendError {
    /// Names the cause and, where there is one, the fix.
    pub cause: String,
    /// The service refused this very message, so sending it again is pointless.
    pub is_final: bool,
    pub may_have_arrived: bool,
    pub retry_after: Option<Duration>,
}

impl SendError {
    pub fn temporary(cause: impl ToString) -> Self {
        Self { cause: cause.to_string(), is_final: false, may_have_arrived: false, retry_after: None }
    }

    /// The service did not say what became of the message.
    pub fn unanswered(cause: impl ToString) -> Self {
        Self { may_have_arrived: true, ..Self::temporary(cause) }
    }

    pub fn refused(cause: impl ToString) -> Self {
        Self { is_final: true, ..Self::temporary(cause) }
    }
}

impl Photo {
    /// One that was sent this long before a request or a handoff belongs to it.
    pub const COUNTS_FOR: std::time::Duration = std::time::Duration::from_secs(3600);
}
