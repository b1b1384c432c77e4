//! The log as JSON Lines or CSV, with the chains merged by time.

use super::Cursor;
use crate::domain::spreadsheet::{BYTE_ORDER_MARK, write_row};
use crate::domain::{Event, Period};
use crate::store::Store;
use anyhow::Result;
use std::io::Write;
use strum::{EnumString, VariantNames};

const COLUMNS: [&str; 10] =
    ["at", "kind", "actor", "subject", "detail", "values", "values_hash", "chain", "position", "hash"];

#[derive(Clone, Copy, EnumString, VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Format {
    Jsonl,
    Csv,
}

pub async fn export(store: &Store, period: Period, format: Format, mut out: impl Write) -> Result<()> {
    match format {
        Format::Jsonl => {
            each_event(store, period, |event| Ok(writeln!(out, "{}", serde_json::to_string(&event)?)?)).await?
        }
        Format::Csv => {
            out.write_all(BYTE_ORDER_MARK.as_bytes())?;
            write_row(&mut out, COLUMNS)?;
            each_event(store, period, |event| Ok(write_row(&mut out, cells(event))?)).await?;
        }
    }
    Ok(out.flush()?)
}

async fn each_event(store: &Store, period: Period, mut take: impl FnMut(Event) -> Result<()>) -> Result<()> {
    let mut db = store.read().await?;
    let mut fronts = Vec::new();
    for mut cursor in Cursor::for_each_chain(&mut db).await? {
        fronts.extend(cursor.next(&mut db).await?.map(|event| (event, cursor)));
    }
    while let Some(oldest) = (0..fronts.len()).min_by_key(|&index| fronts[index].0.at) {
        let (event, mut cursor) = fronts.swap_remove(oldest);
        fronts.extend(cursor.next(&mut db).await?.map(|event| (event, cursor)));
        if period.contains(event.at) {
            take(event)?;
        }
    }
    Ok(())
}

fn cells(event: Event) -> [String; COLUMNS.len()] {
    let Event { chain, position, at, subject, kind, actor, detail, values, values_hash, hash } = event;
    let [actor, values, values_hash] = [actor, values, values_hash].map(Option::unwrap_or_default);
    [at.to_string(), kind, actor, subject, detail, values, values_hash, chain, position.to_string(), hash]
}
