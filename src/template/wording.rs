//! The phrases and emails in `templates/`, in one language. A file of the same name beside the config overrides one.

use crate::domain::text::suggestion;
use crate::domain::{Card, Section};
use minijinja::{Environment, UndefinedBehavior, context};
use std::collections::HashMap;
use std::sync::LazyLock;
use std::{
    fs, io,
    path::{Path, PathBuf},
};

type Phrases = HashMap<String, String>;

/// Each is parsed when it is first used.
macro_rules! built_in {
    ($($language:literal in $folder:literal),*) => {[$(($language, LazyLock::new(|| {
        let files = [
            include_str!(concat!("../../templates/", $folder, "/phrases.toml")),
            include_str!(concat!("../../templates/", $folder, "/card.toml")),
            include_str!(concat!("../../templates/", $folder, "/pages.toml")),
        ];
        toml::from_str(&files.join("\n")).expect("the built-in phrases are valid")
    }))),*]};
}

static BUILT_IN: [(&str, LazyLock<Phrases>); 5] =
    built_in!("en" in ".", "pl" in "pl", "ru" in "ru", "tr" in "tr", "ja" in "ja");
const PHRASE_FILES: [&str; 3] = ["phrases.toml", "card.toml", "pages.toml"];
const EMAIL_FILES: [(&str, &str); 2] = [
    ("email.txt", include_str!("../../templates/email.txt")),
    ("email.html", include_str!("../../templates/email.html")),
];

fn english() -> &'static Phrases {
    &BUILT_IN[0].1
}

#[derive(Debug, Default)]
pub struct Wording {
    pub language: String,
    overrides: Phrases,
    emails: Environment<'static>,
}

impl Wording {
    pub fn built_in_languages() -> impl Iterator<Item = &'static str> {
        BUILT_IN.iter().map(|(language, _)| *language)
    }

    /// Phrases directly in `folder` are for the main language, and emails there are for all. Those in the language's
    /// own subfolder go before both.
    pub fn load(folder: &Path, language: &str, is_main: bool) -> Result<Self, String> {
        // Unlike `Environment::default`, this one escapes HTML.
        let mut wording = Self { language: language.into(), overrides: Phrases::new(), emails: Environment::new() };
        wording.emails.set_undefined_behavior(UndefinedBehavior::Strict);
        wording.emails.set_trim_blocks(true);
        let (own, within) = (folder.join(language), |file: &Path, cause| format!("{}: {cause}", file.display()));
        for folder in is_main.then_some(folder).into_iter().chain([&*own]) {
            for file in PHRASE_FILES.map(|name| file_in(folder, name)) {
                wording.add_phrases(&file).map_err(|cause| within(&file, cause))?;
            }
        }
        for (name, built_in) in EMAIL_FILES {
            let file = Some(file_in(&own, name)).filter(|file| file.exists()).unwrap_or_else(|| file_in(folder, name));
            wording.add_email(name, built_in, &file).map_err(|cause| within(&file, cause))?;
        }
        Ok(wording)
    }

    /// Whether it is more than English under another name.
    pub fn is_translated(&self) -> bool {
        !self.overrides.is_empty() || self.built_in().is_some()
    }

    fn built_in(&self) -> Option<&'static Phrases> {
        BUILT_IN.iter().find(|(language, _)| *language == self.language).map(|(_, phrases)| &**phrases)
    }

    fn add_phrases(&mut self, file: &Path) -> Result<(), String> {
        let text = read_if_present(file)?.unwrap_or_default().replace("\r\n", "\n");
        for (name, text) in toml::from_str::<Phrases>(&text).map_err(|error| error.to_string())? {
            let Some(original) = english().get(&name) else {
                let advice = suggestion(&name, english().keys().map(String::as_str));
                let advice = if advice.starts_with("Did") { &advice } else { "templates/ has the names." };
                return Err(format!("there is no phrase `{name}`. {advice}"));
            };
            if text.trim().is_empty() {
                return Err(format!("`{name}` is empty. Write a phrase, or remove the line to keep the built-in one."));
            }
            if let Some(unknown) = placeholders(&text).find(|&used| placeholders(original).all(|known| known != used)) {
                return Err(format!("`{name}` cannot use {{{unknown}}}. The built-in phrase is: {original}"));
            }
            self.overrides.insert(name, text);
        }
        Ok(())
    }

    fn add_email(&mut self, name: &'static str, built_in: &'static str, custom: &Path) -> Result<(), String> {
        let Some(source) = read_if_present(custom)? else {
            return self.emails.add_template(name, built_in).map_err(|error| error.to_string());
        };
        self.emails.add_template_owned(name, source).map_err(|error| error.to_string())?;
        let sample = Card::specimen(String::new(), "SAMPLEVALUE".into(), "SAMPLELINK".into());
        let sample = self.email(name, &sample).map_err(|error| error.to_string())?;
        match ["SAMPLEVALUE", "SAMPLELINK"].iter().all(|needed| sample.contains(needed)) {
            true => Ok(()),
            false => Err("an email must show every field of `sections` and link to `card.url`.".into()),
        }
    }

    /// Fills in a phrase's `{placeholders}`. The values are not scanned again.
    pub fn phrase(&self, name: &str, values: &[(&str, &str)]) -> String {
        let phrase = self.overrides.get(name).or_else(|| self.built_in().unwrap_or_else(english).get(name));
        debug_assert!(phrase.is_some(), "no phrase `{name}`");
        let mut pieces = phrase.map_or(name, String::as_str).split('{');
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
        self.emails
            .get_template(name)?
            .render(context! { card, sections, caveat => card.caveat(), language => self.language })
    }
}

fn placeholders(phrase: &str) -> impl Iterator<Item = &str> {
    phrase.split('{').skip(1).filter_map(|piece| Some(piece.split_once('}')?.0))
}

/// In any letter case, as on the systems where it may have been written.
fn file_in(folder: &Path, name: &str) -> PathBuf {
    let mut entries = fs::read_dir(Path::new(".").join(folder)).into_iter().flatten().flatten();
    let similar = entries.find(|entry| entry.file_name().eq_ignore_ascii_case(name));
    folder.join(similar.map_or(name.into(), |entry| entry.file_name()))
}

fn read_if_present(path: &Path) -> Result<Option<String>, String> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) if error.kind() == io::ErrorKind::InvalidData => Err("it is not UTF-8. Save it as that.".into()),
        other => other.map(Some).map_err(|error| error.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::{BTreeMap, BTreeSet};

    #[test]
    fn every_language_has_every_phrase_with_the_same_placeholders() {
        fn shape(phrases: &Phrases) -> BTreeMap<&String, BTreeSet<&str>> {
            phrases.iter().map(|(name, text)| (name, placeholders(text).collect())).collect()
        }
        let wanted = shape(english());
        for (language, phrases) in &BUILT_IN {
            let found = shape(phrases);
            let differing = wanted.keys().chain(found.keys()).filter(|&name| wanted.get(name) != found.get(name));
            assert_eq!(Vec::from_iter(differing), Vec::<&&String>::new(), "in {language}");
        }
    }
}
