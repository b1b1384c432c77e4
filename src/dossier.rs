//! All that is stored about one user, as JSON.

use crate::domain::{Event, EventKind, File, Handoff, Json, Object, Requester, RunRecord};
use crate::gate::{Findings, Gate};
use crate::memory;
use crate::store::Tx;
use crate::views::{CallDetails, RunView, Viewer};
use anyhow::Result;
use indexmap::{IndexMap, IndexSet};
use serde::Serialize;
use serde_json::{Value, json};

#[derive(Serialize)]
struct Dossier<'a> {
    user: &'a str,
    /// The chat accounts that are or were theirs.
    accounts: &'a IndexSet<String>,
    runs: Vec<Entry<'a>>,
    /// Data URLs, by their ids.
    images: IndexMap<&'a str, String>,
    /// By agent.
    notes: IndexMap<&'a str, Vec<String>>,
    memories: Vec<Value>,
    handoffs: Vec<Handoff>,
    audit_events: Vec<Event>,
}

#[derive(Serialize)]
struct Entry<'a> {
    #[serde(flatten)]
    run: RunView<'a>,
    source: &'a str,
    requester: &'a Requester,
    context: &'a Object,
    data: &'a Option<Json>,
    files: &'a [File],
    calls: Vec<CallDetails<'a>>,
}

impl<'a> Entry<'a> {
    fn of(record: &'a RunRecord, gate: &'a Gate) -> Self {
        let run = &record.run;
        Self {
            run: RunView::with_steps(record, Viewer::of(gate)),
            source: &run.origin.source,
            requester: &run.origin.requester,
            context: &run.given.context,
            data: &run.given.input,
            files: &run.files,
            calls: record.all_calls().into_iter().map(CallDetails::of).collect(),
        }
    }
}

/// `None` if nothing is known of them. The audit log records that `by` has read it.
pub async fn export(gate: &Gate, name: &str, by: String) -> Result<Option<String>> {
    let Findings { user, traces, events } = gate.find_user(name).await?;
    let origins = || traces.iter().map(|trace| &trace.origin);
    let (mut db, mut records) = (gate.store.read().await?, Vec::new());
    for trace in traces.iter().filter(|trace| trace.origin.callers.is_empty()) {
        records.extend(db.run_record(trace.run).await?);
    }
    records.iter_mut().for_each(remove_quotes);
    let (images, notes, memories, handoffs, audit_events) = Default::default();
    let runs = records.iter().map(|record| Entry::of(record, gate)).collect();
    let mut dossier =
        Dossier { user: name, accounts: &user.accounts, runs, images, notes, memories, handoffs, audit_events };

    for image in records.iter().flat_map(|record| &record.run.files).filter_map(File::image) {
        let stored = db.image(&image.id).await?;
        dossier.images.extend(stored.map(|(kind, base64)| (image.id.as_str(), format!("data:{kind};base64,{base64}"))));
    }
    let writers = IndexMap::<_, _>::from_iter(origins().map(|origin| ((&origin.agent, &origin.requester.id), origin)));
    for origin in writers.into_values() {
        dossier.notes.entry(&origin.agent).or_default().extend(db.notes(origin, i64::MAX).await?);
    }
    for conversation in IndexSet::<_>::from_iter(origins().map(|origin| &origin.conversation)) {
        dossier.handoffs.extend(db.handoffs_in(conversation).await?.into_iter().filter(|it| user.has_sent(&it.origin)));
    }
    let calls = records.iter().flat_map(RunRecord::all_calls).map(|call| call.id.to_string());
    for subject in Vec::from_iter(calls.chain(dossier.handoffs.iter().map(|handoff| handoff.id.to_string()))) {
        // Such an event names whoever else tried to vote.
        dossier
            .audit_events
            .extend(db.events_of(&subject).await?.into_iter().filter(|event| !event.is(EventKind::VoteRefused)));
    }
    dossier.audit_events.extend(events);
    drop(db);

    for key in memory::keys_of(&gate.config, origins()) {
        let mut db = gate.store.read().await?;
        let (sharers, summary) = (db.origins_of_history(&key.history()).await?, db.summary_of(&key.history()).await?);
        drop(db);
        // A history that others share is not this user's to read.
        if !sharers.is_empty()
            && sharers.iter().all(|origin| user.has_sent(origin))
            && (summary.is_some() || key.store.is_some())
        {
            let messages = memory::shown_messages(&gate.memory.stored_elsewhere(&key, u32::MAX).await?);
            dossier
                .memories
                .push(json!({ "store": key.store, "key": key.key, "summary": summary, "messages": messages }));
        }
    }
    if records.is_empty() && dossier.audit_events.is_empty() && dossier.accounts.is_empty() {
        return Ok(None);
    }
    let detail = format!("{} runs of a user", records.len());
    let record = async move |tx: &mut Tx| Ok(_ = tx.audit("service", EventKind::Exported, Some(&by), detail));
    gate.store.write(record).await?;
    Ok(Some(serde_json::to_string_pretty(&dossier)?))
}

/// A card may quote an earlier call for the same action, which may be another user's.
fn remove_quotes(record: &mut RunRecord) {
    let grounds =
        record.calls.iter_mut().flat_map(|call| &mut call.approval).flat_map(|approval| &mut approval.grounds);
    grounds.for_each(|ground| *ground = ground.without_quote());
    record.helpers.iter_mut().for_each(remove_quotes);
}
