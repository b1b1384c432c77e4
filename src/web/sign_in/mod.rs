//! Signing in by a one-time link. Only the button on its page spends the link, so a preview or scanner cannot.

pub(super) mod oidc;
mod throttle;

use super::Web;
use super::auth::{SESSION_COOKIE, cookie_value, set_cookie, wording_for};
use super::problem::Problem;
use crate::domain::Secret;
use crate::gate::{SESSION_LIFETIME, SIGN_IN_LIFETIME};
use crate::store::Purpose;
use crate::template::Wording;
use axum::Form;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, Uri};
use axum::response::{AppendHeaders, Html, IntoResponse, Redirect, Response};
use minijinja::{Value, context};
use serde::Deserialize;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use throttle::{Knock, Throttle};

/// Holds the page that was wanted, in hexadecimal.
const RETURN_COOKIE: &str = "return";

#[derive(Default)]
pub(super) struct Doors {
    throttle: Throttle,
    /// Built on first use, because loading the system's certificates would slow every start.
    provider: OnceLock<reqwest::Result<reqwest::Client>>,
}

fn ways_in(web: &Web) -> Value {
    let config = &web.gate.config;
    let provider = config.oidc.as_ref().and_then(|oidc| oidc.issuer.host_str());
    context! { provider, has_email => config.first_email_channel().is_some() }
}

/// In place of a page that needs a session.
pub(super) fn choices(web: &Web, wording: &Arc<Wording>, why: &str, wanted: Option<Uri>) -> Result<Response, Problem> {
    let remember =
        wanted.map(|page| [set_cookie(web, RETURN_COOKIE, &hex::encode(page.to_string()), SIGN_IN_LIFETIME)]);
    Ok((remember, web.pages.render("sign_in.html", wording, context! { why, ..ways_in(web) })?).into_response())
}

pub(super) async fn page(State(web): State<Web>, headers: HeaderMap) -> Result<Html<String>, Problem> {
    web.pages.render("sign_in.html", &wording_for(&web, &headers, None), ways_in(&web))
}

#[derive(Deserialize)]
pub(super) struct Typed {
    email: String,
}

/// The answer is the same whether or not the address is somebody's.
pub(super) async fn mail_link(
    State(web): State<Web>,
    knock: Knock,
    Form(typed): Form<Typed>,
) -> Result<Html<String>, Problem> {
    knock.count(&web).await?;
    knock.count_mail(&web, typed.email.trim()).await?;
    web.gate.mail_sign_in_link(typed.email.trim()).await?;
    web.pages.render("sign_in.html", &knock.wording, context! { is_mailed => true, ..ways_in(&web) })
}

/// Only a wrong link is counted, so nobody can lock out someone who has a right one.
async fn valid<T>(found: Option<T>, web: &Web, knock: &Knock) -> Result<T, Problem> {
    if found.is_none() {
        knock.count(web).await?;
    }
    found.ok_or_else(|| Problem::not_found(knock.wording.phrase("sign_in_spent", &[])))
}

pub(super) async fn offer(
    State(web): State<Web>,
    knock: Knock,
    Path(link): Path<Secret>,
) -> Result<Html<String>, Problem> {
    let invited = valid(web.gate.grant(&link, Purpose::SignIn).await?, &web, &knock).await?.person;
    let wording = web.gate.config.chosen_wording(&invited).unwrap_or(&knock.wording);
    web.pages.render("sign_in_link.html", wording, context! { invited })
}

pub(super) async fn by_link(
    State(web): State<Web>,
    knock: Knock,
    headers: HeaderMap,
    Path(link): Path<Secret>,
) -> Result<Response, Problem> {
    // Looked at first, so that guesses cost no write.
    valid(web.gate.grant(&link, Purpose::SignIn).await?, &web, &knock).await?;
    let session = valid(web.gate.sign_in(link).await?, &web, &knock).await?;
    Ok(enter(&web, &headers, &session))
}

fn enter(web: &Web, headers: &HeaderMap, session: &Secret) -> Response {
    let wanted = cookie_value(web, headers, RETURN_COOKIE).and_then(|page| hex::decode(page.expose()).ok());
    let is_ours = |page: &String| page.starts_with('/') && !page[1..].starts_with(['/', '\\']);
    let page = wanted.and_then(|page| Some(Uri::try_from(page).ok()?.to_string())).filter(is_ours);
    let cookies = [
        set_cookie(web, SESSION_COOKIE, session.expose(), SESSION_LIFETIME),
        set_cookie(web, RETURN_COOKIE, "", Duration::ZERO),
    ];
    (AppendHeaders(cookies), Redirect::to(page.as_deref().unwrap_or("/"))).into_response()
}

pub(super) async fn sign_out(State(web): State<Web>, headers: HeaderMap) -> Result<impl IntoResponse, Problem> {
    if let Some(session) = cookie_value(&web, &headers, SESSION_COOKIE) {
        web.gate.sign_out(session).await?;
    }
    Ok(([set_cookie(&web, SESSION_COOKIE, "", Duration::ZERO)], Redirect::to("/login")))
}
