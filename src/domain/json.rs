//! JSON that keeps every number digit for digit, which `serde_json::Value` does not.

use indexmap::IndexMap;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use std::{borrow::Cow, fmt, str::FromStr};

/// For text from a model or a script.
const DEEPEST_INPUT: usize = 32;
/// For records, in which the config may have put such a value further down.
const DEEPEST_RECORD: usize = 128;

pub type Object = IndexMap<String, Json>;

/// The items of a list in another service's JSON. Anything but a list has none.
pub fn items(list: &serde_json::Value) -> &[serde_json::Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Json {
    Null,
    Bool(bool),
    Number(Box<RawValue>),
    String(String),
    Array(Vec<Json>),
    Object(Object),
}

impl Json {
    pub fn of(value: &impl Serialize) -> serde_json::Result<Self> {
        Self::read(&serde_json::value::to_raw_value(value)?, DEEPEST_RECORD)
    }

    fn read(raw: &RawValue, levels_left: usize) -> serde_json::Result<Self> {
        if levels_left == 0 {
            return Err(serde_json::Error::custom("nested too deeply"));
        }
        let text = raw.get();
        let child = |raw: &RawValue| Self::read(raw, levels_left - 1);
        Ok(match text.as_bytes().first() {
            Some(b'{') => {
                let fields = serde_json::from_str::<IndexMap<String, &RawValue>>(text)?.into_iter();
                Self::Object(fields.map(|(key, raw)| Ok((key, child(raw)?))).collect::<serde_json::Result<_>>()?)
            }
            Some(b'[') => {
                let items = serde_json::from_str::<Vec<&RawValue>>(text)?.into_iter();
                Self::Array(items.map(child).collect::<Result<_, _>>()?)
            }
            Some(b'"') => Self::String(serde_json::from_str(text)?),
            Some(b't' | b'f') => Self::Bool(text == "true"),
            Some(b'n') => Self::Null,
            _ => Self::Number(raw.to_owned()),
        })
    }

    /// A string as it is; anything else as JSON.
    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Self::String(text) => text.into(),
            other => other.to_string().into(),
        }
    }

    /// Drops the other fields of an object, or of each object in an array.
    pub fn retain_fields(&mut self, is_kept: &impl Fn(&str) -> bool) {
        match self {
            Self::Object(fields) => fields.retain(|name, _| is_kept(name)),
            Self::Array(items) => items.iter_mut().for_each(|item| item.retain_fields(is_kept)),
            _ => {}
        }
    }

    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "a boolean",
            Self::Number(_) => "a number",
            Self::String(_) => "a string",
            Self::Array(_) => "an array",
            Self::Object(_) => "an object",
        }
    }
}

impl FromStr for Json {
    type Err = serde_json::Error;

    fn from_str(text: &str) -> serde_json::Result<Self> {
        Self::read(serde_json::from_str(text)?, DEEPEST_INPUT)
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::read(&Box::<RawValue>::deserialize(deserializer)?, DEEPEST_RECORD).map_err(D::Error::custom)
    }
}

/// `{}` is compact and `{:#}` is indented.
impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = if f.alternate() { serde_json::to_string_pretty(self) } else { serde_json::to_string(self) };
        f.write_str(&text.map_err(|_| fmt::Error)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_their_digits() {
        let text = r#"{"id":123456789012345678901234567890,"sums":[10.10,1e3,-0.0]}"#;
        assert_eq!(text.parse::<Json>().unwrap().to_string(), text);
    }

    #[test]
    fn a_repeated_key_has_one_value() {
        assert_eq!(r#" {"to": "a", "t\u006f": "b"}"#.parse::<Json>().unwrap().to_string(), r#"{"to":"b"}"#);
    }

    #[test]
    fn deep_nesting_is_refused() {
        let error = ("[".repeat(5000) + &"]".repeat(5000)).parse::<Json>().unwrap_err();
        assert_eq!(error.to_string(), "nested too deeply");
    }

    #[test]
    fn fuzzed_json_that_is_read_is_written_and_read_back_the_same() {
        crate::fuzz::fuzz(&[r#"{"a":[1.50,-0,1e3,true,null],"b\u00e9":{"c":"\ud83d\ude00\n"}}"#], |text| {
            let written = text.parse::<Json>().ok()?.to_string();
            assert_eq!(serde_json::from_str::<Json>(&written).unwrap().to_string(), written);
            Some(())
        });
    }
}
