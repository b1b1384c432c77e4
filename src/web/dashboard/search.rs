//! Finding approvals by state, tool, agent, person, date and the words of their arguments.

use super::{PAGE, agents_of, filled, rows};
use crate::config::Config;
use crate::domain::text::is_longer;
use crate::domain::{ApprovalId, ApprovalState, Period};
use crate::store::{ApprovalFilter, Term};
use crate::web::auth::Staff;
use crate::web::problem::Problem;
use axum::extract::Query;
use axum::response::{IntoResponse, Redirect, Response};
use indexmap::{IndexMap, IndexSet};
use minijinja::context;
use serde::{Deserialize, Serialize};
use strum::VariantNames;

const MOST_WORDS: usize = 12;
/// In characters.
const LONGEST_FIELD: usize = 300;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(in crate::web) struct Search {
    q: String,
    state: String,
    tool: String,
    agent: String,
    person: String,
    since: String,
    until: String,
    #[serde(skip_serializing)]
    after: Option<ApprovalId>,
}

impl Search {
    pub(super) fn filter(&self, staff: &Staff, limit: usize) -> Result<ApprovalFilter, Problem> {
        let config = &staff.web.gate.config;
        let mut terms = Vec::from_iter(self.q.split_whitespace().flat_map(|word| terms_of_word(config, word)));
        if terms.len() > MOST_WORDS
            || [&self.q, &self.tool, &self.agent, &self.person].iter().any(|field| is_longer(field, LONGEST_FIELD))
        {
            return Err(Problem::invalid(
                staff.wording.phrase("search_too_long", &[("most", &MOST_WORDS.to_string())]),
            ));
        }
        terms.extend(filled(&self.tool).map(|tool| terms_of_tool(config, tool)));
        terms.extend(filled(&self.agent).map(|agent| terms_of_agent(config, agent)));
        terms.extend(filled(&self.person).map(|person| terms_of_person(config, person)));
        let state =
            filled(&self.state).map(str::parse).transpose().map_err(|_| Problem::invalid("There is no such state."))?;
        let since = filled(&self.since).map(Period::start_of).transpose().map_err(Problem::invalid)?;
        let period =
            Period::between(since, filled(&self.until).map(Period::end_of).transpose().map_err(Problem::invalid)?);
        Ok(ApprovalFilter {
            visibility: staff.visibility(),
            state,
            terms,
            period,
            after: self.after,
            limit: limit as u32,
        })
    }
}

/// A phone writes the first letter as a capital.
fn as_named<'n, T>(typed: &'n str, named: &'n IndexMap<String, T>) -> &'n str {
    let similar = named.keys().find(|name| name.eq_ignore_ascii_case(typed));
    similar.filter(|_| !named.contains_key(typed)).map_or(typed, String::as_str)
}

fn terms_of_tool(config: &Config, tool: &str) -> Vec<Term> {
    vec![Term::tool(as_named(tool, &config.tools))]
}

fn terms_of_agent(config: &Config, agent: &str) -> Vec<Term> {
    let agent = as_named(agent, &config.agents);
    vec![Term::first_agent(agent), Term::sub_agent(agent)]
}

/// Whoever asked or voted, with or without the prefix of their id.
fn terms_of_person(config: &Config, person: &str) -> Vec<Term> {
    let sites = config.web_chats().map(|(channel, _)| format!("web:{channel}"));
    let triggers = config.triggers.keys().map(|name| format!("trigger:{name}"));
    let prefixes =
        ["person", "customer", "telegram", "slack"].map(String::from).into_iter().chain(config.clients.keys().cloned());
    let ids = prefixes.chain(sites).chain(triggers).map(|prefix| Term::requester(&format!("{prefix}:{person}")));
    [Term::requester(person), Term::voter(as_named(person, &config.people))].into_iter().chain(ids).collect()
}

/// A word may be a name too. One with punctuation in it is found by all of its parts.
fn terms_of_word(config: &Config, word: &str) -> Vec<Vec<Term>> {
    let as_name = [terms_of_tool(config, word), terms_of_agent(config, word), terms_of_person(config, word)].concat();
    let mut parts = Vec::from_iter(Term::words(word).take(MOST_WORDS + 1).map(|part| vec![part]));
    // 49.50 is stored as 49.5, and 20.00 as 20.
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    if let Some((_, fraction)) =
        word.split_once(['.', ',']).filter(|&(whole, rest)| is_digits(whole) && is_digits(rest))
    {
        match fraction.trim_end_matches('0') {
            "" => parts.truncate(1),
            shorter => parts[1].extend(Term::words(shorter)),
        }
    }
    parts.resize(parts.len().max(1), Vec::new());
    parts.into_iter().map(|part| [part, as_name.clone()].concat()).collect()
}

pub(in crate::web) async fn page(staff: Staff, Query(search): Query<Search>) -> Result<Response, Problem> {
    if let Ok(id) = search.q.trim().parse::<ApprovalId>() {
        return Ok(Redirect::to(&format!("/approvals/{id}")).into_response());
    }
    let (config, filter) = (&staff.web.gate.config, search.filter(&staff, PAGE)?);
    let (calls, next) = staff.web.gate.store.read().await?.approvals_nearby(&filter).await?;
    let team = agents_of(&staff).into_iter().flat_map(|agent| config.team_of(agent)).collect::<Vec<_>>();
    let gated = team
        .iter()
        .flat_map(|(_, agent)| config.tools_of(agent).filter(|(_, tool)| agent.reviews_of(tool).next().is_some()));
    let context = context! {
        rows => rows(&staff, &calls),
        next,
        looked_back_to => next.filter(|_| calls.len() < PAGE).map(ApprovalId::made_at),
        query => serde_urlencoded::to_string(&search).map_err(anyhow::Error::from)?,
        is_filtered => filter.state.is_some() || !filter.terms.is_empty() || filled(&search.since).or(filled(&search.until)).is_some(),
        search,
        states => ApprovalState::VARIANTS,
        agents => IndexSet::<_>::from_iter(team.iter().map(|(name, _)| name)),
        tools => IndexSet::<_>::from_iter(gated.map(|(name, _)| name)),
    };
    Ok(super::page(&staff, "approvals", "approvals.html", context).await?.into_response())
}
