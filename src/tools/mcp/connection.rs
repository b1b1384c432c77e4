//! One session with an MCP server, over whichever transport it speaks.

use super::legacy_sse::LegacySse;
use super::results;
use crate::config::{HttpTool, McpServer};
use crate::domain::text::{shortened, visible};
use crate::domain::{CallId, Definition, Listing, Object, Outcome, Scrubber};
use crate::template::{Secrets, Values};
use crate::tools::credentials::Header;
use crate::tools::http::{self, Http};
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::model::{ClientConfig, Implementation, ProtocolVersion};
use rmcp::service::{
    ClientCacheConfig, ClientInitializeError, ClientLifecycleMode, ClientServiceExt, NotificationContext,
    RunningService,
};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use rmcp::{ClientHandler, RoleClient};
use serde_json::{Value, json};
use std::process::Stdio;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use tokio::io::AsyncReadExt;
use tokio::sync::Notify;

const MOST_PAGES: usize = 200;
/// A program gets these of our variables, and none that might be one of our secrets.
const INHERITED: [&str; 11] =
    ["PATH", "HOME", "USER", "LANG", "TZ", "TMPDIR", "TEMP", "SYSTEMROOT", "USERPROFILE", "APPDATA", "LOCALAPPDATA"];

type Session = RunningService<RoleClient, Listener>;

pub(super) struct Connection {
    session: Session,
    header: Option<Header>,
}

#[derive(Clone)]
struct Listener {
    /// The latest, until the server says that it has changed.
    listing: Arc<Mutex<Option<Arc<Listing>>>>,
    changed: Arc<Notify>,
}

impl Listener {
    fn listing(&self) -> MutexGuard<'_, Option<Arc<Listing>>> {
        self.listing.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ClientHandler for Listener {
    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        *self.listing() = None;
        self.changed.notify_one();
    }

    fn get_info(&self) -> ClientConfig {
        let mut info = ClientConfig::default();
        info.client_info = Implementation::new("countersign", env!("CARGO_PKG_VERSION"));
        info
    }
}

fn any_version() -> ClientLifecycleMode {
    ClientLifecycleMode::Auto {
        preferred_versions: vec![ProtocolVersion::LATEST],
        legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
    }
}

impl Connection {
    pub async fn open(
        server: &McpServer,
        http: &Http,
        mut header: Option<Header>,
        changed: Arc<Notify>,
    ) -> Result<Self, String> {
        let listener = Listener { listing: Arc::default(), changed };
        let session = match &server.request {
            None => start_program(server, listener).await?,
            Some(request) => match over_http(request, http, header.as_ref(), listener.clone()).await {
                Err(Refusal::SignIn) if header.as_ref().is_some_and(|header| header.is_renewable) => {
                    header = http.header_of(server.credential.as_ref(), header).await?;
                    over_http(request, http, header.as_ref(), listener).await?
                }
                session => session?,
            },
        };
        // A listing from its cache would hide a change.
        session.set_response_cache_config(ClientCacheConfig::disabled()).await;
        Ok(Self { session, header })
    }

    /// A token that has been renewed needs a new session.
    pub fn is_open_with(&self, header: Option<&Header>) -> bool {
        let [ours, latest] = [self.header.as_ref(), header].map(|header| header.map(|header| header.value.expose()));
        !self.session.is_transport_closed() && ours == latest
    }

    pub async fn listing(&self, afresh: bool) -> Result<Arc<Listing>, String> {
        if let Some(listing) = self.session.service().listing().clone().filter(|_| !afresh) {
            return Ok(listing);
        }
        let tools = self.session.list_all_tools_with_max_pages(MOST_PAGES).await.map_err(results::cause_of)?.items;
        let definitions = tools.into_iter().map(|tool| {
            let definition = Definition {
                description: tool.description.as_deref().unwrap_or_default().into(),
                schema: json!(tool.input_schema),
            };
            (tool.name.into(), definition)
        });
        Ok(self.session.service().listing().insert(Arc::new(definitions.collect())).clone())
    }

