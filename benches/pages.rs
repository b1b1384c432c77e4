//! How long each page takes with 1,000,000 approvals stored.
//!
//! The service makes the first 2,000 itself. SQL then copies all their rows back in time, under other ids.

use anyhow::{Context, Result, ensure};
use countersign::app::App;
use countersign::config::Config;
use countersign::domain::{ApprovalId, Clock};
use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use sqlx::AssertSqlSafe;
use std::path::Path;
use std::time::{Duration, Instant};

const ORIGINALS: usize = 2000;
const COPIES: i64 = 499;
const REQUESTS: usize = 15;
/// An id's first seven digits stay the same for 17 minutes. Each copy is 15 such spans older, which makes 90 days.
const SPANS_A_COPY: i64 = 15;
const SPAN: SignedDuration = SignedDuration::from_millis(1 << 20);

/// Each table, its columns that hold ids, and those that hold times.
const TABLES: [(&str, &str, &str); 8] = [
    ("runs", "id conversation history origin steps", "created_at ended_at"),
    ("calls", "id run_id conversation approval_id origin", "created_at ended_at"),
    ("approvals", "id call_id requester record", "refused_at"),
    ("terms", "term approval_id", ""),
    ("events", "chain subject", "at"),
    ("event_values", "chain owner", ""),
    ("tallies", "", ""),
    ("spending", "", ""),
];

const CONFIG: &str = r#"
server.listen = '127.0.0.1:0'
models.main = { provider = 'scripted', script = 'script.toml' }
channels.web = { kind = 'web', agent = 'support', allow = 'anyone' }
clients.shop = { token = 'the-token-of-the-shop', agents = ['support', 'billing'] }
people.dana = { role = 'admin', token = 'the-token-of-the-dana' }
people.sam = { token = 'the-token-of-the-sam' }
people.lee = { role = 'admin', agents = ['billing'] }
agents.support = { model = 'main', limits = 'none', tools = ['refund', 'credit'] }
agents.billing = { model = 'main', limits = 'none', tools = ['refund', 'credit'] }
reviews.refunds = { reviewers = ['dana'], timeout = '2d' }
reviews.credits = { reviewers = ['sam'], timeout = '1d' }
tools.refund = { kind = 'note', description = '', review = 'refunds' }
tools.credit = { kind = 'note', description = '', review = 'credits' }
"#;
const SCRIPT: &str = "rules = [
    { when = '!$called && $message.includes(\"credit\")', call = 'credit', with.note = '{{ $message }}' },
    { when = '!$called', call = 'refund', with.note = '{{ $message }}' },
    { say = 'That is settled.' },
]";

struct Bench {
    app: App,
    http: reqwest::Client,
}

/// The first seven digits of the ids that are made at `time`, after the `_` that comes before them.
fn mark_of(time: Timestamp) -> String {
    ApprovalId::first_at(time).to_string()[3..11].into()
}

impl Bench {
    async fn start(folder: &Path, database: &str) -> Result<Self> {
        std::fs::write(folder.join("script.toml"), SCRIPT)?;
        let text = format!("database.url = '{database}'{CONFIG}");
        let config = Config::parse(&text, &folder.join("config.toml"), &Default::default())?;
        let http = reqwest::Client::builder().no_proxy().build()?;
        Ok(Self { app: App::start(config, Clock::default()).await?, http })
    }

    async fn post(&self, who: &str, path: &str, body: Value) -> Result<Value> {
        let request = self.http.post(self.app.gate.config.server.link(path)).json(&body);
        Ok(request.bearer_auth(format!("the-token-of-the-{who}")).send().await?.error_for_status()?.json().await?)
    }

    /// One in ten stays pending, and one in ten is rejected.
    async fn ask_and_decide(&self, number: usize, mark: &str) -> Result<()> {
        let agent = if number.is_multiple_of(7) { "billing" } else { "support" };
        let (tool, reviewer) = if number.is_multiple_of(13) { ("credit", "sam") } else { ("refund", "dana") };
        let text = format!("Please {tool} order {number}, the {} parcel came broken", ["red", "blue"][number % 2]);
        let message = json!({ "session": format!("user{number}{mark}"), "text": text });
        let run = self.post("shop", &format!("/v1/agents/{agent}/messages"), message).await?;
        let approval = run["approvals"][0]["id"].as_str().with_context(|| format!("nothing was parked: {run}"))?;
        let decision = match number % 10 {
            0 => return Ok(()),
            1 => json!({ "decision": "reject" }),
            _ => json!({ "decision": "approve" }),
        };
        self.post(reviewer, &format!("/v1/approvals/{approval}/decision?wait=true"), decision).await.map(drop)
    }

