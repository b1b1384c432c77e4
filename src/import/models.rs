//! Chat models.

use super::Importer;
use super::export::{Node, word};
use super::text::plain;
use serde_json::{Value, json};

/// n8n's type, our provider, and a model that it has.
const PROVIDERS: [(&str, &str, &str); 12] = [
    ("lmChatOpenAi", "openai", "gpt-4.1-mini"),
    ("lmChatAzureOpenAi", "azure", "my-deployment"),
    ("lmChatAnthropic", "anthropic", "claude-sonnet-4-5"),
    ("lmChatGoogleGemini", "gemini", "gemini-2.5-flash"),
    ("lmChatOpenRouter", "openrouter", "openai/gpt-4.1-mini"),
    ("lmChatOllama", "ollama", "qwen3"),
    ("lmOllama", "ollama", "qwen3"),
    ("lmChatMistralCloud", "mistral", "mistral-small-latest"),
    ("lmChatGroq", "groq", "llama-3.3-70b-versatile"),
    ("lmChatDeepSeek", "deepseek", "deepseek-chat"),
    ("lmChatXAiGrok", "xai", "grok-4"),
    ("lmChatAlibabaCloud", "qwen", "qwen-plus"),
];
const TOKEN_LIMITS: [&str; 4] =
    ["options.maxTokens", "options.maxTokensToSample", "options.maxOutputTokens", "options.numPredict"];

impl<'w> Importer<'w> {
    /// Returns its name. An agent whose own cannot be had gets a blank one to fill in.
    pub(super) fn model(&mut self, agent: Node, node: Option<Node>) -> String {
        let known = node.and_then(|node| Some((node, PROVIDERS.iter().find(|(kind, ..)| *kind == node.kind)?)));
        let Some((node, &(_, provider, sample))) = known else {
            let advice =
                "Name an OpenAI-compatible server in OTHER_MODEL_URL and OTHER_MODEL, or choose another `provider`.";
            match node {
                Some(node) => node.refuse(format!("There is no such provider here. {advice}")),
                None => agent.needs(format!("It has no model. {advice}")),
            }
            let url =
                self.draft.declare("OTHER_MODEL_URL", "an OpenAI-compatible server", Some("http://127.0.0.1:8000/v1"));
            let model = self.draft.declare("OTHER_MODEL", "its model", Some("qwen3"));
            return self.draft.share(
                "models",
                "other",
                json!({ "provider": "openai-compatible", "base_url": url, "model": model }),
            );
        };
        let chosen = word(node.get(if node.peek("modelName").is_null() { "model" } else { "modelName" }));
        let chosen = Some(chosen.trim_start_matches('=').trim_start_matches("models/").trim())
            .filter(|name| !name.is_empty() && !name.contains("{{"));
        let model = chosen.map(plain).unwrap_or_else(|| {
            node.needs("The export names no fixed model, and n8n's default changes between releases.");
            self.draft.variable(provider, "MODEL", "the model", Some(sample))
        });
        let mut fields = json!({ "provider": provider, "model": model });
        self.reach(node, provider, &mut fields);
        fields["temperature"] = json!(node.number("options.temperature"));
        fields["max_tokens"] = json!(
            TOKEN_LIMITS.iter().find_map(|path| node.number(path)).filter(|&most| most >= 1.0).map(|most| most as u32)
        );
        fields["timeout"] = json!(node.timeout());
        fields["retries"] = json!(node.number("options.maxRetries").map(|retries| retries as u8));
        if provider != "gemini" {
            fields["extra"] = json!(node.number("options.topP").map(|share| json!({ "top_p": share })));
        }
        let name = self.draft.share(
            "models",
            chosen.and_then(|name| name.rsplit('/').next()).unwrap_or(provider),
            fields.clone(),
        );
        self.draft.put("models", &name, node, fields);
        name
    }

    fn reach(&mut self, node: Node, provider: &str, fields: &mut Value) {
        let own_url = Some(word(node.get("options.baseURL")))
            .filter(|url| url.starts_with("http") && !url.contains("api.openai.com"));
        // A key for one host must not go to another.
        let host = own_url.as_ref().and_then(|url| Some(url::Url::parse(url).ok()?.host_str()?.to_owned()));
        match provider {
            "ollama" => fields["base_url"] = "${OLLAMA_URL:-http://127.0.0.1:11434/v1}".into(),
            "azure" => {
                fields["base_url"] = self
                    .draft
                    .declare("AZURE_URL", "the resource's address", Some("https://acme.openai.azure.com"))
                    .into()
            }
            "openai" if let Some(url) = own_url => {
                (fields["provider"], fields["base_url"]) = ("openai-compatible".into(), plain(&url).into())
            }
            "openai" if node.get("responsesApiEnabled") == false => fields["api"] = "chat".into(),
            _ => {}
        }
        if provider != "ollama" {
            let owner = host.as_deref().unwrap_or(provider);
            fields["api_key"] = self.draft.variable(owner, "API_KEY", &format!("the key for {owner}"), None).into();
        }
    }
}
