//! Runs: the list, and one with every step.

use super::{PAGE, agents_of, filled};
use crate::approval;
use crate::domain::text::{shortened, visible};
use crate::domain::{ConversationKey, Input, Origin, Run, RunId, RunRecord, Step, ToolUse};
use crate::store::{RunFilter, Visibility};
use crate::web::Web;
use crate::web::auth::Staff;
use crate::web::problem::Problem;
use anyhow::Result;
use axum::extract::{Path, Query};
use axum::response::Html;
use minijinja::{Value, context};
use serde::{Deserialize, Serialize};

/// In characters.
const LONGEST_GLIMPSE: usize = 160;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(in crate::web) struct Listing {
    agent: String,
    /// A chat's id, as its channel or client knows it.
    session: String,
    failed: bool,
    /// Any run of the conversation that is wanted.
    #[serde(skip_serializing_if = "Option::is_none")]
    beside: Option<RunId>,
    #[serde(skip_serializing)]
    after: Option<RunId>,
}

impl Listing {
    /// `section` is `runs`, or `conversations` for the latest run of each.
    pub(super) async fn page(self, staff: &Staff, section: &str) -> Result<Html<String>, Problem> {
        let (config, visibility, agents) = (&staff.web.gate.config, staff.visibility(), agents_of(staff));
        let keys_of = |session: &str| {
            let session = visible(session);
            let keys = agents.iter().flat_map(|agent| {
                config.sources_of(agent).map(|source| ConversationKey::new(agent, &source, &session))
            });
            keys.collect()
        };
        let mut conversations = filled(&self.session).map(keys_of);
        if let Some(id) = self.beside {
            conversations = Some(vec![record_for(staff, id).await?.run.origin.conversation]);
        }
        let chosen = filled(&self.agent)
            .map(|chosen| agents.iter().filter(|agent| **agent == chosen).map(|agent| agent.to_string()).collect());
        let filter = RunFilter {
            agents: chosen.or(visibility.agents),
            conversations,
            only_failed: self.failed,
            only_latest: section == "conversations",
            after: self.after,
            limit: PAGE,
        };
        let (runs, next) = staff.web.gate.store.read().await?.runs(&filter).await?;
        let query = serde_urlencoded::to_string(&self).map_err(anyhow::Error::from)?;
        let rows = Vec::from_iter(runs.iter().map(|run| outline(staff, run)));
        super::page(staff, section, "runs.html", context! { rows, next, query, agents, listing => self }).await
    }
}

pub(in crate::web) async fn list(staff: Staff, Query(listing): Query<Listing>) -> Result<Html<String>, Problem> {
    listing.page(&staff, "runs").await
}

pub(in crate::web) async fn visible_run(web: &Web, visibility: &Visibility, id: RunId) -> Result<Option<RunRecord>> {
    Ok(web.gate.store.read().await?.run_record(id).await?.filter(|record| visibility.covers_run(record)))
}

pub(super) async fn record_for(staff: &Staff, id: RunId) -> Result<RunRecord, Problem> {
    let record = visible_run(&staff.web, &staff.visibility(), id).await?;
    record.filter(|record| !record.run.origin.is_erased()).ok_or_else(|| staff.not_found())
}

pub(super) fn outline(staff: &Staff, run: &Run) -> Value {
    let command = match &run.input {
        Input::Reset { .. } => Some("/reset"),
        Input::Cancel => Some("/cancel"),
        Input::ByHand { tool, .. } => Some(tool.as_str()),
        _ => None,
    };
    let glimpse = run.input.text().or(command).or(run.output.as_deref());
    context! {
        id => run.id,
        agent => run.origin.path_text(),
        source => run.origin.source,
        session => run.origin.session,
        requester => approval::requester_of(&run.origin.requester, &staff.wording),
        status => run.status,
        glimpse => glimpse.map(|text| shortened(text, LONGEST_GLIMPSE)),
        usage => run.usage,
        began => run.created_at,
        took => run.ended_at.map(|end| end.duration_since(run.created_at).as_millis() as i64),
    }
}

pub(in crate::web) async fn page(staff: Staff, Path(id): Path<RunId>) -> Result<Html<String>, Problem> {
    let run = trace(&staff, &record_for(&staff, id).await?);
    super::page(&staff, "runs", "run.html", context! { run }).await
}

fn trace(staff: &Staff, record: &RunRecord) -> Value {
    let (run, agents) = (&record.run, &staff.web.gate.config.agents);
    let fallback = agents.get(&run.origin.agent).and_then(|agent| agent.fallback_model.as_ref());
    let step = |Step { model, text, usage, milliseconds, tool_uses, remark, .. }: &Step| {
        let uses = Vec::from_iter(tool_uses.iter().map(|used| tool_use(staff, record, used)));
        context! { model, text, usage, milliseconds, remark, uses, is_fallback => fallback.is_some() && model.as_ref() == fallback }
    };
    context! {
           status => record.status(),
           usage => record.usage(),
           memory => (run.origin.workflow().is_none() && !may_be_key_to_chat(&run.origin)).then(|| run.origin.memory().history()),
           input => run.input.text(),
    is_erased => run.input == Input::Erased,
           steps => Vec::from_iter(run.steps.iter().map(step)),
           output => run.output,
           error => run.error,
           ..outline(staff, run)
       }
}

fn tool_use(staff: &Staff, record: &RunRecord, used: &ToolUse) -> Value {
    let call = record.calls.iter().find(|call| Some(call.id) == used.call);
    let helper = record.helpers.iter().find(|helper| helper.run.task().map(|task| task.call) == used.call);
    let approval = call.and_then(|call| call.approval.as_ref());
    context! {
        name => used.name,
        arguments => used.arguments,
        result => used.result,
        state => call.map(|call| call.state),
        took => call.and_then(|call| Some(call.ended_at?.duration_since(call.created_at).as_millis() as i64)),
        approval => approval.map(|approval| context! { id => approval.id, state => approval.state }),
        helper => helper.map(|helper| trace(staff, helper)),
    }
}

/// A memory's key can hold the session id of n8n's widget, with which anyone could write as that visitor.
fn may_be_key_to_chat(origin: &Origin) -> bool {
    origin.requester.channel == "web" && origin.requester.is_disposable() && origin.memory().may_be_shared()
}
