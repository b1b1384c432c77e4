//! What was said to and by the model. A tool call and its result are one value, so no history can split them.

use super::{CallId, Object};
use serde::{Deserialize, Serialize};

/// The tool with which the model withdraws a request for the user. It is only offered while one is pending.
pub const WITHDRAW_REQUEST: &str = "withdraw_request";

/// A user's message and everything that the agent did about it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Exchange {
    pub user: String,
    pub steps: Vec<Step>,
}

/// One answer of the model.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Step {
    pub text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reasoning: Vec<Reasoning>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tool_uses: Vec<ToolUse>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// The step was a final answer, which is held as the call of its one tool use.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_held: bool,
}

impl Step {
    pub fn saying(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

/// Thinking that a provider wants back unchanged.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reasoning {
    Text(String),
    Signature(String),
    Block(serde_json::Value),
}

/// A tool call as the model wrote it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ToolUse {
    /// The provider's id for the call.
    pub id: String,
    pub name: String,
    /// Unparsed, because it may not be JSON at all.
    pub arguments: String,
    /// The record at the gate. A use that was turned back before the gate has none.
    pub call: Option<CallId>,
    /// What the model is told, once that is known.
    pub result: Option<String>,
    /// Anyone may have written the result.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub untrusted: bool,
    /// The result may be overtaken: by a person who resolves or repeats the call, or by the end of one that it joined.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unsettled: bool,
    /// A reviewer's words in the result that are not for the user.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub private: Option<String>,
}

impl ToolUse {
    /// In a form that every provider takes.
    pub fn new_id() -> String {
        format!("{:09x}", rand::random::<u32>())
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Usage {
    pub input_tokens: i32,
    pub output_tokens: i32,
}

/// The history that a run began with. It is kept until the run ends, because providers sign their reasoning
/// over everything before it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Recalled {
    pub exchanges: Vec<Exchange>,
    /// An earlier run of the conversation was waiting for a review.
    pub has_pending: bool,
    /// What the agent has saved about the user, once that has been read.
    pub notes: Option<Vec<String>>,
    /// What the agent's lookups found, once they have run.
    pub facts: Option<Object>,
    /// Identifies the model, prompt and tools that the run's signatures are good for.
    pub signed_for: String,
}
