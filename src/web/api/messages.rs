//! Sending a message, or a batch of them.

use super::patience;
use crate::agent::{Accepted, Data, Incoming, RunWatch};
use crate::config::Config;
use crate::domain::text::check_id;
use crate::domain::{Json as ExactJson, Object, Origin, Requester, RunId, RunRecord};
use crate::store::Topic;
use crate::views::{Listed, RunView};
use crate::web::Web;
use crate::web::auth::Caller;
use crate::web::chat::input_of;
use crate::web::problem::Problem;
use crate::web::uploads::{self, SentFile};
use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use futures_util::FutureExt;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use std::collections::HashSet;
use std::sync::Arc;

const MOST_ITEMS: usize = 1000;
const USUAL_PARALLEL: u32 = 4;
const MOST_PARALLEL: u32 = 64;
/// In bytes, for `input` and `context` together.
const LARGEST_DATA: usize = 1024 * 1024;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::web) struct Message {
    /// Of an item in a batch.
    id: Option<ExactJson>,
    session: String,
    #[serde(default)]
    text: String,
    input: Option<ExactJson>,
    #[serde(default)]
    files: Vec<SentFile>,
    user: Option<String>,
    context: Option<Object>,
}

#[derive(Deserialize)]
pub(in crate::web) struct Waiting {
    wait: Option<bool>,
}

/// A client, and an agent that it may write to.
pub(in crate::web) struct Sender<'a> {
    config: &'a Config,
    client: &'a str,
    agent: &'a str,
}

impl<'a> Sender<'a> {
    pub fn new(config: &'a Config, caller: &'a Caller, agent: &'a String) -> Result<Self, Problem> {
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
        Ok(Self { config, client, agent })
    }

    pub fn origin(&self, session: &str, user: Option<String>) -> Result<Origin, Problem> {
        let Self { config, client, agent } = *self;
        check_id("session", session)
            .and(user.iter().try_for_each(|user| check_id("user", user)))
            .map_err(Problem::invalid)?;
        let mut requester = Requester::vouched_for(client, "api", session, user);
        if config.customers.as_ref().is_some_and(|customers| customers.client.as_deref() == Some(client)) {
            requester.customer.clone_from(&requester.external_id);
        }
        let report_to = config.report_addresses(&config.clients[client].report_to);
        Ok(Origin { report_to, ..Origin::new(agent, format!("client:{client}"), session, requester) })
    }

    fn incoming(&self, message: Message, dedupe_key: Option<String>) -> Result<Incoming, Problem> {
        let Message { id, session, text, input, files, user, context } = message;
        if serde_json::to_vec(&(&id, &input, &context)).map_or(0, |data| data.len()) > LARGEST_DATA {
            return Err(Problem::invalid(format!(
                "`input` and `context` can have at most {LARGEST_DATA} bytes together."
            )));
        }
        let origin = Origin { item: id, ..self.origin(&session, user)? };
        let typed = input_of(text, input.is_some() || !files.is_empty());
        Ok(Incoming {
            context: context.unwrap_or_default(),
            data: input.map(|value| Data { value: Some(value), ..Data::default() }),
            dedupe_key,
            uploads: uploads::decoded(files)?,
            ..Incoming::new(origin, typed)
        })
    }

    fn run_of(&self, accepted: Accepted) -> Result<RunId, Problem> {
        match accepted {
            Accepted::New(run) | Accepted::Repeat { run, is_same: true } => Ok(run),
            Accepted::Repeat { .. } => {
                Err(Problem::invalid("This Idempotency-Key was already used for another message."))
            }
            Accepted::TooFast { wait, cause } => Err(Problem::too_fast(cause, wait)),
            Accepted::Unfit(unfit) => Err(unfit.into()),
        }
    }
}

fn idempotency_key(headers: &HeaderMap) -> Result<Option<String>, Problem> {
    let key =
        headers.get("idempotency-key").map(|key| String::from_utf8_lossy(key.as_bytes()).trim_matches('"').to_owned());
    key.map(|key| check_id("Idempotency-Key", &key).map(|()| key)).transpose().map_err(Problem::invalid)
}

async fn patience_of(web: &Web, Waiting { wait }: Waiting) {
    if wait != Some(false) {
        patience(web).await;
    }
}

