//! Records as the API and `--json` show them.

use crate::approval;
use crate::config::Config;
use crate::domain::{
    ApprovalId, ApprovalState, Call, CallId, CallState, Object, Requester, RunId, RunRecord, RunStatus, SkipReason,
    ToolUse, Usage, Vote,
};
use jiff::Timestamp;
use serde::Serialize;

#[derive(Serialize)]
pub struct ApprovalView<'a> {
    id: ApprovalId,
    state: ApprovalState,
    review: &'a str,
    agent: &'a str,
    run_id: RunId,
    requester: &'a Requester,
    tool: ToolView<'a>,
    digest: &'a str,
    message: &'a str,
    votes: &'a [Vote],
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
struct CallView<'a> {
    id: CallId,
    state: CallState,
    attempts: i64,
    skipped: Option<SkipReason>,
    result: Option<&'a str>,
}

impl<'a> ApprovalView<'a> {
    /// `None` for a call that needed no review.
    pub fn of(call: &'a Call) -> Option<Self> {
        let (approval, frozen) = (call.approval.as_ref()?, &call.frozen);
        Some(Self {
            id: approval.id,
            state: approval.state,
            review: &approval.review,
            agent: &call.origin.agent,
            run_id: call.run_id,
            requester: &call.origin.requester,
            tool: ToolView {
                name: &frozen.tool,
                parameters: &frozen.parameters,
                fixed: &frozen.fixed,
                target: &frozen.target,
            },
            digest: &call.digest,
            message: &approval.message,
            votes: &approval.votes,
            created_at: call.created_at,
            expires_at: approval.expires_at,
            ended_at: approval.ended_at,
            call: CallView {
                id: call.id,
                state: call.state,
                attempts: call.attempts,
                skipped: call.skipped,
                result: call.result.as_deref(),
            },
        })
    }
}

#[derive(Serialize)]
pub struct ApprovalPage<'a> {
    items: Vec<ApprovalView<'a>>,
    /// Pass it as `after` for the next page.
    next: Option<ApprovalId>,
}

impl<'a> ApprovalPage<'a> {
    pub fn of(calls: &'a [Call], next: Option<ApprovalId>) -> Self {
        Self { items: calls.iter().filter_map(ApprovalView::of).collect(), next }
    }
}

#[derive(Serialize)]
pub struct RunView<'a> {
    run_id: RunId,
    status: RunStatus,
    output: Option<&'a str>,
    /// The service's own words on each action, to be shown to the user beside `output`.
    notices: Vec<String>,
    approvals: Vec<ApprovalView<'a>>,
    #[serde(flatten)]
    details: Option<RunDetails<'a>>,
}

#[derive(Serialize)]
struct RunDetails<'a> {
    agent: &'a str,
    input: Option<&'a str>,
    error: Option<&'a str>,
    created_at: Timestamp,
    ended_at: Option<Timestamp>,
    steps: Vec<StepView<'a>>,
}

#[derive(Serialize)]
struct StepView<'a> {
    text: &'a str,
    tool_calls: &'a [ToolUse],
    usage: Option<Usage>,
}

impl<'a> RunView<'a> {
    pub fn of(RunRecord { run, calls }: &'a RunRecord, config: &Config) -> Self {
        Self {
            run_id: run.id,
            status: run.status,
            output: run.output.as_deref(),
            notices: calls.iter().filter_map(|call| approval::notice_for_user(call, &config.wording)).collect(),
            approvals: calls.iter().filter_map(ApprovalView::of).collect(),
            details: None,
        }
    }

    pub fn with_steps(record: &'a RunRecord, config: &Config) -> Self {
        let run = &record.run;
        let steps =
            run.steps.iter().map(|step| StepView { text: &step.text, tool_calls: &step.tool_uses, usage: step.usage });
        let details = RunDetails {
            agent: &run.origin.agent,
            input: run.input.text(),
            error: run.error.as_deref(),
            created_at: run.created_at,
            ended_at: run.ended_at,
            steps: steps.collect(),
        };
        Self { details: Some(details), ..Self::of(record, config) }
    }
}
