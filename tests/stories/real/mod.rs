//! Stories with real servers. `scripts/test-full` and `scripts/real-model` start them; without them, these fail.

mod browser;
mod chromium;
mod databases;
mod embed;
mod inbox;
mod mail;
mod mailpit;
mod mcp;
mod memories;
mod model;
mod oidc;
mod pages;
mod pooler;
mod postgres;
mod starter;
mod takeovers;
mod widget;

fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set. Run this story through its script in scripts/."))
}
