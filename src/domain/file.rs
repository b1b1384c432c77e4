//! What users attach to a message.

use super::Exchange;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// Stands where a tool's name would, as the source of untrusted text.
pub const ATTACHED_DOCUMENT: &str = "an attached document";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct File {
    /// A photo from a chat has none.
    pub name: Option<String>,
    /// In bytes.
    pub size: usize,
    pub content: FileContent,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileContent {
    /// It has yet to be fetched.
    AtChannel {
        channel: String,
        id: String,
        album: Option<String>,
    },
    Image(Image),
    Text(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Image {
    pub id: String,
    pub media_type: String,
    /// In bytes.
    pub size: usize,
    /// It is stored apart, and only loaded for a model.
    #[serde(skip)]
    pub base64: Option<Arc<str>>,
}

impl File {
    /// In one message.
    pub const MOST: usize = 10;
    /// In one message.
    pub const MOST_BYTES: usize = 20 * 1024 * 1024;
    /// In the documents of one message.
    pub const MOST_CHARACTERS: usize = 200_000;

    /// What follows in an exchange is the text of its documents.
    pub const TEXT_START: &str = "\n\n[The text of ";

    /// What stands for it in the message's text.
    pub fn label(&self) -> String {
        self.name.as_ref().map_or("[A photo]".into(), |name| format!("[A file: {name}]"))
    }

    pub fn album(&self) -> Option<&str> {
        if let FileContent::AtChannel { album, .. } = &self.content { album.as_deref() } else { None }
    }

    pub fn image(&self) -> Option<&Image> {
        if let FileContent::Image(image) = &self.content { Some(image) } else { None }
    }

    pub fn text(&self) -> Option<&str> {
        if let FileContent::Text(text) = &self.content { Some(text) } else { None }
    }

    pub(super) fn add_to(&self, exchange: &mut Exchange) {
        exchange.images.extend(self.image().cloned());
        if let Some((text, name)) = self.text().zip(self.name.as_ref()) {
            exchange.user += &format!("{}{name}:]\n{text}\n[End of {name}]", Self::TEXT_START);
        }
    }
}
