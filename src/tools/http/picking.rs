//! `pick` and `result`: what of a JSON answer the model is given.

use crate::domain::{Json, Object};
use crate::template::{Engine, Scope, Shape};

/// It may be there to withhold the other fields, so an answer that cannot be picked from is withheld whole.
pub(super) fn picked(answer: &str, paths: &[String]) -> String {
    let paths = Vec::from_iter(paths.iter().map(|path| Vec::from_iter(path.split('.'))));
    match answer.parse() {
        _ if answer.is_empty() => String::new(),
        Ok(json) => keep(json, &Vec::from_iter(paths.iter().map(Vec::as_slice))).to_string(),
        Err(_) => "[The answer is withheld: it is not whole JSON, so its fields cannot be picked.]".into(),
    }
}

pub(super) fn reshaped(answer: &str, result: &Shape) -> String {
    if answer.is_empty() {
        return String::new();
    }
    let response = answer.parse::<Json>().map_err(|_| "it is not whole JSON".to_owned());
    let reshaped =
        response.and_then(|response| result.render_in(&Engine::new(&Scope::default().with("$response", &response))?));
    let withheld = |cause| format!("[The answer is withheld, because `result` failed: {cause}.]");
    reshaped.map_or_else(withheld, |value| value.text().into_owned())
}

/// A path passes through a list to each of its items.
fn keep(json: Json, paths: &[&[&str]]) -> Json {
    let field = |(name, value): (String, Json)| {
        let within = Vec::from_iter(paths.iter().filter_map(|path| path.strip_prefix(&[name.as_str()])));
        let kept = (!within.is_empty()).then(|| keep(value, &within))?;
        Some((name, kept))
    };
    match json {
        whole if paths.iter().any(|path| path.is_empty()) => whole,
        Json::Array(items) => Json::Array(items.into_iter().map(|item| keep(item, paths)).collect()),
        Json::Object(fields) => Json::Object(Object::from_iter(fields.into_iter().filter_map(field))),
        _ => Json::Null,
    }
}
