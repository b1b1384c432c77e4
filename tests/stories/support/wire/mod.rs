//! The wire formats of the stand-in model, and what each service refuses. In every one, a request takes 20 tokens,
//! of which 8 were cached, and an answer takes 10.

mod anthropic;
mod chat;
mod gemini;
mod responses;

use super::model::{Request, Said};
use super::{MODEL_KEY, Value, items, text};
use axum::http::HeaderMap;

/// A model's turn, before it is put into a format.
pub struct Answer<'a> {
    pub said: &'a str,
    /// Numbers, names and arguments.
    pub calls: Vec<(usize, &'a str, &'a str)>,
    pub is_out_of_tokens: bool,
}

impl Answer<'_> {
    fn stop_reason<'r>(&self, [said, called, cut]: [&'r str; 3]) -> &'r str {
        match (self.is_out_of_tokens, self.calls.is_empty()) {
            (true, _) => cut,
            (false, true) => said,
            (false, false) => called,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Format {
    ChatCompletions,
    Responses,
    Anthropic,
    Gemini,
}

/// `path` is that of the format, perhaps after the name of a service.
pub fn read(path: &str, headers: &HeaderMap, raw: Value) -> Result<Request, String> {
    let endings = [
        ("/chat/completions", Format::ChatCompletions, "authorization", "Bearer "),
        ("/responses", Format::Responses, "authorization", "Bearer "),
        ("/messages", Format::Anthropic, "x-api-key", ""),
        (":streamGenerateContent", Format::Gemini, "x-goog-api-key", ""),
    ];
    let found = endings
        .into_iter()
        .find_map(|(ending, format, header, scheme)| Some((path.strip_suffix(ending)?, format, header, scheme)));
    let (start, format, header, scheme) = found.ok_or(format!("no endpoint {path}"))?;
    require(headers.get(header).is_some_and(|value| *value == format!("{scheme}{MODEL_KEY}")), "wrong API key")?;
    let is_gemini = matches!(format, Format::Gemini);
    require(
        is_gemini || (raw["stream"] == true && raw["model"].is_string()),
        "expected a streamed request for a model",
    )?;
    require(raw["tools"] != serde_json::json!([]), "`tools` cannot be empty")?;
    require(raw["tool_choice"].is_null() || raw["tools"].is_array(), "`tool_choice` needs `tools`")?;
    let (service, path) = (start.split('/').nth(1).unwrap_or_default().into(), path.into());
    let mut request =
        Request { service, path, format, raw, system: String::new(), history: Vec::new(), images: Vec::new() };
    match format {
        Format::ChatCompletions => chat::read(&mut request)?,
        Format::Responses => responses::read(&mut request)?,
        Format::Anthropic => anthropic::read(&mut request, headers)?,
        Format::Gemini => gemini::read(&mut request)?,
    }
    Ok(request)
}

/// The frames of the stream.
pub fn write(request: &Request, answer: &Answer) -> Vec<String> {
    let named = |frame: Value| format!("event: {}\ndata: {frame}\n\n", text(&frame["type"]));
    match request.format {
        Format::ChatCompletions => chat::write(request, answer),
        Format::Responses => responses::write(answer).into_iter().map(named).collect(),
        Format::Anthropic => anthropic::write(request, answer).into_iter().map(named).collect(),
        Format::Gemini => gemini::write(answer).into_iter().map(unnamed).collect(),
    }
}

fn unnamed(frame: Value) -> String {
    format!("data: {frame}\n\n")
}

fn require(holds: bool, fault: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(fault.into()) }
}

/// Content is a string, or a list of parts.
fn text_of(content: &Value) -> String {
    text(content) + &items(content).iter().map(|part| text(&part["text"])).collect::<String>()
}

/// Small enough that every word and every argument arrives in several.
fn pieces(text: &str) -> Vec<String> {
    let characters: Vec<_> = text.chars().collect();
    characters.chunks((characters.len() / 20).max(4)).map(String::from_iter).collect()
}

/// `media type,content` of a data URL.
fn image_in(url: &Value) -> Option<String> {
    Some(url.as_str()?.strip_prefix("data:")?.replace(";base64", ""))
}

fn call_of(id: &Value, name: &Value) -> Said {
    Said::Call { id: text(id), name: text(name) }
}

/// The root is an object, every object is closed and, if `needs_all`, requires all its fields.
fn check_schema(schema: &Value, needs_all: bool) -> Result<(), String> {
    fn check(schema: &Value, needs_all: bool) -> Result<(), String> {
        if let Some(properties) = schema["properties"].as_object() {
            require(schema["additionalProperties"] == false, "invalid schema: additionalProperties must be false")?;
            require(
                !needs_all || items(&schema["required"]).len() == properties.len(),
                "invalid schema: a field is optional",
            )?;
            properties.values().try_for_each(|property| check(property, needs_all))?;
        }
        schema.get("items").map_or(Ok(()), |item| check(item, needs_all))
    }
    require(schema.is_null() || schema["type"] == "object", "invalid schema: the root must be an object")?;
    check(schema, needs_all)
}
