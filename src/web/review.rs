//! One approval's page: on the dashboard with its timeline, or behind the link in an email without.
//! Loading it decides nothing, and it has no script that could; only a pressed button does.

use super::Web;
use super::auth::SignedIn;
use super::problem::Problem;
use crate::approval::{self, Ballot};
use crate::domain::{ApprovalId, Call, Decision, Secret};
use crate::store::{Purpose, Visibility};
use axum::extract::{Path, State};
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use axum::{Form, Router};
use minijinja::{Value, context};
use serde::Deserialize;

const LONGEST_REASON: usize = 2000;

pub(super) fn routes() -> Router<Web> {
    Router::new()
        .route("/approvals/{id}", get(show_signed_in).post(decide_signed_in))
        .route("/review/{token}", get(show_by_link).post(decide_by_link))
}

#[derive(Deserialize)]
struct Pressed {
    decision: Decision,
    digest: String,
    reason: Option<String>,
}

/// Someone looking at an approval.
struct Visit {
    person: String,
    approval: ApprovalId,
    is_signed_in: bool,
}

impl Visit {
    async fn by_link(web: &Web, token: &Secret) -> Result<Self, Problem> {
        let grant = web.gate.grant(token, Purpose::Review).await?;
        let visit =
            grant.and_then(|grant| Some(Self { approval: grant.approval?, person: grant.person, is_signed_in: false }));
        visit.ok_or_else(|| Problem::not_found("This link is incomplete or has expired."))
    }
}

async fn show_signed_in(
    State(web): State<Web>,
    SignedIn(person): SignedIn,
    Path(approval): Path<ApprovalId>,
) -> Result<Response, Problem> {
    show(&web, &Visit { person, approval, is_signed_in: true }, None).await
}

async fn decide_signed_in(
    State(web): State<Web>,
    SignedIn(person): SignedIn,
    Path(approval): Path<ApprovalId>,
    page: Uri,
    Form(pressed): Form<Pressed>,
) -> Result<Response, Problem> {
    decide(&web, Visit { person, approval, is_signed_in: true }, pressed, &page).await
}

async fn show_by_link(State(web): State<Web>, Path(token): Path<Secret>) -> Result<Response, Problem> {
    show(&web, &Visit::by_link(&web, &token).await?, None).await
}

async fn decide_by_link(
    State(web): State<Web>,
    Path(token): Path<Secret>,
    page: Uri,
    Form(pressed): Form<Pressed>,
) -> Result<Response, Problem> {
    decide(&web, Visit::by_link(&web, &token).await?, pressed, &page).await
}

async fn decide(web: &Web, visit: Visit, pressed: Pressed, page: &Uri) -> Result<Response, Problem> {
    let ballot = Ballot {
        by: visit.person.clone(),
        via: if visit.is_signed_in { "dashboard" } else { "email" },
        decision: pressed.decision,
        reason: checked_reason(pressed.reason)?,
        digest: Some(pressed.digest),
        answer_to: None,
    };
    match web.gate.vote(visit.approval, ballot).await? {
        Ok(_) => Ok(Redirect::to(page.path()).into_response()),
        Err(refused) => show(web, &visit, Some(refused.into())).await,
    }
}

async fn show(web: &Web, visit: &Visit, refusal: Option<Problem>) -> Result<Response, Problem> {
    let config = &web.gate.config;
    let call = visible_approval(web, &web.gate.visibility_for(&visit.person), visit.approval).await?;
    let approval = call.approval.as_ref().ok_or_else(not_found)?;
    let obstacle = approval::may_vote(&call, &visit.person, config, web.gate.store.clock().now()).err();
    let explanation = obstacle.map(|obstacle| obstacle.message(Some(&call), &config.wording));
    let is_in_hand = !approval.is_pending() && call.state.is_open();
    let context = context! {
        card => approval::card(&call, approval, config),
        person => visit.is_signed_in.then_some(&visit.person),
        voter => visit.person,
        may_vote => obstacle.is_none(),
        obstacle => explanation.filter(|_| approval.is_pending()),
        refusal => refusal.as_ref().map(|refusal| &refusal.detail),
        votes => approval.votes,
        is_in_hand,
        longest_reason => LONGEST_REASON,
        ..if visit.is_signed_in { history(web, &call).await? } else { context! {} }
    };
    let status = refusal.map_or(StatusCode::OK, |refusal| refusal.status);
    Ok((status, web.pages.render("approval.html", context)?).into_response())
}

/// The story of a call, from the user's message to the agent's answer.
async fn history(web: &Web, call: &Call) -> anyhow::Result<Value> {
    let mut db = web.gate.store.read().await?;
    let run = db.run(call.run_id).await?;
    let run = run.map(|run| {
        let (began, ended) = (run.created_at, run.ended_at);
        context! { began, ended, input => run.input.text(), output => run.output, error => run.error }
    });
    let failing = db.cards_of(call.id).await?.into_iter().filter(|card| card.error.is_some());
    let undelivered = failing.map(|card| {
        context! { address => card.address, error => card.error, state => card.state, next => card.due_at }
    });
    Ok(context! {
        run,
        events => db.events_of(&call.id.to_string()).await?,
        result => call.result,
        notice => approval::notice_for_user(call, &web.gate.config.wording),
        undelivered => Vec::from_iter(undelivered),
    })
}

fn not_found() -> Problem {
    Problem::not_found("There is no such approval that you may see.")
}

pub(super) async fn visible_approval(web: &Web, visibility: &Visibility, id: ApprovalId) -> Result<Call, Problem> {
    web.gate.store.read().await?.approval(id).await?.filter(|call| visibility.covers(call)).ok_or_else(not_found)
}

pub(super) fn checked_reason(reason: Option<String>) -> Result<Option<String>, Problem> {
    match reason.as_ref().is_some_and(|reason| reason.chars().filter(|&c| c != '\r').count() > LONGEST_REASON) {
        true => Err(Problem::invalid(format!("A reason can have at most {LONGEST_REASON} characters."))),
        false => Ok(reason),
    }
}
