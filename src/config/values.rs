//! Kinds of value that several sections share.

use crate::domain::Secret;
use jiff::{Span, SpanRelativeTo};
use serde::de::{Deserialize, Deserializer, Error};
use std::net::SocketAddr;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;
use url::{Host, Url};

const LONGEST_DURATION: Duration = Duration::from_secs(366 * 24 * 60 * 60);

#[derive(Clone, Debug)]
pub enum Database {
    Sqlite(PathBuf),
    Postgres(Secret),
}

impl Default for Database {
    fn default() -> Self {
        Self::Sqlite(PathBuf::new())
    }
}

impl Database {
    pub(super) fn parse(url: &str, folder: &Path) -> Result<Self, String> {
        match url.split_once("://") {
            Some(("postgres" | "postgresql", _)) => Ok(Self::Postgres(Secret::new(url))),
            Some(("sqlite", path)) if path.is_empty() || path.contains('?') || path.contains(":memory:") => {
                Err("after `sqlite://` comes the path of a file and nothing else.".into())
            }
            Some(("sqlite", path)) => Ok(Self::Sqlite(real_path(&folder.join(path)))),
            _ => {
                Err("a database is written as \"sqlite://data/name.db\" or \"postgres://user:password@host/name\"."
                    .into())
            }
        }
    }
}

/// A sum of money.
#[derive(Clone, Copy, Debug, serde::Deserialize)]
#[serde(try_from = "f64")]
pub struct Amount(pub f64);

impl TryFrom<f64> for Amount {
    type Error = &'static str;

    fn try_from(amount: f64) -> Result<Self, Self::Error> {
        (0.0..=1e6).contains(&amount).then_some(Self(amount)).ok_or("this must be from 0 to 1,000,000.")
    }
}

/// Reads a number as its digits, so that the error for `timeout = 30` can be ours and an id needs no quotes.
#[derive(Clone, Debug, serde::Deserialize)]
#[serde(untagged, expecting = "expected a string or a whole number")]
pub(super) enum Word {
    Text(String),
    Number(i64),
}

impl From<Word> for String {
    fn from(word: Word) -> Self {
        match word {
            Word::Text(text) => text,
            Word::Number(number) => number.to_string(),
        }
    }
}

pub(super) fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let text = String::from(Word::deserialize(deserializer)?);
    let span =
        text.to_lowercase().parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    let duration = span.ok().and_then(|signed| Duration::try_from(signed).ok());
    duration.filter(|duration| !duration.is_zero() && *duration <= LONGEST_DURATION).ok_or_else(|| {
        Error::custom(format!(
            "`{text}` is not a duration of up to a year. Write it like \"30s\", \"15m\", \"4h\" or \"2d\"."
        ))
    })
}

pub(super) fn optional_duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    duration(deserializer).map(Some)
}

pub(super) fn yes() -> bool {
    true
}

pub(super) fn five_minutes() -> Duration {
    Duration::from_secs(5 * 60)
}

pub(super) fn one_day() -> Duration {
    Duration::from_secs(24 * 60 * 60)
}

/// A day or a moment, with or without quotes.
pub(super) fn time_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Ok(match toml::Value::deserialize(deserializer)? {
        toml::Value::String(text) => text,
        other => other.to_string(),
    })
}

/// The file that `path` leads to, so that two ways of writing it are equal even before it exists.
fn real_path(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut real, component| {
        match component {
            Component::ParentDir => drop(real.pop()),
            other => real.push(other),
        }
        real.canonicalize().unwrap_or(real)
    })
}

pub(super) fn socket_address<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SocketAddr, D::Error> {
    let text = String::from(Word::deserialize(deserializer)?);
    text.replacen("localhost", "127.0.0.1", 1)
        .parse()
        .map_err(|_| Error::custom(format!("`{text}` is not an address and a port. Write it like \"127.0.0.1:8080\".")))
}

/// The same for every way of writing one host.
pub(super) fn host_name(host: &str) -> String {
    match Host::parse(host) {
        Ok(Host::Ipv4(ip)) if ip.is_loopback() => "localhost".into(),
        Ok(Host::Ipv6(ip)) if ip.is_loopback() => "localhost".into(),
        parsed => parsed.map_or(host.to_lowercase(), |host| host.to_string()).trim_end_matches('.').into(),
    }
}

pub(super) fn web_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| "this is not a web address. Write it like \"https://example.com\".".into())
}

pub(super) fn required_web_url<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Url, D::Error> {
    web_url(&String::deserialize(deserializer)?).map_err(Error::custom)
}

pub(super) fn optional_web_url<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Url>, D::Error> {
    required_web_url(deserializer).map(Some)
}

pub(super) fn word<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Ok(Word::deserialize(deserializer)?.into())
}

pub(super) fn optional_word<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    word(deserializer).map(Some)
}

/// `token = "${TOKEN:-}"` means that there is no token, never that the token is empty.
pub(super) fn optional_secret<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Secret>, D::Error> {
    Ok(Some(Secret::deserialize(deserializer)?).filter(|secret| !secret.expose().is_empty()))
}
