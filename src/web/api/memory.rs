//! Reading, adding to and clearing what an agent remembers of a session.

use super::messages::Sender;
use crate::domain::{Given, Origin};
use crate::memory::{self, Message};
use crate::web::Web;
use crate::web::auth::Caller;
use crate::web::problem::Problem;
use axum::Json;
use axum::extract::{FromRequestParts, Path, Query, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::IntoResponse;
use serde::Deserialize;
use serde_json::{Value, json};

const MOST_EXCHANGES: u32 = 1000;
const MOST_MESSAGES: usize = 1000;

/// The history that a client's message to this session would use.
pub(in crate::web) struct History {
    origin: Origin,
    exchanges: Option<u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Parameters {
    user: Option<String>,
    /// JSON.
    context: Option<String>,
    exchanges: Option<u32>,
}

impl FromRequestParts<Web> for History {
    type Rejection = axum::response::Response;

    async fn from_request_parts(parts: &mut Parts, web: &Web) -> Result<Self, Self::Rejection> {
        let (caller, Path((agent, session)), Query(parameters)) =
            <(Caller, Path<(String, String)>, Query<Parameters>)>::from_request_parts(parts, web).await?;
        let history = async {
            let Parameters { user, context, exchanges } = parameters;
            let context = serde_json::from_str(context.as_deref().unwrap_or("{}"));
            let given = Given::of(context.map_err(|_| Problem::invalid("`context` must be a JSON object."))?);
            let mut origin = Sender::new(&web.gate.config, &caller, &agent)?.origin(&session, user)?;
            memory::choose(&web.gate.config, &mut origin, &given).await.map_err(Problem::invalid)?;
            Ok(Self { origin, exchanges })
        };
        history.await.map_err(Problem::into_response)
    }
}

pub(in crate::web) async fn show(
    State(web): State<Web>,
    History { origin, exchanges }: History,
) -> Result<Json<Value>, Problem> {
    let settings = &web.gate.config.agents[&origin.agent].memory;
    if exchanges.is_some_and(|count| !(1..=MOST_EXCHANGES).contains(&count)) {
        return Err(Problem::invalid(format!("`exchanges` must be from 1 to {MOST_EXCHANGES}.")));
    }
    let mut recalled = web.gate.memory.latest(&origin, settings, exchanges.unwrap_or(settings.window)).await?;
    if web.gate.config.agents[&origin.agent].answer_review.is_some() {
        // What the model wrote beside its calls has had no review.
        let steps = recalled.exchanges.iter_mut().flat_map(|exchange| &mut exchange.steps);
        steps.filter(|step| !step.tool_uses.is_empty()).for_each(|step| step.text.clear());
    }
    Ok(Json(json!({ "summary": recalled.summary, "messages": memory::shown_messages(&recalled.exchanges) })))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::web) struct Addition {
    messages: Vec<Value>,
}

pub(in crate::web) async fn append(
    State(web): State<Web>,
    History { origin, .. }: History,
    Json(Addition { messages }): Json<Addition>,
) -> Result<StatusCode, Problem> {
    if !(1..=MOST_MESSAGES).contains(&messages.len()) {
        return Err(Problem::invalid(format!("`messages` must have 1 to {MOST_MESSAGES} items.")));
    }
    web.gate.memory.append(origin, Message::all_from_client(&messages).map_err(Problem::invalid)?).await?;
    Ok(StatusCode::NO_CONTENT)
}

pub(in crate::web) async fn clear(
    State(web): State<Web>,
    History { origin, .. }: History,
) -> Result<StatusCode, Problem> {
    web.gate.memory.clear(origin).await?;
    Ok(StatusCode::NO_CONTENT)
}
