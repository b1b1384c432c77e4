//! `[customers]`, `[alerts]`, `[lookups]`, `[follow_ups]`, and what tools and agents make of them.

use super::{Checks, SHORTEST_TOKEN};
use crate::config::{Agent, HandoffTool, Lookup, Tool, ToolKind};
use crate::domain::Effect;
use crate::domain::text::suggestion;
use crate::template::{Expression, Parameter};

/// A card has room for no more.
const MOST_FOLLOW_UPS: usize = 10;

impl Checks<'_, '_> {
    pub(super) fn desk(&mut self) {
        let config = self.config;
        if let Some(customers) = &config.customers {
            customers
                .client
                .iter()
                .for_each(|client| self.refers(&["customers", "client"], "client", client, config.clients.keys()));
            let advice =
                format!("a secret needs at least {SHORTEST_TOKEN} characters. `openssl rand -hex 32` makes one.");
            self.require(
                customers.link_secret.expose().len() >= SHORTEST_TOKEN,
                &["customers", "link_secret"],
                &advice,
            );
        }
        if let Some(alerts) = &config.alerts {
            let admins = Vec::from_iter(config.admins());
            alerts.notify.iter().for_each(|notify| self.notify(&["alerts", "notify"], "admin", &admins, notify));
        }
        config.lookups.iter().for_each(|(name, lookup)| self.lookup(name, lookup));
        for (name, follow_up) in &config.follow_ups {
            let path = ["follow_ups", name];
            self.require(
                follow_up.kind.is_request(),
                &path,
                "a follow-up has the kind `http`, `sql`, `clickhouse`, `email` or `message`.",
            );
            self.require(!config.tools.contains_key(name), &path, "a tool has this name too. Rename one of them.");
        }
        config.tools.iter().for_each(|(name, tool)| self.action(name, tool));
        config.agents.iter().for_each(|(name, agent)| self.agents_lookups(name, agent));
    }

    fn lookup(&mut self, name: &str, lookup: &Lookup) {
        let path = ["lookups", name];
        self.is_variable(&path, "lookup", name);
        self.require(lookup.kind.can_read(), &path, "a lookup has the kind `http`, `sql` or `clickhouse`.");
        let reads = match &lookup.kind {
            ToolKind::Http(http) => lookup.effect.map_or(http.method.is_safe(), |effect| effect == Effect::Read),
            _ => lookup.effect != Some(Effect::Write),
        };
        self.require(
            reads,
            &path,
            "a lookup must only read. Use GET or, if this request changes nothing, set `effect = \"read\"`.",
        );
        for field in lookup.show.iter().flatten().filter_map(|field| field.strip_prefix(&format!("{name}."))) {
            self.require(false, &["lookups", name, "show"], &format!("name the field alone: \"{field}\"."));
        }
    }

    /// Each can read those before it.
    fn lookups_listed(&mut self, path: &[&str], names: &[String], arguments: &[&Parameter]) {
        for (index, name) in names.iter().enumerate() {
            self.refers(path, "lookup", name, self.config.lookups.keys());
            let Some(lookup) = self.config.lookups.get(name) else { continue };
            self.names_read(&["lookups", name], lookup.kind.expressions(), arguments);
            self.no_bare_names(path, lookup.kind.expressions(), &names[..index]);
        }
    }

