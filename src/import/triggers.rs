//! The ways in to an agent: chats, Telegram, webhooks, schedules, and otherwise the API.

use super::draft::OWNER;
use super::export::{Node, word};
use super::text::{Text, plain};
use super::{Importer, Outcome};
use crate::domain::items;
use serde_json::{Value, json};
use std::collections::{HashSet, VecDeque};

pub struct Entrance<'w> {
    pub trigger: Node<'w>,
    /// No node on the way to the agent could have turned anyone away.
    is_direct: bool,
}

impl Entrance<'_> {
    pub fn is_answered_by(&self, node: Node) -> bool {
        match (self.trigger.kind.as_str(), node.kind.as_str()) {
            ("telegramTrigger", "telegram") => {
                node.peek("operation").is_null() && word(node.peek("chatId")).contains("message.")
            }
            (trigger, reply) => (trigger, reply) == ("webhook", "respondToWebhook"),
        }
    }

    pub fn is_chat(&self) -> bool {
        ["chatTrigger", "manualChatTrigger", "telegramTrigger"].contains(&self.trigger.kind.as_str())
    }
}

/// The nodes at which a flow starts that reaches this agent before any other.
pub fn leading_to(agent: Node) -> Vec<Entrance> {
    let (mut open, mut seen, mut found) = (VecDeque::from([(agent, true)]), HashSet::new(), Vec::new());
    while let Some((node, is_direct)) = open.pop_front() {
        for before in
            node.inputs("main").into_iter().filter(|before| before.kind != "agent" && seen.insert(before.id()))
        {
            match before.inputs("main").is_empty() {
                true => found.extend((!before.is_disabled).then_some(Entrance { trigger: before, is_direct })),
                false => open.push_back((before, is_direct && ["set", "noOp"].contains(&before.kind.as_str()))),
            }
        }
    }
    found
}

