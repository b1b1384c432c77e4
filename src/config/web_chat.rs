//! `kind = "web"`.

use super::channel::{Allow, ChannelConfig, ChannelSettings, Mistakes};
use super::{Config, values};
use crate::domain::Secret;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WebConfig {
    pub agent: String,
    pub allow: Allow,
    /// Without it, the agent's name.
    pub title: Option<String>,
    /// Shown under the title.
    pub greeting: Option<String>,
    pub embed: Option<Embed>,
    pub n8n_widget: Option<Widget>,
}

/// Lets other sites show the chat in a frame.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Embed {
    #[serde(deserialize_with = "origins")]
    pub origins: Vec<String>,
    /// Signs the tokens with which a site vouches for its user.
    #[serde(default, deserialize_with = "values::optional_secret")]
    pub secret: Option<Secret>,
}

/// Lets the `@n8n/chat` widget on other sites talk to the agent.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Widget {
    #[serde(deserialize_with = "origins")]
    pub origins: Vec<String>,
}

impl Embed {
    pub const SHORTEST_SECRET: usize = 32;
}

fn origins<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let origin = |text: String| {
        let url = values::web_url(&text).ok().filter(|url| url.path() == "/" && url.query().is_none());
        let is_plain = |origin: &String| origin.chars().all(|c| c.is_ascii_alphanumeric() || ":/.-".contains(c));
        url.map(|url| url.origin().ascii_serialization()).filter(is_plain).ok_or_else(|| {
            Error::custom(format!(
                "`{text}` is not an origin. Write it like \"https://example.com\", with no path or `*`."
            ))
        })
    };
    Vec::<String>::deserialize(deserializer)?.into_iter().map(origin).collect()
}

impl ChannelSettings for WebConfig {
    fn secrets(&self) -> Vec<&Secret> {
        self.embed.iter().flat_map(|embed| &embed.secret).collect()
    }

    fn chat(&self) -> (Option<&String>, Option<&Allow>) {
        (Some(&self.agent), Some(&self.allow))
    }

    fn check(&self, config: &Config, mistakes: &mut Mistakes) {
        let first = config.web_chats().map(|(_, chat)| chat).find(|other| other.agent == self.agent);
        let is_first = first.is_some_and(|first| std::ptr::eq(first, self));
        mistakes.require(is_first, "agent", "this agent already has a chat page. Remove one.");

        let is_open = matches!(self.allow, Allow::Anyone);
        let name_a_site = "`origins` is empty. Name a site, such as \"https://example.com\".";
        if let Some(Embed { origins, secret }) = &self.embed {
            mistakes.require(!origins.is_empty(), "embed", name_a_site);
            let is_strong = secret.as_ref().is_none_or(|secret| secret.expose().len() >= Embed::SHORTEST_SECRET);
            let advice = format!(
                "`secret` needs at least {} characters. `openssl rand -hex 32` makes one.",
                Embed::SHORTEST_SECRET
            );
            mistakes.require(is_strong, "embed", &advice);
            let advice = "nobody could chat there. Add a `secret` with which the site vouches for its users.";
            mistakes.require(secret.is_some() || is_open, "embed", advice);
        }
        if let Some(Widget { origins }) = &self.n8n_widget {
            mistakes.require(!origins.is_empty(), "n8n_widget", name_a_site);
            let advice = "a visitor chooses their `$session`, and could read the memory of a client's or a trigger's session of that name. \
                          Add `$user.id` to the memory's `key`, or give them different agents and keys.";
            mistakes.require(!config.shares_memory_with_programs(&self.agent), "n8n_widget", advice);
            mistakes.require(
                is_open,
                "n8n_widget",
                "the widget cannot say who its user is. It needs `allow = \"anyone\"`.",
            );
        }
    }
}

impl Config {
    /// Whether a session's name is all it takes to reach a history that a client or a trigger has.
    fn shares_memory_with_programs(&self, agent: &str) -> bool {
        let keys_of = |agent: &str| {
            let keyed = self
                .team_of(agent)
                .into_iter()
                .filter_map(|(_, member)| Some((&member.memory.store, member.memory.key.as_ref()?.source())));
            Vec::from_iter(keyed.filter(|(_, key)| !key.contains("$user.id")))
        };
        let mut of_programs = self
            .clients
            .values()
            .flat_map(|client| &client.agents)
            .chain(self.triggers.values().map(|trigger| &trigger.agent));
        let ours = keys_of(agent);
        of_programs.any(|other| keys_of(other).iter().any(|key| ours.contains(key)))
    }

    pub fn web_chats(&self) -> impl Iterator<Item = (&str, &WebConfig)> {
        self.channels.iter().filter_map(|(name, channel)| match channel {
            ChannelConfig::Web(web) => Some((name.as_str(), web)),
            _ => None,
        })
    }
}
