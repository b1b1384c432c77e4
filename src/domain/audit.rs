//! The audit log's entries. They name records and reviewers; what users, models and tools wrote stays in the
//! records, where it can be erased.

use jiff::Timestamp;
use serde::Serialize;
use strum::{EnumString, IntoStaticStr};

#[derive(Clone, Debug, Serialize)]
pub struct Event {
    pub at: Timestamp,
    /// The id of the call, or `person:NAME`.
    #[serde(skip)]
    pub subject: String,
    pub kind: EventKind,
    /// Absent when the service itself acted.
    pub actor: Option<String>,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, EnumString, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum EventKind {
    Requested,
    CardDelivered,
    DeliveryFailed,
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
    SignedIn,
}
