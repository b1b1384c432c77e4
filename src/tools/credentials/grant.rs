//! A refresh token that its server may replace with each use. The latest is stored, so that it survives a restart
//! and is shared between servers. It is sealed with the config's own, so the database alone reveals nothing.

use super::exchange::{Exchange, PATIENCE, Token};
use crate::config::OAuth;
use crate::domain::{Secret, sha256};
use crate::store::{Store, Tx};
use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use sha2::{Digest, Sha256};
use std::time::Duration;

const POLL: Duration = Duration::from_millis(100);
/// For a commit.
const MARGIN: Duration = Duration::from_secs(10);

/// Gives the stored token if another process has just renewed it.
pub(super) async fn renew(
    store: &Store,
    oauth: &OAuth,
    first: &Secret,
    exchange: &Exchange<'_>,
    is_good: impl Fn(&Token) -> bool,
) -> Result<Token, String> {
    let key = Sha256::digest(format!("sealing {}", first.expose()));
    let (id, key) = (sha256(key), RandomizedNonceKey::new(&AES_256_GCM, &key).expect("a key of 256 bits"));
    let (sealed, until) = loop {
        let (id, until) = (id.clone(), store.clock().now() + PATIENCE + MARGIN);
        match store.write(async move |tx: &mut Tx| tx.claim_grant(&id, until).await).await {
            Ok(Some(sealed)) => break (sealed, until),
            Ok(None) => tokio::time::sleep(POLL).await,
            Err(error) => return Err(error.root_cause().to_string()),
        }
    };
    let (token, new) = match unseal(&key, &sealed) {
        Some(stored) if is_good(&stored) => (Ok(stored), None),
        stored => {
            let latest = stored.and_then(|stored| stored.refresh_token);
            let token = exchange.as_client(oauth, Some(latest.as_deref().unwrap_or(first.expose()))).await;
            let new = token.as_ref().ok().and_then(|token| seal(&key, token));
            (token, new)
        }
    };
    // The new refresh token exists nowhere else, so this waits for the database to come back.
    let release = async move |tx: &mut Tx| tx.release_grant(&id, until, new.as_deref()).await;
    while let Err(error) = store.write(release.clone()).await {
        tracing::warn!("Could not store a refresh token, which will be tried again: {error:#}");
        tokio::time::sleep(MARGIN).await;
    }
    token
}

fn seal(key: &RandomizedNonceKey, token: &Token) -> Option<String> {
    let mut bytes = serde_json::to_vec(token).ok()?;
    let nonce = key.seal_in_place_append_tag(Aad::empty(), &mut bytes).ok()?;
    Some(hex::encode(nonce.as_ref()) + &hex::encode(bytes))
}

fn unseal(key: &RandomizedNonceKey, sealed: &str) -> Option<Token> {
    let mut bytes = hex::decode(sealed).ok()?;
    let (nonce, sealed) = bytes.split_first_chunk_mut::<NONCE_LEN>()?;
    serde_json::from_slice(key.open_in_place(Nonce::from(&*nonce), Aad::empty(), sealed).ok()?).ok()
}
