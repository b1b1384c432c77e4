//! The checks that span sections: names that must exist, and gates that must have somebody behind them.

mod agents;
mod channels;
mod desk;
mod memory;
mod models;
mod people;
mod pipeline;
mod requests;
mod reviews;
mod roles;
mod rules;
mod triggers;
mod workflows;

use super::channel::email;
use super::document::Document;
use super::{Addressing, Config, NO_REVIEW, Rule};
use crate::domain::text::{is_plain_name, suggestion};
use crate::domain::{FINAL_ANSWER, REQUESTER, Requester, WITHDRAW_REQUEST};
use crate::template::{Expression, Parameter, Shape};

use std::collections::HashSet;

const SHORTEST_TOKEN: usize = 16;

pub(super) fn validate(config: &Config, document: &mut Document) {
    let mut checks = Checks { config, document, item: None };
    checks.names();
    checks.server();
    checks.models();
    checks.models_of_knowledge();
    checks.identities();
    checks.absences();
    checks.roles();
    checks.oidc();
    checks.channels();
    checks.reviews();
    checks.rules();
    checks.allowances();
    checks.requests();
    checks.tools();
    checks.agents();
    checks.desk();
    checks.memories();
    checks.pipelines();
    checks.triggers();
    checks.workflows();
}

struct Checks<'c, 'd> {
    config: &'c Config,
    document: &'c mut Document<'d>,
    /// The index of the list item that is being checked.
    item: Option<usize>,
}

