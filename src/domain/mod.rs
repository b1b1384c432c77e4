//! The nouns that every other module shares.

mod approval;
mod audit;
mod call;
mod card;
mod channel;
mod clock;
mod ids;
mod json;
mod period;
mod run;
mod secret;
pub mod text;
mod transcript;

pub use approval::{Approval, ApprovalState, Decision, Vote};
pub use audit::{ChainHead, Event, EventKind};
pub use call::{Call, CallState, Effect, FrozenCall, Outcome, SkipReason};
pub use card::{Card, CardLabels, Field, Section};
pub use channel::{Address, Channel, Content, Outgoing, SendError};
pub use clock::Clock;
pub use ids::{ApprovalId, CallId, ConversationKey, DeliveryId, RunId};
pub use json::{Json, Object};
pub use period::Period;
pub use run::{Canned, Input, Origin, Requester, Run, RunRecord, RunStatus};
pub use secret::{Scrubber, Secret, sha256};
pub use transcript::{Exchange, Reasoning, Recalled, Step, ToolUse, Usage};
