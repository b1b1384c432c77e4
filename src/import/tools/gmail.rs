//! Gmail, as operations of the catalogue's entry with their arguments fixed.

use super::{Job, unknown_operation};
use crate::domain::items;
use crate::import::export::word;
use crate::import::text::{Piece, Text};
use crate::import::{Importer, Outcome};
use serde_json::{Value, json};

const API: &str = "https://gmail.googleapis.com/gmail/v1/users/me";
const NOTHING: &str = "{{ null }}";

impl<'w> Importer<'w> {
    pub(super) fn gmail(&mut self, job: Job<'w, '_>) -> Outcome<Value> {
        let (node, resource) = (job.node, job.node.choice("resource", "message"));
        let usual = [("message", "send"), ("draft", "create")]
            .into_iter()
            .find(|(of, _)| *of == resource)
            .map_or("getAll", |(_, operation)| operation);
        let credential = self.google(node, "gmail");
        node.ignore(&["options.appendAttribution", "simple", "returnAll"]);
        let (operations, with): (&[&str], _) = match (resource, node.choice("operation", usual)) {
            ("message", "send") => (&["send"], self.mail(job, "sendTo")?),
            ("draft", "create") => (&["save_draft"], self.mail(job, "options.sendTo")?),
            ("message" | "thread", "reply") if word(node.peek("messageId")).contains("$from") => {
                node.ignore(&["messageId", "threadId", "emailType"]);
                node.needs("It can do more than before: the model reads any thread, and names the recipient and the subject itself. Fix those under `with`, or leave them to the review.");
                (
                    &["read_thread", "send"],
                    json!({ "text": self.required(job.reader, "message")?.written(), "cc": NOTHING }),
                )
            }
            ("message" | "thread", "getAll") => {
                let with = json!({ "search": self.mail_search(job)?, "limit": self.value(job, "limit")? });
                let mut filters = node.peek("filters").as_object().into_iter().flat_map(|filters| filters.values());
                if filters.all(|filter| word(filter).contains("$from")) {
                    node.note("It gives the id and the first words of each thread, and a second tool reads one.");
                    (&["search", "read_thread"], with)
                } else {
                    node.needs("It gives the id and the first words of each thread. Add `read_thread` to `include` if the model may read those that its filter hid, too.");
                    (&["search"], with)
                }
            }
            ("message" | "thread", "get") => (&["read_thread"], json!({ "thread": self.thread(job)? })),
            ("message" | "thread", operation @ ("addLabels" | "removeLabels" | "markAsRead" | "markAsUnread")) => {
                let labels = if operation.starts_with("mark") { json!(["UNREAD"]) } else { self.labels(job)? };
                let (given, other) = if ["addLabels", "markAsUnread"].contains(&operation) {
                    ("add_labels", "remove_labels")
                } else {
                    ("remove_labels", "add_labels")
                };
                (&["change_labels"], json!({ "thread": self.thread(job)?, given: labels, other: NOTHING }))
            }
            ("label", "getAll") => {
                return Ok(
                    json!({ "kind": "http", "description": "Lists the labels.", "url": format!("{API}/labels"), "credential": credential }),
                );
            }
            ("label", "create") => {
                let body = json!({ "name": self.required(job.reader, "name")?.written() });
                return Ok(
                    json!({ "kind": "http", "description": "Creates a label.", "method": "POST", "url": format!("{API}/labels"), "credential": credential, "body": body }),
                );
            }
            (resource, operation) => return unknown_operation(&format!("{resource}: {operation}")),
        };
        node.note(format!(
            "The model knows it as {}.",
            Vec::from_iter(operations.iter().map(|operation| format!("{}_{operation}", job.name))).join(" and ")
        ));
        Ok(
            json!({ "kind": "catalogue", "name": "gmail", "credential": credential, "include": operations, "with": with }),
        )
    }

    /// What n8n did not let the model choose is fixed, if only to nothing.
    fn mail(&mut self, job: Job<'w, '_>, recipients: &str) -> Outcome<Value> {
        if job.node.choice("emailType", "html") == "html" {
            job.node.note("Its text is sent as plain text, not as HTML.");
        }
        let to = self
            .optional(job.reader, recipients)?
            .ok_or("It has no recipient. Fill one in, and export the workflow again.")?;
        Ok(json!({
            "to": to.written(),
            "cc": self.optional(job.reader, "options.ccList")?.map_or(NOTHING.into(), |copies| copies.written()),
            "subject": self.required(job.reader, "subject")?.written(),
            "text": self.required(job.reader, "message")?.written(),
            "thread": NOTHING,
            "in_reply_to": NOTHING,
        }))
    }

    fn thread(&mut self, job: Job<'w, '_>) -> Outcome<String> {
        let is_of_message = job.node.peek("threadId").is_null();
        let id = self.required(job.reader, if is_of_message { "messageId" } else { "threadId" })?;
        if is_of_message {
            job.node.note("It takes the id of a thread, as a search here gives it, and acts on the whole thread.");
        }
        Ok(id.written())
    }

    fn labels(&mut self, job: Job<'w, '_>) -> Outcome<Value> {
        Ok(match job.node.get("labelIds") {
            Value::Array(ids) => {
                ids.iter().map(|id| self.text(job.reader, id).map(|id| id.written())).collect::<Outcome<_>>()?
            }
            _ => Text::script(format!(
                "String({}).split(',').map(id => id.trim())",
                self.required(job.reader, "labelIds")?.as_script()?
            ))
            .written()
            .into(),
        })
    }

    /// Every filter of the node, as one search.
    fn mail_search(&mut self, job: Job<'w, '_>) -> Outcome<String> {
        let mut terms = Vec::from_iter(self.optional(job.reader, "filters.q")?);
        for (filter, operator) in [("sender", "from:"), ("receivedAfter", "after:"), ("receivedBefore", "before:")] {
            let Some(value) = self.optional(job.reader, &format!("filters.{filter}"))? else { continue };
            let form = if filter == "sender" { "value" } else { "Math.floor(Date.parse(value) / 1000)" };
            terms.push(Text::script(format!("(value => value ? '{operator}' + {form} : '')({})", value.as_script()?)));
        }
        let labels = job.node.get("filters.labelIds");
        let system_labels = items(labels).iter().map(word).map(|label| {
            (!label.starts_with("Label_") && !label.contains('=')).then(|| Text::words(format!("label:{label}")))
        });
        let advice = "It filters by labels that a search cannot name by their ids. Put `label:NAME` in its Search, and export again.";
        terms.extend(system_labels.collect::<Option<Vec<_>>>().filter(|_| !labels.is_string()).ok_or(advice)?);
        terms.extend(
            Some(job.node.choice("filters.readStatus", "both"))
                .filter(|&status| status != "both")
                .map(|status| Text::words(format!("is:{status}"))),
        );
        Ok(terms
            .into_iter()
            .flat_map(|term| term.0.into_iter().chain([Piece::Words(" ".into())]))
            .collect::<Text>()
            .written()
            .trim_end()
            .into())
    }
}
