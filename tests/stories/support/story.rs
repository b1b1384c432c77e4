//! One service and the world around it.

use super::database::Database;
use super::model::Model;
use super::shop::Shop;
use super::slack::{Message, Slack};
use super::smtp::Smtp;
use super::telegram::Telegram;
use super::{
    Api, Output, Process, Turn, Value, Visitor, approval_of, assert_has, between, countersign, eventually, items, json,
    refunds, says, text,
};
use axum::Router;
use countersign::app::App;
use countersign::config::Config;
use countersign::domain::Clock;
use std::sync::Arc;
use std::time::Duration;
use tempfile::TempDir;
use tokio::net::TcpListener;

pub const MODEL_KEY: &str = "sk-the-models-key";
pub const SHOP_KEY: &str = "sk-the-shops-key";
pub const TELEGRAM_TOKEN: &str = "4242:the-bots-token";
pub const SLACK_BOT_TOKEN: &str = "xoxb-the-bots-token";
pub const SLACK_APP_TOKEN: &str = "xapp-the-apps-token";
pub const SLACK_SIGNING_SECRET: &str = "the-signing-secret";
pub const LINK_SECRET: &str = "the-secret-that-signs-links";

pub const EMBED_SECRET: &str = "the-secret-with-which-the-site-signs";

/// A customer's Telegram id.
pub const ROBIN: i64 = 1001;
pub const PAST_THE_DEADLINE: Duration = Duration::from_secs(4 * 60 * 60 + 1);
/// Longer than a lease, and than any pause between deliveries.
pub const A_WHILE: Duration = Duration::from_secs(61);

pub const WAITING: &str =
    "“refund” needs a person's approval. I have asked for it and will tell you here when there is an answer.";
pub const CARRIED_OUT: &str = "“refund” was approved and has been carried out.";

pub const APOLOGY: &str = "Sorry, something went wrong on my side and I could not answer.";

/// Only the stories about rate limits wait for them.
pub const UNPACED: &str = "sends_a_minute = 60000";

const RUNNING: &str = "runs WHERE due_at IS NOT NULL";
const SUMMARISING: &str = "(SELECT history AS id FROM memories WHERE due_at IS NOT NULL) AS due";
const OVERDUE: &str = "approvals WHERE due_at <= NOW";
/// First in its lane, and either due or in a worker's hands, which makes its fence odd.
const SENDING: &str = "deliveries d WHERE state = 'pending' AND (error IS NULL OR due_at <= NOW OR fence % 2 = 1)
    AND id = (SELECT MIN(id) FROM deliveries WHERE lane = d.lane AND state = 'pending')";

pub struct Plan {
    config: String,
    folder: TempDir,
    is_process: bool,
}

impl Plan {
    #[track_caller]
    pub fn edit(mut self, old: &str, new: &str) -> Self {
        self.config = edited(&self.config, old, new);
        self
    }

    /// Adds a line to a section.
    #[track_caller]
    pub fn set(self, section: &str, line: &str) -> Self {
        self.edit(&format!("[{section}]\n"), &format!("[{section}]\n{line}\n"))
    }

    pub fn section(mut self, section: &str) -> Self {
        self.config += &format!("\n{section}\n");
        self
    }

    /// Puts a file beside the config.
    pub fn file(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        let path = self.folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
        self
    }

    pub fn tool(self, name: &str, definition: &str) -> Self {
        self.edit("tools = [", &format!("tools = [\"{name}\", "))
            .section(&format!("[tools.{name}]\ndescription = \"A tool.\"\n{definition}"))
    }

    /// Adds a model, or replaces `main`. The provider's name may be followed by `/chat`.
    pub fn model(self, name: &str, provider: &str) -> Self {
        let (provider, api) =
            provider.split_once('/').map_or((provider, ""), |(provider, _)| (provider, "api = 'chat'\n"));
        let settings = format!("provider = \"{provider}\"\n{api}base_url = \"${{WORLD}}/model/{provider}\"");
        match name {
            "main" => self.edit("provider = \"openai-compatible\"\nbase_url = \"${WORLD}/model\"", &settings),
            _ => self
                .section(&format!("[models.{name}]\n{settings}\nmodel = '{name}'\napi_key = '${{STORY_MODEL_KEY}}'")),
        }
    }

