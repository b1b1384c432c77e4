//! `[reviews]`: who decides, where they are asked and for how long.

use super::{ChannelConfig, Config, DEFAULT_REVIEW, values};
use crate::domain::{Address, Requester};
use crate::template::Template;
use serde::Deserialize;
use std::num::NonZeroUsize;
use std::time::Duration;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Review {
    /// People and groups.
    pub reviewers: Vec<String>,
    #[serde(default)]
    pub notify: Vec<Notify>,
    #[serde(default = "one_day", deserialize_with = "values::duration")]
    pub timeout: Duration,
    #[serde(default = "one_person")]
    pub quorum: NonZeroUsize,
    #[serde(default)]
    pub message: Template,
}

fn one_day() -> Duration {
    Duration::from_secs(24 * 60 * 60)
}

fn one_person() -> NonZeroUsize {
    NonZeroUsize::MIN
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Notify {
    pub channel: String,
    /// Without it, each reviewer is written to directly.
    pub to: Option<String>,
}

impl Config {
    pub fn default_review(&self) -> Option<&str> {
        self.reviews.contains_key(DEFAULT_REVIEW).then_some(DEFAULT_REVIEW)
    }

    pub fn is_reviewer(&self, review: &str, person: &str) -> bool {
        self.reviews.get(review).is_some_and(|review| self.names_include(&review.reviewers, person))
    }

    /// Whether a review has its quorum of people without the requester.
    pub fn can_be_decided(&self, review: &str, requester: &Requester) -> bool {
        self.reviews.get(review).is_some_and(|review| {
            let others = self.people_named(&review.reviewers).filter(|person| !self.is_requester(person, requester));
            others.count() >= review.quorum.get()
        })
    }

    /// Where a review's cards go. Nobody is asked about their own request.
    pub fn recipients_for(&self, review: &str, requester: &Requester) -> Vec<Address> {
        let Some(review) = self.reviews.get(review) else { return Vec::new() };
        let is_own =
            |address: &Address| address.person.as_ref().is_some_and(|person| self.is_requester(person, requester));
        review
            .notify
            .iter()
            .flat_map(|notify| self.recipients(review, notify))
            .filter(|address| !is_own(address))
            .collect()
    }

    /// Where one `notify` entry sends its cards.
    pub(super) fn recipients(&self, review: &Review, notify: &Notify) -> Vec<Address> {
        let own_addresses = |person| self.address_of(person, &notify.channel);
        let reviewers = self.people_named(&review.reviewers).filter_map(own_addresses);
        let Some(to) = &notify.to else { return reviewers.collect() };
        let reviewer_there = reviewers.into_iter().find(|address| address.to.eq_ignore_ascii_case(to));
        vec![reviewer_there.unwrap_or(Address {
            channel: notify.channel.clone(),
            to: to.clone(),
            ..Address::default()
        })]
    }

    /// How a channel that carries cards reaches a person, if it does.
    pub fn address_of(&self, person: &str, channel: &str) -> Option<Address> {
        let found = self.people.get(person)?;
        let to = match self.channels.get(channel)? {
            ChannelConfig::Slack(_) => found.slack.as_deref()?.rsplit('/').next()?,
            ChannelConfig::Email(_) => found.email.as_deref()?,
            ChannelConfig::Telegram(_) | ChannelConfig::Web(_) => return None,
        };
        Some(Address { channel: channel.into(), to: to.into(), person: Some(person.into()), ..Address::default() })
    }
}
