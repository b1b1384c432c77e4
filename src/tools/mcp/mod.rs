//! `kind = "mcp"`: the tools that each server has been accepted with, and calling one.

mod connection;
mod legacy_sse;
mod results;

use super::http::Http;
use crate::config::{Config, McpServer, McpTool, Members};
use crate::domain::{Call, Effect, Json, Listing, Object, Outcome, Pins};
use crate::store::Store;
use crate::template::Values;
use anyhow::Result;
use connection::Connection;
use serde_json::Value;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{Mutex, Notify, watch};
use tokio::time::{Instant, timeout, timeout_at};

/// A program may first have to be downloaded.
const TIME_TO_LIST: Duration = Duration::from_secs(60);
/// How long after the start a run waits for a server that has never been seen.
const FIRST_SIGHT: Duration = Duration::from_secs(15);

/// The server of one set.
pub struct Server {
    name: String,
    settings: Arc<McpServer>,
    config: Arc<Config>,
    store: Store,
    http: Arc<Http>,
    connection: Mutex<Option<Arc<Connection>>>,
    known: Mutex<Arc<Known>>,
    /// How the last look at it went.
    pub health: watch::Sender<Option<Result<(), String>>>,
    /// Its tools may have changed.
    pub changed: Arc<Notify>,
    started: Instant,
}

#[derive(Default)]
pub struct Known {
    revision: i64,
    pub pins: Option<Pins>,
    pub members: Members,
}

pub(super) fn servers(config: &Arc<Config>, store: &Store, http: &Arc<Http>) -> HashMap<String, Server> {
    let server = |(name, settings): (&String, &Arc<McpServer>)| Server {
        name: name.clone(),
        settings: settings.clone(),
        config: config.clone(),
        store: store.clone(),
        http: http.clone(),
        connection: Mutex::default(),
        known: Mutex::default(),
        health: watch::Sender::default(),
        changed: Arc::default(),
        started: Instant::now(),
    };
    config.mcp_sets().map(server).map(|server| (server.name.clone(), server)).collect()
}

/// For a card.
pub(super) fn target(tool: &McpTool, values: Values) -> Result<String, String> {
    arguments(tool, values)?;
    Ok(format!("{} on the MCP server {}", tool.name.as_deref().unwrap_or_default(), tool.server.address()))
}

/// The client holds a number in 64 bits, so one that would change on the way is refused.
fn arguments(tool: &McpTool, values: Values) -> Result<Value, String> {
    fn inexact(value: &Json) -> Option<&Json> {
        let decimal = |digits: &str| digits.parse::<sqlx::types::BigDecimal>().ok();
        match value {
            Json::Number(digits) => {
                let sent = digits.get().parse::<serde_json::Number>().ok().and_then(|sent| decimal(&sent.to_string()));
                (sent.is_none() || sent != decimal(digits.get())).then_some(value)
            }
            Json::Array(items) => items.iter().find_map(inexact),
            Json::Object(fields) => fields.values().find_map(inexact),
            _ => None,
        }
    }
    let given = tool.arguments.iter().filter(|(_, shape)| !shape.is_left_out(values));
    let given = Json::Object(Object::from_iter(given.map(|(name, shape)| (name.clone(), shape.value(values)))));
    match inexact(&given) {
        Some(number) => Err(format!("{number} has more digits than this tool can be sent")),
        None => given.to_string().parse().map_err(|error: serde_json::Error| error.to_string()),
    }
}

impl Server {
    /// As the database has it, so a server that is down keeps its tools.
    pub async fn known(&self) -> Result<Arc<Known>> {
        let mut known = self.known.lock().await;
        if let Some((revision, pins)) = self.store.read().await?.pins_after(&self.name, known.revision).await? {
            *known =
                Arc::new(Known { revision, members: self.config.mcp_members(&self.name, &pins), pins: Some(pins) });
        }
        Ok(known.clone())
    }

    /// The same, but a message that comes right after the first start does not find the agent without its tools.
    pub async fn known_in_time(&self) -> Result<Arc<Known>> {
        let known = self.known().await?;
        if known.pins.is_some() {
            return Ok(known);
        }
        let _ = timeout_at(self.started + FIRST_SIGHT, self.health.subscribe().wait_for(Option::is_some)).await;
        self.known().await
    }

    pub async fn list(&self) -> Result<Listing, String> {
        let listed = timeout(TIME_TO_LIST, self.connect(true))
            .await
            .unwrap_or(Err(format!("it gave no answer within {TIME_TO_LIST:?}")));
        listed.map(|(_, listing)| Listing::clone(&listing)).map_err(|cause| self.config.scrubber.scrub(cause))
    }

    /// A connection that works, and what is offered on it. Without `afresh`, that may be the last listing.
    async fn connect(&self, afresh: bool) -> Result<(Arc<Connection>, Arc<Listing>), String> {
        let header = self.http.header_of(self.settings.credential.as_ref(), None).await?;
        let mut latest =
            self.connection.lock().await.clone().filter(|connection| connection.is_open_with(header.as_ref()));
        if let Some(connection) = &latest
            && let Ok(listing) = connection.listing(afresh).await
        {
            return Ok((connection.clone(), listing));
        }
        let mut slot = self.connection.lock().await;
        // Another call may have connected meanwhile.
        latest = slot
            .take()
            .filter(|new| new.is_open_with(header.as_ref()) && latest.is_none_or(|old| !Arc::ptr_eq(&old, new)));
        let connection = match latest {
            Some(connection) => connection,
            None => Arc::new(Connection::open(&self.settings, &self.http, header, self.changed.clone()).await?),
        };
        *slot = Some(connection.clone());
        drop(slot);
        connection.listing(afresh).await.map(|listing| (connection, listing))
    }

    /// Before a write the tools are listed again, which also shows that the server is there.
    pub(super) async fn call(&self, tool: &McpTool, values: Values<'_>, call: &Call, time_limit: Duration) -> Outcome {
        let (name, deadline) = (tool.name.as_deref().unwrap_or_default(), Instant::now() + time_limit);
        let connected =
            timeout_at(deadline, self.connect(call.was_sanctioned() || call.frozen.effect == Effect::Write)).await;
        let (connection, listing) = match connected.unwrap_or(Err("it gave no answer in time".into())) {
            Ok(connected) => connected,
            Err(cause) => return Outcome::Failed(format!("the MCP server cannot be reached: {cause}")),
        };
        if listing.get(name).map(|offered| offered.digest()) != call.frozen.pin {
            self.changed.notify_one();
            return outdated();
        }
        match arguments(tool, values) {
            Ok(arguments) => timeout_at(deadline, connection.call(name, arguments, call.id)).await,
            Err(cause) => Ok(Outcome::Failed(cause)),
        }
        .unwrap_or(Outcome::Unknown(format!("no answer within {time_limit:?}")))
    }

    pub(super) async fn close(&self) {
        if let Some(connection) = self.connection.lock().await.take().and_then(Arc::into_inner) {
            connection.close().await;
        }
    }
}

pub(super) fn outdated() -> Outcome {
    Outcome::Withheld("the MCP server has changed or dropped this tool".into())
}
