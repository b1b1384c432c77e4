//! Taking a workflow's steps. Each is stored as one step of its run, with the calls that it has decided on, so the
//! run's steps alone say where to go on.

use crate::approval;
use crate::config::{Config, Workflow, WorkflowStep};
use crate::domain::{Call, CallState, Effect, Json, Step, ToolUse};
use crate::gate::RunEnd;
use crate::store::Claim;
use crate::template::{Engine, Scope};

const MOST_ITEMS: usize = 100;

pub(super) enum Next {
    /// One of the last step's.
    Call(ToolUse),
    End(RunEnd),
}

/// Adds steps until one has a call to make. Every earlier call has ended.
pub(super) async fn next(config: &Config, claim: &mut Claim) -> Next {
    match advance(config, claim).await {
        Ok(next) => next,
        Err(cause) => {
            let has_written = claim.calls.iter().any(|call| call.frozen.effect == Effect::Write && call.attempts > 0);
            let advice =
                if has_written { " What its earlier calls did stays done, so do not run it again." } else { "" };
            let place = claim.run.steps.last().map(|step| format!(" at {}", step.text)).unwrap_or_default();
            Next::End(RunEnd::Stopped(format!("the workflow stopped{place}. {cause}{advice}")))
        }
    }
}

async fn advance(config: &Config, claim: &mut Claim) -> Result<Next, String> {
    let unchanged = claim.run.origin.workflow().and_then(|caller| {
        config
            .tool_of(&caller.agent, &caller.tool)
            .filter(|tool| Some(&tool.definition) == caller.workflow.as_ref())?
            .kind
            .workflow()
    });
    let workflow = unchanged.ok_or("CANCELLED: its settings changed while it was running.")?;
    if claim.is_handed_over {
        return Err("CANCELLED: staff have taken over the conversation.".into());
    }
    loop {
        let is_read_later =
            workflow.steps.iter().zip(&claim.run.steps).next_back().is_some_and(|(step, _)| step.name.is_some());
        for used in claim.run.steps.last().iter().flat_map(|step| &step.tool_uses) {
            match call_of(used, claim) {
                _ if !used.is_submitted() => return Ok(Next::Call(used.clone())),
                // What is left of it is no JSON, and a check of one of its fields could pass.
                Some(Call { state: CallState::Succeeded, result: Some(result), .. })
                    if is_read_later && crate::tools::is_cut(result) =>
                {
                    return Err("Its call succeeded, but the result is too long for later steps to read.".into());
                }
                Some(call) if call.state == CallState::Succeeded => {}
                // A result without a call may be that of an earlier one, with a reviewer's private words.
                None if used.private.is_some() => {
                    return Err("REJECTED: a reviewer has already said no to this very call.".into());
                }
                call => return Err(call.map_or(used.result.clone(), approval::result_for_caller).unwrap_or_default()),
            }
        }
        let (scope, number) = (scope_of(workflow, claim), claim.run.steps.len() + 1);
        let Some(step) = workflow.steps.get(number - 1).cloned() else { return finish(workflow, claim, scope).await };
        let label = format!("step {number} ({})", step.call.as_deref().unwrap_or("a check"));
        let planned = claim.run.steps.push_mut(Step::saying(label));
        planned.tool_uses =
            tokio::task::spawn_blocking(move || plan(&step, scope)).await.map_err(|error| error.to_string())??;
    }
}

fn call_of<'c>(used: &ToolUse, claim: &'c Claim) -> Option<&'c Call> {
    claim.calls.iter().find(|call| Some(call.id) == used.call)
}

/// A step that was skipped gives null, and a loop an array.
fn result_of(step: &WorkflowStep, taken: &Step, claim: &Claim) -> Json {
    let texts = taken.tool_uses.iter().filter_map(|used| call_of(used, claim)?.result.as_ref());
    let mut results = texts.map(|text| text.parse().unwrap_or_else(|_| Json::String(text.clone())));
    if step.for_each.is_some() { Json::Array(results.collect()) } else { results.next().unwrap_or(Json::Null) }
}

fn scope_of(workflow: &Workflow, claim: &Claim) -> Scope {
    let (run, inputs) = (&claim.run, claim.run.input.text().and_then(|text| text.parse::<Json>().ok()));
    let named = workflow
        .steps
        .iter()
        .zip(&run.steps)
        .filter_map(|(step, taken)| Some((step.name.clone()?, result_of(step, taken, claim))));
    Scope::of_run(&run.origin, &run.given, run.created_at).with(Workflow::INPUTS, &inputs).with_each(&named.collect())
}

/// The arguments of all its calls are settled before the first is made.
fn plan(step: &WorkflowStep, scope: Scope) -> Result<Vec<ToolUse>, String> {
    let items = match &step.for_each {
        None => vec![None],
        Some(list) => match Engine::new(&scope)?.evaluate(list)? {
            Json::Array(items) if items.len() <= MOST_ITEMS => items.into_iter().map(Some).collect(),
            Json::Array(items) => {
                return Err(format!("A loop takes at most {MOST_ITEMS} items, and this one has {}.", items.len()));
            }
            other => return Err(format!("`{}` gives {}, and not an array.", list.source(), other.type_name())),
        },
    };
    let mut calls = Vec::new();
    for item in items {
        let engine = Engine::new(&item.iter().fold(scope.clone(), |scope, item| scope.with("$item", item)))?;
        match (&step.call, &step.check) {
            _ if !step.when.as_ref().map_or(Ok(true), |when| engine.is_true(when))? => {}
            (Some(tool), _) => {
                let arguments = step.with.as_ref().map(|with| with.render_in(&engine)).transpose()?;
                calls.push(ToolUse::of(tool.clone(), arguments.map_or("{}".into(), |arguments| arguments.to_string())));
            }
            (None, Some(check)) if !engine.is_true(check)? => {
                let because =
                    step.because.as_ref().map(|because| because.render_in(|| Ok(engine.clone()))).transpose()?;
                return Err(because.unwrap_or_else(|| format!("`{}` does not hold.", check.source())));
            }
            (None, _) => {}
        }
    }
    Ok(calls)
}

async fn finish(workflow: &Workflow, claim: &Claim, scope: Scope) -> Result<Next, String> {
    let result = match workflow.result.clone() {
        Some(result) => Engine::run(scope, move |engine| result.render_in(engine))
            .await
            .map_err(|cause| format!("Every step was taken, but `result` failed: {cause}."))?,
        None => {
            let last = workflow.steps.iter().zip(&claim.run.steps).rfind(|(_, taken)| !taken.tool_uses.is_empty());
            last.map_or(Json::String("No step had anything to do.".into()), |(step, taken)| {
                result_of(step, taken, claim)
            })
        }
    };
    let edited = claim.calls.iter().filter(|call| call.digest != call.first_digest);
    let edits = edited.map(|call| {
        format!(
            "\n[EDITED: a reviewer changed {}, which ran with {}.]",
            call.frozen.tool,
            Json::Object(call.frozen.parameters.clone())
        )
    });
    Ok(Next::End(RunEnd::Released(crate::tools::capped(result.text().into_owned()) + &edits.collect::<String>())))
}
