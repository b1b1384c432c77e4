//! Sending a message, and reading its run.

use super::patience;
use crate::agent::{Accepted, Incoming, RunWatch, chat_log};
use crate::config::Config;
use crate::domain::{ConversationKey, Input, Json as ExactJson, Object, Origin, Requester, RunId};
use crate::store::{Topic, Visibility};
use crate::web::Web;
use crate::web::auth::Caller;
use crate::web::chat::checked_text;
use crate::web::problem::Problem;
use crate::web::views::{Listed, RunView};
use axum::Json;
use axum::extract::{Path, State};
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;

const LONGEST_ID: usize = 256;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Message {
    session: String,
    text: String,
    user: Option<String>,
    context: Option<Object>,
}

pub(super) async fn send_message(
    State(web): State<Web>,
    caller: Caller,
    Path(agent): Path<String>,
    headers: HeaderMap,
    Json(message): Json<Message>,
) -> Result<Response, Problem> {
    let config = &web.gate.config;
    let client = client_of(config, &caller, &agent)?;
    let key =
        headers.get("idempotency-key").map(|key| String::from_utf8_lossy(key.as_bytes()).trim_matches('"').to_owned());
    let ids = [("session", Some(&message.session)), ("user", message.user.as_ref()), ("Idempotency-Key", key.as_ref())];
    ids.into_iter().try_for_each(|(name, id)| id.map_or(Ok(()), |id| check_id(name, id)))?;

    let mut requester = requester(client, &message.session, message.user);
    if config.customers.as_ref().is_some_and(|customers| customers.client.as_deref() == Some(client)) {
        requester.customer.clone_from(&requester.external_id);
    }
    let origin = Origin::new(&agent, caller.name(), &message.session, requester);
    let input = Input::typed(&checked_text(message.text)?);
    // A null is a missing value, which refuses a call that needs it.
    let mut context = message.context.unwrap_or_default();
    context.retain(|_, value| !matches!(value, ExactJson::Null));

    let as_sent =
        |origin: &Origin, input: &Input, context: &Object| serde_json::to_string(&(origin, input, context)).ok();
    let sent = key.as_ref().and_then(|_| as_sent(&origin, &input, &context));
    let watch = RunWatch::new(&web.gate.store, Topic::Conversation(origin.conversation.clone()));
    let record = match web.inbox.accept(Incoming { context, dedupe_key: key, ..Incoming::new(origin, input) }).await? {
        Accepted::New(run) => watch.until(run, |_| true, patience(&web)).await?,
        Accepted::Repeat(run) if as_sent(&run.origin, &run.input, &run.context) != sent => {
            return Err(Problem::invalid("This Idempotency-Key was already used for another message."));
        }
        Accepted::Repeat(run) if run.status.is_at_rest() => watch.until(run.id, |_| true, async {}).await?,
        Accepted::Repeat(run) => watch.until(run.id, |_| true, patience(&web)).await?,
        Accepted::TooFast(wait) => {
            let rate = config.agents[&agent].limits.unwrap_or_default().messages_a_minute;
            let detail = format!("This user is sending more than {rate} messages a minute.");
            return Err(Problem::too_fast(detail, wait));
        }
    };
    Ok(Json(RunView::of(&record, caller.viewer(&web))).into_response())
}

fn client_of<'c>(config: &Config, caller: &'c Caller, agent: &String) -> Result<&'c str, Problem> {
    let Caller::Client(client) = caller else {
        return Err(Problem::forbidden("Only a client's token can do this."));
    };
    if !config.agents.contains_key(agent) {
        return Err(Problem::not_found(format!("There is no agent `{agent}`.")));
    }
    if !config.clients[client].agents.contains(agent) {
        return Err(Problem::forbidden(format!(
            "The client `{client}` does not list the agent `{agent}` under `agents`."
        )));
    }
    Ok(client)
}

fn check_id(name: &str, id: &str) -> Result<(), Problem> {
    match id.trim().is_empty() || id.len() > LONGEST_ID || id.contains(char::is_control) {
        true => Err(Problem::invalid(format!("`{name}` must have 1 to {LONGEST_ID} bytes and no control characters."))),
        false => Ok(()),
    }
}

/// The two kinds of id differ in form, so that no session can pose as a user.
fn requester(client: &str, session: &str, user: Option<String>) -> Requester {
    Requester {
        id: user.as_ref().map_or_else(|| format!("{client}/session:{session}"), |user| format!("{client}:{user}")),
        channel: "api".into(),
        verified: user.is_some(),
        external_id: user,
        ..Requester::default()
    }
}

pub(super) async fn show(State(web): State<Web>, caller: Caller, Path(id): Path<RunId>) -> Result<Response, Problem> {
    let record = web.gate.store.read().await?.run_record(id).await?;
    let record = record.filter(|record| match caller.visibility(&web) {
        Visibility::All => true,
        Visibility::Source(source) => record.run.origin.source == source,
        reviews @ Visibility::Reviews(_) => record.calls.iter().any(|call| reviews.covers(call)),
    });
    let record = record.ok_or_else(|| Problem::not_found("There is no such run that you may see."))?;
    Ok(Json(RunView::with_steps(&record, caller.viewer(&web))).into_response())
}

/// A session as its user is to see it. What staff and reviewers write belongs to no run that the client knows of.
pub(super) async fn show_session(
    State(web): State<Web>,
    caller: Caller,
    Path((agent, session)): Path<(String, String)>,
) -> Result<Response, Problem> {
    client_of(&web.gate.config, &caller, &agent)?;
    check_id("session", &session)?;
    let log = chat_log(&web.gate, &ConversationKey::new(&agent, &caller.name(), &session)).await?;
    Ok(Json(Listed { items: log.lines }).into_response())
}
