//! The signatures of webhooks, in and out.

use super::Secret;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};

pub type Signer = Hmac<sha2::Sha256>;

/// Over `parts`, with a dot between them.
pub fn signer(key: &[u8], parts: &[&[u8]]) -> Signer {
    Signer::new_from_slice(key).expect("HMAC takes a key of any length").chain_update(parts.join(&b'.'))
}

/// The key in a Standard Webhooks secret: `whsec_`, and then at least 16 bytes in base64.
pub fn standard_key(secret: &Secret) -> Option<Vec<u8>> {
    STANDARD.decode(secret.expose().strip_prefix("whsec_")?).ok().filter(|key| key.len() >= 16)
}

/// The value of `webhook-signature`.
pub fn standard_signature(key: &[u8], id: &str, timestamp: &str, body: &str) -> String {
    let signature = signer(key, &[id, timestamp, body].map(str::as_bytes)).finalize().into_bytes();
    format!("v1,{}", STANDARD.encode(signature))
}
