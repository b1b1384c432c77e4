//! A TOML file that remembers its lines, so that every mistake can be reported where it was made.

use super::sets::SET_KINDS;
use crate::domain::text::suggestion;
use serde::de::DeserializeOwned;
use std::collections::{HashMap, HashSet};
use std::fmt;
use std::path::Path;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

/// Everything that is wrong with a config, one mistake a line.
#[derive(Debug)]
pub struct ConfigError(Vec<String>);

impl ConfigError {
    pub fn new(mistake: impl ToString) -> Self {
        Self(vec![mistake.to_string()])
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join("\n"))
    }
}

impl std::error::Error for ConfigError {}

pub(super) struct Document<'a> {
    file: &'a Path,
    text: &'a str,
    pub root: Spanned<DeTable<'a>>,
    mistakes: Vec<(usize, String)>,
    /// The tools that are not written out, each with its set and its name there.
    members: HashMap<String, (String, String)>,
}

impl<'a> Document<'a> {
    pub fn parse(text: &'a str, file: &'a Path) -> Result<Self, ConfigError> {
        let (root, errors) = DeTable::parse_recoverable(text);
        let mut document = Self { file, text, root, mistakes: Vec::new(), members: HashMap::new() };
        // Later syntax errors mostly follow from the first.
        if let Some(error) = errors.iter().min_by_key(|error| offset_of(error)) {
            document.report_at(offset_of(error), format!("this is not valid TOML: {}.", error.message()));
        }
        document.check()?;
        Ok(document)
    }

    /// Reports a mistake at the key that `path` leads to, or at the nearest table that exists.
    pub fn report(&mut self, path: &[&str], mistake: impl fmt::Display) {
        self.report_in_list(path, None, mistake);
    }

    /// The same, but at the item with this index if the key holds a list.
    pub fn report_in_list(&mut self, path: &[&str], index: Option<usize>, mistake: impl fmt::Display) {
        let (mut table, mut offset, path) = (Some(self.root.get_ref()), 0, self.as_written(path));
        for name in &path {
            let Some((key, value)) = table.and_then(|table| table.get_key_value(*name)) else { break };
            let item = index.and_then(|index| value.get_ref().as_array()?.get(index));
            (table, offset) = (value.get_ref().as_table(), item.map_or(key.span(), Spanned::span).start);
        }
        let mistake = format!("{}: {mistake}", path.join("."));
        self.report_at(offset, mistake);
    }

    pub fn add_member(&mut self, name: &str, set: &str, own_name: String) {
        self.members.insert(name.into(), (set.into(), own_name));
    }

    /// A member's key is in its own table within its set, or else in the set's.
    fn as_written<'p>(&'p self, path: &[&'p str]) -> Vec<&'p str> {
        let (["tools", name, rest @ ..], root) = (path, self.root.get_ref()) else { return path.into() };
        let Some((set, own_name)) = self.members.get(*name) else { return path.into() };
        let own = [&["tools", set, "tools", own_name], rest].concat();
        let is_own = own[1..].iter().try_fold(&root["tools"], |value, key| value.get_ref().get(*key)).is_some();
        if is_own { own } else { [&["tools", set], rest].concat() }
    }

    pub fn report_at(&mut self, offset: usize, mistake: String) {
        let line = 1 + self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
        self.mistakes.push((line, mistake));
    }

    /// Fails if any mistake has been reported.
    pub fn check(&mut self) -> Result<(), ConfigError> {
        if self.mistakes.is_empty() { Ok(()) } else { Err(self.error()) }
    }

    fn error(&mut self) -> ConfigError {
        self.mistakes.sort_by_key(|(line, _)| *line);
        let mut seen = HashSet::new();
        self.mistakes.retain(|mistake| seen.insert(mistake.clone()));
        ConfigError(
            self.mistakes.iter().map(|(line, text)| format!("{}:{line}: {text}", self.file.display())).collect(),
        )
    }

    /// Reads `root`, which is this document's tree, perhaps rearranged. `more_keys` gives the keys that are
    /// valid at an offset besides those that serde lists.
    pub fn read<T: DeserializeOwned>(
        &mut self,
        root: Spanned<DeTable<'a>>,
        more_keys: impl Fn(&str) -> Vec<&'static str>,
    ) -> Result<T, ConfigError> {
        T::deserialize(toml::Deserializer::from(root)).map_err(|error| {
            let path = path_at(self.root.get_ref(), offset_of(&error)).unwrap_or_default().join(".");
            let mistake = explained(error.message(), &more_keys(&path));
            self.report_at(offset_of(&error), if path.is_empty() { mistake } else { format!("{path}: {mistake}") });
            self.error()
        })
    }
}

fn offset_of(error: &toml::de::Error) -> usize {
    error.span().map_or(0, |span| span.start)
}

/// The keys that lead to whatever starts at `offset`.
fn path_at<'t>(table: &'t DeTable, offset: usize) -> Option<Vec<&'t str>> {
    table.iter().find_map(|(key, value)| {
        let inner = match value.get_ref() {
            DeValue::Table(table) => path_at(table, offset),
            DeValue::Array(items) => items.iter().find_map(|item| path_at(item.get_ref().as_table()?, offset)),
            _ => None,
        };
        let is_here = key.span().contains(&offset) || value.span().contains(&offset);
        let inner = inner.or(is_here.then(Vec::new))?;
        Some([key.get_ref().as_ref()].into_iter().chain(inner).collect())
    })
}

/// Turns serde's messages, which quote the wrong name and then the right ones, into advice.
fn explained(message: &str, more_keys: &[&'static str]) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    let wrong = quoted.next().unwrap_or_default();
    if message.starts_with("unknown field") {
        format!("unknown key. {}", suggestion(wrong, quoted.chain(more_keys.iter().copied())))
    } else if message.starts_with("unknown variant") {
        let is_tools_kind = message.contains("`workflow`");
        format!(
            "unknown value `{wrong}`. {}",
            suggestion(wrong, quoted.chain(SET_KINDS.iter().copied().filter(|_| is_tools_kind)))
        )
    } else if message.starts_with("missing field") {
        format!("`{wrong}` is missing. Add a line `{wrong} = …`.")
    } else if let Some((found, _)) = message.split_once("expected struct") {
        format!("{found}expected a table, such as `{{ key = … }}`")
    } else {
        message
            .replace("a sequence", "a list in [ ]")
            .replace("a nonzero u32", "a whole number above 0")
            .replace("a nonzero u64", "a whole number above 0")
            .replace("u8", "a whole number up to 255")
            .replace("a nonzero usize", "a whole number above 0")
            .replace("u32", "a whole number")
            .replace("usize", "a whole number")
            .replace("f64", "a number")
    }
}
