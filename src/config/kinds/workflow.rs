//! `kind = "workflow"`.

use super::KeyError;
use crate::config::{Config, ToolKind};
use crate::template::{Environment, Expression, Handling, Shape, Template};
use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Workflow {
    /// Steps read them as `inputs`.
    #[serde(default)]
    pub inputs: IndexMap<String, Shape>,
    #[serde(default)]
    pub steps: Vec<WorkflowStep>,
    /// Without it, that of the last call.
    pub result: Option<Shape>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WorkflowStep {
    /// Later steps read its result under this.
    pub name: Option<String>,
    /// In a loop, it is asked of each `$item`.
    pub when: Option<Expression>,
    pub for_each: Option<Expression>,
    pub call: Option<String>,
    pub with: Option<Shape>,
    /// Stops the workflow unless it holds.
    pub check: Option<Expression>,
    #[serde(skip_serializing)]
    pub because: Option<Template>,
}

impl Workflow {
    pub const INPUTS: &str = "inputs";

    pub fn calls(&self) -> impl Iterator<Item = &String> {
        self.steps.iter().filter_map(|step| step.call.as_ref())
    }

    pub(super) fn complete(&mut self, environment: &Environment) -> Result<(), KeyError> {
        let resolve = &mut |_: &str, text: &mut Template| text.resolve(environment, |_| Handling::Shown);
        self.inputs.values_mut().chain(&mut self.result).for_each(|shape| shape.for_each_template("", resolve));
        for step in &mut self.steps {
            step.with.iter_mut().for_each(|with| with.for_each_template("", resolve));
            step.because.iter_mut().for_each(|because| resolve("", because));
        }
        let does_something = self.calls().next().is_some() || self.result.is_some();
        does_something.then_some(()).ok_or(("steps", "a workflow needs a step with a `call`, or a `result`.".into()))
    }
}

impl WorkflowStep {
    /// Apart from `for_each`, which alone cannot read `$item`.
    pub fn expressions(&self) -> impl Iterator<Item = &Expression> {
        let in_texts =
            self.with.iter().flat_map(Shape::expressions).chain(self.because.iter().flat_map(Template::expressions));
        self.when.iter().chain(&self.check).chain(in_texts)
    }
}

impl Config {
    /// The tools that the steps of these call, at every depth.
    pub(in crate::config) fn reached_from<'c>(
        &'c self,
        tools: impl IntoIterator<Item = &'c String>,
    ) -> IndexSet<&'c String> {
        let (mut open, mut reached) = (Vec::from_iter(tools), IndexSet::new());
        while let Some(name) = open.pop() {
            if let Some(ToolKind::Workflow(workflow)) = self.tools.get(name).map(|tool| &tool.kind) {
                open.extend(workflow.calls().filter(|&call| reached.insert(call)));
            }
        }
        reached
    }
}
