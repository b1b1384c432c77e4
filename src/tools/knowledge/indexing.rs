//! One pass through a folder, which reads only what has changed.

use super::Library;
use super::folder::{self, Files, Stamp};
use super::index::{Entry, Writer};
use super::passages::{self, Passage};
use super::reading::Kind;
use crate::domain::sha256;
use crate::model::RankingError;
use anyhow::{Context, Result};
use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::{Duration, Instant};
use tokio::task::spawn_blocking;

/// In bytes.
const LARGEST_FILE: u64 = 100 << 20;
const AT_ONCE: usize = 4;
/// A pass that is stopped loses no more than this.
const BETWEEN_COMMITS: Duration = Duration::from_secs(10);

/// What the index holds of each file. It is committed with the passages.
pub(super) type Records = BTreeMap<String, Record>;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Record {
    stamp: Option<Stamp>,
    hash: String,
    passages: usize,
    problem: Option<String>,
    may_pass: bool,
    lacks_vectors: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Effort {
    Routine,
    /// Also tries again what may have failed by chance, which can cost money.
    Thorough,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Report {
    pub files: usize,
    pub passages: usize,
    /// In this pass.
    pub read: usize,
    pub removed: usize,
    /// By the file's path.
    pub problems: BTreeMap<String, String>,
}

/// Is told how many files are done, of how many, and the latest.
type Progress<'p> = &'p (dyn Fn(usize, usize, &str) + Sync);

/// The reason for which the embeddings model is not asked again in this pass.
type Outage = OnceLock<String>;

impl Library {
    pub async fn update(&self, effort: Effort, progress: Progress<'_>) -> Result<Report> {
        let (index, folder, indexes) =
            (self.index().await?, self.settings.folder.clone(), self.settings.indexes.clone());
        let files = spawn_blocking(move || folder::list(&folder, &indexes)).await?;
        let files = files.with_context(|| format!("cannot read {}", self.settings.folder.display()))?;
        let (mut records, outage, mut report) = (index.records().await?, Outage::new(), Report::default());
        if records.values().any(|record| record.lacks_vectors) {
            let _ = self.embed(&["Is the model back?".into()], &outage).await;
        }
        let is_wanted = |record: &Record| {
            (record.lacks_vectors && outage.get().is_none()) || (record.may_pass && effort == Effort::Thorough)
        };
        if !due(&files, &records, is_wanted).is_empty() || records.keys().any(|name| !files.contains_key(name)) {
            progress(0, 0, "waiting for another process that is indexing");
            let mut writer = Writer::once_free(index.clone()).await?;
            // Another process may have done the work meanwhile.
            records = index.records().await?;
            for (name, _) in records.extract_if(.., |name, _| !files.contains_key(name)) {
                (writer, report.removed) = (writer.replace(name, Vec::new()).await?, report.removed + 1);
            }
            let due = due(&files, &records, is_wanted);
            let (count, mut committed) = (due.len(), Instant::now());
            progress(0, count, "");
            let mut taken = stream::iter(due)
                .map(|(name, file, known)| self.take_in(name, file, known, &outage))
                .buffer_unordered(AT_ONCE)
                .enumerate();
            while let Some((done, (name, record, entries))) = taken.next().await {
                progress(done + 1, count, &name);
                if let Some(entries) = entries {
                    (writer, report.read) = (writer.replace(name.clone(), entries).await?, report.read + 1);
                }
                records.insert(name, record);
                if committed.elapsed() > BETWEEN_COMMITS {
                    (writer, committed) = (writer.commit(&records).await?, Instant::now());
                }
            }
            writer.commit(&records).await?.finish().await?;
        }
        (report.files, report.passages) = (records.len(), records.values().map(|record| record.passages).sum());
        report.problems = records.into_iter().filter_map(|(name, record)| Some((name, record.problem?))).collect();
        Ok(report)
    }

    /// Has the first search find the index loaded.
    pub async fn warm_up(&self) -> Result<()> {
        let (index, has_vectors) = (self.index().await?, self.settings.embeddings.is_some());
        spawn_blocking(move || index.view(has_vectors).map(drop)).await?
    }

    /// Gives no entries if the file was only touched.
    async fn take_in(
        &self,
        name: String,
        file: File,
        known: Option<Record>,
        outage: &Outage,
    ) -> (String, Record, Option<Vec<Entry>>) {
        let stamp = file.as_ref().ok().map(|(_, stamp)| *stamp);
        let (kind, bytes, hash) = match load(&name, file).await {
            Ok(loaded) => loaded,
            Err(problem) => {
                // Its permissions may be mended without a change of its stamp.
                let may_pass = Kind::of(&name).is_ok();
                return (
                    name,
                    Record { stamp, problem: Some(problem), may_pass, ..Record::default() },
                    Some(Vec::new()),
                );
            }
        };
        if let Some(known) = known.filter(|known| known.hash == hash) {
            return (name, Record { stamp, ..known }, None);
        }
        let (reading, source) = (self.read(kind, bytes).await, name.clone());
        let passages = spawn_blocking(move || passages::of(&source, reading.parts)).await.unwrap_or_default();
        let vectors = self.embed(&Vec::from_iter(passages.iter().map(Passage::in_context)), outage).await;
        let failure = vectors.as_ref().err();
        let unembedded = failure.map(|cause| format!("it is found by its words alone, because {cause}"));
        let record = Record {
            stamp,
            hash,
            passages: passages.len(),
            may_pass: reading.may_pass || failure.is_some(),
            lacks_vectors: failure.is_some_and(|failure| !failure.is_about_texts),
            problem: reading.problem.or(unembedded).or(passages.is_empty().then(|| "it has no text".into())),
        };
        let mut vectors = vectors.into_iter().flatten();
        (name, record, Some(passages.into_iter().map(|passage| (passage, vectors.next())).collect()))
    }

    async fn embed(&self, texts: &[String], outage: &Outage) -> Result<Vec<Vec<f32>>, RankingError> {
        let Some(model) = self.settings.embeddings.as_ref().filter(|_| !texts.is_empty()) else {
            return Ok(Vec::new());
        };
        if let Some(cause) = outage.get().cloned() {
            return Err(RankingError { cause, is_about_texts: false });
        }
        let vectors = self.rankers.embed(model, texts).await;
        if let Err(RankingError { cause, is_about_texts: false }) = &vectors {
            outage.get_or_init(|| cause.clone());
        }
        vectors
    }
}

type File = Result<(PathBuf, Stamp), String>;

/// Each with its record, unless it must be read whether or not it has changed.
fn due(files: &Files, records: &Records, is_wanted: impl Fn(&Record) -> bool) -> Vec<(String, File, Option<Record>)> {
    let each = files.iter().filter_map(|(name, file)| {
        let known = records.get(name).filter(|record| !is_wanted(record));
        let is_unchanged = known.is_some_and(|known| known.stamp == file.as_ref().ok().map(|(_, stamp)| *stamp));
        (!is_unchanged).then(|| (name.clone(), file.clone(), known.cloned()))
    });
    each.collect()
}

async fn load(name: &str, file: File) -> Result<(Kind, Vec<u8>, String), String> {
    let ((path, (size, ..)), kind) = (file?, Kind::of(name)?);
    if size > LARGEST_FILE {
        return Err(format!("it is larger than {} MiB", LARGEST_FILE >> 20));
    }
    let read = move || std::fs::read(path).map(|bytes| (sha256(&bytes), bytes)).map_err(|error| error.to_string());
    spawn_blocking(read).await.map_err(|error| error.to_string())?.map(|(hash, bytes)| (kind, bytes, hash))
}
