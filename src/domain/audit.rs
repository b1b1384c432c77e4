//! The audit log's entries. Each is hashed together with the one before it in its chain. What users, models and
//! reviewers wrote is kept apart and only its hash is chained, so erasing it breaks nothing.

use super::sha256;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Event {
    pub chain: String,
    /// From 1.
    pub position: i64,
    pub at: Timestamp,
    /// The id of a call or a handoff, or `person:`, `tool:` or `agent:` and a name, or `service`.
    pub subject: String,
    /// An [`EventKind`], unless someone has tampered with it.
    pub kind: String,
    /// Absent when the service itself acted.
    pub actor: Option<String>,
    pub detail: String,
    /// A JSON object with a random `salt`, so that its hash gives nothing away once it is erased.
    pub values: Option<String>,
    pub values_hash: Option<String>,
    pub hash: String,
}

/// The last event of a chain.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ChainHead {
    pub chain: String,
    pub length: i64,
    pub hash: String,
}

impl Event {
    /// What `hash` must be if the event before this one has the hash `previous`.
    pub fn hash_after(&self, previous: &str) -> String {
        let Self { chain, position, at, subject, kind, actor, detail, values_hash, .. } = self;
        let fields = (previous, chain, position, at, subject, kind, actor, detail, values_hash);
        sha256(serde_json::to_vec(&fields).expect("an event is plain data"))
    }

    /// For a timeline: the detail with each digest cut short, and what a person added in their own words.
    pub fn summary(&self) -> String {
        let is_digest = |word: &str| word.len() == 64 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
        let detail = self.detail.split(' ').map(|word| if is_digest(word) { &word[..8] } else { word });
        let words = ["note", "id", "text"].into_iter().filter_map(|key| Some(format!(" ({})", self.value(key)?)));
        Vec::from_iter(detail).join(" ") + &words.collect::<String>()
    }

    /// One of its values that is a text.
    pub fn value(&self, name: &str) -> Option<String> {
        Some(self.values.as_deref()?.parse::<serde_json::Value>().ok()?[name].as_str()?.into())
    }

    pub fn is(&self, kind: EventKind) -> bool {
        self.kind == <&str>::from(kind)
    }
}

impl ChainHead {
    pub fn append(&mut self, event: &mut Event) {
        self.length += 1;
        (event.chain, event.position) = (self.chain.clone(), self.length);
        event.hash = event.hash_after(&self.hash);
        self.hash.clone_from(&event.hash);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum EventKind {
    Requested,
    CardDelivered,
    DeliveryFailed,
    Reminded,
    Escalated,
    ReviewAdded,
    Asked,
    Answered,
    Edited,
    Voted,
    VoteRefused,
    Approved,
    Rejected,
    TimedOut,
    Cancelled,
    CallStarted,
    CallSucceeded,
    CallFailed,
    CallUnknown,
    CallSkipped,
    Resolved,
    RaisedAgain,
    HandedOver,
    TakenOver,
    StaffWrote,
    HandoffEnded,
    Linked,
    Unlinked,
    Paused,
    Resumed,
    SignedIn,
    ConversationReset,
    DeliveryRetried,
    ConfigChanged,
    Restored,
    Exported,
    ToolsPinned,
    ToolsChanged,
    ToolsAccepted,
    /// Its `detail` starts with how many events lost their values.
    Erased,
}
