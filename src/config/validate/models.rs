//! `[models]`, and what agents and knowledge bases ask of them.

use super::Checks;
use crate::config::{Agent, Provider};
use crate::template::Template;

impl Checks<'_, '_> {
    pub(super) fn models(&mut self) {
        for (name, model) in &self.config.models {
            let (provider, is_scripted) = (model.provider, model.provider == Provider::Scripted);
            let may_be_open = matches!(provider, Provider::Ollama | Provider::OpenaiCompatible);
            for (key, is_missing) in [
                ("script", is_scripted && model.script.is_none()),
                ("model", !is_scripted && model.model.is_empty()),
                ("base_url", !is_scripted && model.base_url.is_none() && provider.usual_url().is_none()),
                ("api_key", !is_scripted && !may_be_open && model.api_key.is_none()),
            ] {
                let advice = format!("this provider needs `{key}`. Add a line `{key} = …`.");
                self.require(!is_missing, &["models", name], &advice);
            }
            let advice = "only OpenAI and Azure have two. Remove this line.";
            self.require(model.api.is_none() || provider.is_openai(), &["models", name, "api"], advice);
            let is_temperature = model.temperature.is_none_or(|temperature| (0.0..=2.0).contains(&temperature));
            self.require(is_temperature, &["models", name, "temperature"], "this must be from 0 to 2.");

            self.require(model.max_tokens != Some(0), &["models", name, "max_tokens"], "this must be above 0.");
            let advice = "answers are always streamed. Remove this line.";
            self.require(!model.extra.contains_key("stream"), &["models", name, "extra", "stream"], advice);

            let (Some(url), path) = (&model.base_url, ["models", name, "base_url"]) else { continue };
            self.require(url.password().is_none(), &path, "move the credential from the address to `api_key`.");
            self.require(
                provider == Provider::Gemini || url.host_str() != Some("generativelanguage.googleapis.com"),
                &path,
                "Gemini's thought signatures would be lost this way. Set `provider = \"gemini\"`, and remove this line.",
            );
        }
    }

    pub(super) fn models_of_knowledge(&mut self) {
        for (name, tool) in self.config.knowledge() {
            for (key, model) in [("embeddings", &tool.embeddings), ("rerank", &tool.rerank), ("vision", &tool.vision)] {
                let (Some(model), path) = (model, ["tools", name, key]) else { continue };
                self.refers(&path, "model", model, self.config.models.keys());
                let lacks_it = self.config.models.get(model).is_some_and(|model| match key {
                    "vision" => model.images == Some(false) || model.provider == Provider::Scripted,
                    _ => matches!(model.provider, Provider::Anthropic | Provider::Scripted),
                });
                self.require(!lacks_it, &path, &format!("the model {model} cannot do this. Name another."));
            }
            let is_fixed = tool
                .within
                .iter()
                .flatten()
                .flat_map(Template::expressions)
                .all(|expression| expression.parameters().is_empty());
            self.require(
                is_fixed,
                &["tools", name, "within"],
                "this keeps users apart, so the model cannot choose it.",
            );
        }
    }

    pub(super) fn models_of(&mut self, name: &str, agent: &Agent) {
        let config = self.config;
        self.refers(&["agents", name, "model"], "model", &agent.model, config.models.keys());
        if let Some(fallback) = &agent.fallback_model {
            let path = ["agents", name, "fallback_model"];
            self.refers(&path, "model", fallback, config.models.keys());
            self.require(*fallback != agent.model, &path, "this is `model` again. Name another.");
        }
        let team = config.team_of(name).into_iter().filter(|_| agent.limits.is_some_and(|limits| limits.has_costs()));
        for model in team.flat_map(|(_, member)| member.models().chain(&member.memory.summary_model)) {
            let is_priced = config.models.get(model).is_none_or(|found| found.prices.is_some());
            let advice = format!("a limit on cost needs the prices of every model. Add `prices` to [models.{model}].");
            self.require(is_priced, &["agents", name, "limits"], &advice);
        }
    }
}
