//! The admins' page for pausing tools and agents.

use super::Web;
use super::auth::SignedIn;
use super::problem::Problem;
use crate::domain::Pausable;
use crate::domain::text::suggestion;
use axum::extract::State;
use axum::response::{Html, Redirect};
use axum::routing::get;
use axum::{Form, Router};
use minijinja::context;
use serde::Deserialize;

pub(super) fn routes() -> Router<Web> {
    Router::new().route("/switches", get(page).post(press))
}

#[derive(Deserialize)]
pub(super) struct Switch {
    pub kind: Pausable,
    pub name: String,
    pub paused: bool,
}

impl Switch {
    pub async fn throw(self, web: &Web, by: String) -> Result<(), Problem> {
        require_admin(web, &by)?;
        let (pauses, Self { kind, name, paused }) = (web.gate.pauses().await?, self);
        let known = web.gate.config.pausable(kind, &pauses);
        if !known.contains(&&name) {
            let advice = suggestion(&name, known.into_iter().map(String::as_str));
            return Err(Problem::not_found(format!("There is no {} `{name}`. {advice}", <&str>::from(kind))));
        }
        Ok(web.gate.set_paused(kind, name, paused, by).await?)
    }
}

pub(super) fn require_admin(web: &Web, person: &str) -> Result<(), Problem> {
    if web.gate.config.is_admin(person) {
        Ok(())
    } else {
        Err(Problem::forbidden("Only an admin can pause and resume."))
    }
}

async fn page(State(web): State<Web>, SignedIn(person): SignedIn) -> Result<Html<String>, Problem> {
    require_admin(&web, &person)?;
    let pauses = web.gate.pauses().await?;
    let groups = [Pausable::Agent, Pausable::Tool].map(|kind| {
        let switches = web
            .gate
            .config
            .pausable(kind, &pauses)
            .into_iter()
            .map(|name| context! { name, pause => pauses.find(kind, name) });
        context! { kind, switches => Vec::from_iter(switches) }
    });
    web.pages.render("switches.html", context! { person, groups })
}

async fn press(
    State(web): State<Web>,
    SignedIn(person): SignedIn,
    Form(switch): Form<Switch>,
) -> Result<Redirect, Problem> {
    switch.throw(&web, person).await.map(|()| Redirect::to("/switches"))
}
