//! Files: what kind each is, the text of a document, and the limits on what is attached to one message.

mod documents;
pub mod html;
mod reader;

pub use documents::{Form, Part, is_one as is_document};
pub use reader::{READER, parts_of, picture_of, serve_one_document};

use crate::domain::text::{shortened, visible};
use crate::domain::{ConversationKey, File, FileContent, Image, sha256};
use crate::template::Wording;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

const LONGEST_NAME: usize = 100;

/// Why a message's files are not taken. Each has the phrase of the same name.
#[derive(Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Refusal {
    TooManyFiles,
    FilesTooLarge,
    DocumentsTooLong,
    TooManyImagesToday,
    /// With the file's label.
    FileUnreadable(String),
    FileWithoutText(String),
}

impl Refusal {
    pub fn message(&self, wording: &Wording) -> String {
        let (most, name) = match self {
            Self::TooManyFiles => (File::MOST, ""),
            Self::FilesTooLarge => (File::MOST_BYTES >> 20, ""),
            Self::DocumentsTooLong => (File::MOST_CHARACTERS, ""),
            Self::TooManyImagesToday => (0, ""),
            Self::FileUnreadable(name) | Self::FileWithoutText(name) => (0, name.as_str()),
        };
        wording.phrase(self.into(), &[("most", &most.to_string()), ("name", name)])
    }

    pub fn is_about_size(&self) -> bool {
        !matches!(self, Self::FileUnreadable(_) | Self::FileWithoutText(_))
    }
}

/// A name as a user gave it, made fit for one line of a message.
pub fn plain_name(name: &str) -> String {
    shortened(&visible(name).replace(['\n', '\t'], " "), LONGEST_NAME)
}

/// For the sizes of one message's files, before any is read.
pub fn check_sizes(sizes: impl ExactSizeIterator<Item = usize>) -> Result<(), Refusal> {
    match () {
        () if sizes.len() > File::MOST => Err(Refusal::TooManyFiles),
        () if sizes.sum::<usize>() > File::MOST_BYTES => Err(Refusal::FilesTooLarge),
        () => Ok(()),
    }
}

pub fn check(files: &[File]) -> Result<(), Refusal> {
    check_sizes(files.iter().map(|file| file.size))?;
    let characters: usize = files.iter().filter_map(File::text).map(|text| text.chars().count()).sum();
    if characters > File::MOST_CHARACTERS { Err(Refusal::DocumentsTooLong) } else { Ok(()) }
}

/// A file is known by its first bytes, whatever it is called.
pub async fn read(conversation: &ConversationKey, name: Option<String>, bytes: Vec<u8>) -> Result<File, Refusal> {
    let (size, label) = (bytes.len(), name.clone().unwrap_or("photo".into()));
    if let Some(media_type) = image_type(&bytes) {
        // Each conversation has its own copy, which can be erased with it.
        let id = sha256(conversation.as_str().to_owned() + &sha256(&bytes));
        let image = Image { id, media_type: media_type.into(), size, base64: Some(STANDARD.encode(&bytes).into()) };
        return Ok(File { name, size, content: FileContent::Image(image) });
    }
    let text = if documents::is_one(&bytes) { reader::text_of(&bytes).await } else { plain_text(&bytes) };
    match text.ok_or(Refusal::FileUnreadable(label.clone()))?.replace("\r\n", "\n").trim() {
        "" => Err(Refusal::FileWithoutText(label)),
        text => Ok(File { name, size, content: FileContent::Text(text.into()) }),
    }
}

/// Those that every provider takes.
pub fn image_type(bytes: &[u8]) -> Option<&'static str> {
    Some(match bytes {
        [0xFF, 0xD8, 0xFF, ..] => "image/jpeg",
        [0x89, b'P', b'N', b'G', ..] => "image/png",
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => "image/gif",
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "image/webp",
        _ => return None,
    })
}

/// UTF-8, or UTF-16 with its byte order mark.
pub fn plain_text(bytes: &[u8]) -> Option<String> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    (!is_malformed && !text.contains('\0')).then(|| text.into())
}
