//! The config as a file that can be passed around. Comments go too, because that is where old tokens are left.

use super::variables::Place;
use super::{Config, hiding};
use crate::template::Variable;
use toml::Value;

/// Loading the file says that this is not set, at each line that needs a secret again.
const REMOVED: &str = "${REMOVED_SECRET}";

impl Config {
    pub fn without_secrets(&self) -> anyhow::Result<String> {
        let mut root = Value::Table(self.source.expose().parse()?);
        self.clean(&mut root, &mut Vec::new());
        Ok(format!(
            "# Without comments, and with {REMOVED} for each secret that was written out.\n\n{}",
            toml::to_string(&root)?
        ))
    }

    fn clean(&self, value: &mut Value, path: &mut Vec<String>) {
        match value {
            Value::Array(items) if is_command(path) => {
                let words = Vec::from_iter(items.iter().map(|word| word.as_str().unwrap_or_default().to_owned()));
                *items = words.iter().map(|word| self.cleaned(&without_options(word, &words), path).into()).collect();
            }
            Value::String(line) if is_command(path) => {
                *line = self.cleaned(&without_options(line, &shlex::split(line).unwrap_or_default()), path);
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.clean(item, path)),
            Value::Table(table) => {
                for (key, inner) in table {
                    path.push(key.clone());
                    self.clean(inner, path);
                    path.pop();
                }
            }
            Value::String(text) => *text = self.cleaned(text, path),
            Value::Integer(_) if is_credential(path) => *value = REMOVED.into(),
            _ => {}
        }
    }

    fn cleaned(&self, text: &str, path: &[String]) -> String {
        let is_credential = is_credential(path);
        let is_address = ["sqlite:", "postgres", "mysql:", "mariadb:", "redis", "mongodb", "smtp"]
            .iter()
            .any(|scheme| text.starts_with(scheme) && text.contains("://"));
        // An address may hold a password or a key, under any variable's name.
        let is_risky = is_credential || path.iter().any(|key| key == "headers") || text.contains(['@', '?']);
        let mut text = match is_credential || Place::of(path) == Place::Request {
            true => without_defaults(text, |variable| is_risky || variable.is_secret()),
            false => text.into(),
        };
        if is_credential && !is_address && !is_reference(&text) {
            return REMOVED.into();
        }
        for span in hiding::passwords_in(&text).into_iter().rev() {
            if !is_reference(&text[span.clone()]) {
                text.replace_range(span, REMOVED);
            }
        }
        self.scrubber.scrub(text).replace("[secret]", REMOVED)
    }
}

/// Errs toward yes.
fn is_credential(path: &[String]) -> bool {
    let (place, names) = (Place::of(path), Vec::from_iter(path.iter().map(String::as_str)));
    match names[..] {
        _ if place == Place::Credential => true,
        ["tools", _, "env", _] => true,
        [.., "headers", name] => hiding::is_credential_header(name),
        [.., name] => place == Place::Request && hiding::is_credential_in_query(name),
        [] => false,
    }
}

fn is_command(path: &[String]) -> bool {
    matches!(path, [section, _, key] if section == "tools" && (key == "command" || key == "args"))
}

fn without_options(text: &str, words: &[String]) -> String {
    hiding::secrets_among(words).into_iter().fold(text.into(), |text, secret| text.replace(secret, REMOVED))
}

/// A variable or an expression, perhaps after a scheme such as `Bearer`.
fn is_reference(text: &str) -> bool {
    let text = ["Bearer ", "Basic ", "Token "].iter().find_map(|scheme| text.strip_prefix(scheme)).unwrap_or(text);
    let variable = text.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
    variable.is_some_and(|name| !name.contains('}')) || (text.starts_with("{{ $") && text.ends_with("}}"))
}

fn without_defaults(text: &str, is_chosen: impl Fn(&Variable) -> bool) -> String {
    let without =
        |piece: &str| match piece.split_once('}').and_then(|(inside, rest)| Some((inside.split_once(":-")?, rest))) {
            Some(((name, default), rest))
                if !default.is_empty() && Variable::read(piece).is_ok_and(|(variable, _)| is_chosen(&variable)) =>
            {
                format!("{name}}}{rest}")
            }
            _ => piece.into(),
        };
    let mut pieces = text.split("${");
    Vec::from_iter(pieces.next().map(Into::into).into_iter().chain(pieces.map(without))).join("${")
}
