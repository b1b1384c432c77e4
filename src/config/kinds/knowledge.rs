//! `kind = "knowledge"`.

use super::KeyError;
use crate::config::{Config, values};
use crate::domain::sha256;
use crate::domain::text::suggestion;
use crate::template::{Environment, Handling, Part, Template};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use std::path::{Path, PathBuf};
use std::time::Duration;
use tantivy::tokenizer::Language;

const MOST_RESULTS: usize = 50;
/// Raising it has every folder indexed anew.
const INDEX_FORMAT: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Knowledge {
    pub folder: PathBuf,
    /// The subfolders that a call may search. Without this, all.
    pub within: Option<Vec<Template>>,
    /// Whose words are reduced to their stems. `None` for a language that has no rules for that.
    #[serde(default = "english", deserialize_with = "language")]
    pub language: Option<Language>,
    /// Names under `[models]`.
    pub embeddings: Option<String>,
    pub rerank: Option<String>,
    pub vision: Option<String>,
    #[serde(default = "five")]
    pub results: usize,
    /// The cosine below which a passage is not found by its meaning.
    #[serde(default = "a_quarter")]
    pub min_similarity: f32,
    /// The reranker's score below which a passage is dropped.
    pub min_relevance: Option<f32>,
    #[serde(default = "a_minute", deserialize_with = "values::duration", skip_serializing)]
    pub refresh: Duration,
    /// Holds a folder for each index.
    #[serde(default = "beside_the_database", skip_serializing)]
    pub indexes: PathBuf,
}

fn english() -> Option<Language> {
    Some(Language::English)
}

fn five() -> usize {
    5
}

fn a_quarter() -> f32 {
    0.25
}

fn a_minute() -> Duration {
    Duration::from_secs(60)
}

fn beside_the_database() -> PathBuf {
    "data/knowledge".into()
}

fn language<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Language>, D::Error> {
    use Language::*;
    let all = [
        Arabic, Danish, Dutch, English, Finnish, French, German, Greek, Hungarian, Italian, Norwegian, Portuguese,
        Romanian, Russian, Spanish, Swedish, Tamil, Turkish,
    ];
    let named = Vec::from_iter(
        all.map(|language| (format!("{language:?}").to_lowercase(), Some(language)))
            .into_iter()
            .chain([("other".into(), None)]),
    );
    let written = String::deserialize(deserializer)?.to_lowercase();
    let found = named.iter().find(|(name, _)| *name == written).map(|(_, language)| *language);
    found.ok_or_else(|| {
        Error::custom(format!(
            "`{written}` has no stemmer. {}",
            suggestion(&written, named.iter().map(|(name, _)| name.as_str()))
        ))
    })
}

impl Knowledge {
    pub(super) fn complete(&mut self, environment: &Environment, beside: &Path) -> Result<(), KeyError> {
        let folder = beside.join(&self.folder);
        self.folder = folder
            .canonicalize()
            .ok()
            .filter(|folder| folder.is_dir())
            .ok_or(("folder", format!("there is no folder {}.", folder.display())))?;
        self.indexes = beside.join(&self.indexes);
        self.within.iter_mut().flatten().for_each(|subfolder| subfolder.resolve(environment, |_| Handling::Shown));
        let is_inside =
            |path: String| path.split('/').all(|name| !["", ".", ".."].contains(&name) && !name.contains('\\'));
        let pattern = |path: &Template| {
            String::from_iter(
                path.parts.iter().map(|part| if let Part::Text(text) = part { text.as_str() } else { "*" }),
            )
        };
        let is_missing = |path: &String| !path.contains('*') && !self.folder.join(path).is_dir();
        match &self.within {
            Some(within) if within.is_empty() || !within.iter().map(pattern).all(is_inside) => {
                Err(("within", "list subfolders like \"public\" or \"customers/{{ $user.customer }}\".".into()))
            }
            Some(within) if let Some(path) = within.iter().map(pattern).find(is_missing) => {
                Err(("within", format!("there is no folder {path} in {}.", self.folder.display())))
            }
            _ if !(1..=MOST_RESULTS).contains(&self.results) => {
                Err(("results", format!("this must be from 1 to {MOST_RESULTS}.")))
            }
            _ if !(0.0..=1.0).contains(&self.min_similarity) => {
                Err(("min_similarity", "this must be from 0 to 1.".into()))
            }
            _ if self.min_relevance.is_some() && self.rerank.is_none() => {
                Err(("min_relevance", "this needs `rerank`.".into()))
            }
            _ => Ok(()),
        }
    }
}

impl Config {
    pub fn knowledge(&self) -> impl Iterator<Item = (&String, &Knowledge)> {
        self.tools.iter().filter_map(|(name, tool)| Some((name, tool.kind.knowledge()?)))
    }

    /// Tools that read one folder in one way share it.
    pub fn index_of(&self, tool: &Knowledge) -> PathBuf {
        let embeddings =
            tool.embeddings.as_ref().and_then(|name| self.models.get(name)).map(|model| (&model.model, &model.extra));
        let settings = serde_json::json!([
            INDEX_FORMAT,
            tool.folder.to_string_lossy(),
            tool.language,
            embeddings,
            tool.vision.is_some()
        ]);
        let name = tool.folder.file_name().unwrap_or_default().to_string_lossy();
        tool.indexes.join(format!("{name}-{}", &sha256(settings.to_string())[..12]))
    }
}
