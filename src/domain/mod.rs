//! The nouns that every other module shares.

mod approval;
mod audit;
mod call;
mod card;
mod channel;
mod clock;
mod facts;
mod handoff;
mod ids;
mod json;
mod pause;
mod period;
mod run;
mod secret;
mod start_link;
pub mod text;
mod transcript;

pub use approval::{Approval, ApprovalState, Decision, Edit, Expectation, Ground, Question, REQUESTER, Reply, Vote};
pub use audit::{ChainHead, Event, EventKind};
pub use call::{Call, CallState, Effect, FINAL_ANSWER, FrozenCall, Outcome, Resolution, SkipReason, field_name};
pub use card::{Action, Button, Card, CardLabels, Field, Offer, Section};
pub use channel::{Address, Channel, Content, Nudge, Outgoing, Photo, SendError};
pub use clock::Clock;
pub use facts::facts_by_path;
pub use handoff::{Handoff, HandoffCard, HandoffState};
pub use ids::{ApprovalId, CallId, ConversationKey, DeliveryId, HandoffId, RunId};
pub use json::{Json, Object};
pub use pause::{Pausable, Pause, Pauses};
pub use period::Period;
pub use run::{Canned, Input, Origin, Requester, Run, RunRecord, RunStatus};
pub use secret::{Scrubber, Secret, sha256};
pub use start_link::StartLink;
pub use transcript::{Exchange, Reasoning, Recalled, Step, ToolUse, Usage, WITHDRAW_REQUEST};
