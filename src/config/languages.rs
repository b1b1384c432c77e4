//! Which wording each reader gets.

use super::Config;
use super::document::{ConfigError, Document};
use crate::domain::{Address, Requester};
use crate::template::Wording;
use std::path::Path;
use std::sync::Arc;

impl Config {
    pub(super) fn load_wordings(&mut self, folder: &Path, document: &mut Document) -> Result<(), ConfigError> {
        let server = &self.server;
        let others =
            server.languages.clone().unwrap_or_else(|| Wording::built_in_languages().map(Into::into).collect());
        let others = others.iter().filter(|&other| *other != server.language).map(|other| ("languages", other));
        for (key, language) in [("language", &server.language)].into_iter().chain(others) {
            let wording = Wording::load(folder, language, key == "language").map_err(ConfigError::new)?;
            if !wording.is_translated() {
                let built_in = Vec::from_iter(Wording::built_in_languages()).join(", ");
                let advice = format!("Use one of {built_in}, or write {language}/phrases.toml beside the config.");
                document.report(&["server", key], format!("there are no phrases in `{language}`. {advice}"));
            }
            self.wordings.push(Arc::new(wording));
        }
        self.wording = self.wordings[0].clone();
        Ok(())
    }

    /// `tag` is a language, with or without its region.
    pub fn translation(&self, tag: &str) -> Option<&Arc<Wording>> {
        let find = |tag: &str| self.wordings.iter().find(|wording| wording.language.eq_ignore_ascii_case(tag));
        find(tag).or_else(|| find(tag.split(['-', '_']).next()?))
    }

    /// That of their own `language`, if they have one.
    pub fn chosen_wording(&self, person: &str) -> Option<&Arc<Wording>> {
        self.translation(self.people.get(person)?.language.as_ref()?)
    }

    pub fn wording_of(&self, person: &str) -> &Wording {
        self.chosen_wording(person).unwrap_or(&self.wording)
    }

    /// A place that several people share has the main language.
    pub fn wording_at(&self, address: &Address) -> &Wording {
        self.wording_of(address.person.as_deref().unwrap_or_default())
    }

    pub fn wording_for(&self, user: &Requester) -> &Arc<Wording> {
        let chosen = user.person.as_ref().and_then(|person| self.chosen_wording(person));
        chosen.or_else(|| self.translation(user.language.as_ref()?)).unwrap_or(&self.wording)
    }
}
