//! Signing in by a one-time link. Only the button on its page spends the link, so a preview or scanner cannot.

use super::Web;
use super::auth::{SESSION_COOKIE, cookie_value, set_cookie};
use super::problem::Problem;
use crate::domain::Secret;
use crate::gate::SESSION_LIFETIME;
use crate::store::Purpose;
use axum::Router;
use axum::extract::{Path, State};
use axum::http::HeaderMap;
use axum::response::{Html, IntoResponse, Redirect};
use axum::routing::{get, post};
use minijinja::context;
use std::time::Duration;

pub(super) fn routes() -> Router<Web> {
    Router::new().route("/login/{token}", get(offer).post(sign_in)).route("/logout", post(sign_out))
}

fn spent() -> Problem {
    Problem::not_found("This sign-in link has been used or has expired. `countersign login` prints a new one.")
}

async fn offer(State(web): State<Web>, Path(link): Path<Secret>) -> Result<Html<String>, Problem> {
    let grant = web.gate.grant(&link, Purpose::SignIn).await?.ok_or_else(spent)?;
    web.pages.render("sign_in.html", context! { invited => grant.person })
}

async fn sign_in(State(web): State<Web>, Path(link): Path<Secret>) -> Result<impl IntoResponse, Problem> {
    let session = web.gate.sign_in(link).await?.ok_or_else(spent)?;
    Ok((set_cookie(&web, SESSION_COOKIE, &session, SESSION_LIFETIME), Redirect::to("/")))
}

async fn sign_out(State(web): State<Web>, headers: HeaderMap) -> Result<impl IntoResponse, Problem> {
    if let Some(session) = cookie_value(&headers, SESSION_COOKIE) {
        web.gate.sign_out(session).await?;
    }
    Ok((set_cookie(&web, SESSION_COOKIE, &Secret::default(), Duration::ZERO), Redirect::to("/")))
}
