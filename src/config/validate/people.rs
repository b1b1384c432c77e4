//! `[people]` and `[clients]`.

use super::{Checks, SHORTEST_TOKEN};
use crate::config::values::host_name;
use crate::config::{Addressing, Person};
use crate::domain::REQUESTER;
use crate::domain::text::suggestion;
use std::collections::HashMap;

impl Checks<'_, '_> {
    /// Whoever presents an id or a token must be exactly one person or client.
    pub(super) fn identities(&mut self) {
        let (mut claims, mut services) = (Vec::new(), Vec::from_iter(Addressing::of_every_kind()));
        services.dedup_by_key(|service| service.key);
        for (name, person) in &self.config.people {
            for key in person.accounts.keys().filter(|&key| services.iter().all(|service| service.key != key)) {
                let known = services.iter().map(|service| service.key).chain(Person::KEYS);
                self.document.report(&["people", name, key], format!("unknown key. {}", suggestion(key, known)));
            }
            for (service, account) in
                services.iter().filter_map(|service| Some((service, person.account(service.key)?)))
            {
                let path = ["people", name, service.key];
                self.require(!account.is_empty() && (service.is_account)(account), &path, service.account_advice);
                claims.push((path, account.to_lowercase()));
            }
            for group in &person.groups {
                let differs_in_case = |other: &&String| *other != group && other.eq_ignore_ascii_case(group);
                if let Some(other) = self.people_and_groups().find(differs_in_case) {
                    self.require(
                        false,
                        &["people", name, "groups"],
                        &format!("`{group}` and `{other}` differ only in letter case. Write them the same."),
                    );
                }
            }
            if let Some(language) = person.language.as_ref().filter(|tag| self.config.translation(tag).is_none()) {
                let known = self.config.wordings.iter().map(|wording| &wording.language);
                self.refers(&["people", name, "language"], "language", language, known);
            }
            let is_reserved = person.groups.iter().any(|group| group == REQUESTER);
            self.require(
                !is_reserved,
                &["people", name, "groups"],
                "the name `requester` is reserved. Choose another.",
            );

            claims.extend(person.oidc.clone().map(|id| (["people", name, "oidc"], id)));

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

    pub(super) fn oidc(&mut self) {
        let Some(issuer) = self.config.oidc.as_ref().map(|oidc| &oidc.issuer) else { return };
        let is_safe = issuer.scheme() == "https" || issuer.host_str().map(host_name).as_deref() == Some("localhost");
        self.require(is_safe, &["oidc", "issuer"], "anyone on the way could pose as this provider. Use https.");
    }

    pub(super) fn absences(&mut self) {
        for (name, away) in self.config.people.iter().filter_map(|(name, person)| Some((name, person.away.as_ref()?))) {
            let (path, period) = (["people", name, "away"], away.period());
            self.require(period.start < period.end, &path, "`until` is before `from`. Swap them.");
            if let Some(stand_in) = &away.stand_in {
                self.refers(&path, "person", stand_in, self.config.people.keys());
                self.require(stand_in != name, &path, "nobody stands in for themselves. Name someone else.");
            }
        }
    }
}
