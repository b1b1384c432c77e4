//! The switches with which an admin stops a tool or an agent.

use super::{Call, Origin};
use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr, VariantNames};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, EnumString, IntoStaticStr, VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Pausable {
    Tool,
    Agent,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pause {
    pub kind: Pausable,
    pub name: String,
    pub by: String,
    pub at: jiff::Timestamp,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Pauses(pub Vec<Pause>);

impl Pauses {
    pub fn find(&self, kind: Pausable, name: &str) -> Option<&Pause> {
        self.0.iter().find(|pause| pause.kind == kind && pause.name == name)
    }

    pub fn stop(&self, call: &Call) -> bool {
        let is_set_paused = call.frozen.set.as_ref().is_some_and(|set| self.find(Pausable::Tool, set).is_some());
        is_set_paused || self.stop_tool(&call.frozen.tool, &call.origin)
    }

    pub fn stop_tool(&self, tool: &str, origin: &Origin) -> bool {
        self.find(Pausable::Tool, tool).is_some() || self.stop_agent(origin)
    }

    /// Pausing an agent, or the tool that is a sub-agent or a workflow, also stops those that are working for it.
    pub fn stop_agent(&self, origin: &Origin) -> bool {
        origin.path().any(|agent| self.find(Pausable::Agent, agent).is_some())
            || origin.callers.iter().any(|caller| self.find(Pausable::Tool, &caller.tool).is_some())
    }
}
