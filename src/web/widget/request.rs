//! The four forms in which the widget sends the same fields: JSON, a query, a form with files, and a socket's frame.

use crate::agent::Upload;
use crate::domain::Json;
use crate::web::guards::text_of;
use crate::web::problem::Problem;
use crate::web::uploads::{self, SentFile};
use axum::body::Body;
use axum::extract::Request;
use axum::http::Method;
use serde::Deserialize;

pub(super) struct Asked {
    pub session: String,
    pub wish: Wish,
}

pub(super) enum Wish {
    History,
    Send(Message),
}

pub(super) struct Message {
    pub text: String,
    pub uploads: Vec<Upload>,
    pub metadata: Option<Json>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Fields {
    action: Option<String>,
    session_id: Option<String>,
    chat_input: String,
    metadata: Option<Json>,
    files: Vec<Inline>,
}

#[derive(Deserialize)]
struct Inline {
    name: String,
    data: String,
}

fn unreadable(error: impl std::fmt::Display) -> Problem {
    Problem::invalid(format!("This is not what the widget sends: {error}."))
}

impl Asked {
    pub async fn read(request: Request) -> Result<Self, Problem> {
        let (head, body) = request.into_parts();
        if head.method == Method::GET {
            let mut fields = Fields::default();
            url::form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes())
                .for_each(|(name, value)| fields.set(&name, value.into()));
            return fields.asked(Vec::new());
        }
        match text_of(&head.headers, "content-type").and_then(|kind| multer::parse_boundary(kind).ok()) {
            Some(boundary) => Self::from_form(body, boundary).await,
            None => Self::from_json(&axum::body::to_bytes(body, usize::MAX).await.map_err(unreadable)?),
        }
    }

    pub fn from_json(json: &[u8]) -> Result<Self, Problem> {
        let mut fields: Fields = serde_json::from_slice(json).map_err(unreadable)?;
        let files = fields.files.drain(..).map(|Inline { name, data }| SentFile { name, data }).collect();
        fields.asked(uploads::decoded(files)?)
    }

    async fn from_form(body: Body, boundary: String) -> Result<Self, Problem> {
        let (mut form, mut fields, mut uploads) =
            (multer::Multipart::new(body.into_data_stream(), boundary), Fields::default(), Vec::new());
        while let Some(part) = form.next_field().await.map_err(unreadable)? {
            match (part.file_name().map(str::to_owned), part.name().unwrap_or_default().to_owned()) {
                (Some(name), _) => uploads.push(Upload { name, bytes: part.bytes().await.map_err(unreadable)?.into() }),
                (None, name) => fields.set(&name, part.text().await.map_err(unreadable)?),
            }
        }
        fields.asked(uploads)
    }
}

impl Fields {
    fn set(&mut self, name: &str, value: String) {
        match name {
            "action" => self.action = Some(value),
            "sessionId" => self.session_id = Some(value),
            "chatInput" => self.chat_input = value,
            // In a query, the widget writes `[object Object]`.
            "metadata" => self.metadata = value.parse().ok(),
            _ => {}
        }
    }

    fn asked(self, uploads: Vec<Upload>) -> Result<Asked, Problem> {
        let missing = "`sessionId` is missing. Leave the widget's `chatSessionKey` and `chatInputKey` as they come.";
        let wish = match self.action.as_deref() {
            Some("loadPreviousSession") => Wish::History,
            Some("sendMessage") | None => {
                Wish::Send(Message { text: self.chat_input, uploads, metadata: self.metadata })
            }
            Some(_) => return Err(Problem::invalid("`action` must be `sendMessage` or `loadPreviousSession`.")),
        };
        Ok(Asked { session: self.session_id.ok_or_else(|| Problem::invalid(missing))?, wish })
    }
}
