//! Stories: the whole service on a real database, with stand-ins for the model, Telegram, Slack, SMTP and a shop.
//!
//! They run on SQLite, or on PostgreSQL if `COUNTERSIGN_TEST_POSTGRES` names a server. Those in `real` need real
//! servers, which `scripts/test-full` provides.

mod support;

mod agent;
mod alerts;
mod allowances;
mod api;
mod attachments;
mod audit;
mod batches;
mod budgets;
mod by_hand;
mod cards;
mod catalogue;
mod caution;
mod check;
mod commands;
mod confirming;
mod crashes;
mod credentials;
mod customers;
mod deciders;
mod desk;
mod docs;
mod edits;
mod email;
mod endings;
mod fallback;
mod follow_ups;
mod gathering;
mod handoffs;
mod held_answers;
mod hours;
mod http;
mod kinds;
mod lookups;
mod main_story;
mod masks;
mod mcp;
mod memory;
mod notes;
mod openapi;
mod pauses;
mod pipelines;
mod providers;
mod questions;
mod real;
mod reasons;
mod reminders;
mod resolutions;
mod rules;
mod same_action;
mod secrets;
mod sending;
mod slack;
mod steps;
mod sub_agents;
mod telegram;
mod telegram_cards;
mod tools;
mod triggers;
mod web;
mod withdrawals;
mod workflows;
