//! Cycles a second with 1, 2 and 3 processes on one PostgreSQL database, and what a cycle costs that database.
//!
//! A cycle is a message, its approval and the answer, through the API. Each request goes to any process.

// The fault harness's servers and stand-ins, in fair weather.
#![allow(dead_code)]
#[path = "../tests/faults/cluster.rs"]
mod cluster;
#[path = "../tests/faults/ledger.rs"]
mod ledger;
#[path = "../tests/faults/world/mod.rs"]
mod world;

use anyhow::{Context, Result, ensure};
use cluster::Cluster;
use futures_util::future::try_join_all;
use serde_json::json;
use sqlx::{AssertSqlSafe, Connection, PgConnection};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use world::World;

const CLIENTS: usize = 32;
const WARM_UP: Duration = Duration::from_secs(3);
const MEASURED: Duration = Duration::from_secs(15);
const REPEATS: usize = 3;

/// The statements, the commits, and the bytes of the log. PostgreSQL does not count a prepared COMMIT, so BEGIN stands for it.
const COSTS: &str = "SELECT SUM(calls)::float8, SUM(calls) FILTER (WHERE query LIKE 'BEGIN%')::float8,
                            (pg_current_wal_lsn() - '0/0')::float8
                     FROM pg_stat_statements WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database())";

#[tokio::main]
async fn main() -> Result<()> {
    let server = std::env::var("COUNTERSIGN_BENCH_POSTGRES").context("Run this through scripts/bench-processes")?;
    println!("| Processes | Cycles a second | Statements | Commits | Log, KiB | PostgreSQL's CPU, ms | Our CPU, ms |");
    for processes in 1..=3 {
        let mut results = Vec::new();
        for repeat in 0..REPEATS {
            let name = format!("bench_{processes}_{repeat}");
            let mut admin = PgConnection::connect(&format!("{server}/postgres")).await?;
            sqlx::raw_sql(AssertSqlSafe(format!("CREATE DATABASE {name}"))).execute(&mut admin).await?;
            results.push(measure(&format!("{server}/{name}"), processes).await?);
        }
        results.sort_by(|one, other| one[0].total_cmp(&other[0]));
        let [rate, statements, commits, log, theirs, ours] = results[REPEATS / 2];
        let spread = format!("{:.0} to {:.0}", results[0][0], results[REPEATS - 1][0]);
        println!(
            "| {processes} | {rate:.0} ({spread}) | {statements:.1} | {commits:.1} | {:.1} | {theirs:.1} | {ours:.1} |",
            log / 1024.0
        );
    }
    Ok(())
}

async fn measure(database: &str, processes: usize) -> Result<[f64; 6]> {
    let (world, _) = World::start(0).await;
    world.is_past_drains.store(true, Relaxed);
    let config =
        include_str!("../tests/faults/config.toml").replace(r#"[{ channel = "slack", to = "C0FINANCE" }]"#, "[]");
    let cluster = Cluster::start(&config, database, processes, &world).await;
    let mut connection = PgConnection::connect(database).await?;
    sqlx::raw_sql("CREATE EXTENSION pg_stat_statements").execute(&mut connection).await?;
    run_for(WARM_UP, &cluster, &world).await?;

    let mut totals = async || {
        let (statements, commits, log): (f64, f64, f64) = sqlx::query_as(COSTS).fetch_one(&mut connection).await?;
        let (pid,): (i32,) = sqlx::query_as("SELECT pg_backend_pid()").fetch_one(&mut connection).await?;
        let postmaster = stat_of(&pid.to_string()).context("PostgreSQL is on another machine")?[PARENT];
        let (theirs, ours) = (cpu_under(postmaster)?, cpu_under(std::process::id().into())?);
        anyhow::Ok([world.orders_begun.load(Relaxed) as f64, statements, commits, log, theirs, ours])
    };
    let (before, began) = (totals().await?, Instant::now());
    run_for(MEASURED, &cluster, &world).await?;
    let (seconds, after) = (began.elapsed().as_secs_f64(), totals().await?);
    cluster.stop().await;
    let cycles = after[0] - before[0];
    Ok(std::array::from_fn(|at| if at == 0 { cycles / seconds } else { (after[at] - before[at]) / cycles }))
}

async fn run_for(time: Duration, cluster: &Cluster, world: &World) -> Result<()> {
    let began = Instant::now();
    let client = async |_| {
        while began.elapsed() < time {
            let order = world.orders_begun.fetch_add(1, Relaxed);
            let message = json!({ "session": order.to_string(), "text": format!("refund {order}") });
            let (_, run) = cluster.post("shop", "/v1/agents/support/messages", &message).await;
            let path = format!(
                "/v1/approvals/{}/decision?wait=true",
                run["approvals"][0]["id"].as_str().context("no approval")?
            );
            let (_, decided) = cluster.post("dana", &path, &json!({ "decision": "approve" })).await;
            let requests = world.note(order, |order| order.requests.len());
            ensure!(decided["run"]["status"] == "completed" && requests == 1, "{decided}");
        }
        Ok(())
    };
    try_join_all((0..CLIENTS).map(client)).await.map(drop)
}

/// Among the fields of `/proc/PID/stat` that follow the name.
const PARENT: usize = 1;
const CPU_TICKS: std::ops::Range<usize> = 11..13;

fn stat_of(pid: &str) -> Option<Vec<i64>> {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    Some(stat.rsplit_once(") ")?.1.split(' ').map(|field| field.parse().unwrap_or(0)).collect())
}

/// In milliseconds, of the children of a process.
fn cpu_under(parent: i64) -> Result<f64> {
    let stats = std::fs::read_dir("/proc")?.filter_map(|entry| stat_of(entry.ok()?.file_name().to_str()?));
    Ok(stats.filter(|stat| stat[PARENT] == parent).map(|stat| stat[CPU_TICKS].iter().sum::<i64>() as f64 * 10.0).sum())
}
