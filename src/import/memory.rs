//! An agent's memory, under the keys that n8n has used, so that the histories in an external store go on.

use super::export::{Node, word};
use super::expressions::{Purpose, Reader};
use super::text::{Piece, Text, plain};
use super::{Importer, credentials};
use crate::domain::text::is_name_character;
use serde_json::{Value, json};

struct Store {
    node: &'static str,
    kind: Option<&'static str>,
    /// From this version on, the node's name is added to a session id from the input.
    suffix_from: f64,
    /// Below this version, the whole history is read.
    window_from: f64,
}

const STORES: [Store; 4] = [
    Store { node: "memoryBufferWindow", kind: None, suffix_from: 1.4, window_from: 0.0 },
    Store { node: "memoryPostgresChat", kind: Some("postgres"), suffix_from: 1.4, window_from: 1.1 },
    Store { node: "memoryRedisChat", kind: Some("redis"), suffix_from: 1.6, window_from: 1.3 },
    Store { node: "memoryMongoDbChat", kind: Some("mongodb"), suffix_from: 1.1, window_from: 0.0 },
];
const USUAL_WINDOW: u32 = 5;
const IN_PLACE_OF_ALL: u32 = 50;

impl<'w> Importer<'w> {
    /// The value of the agent's `memory`.
    pub(super) fn memory(&mut self, agent: Node<'w>, root: Node<'w>, is_in_chat: bool) -> Value {
        let Some(&node) = agent.inputs("ai_memory").first() else { return json!({ "window": 0 }) };
        let Some(store) = STORES.iter().find(|store| store.node == node.kind) else {
            node.refuse("There is no such store here. The agent has the built-in memory, and starts with no history.");
            return Value::Null;
        };
        node.note("");
        let window = node.number("contextWindowLength").map_or(USUAL_WINDOW, |window| window as u32);
        let mut memory = json!({ "window": window });
        if node.version < store.window_from {
            node.note(format!("n8n read the whole history. The window is {IN_PLACE_OF_ALL} exchanges."));
            memory["window"] = IN_PLACE_OF_ALL.into();
        }
        let key = self.key(node, root, store, is_in_chat);
        match store.kind {
            // Each conversation has its own anyway.
            None => {
                memory["key"] =
                    json!(key.filter(|key| key.mentions("$context") || key.mentions("$user")).map(|key| key.written()))
            }
            Some(kind) => {
                (memory["store"], memory["key"]) = (self.store(node, kind).into(), json!(key.map(|key| key.written())));
                memory["ttl"] = json!(
                    node.number("sessionTTL")
                        .filter(|&seconds| seconds >= 1.0)
                        .map(|seconds| format!("{}s", seconds as u64))
                );
            }
        }
        memory
    }

    /// `None` leaves each conversation a history of its own.
    fn key(&mut self, node: Node<'w>, root: Node<'w>, store: &Store, is_in_chat: bool) -> Option<Text> {
        let is_custom = node.choice(
            "sessionIdType",
            if node.version < 1.2 && store.kind.is_none() { "customKey" } else { "fromInput" },
        ) == "customKey";
        if !is_custom || node.peek("sessionKey").is_null() {
            node.ignore(&["sessionKey"]);
            let suffix = format!("__{}", node.name.replace(|c| !is_name_character(c), "_"));
            let suffix = (node.version >= store.suffix_from).then_some(Piece::Words(suffix));
            return Some([Piece::Script("$session".into())].into_iter().chain(suffix).collect());
        }
        let instead = "Each conversation has a history of its own.";
        match self.text(Reader::new(node, root, Purpose::MemoryKey), node.get("sessionKey")) {
            // Nothing sends `$context` in a chat, where every message would then be refused.
            Ok(key) if is_in_chat && key.mentions("$context") => {
                node.verdict.borrow_mut().notes.clear();
                node.needs(format!("Its key came from an earlier node. {instead} For stored ones to go on, set `key`, mostly to \"{{{{ $session }}}}\"."));
            }
            Ok(key) if ["$session", "$user", "$context"].iter().any(|name| key.mentions(name)) => return Some(key),
            Ok(_) => node.note(format!("Its key does not depend on the user, so all of them shared one history. That is not carried over. {instead}")),
            Err(cause) => node.needs(format!("{cause} {instead}")),
        }
        None
    }

    fn store(&mut self, node: Node, kind: &'static str) -> String {
        let owner = credentials::name_of(node, kind);
        let url = self.draft.variable(
            &owner,
            "MEMORY_URL",
            "where n8n keeps the histories",
            Some(&format!("{kind}://n8n@db.example.com/{}", if kind == "redis" { "0" } else { "n8n" })),
        );
        let mut fields = json!({ "kind": kind, "url": url });
        for (key, path) in [("table", "tableName"), ("collection", "collectionName"), ("database", "databaseName")] {
            fields[key] =
                json!(Some(plain(word(node.get(path)).trim_start_matches('='))).filter(|name| !name.is_empty()));
        }
        let name = self.draft.share("memories", &owner, fields.clone());
        self.draft.put("memories", &name, node, fields);
        name
    }
}
