//! `kind = "catalogue"`: the ready `http` tools in `catalogue/`.

use super::{Operations, Set, base_of};
use crate::config::document::{ConfigError, Document};
use crate::config::kinds::KeyError;
use crate::config::nesting::nest_kinds;
use crate::config::{Tool, ToolKind};
use crate::domain::text::suggestion;
use crate::template::{Environment, Handling, Part, Template};
use indexmap::IndexMap;
use serde::Deserialize;

macro_rules! files {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../../../catalogue/", $name, ".toml")))),*] };
}

const FILES: &[(&str, &str)] = files!["google-sheets", "google-calendar", "gmail", "bitrix24", "amocrm", "1c"];

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Choice {
    name: String,
    base_url: Option<Template>,
    credential: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    pub about: String,
    pub checked_against: String,
    base_url: Option<Template>,
    /// The form of `base_url`, if everyone has their own.
    pub own_url: Option<String>,
    /// The last segment of `base_url` is the credential.
    #[serde(default)]
    url_ends_in_secret: bool,
    pub signs_in: Option<String>,
    /// The arguments that the model must never choose, each with what it is.
    #[serde(default)]
    pub needs: IndexMap<String, String>,
    /// Each `url` is a path.
    pub tools: IndexMap<String, Tool>,
}

pub fn names() -> impl Iterator<Item = &'static str> + Clone {
    FILES.iter().map(|(name, _)| *name)
}

pub fn entry(name: &str) -> Option<Entry> {
    let (_, text) = FILES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name))?;
    let read = || -> Result<Entry, ConfigError> {
        let mut document = Document::parse(text, name.as_ref())?;
        let mut root = document.root.clone();
        nest_kinds(root.get_mut(), "tools", &mut document);
        document.read(root, |_| Vec::new())
    };
    Some(read().expect("the catalogue is valid"))
}

impl Choice {
    pub(super) fn operations(&self, set: &Set, environment: &Environment) -> Result<Operations, KeyError> {
        let entry = entry(&self.name).ok_or_else(|| {
            ("name", format!("the catalogue has no `{}`. {}", self.name, suggestion(&self.name, names())))
        })?;
        if let (Some(advice), None) = (&entry.signs_in, &self.credential) {
            return Err(("name", format!("`credential` is missing. {advice}.")));
        }
        let advice = format!("`base_url` is missing. Write it like \"{}\".", entry.own_url.unwrap_or_default());
        let mut base =
            base_of(self.base_url.as_ref().or(entry.base_url.as_ref()).ok_or(("name", advice))?, environment)?;
        if entry.url_ends_in_secret {
            hide_last_segment(&mut base);
        }
        if let Some(mistake) = set.misnamed(entry.tools.keys()).next() {
            return Err(mistake);
        }
        let operation = |(name, mut tool): (String, Tool)| {
            let (fixed, keys) = (set.fixed_for(Some(&name)), tool.kind.argument_keys());
            if let Some((key, what)) =
                entry.needs.iter().find(|&(key, _)| keys.contains(key) && !fixed.contains_key(key))
            {
                return Err((
                    "with",
                    format!("{name} needs `{key}`, which the model must not choose. Add it here: {what}."),
                ));
            }
            if let ToolKind::Http(http) = &mut tool.kind {
                std::mem::replace(&mut http.url, base.clone()).parts.into_iter().for_each(|part| http.url.push(part));
                http.credential.clone_from(&self.credential);
            }
            Ok((name, Ok(tool)))
        };
        entry.tools.into_iter().filter(|(name, _)| set.chooses(name)).map(operation).collect()
    }
}

/// People paste the whole address as the service shows it.
fn hide_last_segment(base: &mut Template) {
    if base.secrets().next().is_none()
        && let Some(Part::Text(text)) = base.parts.last_mut()
    {
        let secret = text.split_off(text.rfind('/').map_or(0, |slash| slash + 1));
        base.parts.push(Part::secret("token", &secret, Handling::Secret));
    }
}
