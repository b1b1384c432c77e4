//! MCP's transport of 2024, which the client library has dropped: answers come on one stream of events, whose first
//! names the address to post to.

use futures_util::stream::BoxStream;
use futures_util::{StreamExt, future};
use reqwest::header::{ACCEPT, HeaderMap};
use reqwest::{Client, StatusCode};
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use sse_stream::{Sse, SseStream};
use std::time::Duration;
use url::Url;

/// In bytes.
const LONGEST_LINE: usize = 16 << 20;
const TIME_TO_GREET: Duration = Duration::from_secs(10);

pub(super) struct LegacySse {
    client: Client,
    endpoint: Url,
    headers: HeaderMap,
    events: BoxStream<'static, Sse>,
}

impl LegacySse {
    /// The error is the status, if that was the reason.
    pub async fn open(client: Client, url: &str, headers: HeaderMap) -> Result<Self, Option<StatusCode>> {
        let request = client.get(url).headers(headers.clone()).header(ACCEPT, "text/event-stream");
        let response =
            request.send().await.and_then(|response| response.error_for_status()).map_err(|error| error.status())?;
        let (base, mut line) = (response.url().clone(), 0);
        let bytes = response.bytes_stream().take_while(move |chunk| {
            let chunk = chunk.as_deref().unwrap_or_default();
            line = chunk.iter().rev().position(|&byte| byte == b'\n').unwrap_or(line + chunk.len());
            future::ready(line <= LONGEST_LINE)
        });
        let mut events = SseStream::from_bytes_stream(bytes)
            .scan((), |(), event| future::ready(event.ok()))
            .filter(|event| future::ready(event.data.is_some()))
            .boxed();
        let first = tokio::time::timeout(TIME_TO_GREET, events.next()).await.ok().flatten();
        let endpoint = first
            .filter(|event| event.event.as_deref() == Some("endpoint"))
            .and_then(|event| base.join(event.data?.trim()).ok());
        // The credential goes to no other host.
        let endpoint = endpoint.filter(|endpoint| endpoint.origin() == base.origin()).ok_or(None)?;
        Ok(Self { client, endpoint, headers, events })
    }
}

impl Transport<RoleClient> for LegacySse {
    type Error = reqwest::Error;

    fn send(&mut self, message: ClientJsonRpcMessage) -> impl Future<Output = reqwest::Result<()>> + Send + 'static {
        let request = self.client.post(self.endpoint.clone()).headers(self.headers.clone()).json(&message);
        async move { request.send().await?.error_for_status().map(drop) }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            if let Ok(message) = serde_json::from_str(&self.events.next().await?.data?) {
                return Some(message);
            }
        }
    }

    async fn close(&mut self) -> reqwest::Result<()> {
        Ok(())
    }
}
