//! Google Calendar.

use super::{Job, unknown_operation};
use crate::domain::items;
use crate::domain::text::url_encoded;
use crate::import::text::Text;
use crate::import::{Importer, Outcome};
use serde_json::{Value, json};

const API: &str = "https://www.googleapis.com/calendar/v3";
/// n8n completes a time without an offset, and Google does not.
const TIME_FORMAT: &str = "'With its offset, such as 2030-05-17T14:00:00+02:00'";

impl<'w> Importer<'w> {
    pub(super) fn calendar(&mut self, job: Job<'w, '_>) -> Outcome<Value> {
        let (node, calendar) = (job.node, self.or_variable(job, "calendar", "CALENDAR", "primary")?);
        let events =
            format!("{API}/calendars/{}/events", calendar.constant().map_or_else(|| calendar.written(), url_encoded));
        let operation = if node.choice("resource", "event") == "calendar" {
            node.choice("operation", "availability")
        } else {
            node.choice("operation", "create")
        };
        let mut one_event = || Outcome::Ok(format!("{events}/{}", self.required(job.reader, "eventId")?.written()));
        let mut fields = match operation {
            "get" => json!({ "description": "Reads an event.", "url": one_event()?, "untrusted": true }),
            "delete" => {
                json!({ "description": "Deletes an event.", "method": "DELETE", "url": one_event()?, "query": self.notice(job, "options")? })
            }
            "update" => json!({
                "description": "Changes an event.",
                "method": "PATCH",
                "url": one_event()?,
                "query": self.notice(job, "updateFields")?,
                "body": self.event(job, "updateFields.", "updateFields")?,
            }),
            "create" => {
                let body = self.event(job, "", "additionalFields")?;
                if body["start"].is_null() || body["end"].is_null() {
                    return Err(
                        "It has no start or no end, so n8n books the present hour. Set both, and export again.".into(),
                    );
                }
                json!({ "description": "Creates an event.", "method": "POST", "url": events, "query": self.notice(job, "additionalFields")?, "body": body })
            }
            "getAll" => {
                json!({ "description": "Lists events.", "url": events, "query": self.search(job)?, "untrusted": true })
            }
            "availability" => {
                let (from, until) = (
                    self.time(job, "timeMin")?.ok_or("It has no start. Set it, and export again.")?,
                    self.time(job, "timeMax")?,
                );
                let body = json!({ "timeMin": from, "timeMax": until.ok_or("It has no end. Set it, and export again.")?, "items": [{ "id": calendar.written() }] });
                json!({ "description": "Lists the times that are taken.", "method": "POST", "effect": "read", "url": format!("{API}/freeBusy"), "body": body })
            }
            other => return unknown_operation(other),
        };
        (fields["kind"], fields["credential"]) = ("http".into(), self.google(node, "google_calendar").into());
        Ok(fields)
    }

    fn time(&mut self, job: Job<'w, '_>, path: &str) -> Outcome<Option<String>> {
        Ok(self
            .optional(job.reader, path)?
            .map(|time| time.written().replace(", ``, 'string')", &format!(", {TIME_FORMAT}, 'string')"))))
    }

    fn notice(&mut self, job: Job<'w, '_>, options: &str) -> Outcome<Value> {
        Ok(json!(
            self.optional(job.reader, &format!("{options}.sendUpdates"))?
                .map(|whom| json!({ "sendUpdates": whom.written() }))
        ))
    }

    fn search(&mut self, job: Job<'w, '_>) -> Outcome<Value> {
        let mut query = json!({ "singleEvents": true, "orderBy": "startTime", "q": self.value(job, "options.query")? });
        for bound in ["timeMin", "timeMax"] {
            query[bound] = json!(self.time(job, bound)?.or(self.time(job, &format!("options.{bound}"))?));
        }
        // From this version on, n8n looks at the coming week unless it is told otherwise.
        for (bound, days) in [("timeMin", 0), ("timeMax", 7)].into_iter().filter(|_| job.node.version >= 1.3) {
            if query[bound].is_null() {
                query[bound] =
                    Text::script(format!("new Date(Date.parse($now) + {days} * 864e5).toISOString()")).written().into();
            }
        }
        let wants_all = job.node.get("returnAll").as_bool().unwrap_or(!job.node.peek("returnAll").is_null());
        query["maxResults"] = self
            .optional(job.reader, "limit")?
            .filter(|_| !wants_all)
            .map_or(json!(if wants_all { 250 } else { 50 }), |limit| limit.written().into());
        Ok(query)
    }

    /// `times` is the start of the paths of its start and end.
    fn event(&mut self, job: Job<'w, '_>, times: &str, details: &str) -> Outcome<Value> {
        if job.node.peek(&format!("{details}.allday")) == "yes" {
            return Err("It books whole days. Write an `http` tool with `start.date` and `end.date`.".into());
        }
        let mut event = json!({});
        for field in ["summary", "description", "location", "visibility"] {
            event[field] = self.value(job, &format!("{details}.{field}"))?;
        }
        for bound in ["start", "end"] {
            event[bound] = json!(
                self.time(job, &format!("{times}{bound}"))?
                    .map(|time| json!({ "dateTime": time, "timeZone": self.zone(job.node) }))
            );
        }
        // In a change, n8n adds guests where Google would replace them.
        let guests = items(job.node.get("additionalFields.attendees"))
            .iter()
            .map(|guest| self.text(job.reader, guest)?.as_script())
            .collect::<Outcome<Vec<_>>>()?;
        if !guests.is_empty() {
            event["attendees"] = Text::script(format!(
                "[{}].join().match(/[^\\s,]+/g)?.map(email => ({{ email }})) ?? []",
                guests.join(", ")
            ))
            .written()
            .into();
        }
        Ok(event)
    }
}
