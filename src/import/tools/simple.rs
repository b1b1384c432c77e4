//! The nodes that need few words each.

use super::{Job, unknown_operation};
use crate::domain::items;
use crate::import::credentials::{SignIn, name_of};
use crate::import::export::word;
use crate::import::text::{Text, argument, plain};
use crate::import::{Importer, Outcome};
use serde_json::{Map, Value, json};

impl<'w> Importer<'w> {
    pub(super) fn simple(&mut self, job: Job<'w, '_>) -> Outcome<Value> {
        let (node, search) =
            (job.node, Text::script(argument("input", "What to search for", "string", true)).written());
        Ok(match node.kind.strip_suffix("Tool").unwrap_or(&node.kind) {
            "toolCalculator" => json!({ "kind": "calculator", "description": "Works out a sum exactly." }),
            "toolThink" => json!({ "kind": "think", "description": "Write down your reasoning before a difficult step." }),
            "dateTime" if node.kind.ends_with("Tool") => {
                let zone = Some(word(node.get("options.timezone"))).filter(|zone| jiff::tz::TimeZone::get(zone).is_ok());
                node.ignore(&[""]);
                node.note("The model now chooses the operation: the time, another zone, a sum or a span.");
                json!({ "kind": "datetime", "description": "Tells the time, converts it, or adds to a date.", "zone": zone.unwrap_or_else(|| self.zone(node)) })
            }
            "toolWikipedia" => json!({
                "kind": "http",
                "description": "Searches Wikipedia, and gives the start of the best articles.",
                "url": "https://en.wikipedia.org/w/api.php?action=query&format=json&formatversion=2&generator=search&gsrlimit=3&prop=extracts&exintro=1&explaintext=1",
                "query": { "gsrsearch": search },
                "pick": ["query.pages.title", "query.pages.extract"],
                "untrusted": true,
            }),
            "toolSerpApi" => {
                let mut query = json!({ "q": search, "api_key": self.draft.declare("SERP_KEY", "the key for SerpApi", None) });
                for option in ["gl", "hl", "google_domain", "device"] {
                    query[option] = self.value(job, &format!("options.{option}"))?;
                }
                let pick = ["answer_box", "organic_results.title", "organic_results.link", "organic_results.snippet"];
                json!({ "kind": "http", "description": "Searches the web.", "url": "https://serpapi.com/search.json", "query": query, "pick": pick, "untrusted": true })
            }
            "perplexity" => self.perplexity(job)?,
            "mcpClient" => self.mcp(job)?,
            "emailSend" => self.email(job)?,
            "telegram" => self.message(job, "telegram", "sendMessage", &["chatId"], "additionalFields.message_thread_id")?,
            "slack" => self.message(job, "slack", "post", &["channelId", "user"], "otherOptions.thread_ts.replyValues.thread_ts")?,
            kind if kind.to_lowercase().contains("vectorstore") => return Err("Put the documents in a folder, and add a `knowledge` tool for it.".into()),
            _ => return Err("There is no such tool here. Write an `http` tool, or add the service's OpenAPI document or MCP server as a set.".into()),
        })
    }

    fn perplexity(&mut self, job: Job<'w, '_>) -> Outcome<Value> {
        let mut messages = Vec::new();
        for message in items(job.node.get("messages.message")) {
            messages.push(json!({ "role": message["role"].as_str().unwrap_or("user"), "content": self.text(job.reader, &message["content"])?.written() }));
        }
        if messages.is_empty() {
            return Err("It has no message. Fill one in, and export the workflow again.".into());
        }
        job.node.ignore(&["simplify"]);
        Ok(json!({
            "kind": "http",
            "description": "Answers from a search of the web.",
            "method": "POST",
            "effect": "read",
            "url": "https://api.perplexity.ai/chat/completions",
            "headers": { "Authorization": format!("Bearer {}", self.draft.declare("PERPLEXITY_KEY", "the key for Perplexity", None)) },
            "body": { "model": self.or_variable(job, "model", "MODEL", "sonar")?.written(), "messages": messages },
            "pick": ["choices.message.content", "citations"],
            "untrusted": true,
            "timeout": "2m",
        }))
    }

