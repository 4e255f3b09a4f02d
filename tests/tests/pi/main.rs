//! Real Pi, from the real pack, against a mock model.

// Real agents run only in a network namespace.
#![cfg(target_os = "linux")]

mod clients;
mod example;
mod extension;
mod rig;
mod shared;
mod turn;
mod whole_job;
