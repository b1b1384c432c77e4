//! Countersign: an LLM agent whose sensitive tool calls wait for a person's approval.
//!
//! `docs/architecture.md` follows one approval through these modules. Each imports only from those below it.

pub mod cli;

pub mod app;

mod web;

mod channels;

pub mod import;

mod worker;

mod dossier;
mod views;

mod agent;

mod gate;

mod audit;
mod files;
mod memory;
mod model;
mod tools;

mod isolation;
mod store;

mod approval;
mod telemetry;

pub mod config;

mod template;

pub mod domain;

#[cfg(test)]
mod fuzz;
