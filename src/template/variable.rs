//! `${NAME}`, `${NAME:-default}` and `${secret:NAME}`.

use serde::Serialize;
use std::collections::HashMap;

pub type Environment = HashMap<String, String>;

#[derive(Clone, Debug, Serialize)]
pub struct Variable {
    pub name: String,
    #[serde(skip)]
    default: Option<String>,
    #[serde(skip)]
    pub is_marked_secret: bool,
}

impl Variable {
    /// Reads what follows `${`, and returns the text after the `}`.
    pub fn read(text: &str) -> Result<(Self, &str), String> {
        let malformed =
            || "`${` must start a variable such as ${NAME} or ${NAME:-default}. Write `$${` for a literal `${`.";
        let (inside, rest) = text.split_once('}').ok_or_else(malformed)?;
        let (name, default) = inside.split_once(":-").map_or((inside, None), |(name, value)| (name, Some(value)));
        let marked = name.strip_prefix("secret:");
        let name = marked.unwrap_or(name);
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            return Err(malformed().into());
        }
        Ok((Self { name: name.into(), default: default.map(Into::into), is_marked_secret: marked.is_some() }, rest))
    }

    /// An empty variable counts as unset: it is nearly always a blank left in `.env`.
    pub fn value<'a>(&'a self, environment: &'a Environment) -> Option<&'a str> {
        environment.get(&self.name).filter(|value| !value.is_empty()).or(self.default.as_ref()).map(String::as_str)
    }

    /// Marked as a secret, or named like one.
    pub fn is_secret(&self) -> bool {
        let is_telling = |word: &str| ["key", "apikey", "token", "secret", "password", "pass"].contains(&word);
        self.is_marked_secret || self.name.to_ascii_lowercase().split('_').any(is_telling)
    }
}
