//! The target of the `http` tools.

use super::queue::{Hold, Queue};
use super::{Value, json};
use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{Html, IntoResponse, Response};
use std::sync::Arc;

#[derive(Debug)]
pub struct Request {
    /// The method, path and query.
    pub line: String,
    pub headers: HeaderMap,
    pub body: String,
}

impl Request {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }
}

#[derive(Debug)]
pub enum Reply {
    With(u16, String),
    WebPage(u16, &'static str),
    /// The usual answer, once released.
    Held(Hold),
}

#[derive(Default)]
pub struct Shop {
    pub requests: Queue<Request>,
    /// For the next requests, in place of the usual answer.
    pub replies: Queue<Reply>,
}

impl Shop {
    pub fn routes(self: &Arc<Self>) -> Router {
        Router::new().fallback(handle).with_state(self.clone())
    }

    pub fn hold_next(&self) -> Hold {
        let hold = Hold::default();
        self.replies.push(Reply::Held(hold.clone()));
        hold
    }
}

async fn handle(State(shop): State<Arc<Shop>>, method: Method, uri: Uri, headers: HeaderMap, body: String) -> Response {
    shop.requests.push(Request { line: format!("{method} {uri}"), headers, body });
    match shop.replies.pop() {
        Some(Reply::With(status, body)) => {
            return (StatusCode::from_u16(status).unwrap(), [("location", "/elsewhere")], body).into_response();
        }
        Some(Reply::WebPage(status, html)) => {
            return (StatusCode::from_u16(status).unwrap(), Html(html)).into_response();
        }
        Some(Reply::Held(hold)) => hold.pause_here().await,
        None => {}
    }
    let usual =
        if method == Method::GET { json!({ "item": "Teapot", "total": 49.5 }) } else { json!({ "receipt": "R-77" }) };
    usual.to_string().into_response()
}
