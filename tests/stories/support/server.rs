//! The real binary, for commands and for stories that kill it.

use super::between;
use super::queue::PATIENCE;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};

fn command(folder: &Path, arguments: &[&str]) -> Command {
    let binary = std::env::var("COUNTERSIGN_TEST_BINARY").unwrap_or(env!("CARGO_BIN_EXE_countersign").into());
    let mut command = Command::new(binary);
    command.current_dir(folder).args(arguments).env("PORT", "0").env_remove("RUST_LOG").kill_on_drop(true);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

pub struct Output {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

/// Runs a command to its end.
pub async fn countersign(folder: &Path, arguments: &[&str], typed: &str) -> Output {
    let mut child = command(folder, arguments).spawn().unwrap();
    child.stdin.take().unwrap().write_all(typed.as_bytes()).await.unwrap();
    let output = tokio::time::timeout(PATIENCE, child.wait_with_output()).await.expect("the command hangs").unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Output { status: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

pub struct Process {
    child: Child,
    log: PathBuf,
    pub url: String,
    /// What it printed on starting, up to the dashboard's address and any sign-in link.
    pub welcome: String,
}

impl Process {
    pub async fn serve(folder: &Path) -> Self {
        let log = folder.join("log.txt");
        let log_file = std::fs::File::options().append(true).create(true).open(&log).unwrap();
        let mut child = command(folder, &[]).stderr(log_file).spawn().unwrap();
        // It is written in one piece.
        let mut stdout = BufReader::new(child.stdout.take().unwrap());
        let mut welcome = String::new();
        while !welcome.contains("Dashboard") {
            let piece = tokio::time::timeout(PATIENCE, stdout.fill_buf()).await.unwrap().unwrap().to_vec();
            assert!(!piece.is_empty(), "the server did not start: {}", std::fs::read_to_string(&log).unwrap());
            stdout.consume(piece.len());
            welcome += &String::from_utf8(piece).unwrap();
        }
        Self { child, log, url: format!("http://{}", between(&welcome, "listening on ", "\n")), welcome }
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    pub async fn kill(mut self) {
        self.child.kill().await.unwrap();
    }

    pub async fn signal(&self, signal: &str) {
        let kill = format!("kill -{signal} {}", self.child.id().unwrap());
        assert!(Command::new("sh").args(["-c", &kill]).status().await.unwrap().success());
    }

    pub async fn stop(self) {
        self.signal("TERM").await;
        self.wait().await;
    }

    pub async fn wait(mut self) {
        assert!(tokio::time::timeout(PATIENCE, self.child.wait()).await.unwrap().unwrap().success());
    }
}
