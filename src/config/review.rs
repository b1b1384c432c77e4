//! `[reviews]`: who decides, where they are asked and for how long.

use super::{Config, values};
use crate::domain::{Address, REQUESTER};
use crate::template::Template;
use serde::Deserialize;
use std::num::NonZeroUsize;
use std::time::Duration;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Review {
    /// People, groups and `requester`.
    pub reviewers: Vec<String>,
    #[serde(default)]
    pub notify: Vec<Notify>,
    #[serde(default = "values::one_day", deserialize_with = "values::duration")]
    pub timeout: Duration,
    #[serde(default = "one_person")]
    pub quorum: NonZeroUsize,
    #[serde(default)]
    pub message: Template,
    #[serde(default, deserialize_with = "values::optional_duration")]
    pub remind_every: Option<Duration>,
    /// A name under `[hours]`. Only those then count toward the time-out, reminders and escalation.
    pub hours: Option<String>,
    pub escalate: Option<Escalation>,
    /// The link in an email is not enough to see or decide a request.
    #[serde(default)]
    pub require_login: bool,
    /// The user is told a reviewer's reason for a rejection.
    #[serde(default)]
    pub share_reason: bool,
    #[serde(default = "values::yes")]
    pub allow_edits: bool,
    /// The fields that a card hides anywhere but at a reviewer's own address.
    #[serde(default)]
    pub mask: Vec<String>,
}

fn one_person() -> NonZeroUsize {
    NonZeroUsize::MIN
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Notify {
    pub channel: String,
    /// Without it, each reviewer is written to directly.
    #[serde(default, deserialize_with = "values::optional_word")]
    pub to: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Escalation {
    #[serde(deserialize_with = "values::duration")]
    pub after: Duration,
    /// People and groups, who join the reviewers.
    pub to: Vec<String>,
}

impl Review {
    pub fn names_requester(&self) -> bool {
        self.reviewers.iter().any(|name| name == REQUESTER)
    }

    pub fn escalates_to(&self) -> &[String] {
        self.escalate.as_ref().map_or(&[], |escalation| &escalation.to)
    }
}

impl Config {
    /// The people whom a review names, from the start or by escalation.
    pub fn people_of<'a>(&'a self, review: &'a Review) -> impl Iterator<Item = &'a str> {
        let is_named = |person: &&str| {
            self.names_include(&review.reviewers, person) || self.names_include(review.escalates_to(), person)
        };
        self.people.keys().map(String::as_str).filter(is_named)
    }

    pub fn requires_login(&self, reviews: &[String]) -> bool {
        reviews.iter().filter_map(|name| self.reviews.get(name)).any(|review| review.require_login)
    }

    /// Where `notify` leads, with each entry that has no `to` standing for these people.
    pub fn addresses(&self, notify: &[Notify], people: &[&str]) -> Vec<Address> {
        Address::each_place_once(notify.iter().flat_map(|Notify { channel, to }| match to {
            Some(to) => vec![Address { channel: channel.clone(), to: to.clone(), ..Address::default() }],
            None => people.iter().filter_map(|person| self.address_of(person, channel)).collect(),
        }))
    }

    /// Where `report_to` leads. A callback needs no `to`.
    pub fn report_addresses(&self, report_to: &[Notify]) -> Vec<Address> {
        Address::each_place_once(report_to.iter().map(|Notify { channel, to }| Address {
            channel: channel.clone(),
            to: to.clone().unwrap_or("its callback".into()),
            ..Address::default()
        }))
    }

    /// How a channel that carries cards reaches a person, if it does.
    pub fn address_of(&self, person: &str, channel: &str) -> Option<Address> {
        let config = self.channels.get(channel)?;
        let to = config.settings().own_place(self.people.get(person)?.account(config.addressing()?.key)?);
        Some(Address { channel: channel.into(), to: to.into(), person: Some(person.into()), ..Address::default() })
    }
}
