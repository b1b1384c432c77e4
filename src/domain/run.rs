//! A run: the agent's work on one message.

use super::{
    ATTACHED_DOCUMENT, BatchId, Call, CallId, Charge, Exchange, File, Json, Object, Origin, Recalled, RunId, Step,
    ToolUse, Usage,
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};

#[derive(Clone, Debug)]
pub struct Run {
    pub id: RunId,
    pub origin: Origin,
    pub input: Input,
    pub given: Given,
    pub files: Vec<File>,
    /// The history that it enters when it ends. A command has none, and nor has what a reset has overtaken.
    pub history: Option<String>,
    pub batch: Option<Batch>,
    pub status: RunStatus,
    /// Grows with each claim. A write that names an older number is refused.
    pub fence: i64,
    /// How often the run was taken from a dead worker since it last made progress.
    pub takeovers: i64,
    pub recalled: Option<Recalled>,
    pub steps: Vec<Step>,
    /// Of every request to a model that has been stored, whether or not it became a step.
    pub usage: Usage,
    /// The requests since. Storing the run adds them to `usage` and to the day's figures.
    pub charges: Vec<Charge>,
    pub output: Option<String>,
    /// Why the run failed, for admins.
    pub error: Option<String>,
    pub created_at: Timestamp,
    pub ended_at: Option<Timestamp>,
}

impl Run {
    /// The `takeovers` of a run that a backup has as unfinished. The original may have finished it since.
    pub const FROM_BACKUP: i64 = 1000;

    pub fn new(origin: Origin, input: Input, given: Given, now: Timestamp) -> Self {
        Self {
            id: RunId::generate(),
            history: (input.text().is_some() || input == Input::Staff).then(|| origin.memory().history()),
            origin,
            input,
            given,
            files: Vec::new(),
            batch: None,
            usage: Usage::default(),
            charges: Vec::new(),
            status: RunStatus::Queued,
            fence: 1,
            takeovers: 0,
            recalled: None,
            steps: Vec::new(),
            output: None,
            error: None,
            created_at: now,
            ended_at: None,
        }
    }

    /// The message with its files, and what has been done about it.
    pub fn exchange(&self) -> Exchange {
        let mut exchange = Exchange::new(self.input.text().unwrap_or_default(), self.steps.clone());
        self.files.iter().for_each(|file| file.add_to(&mut exchange));
        Exchange { untrusted: self.untrusted_input(), ..exchange }
    }

    /// See [`Exchange::untrusted`].
    pub fn untrusted_input(&self) -> Option<String> {
        let document = self.files.iter().any(|file| file.text().is_some()).then(|| ATTACHED_DOCUMENT.into());
        self.task().and_then(|task| task.untrusted.clone()).or(document)
    }

    /// The model's answer, if its agent has a structured output and it has been validated.
    pub fn structured_output(&self) -> Option<&Json> {
        self.steps.last()?.output.as_ref()
    }

    /// For the run of a sub-agent or a workflow.
    pub fn task(&self) -> Option<&Task> {
        if let Input::Task(task) = &self.input { Some(task) } else { None }
    }

    /// The run that the user's message began.
    pub fn root(&self) -> RunId {
        self.task().map_or(self.id, |task| task.root)
    }

    /// Every tool use that the model can see: those in its window, and its own.
    pub fn tool_uses_in_view(&self) -> impl Iterator<Item = &ToolUse> {
        let earlier =
            self.recalled.iter().flat_map(|recalled| &recalled.exchanges).flat_map(|exchange| &exchange.steps);
        earlier.chain(&self.steps).flat_map(|step| &step.tool_uses)
    }
}

/// What came with a message for expressions to read. The model is shown none of it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Given {
    /// `$context`: values from a trusted client.
    #[serde(skip_serializing_if = "Object::is_empty")]
    pub context: Object,
    /// `$input`: the message's data, with nothing masked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<Json>,
    /// `$now`, if that is not when the run was made: a schedule may fire late.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<Timestamp>,
}