    fn action(&mut self, name: &str, tool: &Tool) {
        let (config, arguments) = (self.config, Vec::from_iter(&tool.parameters));
        self.lookups_listed(&["tools", name, "lookups"], &tool.lookups, &arguments);
        self.no_bare_names(&["tools", name], tool.kind.expressions(), &tool.lookups);
        self.borrowed_arguments(name, tool);

        let path = ["tools", name, "follow_ups"];
        self.each_once(&path, "follow-up", &tool.follow_ups, config.follow_ups.keys());
        for (follow_up, Tool { kind, .. }) in config.follow_ups_of(tool) {
            self.names_read(&["follow_ups", follow_up], kind.expressions(), &arguments);
            self.no_bare_names(&["follow_ups", follow_up], kind.expressions(), &tool.lookups);
        }
        self.require(
            tool.follow_ups.len() <= MOST_FOLLOW_UPS,
            &path,
            &format!("a tool can have at most {MOST_FOLLOW_UPS}."),
        );
        let writes = tool.effect() == Effect::Write;
        self.require(writes || tool.follow_ups.is_empty(), &path, "a read runs unreviewed, so nothing can follow it.");

        let path = ["tools", name, "unique_by"];
        tool.unique_by.iter().for_each(|field| self.unique_field(&path, field, tool));
        self.require(writes || tool.unique_by.is_empty(), &path, "this is for a tool that writes. Remove it.");
        self.require(
            tool.unique_for.is_none() || !tool.unique_by.is_empty(),
            &["tools", name, "unique_for"],
            "add `unique_by`.",
        );

        let can_choose = tool.kind.can_read() && tool.kind.sql().is_none_or(|sql| sql.query.is_none());
        let is_as_usual = can_choose || tool.effect() == tool.kind.usual_effect();
        self.require(is_as_usual, &["tools", name, "effect"], "this kind's effect is fixed. Remove this line.");
        if let ToolKind::Handoff(handoff) = &tool.kind {
            self.require(
                tool.review.is_none() && tool.rules.is_empty(),
                &["tools", name],
                "a handoff needs no review. Remove `review` and `rules`.",
            );
            self.handoff(name, handoff);
        }
    }

    fn unique_field(&mut self, path: &[&str], field: &str, tool: &Tool) {
        let (name, rest) = field.split_once('.').unwrap_or(("", field));
        match self.config.lookups.get(name).filter(|_| tool.lookups.iter().any(|listed| listed == name)) {
            Some(lookup) => self.require(
                !lookup.many && !lookup.optional && !rest.contains('.'),
                path,
                &format!("`{field}` must be a field of the one record that a lookup always finds, such as `order.id`."),
            ),
            None => {
                let facts = tool.lookups.iter().map(|lookup| format!("{lookup}.{rest}"));
                self.refers(path, "field", field, &Vec::from_iter(facts.chain(tool.field_names())));
            }
        }
    }

    /// A misspelt key in a lookup or follow-up would be one more argument, of which the model is told nothing.
    fn borrowed_arguments(&mut self, name: &str, tool: &Tool) {
        let is_own = |key: &str| tool.kind.expressions().flat_map(Expression::parameters).any(|own| own.key == key);
        let (defined, undefined): (Vec<_>, Vec<_>) = tool.parameters.iter().partition(|parameter| {
            tool.kind.templates().is_empty() && !tool.kind.is_request()
                || !parameter.is_just_a_key()
                || is_own(&parameter.key)
        });
        for Parameter { key, .. } in undefined {
            let advice = suggestion(key, defined.iter().map(|parameter| parameter.key.as_str()));
            let cause = format!(
                "a lookup or follow-up reads `$fromAI('{key}')`, which is not an argument. {advice} For a new one, give it a description."
            );
            self.require(false, &["tools", name], &cause);
        }
    }

    fn handoff(&mut self, name: &str, handoff: &HandoffTool) {
        let path = ["tools", name, "owner"];
        self.require(!handoff.owner.is_empty(), &path, "nobody could pick it up. Name a person or a group.");
        for owner in &handoff.owner {
            self.refers(&path, "person, or group with a member, named", owner, self.people_and_groups());
        }
        let owners = Vec::from_iter(self.config.people_named(&handoff.owner));
        handoff.notify.iter().for_each(|notify| self.notify(&["tools", name, "notify"], "owner", &owners, notify));
        self.hours_exist(&["tools", name, "hours"], &handoff.hours);
    }

    fn agents_lookups(&mut self, name: &str, agent: &Agent) {
        let path = ["agents", name, "lookups"];
        self.lookups_listed(&path, &agent.lookups, &[]);
        for (name, lookup) in agent.lookups.iter().filter_map(|name| self.config.lookups.get_key_value(name)) {
            let reads_a_call = lookup
                .kind
                .expressions()
                .any(|expression| expression.mentions("$tool") || !expression.parameters().is_empty());
            self.require(
                !reads_a_call,
                &path,
                &format!("`{name}` reads a call's arguments, and an agent's lookups run before any call."),
            );
        }
    }
}
