//! `countersign usage`.

use super::say;
use crate::domain::Usage;
use crate::gate::Gate;
use crate::views::Listed;
use anyhow::Result;
use clap::Args;
use jiff::civil::Date;

#[derive(Args)]
pub(super) struct Arguments {
    /// The first day (UTC), such as 2027-01-01 [default: 30 days before the last]
    #[arg(long)]
    since: Option<Date>,
    /// The last day [default: today]
    #[arg(long)]
    until: Option<Date>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(super) async fn run(gate: &Gate, Arguments { since, until, json }: Arguments) -> Result<()> {
    let days = gate.store.read().await?.usage_by_day(since, until, gate.store.clock().now()).await?;
    if json {
        return Ok(say!("{}", serde_json::to_string_pretty(&Listed::of_usage(&days))?)?);
    }
    if days.is_empty() {
        eprintln!("No model was asked anything in this time.");
        return Ok(());
    }
    let row = |[day, agent, model]: [&str; 3], usage: Usage| {
        let counts = [usage.requests, usage.input_tokens, usage.cached_tokens, usage.output_tokens];
        let figures = [format!("{:.4}", usage.money()), (usage.milliseconds / usage.requests.max(1)).to_string()];
        Vec::from_iter(
            [day, agent, model]
                .map(String::from)
                .into_iter()
                .chain(counts.map(|count| count.to_string()))
                .chain(figures),
        )
    };
    let heading = ["day", "agent", "model", "requests", "input", "cached", "output", "cost", "mean ms"];
    let mut rows = vec![heading.map(String::from).to_vec()];
    rows.extend(days.iter().map(|each| row([&each.day, &each.agent, &each.model], each.usage)));
    rows.push(row(["total", "", ""], days.iter().map(|each| each.usage).sum()));
    let widths =
        Vec::from_iter((0..heading.len()).map(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0)));
    for row in rows {
        let cells = row.iter().zip(&widths).enumerate().map(|(column, (cell, &width))| match column {
            0..3 => format!("{cell:width$}"),
            _ => format!("{cell:>width$}"),
        });
        say!("{}", Vec::from_iter(cells).join("  "))?;
    }
    Ok(())
}
