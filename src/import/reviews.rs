//! Human review nodes.

use super::Importer;
use super::draft::USUAL_REVIEW;
use super::export::{Node, word};
use super::expressions::{Purpose, Reader};
use super::text::{Text, plain};
use crate::config::Addressing;
use crate::domain::text::duration;
use crate::domain::{REQUESTER, items};
use serde_json::{Value, json};
use std::time::Duration;

pub const ADDED: &str = "It may write and had no review, so it has the review `default`. If it only reads, set `effect = \"read\"` instead.";

struct Service {
    node: &'static str,
    channel: &'static str,
    /// The key under `[people]`.
    account: &'static str,
    /// The parameters that say where the card goes, and who may answer it.
    places: &'static [&'static str],
    approvers: &'static str,
    sample_place: &'static str,
}

const fn service(
    node: &'static str,
    channel: &'static str,
    account: &'static str,
    places: &'static [&'static str],
    sample_place: &'static str,
) -> Service {
    Service { node, channel, account, places, approvers: "", sample_place }
}

const SERVICES: [Service; 9] = [
    Service {
        approvers: "approvers",
        ..service("slackHitlTool", "slack", "slack", &["channelId", "user"], "C024BE91L")
    },
    Service { approvers: "approverIds", ..service("telegramHitlTool", "telegram", "telegram", &["chatId"], "1234567") },
    service("discordHitlTool", "discord", "discord", &["channelId"], "1234567"),
    service("microsoftTeamsHitlTool", "teams", "teams", &["chatId"], "19:abc@thread.v2"),
    service("googleChatHitlTool", "google-chat", "google_chat", &["spaceId"], "spaces/AAAAb1c2"),
    // Whoever was sent the message could answer it.
    Service {
        approvers: "recipientPhoneNumber",
        ..service("whatsAppHitlTool", "whatsapp", "whatsapp", &[], "15551234567")
    },
    Service { approvers: "sendTo", ..service("gmailHitlTool", "gmail", "email", &[], "dana@example.com") },
    Service { approvers: "toEmail", ..service("emailSendHitlTool", "email", "email", &[], "dana@example.com") },
    Service {
        approvers: "toRecipients",
        ..service("microsoftOutlookHitlTool", "outlook", "email", &[], "dana@example.com")
    },
];

impl<'w> Importer<'w> {
    /// Returns its name. The tools of one that cannot be carried over are gated all the same.
    pub(super) fn review(&mut self, node: Node<'w>, root: Node<'w>) -> String {
        if let Some(name) = self.names.get(&node.id()) {
            return name.clone();
        }
        let reader = Reader::new(node, root, Purpose::Review);
        let mut fields = match SERVICES.iter().find(|service| service.node == node.kind) {
            Some(service) => self.asking_on(reader, service),
            None if node.kind == "chatHitlTool" => in_own_chat(node),
            None => {
                node.refuse("There is no such channel here. Its tools have the review `default`.");
                return USUAL_REVIEW.into();
            }
        };
        fields["timeout"] = timeout(node).into();
        fields["message"] = json!(self.optional(reader, "message").ok().flatten().map(|message| message.written()));
        node.ignore(&[
            "approvalOptions.values.approvalType",
            "select",
            "captureResponder",
            "chatApproval",
            "authentication",
            "operation",
            "options.appendAttribution",
        ]);
        let name = self.draft.name("reviews", &node.name);
        self.draft.put("reviews", &name, node, fields);
        self.names.insert(node.id(), name.clone());
        name
    }

    fn asking_on(&mut self, reader: Reader<'w>, service: &Service) -> Value {
        let node = reader.node;
        let ids =
            Addressing::of_every_kind().find(|ids| ids.key == service.account).expect("each is a kind of channel");
        let place = service.places.iter().find_map(|path| {
            self.text(Reader::new(node, reader.root, Purpose::MemoryKey), node.get(path))
                .ok()
                .filter(|place| !place.is_blank())
        });
        let listed = ["", "options."]
            .map(|within| node.get(&format!("{within}{}", service.approvers)))
            .into_iter()
            .filter(|_| !service.approvers.is_empty());
        let listed =
            listed.flat_map(|list| if list.is_array() { items(list) } else { std::slice::from_ref(list) }).map(word);
        let listed = Vec::from_iter(
            listed
                .collect::<Vec<_>>()
                .join(",")
                .split([',', ';'])
                .map(|id| id.rsplit('<').next().unwrap_or(id).trim_matches([' ', '=', '+', '>']).to_owned())
                .filter(|id| !id.is_empty()),
        );
        if listed.is_empty()
            && service.channel == "telegram"
            && place
                .as_ref()
                .and_then(Text::whole_script)
                .is_some_and(|chat| ["$session", "$user.external_id"].contains(&chat))
        {
            return in_own_chat(node);
        }
        let (known, unknown): (Vec<_>, Vec<_>) = listed.into_iter().partition(|id| (ids.is_account)(id));
        if !unknown.is_empty() {
            node.needs(format!("These approvers are no fixed ids, and are left out: {}.", unknown.join(", ")));
        }
        let mut reviewers = Vec::from_iter(known.iter().map(|id| {
            let wanted = format!("reviewer {}", id.split('@').next().unwrap_or(id));
            self.draft.share("people", &wanted, json!({ service.account: plain(id) }))
        }));
        if reviewers.is_empty() {
            node.needs(format!("It named no approvers, so whoever saw it could approve. That is not carried over: put people in the group `reviewers`, each with `{}`.", service.account));
            reviewers.push("reviewers".into());
        }
        let fixed = place.as_ref().and_then(Text::constant).map(str::trim).filter(|to| (ids.is_place)(to)).map(plain);
        let channel = self.channel(node, service.channel);
        let to = fixed.or_else(|| {
            let is_needed = known.is_empty() || !service.places.is_empty();
            is_needed.then(|| {
                self.draft.variable(
                    &node.name,
                    "TO",
                    &format!("where the cards of “{}” go", node.name),
                    Some(service.sample_place),
                )
            })
        });
        if service.channel == "google-chat" {
            node.needs("Cards with buttons need a Chat app. Give the channel's credential `kind = \"google\"`, with the app's `key_file` and `scopes`.");
        }
        json!({ "reviewers": reviewers, "notify": [{ "channel": channel, "to": to }] })
    }
}

fn in_own_chat(node: Node) -> Value {
    node.note("As in n8n, the user confirms their own request. For a second pair of eyes, name others in `reviewers`.");
    json!({ "reviewers": [REQUESTER] })
}

fn timeout(node: Node) -> String {
    let limit = node.get("options.limitWaitTime.values");
    let amount = if limit["resumeAmount"].is_null() {
        Some(1.0)
    } else {
        node.number("options.limitWaitTime.values.resumeAmount")
    };
    let Some(amount) = amount.filter(|_| limit.is_object() && limit["limitType"] != "atSpecifiedTime") else {
        node.note("It had no fixed length of time. A request now times out after a day, and then nothing runs.");
        return "1d".into();
    };
    let unit = [("minutes", 60.0), ("days", 86_400.0)]
        .into_iter()
        .find(|(name, _)| limit["resumeUnit"] == *name)
        .map_or(3600.0, |(_, seconds)| seconds);
    duration(Duration::from_secs((amount * unit).max(1.0) as u64))
}