impl<'w> Importer<'w> {
    /// Returns whether `prompt` has become the text of a schedule, and the agent needs none of its own.
    pub(super) fn entrances(&mut self, agent: &str, entrances: &[Entrance<'w>], prompt: Option<&Text>) -> bool {
        let is_only_scheduled = entrances.iter().all(|entrance| entrance.trigger.kind == "scheduleTrigger");
        let mut is_reached = false;
        for entrance in entrances {
            let opened = match entrance.trigger.kind.as_str() {
                "chatTrigger" | "manualChatTrigger" => self.web_chat(agent, entrance),
                "telegramTrigger" => self.telegram(agent, entrance),
                "webhook" => self.webhook(agent, entrance),
                "scheduleTrigger" => self.schedule(agent, entrance.trigger, prompt, is_only_scheduled),
                _ => continue,
            };
            is_reached |= opened.is_ok();
            match opened {
                Err(cause) if entrance.trigger.verdict.borrow().section.is_some() => entrance.trigger.note(cause),
                Err(cause) => entrance.trigger.refuse(cause),
                Ok(()) => {}
            }
        }
        if !is_reached {
            let token = self.draft.declare("API_TOKEN", "16 characters or more, for whatever calls the API", None);
            let client = self.draft.add_once("clients", "api", json!({ "token": token, "agents": [] }));
            client.comment = "Nothing that starts these agents was imported. POST to /v1/agents/NAME/messages, from n8n or anywhere else.".into();
            client.fields["agents"].as_array_mut().into_iter().for_each(|agents| agents.push(agent.into()));
        }
        is_reached && is_only_scheduled
    }

    fn web_chat(&mut self, agent: &str, &Entrance { trigger, is_direct }: &Entrance) -> Outcome<()> {
        if self
            .draft
            .sections
            .values()
            .any(|section| section.fields["kind"] == "web" && section.fields["agent"] == agent)
        {
            return Err(format!("The agent {agent} has its one chat page already."));
        }
        let is_public = trigger.get("public") == true && trigger.choice("authentication", "none") == "none";
        let optional =
            |path| Some(plain(&word(trigger.get(path)))).filter(|text| !text.is_empty() && !text.starts_with('='));
        let mut fields = json!({ "kind": "web", "agent": agent, "allow": [OWNER], "title": optional("options.title"), "greeting": optional("initialMessages") });
        if is_public && is_direct {
            let sites = word(trigger.get("options.allowedOrigins"));
            let mut origins = Vec::from_iter(
                sites
                    .split(',')
                    .map(|site| site.trim().to_owned())
                    .filter(|site| site.starts_with("http") && !site.contains('*')),
            );
            if origins.is_empty() && trigger.choice("mode", "hostedChat") == "webhook" {
                origins.push(self.draft.declare(
                    "CHAT_SITE",
                    "the site that has the chat widget",
                    Some("https://example.com"),
                ));
            }
            (fields["allow"], fields["n8n_widget"]) =
                ("anyone".into(), json!((!origins.is_empty()).then(|| json!({ "origins": origins }))));
            trigger.note(format!(
                "The page is /chat/{agent}. With `n8n_widget`, the widget's `webhookUrl` is /n8n/{agent}."
            ));
        } else {
            trigger.note(format!("It was not open to everyone, or other nodes came first. The page /chat/{agent} is for those in `allow`."));
        }
        trigger.ignore(&["mode", "options.responseMode", "options.loadPreviousSession", "options.allowFileUploads"]);
        let name = self.draft.name("channels", &format!("chat {agent}"));
        self.draft.put("channels", &name, trigger, fields);
        Ok(())
    }

    fn telegram(&mut self, agent: &str, &Entrance { trigger, is_direct }: &Entrance) -> Outcome<()> {
        let name = self.channel(trigger, "telegram");
        let mut fields = self.draft.fields_of("channels", &name).map(|fields| fields.clone()).unwrap_or_default();
        if fields["agent"].is_string() {
            return Err(format!(
                "A bot talks to one agent, so it does not reach {agent}. Make that a sub-agent, or give it a bot of its own."
            ));
        }
        let ids =
            |path| Vec::from_iter(word(trigger.get(path)).split(',').filter_map(|id| id.trim().parse::<i64>().ok()));
        let is_limited = ["additionalFields.chatIds", "additionalFields.userIds"]
            .iter()
            .any(|path| !word(trigger.peek(path)).trim().is_empty());
        let (chats, users) = (ids("additionalFields.chatIds"), ids("additionalFields.userIds"));
        fields["agent"] = agent.into();
        fields["allow"] = match (&chats[..], &users[..]) {
            ([], []) if is_direct && !is_limited => "anyone".into(),
            ([], []) => {
                trigger.needs("n8n may have turned people away before the agent. Put their ids in `allow`, or make it \"anyone\".");
                json!([OWNER])
            }
            ([_, ..], [_, ..]) => {
                trigger
                    .note("n8n wanted one of its chats and one of its users. These users can now write in any chat.");
                json!(users)
            }
            _ => json!([chats, users].concat()),
        };
        trigger.ignore(&["updates", "additionalFields.download"]);
        self.draft.put("channels", &name, trigger, fields);
        Ok(())
    }

    fn webhook(&mut self, agent: &str, &Entrance { trigger, is_direct }: &Entrance) -> Outcome<()> {
        let name = self.draft.name("triggers", &trigger.name);
        let secret = self.draft.variable(
            &name,
            "SECRET",
            "from `echo whsec_$(openssl rand -base64 32)`",
            Some("whsec_bm90IGZvciByZWFsIHVzZTogbWFrZSBvbmU="),
        );
        let in_body = self
            .context
            .iter()
            .filter_map(|(field, place)| Some((field.clone(), Text::script(place.as_ref()?).written().into())));
        let context = Some(serde_json::Map::from_iter(in_body)).filter(|context| !context.is_empty());
        let waits = trigger.choice("responseMode", "onReceived") != "onReceived";
        trigger.ignore(&["path", "httpMethod", "authentication"]);
        trigger.needs(format!(
            "Its sender must POST signed JSON to /hooks/{name}{}.",
            if waits { ", and finds the answer in `output`" } else { "" }
        ));
        if !is_direct {
            trigger.needs("Each event now reaches the agent. Put what the nodes between them checked in `when`.");
        }
        let fields = json!({ "kind": "webhook", "agent": agent, "secret": secret, "wait": waits.then_some(true), "context": context });
        self.draft.put("triggers", &name, trigger, fields);
        Ok(())
    }

    fn schedule(&mut self, agent: &str, trigger: Node, prompt: Option<&Text>, has_prompt: bool) -> Outcome<()> {
        let advice = "The nodes after it gather what the agent reads. Keep it in n8n and call the API, or give the agent tools and a schedule.";
        let prompt = prompt.filter(|prompt| !prompt.mentions("$input") && self.context.is_empty()).ok_or(advice)?;
        let rules = match items(trigger.get("rule.interval")) {
            [] => &[Value::Null],
            rules => rules,
        };
        for cron in rules.iter().map(cron_of).collect::<Outcome<Vec<_>>>()? {
            let mut fields = json!({ "kind": "schedule", "agent": agent, "cron": cron, "zone": self.zone(trigger) });
            if has_prompt {
                fields["text"] = prompt.written().into()
            } else {
                fields["input"] = json!({})
            }
            let name = self.draft.name("triggers", &trigger.name);
            self.draft.put("triggers", &name, trigger, fields);
        }
        trigger.note("The answer is on the dashboard. Add `report_to` to send it somewhere.");
        Ok(())
    }

    pub(super) fn zone(&mut self, node: Node) -> String {
        let own = node.workflow.zone.clone().filter(|zone| jiff::tz::TimeZone::get(zone).is_ok());
        own.unwrap_or_else(|| self.draft.declare("TIME_ZONE", "that of your n8n", Some("Europe/Berlin")))
    }
}

fn cron_of(rule: &Value) -> Outcome<String> {
    let number = |key: &str, usual: u64| match &rule[key] {
        Value::Null => Ok(usual),
        value => word(value).parse().map_err(|_| format!("Its `{key}` is no number. Write the trigger by hand.")),
    };
    let field = rule["field"].as_str().unwrap_or("days");
    let (minute, hour) = (number("triggerAtMinute", 0)?, number("triggerAtHour", 0)?);
    let every = |usual, period: u64| match number(&format!("{field}Interval"), usual)? {
        1 => Ok("*".to_owned()),
        step if step > 0 && period.is_multiple_of(step) && step < period => Ok(format!("*/{step}")),
        step => {
            Err(format!("A cron line cannot say “every {step} {field}”. Write the trigger with times that it can."))
        }
    };
    Ok(match field {
        "cronExpression" => word(&rule["expression"]).trim_start_matches('=').trim().into(),
        "seconds" => format!("{} * * * * *", every(30, 60)?),
        "minutes" => format!("{} * * * *", every(5, 60)?),
        "hours" => format!("{minute} {} * * *", every(1, 24)?),
        "weeks" => {
            let days = Some(Vec::from_iter(items(&rule["triggerAtDay"]).iter().map(word)).join(","))
                .filter(|days| !days.is_empty());
            format!("{minute} {hour} {} * {}", every(1, 1)?, days.unwrap_or("0".into()))
        }
        "months" => format!("{minute} {hour} {} {} *", number("triggerAtDayOfMonth", 1)?, every(1, 12)?),
        _ => format!("{minute} {hour} {} * *", every(1, 1)?),
    })
}
