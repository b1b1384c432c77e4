//! The web chat. The page is drawn from the record, so an answer that comes a day later is simply there.

use super::Web;
use super::auth::{SignedIn, cookie_value, set_cookie};
use super::problem::Problem;
use crate::agent::{Accepted, Incoming, LONGEST_MESSAGE, chat_log};
use crate::approval::Ballot;
use crate::config::{Allow, Provider, WebConfig};
use crate::domain::text::is_longer;
use crate::domain::{ApprovalId, ConversationKey, Decision, Input, Object, Origin, Requester, Secret};
use crate::store::{Subscription, Topic, Update};
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use futures_util::stream;
use minijinja::context;
use serde::Deserialize;
use serde_json::json;
use std::time::Duration;

const VISITOR_COOKIE: &str = "countersign_visitor";
const VISITOR_LIFETIME: Duration = Duration::from_secs(365 * 24 * 60 * 60);
/// For changes that another process made.
const POLL: Duration = Duration::from_secs(3);

pub(super) fn routes() -> Router<Web> {
    Router::new()
        .route("/chat/{agent}", get(page))
        .route("/chat/{agent}/messages", post(send))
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
    let phrase = |name| config.wording.phrase(name, &[]);
    let context = context! {
        agent,
        greeting => channel_of(&web, &agent)?.1.greeting,
        is_scripted => config.models[&config.agents[&agent].model].provider == Provider::Scripted,
        lines => minijinja::Value::from_safe_string(lines(&web, &origin.conversation).await?),
        longest_message => LONGEST_MESSAGE,
        words => context! {
            placeholder => phrase("chat_placeholder"), send => phrase("chat_send"), reset => phrase("chat_reset"),
            offline => phrase("chat_offline"),
        },
    };
    Ok((set_cookie(&web, VISITOR_COOKIE, &visitor, VISITOR_LIFETIME), web.pages.render("chat.html", context)?)
        .into_response())
}

async fn lines(web: &Web, conversation: &ConversationKey) -> Result<String, Problem> {
    let log = chat_log(&web.gate, conversation).await?;
    let withdraw = web.gate.config.wording.phrase("withdraw", &[]);
    let working = log.is_busy.then(|| web.gate.config.wording.phrase("chat_working", &[]));
    Ok(web.pages.render("chat_lines.html", context! { lines => log.lines, working, withdraw })?.0)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Typed {
    text: String,
    /// Chosen by the page, so that sending again after a lost answer makes no second message.
    nonce: Option<u64>,
}

async fn send(
    State(web): State<Web>,
    Path(agent): Path<String>,
    headers: HeaderMap,
    Json(typed): Json<Typed>,
) -> Result<StatusCode, Problem> {
    let origin = origin_of(&web, &agent, &headers, cookie_value(&headers, VISITOR_COOKIE)).await?;
    let dedupe_key = typed.nonce.map(|nonce| format!("{}/{nonce}", origin.requester.id));
    let input = Input::typed(&checked_text(typed.text)?);
    match web.inbox.accept(Incoming { origin, input, context: Object::new(), dedupe_key }).await? {
        Accepted::New(_) | Accepted::Repeat(_) => Ok(StatusCode::ACCEPTED),
        Accepted::TooFast(wait) => Err(Problem::too_fast(web.gate.config.wording.phrase("slow_down", &[]), wait)),
    }
}

#[derive(Deserialize)]
#[serde(tag = "button", rename_all = "snake_case")]
enum Pressed {
    Approve { digest: String },
    Reject { digest: String },
    Withdraw,
}

async fn press(
    State(web): State<Web>,
    Path((agent, id)): Path<(String, ApprovalId)>,
    headers: HeaderMap,
    Json(pressed): Json<Pressed>,
) -> Result<StatusCode, Problem> {
    let Origin { requester, .. } = origin_of(&web, &agent, &headers, cookie_value(&headers, VISITOR_COOKIE)).await?;
    let (decision, digest) = match pressed {
        Pressed::Approve { digest } => (Decision::Approve, digest),
        Pressed::Reject { digest } => (Decision::Reject, digest),
        Pressed::Withdraw => {
            web.gate.withdraw(id, move |origin| origin.requester.id == requester.id).await??;
            return Ok(StatusCode::NO_CONTENT);
        }
    };
    // By the id that they chat under, which can only ever be the requester's.
    web.gate.vote(id, Ballot { digest: Some(digest), ..Ballot::new(requester.id, "chat", decision) }).await??;
    Ok(StatusCode::NO_CONTENT)
}

pub(super) fn checked_text(text: String) -> Result<String, Problem> {
    match text.trim().is_empty() || is_longer(&text, LONGEST_MESSAGE) {
        true => Err(Problem::invalid(format!("`text` must have 1 to {LONGEST_MESSAGE} characters."))),
        false => Ok(text),
    }
}

async fn events(State(web): State<Web>, Path(agent): Path<String>, headers: HeaderMap) -> Result<Response, Problem> {
    let conversation = origin_of(&web, &agent, &headers, cookie_value(&headers, VISITOR_COOKIE)).await?.conversation;
    let updates = web.gate.store.live().subscribe(Topic::Conversation(conversation.clone()));
    let feed = Feed { web, conversation, updates, shown: None };
    let events = stream::unfold(feed, async |mut feed| Some((anyhow::Ok(feed.next().await?), feed)));
    // Without the header, nginx would hold the events back.
    Ok(([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::default())).into_response())
}

/// What one open page is sent: all its lines whenever they change, and the answer as it is being written.
struct Feed {
    web: Web,
    conversation: ConversationKey,
    updates: Subscription,
    shown: Option<String>,
}

impl Feed {
    /// `None` ends the stream, and the browser opens another.
    async fn next(&mut self) -> Option<Event> {
        loop {
            let mut is_answered = false;
            if self.shown.is_some() {
                match self.web.stopping.run_until_cancelled(tokio::time::timeout(POLL, self.updates.next())).await? {
                    Ok(Update::Draft(text)) => return Event::default().json_data(json!({ "draft": text })).ok(),
                    Ok(Update::DraftDropped) => return Event::default().json_data(json!({ "clear": true })).ok(),
                    Ok(Update::AtRest(_)) => is_answered = true,
                    Ok(Update::Changed) | Err(_) => {}
                }
            }
            let lines = lines(&self.web, &self.conversation).await.ok()?;
            if is_answered || self.shown.as_ref() != Some(&lines) {
                return Event::default()
                    .json_data(json!({ "lines": self.shown.insert(lines), "clear": is_answered }))
                    .ok();
            }
        }
    }
}
