//! A conversation on an open page: all its lines whenever they change, and the answer as it is being written.

use super::Web;
use super::problem::Problem;
use crate::agent::chat_log;
use crate::domain::{ConversationKey, HandoffId};
use crate::store::{Subscription, Topic, Update};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use minijinja::context;
use serde_json::json;
use std::time::Duration;

/// For changes that another process made.
const POLL: Duration = Duration::from_secs(3);

pub(super) struct Feed {
    pub web: Web,
    pub conversation: ConversationKey,
    /// Set if staff are reading, which they may for as long as this is open.
    pub handoff: Option<HandoffId>,
}

impl Feed {
    pub async fn lines(&self) -> Result<String, Problem> {
        let (gate, is_for_staff) = (&self.web.gate, self.handoff.is_some());
        let mut log = chat_log(gate, &self.conversation).await?;
        if let Some(id) = self.handoff {
            let handoff = gate.store.read().await?.handoff(id).await?;
            let handoff =
                handoff.filter(|handoff| handoff.is_open() && handoff.origin.conversation == self.conversation);
            if let Some(earlier) = handoff.ok_or_else(|| Problem::not_found("It has ended or moved."))?.earlier {
                log.lines.splice(..0, chat_log(gate, &earlier).await?.lines);
            }
        }
        let working = log.is_busy.then(|| gate.config.wording.phrase("chat_working", &[]));
        Ok(self.web.pages.render("chat_lines.html", context! { lines => log.lines, working, is_for_staff })?.0)
    }

    pub fn into_events(self) -> Response {
        let updates = self.web.gate.store.live().subscribe(Topic::Conversation(self.conversation.clone()));
        let events = stream::unfold((self, updates, None), async |(feed, mut updates, mut shown)| {
            Some((anyhow::Ok(feed.next(&mut updates, &mut shown).await?), (feed, updates, shown)))
        });
        // Without the header, nginx would hold the events back.
        ([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::default())).into_response()
    }

    /// `None` ends the stream, and the browser opens another.
    async fn next(&self, updates: &mut Subscription, shown: &mut Option<String>) -> Option<Event> {
        loop {
            let mut is_answered = false;
            if shown.is_some() {
                match self.web.stopping.run_until_cancelled(tokio::time::timeout(POLL, updates.next())).await? {
                    Ok(Update::Draft(text)) => return Event::default().json_data(json!({ "draft": text })).ok(),
                    Ok(Update::DraftDropped) => return Event::default().json_data(json!({ "clear": true })).ok(),
                    Ok(Update::AtRest(_)) => is_answered = true,
                    Ok(Update::Changed) | Err(_) => {}
                }
            }
            let lines = self.lines().await.ok()?;
            if is_answered || shown.as_ref() != Some(&lines) {
                return Event::default().json_data(json!({ "lines": shown.insert(lines), "clear": is_answered })).ok();
            }
        }
    }
}
