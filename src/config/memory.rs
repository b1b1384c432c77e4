//! An agent's `memory`, and `[memories]`: the external stores that it can be kept in.

use super::values;
use crate::domain::Secret;
use crate::template::Template;
use serde::Deserialize;
use std::time::Duration;

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Memory {
    /// Counted in exchanges.
    pub window: u32,
    /// Past this, the results of earlier calls are shortened.
    pub max_tokens: usize,
    /// A history that has been idle for this long is forgotten.
    #[serde(deserialize_with = "values::optional_duration")]
    pub ttl: Option<Duration>,
    /// Summarises the exchanges that have left the window.
    pub summary_model: Option<String>,
    /// A name under `[memories]`.
    pub store: Option<String>,
    pub key: Option<Template>,
}

impl Default for Memory {
    fn default() -> Self {
        Self { window: 5, max_tokens: 8000, ttl: None, summary_model: None, store: None, key: None }
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
pub enum MemoryStore {
    Postgres {
        url: Secret,
        #[serde(default = "n8n_name")]
        table: String,
    },
    Redis {
        url: Secret,
    },
    Mongodb {
        url: Secret,
        /// Without it, the one in `url`.
        database: Option<String>,
        #[serde(default = "n8n_name")]
        collection: String,
    },
}

fn n8n_name() -> String {
    "n8n_chat_histories".into()
}

impl MemoryStore {
    pub fn url(&self) -> &Secret {
        let (Self::Postgres { url, .. } | Self::Redis { url } | Self::Mongodb { url, .. }) = self;
        url
    }
}
