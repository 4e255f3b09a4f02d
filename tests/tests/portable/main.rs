//! The launcher on every system that it supports. These tests need only a POSIX shell, curl, git
//! and Python.

mod admission;
mod caches;
mod guarantees;
mod history;
mod instructions;
mod policy;
mod rebind;
mod services;
mod sessions;
mod snapshots;
mod terminal;
mod variables;
