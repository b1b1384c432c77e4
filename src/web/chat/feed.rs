//! A conversation on an open page: all its lines whenever they change, and the answer as it is being written.

use crate::agent::chat_log;
use crate::domain::{ConversationKey, HandoffId};
use crate::store::{Subscription, Topic, Update};
use crate::template::Wording;
use crate::web::Web;
use crate::web::problem::Problem;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{Stream, StreamExt, stream};
use minijinja::context;
use serde_json::json;
use std::sync::Arc;
use std::time::Duration;

/// For an announcement that was lost on its way from another process.
const POLL: Duration = Duration::from_secs(3);
/// The browser then opens another, so that a session or a token that has ended reads no further.
const LONGEST_STREAM: Duration = Duration::from_secs(5 * 60);

pub(in crate::web) struct Feed {
    pub web: Web,
    pub conversation: ConversationKey,
    pub wording: Arc<Wording>,
    pub reader: Reader,
}

/// `base` is the path under which they get the conversation's images.
pub(in crate::web) enum Reader {
    User {
        base: String,
        is_framed: bool,
    },
    Overseer {
        base: String,
    },
    /// They may read for as long as this is open.
    Staff(HandoffId),
}

pub(in crate::web) fn as_events(events: impl Stream<Item = Event> + Send + 'static) -> Response {
    let events = events.take_until(tokio::time::sleep(LONGEST_STREAM)).map(anyhow::Ok);
    // Without the header, nginx would hold the events back.
    ([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::default())).into_response()
}

impl Feed {
    pub async fn lines(&self) -> Result<String, Problem> {
        let gate = &self.web.gate;
        let mut log = chat_log(gate, &self.conversation).await?;
        let of_reader = match &self.reader {
            Reader::User { base, is_framed } => context! { base, is_framed },
            Reader::Overseer { base } => context! { base, is_for_staff => true },
            Reader::Staff(id) => {
                let handoff = gate.store.read().await?.handoff(*id).await?;
                let handoff =
                    handoff.filter(|handoff| handoff.is_open() && handoff.origin.conversation == self.conversation);
                if let Some(earlier) = handoff.ok_or_else(|| Problem::not_found("It has ended or moved."))?.earlier {
                    log.lines.splice(..0, chat_log(gate, &earlier).await?.lines);
                }
                context! { is_for_staff => true }
            }
        };
        let context = context! { lines => log.lines, is_busy => log.is_busy, ..of_reader };
        Ok(self.web.pages.render("chat_lines.html", &self.wording, context)?.0)
    }

    pub fn into_events(self) -> Response {
        let updates = self.web.gate.store.live().subscribe(Topic::Conversation(self.conversation.clone()));
        as_events(stream::unfold((self, updates, None), async |(feed, mut updates, mut shown)| {
            Some((feed.next(&mut updates, &mut shown).await?, (feed, updates, shown)))
        }))
    }

    /// `None` ends the stream, and the browser opens another.
    async fn next(&self, updates: &mut Subscription, shown: &mut Option<String>) -> Option<Event> {
        loop {
            let mut is_answered = false;
            if shown.is_some() {
                match self.web.retired.run_until_cancelled(tokio::time::timeout(POLL, updates.next())).await? {
                    Ok(Update::Draft(text)) => return Event::default().json_data(json!({ "draft": text })).ok(),
                    Ok(Update::DraftDropped) => return Event::default().json_data(json!({ "clear": true })).ok(),
                    Ok(Update::AtRest(_)) => is_answered = true,
                    Ok(Update::Changed | Update::Elsewhere) | Err(_) => {}
                }
            }
            let lines = self.lines().await.ok()?;
            if is_answered || shown.as_ref() != Some(&lines) {
                return Event::default().json_data(json!({ "lines": shown.insert(lines), "clear": is_answered })).ok();
            }
        }
    }
}