pub(in crate::web) async fn send(
    State(web): State<Web>,
    caller: Caller,
    Path(agent): Path<String>,
    Query(waiting): Query<Waiting>,
    headers: HeaderMap,
    Json(message): Json<Message>,
) -> Result<Response, Problem> {
    let (sender, store) = (Sender::new(&web.gate.config, &caller, &agent)?, &web.gate.store);
    let message = sender.incoming(message, idempotency_key(&headers)?)?;
    let watch = RunWatch::new(store, Topic::Conversation(message.origin.conversation.clone()));
    let record = match web.inbox.accept(message).await? {
        Accepted::New(run) => watch.until(run, |_| true, patience_of(&web, waiting)).await?,
        other => RunWatch::at_rest(store, sender.run_of(other)?, patience_of(&web, waiting)).await?,
    };
    Ok(Json(RunView::of(&record, caller.viewer(&web))).into_response())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::web) struct Batch {
    /// Each is read alone, so that a faulty one spoils no other.
    items: Vec<Box<RawValue>>,
    parallel: Option<u32>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum ItemView<'a> {
    Run(Box<RunView<'a>>),
    Refused { id: &'a ExactJson, run_id: (), status: &'static str, output: (), error: &'a str },
}

pub(in crate::web) async fn send_batch(
    State(web): State<Web>,
    caller: Caller,
    Path(agent): Path<String>,
    Query(waiting): Query<Waiting>,
    headers: HeaderMap,
    Json(batch): Json<Batch>,
) -> Result<Response, Problem> {
    let (sender, key) = (Sender::new(&web.gate.config, &caller, &agent)?, idempotency_key(&headers)?);
    let (ids, parallel) = (ids_of(&batch.items)?, batch.parallel.unwrap_or(USUAL_PARALLEL));
    if !(1..=MOST_PARALLEL).contains(&parallel) {
        return Err(Problem::invalid(format!("`parallel` must be from 1 to {MOST_PARALLEL}.")));
    }
    let (mut fit, mut faults) = (Vec::new(), Vec::new());
    for (item, id) in batch.items.iter().zip(&ids) {
        let message = serde_json::from_str(item.get()).map_err(|error| Problem::invalid(error.to_string()));
        // No key of a single message has a line break.
        let incoming =
            message.and_then(|message| sender.incoming(message, key.as_ref().map(|key| format!("{key}\n{id}"))));
        faults.push(incoming.map(|incoming| fit.push(incoming)).err());
    }
    let mut accepted = web.inbox.accept_batch(fit, parallel).await?.into_iter();

    let (give_up, mut outcomes) = (patience_of(&web, waiting).shared(), Vec::<Result<Arc<RunRecord>, Problem>>::new());
    for fault in faults {
        outcomes.push(match fault.map(Err).or_else(|| accepted.next().map(|accepted| sender.run_of(accepted))) {
            Some(Ok(run)) => Ok(RunWatch::at_rest(&web.gate.store, run, give_up.clone()).await?),
            Some(Err(problem)) => Err(problem),
            None => return Err(anyhow::anyhow!("an item of a batch has gone").into()),
        });
    }
    let items = outcomes.iter().zip(&ids).map(|(outcome, id)| match outcome {
        Ok(record) => ItemView::Run(Box::new(RunView::of(record, caller.viewer(&web)))),
        Err(problem) => ItemView::Refused { id, run_id: (), status: "failed", output: (), error: &problem.detail },
    });
    Ok(Json(Listed { items: items.collect() }).into_response())
}

/// Without an id of its own, a result could not be matched to its item.
fn ids_of(items: &[Box<RawValue>]) -> Result<Vec<ExactJson>, Problem> {
    #[derive(Deserialize)]
    struct Item {
        id: ExactJson,
    }

    if items.len() > MOST_ITEMS {
        return Err(Problem::invalid(format!("A batch can have at most {MOST_ITEMS} items.")));
    }
    let mut seen = HashSet::new();
    let id_of = |(index, item): (usize, &RawValue)| match serde_json::from_str(item.get()) {
        Ok(Item { id: id @ (ExactJson::String(_) | ExactJson::Number(_)) }) => {
            check_id(&format!("items[{index}].id"), &id.text())?;
            seen.insert(id.to_string()).then(|| id.clone()).ok_or(format!("Two items have the id {id}."))
        }
        _ => Err(format!("`items[{index}]` needs an `id` that is a string or a number.")),
    };
    items.iter().map(|item| &**item).enumerate().map(id_of).collect::<Result<_, _>>().map_err(Problem::invalid)
}
