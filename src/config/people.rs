//! `[people]` and `[clients]`.

use super::channel::email;
use super::{Config, Notify, Role, values};
use crate::domain::{Period, Requester, Secret};
use indexmap::IndexMap;
use jiff::Timestamp;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Person {
    pub email: Option<String>,

    pub groups: Vec<String>,
    #[serde(deserialize_with = "values::optional_secret")]
    pub token: Option<Secret>,
    /// Their `sub` at the OpenID provider.
    #[serde(deserialize_with = "values::optional_word")]
    pub oidc: Option<String>,
    pub role: Role,
    /// The only agents that their role holds for.
    pub agents: Option<Vec<String>>,
    /// A reviewer may read the conversations behind their reviews.
    pub transcripts: bool,
    pub language: Option<String>,
    pub away: Option<Away>,
    /// Every other key names a service, such as `slack`. A misspelt one is reported once the config is validated.
    #[serde(flatten, deserialize_with = "accounts")]
    pub accounts: IndexMap<String, String>,
}

/// Whatever is neither a string nor a number counts as empty, which no service accepts.
fn accounts<'de, D: Deserializer<'de>>(deserializer: D) -> Result<IndexMap<String, String>, D::Error> {
    let account = |(key, value): (String, toml::Value)| (key, values::word(value).unwrap_or_default());
    Ok(IndexMap::<_, _>::deserialize(deserializer)?.into_iter().map(account).collect())
}

impl Person {
    pub(super) const KEYS: [&str; 8] = ["groups", "token", "oidc", "role", "agents", "transcripts", "language", "away"];

    /// `key` is that of a kind of channel.
    pub fn account(&self, key: &str) -> Option<&str> {
        if key == email::KEY { self.email.as_deref() } else { self.accounts.get(key).map(String::as_str) }
    }
    pub fn has_email(&self, email: &str) -> bool {
        self.email.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(email))
    }
}

/// A time in which someone is not asked to review.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Away {
    #[serde(default, deserialize_with = "first_moment")]
    from: Option<Timestamp>,
    #[serde(default, deserialize_with = "last_moment")]
    until: Option<Timestamp>,
    /// Votes in their place meanwhile.
    pub stand_in: Option<String>,
}

impl Away {
    pub fn period(&self) -> Period {
        Period::between(self.from, self.until)
    }
}

fn first_moment<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Timestamp>, D::Error> {
    Period::start_of(&values::time_text(deserializer)?).map(Some).map_err(Error::custom)
}

fn last_moment<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Timestamp>, D::Error> {
    Period::end_of(&values::time_text(deserializer)?).map(Some).map_err(Error::custom)
}

/// A program that sends messages. It cannot decide.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Client {
    pub token: Secret,
    pub agents: Vec<String>,
    /// Where the result of each of its runs goes.
    #[serde(default)]
    pub report_to: Vec<Notify>,
}

impl Config {
    /// Whether `names`, a list of people and groups, includes `person`.
    pub fn names_include(&self, names: &[String], person: &str) -> bool {
        self.people
            .get(person)
            .is_some_and(|found| names.iter().any(|name| name == person || found.groups.contains(name)))
    }

    pub fn people_named<'a>(&'a self, names: &'a [String]) -> impl Iterator<Item = &'a str> {
        self.people.keys().map(String::as_str).filter(|person| self.names_include(names, person))
    }

    pub fn find_person(&self, matches: impl Fn(&Person) -> bool) -> Option<&str> {
        self.people.iter().find(|(_, person)| matches(person)).map(|(name, _)| name.as_str())
    }

    pub fn person_with(&self, key: &str, account: &str) -> Option<&str> {
        self.find_person(|person| person.account(key) == Some(account))
    }

    pub fn away_at(&self, person: &str, moment: Timestamp) -> Option<&Away> {
        self.people.get(person)?.away.as_ref().filter(|away| away.period().contains(moment))
    }

    pub fn stand_in_for(&self, person: &str, moment: Timestamp) -> Option<&str> {
        self.away_at(person, moment)?.stand_in.as_deref()
    }

    /// Whether `person` is the one who is `named`, or stands in for them.
    pub fn acts_as(&self, person: &str, named: &str, moment: Timestamp) -> bool {
        named == person || self.stand_in_for(named, moment) == Some(person)
    }

    /// Errs toward yes: a client that vouches for a reviewer's name or email is taken to mean that reviewer.
    pub fn is_requester(&self, person: &str, requester: &Requester) -> bool {
        let (Some(found), Some(id)) = (self.people.get(person), &requester.external_id) else {
            return requester.person.as_deref() == Some(person);
        };
        let known_as = [Some(person), found.email.as_deref(), found.account("slack")];
        requester.person.as_deref() == Some(person)
            || known_as
                .into_iter()
                .flatten()
                .any(|known| [id].into_iter().chain(&requester.customer).any(|id| known.eq_ignore_ascii_case(id)))
            || found.account(&requester.channel) == Some(id)
    }
}
