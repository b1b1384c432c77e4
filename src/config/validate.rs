//! The checks that span sections: names that must exist, and gates that must have somebody behind them.

use super::document::Document;
use super::{Allow, ChannelConfig, Config, Database, NO_REVIEW, Provider, Rule, TelegramMode, ToolKind};
use crate::domain::Requester;
use crate::domain::text::{is_plain_name, suggestion};
use crate::template::{Expression, Parameter};
use std::collections::HashMap;

const SHORTEST_TOKEN: usize = 16;

pub(super) fn validate(config: &Config, document: &mut Document) {
    let mut checks = Checks { config, document };
    checks.names();
    checks.server();
    checks.models();
    checks.identities();
    checks.channels();
    checks.reviews();
    checks.tools();
    checks.agents();
}

struct Checks<'c, 'd> {
    config: &'c Config,
    document: &'c mut Document<'d>,
}

impl<'c> Checks<'c, '_> {
    fn require(&mut self, holds: bool, path: &[&str], mistake: &str) {
        if !holds {
            self.document.report(path, mistake);
        }
    }

    fn refers<'k>(
        &mut self,
        path: &[&str],
        what: &str,
        name: &str,
        known: impl IntoIterator<Item = &'k String> + Clone,
    ) {
        if !known.clone().into_iter().any(|known| known == name) {
            let advice = suggestion(name, known.into_iter().map(String::as_str));
            self.document.report(path, format!("there is no {what} `{name}`. {advice}"));
        }
    }

    fn people_and_groups(&self) -> impl Iterator<Item = &'c String> + Clone + use<'c> {
        self.config.people.keys().chain(self.config.people.values().flat_map(|person| &person.groups))
    }

    fn names(&mut self) {
        let config = self.config;
        // A client's name starts the ids of its users, and a review's name stands where these words do.
        let sections: [(_, Vec<_>, &[&str]); 7] = [
            ("models", config.models.keys().collect(), &[]),
            ("people", config.people.keys().collect(), &["requester", "anyone"]),
            ("clients", config.clients.keys().collect(), &["telegram", "web", "terminal", "person"]),
            ("channels", config.channels.keys().collect(), &[]),
            ("reviews", config.reviews.keys().collect(), &[NO_REVIEW, Rule::ALLOW, Rule::DENY]),
            ("tools", config.tools.keys().collect(), &[]),
            ("agents", config.agents.keys().collect(), &[]),
        ];
        for (section, names, reserved) in sections {
            for name in names {
                self.require(
                    is_plain_name(name),
                    &[section, name],
                    "a name is 1 to 64 letters (a to z), digits, `_` or `-`. Rename it.",
                );
                self.require(
                    !reserved.contains(&name.as_str()),
                    &[section, name],
                    "this name is reserved. Choose another.",
                );
            }
        }
    }

    fn server(&mut self) {
        let server = &self.config.server;
        let has_address = server.public_url.is_some() || !server.listen.ip().is_unspecified();
        self.require(has_address, &["server", "listen"], "links cannot point to this address. Add `public_url`.");
        let is_root = server.public_url.as_ref().is_none_or(|url| url.path() == "/" && url.query().is_none());
        self.require(
            is_root,
            &["server", "public_url"],
            "Countersign is served from the root of a host. Remove the path.",
        );
    }

    fn models(&mut self) {
        for (name, model) in &self.config.models {
            let needed: &[_] = match model.provider {
                Provider::Scripted => &[("script", model.script.is_some())],
                Provider::OpenaiCompatible => {
                    &[("model", !model.model.is_empty()), ("base_url", model.base_url.is_some())]
                }
                Provider::Openai | Provider::Anthropic => {
                    &[("model", !model.model.is_empty()), ("api_key", model.api_key.is_some())]
                }
            };
            for (key, is_set) in needed {
                self.require(
                    *is_set,
                    &["models", name],
                    &format!("this provider needs `{key}`. Add a line `{key} = …`."),
                );
            }
            let has_password = model.base_url.as_ref().is_some_and(|url| url.password().is_some());
            self.require(
                !has_password,
                &["models", name, "base_url"],
                "move the credential from the address to `api_key`.",
            );
        }
    }

    /// Whoever presents an id or a token must be exactly one person or client.
    fn identities(&mut self) {
        let mut claims = Vec::new();
        for (name, person) in &self.config.people {
            let is_email = person.email.as_ref().is_none_or(|email| email.parse::<lettre::Address>().is_ok());
            self.require(
                is_email,
                &["people", name, "email"],
                "this is not an address. Write it like \"dana@example.com\".",
            );
            let is_id = |id: &String| id.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '/');
            let advice = "this is not a member id. In Slack, open the profile and choose Copy member ID.";
            self.require(person.slack.as_ref().is_none_or(is_id), &["people", name, "slack"], advice);
            let is_number = person.telegram.as_ref().is_none_or(|id| id.parse::<u64>().is_ok());
            self.require(is_number, &["people", name, "telegram"], "write the user's numeric id, not their @name.");
            claims.extend(person.email.as_ref().map(|email| (["people", name, "email"], email.to_lowercase())));
            claims.extend(person.slack.clone().map(|id| (["people", name, "slack"], id)));
            claims.extend(person.telegram.clone().map(|id| (["people", name, "telegram"], id)));
            claims.extend(person.token.as_ref().map(|token| (["people", name, "token"], token.expose().into())));
        }
        for (name, client) in &self.config.clients {
            claims.push((["clients", name, "token"], client.token.expose().into()));
            for agent in &client.agents {
                self.refers(&["clients", name, "agents"], "agent", agent, self.config.agents.keys());
            }
        }
        let mut owners = HashMap::new();
        for (path @ [section, name, key], value) in claims {
            let advice =
                format!("a token needs at least {SHORTEST_TOKEN} characters. `openssl rand -hex 32` makes one.");
            self.require(key != "token" || value.len() >= SHORTEST_TOKEN, &path, &advice);
            if let Some(other) = owners.insert((key, value), format!("{section}.{name}")) {
                self.document.report(&path, format!("{other} has the same {key}. Give each their own."));
            }
        }
    }

    fn channels(&mut self) {
        let config = self.config;
        for (name, channel) in &config.channels {
            match channel {
                ChannelConfig::Telegram(telegram) => {
                    self.chat(name, &telegram.agent, &telegram.allow);
                    let is_reachable = telegram.api_url.is_some() || config.server.link("").starts_with("https://");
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

    fn chat(&mut self, channel: &str, agent: &str, allow: &Allow) {
        self.refers(&["channels", channel, "agent"], "agent", agent, self.config.agents.keys());
        let Allow::Only(names) = allow else { return };
        for name in names.iter().filter(|name| name.parse::<i64>().is_err()) {
            self.refers(&["channels", channel, "allow"], "person or group", name, self.people_and_groups());
        }
    }

    fn reviews(&mut self) {
        let config = self.config;
        for (name, review) in &config.reviews {
            let path = ["reviews", name, "reviewers"];
            for reviewer in &review.reviewers {
                self.refers(&path, "person, or group with a member, named", reviewer, self.people_and_groups());
            }
            let (people, quorum) = (config.people_named(&review.reviewers).count(), review.quorum.get());
            self.require(people > 0, &path, "nobody could decide this review. Name a person, or add one to the group.");
            let advice =
                format!("{quorum} approvals are needed, but there are only {people} reviewers. Add some, or lower it.");
            self.require(people == 0 || people >= quorum, &["reviews", name, "quorum"], &advice);
            self.no_arguments(&["reviews", name, "message"], review.message.expressions());

            let path = ["reviews", name, "notify"];
            for notify in &review.notify {
                let channel = &notify.channel;
                match config.channels.get(channel) {
                    None => self.refers(&path, "channel", channel, config.channels.keys()),
                    Some(ChannelConfig::Telegram(_) | ChannelConfig::Web(_)) => {
                        self.document
                            .report(&path, format!("`{channel}` carries no cards. Name a Slack or email channel."));
                    }
                    Some(ChannelConfig::Email(_))
                        if notify.to.as_ref().is_some_and(|to| to.parse::<lettre::Address>().is_err()) =>
                    {
                        self.document.report(&path, format!("`to` for `{channel}` must be one email address."));
                    }
                    Some(_) => self.require(
                        people == 0 || !config.recipients(review, notify).is_empty(),
                        &path,
                        &format!("no reviewer has an address on `{channel}`. Add one under [people], or set `to`."),
                    ),
                }
            }
        }
    }

    fn no_arguments<'e>(&mut self, path: &[&str], mut expressions: impl Iterator<Item = &'e Expression>) {
        let advice = "$fromAI belongs in a tool's values. To read an argument, write $tool.parameters.NAME.";
        self.require(expressions.all(|expression| expression.parameters().is_empty()), path, advice);
    }

    /// A misspelt name would only show when a call is made, as a rule that never applies or a tool that never runs.
    fn names_read<'e>(
        &mut self,
        path: &[&str],
        expressions: impl Iterator<Item = &'e Expression>,
        arguments: &[Parameter],
    ) {
        for expression in expressions {
            for field in expression.fields_read("$tool.parameters") {
                self.refers(path, "argument", field, arguments.iter().map(|argument| &argument.key));
            }
            for field in expression.fields_read("$user") {
                self.refers(path, "field of $user named", field, &Requester::FIELDS.map(String::from));
            }
        }
    }

    fn review_exists(&mut self, path: &[&str], review: &str, or_else: &[&str]) {
        let known: Vec<_> =
            self.config.reviews.keys().cloned().chain(or_else.iter().map(|word| word.to_string())).collect();
        self.refers(path, "review", review, &known);
    }

    fn tools(&mut self) {
        for (name, tool) in &self.config.tools {
            if let Some(review) = &tool.review {
                self.review_exists(&["tools", name, "review"], review, &[NO_REVIEW]);
            }
            for rule in &tool.rules {
                self.review_exists(&["tools", name, "rules"], &rule.then, &[Rule::ALLOW, Rule::DENY]);
            }
            self.no_arguments(&["tools", name, "rules"], tool.rules.iter().map(|rule| &rule.when));
            self.names_read(&["tools", name, "rules"], tool.rules.iter().map(|rule| &rule.when), &tool.parameters);
            self.names_read(&["tools", name], tool.expressions(), &tool.parameters);
            if let (ToolKind::Sql(sql), Database::Sqlite(own)) = (&tool.kind, &self.config.database) {
                let advice = "this is Countersign's own database, where a tool could approve itself. Use another file.";
                self.require(sql.path != *own, &["tools", name, "database"], advice);
            }
        }
    }

    fn agents(&mut self) {
        let config = self.config;
        self.require(
            !config.agents.is_empty(),
            &["agents"],
            "there is no agent. Add a section such as [agents.support].",
        );
        for (name, agent) in &config.agents {
            self.refers(&["agents", name, "model"], "model", &agent.model, config.models.keys());
            self.no_arguments(&["agents", name, "system"], agent.system.expressions());
            self.names_read(&["agents", name, "system"], agent.system.expressions(), &[]);
            if let Some(review) = &agent.review {
                self.review_exists(&["agents", name, "review"], review, &[]);
            }
            for (index, tool) in agent.tools.iter().enumerate() {
                self.refers(&["agents", name, "tools"], "tool", tool, config.tools.keys());
                let advice = format!("`{tool}` is listed twice. Remove one.");
                self.require(!agent.tools[..index].contains(tool), &["agents", name, "tools"], &advice);
            }
            for (tool_name, tool) in config.tools_of(agent).filter(|(_, tool)| tool.review.is_none()) {
                self.require(
                    agent.review.is_some() || agent.review_of(tool).is_none() || config.default_review().is_some(),
                    &["tools", tool_name],
                    "this tool writes, so it needs a review. Set `review = \"NAME\"`, or add [reviews.default]. \
                     If it only reads, set `effect = \"read\"`; to let it write unreviewed, `review = \"none\"`.",
                );
            }
        }
    }
}
