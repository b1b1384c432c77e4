//! Documents are read in a process of their own. One that is built to make its parser hang, crash or fill the memory
//! then costs nothing but that process.

use super::documents;
use crate::domain::File;
use crate::domain::text::shortened;
use anyhow::Result;
use std::io::{Read, Write};
use std::process::Stdio;
use std::time::Duration;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::Semaphore;

/// The hidden command that runs [`serve_one_document`].
pub const COMMAND: &str = "read-document";
const TIME_LIMIT: Duration = Duration::from_secs(20);
#[cfg(target_os = "linux")]
const MEMORY_LIMIT: u64 = 768 << 20;
static READERS: Semaphore = Semaphore::const_new(2);

pub(super) async fn text_of(bytes: Vec<u8>) -> Option<String> {
    let _turn = READERS.acquire().await.ok()?;
    let read = tokio::time::timeout(TIME_LIMIT, ask_reader(bytes)).await.ok()?;
    read.inspect_err(|error| tracing::error!("Could not start the reader of documents: {error}")).ok()?
}

async fn ask_reader(bytes: Vec<u8>) -> std::io::Result<Option<String>> {
    // On Linux this still works after an upgrade has replaced the file.
    let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
    let mut command = Command::new(program);
    // The allocator would reserve more than the limit at once, and nothing further could then be mapped.
    let settings = [("MIMALLOC_ARENA_RESERVE", "32MiB"), ("TOKIO_WORKER_THREADS", "1")];
    command.arg(COMMAND).env_clear().envs(settings).kill_on_drop(true);
    let mut reader = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    if let Some(mut input) = reader.stdin.take() {
        input.write_all(&bytes).await?;
    }
    let output = reader.wait_with_output().await?;
    // A parser may print remarks of its own.
    let last_line = output.stdout.rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
    Ok(serde_json::from_slice(last_line).ok().filter(|_| output.status.success()))
}

/// Reads a document from standard input, and prints its text as a JSON string.
pub fn serve_one_document() -> Result<()> {
    #[cfg(target_os = "linux")]
    {
        // A stricter limit that is in place already is as good.
        let _ = rlimit::Resource::DATA.set(MEMORY_LIMIT, MEMORY_LIMIT);
        let _ = rlimit::Resource::CORE.set(0, 0);
    }
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes)?;
    // Just enough to show that it is too long.
    let text = shortened(documents::text_of(&bytes)?.trim(), File::MOST_CHARACTERS + 1);
    Ok(write!(std::io::stdout(), "\n{}", serde_json::json!(text))?)
}
