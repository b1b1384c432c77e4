//! The channel for a node's account.

use super::export::Node;
use super::{Importer, credentials};
use serde_json::{Value, json};

const TENANT: &str = "0e1d2c3b-0000-4000-8000-000000000001";

impl Importer<'_> {
    /// Returns its name. Nodes with the same account get the same one.
    pub(super) fn channel(&mut self, node: Node, kind: &'static str) -> String {
        let name = credentials::name_of(node, &kind.replace('-', "_"));
        if self.draft.fields_of("channels", &name).is_none() {
            let fields = self.settings(&name, kind);
            self.draft.add_once("channels", &name, fields);
        }
        if ["discord", "teams", "google-chat", "whatsapp"].contains(&kind) {
            let url = self.draft.declare(
                "PUBLIC_URL",
                "where services reach this server",
                Some("https://countersign.example.com"),
            );
            self.draft.add_once("server", "", json!({ "public_url": url }));
        }
        name
    }

    fn settings(&mut self, name: &str, kind: &str) -> Value {
        let mut fields = json!({ "kind": kind });
        let sender = ("from", "SENDER", Some("bot@example.com"));
        let variables: &[_] = match kind {
            "telegram" => &[("token", "TOKEN", None)],
            "slack" => &[("bot_token", "BOT_TOKEN", None), ("app_token", "APP_TOKEN", None)],
            "email" => &[("smtp_url", "SMTP_URL", Some("smtps://user:password@mail.example.com")), sender],
            "discord" => &[
                ("bot_token", "BOT_TOKEN", None),
                ("public_key", "PUBLIC_KEY", Some("0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef")),
            ],
            "teams" => &[("tenant", "TENANT", Some(TENANT))],
            "google-chat" => &[("project_number", "PROJECT_NUMBER", Some("1234567890"))],
            "whatsapp" => &[
                ("access_token", "TOKEN", None),
                ("phone_number_id", "NUMBER_ID", Some("1234567890")),
                ("app_secret", "APP_SECRET", None),
                ("verify_token", "VERIFY_TOKEN", None),
            ],
            _ => &[sender],
        };
        for (key, suffix, sample) in variables {
            fields[key] = self.draft.variable(name, suffix, &format!("`{key}` of the channel {name}"), *sample).into();
        }
        // It is never a tool's, which could read or change the cards.
        let own = format!("{name}_cards");
        fields["credential"] = match kind {
            "gmail" | "google-chat" => self.oauth(&own, Some(credentials::GOOGLE_TOKENS)).into(),
            "outlook" | "teams" => {
                let tenant =
                    self.draft.variable(name, "TENANT", &format!("`tenant` of the channel {name}"), Some(TENANT));
                let mut credential = self.client_credential(
                    &own,
                    Some(format!("https://login.microsoftonline.com/{tenant}/oauth2/v2.0/token")),
                );
                credential["scopes"] = json!([if kind == "teams" {
                    "https://api.botframework.com/.default"
                } else {
                    "https://graph.microsoft.com/.default"
                }]);
                self.draft.share("credentials", &own, credential).into()
            }
            _ => Value::Null,
        };
        fields
    }
}
