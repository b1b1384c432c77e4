//! Prometheus metrics. Counters and histograms are this process's own. The backlog is the database's.

use crate::config::Config;
use crate::domain::Usage;
use jiff::Timestamp;
use metrics::{counter, describe_counter, describe_gauge, describe_histogram, gauge, histogram};
use metrics_exporter_prometheus::{Matcher, PrometheusBuilder, PrometheusHandle};
use std::sync::LazyLock;
use std::time::Duration;

pub(super) const DECISION_WAIT: &str = "countersign_decision_wait_seconds";
const SHORT_WAITS: [f64; 14] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 30.0, 120.0];
const PEOPLES_WAITS: [f64; 8] = [10.0, 60.0, 300.0, 900.0, 3600.0, 14_400.0, 86_400.0, 604_800.0];

static RECORDER: LazyLock<PrometheusHandle> = LazyLock::new(|| {
    let builder = PrometheusBuilder::new().set_buckets(&SHORT_WAITS);
    let builder = builder.and_then(|it| it.set_buckets_for_metric(Matcher::Full(DECISION_WAIT.into()), &PEOPLES_WAITS));
    let handle = builder.and_then(PrometheusBuilder::install_recorder).expect("it is the only recorder");
    describe_counter!("countersign_approvals_requested_total", "Approvals that were asked for.");
    describe_counter!("countersign_decisions_total", "Approvals that have ended, by their state.");
    describe_counter!("countersign_calls_total", "Calls that have ended, by their state.");
    describe_counter!("countersign_runs_total", "Runs that have ended, by their state.");
    describe_counter!("countersign_deliveries_total", "Attempts to send a card or a text.");
    describe_counter!("countersign_tokens_total", "Tokens of the models' answers. The cached are among the input.");
    describe_counter!("countersign_http_requests_total", "Requests that were answered.");
    describe_histogram!(DECISION_WAIT, "From the request for an approval to its end.");
    describe_histogram!("countersign_http_seconds", "From a request to the start of its answer.");
    describe_histogram!("countersign_model_seconds", "One request to a model.");
    describe_histogram!("countersign_tool_seconds", "One attempt at a call.");
    describe_histogram!("countersign_delivery_seconds", "One attempt to send a card or a text.");
    describe_histogram!("countersign_transaction_seconds", "One writing transaction, with its commit.");
    handle
});

/// Nothing is counted until this has been called. Measurements pile up until it is called again.
pub fn collect() {
    RECORDER.run_upkeep();
}

fn outcome(is_ok: bool) -> &'static str {
    if is_ok { "ok" } else { "error" }
}

pub fn request_answered(route: &str, status: u16, took: Duration) {
    counter!("countersign_http_requests_total", "route" => route.to_owned(), "status" => status.to_string())
        .increment(1);
    histogram!("countersign_http_seconds", "route" => route.to_owned()).record(took);
}

pub fn model_asked(model: &str, took: Duration, is_ok: bool) {
    histogram!("countersign_model_seconds", "model" => model.to_owned(), "outcome" => outcome(is_ok)).record(took);
}

pub fn tokens_used(model: &str, usage: &Usage) {
    for (kind, count) in
        [("input", usage.input_tokens), ("cached", usage.cached_tokens), ("output", usage.output_tokens)]
    {
        counter!("countersign_tokens_total", "model" => model.to_owned(), "kind" => kind)
            .increment(count.unsigned_abs());
    }
}

pub fn tool_attempted(tool: &str, took: Duration) {
    histogram!("countersign_tool_seconds", "tool" => tool.to_owned()).record(took);
}

pub fn delivery_attempted(channel: &str, took: Duration, is_ok: bool) {
    counter!("countersign_deliveries_total", "channel" => channel.to_owned(), "outcome" => outcome(is_ok)).increment(1);
    histogram!("countersign_delivery_seconds", "channel" => channel.to_owned()).record(took);
}

pub fn transaction_ended(took: Duration, is_ok: bool) {
    histogram!("countersign_transaction_seconds", "outcome" => outcome(is_ok)).record(took);
}

pub struct Backlog {
    pub approvals: Vec<Pending>,
    /// By status.
    pub runs: Vec<(String, i64)>,
    /// By channel.
    pub unsent: Vec<(String, i64)>,
    /// Calls, by agent.
    pub unknown: Vec<(String, i64)>,
}

/// The approvals of one agent that need the same reviews.
pub struct Pending {
    pub agent: String,
    pub reviews: String,
    pub count: i64,
    pub since: Timestamp,
}

/// How this process is doing.
pub struct Vitals {
    pub load: usize,
    pub waiting_writes: usize,
    /// `None` if the database does not answer.
    pub backlog: Option<Backlog>,
}

pub fn render(vitals: Vitals, config: &Config, now: Timestamp) -> String {
    // A recorder of their own, so that no gauge outlives what it was about.
    let gauges = PrometheusBuilder::new().build_recorder();
    metrics::with_local_recorder(&gauges, || {
        for (name, help, value) in [
            ("countersign_load", "The runs in this process's memory, as `server.max_runs` counts them.", vitals.load),
            ("countersign_waiting_writes", "Writes that are queued or under way.", vitals.waiting_writes),
            ("countersign_database_up", "1 if the database has answered.", vitals.backlog.is_some().into()),
        ] {
            describe_gauge!(name, help);
            gauge!(name).set(value as f64);
        }
        vitals.backlog.into_iter().for_each(|backlog| set_backlog(backlog, config, now));
    });
    RECORDER.render() + &gauges.handle().render()
}

fn set_backlog(Backlog { approvals, runs, unsent, unknown }: Backlog, config: &Config, now: Timestamp) {
    describe_gauge!("countersign_pending_approvals", "Approvals that are pending.");
    describe_gauge!("countersign_oldest_pending_seconds", "The age of the oldest of them.");
    let none = |agent: &String, review: &String| Pending {
        agent: agent.clone(),
        reviews: review.clone(),
        count: 0,
        since: now,
    };
    let zeros = config.entry_agents().flat_map(|agent| config.reviews.keys().map(move |review| none(agent, review)));
    for Pending { agent, reviews, count, since } in zeros.chain(approvals) {
        let labels = [("agent", agent), ("review", reviews)];
        gauge!("countersign_pending_approvals", &labels).set(count as f64);
        gauge!("countersign_oldest_pending_seconds", &labels).set(now.duration_since(since).as_secs_f64().max(0.0));
    }
    let (statuses, agents) = (["queued", "running"].map(String::from), config.entry_agents());
    for (name, help, label, usual, counts) in [
        ("countersign_open_runs", "Runs that are queued or running.", "status", Vec::from_iter(&statuses), runs),
        (
            "countersign_unsent_deliveries",
            "Cards and texts in the outbox.",
            "channel",
            config.channels.keys().collect(),
            unsent,
        ),
        (
            "countersign_unknown_calls",
            "Calls whose outcome a person has yet to check.",
            "agent",
            agents.collect(),
            unknown,
        ),
    ] {
        describe_gauge!(name, help);
        for (value, count) in usual.into_iter().map(|value| (value.clone(), 0)).chain(counts) {
            gauge!(name, label => value).set(count as f64);
        }
    }
}
