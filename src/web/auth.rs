//! Who is calling. A handler's extractor says who may.

use super::Web;
use super::guards::text_of;
use super::problem::Problem;
use crate::config::Config;
use crate::domain::{Secret, sha256};
use crate::store::{Purpose, Visibility};
use crate::views::Viewer;
use axum::extract::FromRequestParts;
use axum::http::header::{COOKIE, SET_COOKIE};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, StatusCode};
use cookie::{Cookie, SameSite};
use std::collections::HashMap;
use std::time::Duration;

pub(super) const SESSION_COOKIE: &str = "countersign_session";

/// The holder of a bearer token.
#[derive(Clone)]
pub(super) enum Caller {
    Client(String),
    Person(String),
}

impl Caller {
    /// No review or role can name a client's, so whatever is for people alone is refused to it.
    pub fn name(&self) -> String {
        match self {
            Self::Client(name) => format!("client:{name}"),
            Self::Person(name) => name.clone(),
        }
    }

    pub fn viewer<'w>(&self, web: &'w Web) -> Viewer<'w> {
        Viewer { is_client: matches!(self, Self::Client(_)), ..Viewer::of(&web.gate) }
    }

    pub fn visibility(&self, web: &Web) -> Visibility {
        match self {
            Self::Client(_) => Visibility::Source(self.name()),
            Self::Person(name) => web.gate.visibility_for(name),
        }
    }
}

/// By the hash of their token, so that the time a look-up takes says nothing about any token.
pub(super) struct Callers(HashMap<String, Caller>);

impl Callers {
    pub fn new(config: &Config) -> Self {
        let clients = config.clients.iter().map(|(name, client)| (client.token.hash(), Caller::Client(name.clone())));
        let people = config
            .people
            .iter()
            .filter_map(|(name, person)| Some((person.token.as_ref()?.hash(), Caller::Person(name.clone()))));
        Self(clients.chain(people).collect())
    }
}

impl FromRequestParts<Web> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, web: &Web) -> Result<Self, Problem> {
        let credentials = text_of(&parts.headers, "authorization").and_then(|value| value.split_once(' '));
        let token =
            credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.trim());
        token.and_then(|token| web.callers.0.get(&sha256(token)).cloned()).ok_or_else(|| {
            Problem::new(
                StatusCode::UNAUTHORIZED,
                "Send `Authorization: Bearer` with the token of a client or a person.",
            )
        })
    }
}

/// A person who is signed in to the dashboard.
pub(super) struct SignedIn(pub String);

impl SignedIn {
    pub async fn from_cookie(web: &Web, headers: &HeaderMap) -> Result<Self, Problem> {
        let grant = match cookie_value(headers, SESSION_COOKIE) {
            Some(session) => web.gate.grant(&session, Purpose::Session).await?,
            None => None,
        };
        grant.map(|grant| Self(grant.person)).ok_or_else(|| {
            let advice = "Sign in first. For a sign-in link, run `countersign login` with your name, or ask whoever runs this server.";
            Problem::new(StatusCode::UNAUTHORIZED, advice)
        })
    }
}

impl FromRequestParts<Web> for SignedIn {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, web: &Web) -> Result<Self, Problem> {
        Self::from_cookie(web, &parts.headers).await
    }
}

pub(super) fn cookie_value(headers: &HeaderMap, name: &str) -> Option<Secret> {
    let lines = headers.get_all(COOKIE).into_iter().filter_map(|line| line.to_str().ok());
    let cookie = lines.flat_map(Cookie::split_parse).flatten().find(|cookie| cookie.name() == name)?;
    Some(Secret::new(cookie.value())).filter(|value| !value.expose().is_empty())
}

pub(super) fn set_cookie(web: &Web, name: &str, value: &Secret, lifetime: Duration) -> [(HeaderName, String); 1] {
    let cookie = Cookie::build((name, value.expose()))
        .path("/")
        .http_only(true)
        .same_site(SameSite::Lax)
        .secure(web.gate.config.server.link("").starts_with("https://"))
        .max_age(lifetime.try_into().unwrap_or_default());
    [(SET_COOKIE, cookie.to_string())]
}
