//! The record of one review. The rules that change it are in `crate::approval`.

use super::ApprovalId;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};

#[derive(Clone, Debug)]
pub struct Approval {
    pub id: ApprovalId,
    pub review: String,
    pub state: ApprovalState,
    pub votes: Vec<Vote>,
    /// The review's wording for this call.
    pub message: String,
    /// Cards were queued, and so must be kept up to date.
    pub has_cards: bool,
    pub expires_at: Timestamp,
    pub ended_at: Option<Timestamp>,
}

impl Approval {
    pub fn pending(review: String, message: String, has_cards: bool, expires_at: Timestamp) -> Self {
        let (id, state) = (ApprovalId::generate(), ApprovalState::Pending);
        Self { id, review, state, votes: Vec::new(), message, has_cards, expires_at, ended_at: None }
    }

    pub fn is_pending(&self) -> bool {
        self.state == ApprovalState::Pending
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, EnumString, IntoStaticStr)]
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
    /// A name under `[people]`.
    pub by: String,
    pub decision: Decision,
    pub via: String,
    pub at: Timestamp,
    pub reason: Option<String>,
    /// The frozen call that the vote is for.
    pub digest: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, EnumString, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Decision {
    Approve,
    Reject,
}
