//! What a turn costs in a conversation of 100,000 messages, and in one of 10, for each store.
//!
//! `scripts/bench-history` starts the servers and runs this. The model is a script, so that nothing hides the store.

use anyhow::{Context, Result, ensure};
use countersign::app::App;
use countersign::config::Config;
use countersign::domain::{Clock, MemoryKey};
use mongodb::bson::{doc, to_bson};
use redis::AsyncCommands;
use serde_json::{Value, json};
use std::time::{Duration, Instant};

const LONG: usize = 100_000;
const SHORT: usize = 10;
const TURNS: usize = 200;
const TOKEN: &str = "the-token-of-the-benchmark";

struct Bench {
    app: App,
    http: reqwest::Client,
    /// The kind and address of an external store.
    store: Option<(&'static str, String)>,
}

/// As LangChain's JavaScript classes write it.
fn message(number: usize) -> (&'static str, Value) {
    let mut data = json!({ "content": format!("message {number}"), "additional_kwargs": {}, "response_metadata": {} });
    if number.is_multiple_of(2) {
        return ("human", data);
    }
    (data["tool_calls"], data["invalid_tool_calls"]) = (json!([]), json!([]));
    ("ai", data)
}

impl Bench {
    async fn start(folder: &std::path::Path, database: &str, store: Option<(&'static str, String)>) -> Result<Self> {
        let memory = store.as_ref().map(|(kind, url)| {
            format!("memory = {{ store = 'n8n', key = '{{{{ $session }}}}' }}\n[memories.n8n]\nkind = '{kind}'\nurl = '{url}'")
        });
        let config = format!(
            "server.listen = '127.0.0.1:0'
             database.url = '{database}'
             models.main = {{ provider = 'scripted', script = 'script.toml' }}
             clients.bench = {{ token = '{TOKEN}', agents = ['chat'] }}
             [agents.chat]
             model = 'main'
             limits = 'none'
             {}",
            memory.unwrap_or_default()
        );
        std::fs::write(folder.join("script.toml"), "rules = [{ say = 'Noted.' }]")?;
        let config = Config::parse(&config, &folder.join("config.toml"), &Default::default())?;
        let app = App::start(config, Clock::default()).await?;
        Ok(Self { app, http: reqwest::Client::builder().no_proxy().build()?, store })
    }

    async fn post(&self, path: &str, body: Value) -> Result<String> {
        let request = self.http.post(self.app.gate.config.server.link(&format!("/v1/agents/chat/{path}")));
        Ok(request.bearer_auth(TOKEN).json(&body).send().await?.error_for_status()?.text().await?)
    }

    /// An external store is filled behind the service's back, as n8n would have left it.
    async fn fill(&self, session: &str, count: usize) -> Result<()> {
        let flat = (0..count).map(message).map(|(kind, mut data)| {
            data["type"] = kind.into();
            data
        });
        let nested = (0..count).map(message).map(|(kind, data)| json!({ "type": kind, "data": data }));
        match &self.store {
            None => {
                for messages in Vec::from_iter(flat).chunks(1000) {
                    self.post(&format!("sessions/{session}/memory"), json!({ "messages": messages })).await?;
                }
            }
            Some(("postgres", url)) => {
                let sql =
                    "INSERT INTO n8n_chat_histories (session_id, message) SELECT $1, jsonb_array_elements($2::jsonb)";
                let query = sqlx::query(sql).bind(session).bind(Value::from_iter(flat).to_string());
                query.execute(&sqlx::PgPool::connect(url).await?).await?;
            }
            Some(("redis", url)) => {
                let settings = redis::AsyncConnectionConfig::new().set_response_timeout(None);
                let mut redis =
                    redis::Client::open(url.as_str())?.get_multiplexed_async_connection_with_config(&settings).await?;
                redis.lpush::<_, _, ()>(session, Vec::from_iter(nested.map(|message| message.to_string()))).await?;
            }
            Some((_, url)) => {
                let database = mongodb::Client::with_uri_str(url).await?.default_database().context("no database")?;
                let history = doc! { "sessionId": session, "messages": to_bson(&Value::from_iter(nested))? };
                database.collection("n8n_chat_histories").insert_one(history).await?;
            }
        }
        Ok(())
    }

    /// How long the answer takes, and how long until the store has it too.
    async fn turn(&self, session: &str) -> Result<[Duration; 2]> {
        let began = Instant::now();
        let run = self.post("messages", json!({ "session": session, "text": "And now?" })).await?;
        let answered = began.elapsed();
        ensure!(run.contains("Noted."), "{run}");
        if let Some(address) = self.store.as_ref().and(MemoryKey::chosen(Some("n8n".into()), session.into()).address())
        {
            while !self.app.gate.store.read().await?.unsent_to(&address).await?.is_empty() {
                tokio::time::sleep(Duration::from_micros(200)).await;
            }
        }
        Ok([answered, began.elapsed()])
    }

    /// The medians for the short conversation, and for the long one. Their turns alternate.
    async fn measure(&self) -> Result<[[Duration; 2]; 2]> {
        self.turn("first").await?;
        self.fill("long", LONG).await?;
        for turn in 0..TURNS {
            self.fill(&format!("short-{turn}"), SHORT).await?;
        }
        let mut times = [Vec::new(), Vec::new()];
        for turn in 0..TURNS {
            times[0].push(self.turn(&format!("short-{turn}")).await?);
            times[1].push(self.turn("long").await?);
        }
        Ok(times.map(|turns| {
            [0, 1].map(|which| *Vec::from_iter(turns.iter().map(|turn| turn[which])).select_nth_unstable(TURNS / 2).1)
        }))
    }
}

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> Result<()> {
    let server = |kind: &str| std::env::var(format!("COUNTERSIGN_TEST_MEMORY_{}", kind.to_uppercase()));
    let sqlite = "sqlite://bench.db".to_owned();
    let mut setups = vec![("built in, SQLite", sqlite.clone(), None)];
    setups.extend(server("postgres").map(|url| ("built in, PostgreSQL", url, None)));
    for kind in ["postgres", "redis", "mongodb"] {
        setups.extend(server(kind).map(|url| (kind, sqlite.clone(), Some((kind, url)))));
    }
    println!("{:20}  {:>32}  {:>32}", "median ms", "answered: 10, 100,000, ratio", "stored too: 10, 100,000, ratio");
    for (name, database, store) in setups {
        let folder = tempfile::tempdir()?;
        let bench = Bench::start(folder.path(), &database, store).await?;
        let [short, long] = bench.measure().await?.map(|times| times.map(|time| time.as_secs_f64() * 1000.0));
        let [answered, stored] =
            [0, 1].map(|at| format!("{:12.2} {:11.2} {:7.2}", short[at], long[at], long[at] / short[at]));
        println!("{name:20}  {answered}  {stored}");
        bench.app.stop().await;
    }
    Ok(())
}
