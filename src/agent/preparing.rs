//! From a message as it arrives to a run that can be stored: its data, its files and its memory keys.

use super::budgets;
use super::input::{self, Data};

use crate::domain::text::is_longer;
use crate::domain::{File, Given, Input, Object, Origin, Photo, Run, Secret, sha256};
use crate::files::{self, Refusal};
use crate::gate::Gate;
use crate::memory;
use crate::template::Wording;
use anyhow::{Context, Result};

/// In characters.
pub const LONGEST_MESSAGE: usize = 100_000;

pub struct Incoming {
    pub origin: Origin,
    pub input: Input,
    pub context: Object,
    pub data: Option<Data>,
    /// Messages from one source with the same key are one message.
    pub dedupe_key: Option<String>,
    /// Those that their channel keeps.
    pub files: Vec<File>,
    pub uploads: Vec<Upload>,
    /// For reviewers to see. Uploaded images are added.
    pub photos: Vec<Photo>,
    /// `$session` for the memory's key alone, where that is also the key to the chat and must be shown to nobody.
    pub secret_session: Option<Secret>,
}

pub struct Upload {
    pub name: String,
    pub bytes: Vec<u8>,
}

impl Incoming {
    pub fn new(origin: Origin, input: Input) -> Self {
        let (context, data, dedupe_key, files, uploads, photos, secret_session) = Default::default();
        Self { origin, input, context, data, dedupe_key, files, uploads, photos, secret_session }
    }

    /// A hash, because it outlasts an erasure and may name a chat.
    pub(super) fn stored_key(&self) -> Option<String> {
        self.dedupe_key.as_ref().map(|key| sha256(format!("{} {key}", self.origin.source)))
    }
}

/// Why a message is not taken.
#[derive(Clone, Debug)]
pub enum Unfit {
    Invalid(String),
    TooLarge(String),
    /// The agent's config cannot deal with it.
    Unforeseen(String),
}

impl Unfit {
    /// For the program that sent it.
    pub fn cause(self) -> String {
        let (Self::Invalid(cause) | Self::TooLarge(cause) | Self::Unforeseen(cause)) = self;
        cause
    }

    /// For a person in a chat, who has no use for the config's troubles. Admins hear of those.
    pub async fn for_chat(self, gate: &Gate, origin: &Origin) -> Result<Self> {
        let Self::Unforeseen(cause) = self else { return Ok(self) };
        gate.alert_failure(origin.agent.clone(), cause).await?;
        Ok(Self::Unforeseen(gate.config.wording_for(&origin.requester).phrase("apology", &[])))
    }

    fn of_files(refusal: Refusal, wording: &Wording) -> Self {
        (if refusal.is_about_size() { Self::TooLarge } else { Self::Invalid })(refusal.message(wording))
    }
}

#[derive(Clone)]
pub(super) struct Prepared {
    pub run: Run,
    pub dedupe_key: Option<String>,
    pub photos: Vec<Photo>,
}

pub(super) async fn prepare(gate: &Gate, message: Incoming) -> Result<Result<Prepared, Unfit>> {
    let (config, dedupe_key, now) = (&gate.config, message.stored_key(), gate.store.clock().now());
    let Incoming { mut origin, mut input, context, data, mut files, uploads, mut photos, secret_session, .. } = message;
    let agent = config.agents.get(&origin.agent).context("the agent has gone")?;

    let wording = config.wording_for(&origin.requester);
    let mut given = Given { at: data.as_ref().and_then(|data| data.at), ..Given::of(context) };
    let prepared = async {
        if let Input::Text(text) = &mut input {
            if is_longer(text, LONGEST_MESSAGE) {
                return Err(wrong_length());
            }
            (*text, given.input) = input::read(agent.input.as_ref(), text, data, &origin, &given, now).await?;
            read_uploads(&origin, uploads, &mut files).await.map_err(|refusal| Unfit::of_files(refusal, wording))?;
            let lines = files.iter().map(File::label).chain((!text.trim().is_empty()).then(|| text.clone()));
            *text = checked_text(Vec::from_iter(lines).join("\n"))?;
            photos.extend(
                files.iter().filter_map(File::image).map(|image| Photo { channel: None, id: image.id.clone() }),
            );
        }
        if matches!(input, Input::Text(_) | Input::Reset { .. }) {
            let shown = secret_session.map(|secret| std::mem::replace(&mut origin.session, secret.expose().into()));
            memory::choose(config, &mut origin, &given).await.map_err(Unfit::Unforeseen)?;
            origin.session = shown.unwrap_or(origin.session);
        }

        Ok(Prepared { run: Run { files, ..Run::new(origin, input, given, now) }, dedupe_key, photos })
    };
    Ok(match prepared.await {
        Ok(Prepared { run, .. }) if !budgets::has_room_for(gate, &run.origin, &run.files).await? => {
            Err(Unfit::of_files(Refusal::TooManyImagesToday, wording))
        }
        prepared => prepared,
    })
}

fn wrong_length() -> Unfit {
    Unfit::Invalid(format!("`text` must have 1 to {LONGEST_MESSAGE} characters."))
}

pub fn checked_text(text: String) -> Result<String, Unfit> {
    match text.trim().is_empty() || is_longer(&text, LONGEST_MESSAGE) {
        true => Err(wrong_length()),
        false => Ok(text),
    }
}

async fn read_uploads(origin: &Origin, uploads: Vec<Upload>, files: &mut Vec<File>) -> Result<(), Refusal> {
    files::check_sizes(uploads.iter().map(|upload| upload.bytes.len()))?;
    for Upload { name, bytes } in uploads {
        files.push(files::read(&origin.conversation, Some(files::plain_name(&name)), bytes).await?);
    }
    files::check(files)
}
