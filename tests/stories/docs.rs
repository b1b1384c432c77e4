//! Every config that the project shows is one that loads.

use crate::support::*;
use countersign::config::Config;
use countersign::domain::sha256;
use std::path::Path;
use toml::Table;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const STARTER: &str = include_str!("../../config.toml");

#[track_caller]
fn assert_loads(config: &str, folder: &str, source: &str) {
    let value_of = |name: &str| match name {
        "SMTP_URL" => "smtps://user:password@mail.example.com".into(),
        "HOOK_SECRET" => format!("whsec_{}", sha256(name)),
        "DATABASE_URL" => "postgres://db.example.com/countersign".into(),
        _ => sha256(name),
    };
    let names = config.split("${").skip(1).map(|rest| between(rest, "", "}").trim_start_matches("secret:"));
    let environment = names.map(|name| (name.to_owned(), value_of(name))).collect();
    // A key is no file to keep in a repository.
    let key = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&key, Authority::default().key_file()).unwrap();
    let config = config.replace("chat-app.json", key.path().to_str().unwrap());
    let config = Config::parse(&config, &Path::new(ROOT).join(folder).join("config.toml"), &environment);
    let config = config.unwrap_or_else(|error| panic!("{source} does not load:\n{error}"));
    assert_eq!((config.bypasses().len(), config.advice()), (0, Vec::new()), "{source}");
}

#[test]
fn the_starters_commented_lines_work_when_they_are_switched_on() {
    let (before, channels) = STARTER.split_at(STARTER.find("# [channels.").unwrap());
    let switched_on = ["public_url", "email", "slack", "{ channel", "rules", "  { when"];
    let config = switched_on
        .iter()
        .fold(before.to_owned(), |config, line| config.replace(&format!("# {line} ="), &format!("{line} =")))
        .replace("\n# ]", "\n]")
        + &uncommented(channels);
    let scripted = between(STARTER, "[models.main]\n", "\n\n");
    let models: Vec<_> = STARTER.split("\n\n").filter(|block| block.starts_with("# provider")).collect();
    assert_eq!(models.len(), 3);
    for model in models {
        assert_loads(&config.replace(scripted, &uncommented(model)), "", model);
    }
}

#[test]
fn the_example_desk_loads_without_its_channels() {
    assert_loads(include_str!("../../examples/desk/config.toml"), "examples/desk", "The example");
}

/// A page's examples build on the starter and on each other. An entry that has a `kind` or a `provider` is whole.
fn merge(base: &mut Table, more: Table) {
    for (key, value) in more {
        match (base.get_mut(&key), value) {
            (Some(toml::Value::Table(old)), toml::Value::Table(new))
                if !new.contains_key("kind") && !new.contains_key("provider") =>
            {
                merge(old, new)
            }
            (_, value) => drop(base.insert(key, value)),
        }
    }
}

#[test]
fn each_example_in_the_docs_loads() {
    let mut examples = 0;
    for page in std::fs::read_dir(Path::new(ROOT).join("docs")).unwrap().map(|entry| entry.unwrap().path()) {
        let Ok(markdown) = std::fs::read_to_string(&page) else { continue };
        let is_tutorial = page.ends_with("tutorial.md");
        let mut config: Table = if is_tutorial { "" } else { STARTER }.parse().unwrap();
        for example in markdown.split("```toml\n").skip(1).map(|rest| between(rest, "", "```")) {
            merge(&mut config, example.parse().unwrap());
            assert_loads(
                &config.to_string(),
                if is_tutorial { "examples/desk" } else { "" },
                &format!("{}:\n{example}", page.display()),
            );
            examples += 1;
        }
        if is_tutorial {
            assert_eq!(
                config,
                desk_with_channels().parse().unwrap(),
                "the tutorial builds another shop than the example"
            );
        }
    }
    assert!(examples >= 10, "only {examples} examples were found");
}