    /// Alerts go to one Slack channel, which is all that Slack is used for.
    pub fn alerts(self) -> Self {
        let plan = self.slack().edit("{ channel = 'slack', to = 'C0FINANCE' },", "");
        plan.section("[alerts]\nnotify = [{ channel = 'slack', to = 'C0ALERTS' }]")
    }

    pub fn telegram(self) -> Self {
        self.section(&format!(
            "[channels.bot]\nkind = 'telegram'\n{UNPACED}\nagent = 'support'\nallow = 'anyone'\ntoken = '{TELEGRAM_TOKEN}'\napi_url = '${{WORLD}}/telegram'"
        ))
    }

    /// Cards go to one Slack channel, and clicks come by HTTP.
    pub fn slack(self) -> Self {
        self.edit("notify = [", "notify = [{ channel = 'slack', to = 'C0FINANCE' },").section(&format!(
            "[channels.slack]\nkind = 'slack'\n{UNPACED}\nbot_token = '{SLACK_BOT_TOKEN}'\nsigning_secret = '{SLACK_SIGNING_SECRET}'\napi_url = '${{WORLD}}/slack'"
        ))
    }

    /// Of the reviewers, only Dana has an address.
    pub fn email(self) -> Self {
        self.edit("notify = [", "notify = [{ channel = 'mail' },").section(
            "[channels.mail]\nkind = 'email'\nsmtp_url = '${STORY_SMTP}'\nfrom = 'Countersign <bot@example.com>'",
        )
    }

    /// The client `shop` vouches for customers, and refunds are for the customer and not the chat account.
    pub fn customers(self) -> Self {
        self.edit("customer = \"{{ $user.id }}\"\ncurrency", "customer = \"{{ $user.customer }}\"\ncurrency").section(&format!(
            "[customers]\nclient = 'shop'\nlink_secret = '{LINK_SECRET}'\nlink_page = 'https://shop.example.com/link'"
        ))
    }

    pub fn embedded_in(self, origin: &str) -> Self {
        self.set("channels.web", &format!("embed = {{ origins = ['{origin}'], secret = '{EMBED_SECRET}' }}"))
    }

    /// Adds someone with an API token.
    pub fn person(self, name: &str, settings: &str) -> Self {
        self.section(&format!("[people.{name}]\ntoken = 'the-api-token-of-{name}'\n{settings}"))
    }

    /// What `countersign check` finds wrong with the config.
    pub async fn mistakes(self) -> String {
        let variables = "WORLD=http://127.0.0.1:1\nSTORY_DATABASE=sqlite://story.db\nSTORY_MODEL_KEY=a-model-key\nSTORY_SHOP_KEY=a-shop-key";
        let config = self.config.clone();
        let plan = self.file(".env", variables).file("config.toml", &config);
        let report = countersign(plan.folder.path(), &["check"], "").await.stderr;
        Vec::from_iter(report.lines().map(|line| line.split_once(": ").unwrap().1)).join("\n")
    }

    /// Runs the real binary, which can be killed, but whose clock cannot be moved.
    pub fn killable(self) -> Self {
        Self { is_process: true, ..self }
    }

