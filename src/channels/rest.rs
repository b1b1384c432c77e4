//! Calling a service's JSON API, and saying what went wrong in words that name the fix.

use super::Link;
use crate::domain::text::shortened;
use crate::domain::{Secret, SendError};
use crate::gate::Gate;
use crate::tools::{cause_of, read_up_to};
use reqwest::header::{AUTHORIZATION, RETRY_AFTER, USER_AGENT};
use reqwest::{Method, RequestBuilder, StatusCode};
use serde_json::Value;
use std::time::Duration;
use url::Url;

const PATIENCE: Duration = Duration::from_secs(20);
const LARGEST_ANSWER: usize = 5 << 20;

/// What does not vary between two channels of a kind.
pub(super) struct Vendor {
    pub name: &'static str,
    pub usual_url: &'static str,
    /// What to do about a status with this body.
    pub advice: fn(StatusCode, &Value) -> &'static str,
}

pub(super) enum SignIn {
    Nobody,
    /// The whole of `Authorization`.
    Fixed(Secret),
    Credential(String),
}

pub(super) struct Rest {
    vendor: Vendor,
    base: String,
    sign_in: SignIn,
    gate: Gate,
    user_agent: Option<&'static str>,
}

struct Answered {
    status: StatusCode,
    body: Value,
    /// In seconds.
    wait: Option<f64>,
}

impl Rest {
    pub fn new(link: &Link, vendor: Vendor, url: Option<&Url>, sign_in: SignIn) -> Self {
        let base = url.map_or(vendor.usual_url, Url::as_str).trim_end_matches('/').into();
        Self { vendor, base, sign_in, gate: link.gate.clone(), user_agent: None }
    }

    pub fn known_as(self, user_agent: &'static str) -> Self {
        Self { user_agent: Some(user_agent), ..self }
    }

    pub async fn get(&self, path: &str) -> Result<Value, SendError> {
        self.call(Method::GET, path, |request| request).await
    }

    pub async fn send(&self, method: Method, path: &str, body: &Value) -> Result<Value, SendError> {
        self.call(method, path, |request| request.json(body)).await
    }

    /// An answer that is no JSON counts as `null`.
    pub async fn call(
        &self,
        method: Method,
        path: &str,
        complete: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Value, SendError> {
        let answered = self.exchange(method, path, complete).await?;
        if answered.status.is_success() { Ok(answered.body) } else { Err(self.explained(answered)) }
    }

    /// Returns `false` if someone has deleted the message.
    pub async fn edit(&self, method: Method, path: &str, body: &Value) -> Result<bool, SendError> {
        match self.exchange(method, path, |request| request.json(body)).await? {
            Answered { status, .. } if status.is_success() || status == StatusCode::NOT_FOUND => {
                Ok(status.is_success())
            }
            refusal => Err(self.explained(refusal)),
        }
    }

    async fn exchange(
        &self,
        method: Method,
        path: &str,
        complete: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Answered, SendError> {
        let (client, mut refused) = (self.gate.tools.http_client().map_err(SendError::temporary)?, None);
        loop {
            let mut request = client.request(method.clone(), format!("{}{path}", self.base)).timeout(PATIENCE);
            let may_renew = refused.is_none() && matches!(self.sign_in, SignIn::Credential(_));
            let authorization = self.authorization(refused).await?;
            for (name, value) in
                [(AUTHORIZATION, authorization.as_ref().map(Secret::expose)), (USER_AGENT, self.user_agent)]
            {
                request = value.into_iter().fold(request, |request, value| request.header(&name, value));
            }
            let response = complete(request).send().await.map_err(|error| SendError {
                may_have_arrived: !error.is_connect() && !error.is_builder(),
                ..SendError::temporary(format!("Cannot reach {}: {}", self.vendor.name, cause_of(error)))
            })?;
            let status = response.status();
            let wait = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
            let body = serde_json::from_slice(&read_up_to(response, LARGEST_ANSWER).await.0).unwrap_or_default();
            if status != StatusCode::UNAUTHORIZED || !may_renew {
                return Ok(Answered { status, body, wait });
            }
            refused = authorization;
        }
    }

    pub async fn authorization(&self, refused: Option<Secret>) -> Result<Option<Secret>, SendError> {
        match &self.sign_in {
            SignIn::Nobody => Ok(None),
            SignIn::Fixed(header) => Ok(Some(header.clone())),
            SignIn::Credential(name) => token_of(&self.gate, name, refused).await.map(Some),
        }
    }

    fn explained(&self, Answered { status, body: answer, wait }: Answered) -> SendError {
        let Vendor { name, advice, .. } = self.vendor;
        let said = [&answer["error"]["message"], &answer["message"]].into_iter().find_map(Value::as_str);
        let said = said.map(|said| format!(" ({})", shortened(said, 300))).unwrap_or_default();
        let advice = advice(status, &answer);
        let cause = format!("{name} answered HTTP {}{said}. {advice}", status.as_u16());
        // What the operator can put right is tried again.
        let is_about_message = status.is_client_error() && advice.is_empty() && ![408, 429].contains(&status.as_u16());
        SendError {
            cause: cause.trim_end().into(),
            is_final: is_about_message,
            may_have_arrived: status.is_server_error(),
            retry_after: answer["retry_after"]
                .as_f64()
                .or(wait)
                .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()),
        }
    }

    /// A field that the service always sends with a success.
    pub fn field(&self, value: &Value) -> Result<String, SendError> {
        value
            .as_str()
            .map(Into::into)
            .ok_or_else(|| SendError::unanswered(format!("{} did not answer as its API says.", self.vendor.name)))
    }
}

/// `Bearer …`
pub(super) async fn token_of(gate: &Gate, credential: &String, refused: Option<Secret>) -> Result<Secret, SendError> {
    let token = gate.tools.authorization(credential, refused).await;
    token.map_err(|cause| {
        SendError::temporary(format!("Cannot sign in, because {cause} Check [credentials.{credential}]."))
    })
}
