//! From a file to a [`Config`]: parse, fill in variables, read the types, complete and validate.

use super::document::{ConfigError, Document};
use super::model::Script;
use super::tool::COMMON_KEYS;
use super::{ChannelConfig, Config, Database, credentials, validate};
use crate::domain::{Object, Scrubber, Secret, sha256};
use crate::template::{Environment, Template, Values, Wording};
use percent_encoding::percent_decode_str;
use std::path::Path;
use std::{fs, io};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

impl Config {
    /// Reads `file` with the process's environment, and the `.env` beside it for what that lacks.
    pub fn load(file: &Path) -> Result<Self, ConfigError> {
        let text = fs::read_to_string(file).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => ConfigError::new(format!(
                "There is no {}. Run `countersign init` to write a starter, or name a config with --config.",
                file.display()
            )),
            _ => unreadable(file, error),
        })?;
        let mut environment = read_dotenv(&file.with_file_name(".env"))?;
        let set =
            std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        environment.extend(set.filter(|(_, value)| !value.is_empty()));
        Self::parse(&text, file, &environment)
    }

    pub fn parse(text: &str, file: &Path, environment: &Environment) -> Result<Self, ConfigError> {
        let folder = file.with_file_name(".").canonicalize().map_err(|error| unreadable(file, error))?;
        let mut document = Document::parse(text, file)?;
        let mut root = document.root.clone();
        for (key, value) in root.get_mut().iter_mut() {
            fill_variables(value, &mut vec![key.get_ref().to_string()], environment, &mut document);
        }
        nest_kinds(root.get_mut(), "channels", &mut document);
        nest_kinds(root.get_mut(), "tools", &mut document);
        document.check()?;

        let mut config: Self = document.read(root, |path| match path.split('.').collect::<Vec<_>>()[..] {
            ["tools", _, _] => &COMMON_KEYS,
            _ => &[],
        })?;
        config.complete(&folder, environment, &mut document)?;
        validate::validate(&config, &mut document);
        document.check()?;
        Ok(config)
    }

    fn complete(
        &mut self,
        folder: &Path,
        environment: &Environment,
        document: &mut Document,
    ) -> Result<(), ConfigError> {
        match Database::parse(self.database_section.url.expose(), folder) {
            Ok(database) => self.database = database,
            Err(cause) => document.report(&["database", "url"], cause),
        }
        for (name, tool) in &mut self.tools {
            if let Err((key, cause)) = tool.complete(environment, folder) {
                document.report(&["tools", name, key], cause);
            }
        }
        let prompts = self.agents.values_mut().map(|agent| &mut agent.system);
        for wording in prompts.chain(self.reviews.values_mut().map(|review| &mut review.message)) {
            wording.resolve(environment, |_| false);
        }
        for (name, model) in &mut self.models {
            let Some(file) = model.script.as_ref().map(|script| folder.join(script)) else { continue };
            match fs::read_to_string(&file) {
                Ok(text) => {
                    let mut script = Document::parse(&text, &file)?;
                    model.rules = script.read::<Script>(script.root.clone(), |_| &[])?.rules;
                }
                Err(error) => document.report(&["models", name, "script"], unreadable(&file, error)),
            }
        }
        self.wording = Wording::load(folder).map_err(ConfigError::new)?;
        self.scrubber = self.gather_secrets();
        self.generation = self.work_out_generation();
        Ok(())
    }

    fn gather_secrets(&self) -> Scrubber {
        let mut secrets: Vec<&Secret> = Vec::new();
        let mut urls = vec![&self.database_section.url];
        secrets.extend(self.models.values().filter_map(|model| model.api_key.as_ref()));
        secrets.extend(self.people.values().filter_map(|person| person.token.as_ref()));
        secrets.extend(self.clients.values().map(|client| &client.token));
        secrets.extend(self.tools.values().flat_map(|tool| tool.templates()).flat_map(Template::secrets));
        for channel in self.channels.values() {
            match channel {
                ChannelConfig::Telegram(telegram) => secrets.push(&telegram.token),
                ChannelConfig::Slack(slack) => {
                    secrets.extend([&slack.bot_token].into_iter().chain(&slack.signing_secret).chain(&slack.app_token));
                }
                ChannelConfig::Email(email) => urls.push(&email.smtp_url),
                ChannelConfig::Web(_) => {}
            }
        }
        let mut scrubber = Scrubber::default();
        for secret in secrets.into_iter().map(Secret::expose) {
            scrubber.add(secret);
            // A target may echo `Bearer abc…` without the scheme.
            scrubber.add(secret.rsplit(' ').next().unwrap_or_default());
        }
        for url in urls.into_iter().map(Secret::expose) {
            if let Some((_, span)) = credentials::password_in(url) {
                scrubber.add(&percent_decode_str(&url[span]).decode_utf8_lossy());
            }
        }
        scrubber
    }

    fn work_out_generation(&self) -> String {
        let people =
            self.people.iter().map(|(name, p)| format!("{:?}", (name, &p.email, &p.slack, &p.telegram, &p.groups)));
        let reviews =
            self.reviews.iter().map(|(name, review)| format!("{:?}", (name, &review.reviewers, review.quorum)));
        let agents = self.agents.iter().map(|(name, agent)| format!("{:?}", (name, &agent.tools, &agent.review)));
        let tools = self.tools.iter().map(|(name, tool)| {
            let rules: Vec<_> = tool.rules.iter().map(|rule| (rule.when.source(), &rule.then)).collect();
            format!("{:?}", (name, &tool.definition, &tool.review, tool.idempotent, rules))
        });
        sha256(people.chain(reviews).chain(agents).chain(tools).collect::<String>())
    }
}

