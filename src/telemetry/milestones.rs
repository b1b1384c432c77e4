//! A step in the life of an approval, a call or a run. It is counted and logged once it has been committed.

use crate::domain::{Approval, Call, Run, RunId};
use metrics::{counter, histogram};

pub struct Milestone {
    subject: Subject,
    state: &'static str,
    run: RunId,
    agent: String,
}

enum Subject {
    Approval { id: String, tool: String, seconds: Option<f64> },
    Call { id: String, tool: String },
    Run,
}

impl Milestone {
    /// It has been asked for, or has ended.
    pub fn of_approval(call: &Call, approval: &Approval) -> Self {
        let seconds = approval.ended_at.map(|at| at.duration_since(call.created_at).as_secs_f64());
        let subject = Subject::Approval { id: approval.id.to_string(), tool: call.frozen.tool.clone(), seconds };
        Self { subject, state: approval.state.into(), run: call.run_id, agent: call.origin.agent.clone() }
    }

    pub fn of_call(call: &Call) -> Self {
        let subject = Subject::Call { id: call.id.to_string(), tool: call.frozen.tool.clone() };
        Self { subject, state: call.state.into(), run: call.run_id, agent: call.origin.agent.clone() }
    }

    pub fn of_run(run: &Run) -> Self {
        Self { subject: Subject::Run, state: run.status.into(), run: run.id, agent: run.origin.agent.clone() }
    }

    pub fn report(self) {
        let Self { subject, state, run, agent } = self;
        match subject {
            Subject::Approval { id, tool, seconds } => {
                tracing::debug!(run_id = %run, approval_id = id, agent, tool, state, "An approval is {state}.");
                let Some(seconds) = seconds else {
                    return counter!("countersign_approvals_requested_total", "agent" => agent, "tool" => tool)
                        .increment(1);
                };
                counter!("countersign_decisions_total", "agent" => agent, "tool" => tool, "state" => state)
                    .increment(1);
                histogram!(super::metrics::DECISION_WAIT, "state" => state).record(seconds);
            }
            Subject::Call { id, tool } => {
                tracing::debug!(run_id = %run, call_id = id, agent, tool, state, "A call has ended as {state}.");
                counter!("countersign_calls_total", "agent" => agent, "tool" => tool, "state" => state).increment(1);
            }
            Subject::Run => {
                tracing::debug!(run_id = %run, agent, state, "A run has ended as {state}.");
                counter!("countersign_runs_total", "agent" => agent, "state" => state).increment(1);
            }
        }
    }
}
