//! What an MCP server says about its tools. The model reads that, so a change of it waits for an admin.

use super::sha256;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

/// All of a tool that the model is shown.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    pub description: String,
    pub schema: serde_json::Value,
}

/// By the server's own names.
pub type Listing = IndexMap<String, Definition>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pins {
    pub accepted: Listing,
    /// As the server last listed them.
    pub offered: Listing,
}

impl Definition {
    pub fn digest(&self) -> String {
        digest_of(self)
    }
}

/// The order of a schema's keys makes no difference.
pub fn digest_of(definitions: &impl Serialize) -> String {
    let mut value = serde_json::json!(definitions);
    value.sort_all_objects();
    sha256(value.to_string())[..16].to_owned()
}

impl Pins {
    /// Those that are new or have changed.
    pub fn held(&self, is_chosen: impl Fn(&str) -> bool) -> Listing {
        let held =
            self.offered.iter().filter(|&(name, offered)| is_chosen(name) && self.accepted.get(name) != Some(offered));
        held.map(|(name, offered)| (name.clone(), offered.clone())).collect()
    }
}
