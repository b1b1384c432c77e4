//! Stories: the whole service on a real database, with stand-ins for the model, Telegram, Slack, SMTP and a shop.
//!
//! They run on SQLite, or on PostgreSQL if `COUNTERSIGN_TEST_POSTGRES` names a server. Those in `real` need real
//! servers, which `scripts/test-full` provides.

mod support;

mod agent;
mod api;
mod cards;
mod commands;
mod crashes;
mod deciders;
mod docs;
mod email;
mod endings;
mod main_story;
mod memory;
mod providers;
mod real;
mod secrets;
mod slack;
mod telegram;
mod tools;
mod web;
