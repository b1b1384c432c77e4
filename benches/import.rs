//! Imports each JSON file in a folder by itself, and counts the agents whose model, memory and tools all come along.
//!
//! `cargo bench --bench import -- FOLDER`

use countersign::import;
use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

const GAPS_SHOWN: usize = 15;

fn main() -> anyhow::Result<()> {
    let Some(folder) = std::env::args().skip(1).find(|argument| !argument.starts_with('-')) else {
        anyhow::bail!("Name a folder of exported workflows.");
    };
    let (mut agents, mut refusals, mut times) = (Vec::new(), HashMap::<String, usize>::new(), Vec::<Duration>::new());
    for entry in walkdir::WalkDir::new(folder).sort_by_file_name() {
        let file = entry?.into_path();
        if file.extension().is_none_or(|extension| extension != "json") {
            continue;
        }
        let (files, began) = ([(String::new(), std::fs::read(&file)?)], Instant::now());
        match import::n8n(&files) {
            Ok(imported) => {
                times.push(began.elapsed());
                agents.extend(imported.report.agents);
            }
            Err(cause) => *refusals.entry(cause).or_default() += 1,
        }
    }
    anyhow::ensure!(!times.is_empty(), "No file could be imported.");
    times.sort();
    println!(
        "{} files imported: median {:.1?}, slowest {:.1?}",
        times.len(),
        times[times.len() / 2],
        times[times.len() - 1]
    );
    refusals.iter().for_each(|(cause, count)| println!("{count} refused: {cause}"));

    let share =
        |count: usize| format!("{count} of {} ({:.1}%)", agents.len(), 100.0 * count as f64 / agents.len() as f64);
    let whole = agents.iter().filter(|(gaps, _)| gaps.is_empty());
    println!("Agents with nothing unsupported: {}", share(whole.clone().count()));
    println!("And with no part in need of a value: {}", share(whole.filter(|(_, is_in_need)| !is_in_need).count()));
    let mut gaps = HashMap::<_, usize>::new();
    agents
        .iter()
        .flat_map(|(kinds, _)| BTreeSet::from_iter(kinds))
        .for_each(|kind| *gaps.entry(kind).or_default() += 1);
    let commonest = BTreeSet::from_iter(gaps.into_iter().map(|(kind, count)| (count, kind)));
    commonest.iter().rev().take(GAPS_SHOWN).for_each(|(count, kind)| println!("{count:5} agents lack a {kind}"));
    Ok(())
}
