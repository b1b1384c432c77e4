//! From a file to a [`Config`]: parse, fill in variables, read the types, complete and validate.

use super::document::{ConfigError, Document};
use super::model::Script;
use super::nesting::{common_keys, nest_kinds, take_sets};
use super::sets::SET_KEYS;
use super::tool::TOOL_KEYS;
use super::{Config, Database, ToolKind, TriggerKind, secrets, validate, variables};
use crate::domain::{Secret, sha256};
use crate::template::{Environment, Handling, Template};
use indexmap::IndexSet;
use std::path::Path;
use std::{fs, io};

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
        Self::parse(&text, file, &variables::environment(&file.with_file_name(".env"))?)
    }

    pub fn parse(text: &str, file: &Path, environment: &Environment) -> Result<Self, ConfigError> {
        let folder = file.with_file_name(".").canonicalize().map_err(|error| unreadable(file, error))?;
        let text = with_unix_line_ends(text);
        let mut document = Document::parse(&text, file)?;
        let mut root = document.root.clone();
        for (key, value) in root.get_mut().iter_mut() {
            variables::fill(value, &mut vec![key.get_ref().to_string()], environment, &mut document);
        }
        let sets = take_sets(&mut root);
        for section in ["channels", "credentials", "memories", "tools", "lookups", "follow_ups", "triggers"] {
            nest_kinds(root.get_mut(), section, &mut document);
        }
        document.check()?;

        let mut config: Self = document.read(root, |path| match path.split('.').collect::<Vec<_>>()[..] {
            [section, _, _] => common_keys(section).into(),
            _ => Vec::new(),
        })?;
        config.sets = document.read(sets, |path| match path.split('.').count() {
            3 => [TOOL_KEYS, SET_KEYS, &["with"]].concat(),
            _ => Vec::new(),
        })?;
        config.source = Secret::new(&text);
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
        for (name, credential) in &mut self.credentials {
            if let Err((key, cause)) = credential.complete(folder) {
                document.report(&["credentials", name, key], cause);
            }
        }
        self.expand_sets(folder, environment, document);
        // Whatever names a set that has failed would only repeat that.
        document.check()?;
        self.complete_tools(folder, environment, document);
        self.link_workflows();
        self.for_each_wording(|wording| wording.resolve(environment, |_| Handling::Shown));
        for (name, model) in &mut self.models {
            let Some(file) = model.script.as_ref().map(|script| folder.join(script)) else { continue };
            match fs::read_to_string(&file).map(|text| with_unix_line_ends(&text)) {
                Ok(text) => {
                    let mut script = Document::parse(&text, &file)?;
                    model.rules = script.read::<Script>(script.root.clone(), |_| Vec::new())?.rules;
                }
                Err(error) => document.report(&["models", name, "script"], unreadable(&file, error)),
            }
        }
        self.load_wordings(folder, document)?;
        self.scrubber = secrets::gather(self);
        self.generation = self.work_out_generation();
        Ok(())
    }

    /// Visits every template that is no part of a request.
    fn for_each_wording(&mut self, mut visit: impl FnMut(&mut Template)) {
        let mut texts = Vec::from_iter(self.reviews.values_mut().map(|review| &mut review.message));
        let mut shapes = Vec::new();
        for agent in self.agents.values_mut() {
            texts.extend([&mut agent.system].into_iter().chain(&mut agent.memory.key));
            texts.extend(agent.output.iter_mut().flat_map(|output| &mut output.reply));
            shapes.extend(agent.routes.iter_mut().flat_map(|route| &mut route.with));
            if let Some(input) = &mut agent.input {
                texts.extend(&mut input.text);
                shapes.extend(&mut input.reshape);
            }
        }
        for trigger in self.triggers.values_mut() {
            texts.extend([&mut trigger.text, &mut trigger.session, &mut trigger.user].into_iter().flatten());
            shapes.extend([&mut trigger.input, &mut trigger.context].into_iter().flatten());
            if let TriggerKind::Webhook(webhook) = &mut trigger.kind {
                texts.extend(&mut webhook.id);
            }
        }
        texts.into_iter().for_each(&mut visit);
        shapes.into_iter().for_each(|shape| shape.for_each_template("", &mut |_, template| visit(template)));
    }

    fn complete_tools(&mut self, folder: &Path, environment: &Environment, document: &mut Document) {
        let lookups = self.lookups.iter_mut().map(|(name, lookup)| ("lookups", name, &mut lookup.kind));
        let follow_ups = self.follow_ups.iter_mut().map(|(name, tool)| ("follow_ups", name, &mut tool.kind));
        let tools = self.tools.iter_mut().map(|(name, tool)| ("tools", name, &mut tool.kind));
        for (section, name, kind) in lookups.chain(follow_ups).chain(tools) {
            if let Err((key, cause)) = kind.complete(environment, folder) {
                document.report(&[section, name, key], cause);
            }
        }
        for (name, tool) in self.tools.iter_mut().filter(|(_, tool)| !matches!(tool.kind, ToolKind::Handoff(_))) {
            tool.shared_rules = self.rules.iter().filter(|rule| rule.is_shared_with(name, tool)).cloned().collect();
        }
        for tool in self.tools.values_mut().filter(|tool| tool.kind.hosts().is_some()) {
            tool.untrusted.get_or_insert(true);
        }
        // A tool's definition covers those of its follow-ups.
        for section in ["follow_ups", "tools"] {
            let tools = if section == "tools" { &self.tools } else { &self.follow_ups };
            let derived: Vec<_> = tools.values().map(|tool| self.derive(tool)).collect();
            let tools = if section == "tools" { &mut self.tools } else { &mut self.follow_ups };
            for ((name, tool), derived) in tools.iter_mut().zip(derived) {
                match derived {
                    Ok(derived) => (tool.parameters, tool.definition) = derived,
                    Err((key, cause)) => document.report(&[section, name, key], cause),
                }
            }
        }
    }

    /// An agent reaches the tools of its routes and of its workflows' steps. A workflow changes with any of them.
    fn link_workflows(&mut self) {
        let indirect = Vec::from_iter(self.agents.values().map(|agent| {
            let routed = agent.routes.iter().map(|route| &route.call);
            let reached =
                IndexSet::<_>::from_iter(routed.clone().chain(self.reached_from(agent.tools.iter().chain(routed))));
            Vec::from_iter(reached.into_iter().filter(|name| !agent.tools.contains(name)).cloned())
        }));
        self.agents.values_mut().zip(indirect).for_each(|(agent, indirect)| agent.indirect = indirect);
        let of_steps = Vec::from_iter(self.tools.keys().map(|name| {
            String::from_iter(
                self.reached_from([name])
                    .into_iter()
                    .filter_map(|step| Some(self.tools.get(step)?.definition.as_str())),
            )
        }));
        for (tool, of_steps) in self.tools.values_mut().zip(of_steps).filter(|(_, of_steps)| !of_steps.is_empty()) {
            tool.definition = sha256(of_steps + &tool.definition);
        }
    }

    /// Each with its section and its name.
    pub fn kinds(&self) -> impl Iterator<Item = (&'static str, &String, &ToolKind)> {
        let tools = self.tools.iter().map(|(name, tool)| ("tools", name, &tool.kind));
        let follow_ups = self.follow_ups.iter().map(|(name, tool)| ("follow_ups", name, &tool.kind));
        tools.chain(follow_ups).chain(self.lookups.iter().map(|(name, lookup)| ("lookups", name, &lookup.kind)))
    }
}

/// Otherwise a string of several lines would be another value in a checkout on Windows.
fn with_unix_line_ends(text: &str) -> String {
    text.replace("\r\n", "\n")
}

pub(super) fn unreadable(file: &Path, error: io::Error) -> ConfigError {
    let advice = if error.kind() == io::ErrorKind::InvalidData { " Save it as UTF-8." } else { "" };
    ConfigError::new(format!("Cannot read {}: {error}.{advice}", file.display()))
}
