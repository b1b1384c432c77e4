//! Each agent with its tools, and the gates between them.

use super::{agents_of, switches};
use crate::config::{Agent, Config, Rule, Tool};
use crate::domain::text::duration;
use crate::domain::{Effect, Pausable, Pauses, REQUESTER};
use crate::web::access::Right;
use crate::web::auth::Staff;
use crate::web::problem::Problem;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{Html, IntoResponse};
use indexmap::{IndexMap, IndexSet};
use minijinja::{Value, context};

struct Drawing<'a> {
    staff: &'a Staff,
    config: &'a Config,
    pauses: Pauses,
}

pub(in crate::web) async fn page(staff: Staff) -> Result<Html<String>, Problem> {
    let (config, entry_agents) = (&*staff.web.gate.config, agents_of(&staff));
    let drawing = Drawing { staff: &staff, config, pauses: staff.web.gate.pauses().await? };
    let team = IndexMap::<_, _>::from_iter(entry_agents.iter().flat_map(|agent| config.team_of(agent)));
    let drawn = IndexSet::<_>::from_iter(team.values().flat_map(|agent| agent.tool_names()));
    let undrawn = |kind| {
        let is_drawn =
            |name: &&String| if kind == Pausable::Agent { team.contains_key(name) } else { drawn.contains(name) };
        let names = config.pausable(kind, &drawing.pauses).into_iter().filter(|name| !is_drawn(name));
        Vec::from_iter(
            names.filter(|name| config.may_pause(&staff.name, kind, name)).map(|name| drawing.switch(kind, name)),
        )
    };
    let context = context! {
        agents => Vec::from_iter(team.iter().map(|(name, agent)| drawing.agent(name, agent, entry_agents.contains(name)))),
        other_switches => [Pausable::Agent, Pausable::Tool].map(undrawn).concat(),
        may_download => staff.has(Right::Inspect),
    };
    super::page(&staff, "agents", "agents.html", context).await
}

pub(in crate::web) async fn config_file(staff: Staff) -> Result<impl IntoResponse, Problem> {
    let headers = [(CONTENT_TYPE, "application/toml"), (CONTENT_DISPOSITION, "attachment; filename=config.toml")];
    Ok((headers, staff.web.gate.config.without_secrets()?))
}

/// Whether any call of it can run with nobody asked.
fn can_run_unreviewed(agent: &Agent, tool: &Tool) -> bool {
    let is_open = agent.review_of(tool).is_none() && tool.all_rules().all(|rule| !rule.always_matches());
    agent.review_for_all(tool).is_none() && (is_open || tool.all_rules().any(|rule| rule.then == Rule::ALLOW))
}

impl Drawing<'_> {
    fn switch(&self, kind: Pausable, name: &str) -> Value {
        switches::of(self.staff, kind, name, self.pauses.find(kind, name))
    }

    fn agent(&self, name: &str, agent: &Agent, is_entry: bool) -> Value {
        let mut lanes = IndexMap::<_, Vec<_>>::new();
        for (name, tool) in self.config.tools_of(agent) {
            let reviews = IndexSet::<_>::from_iter(agent.review_of(tool).into_iter().chain(agent.review_for_all(tool)));
            lanes.entry(Vec::from_iter(reviews)).or_default().push(self.tool(agent, name, tool));
        }
        lanes.sort_by_cached_key(|reviews, _| reviews.len());
        let lane = |(reviews, tools): (Vec<&str>, _)| context! { tools, gates => Vec::from_iter(reviews.iter().map(|name| self.gate(name))) };
        let writes_unreviewed =
            |(_, tool): &(&str, &Tool)| tool.effect() == Effect::Write && can_run_unreviewed(agent, tool);
        context! {
            name,
            model => agent.model,
            fallback => agent.fallback_model,
            sources => Vec::from_iter(self.config.sources_of(name)),
            lanes => Vec::from_iter(lanes.into_iter().map(lane)),
            unreviewed_writes => Vec::from_iter(self.config.tools_of(agent).filter(writes_unreviewed).map(|(name, _)| name)),
            answer_review => agent.answer_review,
            switch => self.switch(Pausable::Agent, name),
            may_try => is_entry && self.config.is_admin_of(&self.staff.name, name),
        }
    }

    fn gate(&self, name: &str) -> Value {
        let review = &self.config.reviews[name];
        let people = review
            .names_requester()
            .then_some(REQUESTER)
            .into_iter()
            .chain(self.config.people_named(&review.reviewers));
        context! { name, quorum => review.quorum, people => Vec::from_iter(people), timeout => duration(review.timeout) }
    }

    fn tool(&self, agent: &Agent, name: &str, tool: &Tool) -> Value {
        let rule = |rule: &Rule| {
            let limits = Vec::from_iter(rule.allowances.iter().map(|name| self.config.allowances[name].summary()));
            let is_overruled = rule.then == Rule::ALLOW && agent.review_for_all(tool).is_some();
            let then = agent.review_for_all(tool).filter(|_| is_overruled).unwrap_or(&rule.then);
            context! { when => rule.when.as_ref().map(|when| when.source()), then, limits }
        };
        context! {
            name,
            kind => <&str>::from(&tool.kind),
            description => tool.description,
            writes => tool.effect() == Effect::Write,
            is_unreviewed => can_run_unreviewed(agent, tool),
            is_untrusted => tool.is_untrusted(),
            rules => Vec::from_iter(tool.all_rules().map(rule)),
            helper => tool.kind.agent(),
            then => Vec::from_iter(tool.kind.workflow().into_iter().flat_map(|workflow| workflow.calls()).chain(&tool.follow_ups)),
            switch => self.switch(Pausable::Tool, name),
        }
    }
}
