//! Who is writing in the widget: whoever holds the random id that their browser made for the session.

use super::request::Message;
use crate::agent::{Data, Incoming};
use crate::domain::text::{check_id, is_name_character};
use crate::domain::{Json, Object, Origin, RunId, Secret};
use crate::template::Wording;
use crate::web::Web;
use crate::web::auth::wanted_by_browser;
use crate::web::chat::chatter::{SHORTEST_VISITOR_KEY, anonymous};
use crate::web::chat::{accept, input_of};
use crate::web::guards::text_of;
use crate::web::problem::Problem;
use axum::http::HeaderMap;

#[derive(Clone)]
pub(super) struct Visitor {
    pub web: Web,
    pub origin: Origin,
    /// The widget's `sessionId`. n8n has kept the history under it so far.
    pub key: Secret,
}

/// The name of the agent's web channel, if that takes the widget from this page.
pub(super) fn channel_for<'w>(web: &'w Web, agent: &str, headers: &HeaderMap) -> Result<&'w str, Problem> {
    let mut chats = web.gate.config.web_chats().filter(|(_, chat)| chat.agent == agent);
    let found = chats.find_map(|(channel, chat)| Some((channel, chat.n8n_widget.as_ref()?)));
    let (channel, widget) =
        found.ok_or_else(|| Problem::not_found("No chat takes the widget here. Add `n8n_widget` to its channel."))?;
    match text_of(headers, "origin") {
        Some(origin) if widget.origins.iter().all(|allowed| allowed != origin) => {
            Err(Problem::forbidden("This site is not among the `origins` of `n8n_widget`."))
        }
        _ => Ok(channel),
    }
}

impl Visitor {
    pub fn new(web: &Web, agent: &str, session: String, headers: &HeaderMap) -> Result<Self, Problem> {
        let source = format!("channel:{}", channel_for(web, agent, headers)?);
        check_id("sessionId", &session).map_err(Problem::invalid)?;
        // A site can set its own, such as its user's number. Anyone could then read that user's chat.
        if session.len() < SHORTEST_VISITOR_KEY || !session.chars().all(is_name_character) {
            return Err(Problem::invalid(format!(
                "`sessionId` is the only key to a chat, so it must be random: at least {SHORTEST_VISITOR_KEY} letters, digits, `-` or `_`."
            )));
        }
        let key = Secret::new(session);
        let mut requester = anonymous(&key);
        requester.language = wanted_by_browser(&web.gate.config, headers).map(|wording| wording.language.clone());

        Ok(Self { web: web.clone(), origin: Origin::new(agent, source, &requester.id.clone(), requester), key })
    }

    pub fn wording(&self) -> &Wording {
        self.web.gate.config.wording_for(&self.origin.requester)
    }

    /// `metadata` is whatever the page says, so it is never `$context`.
    pub async fn send(&self, Message { text, uploads, metadata }: Message) -> Result<RunId, Problem> {
        let (gate, origin) = (&self.web.gate, self.origin.clone());
        let metadata = metadata.filter(|_| gate.config.agents[&origin.agent].input.is_some());
        let fields = metadata
            .map(|metadata| Object::from([("text".into(), Json::String(text.clone())), ("metadata".into(), metadata)]));
        let input =
            input_of(if fields.is_some() { String::new() } else { text }, fields.is_some() || !uploads.is_empty());
        let data = fields.map(|fields| Data { value: Some(Json::Object(fields)), ..Data::default() });
        let secret_session = Some(self.key.clone());
        let message = Incoming { uploads, data, secret_session, ..Incoming::new(origin, input) };
        accept(&self.web, message, self.wording()).await
    }
}
