//! Email by SMTP, and stand-ins for Gmail's API and Microsoft Graph.

use super::host::{Host, Reply, Sent};
use super::{Counterpart, Press, Shown, suite, without_tags};
use crate::support::*;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE, Engine};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// However an email travels, its link is what is pressed.
pub trait Carrier: Sized {
    async fn start() -> Self;
    fn add_to(&self, plan: Plan) -> Plan;
    fn set_down(&self, story: &Story, is_down: bool);
    async fn next_mail(&self, story: &Story) -> Mail;
}

impl<C: Carrier> Counterpart for C {
    async fn start() -> Self {
        <C as Carrier>::start().await
    }

    fn add_to(&self, plan: Plan) -> Plan {
        Carrier::add_to(self, plan)
    }

    fn set_down(&self, story: &Story, is_down: bool) {
        Carrier::set_down(self, story, is_down);
    }

    async fn next_card(&self, story: &Story) -> Shown {
        let mail = self.next_mail(story).await;
        let (link, [id, answers]) =
            (url::Url::parse(&mail.link()).unwrap(), ["Message-ID", "In-Reply-To"].map(|name| mail.header(name)));
        let raw = json!({ "html": mail.html, "page": link.path(), "id": id, "answers": answers });
        let rows = Vec::from_iter(mail.html.split("</th>").map(str::trim_start)).join(": ");
        Shown { literal: without_tags(&rows), buttons: Vec::new(), raw }
    }

    async fn ending(&self, story: &Story, card: &Shown, words: &str) -> Shown {
        let ending = self.next_card(story).await;
        assert_has(&ending.literal, words);
        assert_eq!(ending.raw["answers"], card.raw["id"]);
        ending
    }

    /// A stranger has no link, and tries the approval's own page.
    async fn press(&self, story: &Story, card: &Shown, press: Press) -> Option<String> {
        let approval = story.approvals().await.remove(0);
        let (mut browser, page) = match press.is_stranger {
            true => (story.signed_in("sam").await, format!("/approvals/{}", text(&approval["id"]))),
            false => (story.visitor(), text(&card.raw["page"])),
        };
        let fields = [
            ("decision", &*press.label.to_lowercase()),
            ("digest", &text(&approval["digest"])),
            ("reason", press.reason),
        ];
        Some(browser.submit(&page, &fields).await).filter(|answer| answer.status != 303).map(|answer| answer.body)
    }

    async fn forge(&self, story: &Story, card: &Shown) -> Vec<u16> {
        let (page, digest) = (text(&card.raw["page"]), text(&story.approvals().await[0]["digest"]));
        let fields = [("decision", "approve"), ("digest", &digest)];
        let from_another_site =
            client().post(format!("{}{page}", story.url)).header("origin", "https://evil.example").form(&fields);
        vec![
            story.visitor().submit(&page[..page.len() - 1], &fields).await.status,
            Answer::to(from_another_site).await.status,
        ]
    }
}

pub struct BySmtp<const HAS_TOKEN: bool>(Arc<Authority>);

impl<const HAS_TOKEN: bool> Carrier for BySmtp<HAS_TOKEN> {
    async fn start() -> Self {
        Self(Authority::start().await)
    }

    fn add_to(&self, plan: Plan) -> Plan {
        match HAS_TOKEN {
            true => plan
                .email()
                .set("channels.mail", "credential = 'mail'")
                .section(&format!("[credentials.mail]\n{}", self.0.credential())),
            false => plan.email(),
        }
    }

    fn set_down(&self, story: &Story, is_down: bool) {
        story.smtp.wants_token.store(HAS_TOKEN, Relaxed);
        *story.smtp.refusal.lock().unwrap() = is_down.then_some("451 try again later");
    }

    async fn next_mail(&self, story: &Story) -> Mail {
        story.smtp.next_for("dana").await
    }
}

pub struct ByApi<const IS_GMAIL: bool>(Arc<Host>, Arc<Authority>);

fn answer(host: &Host, sent: Sent) -> Reply {
    let (status, mime) = match &*sent.line {
        _ if !sent.has_token() => return (401, Value::Null),
        "POST /gmail/v1/users/me/messages/send" => (200, BASE64_URL_SAFE.decode(text(&sent.body["raw"]))),
        "POST /users/bot@example.com/sendMail" if sent.header("content-type") == "text/plain" => {
            (202, BASE64_STANDARD.decode(&sent.text))
        }
        _ => return (404, Value::Null),
    };
    let Ok(Ok(mime)) = mime.map(String::from_utf8) else { return (400, Value::Null) };
    let id = host.post("", json!({ "mime": mime, "thread": sent.body["threadId"] }));
    (status, if status == 200 { json!({ "id": id, "threadId": format!("thread-{id}") }) } else { Value::Null })
}

impl<const IS_GMAIL: bool> Carrier for ByApi<IS_GMAIL> {
    async fn start() -> Self {
        Self(Host::start(answer).await, Authority::start().await)
    }

    fn add_to(&self, plan: Plan) -> Plan {
        let settings = format!(
            "credential = 'mail'\nfrom = 'Countersign <bot@example.com>'\n[credentials.mail]\n{}",
            self.1.credential()
        );
        let plan = self.0.add_to(plan, if IS_GMAIL { "gmail" } else { "outlook" }, &settings, "");
        plan.edit("public_url", "# public_url")
    }

    fn set_down(&self, _: &Story, is_down: bool) {
        self.0.set_down(is_down);
    }

    async fn next_mail(&self, _: &Story) -> Mail {
        let sent = self.0.posts.next().await;
        let mail = Mail::read(Vec::new(), text(&sent["mime"]));
        assert_eq!(mail.header("To"), "dana@example.com");
        // Gmail needs its own id too.
        assert_eq!(sent["thread"] == "thread-90", IS_GMAIL && !mail.header("In-Reply-To").is_empty());
        mail
    }
}

#[tokio::test]
async fn an_api_is_given_the_blind_copies_of_a_tools_email() {
    let gmail = <ByApi<true> as Carrier>::start().await;
    let tool = "kind = 'email'\nchannel = 'reviews'\nto = 'dana@example.com'\nbcc = 'archive@example.com'\nsubject = 'Hi'\ntext = 'Hello'\nreview = 'none'";
    let story = Carrier::add_to(&gmail, Story::plan()).tool("write", tool).start([]).await;
    assert_eq!(story.result_of("robin", calls("write", json!({}))).await, "Sent.");
    assert_eq!(gmail.next_mail(&story).await.header("Bcc"), "archive@example.com");
    story.finish().await;
}

#[tokio::test]
async fn a_token_that_has_run_out_is_replaced_for_the_next_email() {
    let smtp = <BySmtp<true> as Carrier>::start().await;
    let (story, id, card) = suite::parked(&smtp, "1042").await;
    story.pass(Duration::from_secs(3600)).await;
    suite::approve_and_finish(&smtp, story, &id, &card).await;
    assert_eq!(smtp.0.issued(), 2);
}

#[tokio::test]
async fn no_tool_may_have_the_mailbox_that_the_links_are_sent_from() {
    let plan = Carrier::add_to(&<ByApi<true> as Carrier>::start().await, Story::plan())
        .set("tools.find_order", "credential = 'mail'");
    assert_has(&plan.mistakes().await, "tools.find_order has it too, and could read the links that approve requests.");
}
