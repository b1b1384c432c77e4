//! What the stand-ins of services with a JSON API have in common.

use crate::support::*;
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::rsa::{KeyPair, KeySize, PublicKeyComponents};
use aws_lc_rs::signature::{KeyPair as _, RSA_PKCS1_SHA256};
use axum::Json;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex};

pub const PUBLIC_URL: &str = "https://countersign.example.com";

pub struct Sent {
    /// Such as `POST /messages?id=1`, decoded.
    pub line: String,
    pub headers: HeaderMap,
    pub text: String,
    pub body: Value,
}

impl Sent {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// One from an [`Authority`].
    pub fn has_token(&self) -> bool {
        self.header("authorization").starts_with("Bearer access-token-")
    }
}

pub type Reply = (u16, Value);

#[derive(Default)]
pub struct Host {
    pub url: String,
    /// Each with its `id`, and the `place` that it went to.
    pub posts: Queue<Value>,
    current: Mutex<Vec<Value>>,
    is_down: AtomicBool,
}

impl Host {
    pub async fn start(answer: fn(&Self, Sent) -> Reply) -> Arc<Self> {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let host = Arc::new(Self { url: format!("http://{}", listener.local_addr().unwrap()), ..Self::default() });
        let serving = host.clone();
        let handle = async move |method: Method, uri: Uri, headers: HeaderMap, text: String| {
            let line =
                format!("{method} {}", percent_encoding::percent_decode_str(&uri.to_string()).decode_utf8().unwrap());
            let (status, body) = match serving.is_down.load(Relaxed) && method != Method::GET {
                true => (503, Value::Null),
                false => answer(&serving, Sent { line, headers, body: text.parse().unwrap_or_default(), text }),
            };
            (StatusCode::from_u16(status).unwrap(), Json(body))
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(handle)).into_future());
        host
    }

    pub fn set_down(&self, is_down: bool) {
        self.is_down.store(is_down, Relaxed);
    }

    pub fn delete_all(&self) {
        self.current.lock().unwrap().clear();
    }

    /// Returns its id.
    pub fn post(&self, place: &str, mut message: Value) -> String {
        let mut current = self.current.lock().unwrap();
        (message["id"], message["place"]) = (format!("9{}", current.len()).into(), place.into());
        current.push(message.clone());
        self.posts.push(message.clone());
        text(&message["id"])
    }

    pub fn edit(&self, place: &str, id: &str, mut message: Value) -> Reply {
        let mut current = self.current.lock().unwrap();
        let Some(found) = current.iter_mut().find(|found| found["id"] == id && found["place"] == place) else {
            return (404, Value::Null);
        };
        (message["id"], message["place"]) = (id.into(), place.into());
        *found = message;
        (200, json!({ "id": id }))
    }

    pub async fn edited(&self, message: &Value, words: &str) -> Value {
        let is_it = |now: &&Value| now["id"] == message["id"] && now.to_string().contains(words);
        eventually(&format!("the card says {words:?}"), async || {
            self.current.lock().unwrap().iter().find(is_it).cloned()
        })
        .await
    }

    /// Adds the channel `reviews`, on which Dana is written to directly.
    pub fn add_to(&self, plan: Plan, kind: &str, settings: &str, dana: &str) -> Plan {
        plan.set("server", &format!("public_url = '{PUBLIC_URL}'"))
            .set("people.dana", dana)
            .edit("notify = [", "notify = [{ channel = 'reviews' },")
            .section(&format!("[channels.reviews]\nkind = '{kind}'\n{UNPACED}\napi_url = '{}'\n{settings}", self.url))
    }
}

pub fn to_channel(story: &Story, path: &str) -> reqwest::RequestBuilder {
    client().post(format!("{}/channels/reviews/{path}", story.url)).header("content-type", "application/json")
}

static KEY: LazyLock<KeyPair> = LazyLock::new(|| KeyPair::generate(KeySize::Rsa2048).unwrap());

/// The key `current`, and the same again as `other`, which is not endorsed for Teams.
pub fn published_keys() -> Value {
    let PublicKeyComponents::<Vec<u8>> { n, e } = KEY.public_key().into();
    let [n, e] = [n, e].map(|number| BASE64_URL_SAFE_NO_PAD.encode(number));
    let key = |id, channel| json!({ "kty": "RSA", "kid": id, "n": n, "e": e, "endorsements": [channel] });
    json!({ "keys": [key("current", "msteams"), key("other", "directline")] })
}

pub fn jwt(key: &str, claims: &Value) -> String {
    let mut claims = claims.clone();
    claims.as_object_mut().unwrap().entry("exp").or_insert(json!(jsonwebtoken::get_current_timestamp() + 600));
    let signed = [json!({ "alg": "RS256", "kid": key }), claims]
        .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()))
        .join(".");
    let mut signature = vec![0; KEY.public_modulus_len()];
    KEY.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature).unwrap();
    format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature))
}

/// Tokens that each differ from a genuine one in one way. `more` are further claims to get wrong.
pub fn forged_jwts(claims: &Value, more: &[(&str, Value)]) -> Vec<String> {
    let usual = [
        ("iss", json!("https://evil.example")),
        ("aud", json!("another app")),
        ("exp", json!(jsonwebtoken::get_current_timestamp() - 400)),
    ];
    let with = |(name, wrong): &(&str, Value)| {
        let mut claims = claims.clone();
        claims[name] = wrong.clone();
        jwt("current", &claims)
    };
    let (genuine, other) = (jwt("current", claims), with(&usual[1]));
    let (signed, payload) = (genuine.rsplit_once('.').unwrap().0, genuine.split('.').nth(1).unwrap());
    let unsigned = format!("{}.{payload}.", BASE64_URL_SAFE_NO_PAD.encode(r#"{"alg":"none","kid":"current"}"#));
    let wrongly_signed = format!("{signed}.{}", other.rsplit('.').next().unwrap());
    usual
        .iter()
        .chain(more)
        .map(with)
        .chain([unsigned, wrongly_signed, jwt("unknown", claims), String::new()])
        .collect()
}
