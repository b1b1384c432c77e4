//! The buttons with which a person says what became of a call whose outcome is unknown, or retries one that failed.

use super::checked_reason;
use crate::approval;
use crate::domain::{Call, CallId, Resolution};
use crate::gate::Finding;
use crate::web::Web;
use crate::web::auth::Staff;
use crate::web::problem::Problem;
use axum::Form;
use axum::extract::Path;
use axum::response::Redirect;
use minijinja::{Value, context};
use serde::Deserialize;

/// What the macro `resolve` needs. `None` if the person may not resolve the call.
pub(in crate::web) fn form(web: &Web, call: &Call, first: &Call, person: &str) -> Option<Value> {
    let may = |resolution| {
        approval::may_resolve(call, first, person, resolution, &web.gate.config, web.gate.store.clock().now())
    };
    let (is_unknown, may_run_again) = (may(Resolution::Happened).is_ok(), may(Resolution::RunAgain).is_ok());
    (is_unknown || may_run_again)
        .then(|| context! { call => call.id, tool => call.frozen.tool, result => call.result.as_deref().unwrap_or_default(), is_first => call.id == first.id, attempts => call.attempts, is_unknown, may_run_again })
}

/// Those for a call and for its follow-ups.
pub(in crate::web) async fn forms(web: &Web, first: &Call, person: &str) -> Result<Vec<Value>, Problem> {
    let follow_ups = web.gate.store.read().await?.follow_ups_of(first.id).await?;
    Ok([first].into_iter().chain(&follow_ups).filter_map(|call| form(web, call, first, person)).collect())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::web) struct Said {
    resolution: Resolution,
    attempts: Option<i64>,
    note: Option<String>,
}

impl Said {
    pub async fn record(self, web: &Web, call: CallId, by: String, via: &'static str) -> Result<Call, Problem> {
        let finding =
            Finding { by, via, resolution: self.resolution, attempts: self.attempts, note: checked_reason(self.note)? };
        Ok(web.gate.resolve(call, finding).await??)
    }
}

pub(in crate::web) async fn press(
    Staff { name, web, .. }: Staff,
    Path(id): Path<CallId>,
    Form(said): Form<Said>,
) -> Result<Redirect, Problem> {
    let call = said.record(&web, id, name, "dashboard").await?;
    Ok(Redirect::to(&web.gate.store.read().await?.first_of(&call).await?.page()))
}
