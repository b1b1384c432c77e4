//! The passages of one folder on disk, and finding some by their words and by their meaning.

use super::indexing::Records;
use super::passages::Passage;
use super::vectors::{self, Vectors};
use super::words;
use anyhow::{Context, Result};
use indexmap::{IndexMap, IndexSet};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};
use tantivy::collector::TopDocs;
use tantivy::directory::MmapDirectory;
use tantivy::directory::error::LockError;
use tantivy::index::SegmentId;
use tantivy::query::{AllQuery, BooleanQuery, ConstScoreQuery, EnableScoring, Query, TermSetQuery};
use tantivy::schema::{Field, IndexRecordOption, STORED, STRING, Schema, TextFieldIndexing, TextOptions, Value};
use tantivy::tokenizer::Language;
use tantivy::{
    DocAddress, IndexReader, IndexWriter, ReloadPolicy, Searcher, SegmentReader, TantivyDocument, TantivyError, Term,
};
use tokio::task::spawn_blocking;

/// From each of the two rankings.
const CANDIDATES: usize = 50;
/// The usual constant of reciprocal rank fusion.
const DAMPING: f32 = 60.0;
/// In bytes.
const WRITERS_MEMORY: usize = 50 << 20;

/// With its embedding.
pub(super) type Entry = (Passage, Option<Vec<f32>>);

pub(super) struct Index {
    index: tantivy::Index,
    reader: IndexReader,
    /// It is written anew with each commit, by whichever process.
    manifest: PathBuf,
    view: Mutex<Option<Arc<View>>>,
    file: Field,
    /// Each that the file is in, at every depth.
    folders: Field,
    words: Field,
    passage: Field,
    vector: Field,
}

/// The index as one commit left it.
pub(super) struct View {
    committed: SystemTime,
    searcher: Searcher,
    vectors: HashMap<SegmentId, Arc<Vectors>>,
}

pub(super) struct Search {
    pub query: String,
    pub meaning: Option<Vec<f32>>,
    pub min_similarity: f32,
    pub within: Option<Vec<String>>,
    pub wanted: usize,
}

impl Index {
    pub fn open(place: &Path, language: Option<Language>) -> Result<Self> {
        let mut schema = Schema::builder();
        let by_words =
            TextFieldIndexing::default().set_tokenizer("words").set_index_option(IndexRecordOption::WithFreqs);
        let [file, folders] = ["file", "folders"].map(|name| schema.add_text_field(name, STRING));
        let words = schema.add_text_field("words", TextOptions::default().set_indexing_options(by_words));
        let [passage, vector] = ["passage", "vector"].map(|name| schema.add_bytes_field(name, STORED));
        let open = || -> Result<_> {
            std::fs::create_dir_all(place)?;
            let index = tantivy::Index::open_or_create(MmapDirectory::open(place)?, schema.build())?;
            index.tokenizers().register("words", words::analyzer(language));
            Ok((index.reader_builder().reload_policy(ReloadPolicy::Manual).try_into()?, index))
        };
        let (reader, index) = open().with_context(|| {
            format!("cannot open the index {}, which can be deleted and built anew", place.display())
        })?;
        Ok(Self {
            index,
            reader,
            manifest: place.join("meta.json"),
            view: Mutex::default(),
            file,
            folders,
            words,
            passage,
            vector,
        })
    }

    pub fn has_been_deleted(&self) -> bool {
        !self.manifest.exists()
    }

    pub async fn records(self: &Arc<Self>) -> Result<Records> {
        let this = self.clone();
        spawn_blocking(move || Ok(serde_json::from_str(this.index.load_metas()?.payload.as_deref().unwrap_or("{}"))?))
            .await?
    }

    pub fn view(&self, has_vectors: bool) -> Result<Arc<View>> {
        let (committed, mut latest) =
            (self.manifest.metadata()?.modified()?, self.view.lock().unwrap_or_else(PoisonError::into_inner));
        let is_current = |view: &&Arc<View>| {
            view.committed == committed && (!has_vectors || view.vectors.len() == view.searcher.segment_readers().len())
        };
        if let Some(view) = latest.as_ref().filter(is_current) {
            return Ok(view.clone());
        }
        self.reader.reload()?;
        let (searcher, mut vectors) = (self.reader.searcher(), HashMap::new());
        for segment in searcher.segment_readers() {
            let known = latest.as_ref().and_then(|view| view.vectors.get(&segment.segment_id()).cloned());
            let loaded = known.map(Ok).or_else(|| has_vectors.then(|| self.vectors_of(segment))).transpose()?;
            vectors.extend(loaded.map(|loaded| (segment.segment_id(), loaded)));
        }
        Ok(latest.insert(Arc::new(View { committed, searcher, vectors })).clone())
    }

    fn vectors_of(&self, segment: &SegmentReader) -> Result<Arc<Vectors>> {
        let mut vectors = Vectors::default();
        for stored in segment.get_store_reader(1)?.iter::<TantivyDocument>(None) {
            vectors.push(stored?.get_first(self.vector).and_then(|vector| vector.as_bytes()).unwrap_or_default());
        }
        Ok(vectors.into())
    }

