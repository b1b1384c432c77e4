//! Records as the API, callbacks and `--json` show them.

use crate::approval::{self, Awaited};
use crate::config::Config;
use crate::domain::{
    ApprovalId, ApprovalState, Call, CallId, CallState, Edit, FrozenCall, Json, Object, Question, Requester, RunId,
    RunRecord, RunStatus, SkipReason, Step, ToolUse, Usage, Vote,
};
use crate::gate::Gate;
use crate::store::DayUsage;
use jiff::Timestamp;
use serde::Serialize;
use std::borrow::Cow;
use std::sync::LazyLock;

/// Who is looking, and when.
#[derive(Clone, Copy)]
pub struct Viewer<'a> {
    pub config: &'a Config,
    pub now: Timestamp,
    /// A client stands on the user's side of the gate, so it is shown no draft of an answer and nothing of the policy.
    pub is_client: bool,
}

impl<'a> Viewer<'a> {
    pub fn of(gate: &'a Gate) -> Self {
        Self { config: &gate.config, now: gate.store.clock().now(), is_client: false }
    }
}

#[derive(Serialize)]
pub struct Listed<T> {
    pub items: Vec<T>,
}

#[derive(Serialize)]
pub struct ApprovalView<'a> {
    id: ApprovalId,
    state: ApprovalState,
    review: &'a str,
    reviews: &'a [String],
    agent: &'a str,
    /// The agents that the request came through, ending with `agent`.
    path: Vec<&'a String>,
    run_id: RunId,
    requester: &'a Requester,
    tool: ToolView<'a>,
    digest: &'a str,
    message: &'a str,
    why: Vec<String>,
    votes: &'a [Vote],
    votes_missing: usize,
    waiting_for: Vec<Awaited<'a>>,
    edits: &'a [Edit],
    questions: &'a [Question],
    facts: &'a Object,
    follow_ups: Vec<FollowUpView<'a>>,
    created_at: Timestamp,
    expires_at: Timestamp,
    ended_at: Option<Timestamp>,
    call: CallView<'a>,
}

#[derive(Serialize)]
struct ToolView<'a> {
    name: &'a str,
    parameters: &'a Object,
    fixed: &'a Object,
    target: &'a str,
}

#[derive(Serialize)]
struct FollowUpView<'a> {
    tool: ToolView<'a>,
    /// Once it has ended.
    state: Option<CallState>,
}

#[derive(Serialize)]
struct CallView<'a> {
    id: CallId,
    state: CallState,
    attempts: i64,
    skipped: Option<SkipReason>,
    result: Option<&'a str>,
}

impl<'a> ToolView<'a> {
    fn of(frozen: &'a FrozenCall) -> Self {
        Self { name: &frozen.tool, parameters: &frozen.parameters, fixed: &frozen.fixed, target: &frozen.target }
    }
}

impl<'a> CallView<'a> {
    fn of(call: &'a Call) -> Self {
        Self {
            id: call.id,
            state: call.state,
            attempts: call.attempts,
            skipped: call.skipped,
            result: call.result.as_deref(),
        }
    }
}