    pub async fn call(&self, name: &str, arguments: Value, id: CallId) -> Outcome {
        let request = json!({ "name": name, "arguments": arguments, "_meta": { "countersign/idempotency-key": id } });
        let mut outcome = match serde_json::from_value(request) {
            Ok(request) => results::judge(self.session.peer().call_tool(request).await),
            Err(error) => Outcome::Failed(error.to_string()),
        };
        if let Outcome::Unknown(_) = outcome {
            *self.session.service().listing() = None;
        }
        let mut tokens = Scrubber::default();
        self.header.iter().for_each(|header| tokens.add_without_scheme(header.value.expose()));
        *outcome.text_mut() = tokens.scrub(std::mem::take(outcome.text_mut()));
        outcome
    }

    pub async fn close(mut self) {
        let _ = self.session.close_with_timeout(Duration::from_secs(4)).await;
    }
}

enum Refusal {
    SignIn,
    Other(String),
}

impl From<Refusal> for String {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::SignIn => "it refused the sign-in. Check `credential` and `headers`".into(),
            Refusal::Other(cause) => cause,
        }
    }
}

/// Streamable HTTP, or else the older HTTP with SSE.
async fn over_http(
    tool: &HttpTool,
    http: &Http,
    header: Option<&Header>,
    listener: Listener,
) -> Result<Session, Refusal> {
    let none = Object::new();
    let values = Values { secrets: Secrets::Revealed, ..Values::masked(&none, &none) };
    let (client, url) = (http.client().map_err(Refusal::Other)?, tool.url.text(values));
    let mut headers = http::headers(tool, values).map_err(Refusal::Other)?;
    headers.extend(header.and_then(|Header { name, value, .. }| {
        HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value.expose()).ok())
    }));
    let settings = StreamableHttpClientTransportConfig::with_uri(url.as_str())
        .custom_headers(headers.iter().map(|(name, value)| (name.clone(), value.clone())).collect())
        // A new session may have other tools, so it is opened by whoever then lists them.
        .reinit_on_expired_session(false)
        .max_concurrent_requests(256);
    let transport = StreamableHttpClientTransport::with_client(client.clone(), settings);
    let error = match listener.clone().serve_with_lifecycle(transport, any_version()).await {
        Err(error) if error.is_authorization_required() => return Err(Refusal::SignIn),
        Err(error) => error,
        Ok(session) => return Ok(session),
    };
    match LegacySse::open(client, &url, headers).await {
        Ok(transport) => listener
            .serve_with_lifecycle(transport, ClientLifecycleMode::Initialize)
            .await
            .map_err(|error| Refusal::Other(explained(error))),
        Err(Some(reqwest::StatusCode::UNAUTHORIZED | reqwest::StatusCode::FORBIDDEN)) => Err(Refusal::SignIn),
        Err(_) => Err(Refusal::Other(explained(error))),
    }
}

async fn start_program(server: &McpServer, listener: Listener) -> Result<Session, String> {
    let none = Object::new();
    let values = Values { secrets: Secrets::Revealed, ..Values::masked(&none, &none) };
    let program = &server.words[0];
    let mut command =
        tokio::process::Command::new(if program.contains('/') { server.folder.join(program) } else { program.into() });
    command.args(&server.words[1..]).current_dir(&server.folder).env_clear();
    command.envs(INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    command.envs(server.env.iter().map(|(name, value)| (name, value.text(values))));
    let started = TokioChildProcess::builder(command).stderr(Stdio::piped()).process_tree_cleanup(true).spawn();
    let (transport, log) = started.map_err(|error| format!("cannot start {program}: {error}"))?;
    // The start of its log says why it failed. The rest is read only so that it never blocks.
    let log = tokio::spawn(async move {
        let (mut log, mut start) = (log?, Vec::new());
        (&mut log).take(4096).read_to_end(&mut start).await.ok()?;
        tokio::spawn(async move { tokio::io::copy(&mut log, &mut tokio::io::sink()).await });
        Some(String::from_utf8_lossy(&start).into_owned())
    });
    match listener.serve_with_lifecycle(transport, any_version()).await {
        Ok(session) => Ok(session),
        Err(error) => match tokio::time::timeout(Duration::from_secs(1), log).await {
            Ok(Ok(Some(log))) if !log.trim().is_empty() => {
                Err(format!("{program} failed: {}", shortened(&visible(log.trim()), 4096)))
            }
            _ => Err(explained(error)),
        },
    }
}

fn explained(error: ClientInitializeError) -> String {
    match error {
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => explained(*fallback),
        ClientInitializeError::TransportError { error, .. } => results::transport_cause(error),
        other => shortened(&other.to_string(), 500),
    }
}
