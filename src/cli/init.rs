//! `countersign init`: the same starter that the repository ships.

use super::{WrongCall, say};
use anyhow::{Context, Result, bail};
use std::fs;
use std::path::Path;

const CONFIG: &str = include_str!("../../config.toml");
const BESIDE_IT: [(&str, &str); 2] = [
    ("examples/shop/script.toml", include_str!("../../examples/shop/script.toml")),
    ("examples/shop/shop.sql", include_str!("../../examples/shop/shop.sql")),
];

pub(super) fn run(config: &Path) -> Result<()> {
    let others = BESIDE_IT.map(|(name, content)| (config.with_file_name(name), content));
    let files: Vec<_> = [(config.to_owned(), CONFIG)].into_iter().chain(others).collect();
    if let Some((existing, _)) = files.iter().find(|(path, _)| path.exists()) {
        bail!(WrongCall(format!(
            "{} already exists, so nothing was written. Name another folder.",
            existing.display()
        )));
    }
    for (path, content) in &files {
        let written = path.parent().map(fs::create_dir_all).transpose().and_then(|_| fs::write(path, content));
        written.with_context(|| format!("Cannot write {}", path.display()))?;
        say!("Wrote {}", path.display())?;
    }
    let option =
        if config == Path::new("config.toml") { String::new() } else { format!(" --config \"{}\"", config.display()) };
    Ok(say!("\nStart it with: countersign{option}")?)
}
