//! `kind = "knowledge"`: searching a folder of documents. Its index is a cache that each machine builds for itself.

mod folder;
mod index;
mod indexing;
mod passages;
mod reading;
mod vectors;
mod words;

pub use indexing::{Effort, Report};

use crate::config::{Config, Knowledge};
use crate::domain::text::{is_longer, shortened};
use crate::domain::{Clock, Json, Object};
use crate::model::{Models, Rankers, RankingError};
use crate::template::{Part, Template, Values};
use anyhow::{Result, anyhow};
use index::Index;
use indexmap::IndexMap;
use passages::Passage;
use serde_json::json;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{Mutex, watch};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, timeout, timeout_at};

/// In characters.
const LONGEST_QUERY: usize = 1000;
const RERANKED: usize = 25;
/// How long after the start a search waits for the folder to be gone through.
const FIRST_PASS: Duration = Duration::from_secs(10);

/// One folder, with its index.
pub struct Library {
    /// Those of the first tool that searches it.
    pub settings: Knowledge,
    /// The shortest of its tools'.
    pub refresh: Duration,
    place: PathBuf,
    index: Mutex<Option<Arc<Index>>>,
    rankers: Rankers,
    models: Models,
    /// How the last pass through the folder went.
    pub report: watch::Sender<Option<Result<Report, String>>>,
    started: Instant,
}

/// By the place of their index.
pub fn libraries(config: &Arc<Config>, clock: &Clock) -> IndexMap<PathBuf, Library> {
    let mut libraries = IndexMap::new();
    for (_, settings) in config.knowledge() {
        let library = libraries.entry(config.index_of(settings)).or_insert_with_key(|place| Library {
            settings: settings.clone(),
            refresh: settings.refresh,
            place: place.clone(),
            index: Mutex::default(),
            rankers: Rankers::new(config.clone()),
            models: Models::new(config.clone(), clock.clone()),
            report: watch::Sender::default(),
            started: Instant::now(),
        });
        library.refresh = library.refresh.min(settings.refresh);
    }
    libraries
}

/// The target, and the values that the config supplies.
pub(super) fn describe(tool: &Knowledge, query: &str, values: Values) -> Result<(String, Object), String> {
    if is_longer(query, LONGEST_QUERY) {
        return Err(format!("a query can have at most {LONGEST_QUERY} characters"));
    }
    let within = subfolders(tool, values)?
        .map(|names| ("within".into(), Json::Array(names.into_iter().map(Json::String).collect())));
    Ok((format!("The documents in {}", tool.folder.display()), Object::from_iter(within)))
}

/// A value is one whole name, so that no user's can lead to another's folder.
fn subfolders(tool: &Knowledge, values: Values) -> Result<Option<Vec<String>>, String> {
    let name = |part: &Part| match (part, part.text(values)) {
        (Part::Expression(expression), name)
            if name.is_empty()
                || name.contains('/')
                || !matches!(values.of(expression), Json::String(_) | Json::Number(_)) =>
        {
            Err(format!("`{}` is not the name of one folder", expression.source()))
        }
        (_, name) => Ok(name.into_owned()),
    };
    let path = |template: &Template| template.parts.iter().map(name).collect();
    tool.within.as_ref().map(|within| within.iter().map(path).collect()).transpose()
}

impl Library {
    async fn index(&self) -> Result<Arc<Index>> {
        let (place, language) = (self.place.clone(), self.settings.language);
        let mut opened = self.index.lock().await;
        if opened.take_if(|index| index.has_been_deleted()).is_some() {
            self.report.send_replace(None);
        }
        match &*opened {
            Some(index) => Ok(index.clone()),
            None => Ok(opened.insert(Arc::new(spawn_blocking(move || Index::open(&place, language)).await??)).clone()),
        }
    }

    /// For the dashboard.
    pub fn trouble(&self) -> Option<String> {
        let folder = self.settings.folder.display();
        match self.report.borrow().as_ref()? {
            Err(cause) => Some(format!("{folder} could not be indexed: {cause}")),
            Ok(Report { problems, .. }) => problems.first_key_value().map(|(file, problem)| {
                format!(
                    "In {folder}, {file}: {problem}. `countersign index` lists each file with a problem ({}).",
                    problems.len()
                )
            }),
        }
    }

    /// A model that fails makes the search poorer, and the result says so.
    pub(super) async fn search(
        &self,
        tool: &Knowledge,
        query: String,
        values: Values<'_>,
        time_limit: Duration,
    ) -> Result<String> {
        let (share, mut reports, mut notes) = (time_limit / 3, self.report.subscribe(), Vec::new());
        let index = self.index().await?;
        let waited =
            timeout_at((self.started + FIRST_PASS).min(Instant::now() + share), reports.wait_for(Option::is_some))
                .await;
        if !waited.is_ok_and(|report| matches!(report.as_deref(), Ok(Some(Ok(_))))) {
            notes.push("Not every document has been indexed yet, so there may be more.");
        }
        let mut meaning = None;
        if let Some(model) = &tool.embeddings {
            meaning = unless_failed(timeout(share, self.rankers.embed(model, std::slice::from_ref(&query))).await)
                .and_then(|mut one| one.pop());
            notes.extend(
                meaning.is_none().then_some("Only the words of the query were looked for, and not its meaning."),
            );
        }
        let (index, wanted) =
            (index.clone(), if tool.rerank.is_some() { RERANKED.max(tool.results) } else { tool.results });
        let search = index::Search {
            query: query.clone(),
            meaning,
            within: subfolders(tool, values).map_err(|cause| anyhow!(cause))?,
            min_similarity: tool.min_similarity,
            wanted,
        };
        let mut found = spawn_blocking(move || index.search(&search)).await??;
        if let Some(model) = tool.rerank.as_ref().filter(|_| !found.is_empty()) {
            match unless_failed(
                timeout(
                    share,
                    self.rankers.rerank(model, &query, &Vec::from_iter(found.iter().map(Passage::in_context))),
                )
                .await,
            ) {
                Some(ranked) => {
                    let relevant =
                        ranked.into_iter().filter(|(_, score)| tool.min_relevance.is_none_or(|least| *score >= least));
                    found = relevant.filter_map(|(index, _)| found.get(index).cloned()).collect();
                }
                None => notes.push("The passages could not be put in order of relevance."),
            }
        }
        found.truncate(tool.results);
        notes.insert(
            0,
            if found.is_empty() {
                "Nothing was found. Try other words, or say that the documents do not answer this."
            } else {
                "Name the source of what you use."
            },
        );
        Ok(json!({ "passages": found, "note": notes.join(" ") }).to_string())
    }
}

fn unless_failed<T, E>(answer: Result<Result<T, RankingError>, E>) -> Option<T> {
    let answer = answer.map_or(Err("it gave no answer in time".into()), |answer| answer.map_err(|error| error.cause));
    answer
        .inspect_err(|cause| tracing::warn!("A search went on without one of its models: {}", shortened(cause, 300)))
        .ok()
}
