//! `[memories]`, and each agent's `memory`.

use super::Checks;
use crate::config::{Memory, MemoryStore};
use crate::template::{Expression, Template};

impl Checks<'_, '_> {
    pub(super) fn memories(&mut self) {
        for (name, store) in &self.config.memories {
            self.store(name, store);
        }
        for (name, agent) in &self.config.agents {
            self.memory(name, &agent.memory);
        }
    }

    fn store(&mut self, name: &str, store: &MemoryStore) {
        let schemes = match store {
            MemoryStore::Postgres { .. } => ["postgres", "postgresql"],
            MemoryStore::Redis { .. } => ["redis", "rediss"],
            MemoryStore::Mongodb { .. } => ["mongodb", "mongodb+srv"],
        };
        let rest = store.url().expose().split_once("://").filter(|(scheme, _)| schemes.contains(scheme));
        let advice = format!("write it like \"{}://user:password@host/…\".", schemes[0]);
        self.require(rest.is_some(), &["memories", name, "url"], &advice);
        match store {
            MemoryStore::Postgres { table, .. } => {
                let is_identifier = |part: &str| {
                    part.starts_with(|c: char| !c.is_ascii_digit())
                        && part.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
                };
                let advice = "a table is named by letters, digits and `_`, perhaps after a schema and a dot.";
                self.require(table.splitn(2, '.').all(is_identifier), &["memories", name, "table"], advice);
            }
            MemoryStore::Mongodb { database: None, .. } => {
                let in_url = rest.and_then(|(_, rest)| rest.split('?').next()?.split_once('/'));
                let is_named = rest.is_none() || in_url.is_some_and(|(_, database)| !database.is_empty());
                self.require(is_named, &["memories", name], "`url` names no database. Add a line `database = …`.");
            }
            _ => {}
        }
    }

    fn memory(&mut self, agent: &str, memory: &Memory) {
        let (config, path) = (self.config, |key| ["agents", agent, "memory", key]);
        if let Some(name) = &memory.store {
            self.refers(&path("store"), "store under [memories] named", name, config.memories.keys());
            let has_times = config.memories.get(name).is_none_or(|store| matches!(store, MemoryStore::Redis { .. }));
            let advice = "this store keeps no times. Remove `ttl`, or use Redis or the built-in memory.";
            self.require(memory.ttl.is_none() || has_times, &path("ttl"), advice);
            let advice = "a summary would miss what others write to the store. Remove this line, or `store`.";
            self.require(memory.summary_model.is_none(), &path("summary_model"), advice);
        }
        if let Some(model) = &memory.summary_model {
            self.refers(&path("summary_model"), "model", model, config.models.keys());
        }
        memory.key.iter().for_each(|key| self.memory_key(&path("key"), key));
    }

    fn memory_key(&mut self, path: &[&str], key: &Template) {
        self.reads_only(path, key.expressions(), &["$session", "$user", "$context", "$agent"]);
        let fields_of_user = Vec::from_iter(key.expressions().flat_map(|expression| expression.fields_read("$user")));
        let advice = "users choose their own name and language, so they could pick another's memory. Use `$user.id`.";
        self.require(fields_of_user.iter().all(|field| !["name", "language"].contains(field)), path, advice);
        let tells_apart = |expression: &Expression| expression.mentions("$session") || expression.mentions("$context");
        let by_user = fields_of_user.iter().any(|field| !["channel", "verified"].contains(field));
        let advice = "everyone would share this one memory. Build the key from `$session`, `$user.id` or `$context`.";
        self.require(by_user || key.expressions().any(tells_apart), path, advice);
    }
}