impl<'a> ApprovalView<'a> {
    /// `None` for a call that needed no review.
    pub fn of(call: &'a Call, Viewer { config, now, is_client }: Viewer<'a>) -> Option<Self> {
        static NOTHING: LazyLock<Object> = LazyLock::new(Object::new);
        let approval = call.approval.as_ref()?;
        let view = Self {
            id: approval.id,
            state: approval.state,
            review: approval.reviews.first()?,
            reviews: &approval.reviews,
            agent: &call.origin.agent,
            path: call.origin.path().collect(),
            run_id: call.run_id,
            requester: &call.origin.requester,
            tool: ToolView::of(&call.frozen),
            digest: &call.digest,
            message: &approval.message,
            why: if is_client { Vec::new() } else { approval::grounds_of(approval, &config.wording) },
            votes: &approval.votes,
            votes_missing: approval::votes_missing(call, config),
            waiting_for: approval::waiting_for(call, config, now),
            edits: &approval.edits,
            questions: &approval.questions,
            facts: if is_client { &NOTHING } else { &call.facts },
            follow_ups: (call.frozen.follow_ups.iter())
                .map(|frozen| FollowUpView {
                    tool: ToolView::of(frozen),
                    state: call.sequels.get(&frozen.tool).copied(),
                })
                .collect(),
            created_at: call.created_at,
            expires_at: approval.expires_at,
            ended_at: approval.ended_at,
            call: CallView::of(call),
        };
        Some(match is_client && call.frozen.answer().is_some() {
            true => Self { tool: ToolView { parameters: &NOTHING, ..view.tool }, message: "", edits: &[], ..view },
            false => view,
        })
    }
}

/// A call, whether or not it has had a review.
#[derive(Serialize)]
pub struct CallDetails<'a> {
    #[serde(flatten)]
    call: CallView<'a>,
    approval: Option<ApprovalId>,
    agent: &'a str,
    requester: &'a Requester,
    tool: ToolView<'a>,
    created_at: Timestamp,
}

impl<'a> CallDetails<'a> {
    pub fn of(call: &'a Call) -> Self {
        Self {
            call: CallView::of(call),
            approval: call.approval.as_ref().map(|approval| approval.id),
            agent: &call.origin.agent,
            requester: &call.origin.requester,
            tool: ToolView::of(&call.frozen),
            created_at: call.created_at,
        }
    }
}

#[derive(Serialize)]
pub struct ApprovalPage<'a> {
    items: Vec<ApprovalView<'a>>,
    /// Pass it as `after` for the next page.
    next: Option<ApprovalId>,
}

impl<'a> ApprovalPage<'a> {
    pub fn of(calls: &'a [Call], next: Option<ApprovalId>, viewer: Viewer<'a>) -> Self {
        Self { items: calls.iter().filter_map(|call| ApprovalView::of(call, viewer)).collect(), next }
    }
}

#[derive(Serialize)]
pub struct RunView<'a> {
    /// Of its item in a batch.
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a Json>,
    run_id: RunId,
    session: &'a str,
    status: RunStatus,
    /// A text, or the JSON of an agent with a structured output.
    output: Option<Cow<'a, Json>>,
    error: Option<&'a str>,
    /// The service's own words on each action, to be shown to the user beside `output`.
    pub notices: Vec<String>,
    approvals: Vec<ApprovalView<'a>>,
    /// With that of its sub-agents.
    usage: UsageView,
    #[serde(flatten)]
    details: Option<RunDetails<'a>>,
}

#[derive(Serialize)]
struct RunDetails<'a> {
    agent: &'a str,
    input: Option<&'a str>,
    created_at: Timestamp,
    ended_at: Option<Timestamp>,
    steps: Vec<StepView<'a>>,
    sub_agents: Vec<RunView<'a>>,
}

#[derive(Serialize)]
struct StepView<'a> {
    model: Option<&'a str>,
    text: &'a str,
    tool_calls: Vec<ToolUseView<'a>>,
    usage: Option<UsageView>,
    /// With failed tries and its calls.
    duration_ms: i64,
}

#[derive(Serialize)]
struct UsageView {
    requests: i64,
    input_tokens: i64,
    cached_tokens: i64,
    output_tokens: i64,
    cost: f64,
    /// Of all the requests together.
    latency_ms: i64,
}

impl From<Usage> for UsageView {
    fn from(usage: Usage) -> Self {
        let Usage { requests, input_tokens, cached_tokens, output_tokens, milliseconds, .. } = usage;
        Self { requests, input_tokens, cached_tokens, output_tokens, cost: usage.money(), latency_ms: milliseconds }
    }
}

