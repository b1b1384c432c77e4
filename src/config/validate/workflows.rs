//! The steps of each workflow.

use super::Checks;
use crate::config::{Workflow, WorkflowStep};
use crate::template::{Expression, Scope, Shape};

impl Checks<'_, '_> {
    pub(super) fn workflows(&mut self) {
        let config = self.config;
        for (name, workflow) in config.tools.iter().filter_map(|(name, tool)| Some((name, tool.kind.workflow()?))) {
            let path = ["tools", name, "steps"];
            self.require(
                !config.reached_from([name]).contains(name),
                &path,
                "this workflow would call itself. Take it out of the cycle.",
            );
            let mut known = Vec::from_iter([Workflow::INPUTS].into_iter().chain(Scope::OF_RUN));
            for (index, step) in workflow.steps.iter().enumerate() {
                self.item = Some(index);
                self.step(&path, step);
                self.step_reads(&path, workflow, step.for_each.iter(), &known);
                self.step_reads(
                    &path,
                    workflow,
                    step.expressions(),
                    &[&known[..], &["$item"][..step.for_each.is_some().into()]].concat(),
                );
                if let Some(name) = &step.name {
                    self.is_variable(&path, "step", name);
                    self.require(
                        !known.contains(&name.as_str()),
                        &path,
                        &format!("the name `{name}` is taken. Choose another."),
                    );
                    known.extend(Expression::parse(name).is_ok().then_some(name.as_str()));
                }
            }
            self.item = None;
            self.step_reads(
                &["tools", name, "result"],
                workflow,
                workflow.result.iter().flat_map(Shape::expressions),
                &known,
            );
        }
    }

    fn step(&mut self, path: &[&str], step: &WorkflowStep) {
        match (&step.call, &step.check) {
            (Some(call), None) => {
                self.require(step.because.is_none(), path, "`because` is for a `check`. Remove it.");
                self.require(
                    self.config.handoff(call).is_none(),
                    path,
                    "a workflow cannot hand over. Give that tool to the agent.",
                );
                self.call(path, call, step.with.as_ref());
            }
            (None, Some(_)) => {
                self.require(step.with.is_none() && step.name.is_none(), path, "a `check` has no `with` and no `name`.")
            }
            _ => self.require(false, path, "a step has a `call` or else a `check`."),
        }
    }

    fn step_reads<'e>(
        &mut self,
        path: &[&str],
        workflow: &Workflow,
        expressions: impl Iterator<Item = &'e Expression>,
        names: &[&str],
    ) {
        for expression in expressions {
            let is_free = expression.parameters().is_empty();
            self.require(is_free, path, "$fromAI belongs under `inputs`. A step reads inputs.NAME.");
            self.reads_only(path, is_free.then_some(expression).into_iter(), names);
            for field in expression.fields_read(Workflow::INPUTS) {
                self.refers(path, "input", field, workflow.inputs.keys());
            }
        }
    }
}
