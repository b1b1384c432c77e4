//! Sub-agents, and sub-workflows whose nodes follow each other in one line.

use super::code::arguments_of;
use super::{Job, described};
use crate::domain::items;
use crate::domain::text::made_plain;
use crate::import::export::{Node, NodeId, Workflow, word};
use crate::import::expressions::{Purpose, Reader, assignments, path_text};
use crate::import::text::{Text, argument};
use crate::import::{Importer, Outcome};
use crate::template::Expression;
use indexmap::IndexMap;
use serde_json::{Map, Value, json};

const START: &str = "executeWorkflowTrigger";

/// What is known while the nodes of a sub-workflow are read.
pub struct Chain {
    inputs: Vec<String>,
    /// The steps whose results have the same form as in n8n.
    steps: IndexMap<NodeId, String>,
    /// What the present step's tool reads of those, which it is handed as its argument `values`.
    handed: Map<String, Value>,
}

impl Chain {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.steps.values().map(String::as_str).chain(["inputs"])
    }
}

impl<'w> Importer<'w> {
    pub(super) fn sub_agent(&mut self, job: Job<'w, '_>) -> Outcome<Value> {
        let asking = json!({ "kind": "agent", "agent": self.agent(job.node, job.reader.root, job.is_in_chat) });
        let task = self.optional(job.reader, "text").unwrap_or_else(|cause| {
            job.node.needs(format!("{cause} Its caller now words the task."));
            None
        });
        let is_just_asked = |task: &Text| {
            task.whole_script()
                .is_some_and(|source| Expression::parse(source).is_ok_and(|parsed| parsed.bare_key().is_some()))
        };
        Ok(match task.filter(|task| !is_just_asked(task)) {
            None => asking,
            Some(task) => {
                let step = json!({ "call": self.helper(job, "agent", asking), "with": { "task": "{{ String(inputs.task) }}" } });
                json!({ "kind": "workflow", "inputs": { "task": task.written() }, "steps": [step] })
            }
        })
    }

    pub(super) fn sub_workflow(&mut self, job: Job<'w, '_>) -> Outcome<Value> {
        let nodes = in_line(self.start_of(job.node)?)?;
        let mut inputs = Map::from_iter(
            self.mapped(job, "workflowInputs")?.into_iter().map(|(name, value)| (name, value.written().into())),
        );
        if !inputs.values().any(|value| word(value).to_lowercase().contains("$fromai(")) {
            let (arguments, is_object) = arguments_of(job.node)?;
            inputs.entry("query").or_insert(if is_object { arguments.into() } else { arguments["query"].clone() });
        }
        for (name, value) in assignments(job.node) {
            inputs.insert(name, self.text(job.reader, value)?.written().into());
        }
        let outer = self.chain.replace(Chain {
            inputs: inputs.keys().cloned().collect(),
            steps: IndexMap::new(),
            handed: Map::new(),
        });
        let steps = self.steps(job, &nodes);
        self.chain = outer;
        let (steps, result) = steps.map_err(|cause| format!("Its sub-workflow is not imported. {cause}"))?;
        nodes
            .iter()
            .filter(|node| node.kind != "agent")
            .for_each(|node| node.note(format!("It is part of the tool {}.", job.name)));
        nodes[0].ignore(&[""]);
        Ok(json!({ "kind": "workflow", "inputs": inputs, "steps": steps, "result": result }))
    }