#[derive(Serialize)]
pub struct DayUsageView<'a> {
    day: &'a str,
    agent: &'a str,
    model: &'a str,
    #[serde(flatten)]
    usage: UsageView,
}

impl<'a> Listed<DayUsageView<'a>> {
    pub fn of_usage(days: &'a [DayUsage]) -> Self {
        let view = |DayUsage { day, agent, model, usage }: &'a DayUsage| DayUsageView {
            day,
            agent,
            model,
            usage: (*usage).into(),
        };
        Self { items: days.iter().map(view).collect() }
    }
}

#[derive(Serialize)]
struct ToolUseView<'a> {
    id: &'a str,
    name: &'a str,
    arguments: &'a str,
    call: Option<CallId>,
    result: Option<&'a str>,
}

impl<'a> ToolUseView<'a> {
    fn of(ToolUse { id, name, arguments, call, result, .. }: &'a ToolUse) -> Self {
        Self { id, name, arguments, call: *call, result: result.as_deref() }
    }
}

impl<'a> RunView<'a> {
    pub fn of(record: &'a RunRecord, viewer: Viewer<'a>) -> Self {
        Self::with_calls(record, &record.all_calls(), viewer)
    }

    fn with_calls(record: &'a RunRecord, calls: &[&'a Call], viewer: Viewer<'a>) -> Self {
        let run = &record.run;
        let structured =
            run.structured_output().filter(|_| !matches!(run.status, RunStatus::Failed | RunStatus::Cancelled));
        Self {
            id: run.origin.item.as_ref(),
            run_id: run.id,
            session: &run.origin.session,
            status: record.status(),
            output: structured.map(Cow::Borrowed).or_else(|| Some(Cow::Owned(Json::String(run.output.clone()?)))),
            error: run.error.as_deref(),
            notices: calls.iter().flat_map(|call| notices_of(call, viewer.config)).collect(),
            approvals: calls.iter().filter_map(|call| ApprovalView::of(call, viewer)).collect(),
            usage: record.usage().into(),
            details: None,
        }
    }

    /// For someone who may not read the run: the answer that their decision led to, and their own approvals.
    pub fn for_voter(record: &'a RunRecord, viewer: Viewer<'a>, is_theirs: impl Fn(&Call) -> bool) -> Self {
        let own = Vec::from_iter(record.all_calls().into_iter().filter(|call| is_theirs(call)));
        Self { error: None, ..Self::with_calls(record, &own, viewer) }
    }

    pub fn with_steps(record: &'a RunRecord, viewer: Viewer<'a>) -> Self {
        let run = &record.run;
        // What the model wrote beside its calls has had no review either.
        let is_withheld =
            viewer.is_client && viewer.config.agents_on(&run.origin).any(|agent| agent.answer_review.is_some());
        let text_of = |step: &'a Step| if is_withheld && !step.tool_uses.is_empty() { "" } else { &step.text };
        let steps = run.steps.iter().map(|step| StepView {
            model: step.model.as_deref(),
            text: text_of(step),
            tool_calls: step.tool_uses.iter().map(ToolUseView::of).collect(),
            usage: step.usage.map(Into::into),
            duration_ms: step.milliseconds,
        });
        let details = RunDetails {
            agent: &run.origin.agent,
            input: run.input.text(),
            created_at: run.created_at,
            ended_at: run.ended_at,
            steps: steps.collect(),
            sub_agents: record
                .helpers
                .iter()
                .filter(|_| !is_withheld)
                .map(|helper| Self::with_steps(helper, viewer))
                .collect(),
        };
        Self { details: Some(details), ..Self::of(record, viewer) }
    }
}

fn notices_of(call: &Call, config: &Config) -> impl Iterator<Item = String> {
    let open_question = approval::questions_for_user(call, config).pop().filter(|_| approval::awaits_answer(call));
    approval::notice_for_user(call, config).into_iter().chain(open_question.map(|(_, text)| text))
}
