//! `[telemetry]` and `[retention]`.

use super::values;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use std::time::Duration;
use url::Url;

const A_DAY: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Telemetry {
    pub log_format: LogFormat,
    /// Of an OpenTelemetry collector.
    #[serde(deserialize_with = "values::optional_web_url")]
    pub otlp_url: Option<Url>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

/// How long after the end of a run. Without a time, for ever.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    #[serde(deserialize_with = "days")]
    pub transcripts: Option<Duration>,
    #[serde(deserialize_with = "days")]
    pub records: Option<Duration>,
}

/// Only days, because whoever writes `6m` for months would lose everything in six minutes.
fn days<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    let text = String::from(values::Word::deserialize(deserializer)?);
    let count = text.strip_suffix(['d', 'D']).and_then(|count| count.trim().parse::<u32>().ok());
    match count.filter(|count| (1..=36_500).contains(count)) {
        Some(count) => Ok(Some(A_DAY * count)),
        None => Err(Error::custom(format!("`{text}` is not a number of days from 1 to 36500. Write it like \"90d\"."))),
    }
}
