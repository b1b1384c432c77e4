//! `pick`: the fields of a JSON answer that the model is given.

use crate::domain::{Json, Object};

/// It may be there to withhold the other fields, so an answer that cannot be picked from is withheld whole.
pub(super) fn picked(answer: &str, paths: &[String]) -> String {
    let paths = Vec::from_iter(paths.iter().map(|path| Vec::from_iter(path.split('.'))));
    match answer.parse() {
        _ if answer.is_empty() => String::new(),
        Ok(json) => keep(json, &Vec::from_iter(paths.iter().map(Vec::as_slice))).to_string(),
        Err(_) => "[The answer is withheld: it is not whole JSON, so its fields cannot be picked.]".into(),
    }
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