    pub async fn start(self, script: impl IntoIterator<Item = Turn>) -> Story {
        let folder = self.folder;
        let (world, mail) =
            (TcpListener::bind("127.0.0.1:0").await.unwrap(), TcpListener::bind("127.0.0.1:0").await.unwrap());
        let database = Database::create(folder.path()).await;
        let variables = [
            format!("WORLD=http://{}", world.local_addr().unwrap()),
            format!("STORY_SMTP=smtp://{}", mail.local_addr().unwrap()),
            format!("STORY_DATABASE={}", database.url),
            format!("STORY_MODEL_KEY={MODEL_KEY}"),
            format!("STORY_SHOP_KEY={SHOP_KEY}"),
        ];
        std::fs::write(folder.path().join(".env"), variables.join("\n")).unwrap();
        std::fs::write(folder.path().join("config.toml"), self.config).unwrap();

        let (model, shop, telegram, slack, smtp) = Default::default();
        let (clock, is_process) = (Clock::default(), self.is_process);
        let mut story = Story {
            model,
            shop,
            telegram,
            slack,
            smtp,
            database,
            folder,
            url: String::new(),
            clock,
            is_process,
            server: None,
        };
        let routes = Router::new()
            .nest("/model", story.model.routes())
            .fallback_service(story.model.routes())
            .nest_service("/shop", story.shop.routes())
            .nest("/telegram", story.telegram.routes())
            .nest("/slack", story.slack.routes());
        tokio::spawn(axum::serve(world, routes).into_future());
        tokio::spawn(story.smtp.clone().serve(mail));
        story.model.will(script);
        story.start_again().await;
        story
    }
}

#[track_caller]
fn edited(text: &str, old: &str, new: &str) -> String {
    assert!(text.contains(old), "the config has no {old:?}");
    text.replacen(old, new, 1)
}

enum Server {
    InProcess(Box<App>),
    Process(Box<Process>),
}

pub struct Story {
    pub model: Arc<Model>,
    pub shop: Arc<Shop>,
    pub telegram: Arc<Telegram>,
    pub slack: Arc<Slack>,
    pub smtp: Arc<Smtp>,
    pub database: Database,
    pub folder: TempDir,
    pub url: String,
    pub clock: Clock,
    is_process: bool,
    server: Option<Server>,
}

impl Story {
    pub fn plan() -> Plan {
        Self::plan_with(include_str!("config.toml").into())
    }

    /// A copy of a folder in `examples`, on the story's own port and database.
    pub fn example(name: &str) -> Plan {
        let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("examples").join(name);
        let read = |file: &str| std::fs::read_to_string(folder.join(file));
        let names = std::fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let files = names.filter_map(|file| Some((read(&file).ok()?, file)));
        let plan = files
            .fold(Self::plan_with(read("config.toml").unwrap()), |plan, (content, file)| plan.file(&file, &content));
        plan.section("[server]\nlisten = '127.0.0.1:0'\n[database]\nurl = '${STORY_DATABASE}'")
    }

    pub fn plan_with(config: String) -> Plan {
        Plan { config, folder: tempfile::tempdir().unwrap(), is_process: false }
    }

    pub async fn start_again(&mut self) {
        assert!(self.server.is_none());
        self.server = Some(if self.is_process {
            let process = Process::serve(self.folder.path()).await;
            self.url = process.url.clone();
            Server::Process(Box::new(process))
        } else {
            let app = self.another_server().await;
            self.url = format!("http://{}", app.gate.config.server.listen);
            Server::InProcess(Box::new(app))
        });
    }

    /// A server with the config as it is now, on the same database.
    pub async fn another_server(&self) -> App {
        App::start(Config::load(&self.folder.path().join("config.toml")).unwrap(), self.clock.clone()).await.unwrap()
    }

    pub async fn stop(&mut self) {
        match self.server.take().unwrap() {
            Server::InProcess(app) => app.stop().await,
            Server::Process(process) => process.stop().await,
        }
    }

    pub async fn restart(&mut self) {
        self.stop().await;
        self.start_again().await;
    }

    #[track_caller]
    pub fn reconfigure(&mut self, old: &str, new: &str) -> impl Future<Output = ()> {
        self.edit_config(old, new);
        self.restart()
    }

    /// As SIGHUP does, for a server in this process.
    pub async fn reload(&mut self) -> anyhow::Result<()> {
        let Some(Server::InProcess(app)) = &mut self.server else { panic!("the server is a process") };
        app.reload(Config::load(&self.folder.path().join("config.toml"))?).await
    }

    pub async fn until_logged(&self, words: &str) {
        let log = self.folder.path().join("log.txt");
        eventually(words, async || std::fs::read_to_string(&log).unwrap().contains(words).then_some(())).await;
    }

    /// `kill -9`.
    pub async fn kill(&mut self) {
        let Some(Server::Process(process)) = self.server.take() else { panic!("only a process can be killed") };
        process.kill().await;
    }

