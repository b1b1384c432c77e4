//! The web chat. The page is drawn from the record, so an answer that comes a day later is simply there.

pub(super) mod chatter;
pub(super) mod embed;
pub(super) mod feed;
pub(super) mod handoffs;
pub(super) mod markdown;

use super::auth::set_cookie;
use super::problem::Problem;
use super::uploads::{self, SentFile};
use super::{Web, photos};
use crate::agent::{Accepted, Incoming, LONGEST_MESSAGE};

use crate::config::Provider;
use crate::domain::{Action, ApprovalId, File, Input, RunId};
use crate::files::Refusal;
use crate::gate::{Press, Presser};
use crate::template::Wording;
use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use chatter::{Chatter, VISITOR_COOKIE};
use feed::{Feed, Reader};
use minijinja::{Value, context};
use serde::Deserialize;
use std::time::Duration;

const VISITOR_LIFETIME: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// What a chat's page has around its lines.
fn furniture(web: &Web, agent: &str, wording: &Wording) -> Value {
    let config = &web.gate.config;
    let chat = config.web_chats().map(|(_, chat)| chat).find(|chat| chat.agent == agent);
    context! {
        agent,
        title => chat.and_then(|chat| chat.title.as_ref()),
        greeting => chat.and_then(|chat| chat.greeting.as_ref()),
        is_scripted => config.models[&config.agents[agent].model].provider == Provider::Scripted,
        longest_message => LONGEST_MESSAGE,
        files => context! { most_bytes => File::MOST_BYTES, too_large => Refusal::FilesTooLarge.message(wording) },
    }
}

fn feed_of(web: Web, chatter: &Chatter) -> Feed {
    let reader = Reader::User { base: chatter.base.clone(), is_framed: chatter.is_framed };
    Feed { web, conversation: chatter.origin.conversation.clone(), wording: chatter.wording.clone(), reader }
}

pub(super) async fn page(State(web): State<Web>, chatter: Chatter) -> Result<Response, Problem> {
    let lines = feed_of(web.clone(), &chatter).lines().await?;
    let Chatter { origin, wording, base, cookie, is_trying, .. } = chatter;
    let context = context! { lines => Value::from_safe_string(lines), base, is_trying, ..furniture(&web, &origin.agent, &wording) };
    let cookie = cookie.map(|key| [set_cookie(&web, VISITOR_COOKIE, key.expose(), VISITOR_LIFETIME)]);
    Ok((cookie, web.pages.render("chat.html", &wording, context)?).into_response())
}

pub(super) async fn events(State(web): State<Web>, chatter: Chatter) -> Response {
    feed_of(web, &chatter).into_events()
}

pub(super) async fn image(
    State(web): State<Web>,
    chatter: Chatter,
    Path((_, id)): Path<(String, String)>,
) -> Result<Response, Problem> {
    photos::show_upload(&web, &chatter.origin.conversation, id).await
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

pub(super) async fn send(
    State(web): State<Web>,
    chatter: Chatter,
    Json(typed): Json<Typed>,
) -> Result<StatusCode, Problem> {
    let Chatter { origin, context, wording, .. } = chatter;
    let dedupe_key = typed.nonce.map(|nonce| format!("{}/{nonce}", origin.requester.id));
    let (input, uploads) = (input_of(typed.text, !typed.files.is_empty()), uploads::decoded(typed.files)?);
    accept(&web, Incoming { dedupe_key, uploads, context, ..Incoming::new(origin, input) }, &wording).await?;
    Ok(StatusCode::ACCEPTED)
}

/// Hands a message to the inbox. A refusal is worded for the person who wrote.
pub(super) async fn accept(web: &Web, message: Incoming, wording: &Wording) -> Result<RunId, Problem> {
    let origin = message.origin.clone();
    match web.inbox.accept(message).await? {
        Accepted::New(run) | Accepted::Repeat { run, .. } => Ok(run),
        Accepted::Unfit(unfit) => Err(unfit.for_chat(&web.gate, &origin).await?.into()),
        Accepted::TooFast { wait, .. } => Err(Problem::too_fast(wording.phrase("slow_down", &[]), wait)),
    }
}

#[derive(Deserialize)]
pub(super) struct Pressed {
    button: Action,
    digest: Option<String>,
}

pub(super) async fn press(
    State(web): State<Web>,
    chatter: Chatter,
    Path((_, id)): Path<(String, ApprovalId)>,
    Json(pressed): Json<Pressed>,
) -> Result<StatusCode, Problem> {
    // By the id that they chat under, which can only ever be the requester's.
    let presser = Presser { id: chatter.origin.requester.id, person: None, via: "chat" };
    web.gate.press(Press::new(pressed.button, id, &pressed.digest.unwrap_or_default()), presser).await??;
    Ok(StatusCode::NO_CONTENT)
}

/// A message that comes with files or data is never a command.
pub(super) fn input_of(text: String, comes_with_more: bool) -> Input {
    if comes_with_more { Input::Text(text) } else { Input::typed(&text) }
}
