//! One list for each history, newest first.

use super::{History, PATIENCE, nested};
use crate::domain::Secret;
use anyhow::Result;
use async_trait::async_trait;
use redis::AsyncCommands;
use redis::aio::{ConnectionManager, ConnectionManagerConfig};
use serde_json::Value;
use std::time::Duration;
use tokio::sync::OnceCell;

pub(super) struct Lists {
    url: Secret,
    connection: OnceCell<ConnectionManager>,
}

impl Lists {
    pub fn new(url: &Secret) -> Self {
        Self { url: url.clone(), connection: OnceCell::new() }
    }

    async fn connection(&self) -> Result<ConnectionManager> {
        let connect = async || {
            let settings = ConnectionManagerConfig::new().set_number_of_retries(1);
            let settings = settings.set_connection_timeout(Some(PATIENCE)).set_response_timeout(Some(PATIENCE));
            ConnectionManager::new_with_config(redis::Client::open(self.url.expose())?, settings).await
        };
        Ok(self.connection.get_or_try_init(connect).await?.clone())
    }
}

#[async_trait]
impl History for Lists {
    async fn tail(&self, key: &str, count: usize) -> Result<Vec<Value>> {
        let mut connection = self.connection().await?;
        let stored: Vec<Vec<u8>> = match connection.lrange(key, 0, count as isize - 1).await {
            // A connection that was closed while idle only shows when it is used, and is then replaced.
            Err(error) if error.is_io_error() => connection.lrange(key, 0, count as isize - 1).await?,
            read => read?,
        };
        Ok(stored.iter().rev().map(|bytes| serde_json::from_slice(bytes).unwrap_or_default()).collect())
    }

    async fn append(&self, key: &str, messages: Vec<Value>, ttl: Option<Duration>) -> Result<()> {
        let mut commands = redis::pipe();
        commands.atomic().lpush(key, Vec::from_iter(messages.into_iter().map(|message| nested(message).to_string())));
        if let Some(ttl) = ttl {
            commands.pexpire(key, ttl.as_millis() as i64);
        }
        Ok(commands.exec_async(&mut self.connection().await?).await?)
    }

    async fn clear(&self, key: &str) -> Result<()> {
        // Unlike DEL, this cannot remove a key that is no list.
        Ok(self.connection().await?.ltrim(key, 1, 0).await?)
    }
}