    pub async fn until_it_has_stopped(&mut self) {
        let Some(Server::Process(process)) = self.server.take() else { panic!("the server is no process") };
        process.wait().await;
    }

    pub async fn crash(&mut self) {
        self.kill().await;
        self.start_again().await;
    }

    pub fn address(&self) -> std::net::SocketAddr {
        let Some(Server::InProcess(app)) = &self.server else { panic!("the server is a process") };
        app.gate.config.server.listen
    }

    pub fn process(&self) -> &Process {
        let Some(Server::Process(process)) = &self.server else { panic!("the server is no process") };
        process
    }

    /// Takes effect at the next start.
    #[track_caller]
    pub fn edit_config(&self, old: &str, new: &str) {
        let file = self.folder.path().join("config.toml");
        std::fs::write(&file, edited(&std::fs::read_to_string(&file).unwrap(), old, new)).unwrap();
    }

    pub async fn command(&self, arguments: &[&str]) -> Output {
        countersign(self.folder.path(), arguments, "").await
    }

    /// The API as the client `shop`, or as a person.
    pub fn api(&self, caller: &str) -> Api {
        Api { url: self.url.clone(), token: format!("the-api-token-of-{caller}") }
    }

    pub fn visitor(&self) -> Visitor {
        Visitor::at(&self.url)
    }

    pub async fn signed_in(&self, person: &str) -> Visitor {
        let link = match &self.server {
            // A command would not know how far the clock has been moved.
            Some(Server::InProcess(app)) => app.gate.sign_in_link(person).await.unwrap(),
            _ => self.command(&["login", person]).await.stdout,
        };
        self.visitor().sign_in(link.trim()).await
    }

    pub async fn click(&self, card: &Message, member: &str, button: &str) {
        Slack::click_by_http(&self.url, &card.click(member, button)).await;
    }

    pub async fn reject_on_slack(&self, card: &Message, member: &str, reason: &str) {
        self.fill_in_on_slack(card, member, "Reject", reason).await;
    }

    /// Presses a button, and submits the form that opens.
    pub async fn fill_in_on_slack(&self, card: &Message, member: &str, button: &str, typed: &str) {
        self.click(card, member, button).await;
        Slack::click_by_http(&self.url, &self.slack.forms.next().await.submit(member, typed)).await;
    }

    /// The message that a new link from the shop sends to the bot.
    pub async fn start_message(&self, customer: &str) -> String {
        let link = self.api("shop").post(&format!("/v1/customers/{customer}/links"), json!({})).await.ok();
        format!("/start {}", text(&link["start"]))
    }

    pub async fn link(&self, account: i64, customer: &str) {
        self.telegram.says(account, &self.start_message(customer).await).await;
        assert_has(&self.telegram.next_text().await, &format!("now linked to the customer account {customer}."));
    }

    /// Moves the clock to a moment in the future.
    pub async fn pass_until(&self, moment: &str) {
        self.pass(self.clock.now().duration_until(moment.parse().unwrap()).try_into().unwrap()).await;
    }

    /// Has the model make a call for a user of the API and then answer. Returns the run, which may be waiting.
    pub async fn attempt(&self, user: &str, call: Turn) -> Value {
        self.model.will([call, says("Noted.")]);
        let run = self.api("shop").send(user, "please do it").await;
        if run["status"] == "waiting" {
            self.model.script.pop();
        }
        run
    }

    /// Rejects as Dana, and lets the model answer.
    pub async fn reject(&self, approval: &str, reason: &str) {
        self.model.will([says("Sorry.")]);
        self.api("dana").vote(approval, json!({ "decision": "reject", "reason": reason })).await.ok();
    }

