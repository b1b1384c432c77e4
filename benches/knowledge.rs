//! How often a search finds the answer, and how long one takes among 100,000 passages.
//!
//! `scripts/bench-knowledge` starts the real models and runs this. Without them it only takes the times.

use anyhow::{Context, Result, ensure};
use countersign::app::App;
use countersign::config::Config;
use countersign::domain::Clock;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use serde::Deserialize;
use serde_json::{Value, json};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::time::{Duration, Instant};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const TOKEN: &str = "the-token-of-the-benchmark";
const FILES: usize = 2000;
const PASSAGES_A_FILE: usize = 50;
const WORDS_A_PASSAGE: usize = 120;
const DIMENSIONS: usize = 384;

#[derive(Deserialize)]
struct Question {
    question: String,
    kind: String,
    file: String,
    evidence: String,
}

struct Bench {
    app: App,
    http: reqwest::Client,
    _folder: tempfile::TempDir,
}

impl Bench {
    /// Returns once the folder is indexed. The agent is a script that answers with what it finds.
    async fn start(documents: &Path, models: &str, settings: &str) -> Result<Self> {
        let (folder, documents) = (tempfile::tempdir()?, documents.display());
        let config = format!(
            "server.listen = '127.0.0.1:0'
             models.main = {{ provider = 'scripted', script = 'script.toml' }}
             models.embed = {{ provider = 'openai-compatible', base_url = '{models}', model = 'sentence-transformers/all-MiniLM-L6-v2' }}
             models.rerank = {{ provider = 'openai-compatible', base_url = '{models}', model = 'cross-encoder/ms-marco-MiniLM-L6-v2' }}
             clients.bench = {{ token = '{TOKEN}', agents = ['desk'] }}
             agents.desk = {{ model = 'main', limits = 'none', tools = ['search'] }}
             tools.search = {{ kind = 'knowledge', description = '', folder = '{documents}', {settings} }}"
        );
        let script = "rules = [{ when = '!$called', call = 'search', with.query = '{{ $message }}' }, { say = '{{ JSON.stringify($result) }}' }]";
        std::fs::write(folder.path().join("script.toml"), script)?;
        let app = App::start(
            Config::parse(&config, &folder.path().join("config.toml"), &Default::default())?,
            Clock::default(),
        )
        .await?;
        let bench = Self { app, http: reqwest::Client::builder().no_proxy().build()?, _folder: folder };
        while bench.ask("ready").await?["note"].to_string().contains("indexed yet") {
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
        Ok(bench)
    }

    async fn ask(&self, question: &str) -> Result<Value> {
        let request = self.http.post(self.app.gate.config.server.link("/v1/agents/desk/messages")).bearer_auth(TOKEN);
        let message = json!({ "session": rand::random::<u64>().to_string(), "text": question });
        let run: Value = request.json(&message).send().await?.error_for_status()?.json().await?;
        Ok(run["output"].as_str().context("no answer")?.parse()?)
    }

    /// The passages for each, and the times in order.
    async fn ask_all(self, questions: &[Question]) -> Result<(Vec<Vec<Value>>, Vec<Duration>)> {
        let (mut found, mut times) = (Vec::new(), Vec::new());
        for Question { question, .. } in questions {
            let (began, answer) = (Instant::now(), self.ask(question).await?);
            times.push(began.elapsed());
            ensure!(
                !["not its meaning", "could not"].iter().any(|fault| answer["note"].to_string().contains(fault)),
                "a model failed"
            );
            found.push(answer["passages"].as_array().context("no passages")?.clone());
        }
        times.sort();
        self.app.stop().await;
        Ok((found, times))
    }
}

async fn recall(models: &str, questions: &[Question]) -> Result<()> {
    for (search, settings) in
        [("keyword", ""), ("hybrid", "embeddings = 'embed'"), ("reranked", "embeddings = 'embed', rerank = 'rerank'")]
    {
        let bench = Bench::start(&Path::new(ROOT).join("examples/handbook"), models, settings).await?;
        let (found, times) = bench.ask_all(questions).await?;
        let is_right = |(asked, passages): &(&Question, &Vec<Value>)| match asked.kind.as_str() {
            "unanswerable" => passages.is_empty(),
            _ => passages.iter().any(|one| {
                one["source"] == asked.file && one["text"].as_str().is_some_and(|text| text.contains(&asked.evidence))
            }),
        };
        let shares = ["literal", "paraphrase", "unanswerable"].map(|kind| {
            let of_kind = Vec::from_iter(questions.iter().zip(&found).filter(|(asked, _)| asked.kind == kind));
            format!("{kind} {}/{}", of_kind.iter().filter(|pair| is_right(pair)).count(), of_kind.len())
        });
        println!("{search}: {}; median {:.0?}", shares.join(", "), times[times.len() / 2]);
    }
    Ok(())
}

/// Words are drawn from the handbook's running text, so each question's words are in thousands of passages.
fn write_many(folder: &Path) -> Result<()> {
    let files =
        walkdir::WalkDir::new(Path::new(ROOT).join("examples/handbook")).sort_by_file_name().into_iter().flatten();
    let text: String = files.filter_map(|file| std::fs::read_to_string(file.path()).ok()).collect();
    let (words, mut random) = (
        Vec::from_iter(text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())),
        SmallRng::seed_from_u64(1),
    );
    for file in 0..FILES {
        let mut passage = |number| {
            let drawn = Vec::from_iter((0..WORDS_A_PASSAGE).map(|_| words[random.random_range(..words.len())]));
            format!("# Part {file}-{number}\n{}\n", drawn.join(" "))
        };
        let subfolder = folder.join(["a", "b"][file % 2]);
        std::fs::create_dir_all(&subfolder)?;
        std::fs::write(
            subfolder.join(format!("{file}.md")),
            (0..PASSAGES_A_FILE).map(&mut passage).collect::<String>(),
        )?;
    }
    Ok(())
}