fn unreadable(file: &Path, error: io::Error) -> ConfigError {
    let advice = if error.kind() == io::ErrorKind::InvalidData { " Save it as UTF-8." } else { "" };
    ConfigError::new(format!("Cannot read {}: {error}.{advice}", file.display()))
}

fn read_dotenv(file: &Path) -> Result<Environment, ConfigError> {
    let text = match fs::read_to_string(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Environment::new()),
        other => other.map_err(|error| unreadable(file, error))?,
    };
    let entries = dotenvy::from_read_iter(text.trim_start_matches('\u{feff}').as_bytes());
    // The parser's own message would quote the line, secret and all.
    entries.collect::<Result<_, _>>().map_err(|error| {
        let culprit = if let dotenvy::Error::LineParse(rest, _) = &error { rest.trim() } else { "" };
        let line =
            1 + text.lines().position(|line| line.contains(culprit.lines().next().unwrap_or_default())).unwrap_or(0);
        ConfigError::new(format!("{}:{line}: write NAME=value, with 'quotes' if the value has spaces.", file.display()))
    })
}

/// What a string at some path may hold.
#[derive(PartialEq)]
enum Place {
    /// Variables, but no secret.
    Plain,
    /// Variables, including secrets.
    Credential,
    /// Expressions and variables, but no secret. It is resolved once it is a [`Template`].
    Wording,
    /// Anything. It is resolved once it is a [`Template`].
    Request,
    /// JavaScript, in which `${` is JavaScript's.
    Code,
}

impl Place {
    fn of(path: &[String]) -> Self {
        match path.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["tools", _, "url" | "headers" | "query" | "body" | "params", ..] => Self::Request,
            ["tools", _, "rules", "when"] => Self::Code,
            ["agents", _, "system"] | ["reviews", _, "message"] => Self::Wording,
            ["database", "url"] => Self::Credential,
            [_, _, "token" | "api_key" | "bot_token" | "app_token" | "signing_secret" | "smtp_url"] => Self::Credential,
            _ => Self::Plain,
        }
    }
}

/// Reports every variable that is missing or misplaced, and fills in those outside templates.
fn fill_variables(
    value: &mut Spanned<DeValue>,
    path: &mut Vec<String>,
    environment: &Environment,
    document: &mut Document,
) {
    let offset = value.span().start;
    match value.get_mut() {
        DeValue::Array(items) => items.iter_mut().for_each(|item| fill_variables(item, path, environment, document)),
        DeValue::Table(table) => {
            for (key, inner) in table.iter_mut() {
                path.push(key.get_ref().to_string());
                fill_variables(inner, path, environment, document);
                path.pop();
            }
        }
        DeValue::String(text) => {
            let place = Place::of(path);
            let mut report = |mistake: String| document.report_at(offset, format!("{}: {mistake}", path.join(".")));
            let parsed = match place {
                Place::Code => return,
                Place::Plain | Place::Credential => Template::parse_plain(text),
                Place::Wording | Place::Request => Template::parse(text),
            };
            let Ok(mut template) = parsed.map_err(&mut report) else { return };
            for variable in template.variables() {
                let name = &variable.name;
                if variable.is_secret() && matches!(place, Place::Plain | Place::Wording) {
                    report(format!(
                        "{name} is a secret, and this value is shown or logged. Remove it, or rename it if it is none."
                    ));
                } else if variable.value(environment).is_none() {
                    report(format!("the environment variable {name} is not set. Export it, or add {name}=… to .env."));
                }
            }
            if matches!(place, Place::Plain | Place::Credential) {
                template.resolve(environment, |_| false);
                *text = template.text(Values::masked(&Object::new(), &Object::new())).into();
            }
        }
        _ => {}
    }
}

/// Rewrites `{ kind = "x", … }` as `{ x = { … } }`. Serde can read the first form, but loses the lines.
fn nest_kinds(root: &mut DeTable, section: &str, document: &mut Document) {
    let Some(DeValue::Table(entries)) = root.get_mut(section).map(Spanned::get_mut) else { return };
    for (name, entry) in entries.iter_mut() {
        let span = entry.span();
        let DeValue::Table(table) = entry.get_mut() else { continue };
        let kind = table
            .remove("kind")
            .and_then(|kind| Some(Spanned::new(kind.span(), kind.get_ref().as_str()?.to_lowercase().into())));
        let Some(kind) = kind else {
            document.report(&[section, name.get_ref()], "`kind` is missing. Add a line such as `kind = \"…\"`.");
            continue;
        };
        let is_common = |key: &str| section == "tools" && COMMON_KEYS.contains(&key);
        let (common, own): (Vec<_>, Vec<_>) =
            std::mem::take(table).into_iter().partition(|(key, _)| is_common(key.get_ref()));
        let table_of = |entries: Vec<_>| Spanned::new(span.clone(), DeValue::Table(entries.into_iter().collect()));
        let nested = vec![(kind, table_of(own))];
        *entry = match section {
            "tools" => table_of(
                [(Spanned::new(span.clone(), "kind".into()), table_of(nested))].into_iter().chain(common).collect(),
            ),
            _ => table_of(nested),
        };
    }
}
