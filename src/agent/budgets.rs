//! How much further a run may go. It is asked before each request, so a limit can be passed by the requests that are
//! under way when it is reached.

use crate::config::Agent;
use crate::domain::text::day;
use crate::domain::{File, Origin, Run, RunRecord, Usage};
use crate::gate::{Gate, Spent};
use anyhow::{Context, Result};
use std::time::Duration;

/// The first of today's budgets that has run out, of the agent or of any that it works for.
pub(super) async fn spent_today(gate: &Gate, origin: &Origin) -> Result<Option<Spent>> {
    for name in origin.path() {
        let Some(limits) = gate.config.agents.get(name).and_then(|agent| agent.limits) else { continue };
        let (account, today) = (origin.requester.account(), day(gate.store.clock().now()));
        let (of_user, of_all) = gate.store.read().await?.spent_on(&today, name, &account).await?;
        let by_all = limits.for_agent().spent_by(of_all).map(|setting| (setting, None));
        if let Some((setting, account)) =
            by_all.or(limits.for_user().spent_by(of_user).map(|setting| (setting, Some(account))))
        {
            return Ok(Some(Spent { agent: name.clone(), account, setting }));
        }
    }
    Ok(None)
}

/// Images are stored, so a public chat could fill the disk with them.
pub(super) async fn has_room_for(gate: &Gate, origin: &Origin, files: &[File]) -> Result<bool> {
    let limits = gate.config.agents.get(&origin.agent).and_then(|agent| agent.limits);
    let Some(limits) = limits.filter(|_| files.iter().any(|file| file.image().is_some())) else { return Ok(true) };
    let since = gate.store.clock().now() - Duration::from_secs(24 * 60 * 60);
    let stored = gate.store.read().await?.image_bytes_since(&origin.agent, since).await?;
    let added: i64 = files.iter().filter_map(File::image).map(|image| image.size as i64).sum();
    Ok(stored + added <= i64::from(limits.image_megabytes_a_day.get()) << 20)
}

/// Whether the run has used up its steps, its time or its budget, or a run that it works for has.
pub(super) async fn must_answer(gate: &Gate, agent: &Agent, run: &Run) -> Result<bool> {
    if run.steps.iter().filter(|step| !step.tool_uses.is_empty()).count() >= agent.max_steps.get() as usize {
        return Ok(true);
    }
    let has_helpers = !run.steps.is_empty() && gate.config.helpers_of(agent).next().is_some();
    if run.task().is_none() && !has_helpers {
        return Ok(is_used_up(agent, &[run]));
    }
    let root = gate.store.read().await?.run_record(run.root()).await?.context("the first run has gone")?;
    Ok(root.tree().into_iter().any(|record| {
        let runs = runs_under(record, run);
        let limiting = gate.config.agents.get(&record.run.origin.agent);
        runs.iter().any(|other| other.id == run.id) && limiting.is_some_and(|agent| is_used_up(agent, &runs))
    }))
}

/// With `current` in place of what is stored of it.
fn runs_under<'r>(record: &'r RunRecord, current: &'r Run) -> Vec<&'r Run> {
    record.tree().into_iter().map(|record| if record.run.id == current.id { current } else { &record.run }).collect()
}

fn is_used_up(agent: &Agent, runs: &[&Run]) -> bool {
    let worked: i64 = runs.iter().flat_map(|run| &run.steps).map(|step| step.milliseconds).sum();
    let usage: Usage =
        runs.iter().flat_map(|run| run.charges.iter().map(|charge| charge.usage).chain([run.usage])).sum();
    worked >= agent.time_limit.as_millis() as i64
        || agent.limits.is_some_and(|limits| limits.for_run().spent_by(usage).is_some())
}
