//! The web chat. The page is drawn from the record, so an answer that comes a day later is simply there.

use super::Web;
use super::auth::{SignedIn, cookie_value, set_cookie};
use super::feed::Feed;
use super::problem::Problem;
use super::uploads::{self, SentFile};
use crate::agent::{Accepted, Incoming, LONGEST_MESSAGE};
use crate::approval::Ballot;
use crate::config::{Allow, Provider, WebConfig};

use crate::domain::{Action, ApprovalId, Decision, File, Input, Origin, Requester, Secret};
use crate::files::Refusal;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use minijinja::{Value, context};
use serde::Deserialize;
use std::time::Duration;

const VISITOR_COOKIE: &str = "countersign_visitor";
const VISITOR_LIFETIME: Duration = Duration::from_secs(365 * 24 * 60 * 60);

pub(super) fn routes() -> Router<Web> {
    Router::new()
        .route("/chat/{agent}", get(page))
        .route("/chat/{agent}/messages", post(send).layer(uploads::ROOM))
        .route("/chat/{agent}/approvals/{id}", post(press))
        .route("/chat/{agent}/events", get(events))
}

fn channel_of<'w>(web: &'w Web, agent: &str) -> Result<(&'w str, &'w WebConfig), Problem> {
    let channel = web.gate.config.web_chats().find(|(_, chat)| chat.agent == agent);
    channel.ok_or_else(|| Problem::not_found("There is no chat at this address."))
}

/// On an open chat, a visitor is whoever holds a cookie. On a closed one, they must be signed in.
async fn origin_of(web: &Web, agent: &str, headers: &HeaderMap, visitor: Option<Secret>) -> Result<Origin, Problem> {
    let (channel, chat) = channel_of(web, agent)?;
    let requester = if let Allow::Anyone = chat.allow {
        let visitor = visitor
            .ok_or_else(|| Problem::forbidden("This chat needs a cookie. Allow cookies, and reload the page."))?;
        // The id is on cards and in the database, so it must not be the cookie itself.
        Requester::anonymous(format!("web:{}", &visitor.hash()[..24]), "web")
    } else {
        let SignedIn(person) = SignedIn::from_cookie(web, headers).await?;
        if !web.gate.config.allows(&chat.allow, Some(&person), &[]) {
            return Err(Problem::forbidden("This chat is not open to you."));
        }
        Requester::person(person, "web")
    };
    Ok(Origin::new(agent, format!("channel:{channel}"), &requester.id.clone(), requester))
}

async fn page(State(web): State<Web>, Path(agent): Path<String>, headers: HeaderMap) -> Result<Response, Problem> {
    let config = &web.gate.config;
    let visitor = cookie_value(&headers, VISITOR_COOKIE).unwrap_or_else(Secret::random);
    let origin = origin_of(&web, &agent, &headers, Some(visitor.clone())).await?;
    let feed = Feed { web: web.clone(), conversation: origin.conversation, handoff: None };
    let context = context! {
        agent,
        greeting => channel_of(&web, &agent)?.1.greeting,
        is_scripted => config.models[&config.agents[&agent].model].provider == Provider::Scripted,
        lines => Value::from_safe_string(feed.lines().await?),
        files => context! { most_bytes => File::MOST_BYTES, too_large => Refusal::FilesTooLarge.message(&config.wording) },
        ..composer(&web)
    };
    Ok((set_cookie(&web, VISITOR_COOKIE, &visitor, VISITOR_LIFETIME), web.pages.render("chat.html", context)?)
        .into_response())
}

/// What `composer.html` needs.
pub(super) fn composer(web: &Web) -> Value {
    let [placeholder, send, attach, reset, offline] =
        ["chat_placeholder", "chat_send", "chat_attach", "chat_reset", "chat_offline"]
            .map(|name| web.gate.config.wording.phrase(name, &[]));
    context! { longest_message => LONGEST_MESSAGE, words => context! { placeholder, send, attach, reset, offline } }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Typed {
    pub text: String,
    /// Chosen by the page, so that sending again after a lost answer makes no second message.
    pub nonce: Option<u64>,
    #[serde(default)]
    pub files: Vec<SentFile>,
}

async fn send(
    State(web): State<Web>,
    Path(agent): Path<String>,
    headers: HeaderMap,
    Json(typed): Json<Typed>,
) -> Result<StatusCode, Problem> {
    let origin = origin_of(&web, &agent, &headers, cookie_value(&headers, VISITOR_COOKIE)).await?;
    let dedupe_key = typed.nonce.map(|nonce| format!("{}/{nonce}", origin.requester.id));
    let (input, uploads) = (input_of(typed.text, !typed.files.is_empty()), uploads::decoded(typed.files)?);
    match web.inbox.accept(Incoming { dedupe_key, uploads, ..Incoming::new(origin, input) }).await? {
        Accepted::New(_) | Accepted::Repeat { .. } => Ok(StatusCode::ACCEPTED),
        Accepted::Unfit(unfit) => Err(unfit.for_chat(&web.gate, &agent).await?.into()),
        Accepted::TooFast(wait) => Err(Problem::too_fast(web.gate.config.wording.phrase("slow_down", &[]), wait)),
    }
}

#[derive(Deserialize)]
struct Pressed {
    button: Action,
    digest: Option<String>,
}

async fn press(
    State(web): State<Web>,
    Path((agent, id)): Path<(String, ApprovalId)>,
    headers: HeaderMap,
    Json(pressed): Json<Pressed>,
) -> Result<StatusCode, Problem> {
    let Origin { requester, .. } = origin_of(&web, &agent, &headers, cookie_value(&headers, VISITOR_COOKIE)).await?;
    // By the id that they chat under, which can only ever be the requester's.
    let (gate, by) = (&web.gate, requester.id);
    let vote = |by, decision| gate.vote(id, Ballot { digest: pressed.digest, ..Ballot::new(by, "chat", decision) });
    match pressed.button {
        Action::Approve => vote(by, Decision::Approve).await??,
        Action::Reject => vote(by, Decision::Reject).await??,
        Action::Withdraw => gate.withdraw(id, move |origin| origin.requester.id == by).await??,
        Action::RaiseAgain => gate.raise_again(id, by, "chat").await??,
        Action::Ask => return Err(Problem::invalid("Only a reviewer can ask a question.")),
    };
    Ok(StatusCode::NO_CONTENT)
}

/// A message that comes with files or data is never a command.
pub(super) fn input_of(text: String, comes_with_more: bool) -> Input {
    if comes_with_more { Input::Text(text) } else { Input::typed(&text) }
}

async fn events(State(web): State<Web>, Path(agent): Path<String>, headers: HeaderMap) -> Result<Response, Problem> {
    let conversation = origin_of(&web, &agent, &headers, cookie_value(&headers, VISITOR_COOKIE)).await?.conversation;
    Ok(Feed { web, conversation, handoff: None }.into_events())
}