    fn mcp(&mut self, job: Job<'w, '_>) -> Outcome<Value> {
        let node = job.node;
        let url = self.or_variable(
            job,
            if node.peek("endpointUrl").is_null() { "sseEndpoint" } else { "endpointUrl" },
            "URL",
            "https://mcp.example.com/mcp",
        )?;
        let is_address = url.marked().starts_with("http") || url.written().starts_with("${");
        let url = if is_address {
            self.without_secrets(job, &url)
        } else {
            self.missing(job, "endpointUrl", "URL", "https://mcp.example.com/mcp")
        };
        let kind = match node.choice("authentication", "none") {
            "none" => None,
            "bearerAuth" => Some("httpBearerAuth"),
            "headerAuth" => Some("httpHeaderAuth"),
            "multipleHeadersAuth" => Some("httpMultipleHeadersAuth"),
            other => Some(other),
        };
        let mut fields = Map::from_iter([("kind".into(), "mcp".into()), ("url".into(), url.written().into())]);
        if let Some(SignIn::Credential(name)) = kind.map(|kind| self.sign_in(node, kind)).transpose()? {
            fields.insert("credential".into(), name.into());
        }
        for (choice, key, path) in [("selected", "include", "includeTools"), ("except", "exclude", "excludeTools")] {
            let names = Vec::from_iter(items(node.get(path)).iter().map(|name| plain(&word(name))));
            match (node.choice("include", "all") == choice, names.is_empty()) {
                (true, true) if key == "include" => {
                    return Err("It has no tool selected. Select some, and export the workflow again.".into());
                }
                (true, false) => drop(fields.insert(key.into(), names.into())),
                _ => {}
            }
        }
        fields.insert("timeout".into(), node.timeout().into());
        node.ignore(&["serverTransport"]);
        Ok(fields.into())
    }

    fn email(&mut self, job: Job<'w, '_>) -> Outcome<Value> {
        match job.node.choice("operation", "send") {
            "send" => job.node.ignore(&["emailFormat", "options.appendAttribution"]),
            other => return unknown_operation(other),
        }
        let is_html = job.node.peek("text").is_null();
        if is_html {
            job.node.note("Its text is sent as plain text, not as HTML.");
        }
        let mut fields =
            json!({ "kind": "email", "description": "Sends an email.", "channel": self.channel(job.node, "email") });
        for (key, path) in [("to", "toEmail"), ("subject", "subject"), ("text", if is_html { "html" } else { "text" })]
        {
            fields[key] = self.required(job.reader, path)?.written().into();
        }
        for (key, path) in [("cc", "options.ccEmail"), ("bcc", "options.bccEmail"), ("reply_to", "options.replyTo")] {
            fields[key] = self.value(job, path)?;
        }
        let sender =
            Some(word(job.node.peek("fromEmail"))).filter(|from| from.parse::<lettre::message::Mailbox>().is_ok());
        if let Some((sender, channel)) = sender
            .zip(self.draft.fields_of("channels", &name_of(job.node, "email")))
            .filter(|(_, channel)| word(&channel["from"]).starts_with("${"))
        {
            channel["from"] = plain(&sender).into();
            job.node.ignore(&["fromEmail"]);
        }
        Ok(fields)
    }

    fn message(
        &mut self,
        job: Job<'w, '_>,
        kind: &'static str,
        sending: &'w str,
        places: &[&str],
        thread: &str,
    ) -> Outcome<Value> {
        match (job.node.choice("resource", "message"), job.node.choice("operation", sending)) {
            ("message", operation) if operation == sending => {}
            (resource, operation) => return unknown_operation(&format!("{resource}: {operation}")),
        }
        job.node.ignore(&[
            "select",
            "authentication",
            "additionalFields.appendAttribution",
            "otherOptions.includeLinkToWorkflow",
        ]);
        let place = places.iter().find(|path| !job.node.peek(path).is_null()).unwrap_or(&places[0]);
        let (to, text) = (self.or_variable(job, place, "TO", "1234567")?, self.required(job.reader, "text")?);
        let (channel, thread) = (self.channel(job.node, kind), self.value(job, thread)?);
        Ok(
            json!({ "kind": "message", "description": "Sends a message.", "channel": channel, "to": to.written(), "thread": thread, "text": text.written() }),
        )
    }
}
