//! A model that follows the story's script. It speaks every provider's wire format, and refuses what they refuse.

use super::queue::{Hold, Queue, eventually};
use super::wire::{self, Answer, Format};
use super::{Value, json};
use axum::body::Body;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use futures_util::{StreamExt, stream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

#[derive(Clone, Debug)]
pub enum Turn {
    Says(String),
    /// Names and arguments.
    Calls(Vec<(String, String)>),
    Fails(u16, Value),
    /// 429, with these seconds as `Retry-After`.
    Busy(&'static str),
    /// 200, and this as the only frame.
    Streams(Value),
    /// 200, and nothing but a comment.
    Stalls,
    /// The stream stops before its last frames.
    BrokenOff(Box<Turn>),
    /// The model runs out of tokens at the very end.
    OutOfTokens(Box<Turn>),
    Held(Hold, Box<Turn>),
}

pub fn says(text: &str) -> Turn {
    Turn::Says(text.into())
}

pub fn calls(tool: &str, arguments: Value) -> Turn {
    calls_all(&[(tool, arguments)])
}

pub fn calls_raw(tool: &str, arguments: &str) -> Turn {
    Turn::Calls(vec![(tool.into(), arguments.into())])
}

pub fn calls_all(calls: &[(&str, Value)]) -> Turn {
    Turn::Calls(calls.iter().map(|(tool, arguments)| (tool.to_string(), arguments.to_string())).collect())
}

pub fn refunds(order: &str) -> Turn {
    calls("refund", json!({ "order_id": order, "amount": 49.5 }))
}

pub fn refunds_sum(amount: f64) -> Turn {
    calls("refund", json!({ "order_id": "1042", "amount": amount }))
}

pub fn looks_up(order: &str) -> Turn {
    calls("find_order", json!({ "order_id": order }))
}

pub fn answers(output: Value) -> Turn {
    Turn::Says(output.to_string())
}

pub fn is_down() -> Turn {
    Turn::Fails(503, json!({ "message": "down for repairs" }))
}

impl Turn {
    pub fn held(self, hold: &Hold) -> Self {
        Self::Held(hold.clone(), Box::new(self))
    }
}

/// One piece of a request's history, whatever its format.
#[derive(Clone, Debug)]
pub enum Said {
    User(String),
    Assistant(String),
    Call { id: String, name: String },
    Result { id: String, text: String },
}

#[derive(Clone, Debug)]
pub struct Request {
    /// As the path names it.
    pub service: String,
    pub path: String,
    pub format: Format,
    pub raw: Value,
    pub system: String,
    pub history: Vec<Said>,
    /// Each as its media type, a comma, and base64.
    pub images: Vec<String>,
}

impl Request {
    /// One line for each piece of the history.
    pub fn transcript(&self) -> String {
        let line = |said: &Said| match said {
            Said::User(text) => format!("user: {text}"),
            Said::Assistant(text) => format!("assistant: {text}"),
            Said::Call { id, name } => format!("call {id}: {name}"),
            Said::Result { id, text } => format!("result {id}: {text}"),
        };
        self.history.iter().map(line).collect::<Vec<_>>().join("\n")
    }

    pub fn results(&self) -> Vec<String> {
        self.history
            .iter()
            .filter_map(|said| if let Said::Result { text, .. } = said { Some(text.clone()) } else { None })
            .collect()
    }

    /// Every call is answered before anything else is said, and the user does not speak straight after a result.
    fn check_pairing(&self) -> Result<(), String> {
        let (mut open, mut follows_result) = (Vec::new(), false);
        for said in &self.history {
            match said {
                Said::Call { name, .. }
                    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)) =>
                {
                    return Err(format!("invalid tool name {name:?}"));
                }
                Said::Call { id, .. }
                    if !id.is_empty() && !open.contains(&id) && (open.is_empty() || !follows_result) =>
                {
                    open.push(id)
                }
                Said::Result { id, .. } if open.contains(&id) => open.retain(|other| *other != id),
                Said::User(text) if open.is_empty() && !follows_result && !text.trim().is_empty() => {}
                Said::Assistant(text) if open.is_empty() && !text.trim().is_empty() => {}
                _ => return Err(format!("{said:?} is out of place")),
            }
            follows_result = matches!(said, Said::Result { .. });
        }
        match self.history.last() {
            Some(Said::User(_) | Said::Result { .. }) if open.is_empty() => Ok(()),
            last => Err(format!("a request cannot end with {last:?}")),
        }
    }
}

