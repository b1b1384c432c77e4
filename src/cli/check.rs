//! `countersign check`. Loading the config has found its mistakes; this shows what it means.

use super::outlook::{self, Doomed};
use super::say;
use crate::config::{Agent, Config, Database, Review, Rule, Tool, ToolKind, Trigger, TriggerKind};
use crate::domain::text::{duration, utc};
use crate::domain::{Clock, REQUESTER};
use crate::gate::Gate;
use crate::store::{Duty, Store};
use anyhow::{Result, ensure};
use serde_json::json;
use std::sync::Arc;

pub(super) async fn run(config: Config, as_json: bool) -> Result<()> {
    let config = Arc::new(config);
    let (bypasses, mut warnings) = (config.bypasses(), config.advice());
    let doomed = doomed_by(&config).await.unwrap_or_else(|error| {
        warnings.push(config.scrubber.scrub(format!("pending approvals could not be checked: {error:#}")));
        Vec::new()
    });
    if as_json {
        let mut report = config.summary();
        (report["bypasses"], report["warnings"], report["would_cancel"]) =
            (json!(bypasses), json!(warnings), json!(doomed));
        say!("{report:#}")?;
    } else {
        config.agents.iter().try_for_each(|(name, agent)| print_agent(&config, name, agent))?;
        config.reviews.iter().try_for_each(|(name, review)| say!("Review {name}: {}", described(&config, review)))?;
        config
            .triggers
            .iter()
            .try_for_each(|(name, trigger)| say!("Trigger {name}: {}", firing(&config, name, trigger)))?;
        warnings.iter().try_for_each(|warning| say!("Warning: {warning}"))?;
        bypasses.iter().try_for_each(|bypass| say!("Bypass: {bypass}"))?;
        for Doomed { id, tool, summary, why } in &doomed {
            say!("Would cancel {id}, {tool} ({summary}): {why}.")?;
        }
    }
    ensure!(bypasses.is_empty(), "The config has a way round the gate, so `serve` will refuse it.");
    if !as_json {
        say!("The config is valid.")?;
    }
    Ok(())
}

async fn doomed_by(config: &Arc<Config>) -> Result<Vec<Doomed>> {
    if matches!(&config.database, Database::Sqlite(file) if !file.exists()) {
        return Ok(Vec::new());
    }
    let store = Store::open(config, Duty::Inspect, Clock::default()).await?;
    let gate = Gate::new(config.clone(), store);
    let doomed = outlook::doomed(&gate).await;
    gate.store.close().await;
    doomed
}

fn print_agent(config: &Config, name: &str, agent: &Agent) -> std::io::Result<()> {
    say!("Agent {name}, on the model {}", Vec::from_iter(agent.models().map(String::as_str)).join(", or else "))?;
    let width = agent.tool_names().map(String::len).max().unwrap_or(0);
    for (name, tool) in config.tools_of(agent) {
        say!("  {name:width$}  {:5}  {}", <&str>::from(tool.effect()), gate_of(agent, tool))?;
        for rule in tool.all_rules() {
            say!("  {:width$}           {}", "", effect_of(config, agent, rule))?;
        }
        for step in tool.kind.workflow().iter().flat_map(|workflow| &workflow.steps) {
            let [when, each] = [("if", &step.when), ("for each of", &step.for_each)]
                .map(|(word, part)| part.as_ref().map(|part| format!(" {word} {}", part.source())).unwrap_or_default());
            let what = step.check.as_ref().map_or_else(
                || format!("calls {}", step.call.as_deref().unwrap_or_default()),
                |check| format!("checks {}", check.source()),
            );
            say!("  {:width$}         {what}{each}{when}", "")?;
        }
        for route in agent.routes.iter().filter(|route| route.call == name) {
            let when = route.when.as_ref().map_or("always".into(), |when| format!("if {}", when.source()));
            say!("  {:width$}         called by a route {when}", "")?;
        }
        for (label, names) in
            [("looks up", &tool.lookups), ("one at a time by", &tool.unique_by), ("followed by", &tool.follow_ups)]
        {
            if !names.is_empty() {
                say!("  {:width$}         {label} {}", "", names.join(", "))?;
            }
        }
    }
    agent
        .review
        .iter()
        .try_for_each(|review| say!("  Every call needs the review {review}, whatever else it needs."))?;
    agent.answer_review.iter().try_for_each(|review| say!("  Each answer needs the review {review}."))
}

pub(super) fn gate_of(agent: &Agent, tool: &Tool) -> String {
    if let ToolKind::Handoff(handoff) = &tool.kind {
        return format!(
            "hands over to {}, who have {} to answer",
            handoff.owner.join(", "),
            duration(handoff.deadline)
        );
    }
    let review = agent.review_of(tool).map(|review| format!("needs the review {review}"));
    let helper = match &tool.kind {
        ToolKind::Workflow(_) => Some("a workflow, whose steps pass the gate themselves".into()),
        kind => kind.agent().map(|helper| format!("asks the agent {helper}, whose calls pass the gate themselves")),
    };
    let the_rest =
        if tool.kind.mcp().is_some_and(|mcp| mcp.name.is_none()) { "each of this MCP server's tools: " } else { "" };
    let gate = Some(Vec::from_iter(helper.into_iter().chain(review)).join("; ")).filter(|gate| !gate.is_empty());
    let gate = gate.unwrap_or("runs unreviewed".into());
    let untrusted = if tool.is_untrusted() { "its results are untrusted; " } else { "" };
    let verified = if tool.require_verified { "for verified users only; " } else { "" };
    format!("{the_rest}{verified}{untrusted}{gate}{}", if tool.all_rules().next().is_some() { ", except:" } else { "" })
}

fn effect_of(config: &Config, agent: &Agent, rule: &Rule) -> String {
    let then = match (rule.review(), &agent.review) {
        _ if rule.then == Rule::DENY => "denied".into(),
        (Some(review), _) => format!("the review {review}"),
        (None, Some(review)) => format!("the agent's review {review}"),
        (None, None) => "allowed".into(),
    };
    let when = rule.when.as_ref().map_or("otherwise".into(), |when| format!("if {}", when.source()));
    let limits = rule.allowances.iter().map(|name| format!(", up to {} ({name})", config.allowances[name].summary()));
    let shared = if rule.tools.is_empty() { "" } else { " (shared rule)" };
    format!("{then} {when}{}{shared}", limits.collect::<String>())
}

fn firing(config: &Config, name: &str, trigger: &Trigger) -> String {
    let when = match &trigger.kind {
        TriggerKind::Webhook(_) => format!("on a POST to {}", config.server.link(&format!("/hooks/{name}"))),
        TriggerKind::Schedule(schedule) => {
            let next = schedule.next_after(Clock::default().now()).map(utc).unwrap_or_default();
            format!("at {}, next at {next}", schedule.times())
        }
    };
    format!("runs {} {when}", trigger.agent)
}

fn described(config: &Config, review: &Review) -> String {
    let people = |names| Vec::from_iter(config.people_named(names));
    let reviewers = review.names_requester().then_some(REQUESTER).into_iter().chain(people(&review.reviewers));
    let escalation = review.escalate.iter().map(|escalation| {
        format!(", joined after {} by {}", duration(escalation.after), people(&escalation.to).join(", "))
    });
    let reviewers = Vec::from_iter(reviewers).join(", ");
    let hours = review.hours.as_ref().map(|name| format!(" of the hours {name}")).unwrap_or_default();
    format!(
        "{} of {reviewers}{}, within {}{hours}",
        review.quorum,
        escalation.collect::<String>(),
        duration(review.timeout)
    )
}
