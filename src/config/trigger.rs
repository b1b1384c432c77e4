//! `[triggers]`: what starts a run without a person or a client.

use super::review::Notify;
use super::{hours, values};
use crate::domain::Secret;
use crate::template::{Expression, Shape, Template};
use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Seconds};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use std::time::Duration;

/// The keys of [`Trigger`]. Any other key of its table belongs to its kind.
pub(super) const TRIGGER_KEYS: &[&str] = &["agent", "text", "input", "session", "user", "context", "report_to"];

#[derive(Debug, Deserialize)]
pub struct Trigger {
    pub kind: TriggerKind,
    pub agent: String,
    /// What the model reads.
    pub text: Option<Template>,
    /// `$input`. Without it, a webhook's is its body.
    pub input: Option<Shape>,
    /// Without it, each run is a conversation of its own.
    pub session: Option<Template>,
    pub user: Option<Template>,
    pub context: Option<Shape>,
    #[serde(default)]
    pub report_to: Vec<Notify>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TriggerKind {
    Webhook(Webhook),
    Schedule(Box<Schedule>),
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Webhook {
    pub secret: Secret,
    #[serde(default)]
    pub signature: Signature,
    /// Where an `hmac` signature is.
    pub header: Option<String>,
    /// Other events are acknowledged and dropped.
    pub when: Option<Expression>,
    /// Events with the same one are one event.
    pub id: Option<Template>,
    /// The sender is answered with the run once that has ended or waits, and not at once.
    #[serde(default)]
    pub wait: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Signature {
    /// Standard Webhooks.
    #[default]
    Standard,
    Stripe,
    /// HMAC-SHA256 of the body alone.
    Hmac,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Schedule {
    #[serde(deserialize_with = "cron")]
    cron: Cron,
    #[serde(deserialize_with = "hours::zone")]
    zone: TimeZone,
    /// How late it may still fire, if no server was running at its time.
    #[serde(default = "one_hour", deserialize_with = "values::duration")]
    pub catch_up: Duration,
}

fn one_hour() -> Duration {
    Duration::from_secs(60 * 60)
}

fn cron<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Cron, D::Error> {
    let text = String::deserialize(deserializer)?;
    // A list of hours fires once on the night when the clocks go back, as a single hour does.
    let parser = CronParser::builder().seconds(Seconds::Optional).fixed_time_rule(FixedTimeRule::NoWildcard).build();
    parser.parse(&text).map_err(|error| {
        let cause = error.to_string();
        Error::custom(format!(
            "`{text}` is not a cron line: {}. Write it like \"30 8 * * Mon-Fri\".",
            cause.trim_end_matches('.')
        ))
    })
}

impl Schedule {
    pub fn next_after(&self, moment: Timestamp) -> Option<Timestamp> {
        let whole_second = Timestamp::from_second(moment.as_second()).ok()?;
        let next = self.cron.find_next_occurrence(&whole_second.to_zoned_datetime(self.zone.clone()), false);
        Some(next.ok()?.timestamp())
    }

    /// Such as `30 8 * * * in Europe/Berlin`.
    pub fn times(&self) -> String {
        format!("{} in {}", self.cron.as_str(), self.zone.iana_name().unwrap_or("UTC"))
    }
}
