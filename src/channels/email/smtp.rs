//! Handing an email to an SMTP server, after signing in with a password or by XOAUTH2.

use crate::channels::rest::token_of;
use crate::config::channel::email::Smtp as Settings;
use crate::domain::{Secret, SendError};
use crate::gate::Gate;
use anyhow::Result;
use lettre::transport::smtp::authentication::{Credentials, Mechanism};
use lettre::transport::smtp::{self, AsyncSmtpTransportBuilder};
use lettre::{AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor};
use percent_encoding::percent_decode_str;
use std::time::Duration;
use tokio::sync::Mutex;
use url::{Host, Url};

const PATIENCE: Duration = Duration::from_secs(20);
const SIGN_IN_REFUSED: [u16; 3] = [530, 534, 535];

type Transport = AsyncSmtpTransport<Tokio1Executor>;

pub(super) struct Smtp {
    gate: Gate,
    builder: AsyncSmtpTransportBuilder,
    /// The credential and the user, for XOAUTH2.
    oauth: Option<(String, String)>,
    session: Mutex<Session>,
}

/// A transport keeps its connections open, and signs in with one token.
#[derive(Default)]
struct Session {
    transport: Option<Transport>,
    token: Secret,
    is_refused: bool,
}

impl Smtp {
    pub fn new(gate: Gate, settings: &Settings) -> Result<Self> {
        let url = with_tls_for_secrets(settings.smtp_url.expose().parse()?, settings.credential.is_some());
        let user = match url.username() {
            "" => settings.from.email.to_string(),
            user => percent_decode_str(user).decode_utf8()?.into(),
        };
        let builder = Transport::from_url(url.as_str())?.timeout(Some(PATIENCE));
        Ok(Self {
            gate,
            builder,
            oauth: settings.credential.clone().map(|credential| (credential, user)),
            session: Mutex::default(),
        })
    }

    async fn transport(&self) -> Result<Transport, SendError> {
        let (mut session, mut builder) = (self.session.lock().await, self.builder.clone());
        if let Some((credential, user)) = &self.oauth {
            let token = token_of(&self.gate, credential, session.is_refused.then(|| session.token.clone())).await?;
            let bare = token.expose().trim_start_matches("Bearer ").to_owned();
            builder =
                builder.credentials(Credentials::new(user.clone(), bare)).authentication(vec![Mechanism::Xoauth2]);
            if token.expose() != session.token.expose() {
                *session = Session { token, ..Session::default() };
            }
        }
        Ok(session.transport.get_or_insert_with(|| builder.build()).clone())
    }

    pub async fn connect(&self) -> Result<(), SendError> {
        let connected = self.judged(self.transport().await?.test_connection().await).await;
        connected.map_err(|error| SendError { may_have_arrived: false, ..error })
    }

    pub async fn send(&self, email: Message) -> Result<(), SendError> {
        self.judged(self.transport().await?.send(email).await).await
    }

    async fn judged<T>(&self, outcome: Result<T, smtp::Error>) -> Result<(), SendError> {
        let Err(error) = outcome else { return Ok(()) };
        Err(match error.status().map(u16::from) {
            Some(code) if SIGN_IN_REFUSED.contains(&code) => {
                self.session.lock().await.is_refused = true;
                let what = if self.oauth.is_some() {
                    "that the credential may send as this user"
                } else {
                    "the user and password in `smtp_url`"
                };
                SendError::temporary(format!("The mail server refused the sign-in. Check {what}. ({error})"))
            }
            Some(_) if error.is_permanent() => {
                SendError::refused(format!("The mail server refused the email: {error}"))
            }
            Some(_) => SendError::temporary(format!("The mail server put the email off: {error}")),
            None if error.is_client() => {
                SendError::temporary(format!("The mail server cannot take this email: {error}"))
            }
            None => SendError::unanswered(format!("Cannot reach the mail server. Check `smtp_url`. ({error})")),
        })
    }
}

/// No password or token crosses the network in the clear because `?tls=required` was forgotten.
fn with_tls_for_secrets(mut url: Url, has_token: bool) -> Url {
    let is_local = match url.host().map(|host| Host::parse(&host.to_string())) {
        Some(Ok(Host::Ipv4(ip))) => ip.is_loopback(),
        Some(Ok(Host::Ipv6(ip))) => ip.is_loopback(),
        _ => url.host_str() == Some("localhost"),
    };
    if url.scheme() == "smtp" && (has_token || url.password().is_some()) && !is_local {
        url.set_query(Some("tls=required"));
    }
    url
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_for_another_host_needs_tls() {
        let query =
            |url: &str| with_tls_for_secrets(url.parse().unwrap(), url.contains("oauth")).query().map(str::to_owned);
        assert_eq!(query("smtp://bot:pw@mail.example.com:587").as_deref(), Some("tls=required"));
        assert_eq!(query("smtp://oauth.example.com:587").as_deref(), Some("tls=required"));
        assert_eq!(query("smtp://bot:pw@127.0.0.1:1025"), None);
        assert_eq!(query("smtp://bot:pw@mail.example.com?tls=opportunistic").as_deref(), Some("tls=required"));
        assert_eq!(query("smtps://bot:pw@mail.example.com"), None);
    }
}
