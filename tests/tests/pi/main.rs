//! Real Pi, from the real pack, against a mock model.

// Real agents run only in a network namespace.
#![cfg(target_os = "linux")]

mod clients;
mod controls;
mod driver;
mod editors;
mod example;
mod extension;
mod failures;
mod models;
mod permissions;
mod questions;
mod reports;
mod rig;
mod sessions;
mod shared;
mod terminal;
mod turn;
mod whole_job;
mod windows;
mod workspace;
