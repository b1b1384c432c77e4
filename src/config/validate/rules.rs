//! `rules` and `[allowances]`.

use super::Checks;
use crate::config::sets::member_name;
use crate::config::{Allowance, Rule, Tool};
use crate::domain::text::suggestion;
use crate::template::Expression;
use indexmap::IndexSet;

impl Checks<'_, '_> {
    pub(super) fn rules(&mut self) {
        let config = self.config;
        for (index, rule) in config.rules.iter().enumerate() {
            self.item = Some(index);
            let advice = "a shared rule must name its tools. Add `tools = [\"*\"]` for all of them.";
            self.require(!rule.tools.is_empty(), &["rules"], advice);
            for pattern in &rule.tools {
                let advice = suggestion(pattern, config.tools.keys().map(String::as_str));
                let is_matched = config.tools.iter().any(|(name, tool)| tool.is_named_by(name, pattern));
                self.require(is_matched, &["rules"], &format!("`{pattern}` matches no tool. {advice}"));
            }
            let tools =
                config.tools.iter().filter(|(name, tool)| rule.is_shared_with(name, tool)).map(|(_, tool)| tool);
            self.rule(&["rules"], rule, &Vec::from_iter(tools));
        }
        for (name, tool) in config.tools.iter().filter(|(_, tool)| tool.set.is_none()) {
            self.own_rules(&["tools", name, "rules"], &tool.rules, &[tool]);
        }
        for (name, set) in &config.sets {
            self.own_rules(
                &["tools", name, "rules"],
                &set.each.rules,
                &Vec::from_iter(set.members.iter().map(|member| &config.tools[member])),
            );
            for (own_name, settings) in &set.tools {
                let member = Vec::from_iter(config.tools.get(&member_name(name, own_name)));
                self.own_rules(&["tools", name, "tools", own_name, "rules"], &settings.rules, &member);
            }
        }
        self.item = None;
    }

    fn own_rules(&mut self, path: &[&str], rules: &[Rule], tools: &[&Tool]) {
        for (index, rule) in rules.iter().enumerate() {
            self.item = Some(index);
            self.require(rule.tools.is_empty(), path, "`tools` is for a shared rule. Move it under [[rules]].");
            self.rule(path, rule, tools);
        }
    }

    fn rule(&mut self, path: &[&str], rule: &Rule, tools: &[&Tool]) {
        self.review_exists(path, &rule.then, &[Rule::ALLOW, Rule::DENY]);
        self.no_arguments(path, rule.when.iter());
        self.arguments_read(path, rule.when.iter(), tools);
        for field in
            rule.when.iter().flat_map(|when| when.fields_read("$tool.fixed")).filter(|_| !has_unknown_arguments(tools))
        {
            self.refers(path, "fixed value", field, &Vec::from_iter(tools.iter().flat_map(|tool| tool.field_names())));
        }
        self.require(
            !rule.when.as_ref().is_some_and(Expression::assigns),
            path,
            "`=` would change the value. To compare, write `===`.",
        );
        let lookups = IndexSet::<_>::from_iter(tools.iter().map(|tool| &tool.lookups));
        lookups.into_iter().for_each(|lookups| self.no_bare_names(path, rule.when.iter(), lookups));
        let advice = "an allowance limits what a rule allows. Remove `allowances`, or set `then = \"allow\"`.";
        self.require(rule.allowances.is_empty() || rule.then == Rule::ALLOW, path, advice);
        for name in &rule.allowances {
            self.refers(path, "allowance", name, self.config.allowances.keys());
        }
    }

    fn arguments_read<'e>(
        &mut self,
        path: &[&str],
        expressions: impl Iterator<Item = &'e Expression>,
        tools: &[&Tool],
    ) {
        match has_unknown_arguments(tools) {
            true => self.fields_read(path, expressions),
            false => {
                self.names_read(path, expressions, &Vec::from_iter(tools.iter().flat_map(|tool| &tool.parameters)))
            }
        }
    }

    pub(super) fn allowances(&mut self) {
        for (name, allowance) in &self.config.allowances {
            let path = ["allowances", name];
            let Allowance { calls, amount, total, .. } = allowance;
            self.require(calls.is_some() || total.is_some(), &path, "this limits nothing. Add `calls` or `total`.");
            let advice = "`total` and `amount` go together, as in total = 100, amount = \"$tool.parameters.amount\".";
            self.require(amount.is_some() == total.is_some(), &path, advice);
            let is_in_range = total.is_none_or(|total| Allowance::millionths(total).is_some());
            self.require(is_in_range, &["allowances", name, "total"], "this must be from 0 to 1,000,000,000,000.");

            let draws_on_it = |tool: &&Tool| tool.all_rules().any(|rule| rule.allowances.contains(name));
            let tools: Vec<_> = self.config.tools.values().filter(draws_on_it).collect();
            let advice = format!("no rule uses this, so it limits nothing. Add `allowances = [\"{name}\"]` to one.");
            self.require(!tools.is_empty(), &path, &advice);
            self.no_arguments(&path, allowance.expressions());
            tools.iter().for_each(|tool| self.no_bare_names(&path, allowance.expressions(), &tool.lookups));
            if !tools.is_empty() {
                self.arguments_read(&path, allowance.expressions(), &tools);
            }
        }
    }
}

fn has_unknown_arguments(tools: &[&Tool]) -> bool {
    tools.iter().any(|tool| tool.kind.mcp().is_some())
}
