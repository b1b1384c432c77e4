//! The chat in a frame of another site, which may vouch for its user with a signed token.

use super::chatter::channel_of;
use super::furniture;
use crate::config::Embed;
use crate::domain::text::{check_id, shortened};
use crate::domain::{Object, Requester};
use crate::template::Wording;
use crate::web::Web;
use crate::web::auth::wording_for;
use crate::web::guards::content_policy;
use crate::web::problem::Problem;
use axum::extract::{Path, Query, State};
use axum::http::HeaderMap;
use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::response::IntoResponse;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use minijinja::context;
use serde::Deserialize;
use serde_json::json;
use std::sync::Arc;

const LOADER: &str = include_str!("../../../templates/assets/embed.js");
/// In seconds. A token stands in a page, from where it may be copied.
const LONGEST_LIFE: u64 = 24 * 60 * 60;
const LONGEST_NAME: usize = 100;

#[derive(Deserialize)]
struct Claims {
    sub: String,
    exp: f64,
    name: Option<String>,
    customer: Option<String>,
    #[serde(default)]
    context: Object,
}

/// The user, the customer that they are, and their `$context`. The error is for the site's developer.
pub(super) fn vouched_for(
    token: &str,
    channel: &str,
    agent: &str,
    embed: &Embed,
) -> Result<(Requester, Option<String>, Object), String> {
    let secret = embed.secret.as_ref().ok_or("the chat has no `secret`")?;
    let mut validation = Validation::new(Algorithm::HS256);
    validation.set_audience(&[agent]);
    validation.set_required_spec_claims(&["exp", "aud", "sub"]);
    validation.validate_nbf = true;
    let claims = DecodingKey::from_secret(secret.expose().as_bytes())
        .and_then(|key| jsonwebtoken::decode(token, &key, &validation));
    let Claims { sub, exp, name, customer, context } = claims.map_err(|error| explained(error.kind(), agent))?.claims;
    if exp > (jsonwebtoken::get_current_timestamp() + LONGEST_LIFE + validation.leeway) as f64 {
        return Err("`exp` must be in seconds, and at most a day away".into());
    }
    check_id("sub", &sub).and(customer.iter().try_for_each(|customer| check_id("customer", customer)))?;
    // With a colon in it, one user's id could spell another's together with their customer.
    let id = format!("web:{channel}:{}", sub.replace('%', "%25").replace(':', "%3A"));
    let name = name.map(|name| shortened(&name, LONGEST_NAME));
    Ok((
        Requester { verified: true, external_id: Some(sub), name, ..Requester::anonymous(id, "web") },
        customer,
        context,
    ))
}

fn explained(error: &ErrorKind, agent: &str) -> String {
    match error {
        ErrorKind::ExpiredSignature => "it has expired".into(),
        ErrorKind::InvalidSignature | ErrorKind::InvalidAlgorithm => {
            "it is not signed with HS256 and this chat's `secret`".into()
        }
        _ => format!("it must be a JWT with the string `sub`, `exp`, and \"{agent}\" as `aud`"),
    }
}

#[derive(Deserialize)]
pub(in crate::web) struct Wanted {
    /// That of the site's page.
    language: Option<String>,
}

fn settings_of<'w>(web: &'w Web, agent: &str, wording: &Arc<Wording>) -> Result<&'w Embed, Problem> {
    let (_, chat) = channel_of(web, agent, wording)?;
    chat.embed.as_ref().ok_or_else(|| Problem::not_found("This chat cannot be embedded. Add `embed` to its channel."))
}

/// It is the same for everyone. Its script then asks for the conversation.
pub(in crate::web) async fn frame(
    State(web): State<Web>,
    Path(agent): Path<String>,
    Query(Wanted { language }): Query<Wanted>,
    headers: HeaderMap,
) -> Result<impl IntoResponse, Problem> {
    let of_site = language.and_then(|tag| web.gate.config.translation(&tag).cloned());
    let wording = of_site.unwrap_or_else(|| wording_for(&web, &headers, None));
    let policy = content_policy(&settings_of(&web, &agent, &wording)?.origins.join(" "));
    let context = context! { base => format!("/chat/{agent}"), is_framed => true, ..furniture(&web, &agent, &wording) };
    Ok(([(CONTENT_SECURITY_POLICY, policy)], web.pages.render("chat.html", &wording, context)?))
}

pub(in crate::web) async fn loader(
    State(web): State<Web>,
    Path(agent): Path<String>,
    headers: HeaderMap,
) -> Result<impl IntoResponse, Problem> {
    let wording = wording_for(&web, &headers, None);
    settings_of(&web, &agent, &wording)?;
    let labels = json!([wording.phrase("chat_open", &[]), wording.phrase("chat_close", &[])]);
    Ok((
        [(CONTENT_TYPE, "text/javascript; charset=utf-8")],
        LOADER.replace(r#"["OPEN", "CLOSE"]"#, &labels.to_string()),
    ))
}
