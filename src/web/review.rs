//! One approval's page: on the dashboard with its timeline, or behind the link in an email without.
//! Loading it decides nothing, and it has no script that could; only a pressed button does.

use super::Web;
use super::auth::SignedIn;
use super::edit_form::{self, Fields};
use super::problem::Problem;
use super::resolve;
use crate::approval::{self, Audience, Ballot, Refusal};
use crate::domain::{Action, ApprovalId, Call, Decision, Secret};
use crate::store::{Purpose, Visibility};
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use axum::{Form, Router};
use minijinja::{Value, context};
use serde::Deserialize;
use std::collections::HashMap;

pub(super) fn routes() -> Router<Web> {
    Router::new()
        .route("/approvals/{id}", get(show_signed_in).post(decide_signed_in))
        .route("/review/{token}", get(show_by_link).post(decide_by_link))
        .route("/approvals/{id}/photos/{number}", get(photo_signed_in))
        .route("/review/{token}/photos/{number}", get(photo_by_link))
}

#[derive(Deserialize)]
struct Pressed {
    decision: Action,
    digest: String,
    reason: Option<String>,
    question: Option<String>,
    #[serde(flatten)]
    edits: Fields,
}

/// Someone looking at an approval.
struct Visit {
    person: String,
    approval: ApprovalId,
    is_signed_in: bool,
    /// The path of the page that they are on.
    page: String,
}

impl Visit {
    fn signed_in(person: String, approval: ApprovalId) -> Self {
        Self { person, approval, is_signed_in: true, page: format!("/approvals/{approval}") }
    }

    async fn by_link(web: &Web, token: &Secret) -> Result<Self, Problem> {
        let grant = web.gate.grant(token, Purpose::Review).await?;
        let visit = grant.and_then(|grant| {
            Some(Self {
                approval: grant.approval?,
                person: grant.person,
                is_signed_in: false,
                page: format!("/review/{}", token.expose()),
            })
        });
        visit.ok_or_else(|| Problem::not_found("This link is incomplete or has expired."))
    }

    fn via(&self) -> &'static str {
        if self.is_signed_in { "dashboard" } else { Ballot::BY_LINK }
    }

    /// A link may be older than its review's `require_login`.
    async fn call(&self, web: &Web) -> Result<Call, Problem> {
        let (config, call) =
            (&web.gate.config, visible_approval(web, &web.gate.visibility_for(&self.person), self.approval).await?);
        match !self.is_signed_in
            && call.approval.as_ref().is_some_and(|approval| config.requires_login(&approval.reviews))
        {
            true => Err(Problem::new(StatusCode::UNAUTHORIZED, config.wording.phrase("refused_needs_login", &[]))),
            false => Ok(call),
        }
    }
}

async fn show_signed_in(
    State(web): State<Web>,
    SignedIn(person): SignedIn,
    Path(approval): Path<ApprovalId>,
) -> Result<Response, Problem> {
    show(&web, &Visit::signed_in(person, approval), None).await
}

async fn decide_signed_in(
    State(web): State<Web>,
    SignedIn(person): SignedIn,
    Path(approval): Path<ApprovalId>,
    Form(pressed): Form<Pressed>,
) -> Result<Response, Problem> {
    decide(&web, Visit::signed_in(person, approval), pressed).await
}

async fn show_by_link(
    State(web): State<Web>,
    Path(token): Path<Secret>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let visit = Visit::by_link(&web, &token).await?;
    match show(&web, &visit, None).await {
        Err(problem)
            if problem.status == StatusCode::UNAUTHORIZED && SignedIn::from_cookie(&web, &headers).await.is_ok() =>
        {
            Ok(Redirect::to(&format!("/approvals/{}", visit.approval)).into_response())
        }
        shown => shown,
    }
}

async fn decide_by_link(
    State(web): State<Web>,
    Path(token): Path<Secret>,
    Form(pressed): Form<Pressed>,
) -> Result<Response, Problem> {
    decide(&web, Visit::by_link(&web, &token).await?, pressed).await
}

async fn decide(web: &Web, visit: Visit, pressed: Pressed) -> Result<Response, Problem> {
    match act(web, &visit, &pressed).await {
        Ok(()) => Ok(Redirect::to(&visit.page).into_response()),
        Err(refusal) if refusal.status.is_client_error() => show(web, &visit, Some((refusal, pressed))).await,
        Err(failure) => Err(failure),
    }
}

