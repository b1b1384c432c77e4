//! An OAuth 2 token endpoint, which also takes the assertions of a Google service account. A refresh token works once.

use super::queue::Queue;
use super::{Value, json};
use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeyPair, KeySize};
use aws_lc_rs::signature::{KeyPair as _, RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use axum::{Form, Json, Router};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};

const CLIENT_SECRET: &str = "a secret+of:the client";
static KEY: LazyLock<KeyPair> = LazyLock::new(|| KeyPair::generate(KeySize::Rsa2048).unwrap());

#[derive(Default)]
pub struct Authority {
    url: String,
    /// It has given `access-token-N` and `refresh-token-N` for each number up to this. The config has number 0.
    issued: Mutex<u32>,
    pub claims: Queue<Value>,
}

impl Authority {
    pub async fn start() -> Arc<Self> {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let authority =
            Arc::new(Self { url: format!("http://{}/token", listener.local_addr().unwrap()), ..Self::default() });
        tokio::spawn(
            axum::serve(listener, Router::new().route("/token", post(token)).with_state(authority.clone()))
                .into_future(),
        );
        authority
    }

    /// The lines of a credential that it takes.
    pub fn credential(&self) -> String {
        format!(
            "kind = 'oauth2'\ntoken_url = '{}'\nclient_id = 'countersign'\nclient_secret = '{CLIENT_SECRET}'",
            self.url
        )
    }

    pub fn issued(&self) -> u32 {
        *self.issued.lock().unwrap()
    }

    /// As if the refresh token had been used elsewhere.
    pub fn revoke(&self) {
        *self.issued.lock().unwrap() += 1;
    }

    pub fn key_file(&self) -> String {
        let der = BASE64_STANDARD.encode(KEY.as_der().unwrap().as_ref());
        let key = format!("-----BEGIN PRIVATE KEY-----\n{der}\n-----END PRIVATE KEY-----\n");
        json!({ "type": "service_account", "client_email": "bot@example.com", "private_key": key, "token_uri": self.url }).to_string()
    }

    fn takes_assertion(&self, assertion: &str) -> Option<()> {
        let ((signed, signature), decoded) =
            (assertion.rsplit_once('.')?, |part| BASE64_URL_SAFE_NO_PAD.decode(part).ok());
        let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, KEY.public_key().as_ref());
        key.verify(signed.as_bytes(), &decoded(signature)?).ok()?;
        let (header, claims) = signed.split_once('.')?;
        let [header, claims] =
            [decoded(header)?, decoded(claims)?].map(|part| serde_json::from_slice::<Value>(&part).unwrap());
        let life = claims["exp"].as_i64()? - claims["iat"].as_i64()?;
        (header["alg"] == "RS256" && claims["aud"] == *self.url && (1..=3600).contains(&life))
            .then(|| self.claims.push(claims))
    }
}

fn client_in(headers: &HeaderMap, form: &HashMap<String, String>) -> Option<(String, String)> {
    let in_body = form.get("client_id").cloned().zip(form.get("client_secret").cloned());
    let Some(header) = headers.get("authorization") else { return in_body };
    let pair = String::from_utf8(BASE64_STANDARD.decode(header.to_str().ok()?.strip_prefix("Basic ")?).ok()?).ok()?;
    let (id, secret) = pair.split_once(':').filter(|_| in_body.is_none())?;
    serde_urlencoded::from_str::<Vec<_>>(&format!("{id}={secret}")).ok()?.pop()
}

async fn token(
    State(authority): State<Arc<Authority>>,
    headers: HeaderMap,
    Form(form): Form<HashMap<String, String>>,
) -> (StatusCode, Json<Value>) {
    let (mut issued, field) = (authority.issued.lock().unwrap(), |name| form.get(name).map_or("", String::as_str));
    let is_client = client_in(&headers, &form) == Some(("countersign".into(), CLIENT_SECRET.into()));
    let error = match field("grant_type") {
        "urn:ietf:params:oauth:grant-type:jwt-bearer" => {
            authority.takes_assertion(field("assertion")).is_none().then_some("invalid_grant")
        }
        _ if !is_client => Some("invalid_client"),
        "refresh_token" => (field("refresh_token") != format!("refresh-token-{issued}")).then_some("invalid_grant"),
        "client_credentials" => None,
        _ => Some("unsupported_grant_type"),
    };
    if let Some(error) = error {
        return (StatusCode::BAD_REQUEST, Json(json!({ "error": error, "error_description": field("refresh_token") })));
    }
    *issued += 1;
    let [access, refresh] = ["access", "refresh"].map(|kind| format!("{kind}-token-{issued}"));
    (
        StatusCode::OK,
        Json(json!({ "access_token": access, "refresh_token": refresh, "token_type": "Bearer", "expires_in": 3600 })),
    )
}
