//! How reviews have gone over time, and what the agents have cost.

use crate::store::{Tally, WAITS};
use crate::web::auth::Staff;
use crate::web::problem::Problem;
use axum::extract::Query;
use axum::response::Html;
use jiff::ToSpan;
use jiff::tz::TimeZone;
use minijinja::{Value, context};
use serde::Deserialize;
use std::cmp::Reverse;
use std::collections::HashMap;

const SPANS: [i64; 3] = [7, 30, 90];
/// A tool is a candidate for a rule if it has had this many decisions,
const ENOUGH: i64 = 20;
/// and this many in a hundred were approvals without a change.
const NEARLY_ALWAYS: i64 = 95;

#[derive(Deserialize)]
pub(in crate::web) struct Wanted {
    days: Option<i64>,
}

pub(in crate::web) async fn page(staff: Staff, Query(Wanted { days }): Query<Wanted>) -> Result<Html<String>, Problem> {
    let (store, visibility) = (&staff.web.gate.store, staff.visibility());
    let days = days.filter(|days| SPANS.contains(days)).unwrap_or(SPANS[1]);
    let since = TimeZone::UTC.to_datetime(store.clock().now()).date().saturating_sub((days - 1).days());
    let mut db = store.read().await?;
    let by_day = HashMap::<_, _>::from_iter(db.tallies_by_day(since, &visibility).await?);
    let (by_tool, mut costs) = (db.tallies_by_tool(since, &visibility).await?, db.usage_by_agent(since).await?);
    drop(db);

    let day = |number: i64| {
        let day = since.saturating_add(number.days()).to_string();
        context! { day, ..Value::from_serialize(by_day.get(&day).copied().unwrap_or_default()) }
    };
    let wait = |(index, (name, _)): (usize, &(&str, i64))| context! { name, count => by_day.values().map(|tally| tally.waits[index]).sum::<i64>() };
    costs.retain(|(agent, _)| visibility.covers_agent(agent));
    costs.sort_by_key(|(_, usage)| Reverse((usage.cost, usage.tokens())));
    let context = context! {
        days,
        spans => SPANS,
        by_day => Vec::from_iter((0..days).map(day)),
        busiest => by_day.values().map(Tally::total).max().unwrap_or(0),
        waits => Vec::from_iter(WAITS.iter().enumerate().map(wait)),
        costs => Vec::from_iter(costs.iter().map(|(agent, usage)| context! { agent, cost => usage.cost, tokens => usage.tokens() })),
        candidates => candidates(by_tool),
        enough => ENOUGH,
        nearly_always => NEARLY_ALWAYS,
    };
    super::page(&staff, "charts", "charts.html", context).await
}

fn candidates(mut by_tool: Vec<(String, Tally)>) -> Vec<Value> {
    by_tool.sort_by_key(|(_, tally)| Reverse(tally.approved));
    let candidate = |(tool, tally): (String, Tally)| {
        let decisions = tally.approved + tally.rejected;
        let share = (100 * (tally.approved - tally.edited)).checked_div(decisions)?;
        (decisions >= ENOUGH && share >= NEARLY_ALWAYS).then(|| context! { tool, decisions, share })
    };
    by_tool.into_iter().filter_map(candidate).collect()
}
