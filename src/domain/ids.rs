//! Typed ids. They are time-ordered, so sorting by id sorts by age.

use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};
use uuid::Uuid;

macro_rules! id {
    ($name:ident, $prefix:literal) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(into = "String", try_from = "String")]
        pub struct $name(Uuid);

        impl $name {
            pub fn generate() -> Self {
                Self(Uuid::now_v7())
            }

            pub fn as_number(self) -> u128 {
                self.0.as_u128()
            }

            pub fn made_at(self) -> jiff::Timestamp {
                jiff::Timestamp::from_millisecond((self.0.as_u128() >> 80) as i64).unwrap_or(jiff::Timestamp::MAX)
            }

            /// Sorts before every id that was made at or after `time`, and after all others.
            pub fn first_at(time: jiff::Timestamp) -> Self {
                Self(Uuid::from_u128((time.as_millisecond().clamp(0, (1 << 48) - 1) as u128) << 80))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, concat!($prefix, "{}"), self.0.simple())
            }
        }

        impl FromStr for $name {
            type Err = InvalidId;

            fn from_str(text: &str) -> Result<Self, InvalidId> {
                let uuid = text.strip_prefix($prefix).and_then(|rest| rest.parse().ok());
                uuid.map(Self).ok_or(InvalidId($prefix))
            }
        }

        impl TryFrom<String> for $name {
            type Error = InvalidId;

            fn try_from(text: String) -> Result<Self, InvalidId> {
                text.parse()
            }
        }

        impl From<$name> for String {
            fn from(id: $name) -> String {
                id.to_string()
            }
        }
    };
}

id!(RunId, "run_");
id!(CallId, "call_");
id!(ApprovalId, "apr_");
id!(HandoffId, "hnd_");
id!(DeliveryId, "dlv_");
id!(BatchId, "bat_");

#[derive(Debug, thiserror::Error)]
#[error("expected an id: `{0}` and 32 hexadecimal digits")]
pub struct InvalidId(&'static str);

/// Names one conversation: `agent/source/chat`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ConversationKey(String);

impl ConversationKey {
    /// Names from the config hold no `/`, so no `chat` can spell another conversation's key.
    pub fn new(agent: &str, source: &str, chat: &str) -> Self {
        Self(format!("{agent}/{source}/{chat}"))
    }

    /// The conversation that the same chat has while its account is linked to a customer.
    pub(super) fn of_customer(&self, customer: &str) -> Self {
        Self(format!("{}:{customer}", self.0))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}