    pub async fn move_deadline(&self, approval: &str, to: jiff::Timestamp) {
        let record = &self.database.texts(&format!("SELECT record FROM approvals WHERE id = '{approval}'")).await[0];
        let (old, due) = (between(record, r#""expires_at":""#, "\""), to.as_microsecond());
        let change = format!("due_at = {due}, record = replace(record, '{old}', '{to}')");
        self.database.texts(&format!("UPDATE approvals SET {change} WHERE id = '{approval}'")).await;
    }

    /// What the model is told about one call that needs no review.
    pub async fn result_of(&self, user: &str, call: Turn) -> String {
        self.model.will([call, says("Noted.")]);
        assert_eq!(self.api("shop").send(user, "go").await["status"], "completed");
        self.model.last_result()
    }

    /// The tools that the model is offered for a new message, by their names.
    pub async fn offered(&self) -> serde_json::Map<String, Value> {
        self.model.will([says("Hello.")]);
        self.api("shop").send(&format!("{:x}", rand::random::<u64>()), "hello").await;
        let request = self.model.last_request();
        items(&request.raw["tools"])
            .iter()
            .map(|tool| (text(&tool["function"]["name"]), tool["function"].clone()))
            .collect()
    }

    /// What the model is told about one call that is approved.
    pub async fn approved_result_of(&self, user: &str, call: Turn) -> String {
        self.model.will([call, says("Noted.")]);
        let id = text(&self.api("shop").send(user, "go").await["approvals"][0]["id"]);
        self.api("dana").decide(&id, "approve").await.ok();
        self.model.last_result()
    }

    /// Has the model ask for a refund of order 1042 for Robin, through the API. Returns the approval's id.
    pub async fn park_refund(&self) -> String {
        self.park(refunds("1042")).await
    }

    pub async fn park(&self, call: Turn) -> String {
        self.model.will([call]);
        approval_of(&self.api("shop").send("robin", "please refund order 1042").await)
    }

    pub async fn approval(&self, id: &str) -> Value {
        self.api("admin").get(&format!("/v1/approvals/{id}")).await.ok()
    }

    pub async fn run_of(&self, approval: &str) -> Value {
        self.api("admin").get(&format!("/v1/runs/{}", text(&self.approval(approval).await["run_id"]))).await.ok()
    }

    pub async fn approvals(&self) -> Vec<Value> {
        items(&self.api("admin").get("/v1/approvals").await.ok()["items"]).to_vec()
    }

    /// An approval's audit events, apart from deliveries, each with its actor.
    pub async fn audit(&self, approval: &str) -> Vec<String> {
        let sql = format!(
            "SELECT kind || COALESCE(' by ' || actor, '') FROM events JOIN approvals ON call_id = subject
             WHERE approvals.id = '{approval}' AND kind NOT IN ('card_delivered', 'delivery_failed') ORDER BY at"
        );
        self.database.texts(&sql).await
    }

    /// Moves the clock, and returns once what that made due is done.
    pub async fn pass(&self, time: Duration) {
        // Otherwise a message that is being sent would lose its lease, and be sent twice.
        self.until_there_is_no(&[SENDING]).await;
        self.clock.advance(time);
        self.settle().await;
    }

    /// Returns once the service has nothing left to do.
    pub async fn settle(&self) {
        self.until_there_is_no(&[RUNNING, OVERDUE, SENDING, SUMMARISING]).await;
    }

    async fn until_there_is_no(&self, work: &[&str]) {
        let rows = format!("(SELECT id FROM {}) AS work", work.join(" UNION ALL SELECT id FROM "));
        let is_idle = async || {
            let rows = rows.replace("NOW", &self.clock.now().as_microsecond().to_string());
            (self.database.count(&rows).await == 0).then_some(())
        };
        eventually("the service is idle", is_idle).await;
    }

    /// Fails if anything was sent that the story did not read, or scripted that it did not use.
    pub async fn finish(mut self) {
        self.settle().await;
        self.stop().await;
        self.model.faults.assert_empty("the model refused requests");
        self.model.script.assert_empty("the model has unused turns");
        self.shop.requests.assert_empty("the shop got more requests");
        self.telegram.messages.assert_empty("Telegram got more messages");
        self.slack.posts.assert_empty("Slack got more messages");
        self.slack.ephemerals.assert_empty("Slack got more ephemeral messages");
        self.slack.forms.assert_empty("Slack opened more forms");
        self.smtp.mails.assert_empty("more email was sent");
    }
}
