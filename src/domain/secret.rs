//! Credentials, and keeping them out of text.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use sha2::{Digest, Sha256};
use std::fmt;

/// A credential. It cannot be serialised, and prints as `[secret]`.
#[derive(Clone, Default, Deserialize)]
pub struct Secret(String);

impl Secret {
    pub fn new(value: impl Into<String>) -> Self {
        Self(value.into())
    }

    /// 256 random bits, safe in a URL or a cookie.
    pub fn random() -> Self {
        Self(hex::encode(rand::random::<[u8; 32]>()))
    }

    pub fn expose(&self) -> &str {
        &self.0
    }

    /// What may be stored or compared in the secret's place.
    pub fn hash(&self) -> String {
        sha256(&self.0)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(MASK)
    }
}

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

const MASK: &str = "[secret]";

/// Masking anything shorter would damage ordinary data.
const SHORTEST_SECRET: usize = 6;

/// Removes known secrets from what other services send back, which may echo them.
#[derive(Debug, Default)]
pub struct Scrubber(Vec<Secret>);

impl Scrubber {
    pub fn add(&mut self, secret: &str) {
        if secret.len() < SHORTEST_SECRET {
            return;
        }
        let quoted = serde_json::Value::from(secret).to_string();
        let in_json = &quoted[1..quoted.len() - 1];
        let in_url = utf8_percent_encode(secret, NON_ALPHANUMERIC).to_string();
        for form in [secret, in_json, &in_json.replace('/', "\\/"), &in_url, &super::text::url_encoded(secret)] {
            if self.0.iter().all(|known| known.0 != form) {
                self.0.push(Secret::new(form));
            }
        }
        // Longest first, or a secret that contains another would be left half visible.
        self.0.sort_by_key(|known| std::cmp::Reverse(known.0.len()));
    }

    /// A target may echo `Bearer abc…` without the scheme.
    pub fn add_without_scheme(&mut self, secret: &str) {
        secret.split_whitespace().skip(1).for_each(|word| self.add(word));
    }

    pub fn scrub(&self, mut text: String) -> String {
        for Secret(secret) in &self.0 {
            if text.contains(secret) {
                text = text.replace(secret, MASK);
            }
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_removed_however_it_was_encoded() {
        let mut scrubber = Scrubber::default();
        scrubber.add("s3/cr\"et-key");
        let echoed = r#"s3/cr"et-key s3/cr\"et-key s3\/cr\"et-key s3%2Fcr%22et-key"#;
        assert_eq!(scrubber.scrub(echoed.into()), "[secret] [secret] [secret] [secret]");
    }
}