/// Answers at once, with vectors that are all similar enough to be ranked.
async fn embed_at_random(axum::Json(request): axum::Json<Value>) -> axum::Json<Value> {
    let vector = |(index, text): (usize, &Value)| {
        let mut seed = DefaultHasher::new();
        text.hash(&mut seed);
        let mut random = SmallRng::seed_from_u64(seed.finish());
        json!({ "index": index, "embedding": Vec::from_iter((0..DIMENSIONS).map(|_| random.random_range(0..100))) })
    };
    json!({ "data": Vec::from_iter(request["input"].as_array().into_iter().flatten().enumerate().map(vector)) }).into()
}

async fn speed(questions: &[Question]) -> Result<()> {
    let (folder, listener) = (tempfile::tempdir()?, tokio::net::TcpListener::bind("127.0.0.1:0").await?);
    let models = format!("http://{}", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(embed_at_random)).into_future());
    write_many(folder.path())?;
    for (search, settings) in [
        ("keyword", ""),
        ("hybrid", "embeddings = 'embed'"),
        ("hybrid within half", "embeddings = 'embed', within = ['a']"),
    ] {
        let (began, bench) = (Instant::now(), Bench::start(folder.path(), &models, settings).await?);
        let (indexing, (_, times)) = (began.elapsed(), bench.ask_all(questions).await?);
        let (median, slowest) = (times[times.len() / 2], times[times.len() - 1]);
        println!(
            "{search}, {} passages: indexed in {indexing:.1?}; a turn takes {median:.1?}, at most {slowest:.1?}",
            FILES * PASSAGES_A_FILE
        );
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    let questions: Vec<Question> = csv::Reader::from_path(Path::new(ROOT).join("benches/questions.csv"))?
        .deserialize()
        .collect::<Result<_, _>>()?;
    speed(&questions).await?;
    match std::env::var("COUNTERSIGN_BENCH_MODELS") {
        Ok(models) => recall(&models, &questions).await,
        Err(_) => Ok(()),
    }
}
