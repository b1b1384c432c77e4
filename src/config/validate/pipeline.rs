//! Each agent's `input`, `output` and `routes`.

use super::Checks;
use crate::config::{Agent, InputConfig, Route};
use crate::template::{Expression, Shape};
use serde_json::Value;

const AFTER_THE_MODEL: [&str; 7] = ["$output", "$input", "$user", "$session", "$context", "$agent", "$now"];
const BEFORE_THE_MODEL: &[&str] = AFTER_THE_MODEL.split_at(1).1;

impl Checks<'_, '_> {
    pub(super) fn pipelines(&mut self) {
        for (name, agent) in &self.config.agents {
            agent.input.iter().for_each(|input| self.input(name, input));
            let Some(output) = &agent.output else {
                let advice = "a route reads the structured output, and this agent has none. Add `output`.";
                self.require(agent.routes.is_empty(), &["agents", name, "routes"], advice);
                continue;
            };
            let advice = "a reviewer's edit could break the structure. Remove this line, or `output`.";
            self.require(agent.answer_review.is_none(), &["agents", name, "answer_review"], advice);
            let of_reply = output.reply.iter().flat_map(|reply| reply.expressions());
            self.reads_output(&["agents", name, "output", "reply"], agent, of_reply.collect());
            for (index, route) in agent.routes.iter().enumerate() {
                self.item = Some(index);
                self.route(&["agents", name, "routes"], agent, route);
            }
            self.item = None;
        }
    }

    fn input(&mut self, agent: &str, input: &InputConfig) {
        let path = |key| ["agents", agent, "input", key];
        self.reads_only(&path("reshape"), input.reshape.iter().flat_map(Shape::expressions), BEFORE_THE_MODEL);
        self.reads_only(&path("text"), input.text.iter().flat_map(|text| text.expressions()), BEFORE_THE_MODEL);
        // A misspelt name would mask nothing.
        let Some(schema) = &input.schema else { return };
        let mut known = Vec::new();
        add_property_names(&schema.source, &mut known);
        input.reshape.iter().for_each(|reshape| known.extend(reshape.field_names()));
        for field in input.mask.iter().filter(|field| !known.contains(field)) {
            field.split('.').for_each(|part| self.refers(&path("mask"), "field", part, &known));
        }
    }

    fn route(&mut self, path: &[&str], agent: &Agent, route: &Route) {
        let expressions = route.when.iter().chain(route.with.iter().flat_map(Shape::expressions));
        self.reads_output(path, agent, expressions.collect());
        self.call(path, &route.call, route.with.as_ref());
    }

    fn reads_output(&mut self, path: &[&str], agent: &Agent, expressions: Vec<&Expression>) {
        self.reads_only(path, expressions.iter().copied(), &AFTER_THE_MODEL);
        let Some(fields) = agent.output.as_ref().and_then(|output| output.schema.source["properties"].as_object())
        else {
            return;
        };
        for field in expressions.iter().flat_map(|expression| expression.fields_read("$output")) {
            self.refers(path, "field of $output named", field, &Vec::from_iter(fields.keys().cloned()));
        }
        // A value that the model cannot give would keep a route from ever being taken.
        for (field, values) in fields.iter().filter_map(|(field, schema)| Some((field, schema["enum"].as_array()?))) {
            let (read, values) =
                (format!("$output.{field}"), Vec::from_iter(values.iter().filter_map(Value::as_str).map(String::from)));
            for text in expressions.iter().flat_map(|expression| expression.texts_compared_with(&read)) {
                self.refers(path, field, text, &values);
            }
        }
    }
}

fn add_property_names(schema: &Value, names: &mut Vec<String>) {
    names.extend(schema["properties"].as_object().into_iter().flat_map(|properties| properties.keys().cloned()));
    match schema {
        Value::Array(items) => items.iter().for_each(|item| add_property_names(item, names)),
        Value::Object(fields) => fields.values().for_each(|field| add_property_names(field, names)),
        _ => {}
    }
}
