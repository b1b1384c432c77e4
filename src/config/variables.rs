//! `${NAME}` in the config: where the values come from, and where they may go.

use super::document::{ConfigError, Document};
use super::load::unreadable;
use crate::domain::Object;
use crate::template::{Environment, Handling, Template, Values};
use std::path::Path;
use std::{env, fs, io};
use toml::Spanned;
use toml::de::DeValue;

/// The process's environment, and the file `dotenv` for what that lacks.
pub(super) fn environment(dotenv: &Path) -> Result<Environment, ConfigError> {
    let mut environment = match fs::read_to_string(dotenv) {
        Ok(text) => {
            read_dotenv(&text).map_err(|mistake| ConfigError::new(format!("{}:{mistake}", dotenv.display())))?
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => Environment::new(),
        Err(error) => return Err(unreadable(dotenv, error)),
    };
    let set = env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    environment.extend(set.filter(|(_, value)| !value.is_empty()));
    Ok(environment)
}

/// Line by line, so that a mistake has a line number. The parser's own message would quote the secret.
pub(super) fn read_dotenv(text: &str) -> Result<Environment, String> {
    let mut environment = Environment::new();
    for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim)) {
        // The parser would take the `$word` of a password for a variable, and drop it without a word.
        let is_literal =
            !line.contains('$') || line.split_once('=').is_some_and(|(_, value)| value.trim().starts_with('\''));
        match dotenvy::from_read_iter(line.as_bytes()).next() {
            None => {}
            Some(Ok((name, value))) if is_literal => drop(environment.insert(name, value)),
            Some(_) => {
                return Err(format!("{number}: write NAME=value, or NAME='value' if it has a space, `$` or `\\`."));
            }
        }
    }
    Ok(environment)
}

/// What a string at some path may hold.
#[derive(PartialEq)]
pub(super) enum Place {
    /// Variables, but no secret.
    Plain,
    /// The same, for one of a few words, in any letter case.
    Keyword,
    /// Variables, including secrets.
    Credential,
    /// Expressions and variables, but no secret. It is resolved once it is a [`Template`].
    Wording,
    /// Anything. It is resolved once it is a [`Template`].
    Request,
    /// JavaScript or JSON, in which `${` is not ours.
    Code,
}

impl Place {
    pub fn of(path: &[String]) -> Self {
        match path.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["tools", _, "tools", _, ..] => Self::of(&path[2..]),
            ["tools", _, "steps", "when" | "for_each" | "check"] => Self::Code,
            ["tools", _, "steps", "with" | "because", ..] | ["tools", _, "inputs" | "within", ..] => Self::Wording,
            ["tools" | "lookups" | "follow_ups", _, key, ..] if let Some(place) = Self::in_tool(key) => place,
            ["tools", _, "rules", "when"] | ["rules", "when"] | ["allowances", _, "per" | "amount"] => Self::Code,
            ["agents", _, "routes", "when"] | ["triggers", _, "when"] => Self::Code,
            ["agents", _, "input" | "output", "schema" | "example", ..] => Self::Code,
            ["agents", _, "system"] | ["reviews", _, "message"] => Self::Wording,
            [
                "agents",
                _,
                "memory" | "input" | "output" | "routes",
                "key" | "reshape" | "text" | "reply" | "with",
                ..,
            ]
            | ["triggers", _, "text" | "input" | "session" | "user" | "context" | "id", ..] => Self::Wording,
            [
                _,
                _,
                "kind" | "provider" | "effect" | "role" | "mode" | "limits" | "api" | "signature" | "client_auth",
            ] => Self::Keyword,
            ["memories" | "channels", _, "url"] | ["channels" | "triggers", _, "secret"] => Self::Credential,
            ["credentials", _, "value" | "password" | "client_secret" | "refresh_token"] => Self::Credential,
            ["database", "url"] | ["customers", "link_secret"] | ["oidc", "client_secret"] => Self::Credential,
            ["channels", _, "embed", "secret"] => Self::Credential,
            ["server", "language" | "languages"] | ["people", _, "language"] => Self::Keyword,
            ["channels", _, key] if ["_token", "_secret", "_key"].iter().any(|end| key.ends_with(end)) => {
                Self::Credential
            }
            [_, _, "token" | "api_key" | "smtp_url"] => Self::Credential,
            _ => Self::Plain,
        }
    }

    fn in_tool(key: &str) -> Option<Self> {
        Some(match key {
            "url" | "headers" | "query" | "body" | "form" | "params" | "base_url" | "with" | "env" => Self::Request,
            "to" | "cc" | "bcc" | "reply_to" | "thread" | "subject" | "text" | "result" => Self::Wording,
            "database" => Self::Credential,
            _ => return None,
        })
    }
}

/// Reports every variable that is missing or misplaced, and fills in those outside templates.
pub(super) fn fill(
    value: &mut Spanned<DeValue>,
    path: &mut Vec<String>,
    environment: &Environment,
    document: &mut Document,
) {
    let offset = value.span().start;
    match value.get_mut() {
        DeValue::Array(items) => items.iter_mut().for_each(|item| fill(item, path, environment, document)),
        DeValue::Table(table) => {
            for (key, inner) in table.iter_mut() {
                path.push(key.get_ref().to_string());
                fill(inner, path, environment, document);
                path.pop();
            }
        }
        DeValue::String(text) => {
            let place = Place::of(path);
            let mut report = |mistake: String| document.report_at(offset, format!("{}: {mistake}", path.join(".")));
            let parsed = match place {
                Place::Code => return,
                Place::Plain | Place::Keyword | Place::Credential => Template::parse_plain(text),
                Place::Wording | Place::Request => Template::parse(text),
            };
            let Ok(mut template) = parsed.map_err(&mut report) else { return };
            let has_secret = template.variables().any(|variable| variable.is_marked_secret);
            for variable in template.variables() {
                let name = &variable.name;
                if variable.is_secret() && !matches!(place, Place::Credential | Place::Request) {
                    let is_command = path.last().is_some_and(|key| key == "command" || key == "args");
                    let advice = if is_command { "Pass it in `env`" } else { "Remove it, or rename it if it is none" };
                    report(format!("{name} is a secret, and this value is shown or logged. {advice}."));
                } else if variable.value(environment).is_none() {
                    report(format!("the environment variable {name} is not set. Export it, or add {name}=… to .env."));
                }
            }
            if !matches!(place, Place::Wording | Place::Request) {
                template.resolve(environment, |_| Handling::Shown);
                let filled = template.text(Values::masked(&Object::new(), &Object::new()));
                let is_shown = path.last().is_some_and(|key| key == "database") && !filled.contains("://");
                if is_shown && has_secret {
                    report("a database's name is shown, so it cannot be a secret.".into());
                }
                *text = if place == Place::Keyword { filled.to_lowercase() } else { filled }.into();
            }
        }
        _ => {}
    }
}