async fn act(web: &Web, visit: &Visit, pressed: &Pressed) -> Result<(), Problem> {
    let (gate, id, by, via) = (&web.gate, visit.approval, visit.person.clone(), visit.via());
    let decision = match pressed.decision {
        Action::Approve => Decision::Approve,
        Action::Reject => Decision::Reject,
        Action::Ask => {
            return Ok(gate
                .ask(id, by, via, checked_reason(pressed.question.clone())?.unwrap_or_default())
                .await?
                .map(drop)?);
        }
        Action::RaiseAgain => return Ok(gate.raise_again(id, by, via).await?.map(drop)?),
        Action::Withdraw => return Err(Problem::invalid("Only the requester can withdraw.")),
    };
    let parameters = match pressed.edits.is_empty() {
        true => None,
        false => Some(pressed.edits.changes(&visit.call(web).await?, gate).await.map_err(Problem::invalid)?),
    };
    let (reason, digest) = (checked_reason(pressed.reason.clone())?, Some(pressed.digest.clone()));
    Ok(gate.vote(id, Ballot { reason, digest, parameters, ..Ballot::new(by, via, decision) }).await?.map(drop)?)
}

async fn photo_signed_in(
    State(web): State<Web>,
    SignedIn(person): SignedIn,
    Path((id, number)): Path<(ApprovalId, usize)>,
) -> Result<Response, Problem> {
    photo(&web, Visit::signed_in(person, id), number).await
}

async fn photo_by_link(
    State(web): State<Web>,
    Path((token, number)): Path<(Secret, usize)>,
) -> Result<Response, Problem> {
    photo(&web, Visit::by_link(&web, &token).await?, number).await
}

async fn photo(web: &Web, visit: Visit, number: usize) -> Result<Response, Problem> {
    let photos = visit.call(web).await?.approval.map(|approval| approval.photos).unwrap_or_default();
    super::photos::show(web, photos.get(number)).await
}

/// After a refusal, the page keeps what was typed.
async fn show(web: &Web, visit: &Visit, refused: Option<(Problem, Pressed)>) -> Result<Response, Problem> {
    let (config, now, person) = (&web.gate.config, web.gate.store.clock().now(), &visit.person);
    let (call, pauses) = (visit.call(web).await?, web.gate.pauses().await?);
    let approval = call.approval.as_ref().ok_or_else(not_found)?;
    let may_vote = approval::may_vote(&call, person, visit.via(), config, now);
    let obstacle = may_vote.clone().and_then(|()| approval::may_approve(&call, person, config, &pauses, now)).err();
    let may_edit = matches!(obstacle, None | Some(Refusal::Repeat)) && approval::may_edit(&call, person, config);
    let (refusal, pressed) = refused.unzip();
    // Changes to a version that has since been replaced would undo the newer one unseen.
    let typed = pressed.as_ref().filter(|pressed| pressed.digest == call.digest).map(|pressed| &pressed.edits);
    let card = approval::card(&call, Audience::Reviewer, config, now);
    let context = context! {
        card,
        person => visit.is_signed_in.then_some(person),
        voter => person,
        may_reject => may_vote.is_ok(),
        may_approve => obstacle.is_none(),
        editable => may_edit.then(|| edit_form::inputs(&call, typed)),
        is_editing => typed.is_some_and(|typed| !typed.is_empty()),
        obstacle => obstacle.filter(|_| approval.is_pending()).map(|obstacle| obstacle.message(&call, person, config, now)),
        refusal => refusal.as_ref().map(|refusal| &refusal.detail),
        reason => pressed.as_ref().and_then(|pressed| pressed.reason.as_ref()),
        reason_hint => approval::reason_hint(&call, config),
        votes => approval.votes,
        labels => HashMap::<_, _>::from_iter(card.iter().flat_map(|card| &card.buttons).map(|button| (<&str>::from(button.action), &button.label))),
        may_ask => approval::may_ask(&call, person, visit.via(), config, now).is_ok(),
        may_raise_again => approval::may_raise_again(&call, person, visit.via(), config, now).is_ok(),
        photos => approval.photos.len(),
        page => visit.page,
        unresolved => if visit.is_signed_in { resolve::forms(web, &call, person).await? } else { Vec::new() },
        is_in_hand => !approval.is_pending() && call.state.is_open(),
        longest_reason => Ballot::LONGEST_REASON,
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
    let events = db.events_of(&call.id.to_string()).await?;
    Ok(context! {
        run,
        events => Vec::from_iter(events.iter().map(|event| context! { detail => event.summary(), ..Value::from_serialize(event) })),
        result => call.result,
        notice => approval::notice_for_user(call, &web.gate.config),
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
    Ballot::checked_reason(reason).map_err(Problem::invalid)
}
