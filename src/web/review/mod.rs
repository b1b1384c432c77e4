//! One approval's page: on the dashboard with its timeline, or behind the link in an email without.
//! Loading it decides nothing, and nor does any of its scripts; only a pressed button does.

mod edit_form;
pub(super) mod resolve;
mod view;

pub(super) use view::describe;

use super::auth::{Staff, wording_for};
use super::problem::Problem;
use super::{Web, dashboard, photos};
use crate::approval::Ballot;
use crate::domain::{Action, ApprovalId, Call, Secret};
use crate::gate::{Press, Presser, Refused};
use crate::store::{Purpose, Visibility};
use crate::template::Wording;
use axum::Form;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use edit_form::Fields;
use minijinja::context;
use serde::Deserialize;
use std::sync::Arc;
use view::Rebuff;

#[derive(Deserialize)]
pub(super) struct Pressed {
    decision: Action,
    digest: String,
    reason: Option<String>,
    question: Option<String>,
    /// Set on the home page, which then moves on to the next.
    from_inbox: Option<String>,
    #[serde(flatten)]
    edits: Fields,
}

/// Someone looking at an approval.
pub(super) struct Visit {
    web: Web,
    person: String,
    wording: Arc<Wording>,
    approval: ApprovalId,
    /// Unless they have only a link.
    staff: Option<Staff>,
    /// The path of the page that they are on.
    page: String,
}

impl Visit {
    pub fn signed_in(staff: Staff, approval: ApprovalId) -> Self {
        let Staff { name, wording, web } = staff.clone();
        Self { web, person: name, wording, approval, staff: Some(staff), page: format!("/approvals/{approval}") }
    }

    async fn by_link(web: Web, headers: &HeaderMap, token: &Secret) -> Result<Self, Problem> {
        let grant =
            web.gate.grant(token, Purpose::Review).await?.and_then(|grant| Some((grant.approval?, grant.person)));
        let wording = wording_for(&web, headers, grant.as_ref().map(|(_, person)| person.as_str()));
        let (approval, person) = grant.ok_or_else(|| Problem::not_found(wording.phrase("link_expired", &[])))?;
        Ok(Self { web, person, wording, approval, staff: None, page: format!("/review/{}", token.expose()) })
    }

    fn via(&self) -> &'static str {
        if self.staff.is_some() { "dashboard" } else { Ballot::BY_LINK }
    }

    /// A link may be older than its review's `require_login`.
    pub async fn call(&self) -> Result<Call, Problem> {
        let Self { web, wording, .. } = self;
        let call = visible_approval(web, &web.gate.visibility_for(&self.person), self.approval).await?;
        let call = call.ok_or_else(|| Problem::not_found(wording.phrase("not_yours", &[])))?;
        let needs_login =
            call.approval.as_ref().is_some_and(|approval| web.gate.config.requires_login(&approval.reviews));
        match needs_login && self.staff.is_none() {
            true => Err(Problem::new(StatusCode::UNAUTHORIZED, wording.phrase("refused_needs_login", &[]))),
            false => Ok(call),
        }
    }

    async fn show(&self, refusal: Option<Rebuff>) -> Result<Response, Problem> {
        let status = refusal.as_ref().map_or(StatusCode::OK, |refusal| refusal.problem.status);
        let review = describe(self, &self.call().await?, refusal).await?;
        let page = match &self.staff {
            Some(staff) => dashboard::page(staff, "approvals", "approval.html", context! { review }).await?,
            None => self.web.pages.render("approval.html", &self.wording, context! { review })?,
        };
        Ok((status, page).into_response())
    }

    async fn decide(&self, pressed: Pressed) -> Result<Response, Problem> {
        let problem = match self.act(&pressed).await {
            Ok(Ok(_)) if pressed.from_inbox.is_some() && pressed.decision != Action::Ask => {
                return Ok(Redirect::to(&format!("/?decided={}", self.approval)).into_response());
            }
            Ok(Ok(_)) => return Ok(Redirect::to(&self.page).into_response()),
            // The gate does not know the browser's language.
            Ok(Err(Refused { refusal, .. })) => {
                let (gate, call) = (&self.web.gate, self.call().await?);
                let message =
                    refusal.message(&call, &self.person, &self.wording, &gate.config, gate.store.clock().now());
                Refused { refusal, message }.into()
            }
            Err(problem) if problem.status.is_client_error() => problem,
            Err(failure) => return Err(failure),
        };
        self.show(Some(Rebuff { problem, pressed })).await
    }

    async fn act(&self, pressed: &Pressed) -> Result<Result<Call, Refused>, Problem> {
        let (gate, is_question) = (&self.web.gate, pressed.decision == Action::Ask);
        let parameters = match pressed.edits.is_empty() || is_question {
            true => None,
            false => Some(pressed.edits.changes(&self.call().await?, gate).await.map_err(Problem::invalid)?),
        };
        let text = checked_reason(if is_question { &pressed.question } else { &pressed.reason }.clone())?;
        let press = Press {
            action: pressed.decision,
            approval: self.approval,
            digest: Some(pressed.digest.clone()),
            text,
            parameters,
        };
        Ok(gate.press(press, Presser { id: self.person.clone(), person: None, via: self.via() }).await?)
    }

    async fn photo(&self, number: usize) -> Result<Response, Problem> {
        let photos = self.call().await?.approval.map(|approval| approval.photos).unwrap_or_default();
        photos::show(&self.web, photos.get(number)).await
    }
}

pub(super) async fn show_signed_in(staff: Staff, Path(id): Path<ApprovalId>) -> Result<Response, Problem> {
    Visit::signed_in(staff, id).show(None).await
}

pub(super) async fn decide_signed_in(
    staff: Staff,
    Path(id): Path<ApprovalId>,
    Form(pressed): Form<Pressed>,
) -> Result<Response, Problem> {
    Visit::signed_in(staff, id).decide(pressed).await
}

pub(super) async fn photo_signed_in(
    staff: Staff,
    Path((id, number)): Path<(ApprovalId, usize)>,
) -> Result<Response, Problem> {
    Visit::signed_in(staff, id).photo(number).await
}

pub(super) async fn show_by_link(
    State(web): State<Web>,
    Path(token): Path<Secret>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let visit = Visit::by_link(web, &headers, &token).await?;
    match visit.show(None).await {
        Err(problem)
            if problem.status == StatusCode::UNAUTHORIZED && Staff::from_cookie(&visit.web, &headers).await.is_ok() =>
        {
            Ok(Redirect::to(&format!("/approvals/{}", visit.approval)).into_response())
        }
        shown => shown,
    }
}

pub(super) async fn decide_by_link(
    State(web): State<Web>,
    Path(token): Path<Secret>,
    headers: HeaderMap,
    Form(pressed): Form<Pressed>,
) -> Result<Response, Problem> {
    Visit::by_link(web, &headers, &token).await?.decide(pressed).await
}

pub(super) async fn photo_by_link(
    State(web): State<Web>,
    Path((token, number)): Path<(Secret, usize)>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    Visit::by_link(web, &headers, &token).await?.photo(number).await
}

pub(super) async fn visible_approval(
    web: &Web,
    visibility: &Visibility,
    id: ApprovalId,
) -> anyhow::Result<Option<Call>> {
    Ok(web.gate.store.read().await?.approval(id).await?.filter(|call| visibility.covers(call)))
}

pub(super) fn checked_reason(reason: Option<String>) -> Result<Option<String>, Problem> {
    Ballot::checked_reason(reason).map_err(Problem::invalid)
}
