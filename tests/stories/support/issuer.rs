//! An OpenID provider that says whatever a story tells it to.

use super::{Value, json};
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::{get, post};
use axum::{Form, Json, Router};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use jsonwebtoken::{Algorithm, EncodingKey, Header, jwk::Jwk};
use sha2::{Digest, Sha256};
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

type Fields = HashMap<String, String>;

pub struct Issuer {
    url: String,
    key: EncodingKey,
    /// What was asked for, and the claims, by their code. Each works once.
    codes: Mutex<HashMap<String, (Fields, Value)>>,
}

fn new_key() -> EncodingKey {
    EncodingKey::from_ec_der(
        EcdsaKeyPair::generate_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, &SystemRandom::new()).unwrap().as_ref(),
    )
}

impl Issuer {
    pub async fn start() -> Arc<Self> {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let issuer = Arc::new(Self { url: url.clone(), key: new_key(), codes: Mutex::default() });
        let [page, tokens, keys] = ["authorize", "token", "keys"].map(|path| format!("{url}/{path}"));
        let metadata =
            json!({ "issuer": url, "authorization_endpoint": page, "token_endpoint": tokens, "jwks_uri": keys });
        let routes = Router::new()
            .route("/.well-known/openid-configuration", get(Json(metadata)))
            .route(
                "/keys",
                get(Json(json!({ "keys": [Jwk::from_encoding_key(&issuer.key, Algorithm::ES256).unwrap()] }))),
            )
            .route("/token", post(token));
        tokio::spawn(axum::serve(listener, routes.with_state(issuer.clone())).into_future());
        issuer
    }

    pub fn settings(&self) -> String {
        format!("[oidc]\nissuer = '{}'\nclient_id = 'countersign'\nclient_secret = 'the-clients-secret'", self.url)
    }

    /// Returns where the browser is sent back to. With the claim `is_forged`, another key signs the token.
    pub fn signs_in(&self, page: &str, claims: Value) -> String {
        let asked = Fields::from_iter(url::Url::parse(page).unwrap().query_pairs().into_owned());
        let code = rand::random::<u64>().to_string();
        let callback = format!("{}?code={code}&state={}", asked["redirect_uri"], asked["state"]);
        self.codes.lock().unwrap().insert(code, (asked, claims));
        callback
    }
}

async fn token(
    State(issuer): State<Arc<Issuer>>,
    headers: HeaderMap,
    Form(form): Form<Fields>,
) -> Result<Json<Value>, StatusCode> {
    let (asked, given) = issuer.codes.lock().unwrap().remove(&form["code"]).ok_or(StatusCode::BAD_REQUEST)?;
    let is_right = headers["authorization"]
        == format!("Basic {}", BASE64_STANDARD.encode("countersign:the-clients-secret"))
        && asked["code_challenge"] == BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&form["code_verifier"]))
        && asked["redirect_uri"] == form["redirect_uri"];
    let expires = jsonwebtoken::get_current_timestamp() + 60;
    let mut claims = json!({ "iss": issuer.url, "aud": asked["client_id"], "nonce": asked["nonce"], "exp": expires });
    claims.as_object_mut().unwrap().extend(given.as_object().unwrap().clone());
    let key = if given["is_forged"] == true { &new_key() } else { &issuer.key };
    let id_token = jsonwebtoken::encode(&Header::new(Algorithm::ES256), &claims, key).unwrap();
    is_right.then(|| Json(json!({ "id_token": id_token, "access_token": "unused" }))).ok_or(StatusCode::BAD_REQUEST)
}
