//! Reading a document in a process of its own.

use super::documents::{self, Form, Part};
use crate::domain::File;
use crate::domain::text::shortened;
use crate::isolation::{self, Isolated};
use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::time::Duration;

pub const READER: &str = "read-document";
/// Each has its own turns, so that indexing keeps no user waiting.
static FOR_USERS: (Isolated, Duration) = (Isolated::new(READER), Duration::from_secs(20));
static FOR_INDEXES: (Isolated, Duration) = (Isolated::new(READER), Duration::from_secs(120));

#[derive(Serialize, Deserialize)]
enum Job {
    Text,
    Parts,
    Picture(usize),
}

/// Just enough of a text to show that it is too long for a message.
pub(super) async fn text_of(document: &[u8]) -> Option<String> {
    ask(&FOR_USERS, Job::Text, document).await.ok()
}

pub async fn parts_of(document: &[u8]) -> Result<Vec<Part>, String> {
    ask(&FOR_INDEXES, Job::Parts, document).await
}

/// A PNG in base64. `None` if the page is blank.
pub async fn picture_of(pdf: &[u8], index: usize) -> Result<Option<String>, String> {
    ask(&FOR_INDEXES, Job::Picture(index), pdf).await
}

async fn ask<T: DeserializeOwned>(
    (reader, time_limit): &(Isolated, Duration),
    job: Job,
    document: &[u8],
) -> Result<T, String> {
    let answer = reader.run(&[format!("{}\n", json!(job)).as_bytes(), document].concat(), *time_limit).await;
    answer.unwrap_or(Err("it is damaged, or takes too much time or memory to read".into()))
}

/// What the command [`READER`] does.
pub async fn serve_one_document() -> Result<()> {
    isolation::serve(async |mut input| {
        let document = input.split_off(input.iter().position(|&byte| byte == b'\n').context("no job was given")? + 1);
        let answer = match serde_json::from_slice(&input)? {
            Job::Text => documents::parts_of(&document, false)
                .map(|parts| json!(shortened(whole(parts).trim(), File::MOST_CHARACTERS + 1))),
            Job::Parts => documents::parts_of(&document, true).map(|parts| json!(parts)),
            Job::Picture(index) => {
                documents::picture_of(document, index).map(|png| json!(png.map(|png| BASE64_STANDARD.encode(png))))
            }
        };
        Ok(answer.map_err(|error| format!("it cannot be opened ({})", error.root_cause())))
    })
    .await
}

fn whole(parts: Vec<Part>) -> String {
    let texts = parts.into_iter().map(
        |Part { label, text, form }| if let Form::Sheet { .. } = form { format!("{label}:\n{text}") } else { text },
    );
    Vec::from_iter(texts).join("\n")
}
