//! A tool call, from being frozen to its result.

use super::text::{shortened, visible};
use super::{Approval, CallId, Json, Object, Origin, Run, RunId, sha256};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use strum::{EnumString, IntoStaticStr, VariantNames};

/// The tool of the call that holds an agent's answer for review. No model can call it.
pub const FINAL_ANSWER: &str = "final_answer";

#[derive(Clone, Debug)]
pub struct Call {
    /// Also the `Idempotency-Key` of every attempt.
    pub id: CallId,
    pub run_id: RunId,
    pub origin: Origin,
    pub frozen: FrozenCall,
    pub digest: String,
    /// The digest of the call as the model made it, before any edit.
    pub first_digest: String,
    /// Identifies the rules that it was routed by.
    pub policy: String,
    pub state: CallState,
    pub attempts: i64,
    /// What the target answered, or why it did not.
    pub result: Option<String>,
    /// Anyone may have written the result.
    pub is_untrusted: bool,
    pub skipped: Option<SkipReason>,
    /// Absent if the call needs no review.
    pub approval: Option<Approval>,
    pub created_at: Timestamp,
    pub ended_at: Option<Timestamp>,
}

impl Call {
    pub fn new(run: &Run, frozen: FrozenCall, now: Timestamp) -> Self {
        let digest = frozen.digest();
        Self {
            id: CallId::generate(),
            run_id: run.id,
            origin: run.origin.clone(),
            first_digest: digest.clone(),
            digest,
            frozen,
            policy: String::new(),
            state: CallState::Waiting,
            attempts: 0,
            result: None,
            is_untrusted: false,
            skipped: None,
            approval: None,
            created_at: now,
            ended_at: None,
        }
    }

    /// Whether `new` asks for what this call asked for, before or after an edit.
    pub fn is_same_as(&self, new: &Self) -> bool {
        self.digest == new.digest || self.first_digest == new.digest
    }

    /// Where on the dashboard it is shown.
    pub fn page(&self) -> String {
        self.approval.as_ref().map_or("/".into(), |approval| format!("/approvals/{}", approval.id))
    }

    pub fn pending_approval(&self) -> Option<&Approval> {
        self.approval.as_ref().filter(|approval| approval.is_pending())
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

    /// The draft, if this call holds an agent's answer.
    pub fn answer(&self) -> Option<Cow<'_, str>> {
        self.parameters.values().next().filter(|_| self.tool == FINAL_ANSWER).map(Json::text)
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
    /// The same call was rejected a short while ago.
    RejectedBefore,
    TimedOut,
    /// By the user.
    Withdrawn,
    ConfigChanged,
    /// A rule forbids it.
    Denied,
    /// The user has too many approvals pending.
    TooManyPending,
    /// The conversation has.
    ConversationFull,
    /// An admin has paused its tool or agent.
    Paused,
    /// It may not run unreviewed just now, and there is no review to send it to.
    NoReview,
    /// Without the requester, its review has too few people.
    NoReviewer,
}

/// How one attempt ended.
#[derive(Clone, Debug)]
pub enum Outcome {
    Succeeded(String),
    /// It succeeded, with a result that anyone may have written.
    Untrusted(String),
    /// It certainly had no effect.
    Failed(String),
    /// It may have had an effect.
    Unknown(String),
}

/// What a person says about a call whose outcome is unknown.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, EnumString, IntoStaticStr, VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Resolution {
    Happened,
    DidNotHappen,
    RunAgain,
}
