//! The HTTP Request node, and what it shares with the older HTTP Request Tool.

use super::{Job, json_body};
use crate::config::hiding::{is_credential_field, is_credential_header, is_credential_in_query};
use crate::domain::items;
use crate::import::credentials::SignIn;
use crate::import::export::word;
use crate::import::text::{Piece, Text, pattern};
use crate::import::{Importer, Outcome};
use regex::Regex;
use serde_json::{Map, Value, json};
use std::sync::LazyLock;

static IN_ADDRESS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[?&]([\w-]+)=([^&#]+)|://[^/:@]+:([^/@]+)@|/bot(\d+:[\w-]+)"));
/// An expression that writes a part of the address's own syntax.
static STRUCTURAL: LazyLock<Regex> = LazyLock::new(|| pattern(r#"['"`](?:[?&]\w+=|/\w)"#));

pub(super) type Pairs = Vec<(String, Text)>;

#[derive(Default)]
pub(super) struct Request {
    pub url: Text,
    pub query: Pairs,
    pub headers: Pairs,
    pub form: Pairs,
    pub body: Value,
}

impl<'w> Importer<'w> {
    pub(super) fn http(&mut self, job: Job<'w, '_>) -> Outcome<Value> {
        let node = job.node;
        if node.version < 3.0 {
            return Err(
                "This version of the node is not imported. Replace it in n8n with a new one, and export again.".into(),
            );
        }
        let mut request = Request {
            url: self.or_variable(job, "url", "URL", "https://api.example.com/items")?,
            ..Request::default()
        };
        request.query = self.pairs(job, "Query", "queryParameters")?;
        request.headers = self.pairs(job, "Headers", "headerParameters")?;
        match node.choice("contentType", "json") {
            _ if node.get("sendBody") != true => node.ignore(&["specifyBody", "jsonBody", "bodyParameters"]),
            "json" if node.choice("specifyBody", "keypair") == "json" => {
                request.body = json_body::shape(&self.required(job.reader, "jsonBody")?)?
            }
            "json" => request.body = table(self.pairs(job, "Body", "bodyParameters")?),
            "form-urlencoded" => request.form = self.pairs(job, "Body", "bodyParameters")?,
            other => {
                return Err(format!(
                    "A body of the type `{other}` is not imported. Write the tool by hand, with `text`."
                ));
            }
        }
        self.request(job, request)
    }

    /// `part` is `Query`, `Headers` or `Body`.
    fn pairs(&mut self, job: Job<'w, '_>, part: &str, list: &str) -> Outcome<Pairs> {
        let listed = items(job.node.get(&format!("{list}.parameters")));
        match job.node.choice(&format!("specify{part}"), "keypair") {
            _ if job.node.get(&format!("send{part}")) != true => return Ok(Vec::new()),
            "keypair" => {}
            _ => return json_body::pairs(&self.required(job.reader, &format!("json{part}"))?),
        }
        let named = listed.iter().filter(|pair| !word(&pair["name"]).is_empty());
        named.map(|pair| Ok((self.fixed_name(job, &pair["name"])?, self.text(job.reader, &pair["value"])?))).collect()
    }

    pub(super) fn fixed_name(&mut self, job: Job<'w, '_>, name: &Value) -> Outcome<String> {
        let advice = "The model chooses the name of a parameter, and here it only fills in values. Name it in n8n, and export again.";
        Ok(self.text(job.reader, name)?.constant().ok_or(advice)?.trim().into())
    }

    pub(super) fn request(
        &mut self,
        job: Job<'w, '_>,
        Request { url, query, headers, form, mut body }: Request,
    ) -> Outcome<Value> {
        let node = job.node;
        let method = node.choice("method", "GET");
        if method.contains("{{") {
            return Err(
                "The model chooses the method. Make a tool for each one, so that reads and writes can be told apart."
                    .into(),
            );
        }
        if node.peek("optimizeResponse") == true && node.peek("fieldsToInclude") == "except" {
            return Err(
                "It hides some fields of the answer. Select those to keep in n8n instead, and export again.".into()
            );
        }
        let kind = match node.choice("authentication", "none") {
            "none" => None,
            "genericCredentialType" => Some(node.choice("genericAuthType", "httpHeaderAuth")),
            _ => Some(node.choice("nodeCredentialType", "httpHeaderAuth")),
        };
        let (mut url, mut credential) = (self.without_secrets(job, &url), None);
        let mut headers = self.hidden(job, headers, is_credential_header);
        match kind.map(|kind| self.sign_in(node, kind)).transpose()? {
            Some(SignIn::Credential(name)) => {
                if headers.as_object_mut().is_some_and(|headers| headers.shift_remove("Authorization").is_some()) {
                    node.note("Its credential sets Authorization.");
                }
                credential = Some(name);
            }
            Some(SignIn::Query(name, value)) => url
                .0
                .push(Piece::Variable(format!("{}{name}={value}", if url.marked().contains('?') { '&' } else { '?' }))),
            None => {}
        }
        self.hide_fields(job, &mut body);
        let (url, hosts) = self.address(job, url)?;

        Ok(json!({
            "kind": "http",
            "method": (method != "GET").then_some(method),
            "url": url,
            "hosts": hosts,
            "credential": credential,
            "headers": headers,
            "query": self.hidden(job, query, is_credential_in_query),
            "form": self.hidden(job, form, is_credential_field),
            "body": body,
            "pick": picked(job),
            "timeout": node.timeout(),
        }))
    }

    /// With `hosts`, if an expression chooses the host.
    fn address(&mut self, job: Job, url: Text) -> Outcome<(String, Value)> {
        let fixed = url.0.iter().take_while(|piece| !matches!(piece, Piece::Script(_))).cloned().collect::<Text>();
        let start = fixed.written();
        let is_host_fixed = fixed == url
            || start.split_once("://").map_or(start.starts_with("${"), |(_, rest)| rest.contains(['/', '?']));
        if !is_host_fixed {
            job.node.needs("An expression chooses its address. Name the hosts that it may reach.");
            let host = self.draft.variable(
                job.name,
                "HOST",
                &format!("the host that the tool {} may reach", job.name),
                Some("api.example.com"),
            );
            let whole = url.whole_script().map_or_else(|| url.as_script(), |source| Ok(source.into()))?;
            return Ok((Text::script(whole).written(), json!({ "allow": [host] })));
        }
        if url.constant().is_some_and(|address| url::Url::parse(address.trim()).is_err()) {
            return Ok((self.missing(job, "url", "URL", "https://api.example.com/items").written(), Value::Null));
        }
        if url.0.iter().any(|piece| matches!(piece, Piece::Script(source) if STRUCTURAL.is_match(source))) {
            job.node.needs("A value in an address is encoded here, so its `/`, `?` and `&` stay text. Move what they add into `url` or `query`.");
        }
        Ok((url.0.into_iter().map(not_encoded).collect::<Text>().written().trim().into(), Value::Null))
    }

    /// A secret that was typed into the node is not printed.
    fn secret(&mut self, job: Job, name: &str) -> String {
        job.node.needs(format!("Its `{name}` looks like a secret, and is not printed. Copy it from n8n."));
        self.draft.variable(
            &format!("{} {name}", job.name),
            "SECRET",
            &format!("the whole of `{name}` in the tool {}", job.name),
            None,
        )
    }

    pub(super) fn without_secrets(&mut self, job: Job, url: &Text) -> Text {
        let (marked, mut pieces, mut done) = (url.marked(), Vec::new(), 0);
        for found in IN_ADDRESS.captures_iter(&marked) {
            let name = found.get(1).map_or("password", |name| name.as_str());
            let Some(value) = (2..=4)
                .find_map(|group| found.get(group))
                .filter(|value| is_credential_in_query(name) && !Text::has_marks(value.as_str()))
            else {
                continue;
            };
            pieces.extend(url.restored(&marked[done..value.start()]).0);
            pieces.push(Piece::Variable(self.secret(job, name)));
            done = value.end();
        }
        pieces.into_iter().chain(url.restored(&marked[done..]).0).collect()
    }

    fn hidden(&mut self, job: Job, pairs: Pairs, is_secret: fn(&str) -> bool) -> Value {
        let hide = |(name, value): (String, Text)| match is_secret(&name)
            && !value.mentions("$")
            && !value.written().contains("${")
        {
            true => (name.clone(), Text::variable(self.secret(job, &name))),
            false => (name, value),
        };
        table(pairs.into_iter().map(hide).collect())
    }

    fn hide_fields(&mut self, job: Job, body: &mut Value) {
        match body {
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide_fields(job, item)),
            Value::Object(fields) => fields.iter_mut().for_each(|(name, field)| match field.as_str() {
                Some(text) if is_credential_field(name) && !text.contains("{{") && !text.contains("${") => {
                    *field = self.secret(job, name).into()
                }
                _ => self.hide_fields(job, field),
            }),
            _ => {}
        }
    }
}

/// Each value in an address is encoded here anyway.
fn not_encoded(piece: Piece) -> Piece {
    let Piece::Script(source) = &piece else { return piece };
    match source.strip_prefix("encodeURIComponent(").and_then(|rest| rest.strip_suffix(')')) {
        Some(inner) if !inner.contains("encodeURI") => Piece::Script(inner.into()),
        _ if source.contains("encodeURI") => Piece::Script(format!("decodeURIComponent({source})")),
        _ => piece,
    }
}

/// A name that comes twice has a list. Without any, null.
pub(super) fn table(pairs: Pairs) -> Value {
    let mut table = Map::new();
    for (name, value) in pairs {
        let value = Value::from(value.written());
        match table.get_mut(&name) {
            Some(Value::Array(values)) => values.push(value),
            Some(first) => *first = json!([first.take(), value]),
            None => drop(table.insert(name, value)),
        }
    }
    if table.is_empty() { Value::Null } else { table.into() }
}

/// The fields that “Optimize Response” keeps of a JSON answer.
fn picked(Job { node, .. }: Job) -> Option<Vec<String>> {
    let is_json =
        node.peek("optimizeResponse") == true && node.peek("responseType").as_str().is_none_or(|kind| kind == "json");
    let (within, fields) = (word(node.peek("dataField")), word(node.peek("fields")));
    if !is_json || (within.clone() + &fields).contains(['{', '[']) {
        return None;
    }
    node.ignore(&["optimizeResponse", "responseType", "dataField", "fields", "fieldsToInclude"]);
    let fields = if node.peek("fieldsToInclude") == "selected" { fields.as_str() } else { "" };
    let paths = fields.split(',').map(|field| format!("{within}.{}", field.trim()).trim_matches(['.', '=']).to_owned());
    Some(Vec::from_iter(paths.filter(|path| !path.is_empty()))).filter(|paths| !paths.is_empty())
}