    pub fn search(&self, search: &Search) -> Result<Vec<Passage>> {
        let view = self.view(search.meaning.is_some())?;
        let in_folders = |folders: &Vec<String>| {
            TermSetQuery::new(folders.iter().map(|folder| Term::from_field_text(self.folders, folder)))
        };
        let filter = search.within.as_ref().map(in_folders);
        let by_meaning =
            search.meaning.as_ref().map(|meaning| view.nearest(meaning, search.min_similarity, filter.as_ref()));
        let mut fused = IndexMap::<DocAddress, f32>::new();
        for ranking in by_meaning.into_iter().chain([self.by_words(&view, &search.query, filter)]) {
            for (rank, passage) in ranking?.into_iter().enumerate() {
                *fused.entry(passage).or_default() += 1.0 / (DAMPING + 1.0 + rank as f32);
            }
        }
        fused.sort_by(|_, one, _, other| other.total_cmp(one));
        let load = |address| {
            let stored: TantivyDocument = view.searcher.doc(address)?;
            Ok(serde_json::from_slice(
                stored.get_first(self.passage).and_then(|passage| passage.as_bytes()).unwrap_or_default(),
            )?)
        };
        fused.into_keys().take(search.wanted).map(load).collect()
    }

    /// The query is only ever words, and has no syntax.
    fn by_words(&self, view: &View, query: &str, filter: Option<TermSetQuery>) -> Result<Vec<DocAddress>> {
        let (mut analyzer, mut terms) = (self.index.tokenizer_for_field(self.words)?, IndexSet::new());
        analyzer
            .token_stream(&words::spaced(query))
            .process(&mut |token| terms.extend([Term::from_field_text(self.words, &token.text)]));
        let mut query = BooleanQuery::new_multiterms_query(terms.into_iter().collect());
        if let Some(filter) = filter {
            query = BooleanQuery::intersection(vec![
                Box::new(query),
                Box::new(ConstScoreQuery::new(Box::new(filter), 0.0)),
            ]);
        }
        Ok(view
            .searcher
            .search(&query, &TopDocs::with_limit(CANDIDATES).order_by_score())?
            .into_iter()
            .map(|(_, passage)| passage)
            .collect())
    }
}

impl View {
    fn nearest(&self, meaning: &[f32], least: f32, filter: Option<&TermSetQuery>) -> Result<Vec<DocAddress>> {
        let (query, mut near) = (vectors::pack(meaning), Vec::new());
        let allowed = filter
            .map_or(&AllQuery as &dyn Query, |filter| filter)
            .weight(EnableScoring::disabled_from_searcher(&self.searcher))?;
        for (number, segment) in (0..).zip(self.searcher.segment_readers()) {
            let vectors = &self.vectors[&segment.segment_id()];
            allowed.for_each_no_score(segment, &mut |passages| {
                for &passage in passages.iter().filter(|&&passage| !segment.is_deleted(passage)) {
                    let similarity =
                        vectors.similarity(passage as usize, &query).filter(|&similarity| similarity >= least);
                    near.extend(similarity.map(|similarity| (similarity, DocAddress::new(number, passage))));
                }
            })?;
        }
        let best_first = |one: &(f32, _), other: &(f32, _)| other.0.total_cmp(&one.0);
        if near.len() > CANDIDATES {
            near.select_nth_unstable_by(CANDIDATES, best_first);
            near.truncate(CANDIDATES);
        }
        near.sort_by(best_first);
        Ok(near.into_iter().map(|(_, passage)| passage).collect())
    }
}

/// Only one process has it at a time. Each of its steps may block, so it moves to another thread and back.
pub(super) struct Writer {
    writer: IndexWriter,
    index: Arc<Index>,
}

impl Writer {
    pub async fn once_free(index: Arc<Index>) -> Result<Self> {
        loop {
            match index.index.writer_with_num_threads(1, WRITERS_MEMORY) {
                Err(TantivyError::LockFailure(LockError::LockBusy, _)) => {
                    tokio::time::sleep(Duration::from_millis(250)).await
                }
                writer => return Ok(Self { writer: writer?, index }),
            }
        }
    }

    pub async fn replace(self, file: String, entries: Vec<Entry>) -> Result<Self> {
        spawn_blocking(move || {
            let Self { writer, index } = &self;
            writer.delete_term(Term::from_field_text(index.file, &file));
            let title = file.rsplit('/').next().and_then(|name| Some(name.rsplit_once('.')?.0)).unwrap_or_default();
            for (passage, vector) in entries {
                let mut stored = TantivyDocument::new();
                stored.add_text(index.file, &file);
                file.match_indices('/').for_each(|(end, _)| stored.add_text(index.folders, &file[..end]));
                stored.add_text(index.words, words::spaced(&format!("{title}\n{}", passage.in_context())));
                stored.add_bytes(index.passage, &serde_json::to_vec(&passage)?);
                vector.iter().for_each(|vector| stored.add_bytes(index.vector, &vectors::pack(vector)));
                writer.add_document(stored)?;
            }
            Ok(self)
        })
        .await?
    }

    pub async fn commit(mut self, records: &Records) -> Result<Self> {
        let records = serde_json::to_string(records)?;
        spawn_blocking(move || {
            let mut commit = self.writer.prepare_commit()?;
            commit.set_payload(&records);
            commit.commit()?;
            Ok(self)
        })
        .await?
    }

    pub async fn finish(self) -> Result<()> {
        Ok(spawn_blocking(move || self.writer.wait_merging_threads()).await??)
    }
}
