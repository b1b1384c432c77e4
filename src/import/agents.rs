//! Agents and sub-agents, with their prompts and output parsers.

use super::export::{Node, word};
use super::expressions::{MESSAGE, Purpose, Reader};
use super::text::Text;
use super::triggers::{self, Entrance};
use super::{Importer, Outcome};
use serde_json::{Value, json};

/// What the Structured Output Parser has until it is changed, and so leaves out of an export.
const USUAL_EXAMPLE: &str = r#"{ "state": "a state", "cities": ["a city"] }"#;

impl<'w> Importer<'w> {
    /// Those that a sub-workflow may hold come last, because by then they may be sub-agents.
    pub(super) fn agents(&mut self) -> Outcome<()> {
        let mut agents = Vec::from_iter(
            self.workflows
                .iter()
                .flat_map(|workflow| workflow.enabled("agent"))
                .map(|agent| (agent, triggers::leading_to(agent))),
        );
        if agents.is_empty() {
            return Err(
                "There is no AI Agent node to import. Name the workflow that has one, and then any sub-workflows."
                    .into(),
            );
        }
        agents.sort_by_key(|(_, entrances)| {
            entrances.iter().any(|entrance| entrance.trigger.kind == "executeWorkflowTrigger")
        });
        for (agent, entrances) in agents {
            if !self.names.contains_key(&agent.id()) {
                self.context.clear();
                self.entry_agent(agent, &entrances);
            }
        }
        Ok(())
    }

    fn entry_agent(&mut self, agent: Node<'w>, entrances: &[Entrance<'w>]) {
        let is_in_chat = entrances.iter().any(Entrance::is_chat);
        let name = self.agent(agent, agent, is_in_chat);
        let mut prompt = match agent.choice("promptType", if agent.version < 1.3 { "define" } else { "auto" }) {
            "define" => self.optional(Reader::new(agent, agent, Purpose::Prompt), "text").ok().flatten(),
            "auto" => {
                agent.ignore(&["text"]);
                None
            }
            other => {
                agent.needs(format!(
                    "The source of its prompt, `{other}`, is not known here. The model reads the message as it is."
                ));
                None
            }
        };
        // Such as `$json.text` after a branch for voice notes.
        let is_message =
            |source: &str| source == MESSAGE || (is_in_chat && source.starts_with("$input") && !source.contains('('));
        if let Some(source) =
            prompt.take_if(|prompt| prompt.whole_script().is_some_and(is_message)).as_ref().and_then(Text::whole_script)
        {
            agent.verdict.borrow_mut().notes.retain(|note| !note.starts_with("`$input"));
            if source != MESSAGE {
                agent.needs("Its prompt came from an earlier node, and is now the user's message as it is. Check that this is what it was.");
            }
        }
        for reply in agent
            .outputs("main")
            .into_iter()
            .filter(|&next| entrances.iter().any(|entrance| entrance.is_answered_by(next)))
        {
            reply.ignore(&[""]);
            reply.note("The agent's answer goes back by itself, as it is.");
        }
        let is_prompt_placed = self.entrances(&name, entrances, prompt.as_ref());
        if let Some((prompt, fields)) = prompt.filter(|_| !is_prompt_placed).zip(self.draft.fields_of("agents", &name))
        {
            fields["input"] = json!({ "text": prompt.written() });
        }
    }

    /// `root` is the agent in the flow that it works for, or itself. Returns its name.
    pub(super) fn agent(&mut self, node: Node<'w>, root: Node<'w>, is_in_chat: bool) -> String {
        if let Some(name) = self.names.get(&node.id()) {
            return name.clone();
        }
        let name = self.draft.name("agents", &node.name);
        self.names.insert(node.id(), name.clone());
        // It keeps its place ahead of its sub-agents.
        self.draft.put("agents", &name, node, Value::Null);

        let models = node.inputs("ai_languageModel");
        let model = self.model(node, models.first().copied());
        let fallback = models
            .get(1)
            .filter(|_| node.get("needsFallback") == true)
            .map(|&fallback| self.model(node, Some(fallback)));
        let system = self.optional(Reader::new(node, root, Purpose::System), "options.systemMessage").ok().flatten();
        if !["toolsAgent", "conversationalAgent", "openAiFunctionsAgent", "reActAgent"]
            .contains(&node.choice("agent", "toolsAgent"))
        {
            node.refuse("This type of agent has tools of its own. It is a plain one here: add them, such as an `sql` tool with `query`.");
        }
        node.ignore(&[
            "needsFallback",
            "options.enableStreaming",
            "options.returnIntermediateSteps",
            "options.passthroughBinaryImages",
        ]);
        let fields = json!({
            "model": model,
            "fallback_model": fallback.filter(|fallback| *fallback != model),
            "system": system.map(|system| system.written()),
            "tools": Some(self.tools_of(node, root, is_in_chat)).filter(|tools| !tools.is_empty()),
            "max_steps": node.number("options.maxIterations").map(|steps| steps as u32),
            "memory": self.memory(node, root, is_in_chat),
            "output": node.inputs("ai_outputParser").first().and_then(|&parser| output(node, parser, &name)),
        });
        self.draft.put("agents", &name, node, fields);
        name
    }
}

