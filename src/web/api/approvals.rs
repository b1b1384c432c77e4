//! Listing, reading and deciding approvals.

use super::patience;
use crate::agent::RunWatch;
use crate::approval::Ballot;
use crate::domain::{ApprovalId, ApprovalState, Decision, RunRecord};
use crate::store::{ApprovalFilter, Topic};
use crate::web::Web;
use crate::web::auth::Caller;
use crate::web::problem::Problem;
use crate::web::review::{checked_reason, visible_approval};
use crate::web::views::{ApprovalPage, ApprovalView, RunView};
use axum::Json;
use axum::extract::{Path, Query, State};
use axum::response::{IntoResponse, Response};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

const USUAL_PAGE: u32 = 50;
const LARGEST_PAGE: u32 = 200;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Listing {
    state: Option<ApprovalState>,
    after: Option<ApprovalId>,
    limit: Option<u32>,
}

pub(super) async fn list(
    State(web): State<Web>,
    caller: Caller,
    Query(listing): Query<Listing>,
) -> Result<Response, Problem> {
    let limit = listing.limit.unwrap_or(USUAL_PAGE);
    if !(1..=LARGEST_PAGE).contains(&limit) {
        return Err(Problem::invalid(format!("`limit` must be from 1 to {LARGEST_PAGE}.")));
    }
    let filter =
        ApprovalFilter { visibility: caller.visibility(&web), state: listing.state, after: listing.after, limit };
    let (calls, next) = web.gate.store.read().await?.approvals(&filter).await?;
    Ok(Json(ApprovalPage::of(&calls, next)).into_response())
}

pub(super) async fn show(
    State(web): State<Web>,
    caller: Caller,
    Path(id): Path<ApprovalId>,
) -> Result<Response, Problem> {
    let call = visible_approval(&web, &caller.visibility(&web), id).await?;
    Ok(Json(ApprovalView::of(&call)).into_response())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Verdict {
    decision: Decision,
    reason: Option<String>,
    digest: Option<String>,
    parameters: Option<IgnoredAny>,
}

#[derive(Deserialize)]
pub(super) struct Waiting {
    #[serde(default)]
    wait: bool,
}

#[derive(Serialize)]
struct Decided<'a> {
    approval: Option<ApprovalView<'a>>,
    run: RunView<'a>,
}

pub(super) async fn decide(
    State(web): State<Web>,
    caller: Caller,
    Path(id): Path<ApprovalId>,
    Query(Waiting { wait }): Query<Waiting>,
    Json(verdict): Json<Verdict>,
) -> Result<Response, Problem> {
    if verdict.parameters.is_some() {
        return Err(Problem::invalid("`parameters` cannot be edited. Reject the call with a reason instead."));
    }
    let by = match caller {
        Caller::Person(name) => name,
        // No review can name this, so the gate refuses it and audits the attempt.
        Caller::Client(name) => format!("client:{name}"),
    };
    let reason = checked_reason(verdict.reason)?;
    let ballot = Ballot { by, via: "api", decision: verdict.decision, reason, digest: verdict.digest, answer_to: None };

    let watch = RunWatch::new(&web.gate.store, Topic::Approval(id));
    let voted = web.gate.vote(id, ballot).await??;
    let has_ended = voted.approval.as_ref().is_some_and(|approval| !approval.is_pending());
    let is_settled = |record: &RunRecord| record.calls.iter().any(|call| call.id == voted.id && !call.state.is_open());
    let give_up = async {
        if wait && has_ended {
            patience(&web).await;
        }
    };
    let record = watch.until(voted.run_id, is_settled, give_up).await?;
    let approval = record.calls.iter().find(|call| call.id == voted.id).and_then(ApprovalView::of);
    Ok(Json(Decided { approval, run: RunView::of(&record, &web.gate.config) }).into_response())
}
