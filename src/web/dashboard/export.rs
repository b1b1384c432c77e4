//! All the approvals that a search finds, as a file. It is written a page at a time, however many there are.

use super::search::Search;
use crate::domain::spreadsheet::{BYTE_ORDER_MARK, write_row};
use crate::domain::{Approval, Call, Json, Object};
use crate::gate::Gate;
use crate::store::ApprovalFilter;
use crate::views::{ApprovalView, Viewer};
use crate::web::auth::Staff;
use crate::web::problem::Problem;
use anyhow::Result;
use axum::body::Body;
use axum::extract::Query;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::IntoResponse;
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use std::io::Write;

const AT_ONCE: usize = 500;
const COLUMNS: [&str; 13] = [
    "id",
    "created_at",
    "ended_at",
    "state",
    "call_state",
    "agent",
    "tool",
    "parameters",
    "fixed",
    "target",
    "requester",
    "reviews",
    "votes",
];

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Format {
    #[default]
    Csv,
    Jsonl,
}

#[derive(Deserialize)]
pub(in crate::web) struct Wanted {
    #[serde(default)]
    format: Format,
}

pub(in crate::web) async fn file(
    staff: Staff,
    Query(search): Query<Search>,
    Query(Wanted { format }): Query<Wanted>,
) -> Result<impl IntoResponse, Problem> {
    let (kind, ending, start) = match format {
        Format::Csv => {
            let mut start = Vec::from(BYTE_ORDER_MARK);
            ("text/csv; charset=utf-8", "csv", write_row(&mut start, COLUMNS).map(|()| start))
        }
        Format::Jsonl => ("application/jsonl", "jsonl", Ok(Vec::new())),
    };
    let first = (staff.web.gate.clone(), Some(search.filter(&staff, AT_ONCE)?));
    let pages = stream::try_unfold(first, move |(gate, filter)| async move {
        let Some(filter) = filter else { return anyhow::Ok(None) };
        let (calls, next) = gate.store.read().await?.approvals_nearby(&filter).await?;
        let rest = next.map(|after| ApprovalFilter { after: Some(after), ..filter });
        Ok(Some((written(&gate, &calls, format)?, (gate, rest))))
    });
    let headers =
        [(CONTENT_TYPE, kind.into()), (CONTENT_DISPOSITION, format!("attachment; filename=approvals.{ending}"))];
    Ok((headers, Body::from_stream(stream::iter([start.map_err(Into::into)]).chain(pages))))
}

fn written(gate: &Gate, calls: &[Call], format: Format) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    for (call, approval) in calls.iter().filter_map(|call| Some((call, call.approval.as_ref()?))) {
        match format {
            Format::Csv => write_row(&mut out, cells(call, approval))?,
            Format::Jsonl => writeln!(out, "{}", serde_json::to_string(&ApprovalView::of(call, Viewer::of(gate)))?)?,
        }
    }
    Ok(out)
}

fn cells(call: &Call, approval: &Approval) -> [String; COLUMNS.len()] {
    let as_json = |values: &Object| Json::Object(values.clone()).to_string();
    let votes = approval.votes.iter().filter(|vote| !vote.void).map(|vote| {
        let reason = vote.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
        format!("{}: {}{reason}", vote.by, <&str>::from(vote.decision))
    });
    [
        approval.id.to_string(),
        call.created_at.to_string(),
        approval.ended_at.map(|at| at.to_string()).unwrap_or_default(),
        <&str>::from(approval.state).into(),
        <&str>::from(call.state).into(),
        call.origin.path_text(),
        call.frozen.tool.clone(),
        as_json(&call.frozen.parameters),
        as_json(&call.frozen.fixed),
        call.frozen.target.clone(),
        call.origin.requester.id.clone(),
        approval.reviews.join(", "),
        Vec::from_iter(votes).join("\n"),
    ]
}
