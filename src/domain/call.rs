//! A tool call, from being frozen to its result.

use super::text::{shortened, visible};
use super::{Approval, ApprovalState, CallId, Json, Object, Origin, Run, RunId, sha256};
use indexmap::IndexMap;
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
    /// What its lookups found when it was proposed or last edited, by their names.
    pub facts: Object,
    /// The call that this one follows up, or has joined.
    pub leader: Option<CallId>,
    pub state: CallState,
    pub attempts: i64,
    /// What the target answered, or why it did not.
    pub result: Option<String>,
    /// Anyone may have written the result.
    pub is_untrusted: bool,
    /// An earlier attempt may have taken effect.
    pub is_doubtful: bool,
    /// It timed out, and a new call has been made in its place.
    pub was_raised_again: bool,
    /// How each of its follow-ups ended.
    pub sequels: IndexMap<String, CallState>,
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
            is_doubtful: false,
            was_raised_again: false,
            sequels: IndexMap::new(),
            facts: Object::new(),
            leader: None,
            skipped: None,
            approval: None,
            created_at: now,
            ended_at: None,
        }
    }

    /// Leaves what was decided and how it ended, and nothing that a user, a model, a reviewer or a target wrote.
    /// Its action stays, so that it is not done a second time.
    pub fn erase(&mut self, mark: &str) {
        let blank = FrozenCall::unfinished(&self.frozen.tool, self.frozen.effect, Object::new());
        self.frozen = FrozenCall { action: self.frozen.action.take(), ..blank };
        (self.origin, self.facts, self.result) = (self.origin.erased(mark), Object::new(), None);
        if let Some(approval) = &mut self.approval {
            (approval.message, approval.grounds, approval.questions, approval.photos) = Default::default();
            approval.edits.iter_mut().for_each(|edit| edit.before.clear());
            approval.votes.iter_mut().for_each(|vote| vote.reason = None);
        }
    }

    /// Whether `new` asks for what this call asked for, before or after an edit.
    pub fn is_same_as(&self, new: &Self) -> bool {
        self.digest == new.digest || self.first_digest == new.digest
    }

    /// Whether it needs no review, and has yet to start.
    pub fn is_allowed(&self) -> bool {
        self.state == CallState::Waiting && self.approval.is_none()
    }

    /// Whether a sub-agent or a workflow has been given it. No worker is then sending anything for it.
    pub fn is_delegated(&self) -> bool {
        (self.frozen.agent.is_some() || self.frozen.is_workflow) && self.attempts > 0
    }

    pub fn is_follow_up(&self) -> bool {
        self.leader.is_some() && self.skipped != Some(SkipReason::Joined)
    }

    /// Whether it was approved, or follows a call that has succeeded. Someone then counts on it.
    pub fn was_sanctioned(&self) -> bool {
        self.is_follow_up() || self.approval.as_ref().is_some_and(|approval| approval.state == ApprovalState::Approved)
    }

    /// Where on the dashboard it is shown.
    pub fn page(&self) -> String {
        self.approval.as_ref().map_or("/attention".into(), |approval| format!("/approvals/{}", approval.id))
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
    /// Identifies the business action, for a tool with `unique_by`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub action: Option<String>,
    /// The sub-agent, for a tool of the kind `agent`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// A run of its own takes its steps.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_workflow: bool,
    /// The set that its tool is a member of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub set: Option<String>,
    /// Identifies what an MCP server said about the tool.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pin: Option<String>,
    /// They run once this one has succeeded.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub follow_ups: Vec<FrozenCall>,
}

/// The name in the label of a fixed value, such as `query customer`.
pub fn field_name(label: &str) -> &str {
    label.strip_prefix("query ").or(label.strip_prefix("header ")).unwrap_or(label)
}

impl FrozenCall {
    /// Without a definition, it could never start.
    pub fn unfinished(tool: &str, effect: Effect, parameters: Object) -> Self {
        let (fixed, computed, target, definition) = Default::default();
        Self {
            tool: tool.into(),
            effect,
            parameters,
            fixed,
            target,
            computed,
            definition,
            action: None,
            agent: None,
            is_workflow: false,
            set: None,
            pin: None,
            follow_ups: Vec::new(),
        }
    }

    pub fn digest(&self) -> String {
        sha256(serde_json::to_vec(self).expect("a frozen call is plain data"))
    }

    /// The argument of a tool that takes one text.
    pub fn text(&self) -> String {
        self.parameters.values().next().map(|value| value.text().into()).unwrap_or_default()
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, EnumString, IntoStaticStr)]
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
    /// Its tool needs to know who the user is.
    Unverified,
    /// One of its lookups found nothing.
    NotFound,
    LookupFailed,
    /// Just before it was to be sent, its lookups said something else.
    FactsChanged,
    /// The same user has made the same request in another conversation, and will be told its outcome here too.
    Joined,
    /// Another call for the same action is under way.
    Duplicate,
    /// One has succeeded too recently.
    AlreadyDone,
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
    /// It was not sent, because what it was cleared on no longer holds.
    Withheld(String),
}

impl Outcome {
    pub fn text_mut(&mut self) -> &mut String {
        let (Self::Succeeded(text)
        | Self::Untrusted(text)
        | Self::Failed(text)
        | Self::Unknown(text)
        | Self::Withheld(text)) = self;
        text
    }

    pub fn into_text(mut self) -> String {
        std::mem::take(self.text_mut())
    }
}

/// What a person says about a call whose outcome is unknown. One that failed can be run again too.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, EnumString, IntoStaticStr, VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Resolution {
    Happened,
    DidNotHappen,
    RunAgain,
}
