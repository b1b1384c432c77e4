//! From a webhook's event, or a schedule's time, to a message.

use super::{Accepted, Data, Inbox, Incoming, Unfit};
use crate::config::{Config, TriggerKind};
use crate::domain::text::check_id;
use crate::domain::{Input, Json, Origin, Requester};
use crate::template::{Engine, Scope, Template};
use anyhow::Result;
use jiff::Timestamp;
use std::collections::HashMap;

pub struct Event {
    /// The same for each copy of it.
    pub id: String,
    pub at: Timestamp,
    pub body: Option<Json>,
    pub headers: HashMap<String, String>,
}

impl Inbox {
    /// `None` if the trigger is not interested in the event.
    pub async fn fire(&self, name: &str, event: Event) -> Result<Option<Accepted>> {
        let scope = Scope::default().with("$now", &event.at).with("$headers", &event.headers);
        let scope = event.body.iter().fold(scope, |scope, body| scope.with("$body", body));
        let (config, name) = (self.gate.config.clone(), name.to_owned());
        match Engine::run(scope, move |engine| message_of(&config, &name, event, engine)).await {
            Ok(Some(message)) => self.accept(message).await.map(Some),
            Ok(None) => Ok(None),
            Err(cause) => {
                Ok(Some(Accepted::Unfit(Unfit::Unforeseen(format!("The trigger cannot use this event: {cause}")))))
            }
        }
    }
}

fn message_of(
    config: &Config,
    name: &str,
    Event { mut id, at, body, .. }: Event,
    engine: &Engine,
) -> Result<Option<Incoming>, String> {
    let trigger = &config.triggers[name];
    let key = |field: &str, template: &Option<Template>| {
        let key = template.as_ref().map(|template| template.render_key(engine)).transpose()?;
        key.map(|key| check_id(field, &key).map(|()| key)).transpose()
    };
    if let TriggerKind::Webhook(webhook) = &trigger.kind {
        if !webhook.when.as_ref().map_or(Ok(true), |when| engine.is_true(when))? {
            return Ok(None);
        }
        id = key("id", &webhook.id)?.unwrap_or(id);
    }
    let (session, source) = (key("session", &trigger.session)?.unwrap_or(id.clone()), format!("trigger:{name}"));
    let requester = Requester::vouched_for(&source, "trigger", &session, key("user", &trigger.user)?);
    let origin = Origin::new(&trigger.agent, source, &session, requester);
    let origin = Origin { report_to: config.report_addresses(&trigger.report_to), ..origin };

    let [input, context] =
        [&trigger.input, &trigger.context].map(|shape| shape.as_ref().map(|shape| shape.render_in(engine)).transpose());
    let context = if let Some(Json::Object(fields)) = context? { fields } else { Default::default() };
    let data = Data { value: input?.or(body.clone()), body, text: trigger.text.clone(), at: Some(at) };
    Ok(Some(Incoming {
        context,
        data: Some(data),
        dedupe_key: Some(id),
        ..Incoming::new(origin, Input::Text(String::new()))
    }))
}
