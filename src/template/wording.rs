//! The phrases and emails in `templates/`. A file of the same name beside the config overrides one.

use crate::domain::text::suggestion;
use crate::domain::{ApprovalId, ApprovalState, Card, CardLabels, Field, Section};
use minijinja::{Environment, UndefinedBehavior, context};
use std::collections::HashMap;
use std::{fs, io, path::Path};

const PHRASE_FILES: [(&str, &str); 2] = [
    ("phrases.toml", include_str!("../../templates/phrases.toml")),
    ("card.toml", include_str!("../../templates/card.toml")),
];
const EMAIL_FILES: [(&str, &str); 2] = [
    ("email.txt", include_str!("../../templates/email.txt")),
    ("email.html", include_str!("../../templates/email.html")),
];

#[derive(Debug)]
pub struct Wording {
    phrases: HashMap<String, String>,
    emails: Environment<'static>,
}

impl Default for Wording {
    fn default() -> Self {
        // Unlike `Environment::default`, this one escapes HTML.
        let mut emails = Environment::new();
        emails.set_undefined_behavior(UndefinedBehavior::Strict);
        emails.set_trim_blocks(true);
        Self { phrases: HashMap::new(), emails }
    }
}

impl Wording {
    pub fn load(folder: &Path) -> Result<Self, String> {
        let mut wording = Self::default();
        let within = |name: &str, cause: String| format!("{}: {cause}", folder.join(name).display());
        for (name, built_in) in PHRASE_FILES {
            wording.add_phrases(built_in, &folder.join(name)).map_err(|cause| within(name, cause))?;
        }
        for (name, built_in) in EMAIL_FILES {
            wording.add_email(name, built_in, &folder.join(name)).map_err(|cause| within(name, cause))?;
        }
        Ok(wording)
    }

    fn add_phrases(&mut self, built_in: &str, custom: &Path) -> Result<(), String> {
        let parse = |text: &str| toml::from_str::<HashMap<String, String>>(text).map_err(|error| error.to_string());
        let mut phrases = parse(built_in)?;
        for (name, text) in parse(&read_if_present(custom)?.unwrap_or_default())? {
            let Some(original) = phrases.get(&name) else {
                return Err(format!(
                    "there is no phrase `{name}`. {}",
                    suggestion(&name, phrases.keys().map(|k| &**k))
                ));
            };
            if text.trim().is_empty() {
                return Err(format!("`{name}` is empty. Write a phrase, or remove the line to keep the built-in one."));
            }
            if let Some(unknown) = placeholders(&text).find(|&used| placeholders(original).all(|known| known != used)) {
                return Err(format!("`{name}` cannot use {{{unknown}}}. The built-in phrase is: {original}"));
            }
            phrases.insert(name, text);
        }
        self.phrases.extend(phrases);
        Ok(())
    }

    fn add_email(&mut self, name: &'static str, built_in: &'static str, custom: &Path) -> Result<(), String> {
        let Some(source) = read_if_present(custom)? else {
            return self.emails.add_template(name, built_in).map_err(|error| error.to_string());
        };
        self.emails.add_template_owned(name, source).map_err(|error| error.to_string())?;
        let sample = self.email(name, &sample_card()).map_err(|error| error.to_string())?;
        match ["SAMPLEVALUE", "SAMPLELINK"].iter().all(|needed| sample.contains(needed)) {
            true => Ok(()),
            false => Err("an email must show every field of `sections` and link to `card.url`.".into()),
        }
    }

    /// Fills in a phrase's `{placeholders}`. The values are not scanned again.
    pub fn phrase(&self, name: &str, values: &[(&str, &str)]) -> String {
        debug_assert!(self.phrases.contains_key(name), "no phrase `{name}`");
        let mut pieces = self.phrases.get(name).map_or(name, String::as_str).split('{');
        let mut filled = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let value_of = |(key, rest)| Some((values.iter().find(|(name, _)| *name == key)?.1, rest));
            let (value, rest) = piece.split_once('}').and_then(value_of).unwrap_or(("{", piece));
            filled.extend([value, rest]);
        }
        filled
    }

    /// Renders `email.txt` or `email.html`.
    pub fn email(&self, name: &str, card: &Card) -> Result<String, minijinja::Error> {
        let with_text =
            |section: &Section| context! { text => section.text(), ..minijinja::Value::from_serialize(section) };
        let sections: Vec<_> = card.sections.iter().map(with_text).collect();
        self.emails.get_template(name)?.render(context! { card, sections, caveat => card.caveat() })
    }
}

fn placeholders(phrase: &str) -> impl Iterator<Item = &str> {
    phrase.split('{').skip(1).filter_map(|piece| Some(piece.split_once('}')?.0))
}

fn read_if_present(path: &Path) -> Result<Option<String>, String> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some).map_err(|error| error.to_string()),
    }
}

fn sample_card() -> Card {
    let blank = String::new;
    Card {
        approval: ApprovalId::generate(),
        digest: blank(),
        state: ApprovalState::Pending,
        title: blank(),
        message: blank(),
        sections: vec![Section {
            heading: blank(),
            fields: vec![Field { name: blank(), value: "SAMPLEVALUE".into() }],
        }],
        status: blank(),
        url: "SAMPLELINK".into(),
        is_shortened: false,
        is_masked: false,
        is_settling: false,
        buttons: Vec::new(),
        labels: CardLabels::default(),
    }
}