impl<'c> Checks<'c, '_> {
    fn require(&mut self, holds: bool, path: &[&str], mistake: &str) {
        if !holds {
            self.document.report_in_list(path, self.item, mistake);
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
            self.document.report_in_list(path, self.item, format!("there is no {what} `{name}`. {advice}"));
        }
    }

    /// Each of `names` must be known, and be listed once.
    fn each_once<'k>(
        &mut self,
        path: &[&str],
        what: &str,
        names: &[String],
        known: impl IntoIterator<Item = &'k String> + Clone,
    ) {
        let (all, mut seen) = (HashSet::<_>::from_iter(known.clone()), HashSet::new());
        for name in names {
            if !all.contains(name) {
                self.refers(path, what, name, known.clone());
            }
            self.require(seen.insert(name), path, &format!("`{name}` is listed twice. Remove one."));
        }
    }

    fn people_and_groups(&self) -> impl Iterator<Item = &'c String> + Clone + use<'c> {
        self.config.people.keys().chain(self.config.people.values().flat_map(|person| &person.groups))
    }

    fn names(&mut self) {
        let config = self.config;
        let services = Addressing::of_every_kind().map(|service| service.key).filter(|&key| key != email::KEY);
        let prefixes = Vec::from_iter(services.chain(["web", "terminal", "person", "client", "customer", "trigger"]));
        // A client's name starts the ids of its users, and a review's name stands where these words do.
        let sections: [(_, Vec<_>, &[&str]); 11] = [
            ("models", config.models.keys().collect(), &[]),
            ("people", config.people.keys().collect(), &[REQUESTER, "anyone", "stranger"]),
            ("clients", config.clients.keys().collect(), &prefixes),
            ("channels", config.channels.keys().collect(), &[]),
            ("reviews", config.reviews.keys().collect(), &[NO_REVIEW, Rule::ALLOW, Rule::DENY]),
            ("follow_ups", config.follow_ups.keys().collect(), &[FINAL_ANSWER, WITHDRAW_REQUEST]),
            ("allowances", config.allowances.keys().collect(), &[]),
            ("tools", config.tools.keys().chain(config.sets.keys()).collect(), &[FINAL_ANSWER, WITHDRAW_REQUEST]),
            ("agents", config.agents.keys().collect(), &[]),
            ("memories", config.memories.keys().collect(), &[]),
            ("triggers", config.triggers.keys().collect(), &[]),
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

    fn no_arguments<'e>(&mut self, path: &[&str], mut expressions: impl Iterator<Item = &'e Expression>) {
        let advice = "$fromAI belongs in a tool's values. To read an argument, write $tool.parameters.NAME.";
        self.require(expressions.all(|expression| expression.parameters().is_empty()), path, advice);
    }

    /// A misspelt name would only show when a call is made, as a rule that never applies or a tool that never runs.
    fn names_read<'e>(
        &mut self,
        path: &[&str],
        expressions: impl Iterator<Item = &'e Expression>,
        arguments: &[&Parameter],
    ) {
        for expression in expressions {
            for field in expression.fields_read("$tool.parameters") {
                self.refers(path, "argument", field, arguments.iter().map(|argument| &argument.key));
            }
            self.fields_read(path, [expression].into_iter());
        }
    }

    fn fields_read<'e>(&mut self, path: &[&str], expressions: impl Iterator<Item = &'e Expression>) {
        for expression in expressions {
            for field in expression.fields_read("$tool") {
                self.refers(
                    path,
                    "field of $tool named",
                    field,
                    &["name", "effect", "parameters", "fixed"].map(String::from),
                );
            }
            let has_no_source = expression.needs_customer() && self.config.customers.is_none();
            self.require(!has_no_source, path, "`$user.customer` would never be set. Add [customers].");
            for field in expression.fields_read("$user") {
                self.refers(path, "field of $user named", field, &Requester::FIELDS.map(String::from));
            }
        }
    }

    /// A denial that says `amount > 5` would fail on every call, and so become a review that someone could approve.
    fn no_bare_names<'e>(
        &mut self,
        path: &[&str],
        expressions: impl Iterator<Item = &'e Expression>,
        lookups: &[String],
    ) {
        // A rule for several tools may read a lookup only for those that have it.
        let every_lookup = Vec::from_iter(self.config.lookups.keys().cloned());
        let asks_which_tool = |expression: &Expression| expression.fields_read("$tool").any(|field| field == "name");
        for name in expressions.filter(|expression| expression.bare_key().is_none()).filter_map(|expression| {
            expression.undefined_name(if asks_which_tool(expression) { &every_lookup } else { lookups })
        }) {
            let advice = match self.config.lookups.contains_key(&name) {
                true => "List it under `lookups`, before any lookup that reads it.".into(),
                false if name.starts_with('$') => {
                    "Use $fromAI, $tool, $user, $session, $context, $input, $agent or $now.".into()
                }
                false if !lookups.is_empty() => format!("The lookups here are: {}.", lookups.join(", ")),
                false => format!("For an argument, write $tool.parameters.{name}, and put text in quotes."),
            };
            self.require(false, path, &format!("`{name}` is not defined. {advice}"));
        }
    }

    /// For expressions that are evaluated apart from any call, and can read nothing but `names`.
    fn reads_only<'e>(&mut self, path: &[&str], expressions: impl Iterator<Item = &'e Expression>, names: &[&str]) {
        for expression in expressions {
            if let Some(name) = expression.name_outside(names) {
                self.require(false, path, &format!("`{name}` is not defined here. Use {}.", names.join(", ")));
            }
            self.require(!expression.assigns(), path, "`=` would change the value. To compare, write `===`.");
            self.names_read(path, [expression].into_iter(), &[]);
        }
    }

    fn is_variable(&mut self, path: &[&str], what: &str, name: &str) {
        let is_free =
            Expression::parse(name).is_ok_and(|expression| expression.undefined_name(&[]).as_deref() == Some(name));
        let advice =
            format!("expressions read a {what} by its name, and this one cannot be a JavaScript variable. Rename it.");
        self.require(is_free, path, &advice);
    }

    /// For a route or a workflow's step.
    fn call(&mut self, path: &[&str], name: &str, with: Option<&Shape>) {
        let config = self.config;
        if config.sets.contains_key(name) || config.tool_named(name).is_some_and(|(governing, _)| governing != name) {
            let advice = format!(
                "`{name}` must be one tool. A tool of an MCP server is known here once the set's `include` or `tools` names it."
            );
            return self.require(false, path, &advice);
        }
        self.refers(path, "tool", name, config.tools.keys());
        let Some(tool) = config.tools.get(name).filter(|tool| tool.kind.mcp().is_none()) else { return };
        let given = match with {
            Some(Shape::Object(fields)) => Vec::from_iter(fields.keys()),
            // One expression may give them all.
            Some(_) => return,
            None => Vec::new(),
        };
        for key in &given {
            self.refers(path, "argument", key, tool.parameters.iter().map(|parameter| &parameter.key));
        }
        for needed in tool.parameters.iter().filter(|parameter| parameter.default.is_none()) {
            self.require(
                given.contains(&&needed.key),
                path,
                &format!("{name} needs `{}`. Add it under `with`.", needed.key),
            );
        }
    }

    fn hours_exist(&mut self, path: &[&str], hours: &Option<String>) {
        hours.iter().for_each(|name| self.refers(path, "set of hours", name, self.config.hours.keys()));
    }

    fn review_exists(&mut self, path: &[&str], review: &str, or_else: &[&str]) {
        let known: Vec<_> =
            self.config.reviews.keys().cloned().chain(or_else.iter().map(|word| word.to_string())).collect();
        self.refers(path, "review", review, &known);
    }
}
