//! One document for each history.

use super::{History, PATIENCE, nested, warn_of_no_index, without_nul};
use crate::domain::{Secret, SendError};
use anyhow::{Context, Result};
use async_trait::async_trait;
use mongodb::bson::{Bson, Document, doc, to_bson};
use mongodb::error::ErrorKind;
use mongodb::options::ClientOptions;
use mongodb::{Client, Collection, IndexModel};
use serde_json::Value;
use std::time::Duration;
use tokio::sync::OnceCell;

/// MongoDB's codes for a document that would pass 16 MB.
const TOO_LARGE: [i32; 2] = [10334, 17419];

pub(super) struct Documents {
    url: Secret,
    database: Option<String>,
    name: String,
    collection: OnceCell<Collection<Document>>,
}

impl Documents {
    pub fn new(url: &Secret, database: &Option<String>, name: &str) -> Self {
        Self { url: url.clone(), database: database.clone(), name: name.into(), collection: OnceCell::new() }
    }

    async fn collection(&self) -> Result<&Collection<Document>> {
        self.collection.get_or_try_init(|| self.set_up()).await
    }

    async fn set_up(&self) -> Result<Collection<Document>> {
        let mut options = ClientOptions::parse(self.url.expose()).await?;
        options.server_selection_timeout.get_or_insert(PATIENCE / 2);
        let database = self.database.clone().or(options.default_database.clone()).context("no database is named")?;
        let collection = Client::with_options(options)?.database(&database).collection(&self.name);
        let indexed = collection.clone();
        tokio::spawn(async move {
            if let Err(cause) = indexed.create_index(IndexModel::builder().keys(doc! { "sessionId": 1 }).build()).await
            {
                warn_of_no_index(indexed.name(), cause.kind);
            }
        });
        Ok(collection)
    }
}

#[async_trait]
impl History for Documents {
    async fn tail(&self, key: &str, count: usize) -> Result<Vec<Value>> {
        let find = self.collection().await?.find_one(doc! { "sessionId": key });
        let found = find.projection(doc! { "messages": { "$slice": -(count as i64) } }).await?;
        Ok(match found.and_then(|mut found| found.remove("messages")) {
            Some(Bson::Array(messages)) => messages.into_iter().map(Bson::into_relaxed_extjson).collect(),
            _ => Vec::new(),
        })
    }

    async fn append(&self, key: &str, messages: Vec<Value>, _: Option<Duration>) -> Result<()> {
        let messages = without_nul(messages.into_iter().map(nested).collect());
        let push = doc! { "$push": { "messages": { "$each": to_bson(&messages).map_err(SendError::refused)? } } };
        let Err(error) = self.collection().await?.update_one(doc! { "sessionId": key }, push).upsert(true).await else {
            return Ok(());
        };
        let code = match &*error.kind {
            ErrorKind::Write(mongodb::error::WriteFailure::WriteError(failure)) => failure.code,
            ErrorKind::Command(failure) => failure.code,
            _ => 0,
        };
        match TOO_LARGE.contains(&code) {
            true => {
                Err(SendError::refused("This history has reached MongoDB's 16 MB for one document. Clear it.").into())
            }
            false => Err(error.into()),
        }
    }

    async fn clear(&self, key: &str) -> Result<()> {
        Ok(self.collection().await?.delete_many(doc! { "sessionId": key }).await.map(drop)?)
    }
}