impl Given {
    /// A null is a missing value, which refuses a call that needs it.
    pub fn of(mut context: Object) -> Self {
        context.retain(|_, value| !matches!(value, Json::Null));
        Self { context, ..Self::default() }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Batch {
    pub id: BatchId,
    /// How many of its runs may be at work at once.
    pub parallel: u32,
}

/// What one agent asks of another, or of a workflow.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    /// For a workflow, its inputs as JSON.
    pub text: String,
    /// It ends when the sub-agent's run does.
    pub call: CallId,
    pub root: RunId,
    /// The untrusted source that the caller had read when it wrote the task.
    pub untrusted: Option<String>,
}

/// A run with its calls, oldest first.
#[derive(Clone, Debug)]
pub struct RunRecord {
    pub run: Run,
    pub calls: Vec<Call>,
    /// The runs of the sub-agents that it has called.
    pub helpers: Vec<RunRecord>,
}

impl RunRecord {
    pub fn new(run: Run, calls: Vec<Call>) -> Self {
        Self { run, calls, helpers: Vec::new() }
    }

    /// Itself, and its sub-agents' at every depth.
    pub fn tree(&self) -> Vec<&Self> {
        [self].into_iter().chain(self.helpers.iter().flat_map(Self::tree)).collect()
    }

    pub fn all_calls(&self) -> Vec<&Call> {
        let mut calls = Vec::from_iter(self.tree().into_iter().flat_map(|record| &record.calls));
        calls.sort_by_key(|call| call.created_at);
        calls
    }

    pub fn usage(&self) -> Usage {
        self.tree().iter().map(|record| record.run.usage).sum()
    }

    /// A run also waits while its sub-agent works, but to everyone else it is then still running.
    pub fn status(&self) -> RunStatus {
        let waits_for_people = || {
            self.tree().iter().all(|record| record.run.status.is_at_rest())
                && self.all_calls().iter().any(|call| call.pending_approval().is_some())
        };
        match self.run.status {
            RunStatus::Waiting if !self.helpers.is_empty() && !waits_for_people() => RunStatus::Running,
            status => status,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, EnumString, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RunStatus {
    /// An item of a batch, until there is room for it.
    #[serde(rename = "queued")]
    Held,
    Queued,
    Running,
    Waiting,
    Completed,
    Failed,
    Cancelled,
}

impl RunStatus {
    /// Nothing more will happen unless a person acts.
    pub fn is_at_rest(self) -> bool {
        !matches!(self, Self::Held | Self::Queued | Self::Running)
    }
}

/// Commands are runs too, so that they keep their place in the conversation and are answered once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Input {
    Text(String),
    Task(Task),
    /// An exchange that a client has added to the history.
    Appended(String),
    /// `by` is the admin who asked for it, if the user did not.
    Reset {
        by: Option<String>,
    },
    /// Withdraws what the user has pending.
    Cancel,
    /// A person wants a call sent again after the attempt of this number.
    SendAgain {
        call: CallId,
        attempts: i64,
    },
    /// Makes a call that timed out once more.
    RaiseAgain(CallId),
    /// A call that a person makes without the model.
    ByHand {
        tool: String,
        arguments: String,
    },
    /// Sends the follow-ups of a call that has succeeded.
    FollowUp,
    /// A word from staff, which is the run's output.
    Staff,
    /// A word from the service, which is the run's output.
    Notice,
    /// What it brought is kept elsewhere: in the message before it, or in an external memory.
    Gathered,
    Erased,
    Canned(Canned),
}

impl Input {
    /// Reads what a person typed in a chat.
    pub fn typed(text: &str) -> Self {
        let trimmed = text.trim();
        // A Telegram link can put a parameter after `/start`.
        match trimmed.split(' ').next() {
            Some(first) if first.eq_ignore_ascii_case("/start") => Self::Canned(Canned::Welcome),
            _ if trimmed.eq_ignore_ascii_case("/reset") => Self::Reset { by: None },
            _ if trimmed.eq_ignore_ascii_case("/cancel") => Self::Cancel,
            _ => Self::Text(text.to_owned()),
        }
    }

    /// For how many runs a message counts while a process has it in memory.
    pub fn weight(&self, file_sizes: impl Iterator<Item = usize>) -> usize {
        1 + (self.text().map_or(0, str::len) + file_sizes.sum::<usize>()) / (64 << 10)
    }

    /// What the model is to answer.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) | Self::Appended(text) | Self::Task(Task { text, .. }) => Some(text),
            Self::RaiseAgain(_) => Some("[The request that timed out has been raised again.]"),
            _ => None,
        }
    }
}

/// A message that is answered with the phrase of the same name, without the model.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Canned {
    Welcome,
    Unreadable,
    SlowDown,
    NotAllowed,
    Linked,
    LinkInvalid,
    LinkSpent,
    Unlinked,
    NotLinked,
}
