//! `rules` and `[allowances]`.

use super::Checks;
use crate::config::rule::matches;
use crate::config::{Allowance, Rule, Tool};
use crate::domain::text::suggestion;
use crate::template::{Expression, Parameter};

impl Checks<'_, '_> {
    pub(super) fn rules(&mut self) {
        let config = self.config;
        for (index, rule) in config.rules.iter().enumerate() {
            self.item = Some(index);
            let advice = "a shared rule must name its tools. Add `tools = [\"*\"]` for all of them.";
            self.require(!rule.tools.is_empty(), &["rules"], advice);
            for pattern in &rule.tools {
                let advice = suggestion(pattern, config.tools.keys().map(String::as_str));
                let is_matched = config.tools.keys().any(|tool| matches(pattern, tool));
                self.require(is_matched, &["rules"], &format!("`{pattern}` matches no tool. {advice}"));
            }
            let tools = config.tools.iter().filter(|(name, _)| rule.is_shared_with(name)).map(|(_, tool)| tool);
            self.rule(&["rules"], rule, &Vec::from_iter(tools));
        }
        for (name, tool) in &config.tools {
            let path = ["tools", name, "rules"];
            for (index, rule) in tool.rules.iter().enumerate() {
                self.item = Some(index);
                self.require(rule.tools.is_empty(), &path, "`tools` is for a shared rule. Move it under [[rules]].");
                self.rule(&path, rule, &[tool]);
            }
        }
        self.item = None;
    }

    fn rule(&mut self, path: &[&str], rule: &Rule, tools: &[&Tool]) {
        self.review_exists(path, &rule.then, &[Rule::ALLOW, Rule::DENY]);
        self.no_arguments(path, rule.when.iter());
        self.names_read(path, rule.when.iter(), &parameters_of(tools.iter().copied()));
        for field in rule.when.iter().flat_map(|when| when.fields_read("$tool.fixed")) {
            self.refers(path, "fixed value", field, &Vec::from_iter(tools.iter().flat_map(|tool| tool.field_names())));
        }
        self.require(
            !rule.when.as_ref().is_some_and(Expression::assigns),
            path,
            "`=` would change the value. To compare, write `===`.",
        );
        tools.iter().for_each(|tool| self.no_bare_names(path, rule.when.iter(), &tool.lookups));
        let advice = "an allowance limits what a rule allows. Remove `allowances`, or set `then = \"allow\"`.";
        self.require(rule.allowances.is_empty() || rule.then == Rule::ALLOW, path, advice);
        for name in &rule.allowances {
            self.refers(path, "allowance", name, self.config.allowances.keys());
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
                self.names_read(&path, allowance.expressions(), &parameters_of(tools));
            }
        }
    }
}

fn parameters_of<'t>(tools: impl IntoIterator<Item = &'t Tool>) -> Vec<&'t Parameter> {
    tools.into_iter().flat_map(|tool| &tool.parameters).collect()
}
