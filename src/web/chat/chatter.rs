//! Who is writing in a web chat: a visitor, a site's user, a person who is signed in, or an admin who tries an agent.

use super::embed;
use crate::config::{Allow, WebConfig};
use crate::domain::{Object, Origin, Requester, Secret};
use crate::template::Wording;
use crate::web::Web;
use crate::web::auth::{Staff, cookie_value, credentials, wanted_by_browser, wording_for};
use crate::web::problem::Problem;
use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, StatusCode};
use serde::Deserialize;
use std::sync::Arc;

pub(super) const VISITOR_COOKIE: &str = "visitor";
pub(in crate::web) const SHORTEST_VISITOR_KEY: usize = 32;

pub(in crate::web) struct Chatter {
    pub(super) origin: Origin,
    pub(super) context: Object,
    pub(super) wording: Arc<Wording>,
    /// The path that the chat's own requests start with.
    pub(super) base: String,
    /// What their cookie holds, or is to hold.
    pub(super) cookie: Option<Secret>,
    pub(super) is_trying: bool,
    /// In another site's page, where cookies may be blocked.
    pub(super) is_framed: bool,
}

pub(super) fn channel_of<'w>(
    web: &'w Web,
    agent: &str,
    wording: &Wording,
) -> Result<(&'w str, &'w WebConfig), Problem> {
    let channel = web.gate.config.web_chats().find(|(_, chat)| chat.agent == agent);
    channel.ok_or_else(|| Problem::not_found(wording.phrase("chat_missing", &[])))
}

/// The id is on cards and in the database, so it must not be the key itself.
pub(in crate::web) fn anonymous(key: &Secret) -> Requester {
    Requester::anonymous(format!("web:{}", &key.hash()[..24]), "web")
}

impl FromRequestParts<Web> for Chatter {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, web: &Web) -> Result<Self, Problem> {
        #[derive(Deserialize)]
        struct Named {
            agent: String,
        }
        let named = Path::from_request_parts(parts, web).await;
        let Path(Named { agent }) = named.map_err(|refusal| Problem::not_found(refusal.body_text()))?;
        let mut chatter = match parts.extensions.get::<Staff>() {
            Some(staff) => Self::trying(staff, &agent)?,
            None => Self::visiting(web, &agent, &parts.headers, parts.method == Method::GET).await?,
        };
        let (config, requester) = (&web.gate.config, &mut chatter.origin.requester);
        requester.language = wanted_by_browser(config, &parts.headers).map(|wording| wording.language.clone());
        Ok(Self { wording: config.wording_for(requester).clone(), ..chatter })
    }
}

impl Chatter {
    fn new(agent: &str, source: String, requester: Requester) -> Self {
        let origin = Origin::new(agent, source, &requester.id.clone(), requester);
        let (context, wording, cookie, is_trying, is_framed) = Default::default();
        Self { origin, context, wording, base: format!("/chat/{agent}"), cookie, is_trying, is_framed }
    }

    /// Under their own name, so that they cannot approve what they ask for.
    fn trying(staff: &Staff, agent: &str) -> Result<Self, Problem> {
        let config = &staff.web.gate.config;
        if !config.entry_agents().any(|known| known == agent) || !config.is_admin_of(&staff.name, agent) {
            return Err(staff.not_found());
        }
        let chatter = Self::new(agent, "dashboard".into(), Requester::person(staff.name.clone(), "web"));
        Ok(Self { base: format!("/agents/{agent}/chat"), is_trying: true, ..chatter })
    }

    async fn visiting(web: &Web, agent: &str, headers: &HeaderMap, may_be_new: bool) -> Result<Self, Problem> {
        let wording = wording_for(web, headers, None);
        let (channel, chat) = channel_of(web, agent, &wording)?;
        let (source, refused) =
            (format!("channel:{channel}"), |phrase| Problem::forbidden(wording.phrase(phrase, &[])));

        let in_frame = |scheme| credentials(headers, scheme).zip(chat.embed.as_ref());
        if let Some((token, settings)) = in_frame("bearer") {
            let invalid = |cause: String| {
                Problem::new(StatusCode::UNAUTHORIZED, wording.phrase("chat_bad_token", &[("cause", &cause)]))
            };
            let (requester, customer, context) =
                embed::vouched_for(token, channel, agent, settings).map_err(invalid)?;
            let mut chatter = Self { context, is_framed: true, ..Self::new(agent, source, requester) };
            chatter.origin = customer.iter().fold(chatter.origin, |origin, customer| origin.linked_to(customer));
            return Ok(chatter);
        }
        match (&chat.allow, in_frame("visitor")) {
            (Allow::Anyone, Some((key, _))) if key.len() >= SHORTEST_VISITOR_KEY => {
                Ok(Self { is_framed: true, ..Self::new(agent, source, anonymous(&Secret::new(key))) })
            }
            (_, Some(_)) => Err(refused("chat_closed")),
            (Allow::Anyone, None) => {
                let cookie = cookie_value(web, headers, VISITOR_COOKIE).or(may_be_new.then(Secret::random));
                let requester = anonymous(cookie.as_ref().ok_or_else(|| refused("chat_needs_cookie"))?);
                Ok(Self { cookie, ..Self::new(agent, source, requester) })
            }
            (allow, None) => match Staff::from_cookie(web, headers).await?.name {
                name if web.gate.config.allows(allow, Some(&name), &[]) => {
                    Ok(Self::new(agent, source, Requester::person(name, "web")))
                }
                _ => Err(refused("chat_closed")),
            },
        }
    }
}
