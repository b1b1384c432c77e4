//! Work on what a stranger or the model wrote, in a process of its own. A document or a query that is built to hang,
//! crash or fill the memory then costs nothing but that process.

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::io::{Read, Write};
use std::process::Stdio;
use std::time::Duration;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::Semaphore;

#[cfg(target_os = "linux")]
const MEMORY_LIMIT: u64 = 768 << 20;

/// A hidden command that calls [`serve`]. Two of it run at a time.
pub struct Isolated {
    pub command: &'static str,
    turns: Semaphore,
}

impl Isolated {
    pub const fn new(command: &'static str) -> Self {
        Self { command, turns: Semaphore::const_new(2) }
    }

    /// `None` if the process failed, or ran out of time or memory.
    pub async fn run<T: DeserializeOwned>(&self, input: &[u8], time_limit: Duration) -> Option<T> {
        let _turn = self.turns.acquire().await.ok()?;
        let answer = tokio::time::timeout(time_limit, self.ask(input)).await.ok()?;
        answer.inspect_err(|error| tracing::error!("Could not start {}: {error}", self.command)).ok()?
    }

    async fn ask<T: DeserializeOwned>(&self, input: &[u8]) -> std::io::Result<Option<T>> {
        // On Linux this still works after an upgrade has replaced the file.
        let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
        let mut command = Command::new(program);
        // The allocator would reserve more than the limit at once, and nothing further could then be mapped.
        let settings = [("MIMALLOC_ARENA_RESERVE", "32MiB"), ("TOKIO_WORKER_THREADS", "1")];
        let certificates = std::env::vars_os().filter(|(name, _)| name == "SSL_CERT_FILE" || name == "SSL_CERT_DIR");
        command.arg(self.command).env_clear().envs(settings).envs(certificates).kill_on_drop(true);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        if let Some(mut stdin) = process.stdin.take() {
            stdin.write_all(input).await?;
        }
        let output = process.wait_with_output().await?;
        // A parser may print remarks of its own.
        let last_line = output.stdout.rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
        Ok(serde_json::from_slice(last_line).ok().filter(|_| output.status.success()))
    }
}

/// Works on standard input, and prints the answer as JSON.
pub async fn serve<T: Serialize>(work: impl AsyncFnOnce(Vec<u8>) -> Result<T>) -> Result<()> {
    #[cfg(target_os = "linux")]
    {
        // A stricter limit that is in place already is as good.
        let _ = rlimit::Resource::DATA.set(MEMORY_LIMIT, MEMORY_LIMIT);
        let _ = rlimit::Resource::CORE.set(0, 0);
        // Should the server be killed, nobody else would end this.
        let _ = rlimit::Resource::CPU.set(600, 600);
    }
    let mut input = Vec::new();
    std::io::stdin().read_to_end(&mut input)?;
    Ok(write!(std::io::stdout(), "\n{}", serde_json::to_string(&work(input).await?)?)?)
}
