//! The record of one review. The rules that change it are in `crate::approval`.

use super::{ApprovalId, Object, Photo};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr, VariantNames};

/// Among a review's `reviewers`, and as a voter who is none of the config's people: the one who asked.
pub const REQUESTER: &str = "requester";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Approval {
    pub id: ApprovalId,
    /// Never empty. Each needs its own quorum, and none is ever taken away.
    pub reviews: Vec<String>,
    pub state: ApprovalState,
    pub votes: Vec<Vote>,
    pub edits: Vec<Edit>,
    pub grounds: Vec<Ground>,
    pub questions: Vec<Question>,
    /// What the requester sent shortly before, or while it was pending.
    pub photos: Vec<Photo>,
    /// The review's wording for this call.
    pub message: String,
    /// The fields that a shared card has hidden. They stay hidden whatever becomes of the config.
    pub masked: Vec<String>,
    /// Cards were queued, and so must be kept up to date.
    pub has_cards: bool,
    /// Reminders and escalation have been seen to up to here.
    pub tended_at: Timestamp,
    pub expires_at: Timestamp,
    /// What the user was told to expect, which a later change of working hours does not rewrite.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expectation: Option<Expectation>,
    pub ended_at: Option<Timestamp>,
}

/// Times as the clock on the reviewers' wall shows them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Expectation {
    /// When they are back, if they are away.
    pub opening: Option<String>,
    pub deadline: String,
}

impl Approval {
    pub const MOST_PHOTOS: usize = 20;

    /// Returns whether there was room for any.
    pub fn add_photos(&mut self, photos: &[Photo]) -> bool {
        let room = Self::MOST_PHOTOS.saturating_sub(self.photos.len());
        self.photos.extend(photos.iter().take(room).cloned());
        room > 0
    }

    /// The vote that ended it as rejected.
    pub fn rejection(&self) -> Option<&Vote> {
        self.votes.last().filter(|_| self.state == ApprovalState::Rejected)
    }

    /// The untrusted source that was among its grounds.
    pub fn untrusted_source(&self) -> Option<String> {
        self.grounds
            .iter()
            .find_map(|ground| if let Ground::Untrusted { tool } = ground { Some(tool.clone()) } else { None })
    }

    pub fn is_pending(&self) -> bool {
        self.state == ApprovalState::Pending
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, EnumString, IntoStaticStr, VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ApprovalState {
    Pending,
    Approved,
    Rejected,
    TimedOut,
    Cancelled,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Vote {
    /// A name under `[people]`, or [`REQUESTER`].
    pub by: String,
    pub decision: Decision,
    pub via: String,
    pub at: Timestamp,
    pub reason: Option<String>,
    /// The frozen call that the vote is for.
    pub digest: String,
    /// The call was edited after it, or its voter was no longer a reviewer when the approval ended.
    pub void: bool,
    /// The user may be told the reason.
    pub reason_is_shared: bool,
}

/// A reviewer's change of the model's arguments.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Edit {
    pub by: String,
    pub at: Timestamp,
    /// The arguments that it replaced.
    pub before: Object,
}

/// From a reviewer to the requester.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Question {
    pub by: String,
    pub at: Timestamp,
    pub text: String,
    pub answer: Option<Reply>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reply {
    pub at: Timestamp,
    pub text: String,
}

/// Why a call needs a review, beyond that its tool always does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Ground {
    /// The rule's `because`, or else its condition.
    Rule {
        rule: String,
    },
    RuleFailed {
        cause: String,
    },
    /// The model has read something that anyone may have written.
    Untrusted {
        tool: String,
    },
    Overdrawn {
        allowance: String,
        limit: String,
    },
    /// An earlier request of the same user.
    Rejected {
        tool: String,
        approval: ApprovalId,
        by: String,
        at: Timestamp,
        reason: Option<String>,
    },
    TimedOut {
        tool: String,
        approval: ApprovalId,
        at: Timestamp,
    },
    /// An earlier call for the same action, by anyone.
    SameAction {
        values: String,
        outcome: String,
        at: Timestamp,
        /// It kept `allow` rules from applying.
        calls_for_caution: bool,
    },
}

impl Ground {
    /// Without the values of another call, which may be another user's.
    pub fn without_quote(&self) -> Self {
        let mut ground = self.clone();
        if let Self::SameAction { values, .. } = &mut ground {
            *values = "…".into();
        }
        ground
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, EnumString, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Decision {
    Approve,
    Reject,
}
