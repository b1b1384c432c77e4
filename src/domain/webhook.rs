//! The signatures of webhooks, in and out.

use super::Secret;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use reqwest::header::HeaderMap;

pub const SECRET_ADVICE: &str =
    "this is `whsec_` and a key in base64. `echo whsec_$(openssl rand -base64 32)` makes one.";
const TOLERANCE_SECONDS: u64 = 5 * 60;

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

pub fn header<'h>(headers: &'h HeaderMap, name: &str) -> Result<&'h str, String> {
    headers.get(name).and_then(|value| value.to_str().ok()).ok_or(format!("The header {name} is missing."))
}

pub fn check_fresh(time: &str, now: Timestamp) -> Result<(), String> {
    match time.parse::<i64>() {
        Ok(second) if second.abs_diff(now.as_second()) <= TOLERANCE_SECONDS => Ok(()),
        _ => Err("The signature's time is more than five minutes from ours.".into()),
    }
}

/// One of the signatures, in hex or base64, must be the signer's.
pub fn check_signed<'s>(signer: Signer, signatures: impl IntoIterator<Item = &'s str>) -> Result<(), String> {
    let mut candidates =
        signatures.into_iter().flat_map(|text| [hex::decode(text).ok(), STANDARD.decode(text).ok()]).flatten();
    let is_signed = candidates.any(|signature| signer.clone().verify_slice(&signature).is_ok());
    is_signed.then_some(()).ok_or("The signature does not match.".into())
}

/// Returns the `webhook-id` of a request that is signed as Standard Webhooks describes.
pub fn verified_standard<'h>(
    secret: &Secret,
    headers: &'h HeaderMap,
    body: &[u8],
    now: Timestamp,
) -> Result<&'h str, String> {
    let (id, time) = (header(headers, "webhook-id")?, header(headers, "webhook-timestamp")?);
    check_fresh(time, now)?;
    let signatures = header(headers, "webhook-signature")?.split(' ').filter_map(|one| one.strip_prefix("v1,"));
    let key = standard_key(secret).ok_or("The webhook has no valid secret.")?;
    check_signed(signer(&key, &[id.as_bytes(), time.as_bytes(), body]), signatures).map(|()| id)
}
