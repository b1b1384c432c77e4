//! The servers, as processes on one database, and a load balancer that tries them until one answers.

use crate::world::World;
use reqwest::{Client, Method, RequestBuilder};
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};
use std::sync::Mutex;
use std::time::Duration;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use tokio::time::{Instant, sleep};

/// A request that no server answers for this long, or a server that does not start, fails the run.
const PATIENCE: Duration = Duration::from_secs(180);

pub struct Cluster {
    folder: TempDir,
    /// Whoever does something to a process holds its lock.
    pub processes: Vec<tokio::sync::Mutex<Process>>,
    addresses: Mutex<Vec<Option<String>>>,
    client: Client,
}

pub struct Process {
    number: usize,
    child: Child,
}

impl Process {
    pub async fn signal(&self, signal: &str) {
        assert!(shell(&format!("kill -{signal} {}", self.child.id().expect("a server has ended by itself"))).await);
    }
}

pub async fn shell(command: &str) -> bool {
    Command::new("bash").args(["-c", command]).stdout(Stdio::null()).status().await.unwrap().success()
}

impl Cluster {
    /// They all start at once, on a database without a schema.
    pub async fn start(config: &str, database: &str, count: usize, world: &World) -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("config.toml"), config).unwrap();
        let variables = format!("DATABASE={database}\nWORLD={}\nSMTP={}", world.url, world.smtp_url);
        std::fs::write(folder.path().join(".env"), variables).unwrap();
        let client = Client::builder().tls_certs_only([]).no_proxy().redirect(reqwest::redirect::Policy::none());
        let client = client.timeout(Duration::from_secs(20)).build().unwrap();
        let mut cluster = Self { folder, processes: Vec::new(), addresses: Mutex::new(vec![None; count]), client };
        let started = futures_util::future::join_all((0..count).map(|number| cluster.launch(number))).await;
        let log = || std::fs::read_to_string(cluster.log()).unwrap();
        let processes =
            started.into_iter().map(|process| process.unwrap_or_else(|| panic!("{}", log())).into()).collect();
        cluster.processes = processes;
        cluster
    }

    fn log(&self) -> PathBuf {
        self.folder.path().join("log.txt")
    }

    pub fn keep_log(&self) -> PathBuf {
        let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join("faults.log");
        std::fs::copy(self.log(), &kept).unwrap();
        kept
    }

    fn command(&self) -> Command {
        let mut command =
            Command::new(std::env::var("COUNTERSIGN_TEST_BINARY").unwrap_or(env!("CARGO_BIN_EXE_countersign").into()));
        command.current_dir(self.folder.path()).env_remove("RUST_LOG").stdin(Stdio::null()).kill_on_drop(true);
        command
    }

    pub async fn run(&self, arguments: &[&str]) -> Output {
        self.command().args(arguments).output().await.unwrap()
    }

    /// `None` if it has given up, as it does when the database is away or full.
    async fn launch(&self, number: usize) -> Option<Process> {
        let log = std::fs::File::options().append(true).create(true).open(self.log()).unwrap();
        let mut child = self.command().stdout(Stdio::piped()).stderr(log).spawn().unwrap();
        let first_line = BufReader::new(child.stdout.take().unwrap()).lines().next_line().await.unwrap();
        let Some(address) = first_line.and_then(|line| Some(line.split_once("listening on ")?.1.to_owned())) else {
            child.wait().await.unwrap();
            return None;
        };
        self.addresses.lock().unwrap()[number] = Some(address);
        Some(Process { number, child })
    }

    /// Ends a process with this signal, and starts another as a service manager would.
    pub async fn replace(&self, process: &mut Process, signal: &str) {
        assert!(
            process.child.try_wait().unwrap().is_none(),
            "a server has ended by itself: {}",
            self.keep_log().display()
        );
        self.addresses.lock().unwrap()[process.number] = None;
        process.signal(signal).await;
        let deadline = Instant::now() + PATIENCE;
        let status =
            tokio::time::timeout_at(deadline, process.child.wait()).await.expect("a server does not stop").unwrap();
        assert_eq!(status.success(), signal == "TERM");
        *process = loop {
            match self.launch(process.number).await {
                Some(started) => break started,
                None => assert!(Instant::now() < deadline, "no server starts: {}", self.keep_log().display()),
            }
            sleep(Duration::from_millis(200)).await;
        };
    }

    /// Adds a person, which supersedes each process until it has reloaded.
    pub async fn reconfigure(&self) {
        let (file, next) = (self.folder.path().join("config.toml"), self.folder.path().join("next.toml"));
        let person = format!("\n[people.p{}]\n", rand::random::<u32>());
        std::fs::write(&next, std::fs::read_to_string(&file).unwrap() + &person).unwrap();
        std::fs::rename(next, file).unwrap();
        for process in &self.processes {
            process.lock().await.signal("HUP").await;
        }
    }

    pub async fn stop(&self) {
        for process in &self.processes {
            let mut process = process.lock().await;
            process.signal("TERM").await;
            assert!(process.child.wait().await.unwrap().success());
        }
    }

    /// Sends a request to any process, again and again, until its answer is not a server's error or a lost one.
    pub async fn ask(
        &self,
        method: Method,
        path: &str,
        complete: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> (u16, String) {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let address = self.addresses.lock().unwrap()[rand::random_range(0..self.processes.len())].clone();
            if let Some(address) = address
                && let Ok(response) =
                    complete(self.client.request(method.clone(), format!("http://{address}{path}"))).send().await
                && let status @ ..500 = response.status().as_u16()
                && let Ok(body) = response.text().await
            {
                return (status, body);
            }
            assert!(Instant::now() < deadline, "nobody answers {path}: {}", self.keep_log().display());
            sleep(Duration::from_millis(50)).await;
        }
    }

    pub async fn get(&self, path: &str) -> Value {
        let (_, body) = self.ask(Method::GET, path, |request| request.bearer_auth(token_of("admin"))).await;
        body.parse().unwrap()
    }

    /// The sum of these metrics, as a process that reaches the database has them.
    pub async fn gauge(&self, names: &[&str]) -> u64 {
        loop {
            let (_, metrics) = self.ask(Method::GET, "/metrics", |request| request).await;
            if metrics.contains("countersign_database_up 1") {
                let lines = metrics.lines().filter_map(|line| line.strip_prefix("countersign_"));
                let wanted = lines.filter(|line| names.iter().any(|name| line.starts_with(name)));
                return wanted.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum();
            }
            sleep(Duration::from_millis(250)).await;
        }
    }

    /// A second try has the same `Idempotency-Key`.
    pub async fn post(&self, caller: &str, path: &str, body: &Value) -> (u16, Value) {
        let key = format!("{:x}", rand::random::<u128>());
        let complete =
            |request: RequestBuilder| request.bearer_auth(token_of(caller)).header("idempotency-key", &key).json(body);
        let (status, answer) = self.ask(Method::POST, path, complete).await;
        (status, answer.parse().unwrap())
    }
}

fn token_of(caller: &str) -> String {
    format!("the-api-token-of-{caller}")
}
