//! An answer as it is written, one JSON object a line.

use super::follower::{Follower, defused};
use super::request::Message;
use super::visitor::Visitor;
use crate::agent::RunWatch;
use crate::domain::RunId;
use crate::domain::text::markdown_escaped;
use crate::store::{Subscription, Topic, Update};
use crate::web::api::patience;
use crate::web::problem::Problem;
use axum::body::Body;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use serde_json::json;
use tokio::sync::mpsc::{self, UnboundedSender};

/// Each number is one bubble.
struct Bubbles {
    lines: UnboundedSender<String>,
    number: usize,
    /// What the open one says.
    written: String,
}

impl Bubbles {
    fn emit(&self, kind: &str, content: &str) {
        let metadata = json!({ "nodeId": "agent", "nodeName": "Countersign", "runIndex": self.number, "itemIndex": 0 });
        let _ = self.lines.send(format!("{}\n", json!({ "type": kind, "content": content, "metadata": metadata })));
    }

    fn write(&mut self, text: &str) {
        if self.written.is_empty() {
            self.emit("begin", "");
        }
        self.emit("item", text);
        self.written += text;
    }

    fn close(&mut self) {
        if !std::mem::take(&mut self.written).is_empty() {
            self.emit("end", "");
            self.number += 1;
        }
    }
}

/// `work` goes on for as long as the response is being read.
fn streamed<W: Future<Output = ()> + Send + 'static>(work: impl FnOnce(Bubbles) -> W) -> Response {
    let (lines, mut written) = mpsc::unbounded_channel();
    let work = stream::once(work(Bubbles { lines, number: 0, written: String::new() })).filter_map(async |()| None);
    let body = stream::select(stream::poll_fn(move |context| written.poll_recv(context)), work).map(anyhow::Ok);
    // Without the second, nginx would hold the lines back.
    ([(CONTENT_TYPE.as_str(), "application/x-ndjson"), ("x-accel-buffering", "no")], Body::from_stream(body))
        .into_response()
}

pub(super) fn refusal(problem: &Problem) -> Response {
    let cause = markdown_escaped(&problem.detail);
    streamed(async move |bubbles| bubbles.emit("error", &cause))
}

pub(super) async fn answer(visitor: Visitor, message: Message) -> Result<Response, Problem> {
    let drafts = visitor.web.gate.store.live().subscribe(Topic::Conversation(visitor.origin.conversation.clone()));
    let run = visitor.send(message).await?;
    Ok(streamed(async move |mut bubbles| {
        if let Err(error) = follow(visitor, run, drafts, &mut bubbles).await {
            bubbles.close();
            bubbles.emit("error", &Problem::from(error).detail);
        }
    }))
}

async fn follow(visitor: Visitor, run: RunId, mut drafts: Subscription, bubbles: &mut Bubbles) -> anyhow::Result<()> {
    let web = visitor.web.clone();
    let mut at_rest = std::pin::pin!(RunWatch::at_rest(&web.gate.store, run, patience(&web)));
    let record = loop {
        tokio::select! {
            biased;
            update = drafts.next() => match update {
                Update::Draft(text) => bubbles.write(&defused(&text, &bubbles.written)),
                Update::DraftDropped => bubbles.close(),
                _ => {}
            },
            record = &mut at_rest => break record?,
        }
    };
    let draft = bubbles.written.replace('\u{200B}', "");
    bubbles.close();
    let mut follower = Follower::new(visitor, record.run.created_at);
    for bubble in follower.fresh().await? {
        match bubble.buttons.is_empty() {
            true if draft.trim_end().ends_with(bubble.markdown.replace('\u{200B}', "").trim()) => {}
            true => bubbles.write(&bubble.markdown),
            false => bubbles.write(&bubble.frame().to_string()),
        }
        bubbles.close();
    }
    if !record.status().is_at_rest() {
        bubbles.write(&markdown_escaped(&follower.visitor.wording().phrase("chat_still_working", &[])));
        bubbles.close();
    }
    Ok(())
}
