//! Listing and reading approvals, and acting on them.

use super::{LARGEST_PAGE, patience};
use crate::agent::RunWatch;
use crate::approval::Ballot;
use crate::config::Person;
use crate::domain::{ApprovalId, ApprovalState, Decision, Object, RunRecord};
use crate::store::{ApprovalFilter, Topic};
use crate::views::{ApprovalPage, ApprovalView, RunView};
use crate::web::Web;
use crate::web::auth::Caller;
use crate::web::problem::Problem;
use crate::web::review::{checked_reason, visible_approval};
use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};

const USUAL_PAGE: u32 = 50;

fn not_found() -> Problem {
    Problem::not_found("There is no such approval that you may see.")
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::web) struct Listing {
    state: Option<ApprovalState>,
    after: Option<ApprovalId>,
    limit: Option<u32>,
}

pub(in crate::web) async fn list(
    State(web): State<Web>,
    caller: Caller,
    Query(listing): Query<Listing>,
) -> Result<Response, Problem> {
    let limit = listing.limit.unwrap_or(USUAL_PAGE);
    if !(1..=LARGEST_PAGE).contains(&limit) {
        return Err(Problem::invalid(format!("`limit` must be from 1 to {LARGEST_PAGE}.")));
    }
    let filter = ApprovalFilter {
        visibility: caller.visibility(&web),
        state: listing.state,
        after: listing.after,
        limit,
        ..ApprovalFilter::default()
    };
    let (calls, next) = web.gate.store.read().await?.approvals(&filter).await?;
    Ok(Json(ApprovalPage::of(&calls, next, caller.viewer(&web))).into_response())
}

pub(in crate::web) async fn show(
    State(web): State<Web>,
    caller: Caller,
    Path(id): Path<ApprovalId>,
) -> Result<Response, Problem> {
    let call = visible_approval(&web, &caller.visibility(&web), id).await?.ok_or_else(not_found)?;
    Ok(Json(ApprovalView::of(&call, caller.viewer(&web))).into_response())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::web) struct Verdict {
    decision: Decision,
    reason: Option<String>,
    digest: Option<String>,
    parameters: Option<Object>,
}

#[derive(Deserialize)]
pub(in crate::web) struct Waiting {
    #[serde(default)]
    wait: bool,
}

#[derive(Serialize)]
struct Decided<'a> {
    approval: Option<ApprovalView<'a>>,
    run: RunView<'a>,
}

pub(in crate::web) async fn decide(
    State(web): State<Web>,
    caller: Caller,
    Path(id): Path<ApprovalId>,
    Query(Waiting { wait }): Query<Waiting>,
    Json(verdict): Json<Verdict>,
) -> Result<Response, Problem> {
    let Verdict { decision, reason, digest, parameters } = verdict;
    if parameters.is_some() && decision == Decision::Reject {
        return Err(Problem::invalid("`parameters` only goes with the decision `approve`."));
    }
    let ballot =
        Ballot { reason: checked_reason(reason)?, digest, parameters, ..Ballot::new(caller.name(), "api", decision) };

    let watch = RunWatch::new(&web.gate.store, Topic::Approval(id));
    let voted = web.gate.vote(id, ballot).await??;
    let has_ended = voted.approval.as_ref().is_some_and(|approval| !approval.is_pending());
    let is_settled =
        |record: &RunRecord| record.all_calls().iter().any(|call| call.id == voted.id && !call.state.is_open());
    let give_up = async {
        if wait && has_ended {
            patience(&web).await;
        }
    };
    // For a sub-agent's call, the answer is about the run that the user began.
    let helper =
        if voted.origin.callers.is_empty() { None } else { web.gate.store.read().await?.run(voted.run_id).await? };
    let record = watch.until(helper.map_or(voted.run_id, |run| run.root()), is_settled, give_up).await?;
    let viewer = caller.viewer(&web);
    let approval =
        record.all_calls().into_iter().find(|call| call.id == voted.id).and_then(|call| ApprovalView::of(call, viewer));
    let run = match web.gate.config.people.get(&caller.name()).is_some_and(Person::reads_transcripts) {
        true => RunView::of(&record, viewer),
        false => RunView::for_voter(&record, viewer, |call| caller.visibility(&web).covers(call)),
    };
    Ok(Json(Decided { approval, run }).into_response())
}

/// For the client whose user asked for it.
pub(in crate::web) async fn withdraw(
    State(web): State<Web>,
    caller: Caller,
    Path(id): Path<ApprovalId>,
) -> Result<Response, Problem> {
    let source = caller.name();
    let call = web.gate.withdraw(id, move |origin| origin.source == source).await??;
    Ok(Json(ApprovalView::of(&call, caller.viewer(&web))).into_response())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::web) struct Asked {
    text: String,
}

pub(in crate::web) async fn ask(
    State(web): State<Web>,
    caller: Caller,
    Path(id): Path<ApprovalId>,
    Json(asked): Json<Asked>,
) -> Result<Response, Problem> {
    let call = web.gate.ask(id, caller.name(), "api", checked_reason(Some(asked.text))?.unwrap_or_default()).await??;
    Ok(Json(ApprovalView::of(&call, caller.viewer(&web))).into_response())
}

/// A client does it for its user. The new request is made in the background.
pub(in crate::web) async fn raise_again(
    State(web): State<Web>,
    caller: Caller,
    Path(id): Path<ApprovalId>,
) -> Result<StatusCode, Problem> {
    let by = match &caller {
        Caller::Client(_) => {
            visible_approval(&web, &caller.visibility(&web), id).await?.ok_or_else(not_found)?.origin.requester.id
        }
        Caller::Person(name) => name.clone(),
    };
    web.gate.raise_again(id, by, "api").await??;
    Ok(StatusCode::ACCEPTED)
}
