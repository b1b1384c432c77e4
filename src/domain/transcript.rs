//! What was said to and by the model. A tool call and its result are one value, so no history can split them.

use super::{CallId, Image, Json, Object, Usage};
use serde::{Deserialize, Serialize};

/// The tool with which the model withdraws a request for the user. It is only offered while one is pending.
pub const WITHDRAW_REQUEST: &str = "withdraw_request";

/// A user's message and everything that the agent did about it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Exchange {
    pub user: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    /// Where `user` has text from that anyone may have written: a document, or what a sub-agent's caller had read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub untrusted: Option<String>,
    pub steps: Vec<Step>,
}

impl Exchange {
    pub fn new(user: impl Into<String>, steps: Vec<Step>) -> Self {
        Self { user: user.into(), images: Vec::new(), untrusted: None, steps }
    }

    pub fn tool_uses(&self) -> impl Iterator<Item = &ToolUse> {
        self.steps.iter().flat_map(|step| &step.tool_uses)
    }

    /// A rough count.
    pub fn tokens(&self) -> usize {
        let of_calls = self.tool_uses().flat_map(|used| [Some(&used.arguments), used.result.as_ref()]).flatten();
        let texts = [&self.user].into_iter().chain(self.steps.iter().map(|step| &step.text)).chain(of_calls);
        texts.map(|text| super::tokens_in(text)).sum()
    }
}

/// One answer of the model.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Step {
    /// The name under `[models]` of the one that wrote it, if one did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    pub text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reasoning: Vec<Reasoning>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tool_uses: Vec<ToolUse>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// How long it took to get, failed tries included, and how long its calls have run.
    pub milliseconds: i64,
    /// What the model is told after it: that it must answer now, or why its answer was not valid.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remark: Option<String>,
    /// The validated answer. The step's tool uses are then those of the agent's routes, and not the model's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Json>,
    /// The step was a final answer, which is held as the call of its one tool use.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_held: bool,
}

impl Step {
    pub fn saying(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// An answer that the model was asked to repair.
    pub fn was_sent_back(&self) -> bool {
        self.remark.is_some() && self.tool_uses.is_empty()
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
    /// For a call that no model wrote.
    pub fn of(name: String, arguments: String) -> Self {
        Self { id: Self::new_id(), name, arguments, ..Self::default() }
    }

    pub fn is_submitted(&self) -> bool {
        self.call.is_some() || self.result.is_some()
    }

    /// In a form that every provider takes.
    pub fn new_id() -> String {
        format!("{:09x}", rand::random::<u32>())
    }
}

/// The history that a run began with. It is kept until the run ends, because providers sign their reasoning
/// over everything before it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Recalled {
    pub exchanges: Vec<Exchange>,
    /// Of the exchanges before those.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// An earlier run of the conversation was waiting for a review.
    pub has_pending: bool,
    /// What the agent has saved about the user, once that has been read.
    pub notes: Option<Vec<String>>,
    /// What the agent's lookups found, once they have run.
    pub facts: Option<Object>,
    /// Identifies the model, prompt and tools that the run's signatures are good for.
    pub signed_for: String,
}