    fn start_of(&self, tool: Node<'w>) -> Outcome<Node<'w>> {
        let (id, name) = (word(tool.get("workflowId")), word(&tool.peek("workflowId")["cachedResultName"]));
        let is_named =
            |workflow: &&Workflow| workflow.id.as_ref() == Some(&id) || (!name.is_empty() && workflow.name == name);
        let named =
            if id.contains("$workflow.id") { Some(tool.workflow) } else { self.workflows.iter().find(is_named) };
        if tool.choice("source", "database") != "database" {
            return Err(
                "Its workflow is pasted into it. Save that as a workflow of its own, and name its file too.".into()
            );
        }
        let advice = || {
            format!(
                "Its workflow {} was not given. Export that too, and name both files.",
                if name.is_empty() { &id } else { &name }
            )
        };
        named.and_then(|workflow| workflow.enabled(START).next()).ok_or_else(advice)
    }

    fn steps(&mut self, job: Job<'w, '_>, nodes: &[Node<'w>]) -> Outcome<(Vec<Value>, Value)> {
        let (mut steps, mut lists) = (Vec::new(), None::<Node>);
        for &node in
            nodes[1..].iter().filter(|node| !node.is_disabled && !["set", "noOp"].contains(&node.kind.as_str()))
        {
            // n8n takes each later step once for each item, and so not at all for none.
            match lists.take() {
                Some(list) if list.kind == "httpRequest" => job
                    .node
                    .needs(format!("If “{}” answers with a list, the steps after it need `for_each`.", list.name)),
                Some(list) => {
                    return Err(format!(
                        "“{}” runs for each item of “{}”. Write a `workflow` tool with `for_each`.",
                        node.name, list.name
                    ));
                }
                None => {}
            }
            let name = format!("step{}", steps.len() + 1);
            lists = Some(node).filter(|node| may_give_many(*node));
            let (call, with) = self.step(job, node).map_err(|cause| format!("“{}”: {cause}", node.name))?;
            steps.push(json!({ "name": name, "call": call, "with": with }));
            if let Some(chain) = self.chain.as_mut().filter(|_| ["httpRequest", "agent"].contains(&node.kind.as_str()))
            {
                chain.steps.insert(node.id(), name);
            }
        }
        let last = nodes.iter().rfind(|node| !node.is_disabled && node.kind != "noOp");
        let Some(&last) = last.filter(|last| last.kind == "set") else { return Ok((steps, Value::Null)) };
        if assignments(last).is_empty() || last.peek("includeOtherFields") == true {
            return Err(format!(
                "“{}” does not list the fields of its result. Write a `workflow` tool with a `result`.",
                last.name
            ));
        }
        let field =
            |(name, value)| Ok((name, self.text(Reader::new(last, last, Purpose::Step), value)?.written().into()));
        Ok((steps, assignments(last).into_iter().map(field).collect::<Outcome<Map<_, _>>>()?.into()))
    }

    /// The tool that it calls, and its arguments.
    fn step(&mut self, job: Job<'w, '_>, node: Node<'w>) -> Outcome<(String, Value)> {
        let purpose = made_plain(&node.name).to_lowercase();
        if node.kind == "agent" {
            node.ignore(&["promptType"]);
            let task = self.text(
                Reader::new(node, node, Purpose::Step),
                node.peek("text").as_str().map_or(&json!("={{ $json.chatInput }}"), |_| node.get("text")),
            )?;
            let task = if task.whole_script().is_some() {
                Text::script(format!("String({})", task.as_script()?))
            } else {
                task
            };
            // Its own prompt and tools cannot read the workflow's values.
            let chain = self.chain.take();
            let agent = self.agent(node, node, job.is_in_chat);
            self.chain = chain;
            return Ok((
                self.helper(job, &purpose, json!({ "kind": "agent", "agent": agent })),
                json!({ "task": task.written() }),
            ));
        }
        let name = format!("{}_{purpose}", job.name);
        let fields = self.fields(Job { reader: Reader::new(node, node, Purpose::Tool), node, name: &name, ..job })?;
        let handed =
            self.chain.as_mut().map(|chain| std::mem::take(&mut chain.handed)).filter(|handed| !handed.is_empty());
        let member = items(&fields["include"]).last().map(|member| format!("_{}", word(member))).unwrap_or_default();
        Ok((
            self.helper(job, &purpose, described(node, fields)) + &member,
            json!(handed.map(|values| json!({ "values": values }))),
        ))
    }

    /// `None` if no sub-workflow is being read, or the field is not one of its own.
    pub(in crate::import) fn value_in_chain(
        &mut self,
        reader: Reader,
        from: Option<Node>,
        path: &[String],
    ) -> Outcome<Option<Text>> {
        let Some((chain, from)) = self.chain.as_mut().zip(from).filter(|(_, from)| from.kind != "set") else {
            return Ok(None);
        };
        let source = match (from.kind.as_str(), chain.steps.get(&from.id()), path) {
            (START, _, [input, ..]) if !chain.inputs.contains(input) => {
                return Err(format!("It reads the input `{input}`, which the tool does not give."));
            }
            (START, ..) => format!("inputs{}", path_text(path)),
            ("agent", Some(step), [output, rest @ ..]) if output == "output" => format!("{step}{}", path_text(rest)),
            ("httpRequest", Some(step), _) => format!("{step}{}", path_text(path)),
            _ => {
                return Err(format!(
                    "It reads the result of “{}”, which has another form here. Write the workflow by hand.",
                    from.name
                ));
            }
        };
        if reader.purpose == Purpose::Step {
            return Ok(Some(Text::script(source)));
        }
        let key = source.trim_start_matches("inputs.").replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        chain.handed.insert(key.clone(), Text::script(source).written().into());
        Ok(Some(Text::script(argument("values", "What the workflow hands on", "json", true) + &path_text(&[key]))))
    }
}

fn may_give_many(node: Node) -> bool {
    let usual = if node.kind == "googleSheets" { "read" } else { "" };
    node.kind == "httpRequest"
        || ["read", "getAll", "select", "executeQuery"].contains(&node.peek("operation").as_str().unwrap_or(usual))
}

fn in_line(start: Node) -> Outcome<Vec<Node>> {
    let mut nodes = vec![start];
    loop {
        let last = nodes[nodes.len() - 1];
        match last.outputs("main")[..] {
            [] => return Ok(nodes),
            [next] if nodes.iter().all(|earlier| earlier.id() != next.id()) => nodes.push(next),
            _ => {
                return Err(format!(
                    "Its sub-workflow branches or loops at “{}”. Write a `workflow` tool, with `when` and `for_each`.",
                    last.name
                ));
            }
        }
    }
}
