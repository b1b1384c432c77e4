//! `kind = "http"`: sending a request, and judging what came of it.

mod clients;
mod picking;
mod request;
mod response;

pub(super) use request::{describe, headers};
pub use response::read_up_to;

use super::credentials::{Credentials, Header};
use crate::config::{HttpTool, Tool};
use crate::domain::{Call, CallId, Effect, Object, Outcome, Scrubber};
use crate::template::Values;
use clients::Clients;
use reqwest::header::{HeaderMap, LOCATION};
use reqwest::{Client, Request, Response, StatusCode};
use std::sync::Arc;
use std::time::Duration;
use tokio::time::{Instant, timeout_at};

const MOST_REDIRECTS: usize = 5;

pub(super) struct Http {
    clients: Clients,
    credentials: Arc<Credentials>,
}

#[derive(Clone, Copy)]
struct Attempt<'a> {
    tool: &'a HttpTool,
    values: Values<'a>,
    timeout: Duration,
    /// For a write.
    key: Option<CallId>,
    may_repeat: bool,
}

impl Http {
    pub fn new(credentials: Arc<Credentials>) -> Self {
        Self { clients: Clients::default(), credentials }
    }

    pub async fn send(&self, tool: &HttpTool, values: Values<'_>, call: &Call, settings: &Tool) -> Outcome {
        let key = (call.frozen.effect == Effect::Write).then_some(call.id);
        let attempt =
            Attempt { tool, values, timeout: settings.timeout, key, may_repeat: key.is_none() || settings.idempotent };
        match self.make(attempt).await {
            // A page in answer to a write is the target's own.
            Ok((response, tokens)) => {
                let distrusts_pages = settings.untrusted.is_none() && settings.effect() == Effect::Read;
                response::judge(response, tool, distrusts_pages, tokens).await
            }
            Err(outcome) => outcome,
        }
    }

    /// For a lookup. `None` if the target has no such record.
    pub async fn fetch(
        &self,
        tool: &HttpTool,
        values: Values<'_>,
        timeout: Duration,
    ) -> Result<Option<String>, String> {
        let attempt = Attempt { tool, values, timeout, key: None, may_repeat: true };
        let (response, tokens) = self.make(attempt).await.map_err(Outcome::into_text)?;
        match response.status() {
            StatusCode::NOT_FOUND | StatusCode::GONE => Ok(None),
            status if status.is_success() => Ok(Some(response::text_of(response, tool, tokens).await)),
            status => Err(format!("HTTP {status}")),
        }
    }

    /// For another kind that speaks HTTP, and has filled in its values itself.
    pub async fn send_fixed(&self, tool: &HttpTool, timeout: Duration) -> Result<Response, Outcome> {
        let none = Object::new();
        let attempt = Attempt { tool, values: Values::masked(&none, &none), timeout, key: None, may_repeat: false };
        Ok(self.make(attempt).await?.0)
    }

    /// Returns the answer, and the tokens that it may echo.
    async fn make(&self, attempt: Attempt<'_>) -> Result<(Response, Scrubber), Outcome> {
        let (Attempt { tool, values, timeout, key, .. }, mut tokens) = (attempt, Scrubber::default());
        let (client, deadline) = (self.clients.reaching(tool.hosts.as_ref())?, Instant::now() + timeout);
        let mut header = self.sign_in(tool, None, deadline).await?;
        let mut may_repeat = attempt.may_repeat;
        loop {
            header.iter().for_each(|header| tokens.add_without_scheme(header.value.expose()));
            let request = request::build(&client, tool, values, key, header.as_ref()).map_err(Outcome::Failed)?;
            let response = follow(&client, request, &attempt, deadline).await?;
            if response.status() != StatusCode::UNAUTHORIZED
                || !header.as_ref().is_some_and(|header| header.is_renewable)
            {
                return Ok((response, tokens));
            }
            // Even if this call cannot be sent again, the next needs a new token.
            match self.sign_in(tool, header, deadline).await {
                Ok(renewed) if std::mem::take(&mut may_repeat) => header = renewed,
                _ => return Ok((response, tokens)),
            }
        }
    }

    async fn sign_in(
        &self,
        tool: &HttpTool,
        refused: Option<Header>,
        deadline: Instant,
    ) -> Result<Option<Header>, Outcome> {
        let Some(name) = &tool.credential else { return Ok(None) };
        let header = timeout_at(deadline, self.header_of(Some(name), refused)).await;
        header.unwrap_or(Err(format!("the credential {name} got no token in time"))).map_err(Outcome::Failed)
    }

    /// `refused` is an earlier one that the target did not take.
    pub async fn header_of(
        &self,
        credential: Option<&String>,
        refused: Option<Header>,
    ) -> Result<Option<Header>, String> {
        let Some(name) = credential else { return Ok(None) };
        self.credentials.header(name, &self.client()?, refused).await.map(Some)
    }

    /// For a fixed address.
    pub fn client(&self) -> Result<Client, String> {
        self.clients.reaching(None).map_err(Outcome::into_text)
    }
}

/// Only a GET of an address that the model chose follows redirects, each of which is checked as that address was.
async fn follow(
    client: &Client,
    mut request: Request,
    attempt: &Attempt<'_>,
    deadline: Instant,
) -> Result<Response, Outcome> {
    let follows = attempt.key.is_none() && attempt.tool.method.is_safe();
    for _ in 0..=MOST_REDIRECTS {
        let (method, headers) = (request.method().clone(), request.headers().clone());
        *request.timeout_mut() = Some(deadline.saturating_duration_since(Instant::now()));
        let response = client.execute(request).await.map_err(|error| unanswered(error, attempt.timeout))?;
        let location = response.headers().get(LOCATION).filter(|_| follows && response.status().is_redirection());
        let next = location.and_then(|location| response.url().join(str::from_utf8(location.as_bytes()).ok()?).ok());
        let Some((hosts, next)) = attempt.tool.hosts.as_ref().zip(next) else { return Ok(response) };
        hosts.check(&next).map_err(|cause| Outcome::Failed(format!("a redirect was not followed: {cause}")))?;
        // Any header may be a credential.
        let headers = if next.origin() == response.url().origin() { headers } else { HeaderMap::new() };
        request = Request::new(method, next);
        *request.headers_mut() = headers;
    }
    Err(Outcome::Failed(format!("there were more than {MOST_REDIRECTS} redirects")))
}

fn unanswered(error: reqwest::Error, timeout: Duration) -> Outcome {
    if error.is_connect() || error.is_builder() {
        Outcome::Failed(format!("could not connect: {}", cause_of(error)))
    } else if error.is_timeout() {
        Outcome::Unknown(format!("no answer within {timeout:?}"))
    } else {
        Outcome::Unknown(format!("the connection broke: {}", cause_of(error)))
    }
}

/// The innermost cause, which unlike the outer ones does not hold the address.
pub fn cause_of(error: reqwest::Error) -> String {
    anyhow::Error::from(error.without_url()).root_cause().to_string()
}
