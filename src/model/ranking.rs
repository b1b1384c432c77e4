//! The models behind a search: OpenAI's `/embeddings`, and the `/rerank` of Cohere, Jina, vLLM and llama.cpp.

use super::dialect::Dialect;
use crate::config::{Config, Provider};
use crate::domain::text::shortened;
use anyhow::{Context, Result, anyhow, ensure};
use reqwest::{Client, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

/// Some servers take no more texts at once.
const BATCH: usize = 32;
const FIRST_PAUSE: Duration = Duration::from_millis(250);

pub struct Rankers {
    config: Arc<Config>,
    /// Built on first use, because loading the system's certificates would slow every start.
    client: OnceLock<reqwest::Result<Client>>,
}

#[derive(Deserialize)]
struct Answer<T> {
    #[serde(alias = "results")]
    data: Vec<T>,
}

#[derive(Deserialize)]
struct Embedded {
    /// Gemini leaves a 0 out.
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

#[derive(Deserialize)]
struct Ranked {
    index: usize,
    relevance_score: f32,
}

/// It is scrubbed.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct RankingError {
    pub cause: String,
    /// The model is there, and refuses these texts.
    pub is_about_texts: bool,
}

impl Rankers {
    pub fn new(config: Arc<Config>) -> Self {
        Self { config, client: OnceLock::new() }
    }

    /// One vector for each text.
    pub async fn embed(&self, model: &str, texts: &[String]) -> Result<Vec<Vec<f32>>, RankingError> {
        let mut vectors = Vec::new();
        for batch in texts.chunks(BATCH) {
            let mut embedded: Vec<Embedded> = self.ask(model, "embeddings", json!({ "input": batch })).await?;
            if embedded.len() != batch.len() || embedded.iter().any(|one| one.embedding.is_empty()) {
                let cause = format!("the model {model} did not give one vector for each text");
                return Err(RankingError { cause, is_about_texts: true });
            }
            embedded.sort_by_key(|one| one.index);
            vectors.extend(embedded.into_iter().map(|one| one.embedding));
        }
        Ok(vectors)
    }

    /// The index and the score of each text, best first.
    pub async fn rerank(&self, model: &str, query: &str, texts: &[String]) -> Result<Vec<(usize, f32)>, RankingError> {
        let mut ranked: Vec<Ranked> = self.ask(model, "rerank", json!({ "query": query, "documents": texts })).await?;
        ranked.sort_by(|one, other| other.relevance_score.total_cmp(&one.relevance_score));
        Ok(ranked.into_iter().map(|one| (one.index, one.relevance_score)).collect())
    }

    async fn ask<T: DeserializeOwned>(&self, name: &str, path: &str, body: Value) -> Result<Vec<T>, RankingError> {
        let answer = self.keep_asking(name, path, body).await;
        answer.map_err(|error| RankingError {
            cause: shortened(
                &self.config.scrubber.scrub(format!("the model {name} failed: {}", error.root_cause())),
                300,
            ),
            is_about_texts: error.downcast_ref().is_some_and(|error: &RankingError| error.is_about_texts),
        })
    }

    async fn keep_asking<T: DeserializeOwned>(&self, name: &str, path: &str, mut body: Value) -> Result<Vec<T>> {
        let (model, mut pause) = (&self.config.models[name], FIRST_PAUSE);
        let (dialect, compatible) =
            (Dialect::of(model), if model.provider == Provider::Gemini { "openai/" } else { "" });
        let url = format!(
            "{}/{compatible}{path}",
            dialect.base_url(model).trim_end_matches('/').trim_end_matches(&format!("/{path}"))
        );
        body["model"] = dialect.model.into();
        model.extra.iter().for_each(|(key, value)| body[key] = value.clone());
        // A redirect would take the key to another host.
        let build = || {
            Client::builder()
                .connect_timeout(Duration::from_secs(10))
                .redirect(reqwest::redirect::Policy::none())
                .build()
        };
        let client = self.client.get_or_init(build).as_ref().map_err(|error| anyhow!("no HTTP client: {error}"))?;
        let mut retries_left = model.retries;
        loop {
            let request =
                model.api_key.iter().fold(client.post(&url), |request, key| request.bearer_auth(key.expose()));
            let response =
                request.timeout(model.timeout).json(&body).send().await.map_err(reqwest::Error::without_url)?;
            let status = response.status();
            if retries_left > 0 && (status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS) {
                let asked_for =
                    response.headers().get("retry-after").and_then(|value| value.to_str().ok()?.parse::<u64>().ok());
                tokio::time::sleep(pause.max(Duration::from_secs(asked_for.unwrap_or(0).min(60)))).await;
                (retries_left, pause) = (retries_left - 1, (pause * 4).min(Duration::from_secs(30)));
                continue;
            }
            let text = response.text().await.map_err(reqwest::Error::without_url)?;
            let is_about_texts = [400, 413, 422].contains(&status.as_u16());
            ensure!(status.is_success(), RankingError { cause: format!("HTTP {status}. {text}"), is_about_texts });
            return Ok(serde_json::from_str::<Answer<T>>(&text)
                .ok()
                .with_context(|| format!("its answer is not that of /{path}"))?
                .data);
        }
    }
}
