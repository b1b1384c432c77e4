//! The nouns that every other module shares.

mod approval;
mod audit;
mod call;
mod card;
mod channel;
mod clock;
mod ids;
mod json;
mod pause;
mod period;
mod run;
mod secret;
pub mod text;
mod transcript;

pub use approval::{Approval, ApprovalState, Decision, Edit, Ground, REQUESTER, Vote};
pub use audit::{ChainHead, Event, EventKind};
pub use call::{Call, CallState, Effect, FINAL_ANSWER, FrozenCall, Outcome, Resolution, SkipReason};
pub use card::{Card, CardLabels, Field, Section};
pub use channel::{Address, Channel, Content, Outgoing, SendError};
pub use clock::Clock;
pub use ids::{ApprovalId, CallId, ConversationKey, DeliveryId, RunId};
pub use json::{Json, Object};
pub use pause::{Pausable, Pause, Pauses};
pub use period::Period;
pub use run::{Canned, Input, Origin, Requester, Run, RunRecord, RunStatus};
pub use secret::{Scrubber, Secret, sha256};
pub use transcript::{Exchange, Reasoning, Recalled, Step, ToolUse, Usage, WITHDRAW_REQUEST};
