//! Exporting and erasing all that is stored about one user.

use crate::dossier;
use crate::web::Web;
use crate::web::auth::Caller;
use crate::web::problem::Problem;
use axum::Json;
use axum::extract::{Path, State};
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use serde_json::json;

fn unknown() -> Problem {
    Problem::not_found("Nothing is stored about this user. Name them by their `$user.id`, or as `customer:ID`.")
}

pub(in crate::web) async fn export(
    State(web): State<Web>,
    caller: Caller,
    Path(user): Path<String>,
) -> Result<impl IntoResponse, Problem> {
    Ok((
        [(CONTENT_TYPE, "application/json")],
        dossier::export(&web.gate, &user, caller.name()).await?.ok_or_else(unknown)?,
    ))
}

pub(in crate::web) async fn forget(
    State(web): State<Web>,
    caller: Caller,
    Path(user): Path<String>,
) -> Result<impl IntoResponse, Problem> {
    // A client that hangs up must not leave a user half erased.
    let forgetting = tokio::spawn(async move { web.gate.forget(&user, caller.name()).await });
    let conversations = forgetting.await.map_err(anyhow::Error::from)???.ok_or_else(unknown)?;
    Ok(Json(json!({ "conversations": conversations })))
}
