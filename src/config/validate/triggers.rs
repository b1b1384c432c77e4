//! `[triggers]`, and where results are reported.

use super::{Checks, SHORTEST_TOKEN};
use crate::config::{ChannelConfig, Notify, Signature, Trigger, TriggerKind, Webhook};
use crate::domain::webhook::{SECRET_ADVICE, standard_key};
use crate::template::{Shape, Template};
use jiff::Timestamp;

impl Checks<'_, '_> {
    pub(super) fn triggers(&mut self) {
        for (name, client) in &self.config.clients {
            self.report_to(&["clients", name, "report_to"], &client.report_to);
        }
        for (name, trigger) in &self.config.triggers {
            self.trigger(name, trigger);
        }
    }

    fn trigger(&mut self, name: &str, trigger: &Trigger) {
        let path = |key| ["triggers", name, key];
        self.refers(&path("agent"), "agent", &trigger.agent, self.config.agents.keys());
        self.report_to(&path("report_to"), &trigger.report_to);
        let names: &[&str] = match &trigger.kind {
            TriggerKind::Webhook(webhook) => {
                self.webhook(name, webhook);
                let is_shared = trigger.user.as_ref().is_some_and(|user| user.expressions().next().is_none());
                self.require(!is_shared, &path("user"), "every event would be this one user's. Read it from `$body`.");
                &["$body", "$now"]
            }
            TriggerKind::Schedule(schedule) => {
                let says_something = trigger.text.is_some() || trigger.input.is_some();
                self.require(says_something, &["triggers", name], "`text` is missing. Add a line `text = …`.");
                self.require(schedule.next_after(Timestamp::now()).is_some(), &path("cron"), "this time never comes.");
                &["$now"]
            }
        };
        for (key, template) in [("session", &trigger.session), ("user", &trigger.user)] {
            self.reads_only(&path(key), template.iter().flat_map(Template::expressions), names);
        }
        for (key, shape) in [("input", &trigger.input), ("context", &trigger.context)] {
            self.reads_only(&path(key), shape.iter().flat_map(Shape::expressions), names);
        }
        let is_table = trigger.context.as_ref().is_none_or(|context| matches!(context, Shape::Object(_)));
        self.require(is_table, &path("context"), "write a table, such as { tenant = \"{{ $body.tenant }}\" }.");
        let for_text = [names, &["$input", "$user", "$session", "$context", "$agent"]].concat();
        self.reads_only(&path("text"), trigger.text.iter().flat_map(Template::expressions), &for_text);
    }

    fn webhook(&mut self, name: &str, webhook: &Webhook) {
        let path = |key| ["triggers", name, key];
        match webhook.signature {
            Signature::Standard => {
                self.require(standard_key(&webhook.secret).is_some(), &path("secret"), SECRET_ADVICE)
            }
            Signature::Stripe | Signature::Hmac => {
                let advice = format!("a secret needs at least {SHORTEST_TOKEN} characters.");
                self.require(webhook.secret.expose().len() >= SHORTEST_TOKEN, &path("secret"), &advice);
            }
        }
        self.require(
            webhook.header.is_some() == (webhook.signature == Signature::Hmac),
            &["triggers", name],
            "`signature = \"hmac\"` and `header` go together, as in header = \"X-Hub-Signature-256\".",
        );
        self.reads_only(&path("when"), webhook.when.iter(), &["$body", "$headers", "$now"]);
        self.reads_only(&path("id"), webhook.id.iter().flat_map(Template::expressions), &["$body", "$headers"]);
        self.require(
            webhook.id.is_some() || webhook.signature != Signature::Hmac,
            &["triggers", name],
            "a repeated event could not be told from a new one. Add a line such as id = \"{{ $body.event_id }}\".",
        );
        let varies = webhook.id.as_ref().is_none_or(|id| id.expressions().next().is_some());
        self.require(varies, &path("id"), "every event would count as the first one again. Read it from `$body`.");
    }

    fn report_to(&mut self, path: &[&str], places: &[Notify]) {
        for place @ Notify { channel, to } in places {
            match (self.config.channels.get(channel), to) {
                (Some(ChannelConfig::Callback(_)), to) => {
                    self.require(to.is_none(), path, &format!("`{channel}` has its `url`. Remove `to`."));
                }
                (Some(ChannelConfig::Web(_)), _) => self.require(false, path, "a web chat takes no reports."),
                (Some(_), None) => self.require(false, path, &format!("say where on `{channel}`. Add `to`.")),
                _ => self.notify(path, "", &[], place),
            }
        }
    }
}
