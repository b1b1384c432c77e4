//! A tool call, from being frozen to its result.

use super::text::{shortened, visible};
use super::{Approval, CallId, Object, Origin, Run, RunId, sha256};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};

#[derive(Clone, Debug)]
pub struct Call {
    /// Also the `Idempotency-Key` of every attempt.
    pub id: CallId,
    pub run_id: RunId,
    pub origin: Origin,
    pub frozen: FrozenCall,
    pub digest: String,
    pub state: CallState,
    pub attempts: i64,
    /// What the target answered, or why it did not.
    pub result: Option<String>,
    pub skipped: Option<SkipReason>,
    /// Absent if the call needs no review.
    pub approval: Option<Approval>,
    pub created_at: Timestamp,
    pub ended_at: Option<Timestamp>,
}

impl Call {
    pub fn new(run: &Run, frozen: FrozenCall, now: Timestamp) -> Self {
        Self {
            id: CallId::generate(),
            run_id: run.id,
            origin: run.origin.clone(),
            digest: frozen.digest(),
            frozen,
            state: CallState::Waiting,
            attempts: 0,
            result: None,
            skipped: None,
            approval: None,
            created_at: now,
            ended_at: None,
        }
    }
}

/// Everything that decides what a call does. It holds no secret.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FrozenCall {
    pub tool: String,
    pub effect: Effect,
    /// The model's arguments, with defaults filled in.
    pub parameters: Object,
    /// The values that the config supplies, as the target will get them.
    pub fixed: Object,
    pub target: String,
    /// The result of each of the tool's expressions, so that none is evaluated a second time.
    #[serde(default, skip_serializing_if = "Object::is_empty")]
    pub computed: Object,
    /// Identifies the tool's definition, apart from its wording.
    pub definition: String,
}

impl FrozenCall {
    pub fn digest(&self) -> String {
        sha256(serde_json::to_vec(self).expect("a frozen call is plain data"))
    }

    /// The model's arguments on one line, for lists.
    pub fn summary(&self) -> String {
        let pairs: Vec<_> =
            self.parameters.iter().map(|(name, value)| format!("{name}: {}", shortened(&value.text(), 40))).collect();
        shortened(&visible(&pairs.join(", ")).replace(['\n', '\t'], " "), 160)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Effect {
    Read,
    Write,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, EnumString, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum CallState {
    Waiting,
    Running,
    Succeeded,
    Failed,
    /// It was sent, and nobody knows whether it took effect.
    Unknown,
    Skipped,
}

impl CallState {
    pub fn is_open(self) -> bool {
        matches!(self, Self::Waiting | Self::Running)
    }
}

/// Why a call was never sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, EnumString, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum SkipReason {
    Rejected,
    TimedOut,
    /// The user reset the conversation.
    Withdrawn,
    ConfigChanged,
    /// A rule forbids it.
    Denied,
    TooManyPending,
    /// Without the requester, its review has too few people.
    NoReviewer,
}

/// How one attempt ended.
#[derive(Clone, Debug)]
pub enum Outcome {
    Succeeded(String),
    /// It certainly had no effect.
    Failed(String),
    /// It may have had an effect.
    Unknown(String),
}
