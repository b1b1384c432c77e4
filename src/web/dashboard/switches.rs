//! Pausing and resuming tools and agents.

use crate::domain::text::{suggestion, url_encoded};
use crate::domain::{Pausable, Pause};
use crate::store::Visibility;
use crate::web::Web;
use crate::web::auth::Staff;
use crate::web::problem::Problem;
use anyhow::Result;
use axum::Form;
use axum::response::Redirect;
use minijinja::{Value, context};
use serde::Deserialize;

#[derive(Deserialize)]
pub(in crate::web) struct Switch {
    pub kind: Pausable,
    pub name: String,
    pub paused: bool,
}

impl Switch {
    pub async fn throw(self, web: &Web, by: String) -> Result<(), Problem> {
        let (config, pauses, Self { kind, name, paused }) = (&web.gate.config, web.gate.pauses().await?, self);
        if !config.may_pause(&by, kind, &name) {
            return Err(Problem::forbidden(config.wording_of(&by).phrase("forbidden_pause", &[])));
        }
        let known = config.pausable(kind, &pauses);
        if !known.contains(&&name) {
            let advice = suggestion(&name, known.into_iter().map(String::as_str));
            return Err(Problem::not_found(format!("There is no {} `{name}`. {advice}", <&str>::from(kind))));
        }
        Ok(web.gate.set_paused(kind, name, paused, by).await?)
    }
}

/// The pauses that stop any of these agents.
pub(in crate::web) async fn in_sight(web: &Web, visibility: &Visibility) -> Result<Vec<Pause>> {
    let stops_one = |pause: &Pause| {
        visibility.agents.is_none()
            || web.gate.config.stopped_by(pause.kind, &pause.name).any(|agent| visibility.covers_agent(agent))
    };
    Ok(web.gate.pauses().await?.0.into_iter().filter(stops_one).collect())
}

/// What the macro `switch` needs.
pub(super) fn of(staff: &Staff, kind: Pausable, name: &str, pause: Option<&Pause>) -> Value {
    context! { kind, name, pause, may_throw => staff.web.gate.config.may_pause(&staff.name, kind, name) }
}

pub(in crate::web) async fn press(staff: Staff, Form(switch): Form<Switch>) -> Result<Redirect, Problem> {
    let place = format!("/agents#{}-{}", <&str>::from(switch.kind), url_encoded(&switch.name));
    switch.throw(&staff.web, staff.name.clone()).await.map(|()| Redirect::to(&place))
}
