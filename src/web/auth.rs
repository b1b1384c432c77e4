//! Who is calling, and in which language they read.

use super::Web;
use super::access::Right;
use super::guards::text_of;
use super::problem::Problem;
use crate::config::{Config, Person};
use crate::domain::{Secret, sha256};
use crate::store::{Purpose, Visibility};
use crate::template::Wording;
use crate::views::Viewer;
use anyhow::Context;
use axum::extract::FromRequestParts;
use axum::http::header::{COOKIE, SET_COOKIE};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, StatusCode};
use cookie::{Cookie, SameSite};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

pub(super) const SESSION_COOKIE: &str = "session";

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
            Self::Client(_) => Visibility { source: Some(self.name()), ..Visibility::ALL },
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

    pub fn find(&self, headers: &HeaderMap) -> Result<Caller, Problem> {
        let advice = "Send `Authorization: Bearer` with the token of a client or a person.";
        let caller = credentials(headers, "bearer").and_then(|token| self.0.get(&sha256(token)));
        caller.cloned().ok_or_else(|| Problem::new(StatusCode::UNAUTHORIZED, advice))
    }
}

/// What follows this scheme in `Authorization`.
pub(super) fn credentials<'h>(headers: &'h HeaderMap, scheme: &str) -> Option<&'h str> {
    let (given, credentials) = text_of(headers, "authorization")?.split_once(' ')?;
    given.eq_ignore_ascii_case(scheme).then(|| credentials.trim())
}

/// A person who is signed in to the dashboard.
#[derive(Clone)]
pub(super) struct Staff {
    pub name: String,
    pub wording: Arc<Wording>,
    pub web: Web,
}

impl Staff {
    pub async fn from_cookie(web: &Web, headers: &HeaderMap) -> Result<Self, Problem> {
        let grant = match cookie_value(web, headers, SESSION_COOKIE) {
            Some(session) => web.gate.grant(&session, Purpose::Session).await?,
            None => None,
        };
        let unknown =
            || Problem::new(StatusCode::UNAUTHORIZED, wording_for(web, headers, None).phrase("sign_in_first", &[]));
        let name = grant.ok_or_else(unknown)?.person;
        Ok(Self { wording: wording_for(web, headers, Some(&name)), name, web: web.clone() })
    }

    pub fn person(&self) -> &Person {
        &self.web.gate.config.people[&self.name]
    }

    pub fn has(&self, right: Right) -> bool {
        right.is_held_by(self.person())
    }

    pub fn visibility(&self) -> Visibility {
        self.web.gate.visibility_for(&self.name)
    }

    pub fn say(&self, phrase: &str) -> String {
        self.wording.phrase(phrase, &[])
    }

    /// The same for what does not exist and what is not theirs.
    pub fn not_found(&self) -> Problem {
        Problem::not_found(self.say("not_yours"))
    }
}

macro_rules! found_by_access {
    ($($caller:ty),*) => {$(
        impl FromRequestParts<Web> for $caller {
            type Rejection = Problem;

            async fn from_request_parts(parts: &mut Parts, _: &Web) -> Result<Self, Problem> {
                Ok(parts.extensions.get().cloned().context("this route does not ask who is calling")?)
            }
        }
    )*};
}

found_by_access!(Caller, Staff);

/// The first of the browser's languages that there are phrases in.
pub(super) fn wanted_by_browser<'c>(config: &'c Config, headers: &HeaderMap) -> Option<&'c Arc<Wording>> {
    let mut tags = text_of(headers, "accept-language")?.split(',').filter_map(|entry| entry.split(';').next());
    tags.find_map(|tag| config.translation(tag.trim()))
}

pub(super) fn wording_for(web: &Web, headers: &HeaderMap, person: Option<&str>) -> Arc<Wording> {
    let config = &web.gate.config;
    let chosen = person.and_then(|person| config.chosen_wording(person));
    chosen.or_else(|| wanted_by_browser(config, headers)).unwrap_or(&config.wording).clone()
}

/// With the prefix, a neighbouring subdomain cannot plant one.
fn cookie_name(web: &Web, name: &str) -> String {
    format!("{}countersign_{name}", if web.gate.config.server.is_secure() { "__Host-" } else { "" })
}

pub(super) fn cookie_value(web: &Web, headers: &HeaderMap, name: &str) -> Option<Secret> {
    let (lines, name) =
        (headers.get_all(COOKIE).into_iter().filter_map(|line| line.to_str().ok()), cookie_name(web, name));
    let cookie = lines.flat_map(Cookie::split_parse).flatten().find(|cookie| cookie.name() == name)?;
    Some(Secret::new(cookie.value())).filter(|value| !value.expose().is_empty())
}

pub(super) fn set_cookie(web: &Web, name: &str, value: &str, lifetime: Duration) -> (HeaderName, String) {
    let cookie = Cookie::build((cookie_name(web, name), value))
        .path("/")
        .http_only(true)
        .same_site(SameSite::Lax)
        .secure(web.gate.config.server.is_secure())
        .max_age(lifetime.try_into().unwrap_or_default());
    (SET_COOKIE, cookie.to_string())
}