    /// Returns a time in the span that all their ids are from.
    async fn make_originals(&self) -> Result<Timestamp> {
        while mark_of(Timestamp::now()) != mark_of(Timestamp::now() + SignedDuration::from_secs(40)) {
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        let (began, mark) = (Timestamp::now(), mark_of(Timestamp::now()));
        let cycles = stream::iter(0..ORIGINALS).map(|number| self.ask_and_decide(number, &mark));
        cycles.buffer_unordered(16).try_collect::<()>().await?;
        ensure!(mark_of(Timestamp::now()) == mark, "making the originals took too long");
        Ok(began)
    }

    async fn open(&self, cookie: &str, path: &str) -> Result<String> {
        let request = self.http.get(self.app.gate.config.server.link(path)).header("cookie", cookie);
        Ok(request.send().await?.error_for_status()?.text().await?)
    }

    /// Prints the median and the slowest, which includes the first. Returns the page.
    async fn time(&self, person: &str, path: &str) -> Result<String> {
        let cookie = format!("countersign_session={}", self.app.gate.sign_in_vouched(person.into()).await?.expose());
        let (mut times, mut page) = (Vec::new(), String::new());
        for _ in 0..REQUESTS {
            let began = Instant::now();
            page = self.open(&cookie, path).await?;
            times.push(began.elapsed().as_secs_f64() * 1000.0);
        }
        times.sort_by(f64::total_cmp);
        let rows = page.matches("data-row").count();
        println!("{:6.1} {:6.1} {rows:4}  {person:4}  {path}", times[REQUESTS / 2], times[REQUESTS - 1]);
        Ok(page)
    }

    async fn time_all(&self, made_at: Timestamp) -> Result<()> {
        println!("median   most rows");
        let day = (made_at - SignedDuration::from_hours(60 * 24)).strftime("%F").to_string();
        let searches = format!(
            "state=pending state=timed_out tool=credit&state=rejected agent=billing&person=sam q=1042 q=absent \
             q=red+blue q=please+order+the+parcel+came+broken person=sam&tool=refund until={day}"
        );
        for person in ["dana", "sam", "lee"] {
            for search in searches.split(' ') {
                self.time(person, &format!("/approvals?{search}")).await?;
            }
            for path in ["/", "/attention"] {
                self.time(person, path).await?;
            }
        }
        for person in ["dana", "lee"] {
            for list in ["/approvals", "/runs", "/conversations"] {
                let page = self.time(person, list).await?.replace("&#x2f;", "/");
                let (_, rest) = page.rsplit_once("class=\"row\" href=\"").context("the list is empty")?;
                self.time(person, rest.split('"').next().unwrap_or_default()).await?;
            }
            for path in
                ["/runs?failed=true", "/runs?session=user7", "/agents", "/charts?days=90", "/agents/billing/chat"]
            {
                self.time(person, path).await?;
            }
        }
        for path in ["/setup", "/chat/support", "/login"] {
            self.time("dana", path).await?;
        }
        Ok(())
    }
}

/// The statements that make the copies, oldest first.
fn copying(made_at: Timestamp) -> Vec<String> {
    let mut steps =
        Vec::from_iter(TABLES.map(|(table, ..)| format!("CREATE TABLE copy_{table} AS SELECT * FROM {table}")));
    steps.push(format!(
        "UPDATE copy_events SET chain = chain || '{0}'; UPDATE copy_event_values SET chain = chain || '{0}'",
        mark_of(made_at)
    ));
    let mut before = made_at;
    for copy in (1..=COPIES).rev() {
        let time = made_at - SPAN * (copy * SPANS_A_COPY) as i32;
        let (old, new, shift) = (mark_of(before), mark_of(time), time.duration_since(before).as_micros());
        for (table, ids, times) in TABLES {
            let changes =
                (ids.split_whitespace().map(|column| format!("{column} = REPLACE({column}, '{old}', '{new}')")))
                    .chain(times.split_whitespace().map(|column| format!("{column} = {column} + {shift}")))
                    .chain(ids.is_empty().then(|| format!("day = '{}', shard = shard + 100", time.strftime("%F"))));
            let changes = Vec::from_iter(changes).join(", ");
            steps.push(format!("UPDATE copy_{table} SET {changes}; INSERT INTO {table} SELECT * FROM copy_{table}"));
        }
        before = time;
    }
    steps
}

async fn copy(database: &str, made_at: Timestamp) -> Result<i64> {
    let count = "SELECT COUNT(*) FROM approvals";
    if database.starts_with("sqlite") {
        let pool = sqlx::sqlite::SqlitePoolOptions::new().max_connections(1).connect(database).await?;
        sqlx::raw_sql("PRAGMA synchronous = OFF; PRAGMA cache_size = -2000000").execute(&pool).await?;
        for step in copying(made_at) {
            sqlx::raw_sql(AssertSqlSafe(step)).execute(&pool).await?;
        }
        let count = sqlx::query_scalar(count).fetch_one(&pool).await?;
        pool.close().await;
        return Ok(count);
    }
    let pool = sqlx::PgPool::connect(database).await?;
    for step in copying(made_at).into_iter().chain(["VACUUM ANALYZE".into()]) {
        sqlx::raw_sql(AssertSqlSafe(step)).execute(&pool).await?;
    }
    Ok(sqlx::query_scalar(count).fetch_one(&pool).await?)
}

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let sqlite = format!("sqlite://{}", folder.path().join("bench.db").display());
    for database in [sqlite].into_iter().chain(std::env::var("COUNTERSIGN_BENCH_POSTGRES")) {
        let bench = Bench::start(folder.path(), &database).await?;
        let made_at = bench.make_originals().await?;
        bench.app.stop().await;
        println!("{} approvals in {database}", copy(&database, made_at).await?);
        let bench = Bench::start(folder.path(), &database).await?;
        bench.time_all(made_at).await?;
        bench.app.stop().await;
    }
    Ok(())
}
