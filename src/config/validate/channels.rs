//! `[channels]`.

use super::Checks;
use crate::config::{Allow, ChannelConfig, Embed, TelegramMode, values};

impl Checks<'_, '_> {
    pub(super) fn channels(&mut self) {
        let config = self.config;
        for (name, channel) in &config.channels {
            match channel {
                ChannelConfig::Telegram(telegram) => {
                    match (&telegram.agent, &telegram.allow) {
                        (Some(agent), Some(allow)) => self.chat(name, agent, allow),
                        (Some(_), None) => {
                            self.document.report(&["channels", name], "`allow` is missing. Add a line `allow = …`.")
                        }
                        (None, allow) => self.require(
                            allow.is_none(),
                            &["channels", name],
                            "`agent` is missing. Add it, or remove `allow` if this bot only carries cards.",
                        ),
                    }
                    let is_reachable = telegram.api_url.is_some() || config.server.is_secure();
                    let advice =
                        "Telegram only calls HTTPS addresses. Set `server.public_url` to one, or use \"polling\".";
                    self.require(
                        telegram.mode == TelegramMode::Polling || is_reachable,
                        &["channels", name, "mode"],
                        advice,
                    );
                }
                ChannelConfig::Web(web) => {
                    self.chat(name, &web.agent, &web.allow);
                    web.embed.iter().for_each(|embed| self.embed(name, embed, &web.allow));
                    let is_first = config
                        .web_chats()
                        .find(|(_, other)| other.agent == web.agent)
                        .is_some_and(|(first, _)| first == name);
                    self.require(
                        is_first,
                        &["channels", name, "agent"],
                        "this agent already has a chat page. Remove one.",
                    );
                }
                ChannelConfig::Callback(callback) => {
                    self.standard_secret(&["channels", name, "secret"], &callback.secret);
                    if let Err(cause) = values::web_url(callback.url.expose()) {
                        self.document.report(&["channels", name, "url"], cause);
                    }
                }
                ChannelConfig::Slack(slack) => self.require(
                    slack.app_token.is_some() || slack.signing_secret.is_some(),
                    &["channels", name],
                    "no click could reach Countersign. Add `app_token` (Socket Mode) or `signing_secret` (HTTP).",
                ),
                ChannelConfig::Email(email) => self.require(
                    email.has_valid_url(),
                    &["channels", name, "smtp_url"],
                    "write it like \"smtps://user:password@host\" or \"smtp://host:587?tls=required\", with any `@`, \
                     `#`, `?` or `/` in the password percent-encoded.",
                ),
            }
        }
    }

    fn embed(&mut self, channel: &str, Embed { origins, secret }: &Embed, allow: &Allow) {
        let path = ["channels", channel, "embed"];
        self.require(!origins.is_empty(), &path, "`origins` is empty. Name a site, such as \"https://example.com\".");
        let is_strong = secret.as_ref().is_none_or(|secret| secret.expose().len() >= Embed::SHORTEST_SECRET);
        let advice =
            format!("`secret` needs at least {} characters. `openssl rand -hex 32` makes one.", Embed::SHORTEST_SECRET);
        self.require(is_strong, &path, &advice);
        let advice = "nobody could chat there. Add a `secret` with which the site vouches for its users.";
        self.require(secret.is_some() || matches!(allow, Allow::Anyone), &path, advice);
    }

    fn chat(&mut self, channel: &str, agent: &str, allow: &Allow) {
        self.refers(&["channels", channel, "agent"], "agent", agent, self.config.agents.keys());
        let Allow::Only(names) = allow else { return };
        for name in names.iter().filter(|name| name.parse::<i64>().is_err()) {
            self.refers(&["channels", channel, "allow"], "person or group", name, self.people_and_groups());
        }
    }
}
