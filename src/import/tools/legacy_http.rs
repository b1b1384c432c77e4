//! The older HTTP Request Tool, whose arguments are `{placeholders}` and parameters that “the model provides”.

use super::http::{Pairs, Request, table};
use super::{Job, json_body};
use crate::domain::items;
use crate::import::export::word;
use crate::import::text::{Piece, Text, argument, pattern};
use crate::import::{Importer, Outcome};
use regex::Regex;
use serde_json::Value;
use std::sync::LazyLock;

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{([\w-]+)\}"));

impl<'w> Importer<'w> {
    pub(super) fn legacy_http(&mut self, job: Job<'w, '_>) -> Outcome<Value> {
        job.node.ignore(&["placeholderDefinitions"]);
        let url = with_arguments(job, self.or_variable(job, "url", "URL", "https://api.example.com/items")?);
        let body = match job.node.choice("specifyBody", "keypair") {
            _ if job.node.get("sendBody") != true => Value::Null,
            "model" => Text::script(argument("body", "The request's body", "json", true)).written().into(),
            "json" => json_body::shape(&with_arguments(job, self.required(job.reader, "jsonBody")?))?,
            _ => table(self.provided(job, "Body")?),
        };
        let request = Request {
            url,
            query: self.provided(job, "Query")?,
            headers: self.provided(job, "Headers")?,
            form: Vec::new(),
            body,
        };
        let mut fields = self.request(job, request)?;
        if fields["body"].to_string().contains(", null)") {
            fields["omit_null"] = true.into();
        }
        Ok(fields)
    }

    /// `part` is `Query`, `Headers` or `Body`.
    fn provided(&mut self, job: Job<'w, '_>, part: &str) -> Outcome<Pairs> {
        let listed = items(job.node.get(&format!("parameters{part}.values")));
        match job.node.choice(&format!("specify{part}"), "keypair") {
            _ if job.node.get(&format!("send{part}")) != true => return Ok(Vec::new()),
            "model" => return Err(json_body::NAMED_BY_MODEL.into()),
            "json" => {
                return json_body::pairs(&with_arguments(job, self.required(job.reader, &format!("json{part}"))?));
            }
            _ => {}
        }
        let pair = |pair: &Value| {
            let name = self.fixed_name(job, &pair["name"])?;
            let value = match pair["valueProvider"].as_str() {
                Some("fieldValue") => with_arguments(job, self.text(job.reader, &pair["value"])?),
                provider => Text::script(placeholder(job, &name, provider != Some("modelOptional"))),
            };
            Ok((name, value))
        };
        listed.iter().filter(|pair| !word(&pair["name"]).is_empty()).map(pair).collect()
    }
}

fn placeholder(job: Job, name: &str, is_required: bool) -> String {
    let defined = items(job.node.peek("placeholderDefinitions.values"))
        .iter()
        .find(|defined| word(&defined["name"]).trim_matches(['{', '}']) == name);
    let kind = defined
        .and_then(|defined| defined["type"].as_str())
        .filter(|kind| ["number", "boolean", "json"].contains(kind));
    argument(
        name,
        &defined.map(|defined| word(&defined["description"])).unwrap_or_default(),
        kind.unwrap_or("string"),
        is_required,
    )
}

fn with_arguments(job: Job, text: Text) -> Text {
    let split = |piece| {
        let Piece::Words(words) = piece else { return vec![piece] };
        let arguments = PLACEHOLDER
            .captures_iter(&words)
            .map(|found| Some(Piece::Script(placeholder(job, &found[1], true))))
            .chain([None]);
        PLACEHOLDER
            .split(&words)
            .zip(arguments)
            .flat_map(|(between, argument)| [Piece::Words(between.into())].into_iter().chain(argument))
            .collect()
    };
    text.0.into_iter().flat_map(split).collect()
}