#[derive(Default)]
pub struct Model {
    pub script: Queue<Turn>,
    /// Requests that a real service would have refused, or that the script did not expect.
    pub faults: Queue<String>,
    requests: Mutex<Vec<Request>>,
    calls_made: AtomicUsize,
}

impl Model {
    pub fn routes(self: &Arc<Self>) -> Router {
        Router::new().route("/{*endpoint}", post(handle)).layer(DefaultBodyLimit::disable()).with_state(self.clone())
    }

    pub fn will(&self, turns: impl IntoIterator<Item = Turn>) {
        turns.into_iter().for_each(|turn| self.script.push(turn));
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    /// Lets held turns go on together, once the model has had this many requests in all.
    pub async fn release_once_asked(&self, hold: &Hold, requests: usize) {
        eventually("every request has come", async || (self.requests.lock().unwrap().len() >= requests).then_some(()))
            .await;
        hold.release();
    }

    pub fn last_request(&self) -> Request {
        self.requests().pop().expect("the model was never asked")
    }

    pub fn last_result(&self) -> String {
        self.last_request().results().pop().expect("the model got no tool result")
    }

    fn frames(&self, request: &Request, turn: &Turn, is_out_of_tokens: bool) -> Vec<String> {
        let numbered = || self.calls_made.fetch_add(1, Ordering::Relaxed) + 1;
        let (said, calls) = match turn {
            Turn::Says(text) => (text.as_str(), Vec::new()),
            Turn::Calls(calls) => {
                ("", calls.iter().map(|(name, arguments)| (numbered(), &**name, &**arguments)).collect())
            }
            other => panic!("{other:?} is no answer"),
        };
        wire::write(request, &Answer { said, calls, is_out_of_tokens })
    }
}

async fn handle(State(model): State<Arc<Model>>, uri: Uri, headers: HeaderMap, Json(raw): Json<Value>) -> Response {
    let turn = wire::read(uri.path(), &headers, raw).and_then(|request| {
        request.check_pairing()?;
        let turn = model.script.pop().ok_or(format!("the script has no turn for:\n{}", request.transcript()))?;
        Ok((request, turn))
    });
    let refusal = |status, error| (StatusCode::from_u16(status).unwrap(), Json(json!({ "error": error })));
    let (request, mut turn) = match turn {
        Ok(accepted) => accepted,
        Err(fault) => {
            model.faults.push(format!("{uri}: {fault}"));
            return refusal(400, json!({ "message": fault })).into_response();
        }
    };
    model.requests.lock().unwrap().push(request.clone());
    if let Turn::Held(hold, inner) = turn {
        hold.pause_here().await;
        turn = *inner;
    }
    let frames = match turn {
        Turn::Fails(status, error) => return refusal(status, error).into_response(),
        Turn::Busy(seconds) => {
            return ([("retry-after", seconds)], refusal(429, json!({ "code": "rate_limit_exceeded" })))
                .into_response();
        }
        Turn::Streams(frame) => {
            vec![format!(
                "{}data: {frame}\n\n",
                frame["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default()
            )]
        }
        Turn::Stalls => {
            let comment = stream::once(async { Ok::<_, std::io::Error>(": PROCESSING\n\n") });
            return ([("content-type", "text/event-stream")], Body::from_stream(comment.chain(stream::pending())))
                .into_response();
        }
        Turn::BrokenOff(inner) => {
            let frames = model.frames(&request, &inner, false);
            frames[..frames.len() - 2].to_vec()
        }
        Turn::OutOfTokens(inner) => model.frames(&request, &inner, true),
        turn => model.frames(&request, &turn, false),
    };
    ([("content-type", "text/event-stream")], frames.concat()).into_response()
}
