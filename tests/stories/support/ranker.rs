//! Embeddings in which words of one topic are close, and a reranker that prefers short texts.

use super::queue::Queue;
use super::{Value, items, json, text};
use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const TOPICS: [&[&str]; 3] = [&["refund", "money"], &["parcel", "delivery"], &["weather"]];

#[derive(Default)]
pub struct Ranker {
    url: String,
    pub embedded: Queue<String>,
    is_down: AtomicBool,
}

impl Ranker {
    pub async fn start() -> Arc<Self> {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let ranker = Arc::new(Self { url: format!("http://{}/v1", listener.local_addr().unwrap()), ..Self::default() });
        let routes = axum::Router::new().route("/v1/{task}", axum::routing::post(handle)).with_state(ranker.clone());
        tokio::spawn(axum::serve(listener, routes).into_future());
        ranker
    }

    pub fn model(&self) -> String {
        format!(
            "[models.ranker]\nprovider = 'openai-compatible'\nbase_url = '{}'\nmodel = 'small'\nretries = 0",
            self.url
        )
    }

    pub fn set_down(&self, is_down: bool) {
        self.is_down.store(is_down, Relaxed);
    }
}

async fn handle(
    State(ranker): State<Arc<Ranker>>,
    Path(task): Path<String>,
    Json(request): Json<Value>,
) -> Result<Json<Value>, StatusCode> {
    let texts = Vec::from_iter(items(&request[if task == "rerank" { "documents" } else { "input" }]).iter().map(text));
    // In reverse, because only `index` says which is which.
    let each = texts.iter().enumerate().rev();
    match task.as_str() {
        _ if ranker.is_down.load(Relaxed) => Err(StatusCode::SERVICE_UNAVAILABLE),
        _ if request["model"] != "small" || !(1..=32).contains(&texts.len()) || texts.contains(&String::new()) => {
            Err(StatusCode::BAD_REQUEST)
        }
        _ if texts.contains(&"Too long".into()) => Err(StatusCode::PAYLOAD_TOO_LARGE),
        "embeddings" => {
            texts.iter().for_each(|text| ranker.embedded.push(text.clone()));
            let vector = |text: &str| {
                TOPICS.map(|words| words.iter().filter(|word| text.to_lowercase().contains(*word)).count())
            };
            Ok(Json(
                json!({ "data": Vec::from_iter(each.map(|(index, text)| json!({ "index": index, "embedding": vector(text) }))) }),
            ))
        }
        "rerank" => Ok(Json(
            json!({ "results": Vec::from_iter(each.map(|(index, text)| json!({ "index": index, "relevance_score": 10.0 / text.len() as f64 }))) }),
        )),
        _ => Err(StatusCode::NOT_FOUND),
    }
}
