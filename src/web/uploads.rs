//! Files in a request's JSON.

use super::problem::Problem;
use crate::agent::Upload;
use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SentFile {
    pub name: String,
    /// Base64, or a data URL.
    pub data: String,
}

pub(super) fn decoded(files: Vec<SentFile>) -> Result<Vec<Upload>, Problem> {
    let decode = |(index, SentFile { name, mut data }): (usize, SentFile)| {
        // `base64` on the command line breaks its lines.
        data.retain(|c| !c.is_ascii_whitespace());
        let encoded = data
            .strip_prefix("data:")
            .map_or(&*data, |url| url.split_once(";base64,").map_or(url, |(_, encoded)| encoded));
        let bytes = STANDARD_PAD_INDIFFERENT.decode(encoded);
        Ok(Upload {
            name,
            bytes: bytes.map_err(|_| Problem::invalid(format!("`files[{index}].data` is not base64.")))?,
        })
    };
    files.into_iter().enumerate().map(decode).collect()
}