fn output(agent: Node, parser: Node, name: &str) -> Option<Value> {
    if agent.get("hasOutputParser") != true && agent.version >= 1.3 {
        parser.refuse("The agent has “Require Specific Output Format” switched off, so n8n does not use it either.");
        return None;
    }
    let mut parsers = vec![parser];
    parsers.extend(parser.inputs("ai_outputParser").into_iter().take(1));
    for model in parsers
        .iter()
        .flat_map(|parser| parser.inputs("ai_languageModel"))
        .filter(|model| model.verdict.borrow().status.is_none())
    {
        model.ignore(&[""]);
        model.note("An answer that does not fit goes back to the agent's own model.");
    }
    let form = form_of(parsers[parsers.len() - 1]);
    for parser in parsers {
        parser.ignore(&["autoFix"]);
        match &form {
            Ok(_) => parser.verdict.borrow_mut().section = Some(format!("agents.{name}.output")),
            Err(cause) => parser.refuse(cause),
        }
        parser.note("");
    }
    form.ok()
}

fn form_of(parser: Node) -> Outcome<Value> {
    let json_at = |path| {
        let text = Some(word(parser.get(path))).filter(|text| !text.trim().is_empty()).unwrap_or(USUAL_EXAMPLE.into());
        let text = text.trim_start_matches('=').trim().to_owned();
        serde_json::from_str::<Value>(&text)
            .map(|_| text)
            .map_err(|error| format!("Its `{path}` is not plain JSON ({error}). Write the agent's `output` by hand."))
    };
    match parser.kind.as_str() {
        "outputParserItemList" => Ok(
            json!({ "list": true, "max_items": parser.number("options.numberOfItems").filter(|&most| most > 0.0).map(|most| most as u32) }),
        ),
        "outputParserStructured" if parser.version < 1.2 => Ok(json!({ "schema": json_at("jsonSchema")? })),
        "outputParserStructured" if parser.choice("schemaType", "fromJson") == "manual" => {
            let schema = json_at("inputSchema")?;
            let is_sample =
                !["\"type\"", "\"properties\"", "\"$ref\"", "Of\""].iter().any(|keyword| schema.contains(keyword));
            if is_sample {
                parser.needs("Its schema has no `type`, so n8n checked nothing. It is now an example, whose fields are all required.");
            }
            Ok(json!({ if is_sample { "example" } else { "schema" }: schema }))
        }
        "outputParserStructured" => Ok(json!({ "example": json_at("jsonSchemaExample")? })),
        _ => Err("It describes no form. Write the agent's `output` by hand.".into()),
    }
}
